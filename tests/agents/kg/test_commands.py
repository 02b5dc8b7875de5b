import json
import shutil

import pytest
import torch

from seqenvs import InputError, InputWarning
from seqenvs.agents import Reinforce, evaluate, make_vec_env, search, solve_kg, solve_recommend
from seqenvs.agents.checkpoint import read_checkpoint
from seqenvs.agents.kg.answering import needed_hops
from seqenvs.agents.runs.supervisor import Supervisor
from seqenvs.kg import KGPath, load_graph
from tests import cli
from tests.kg.helpers import named
from tests.oracles import kg as oracle

FAMILY, SHOP = load_graph("family"), load_graph("shop")
SPLITS = {split: named(FAMILY, split) for split in ("train", "valid", "test")}
QUICK = "--steps", 150_000, "--validations", 2


def write(path, rows, separator="\t"):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(separator.join(row) + "\n" for row in rows))
    return path


def as_json(value):
    return json.loads(json.dumps(value))


def write_family(folder, **changed):
    for split, triples in (SPLITS | changed).items():
        write(folder / f"{split}.txt", triples)
    return folder


@pytest.fixture(scope="module")
def kg_run(tmp_path_factory):
    """A run that has been moved, and whose data is gone."""
    root = tmp_path_factory.mktemp("kg")
    result = cli.train("kg", root / "run", "--data", write_family(root / "data"), *QUICK)
    shutil.rmtree(root / "data")
    return (root / "run").rename(root / "moved"), result


@pytest.fixture(scope="module")
def shop_run(tmp_path_factory):
    root = tmp_path_factory.mktemp("shop")
    rows = [(user, item) for split in SPLITS for user, _, item in named(SHOP, split)]
    facts = [SHOP.name_triple(*fact) for fact in SHOP.facts.tolist()]
    data = write(root / "bought.csv", [("user", "item"), *rows], ",")
    flags = "--data", data, "--triples", write(root / "facts.tsv", facts), "--rollouts", 32
    result = cli.train("recommend", root / "run", *flags, *QUICK)
    return root / "run", result, {(user, "interacts", item) for user, item in rows} | set(facts)


def test_the_planted_rules_are_learnt(kg_run):
    result = kg_run[1]
    assert result["mrr"] > 0.85 > 0.5 > max(result["mrr_random_walk"], result["mrr_tail_frequency"])
    assert result["queries"] == len(SPLITS["test"])
    assert cli.answer("eval", kg_run[0], "--device", "cpu") == result


def test_answers_have_paths_in_the_training_file_and_give_the_reported_mrr(kg_run, tmp_path):
    everything, ranks = oracle.multigraph([t for part in SPLITS.values() for t in part]), []
    for head, relation, tail in SPLITS["test"][:12]:
        query = "--head", head, "--relation", relation, "--count", 1000
        found = cli.answer("solve", "kg", "--model", kg_run[0], *query)
        scores = {answer["entity"]: answer["score"] for answer in found["answers"]}
        assert list(scores.values()) == sorted(scores.values(), reverse=True)
        assert set(found["known"]) == {
            t for *query, t in SPLITS["train"] if query == [head, relation]
        }
        assert not set(found["known"]) & set(scores)
        for answer in found["answers"]:
            place = head
            for triple in answer["path"]:
                assert tuple(triple) in SPLITS["train"]
                (place,) = {triple[0], triple[2]} - {place}
            assert place == answer["entity"]
        ranks.append(oracle.filtered_rank(scores, tail, oracle.tails(everything, head, relation)))
    # A triple about a stranger counts, as 0.
    file = write(tmp_path / "new.txt", [*SPLITS["test"][:12], ("Nobody", "mother", tail)])
    result = cli.answer("eval", kg_run[0], "--data", file)
    assert result["mrr"] == pytest.approx(sum(1 / rank for rank in ranks) / 13)


def test_testing_on_training_triples_is_refused(kg_run, tmp_path):
    file = write(tmp_path / "old.txt", SPLITS["train"][:3])
    assert "3 of the triples" in cli.refusal("eval", kg_run[0], "--data", file)


def test_the_test_file_changes_no_weight(kg_run, tmp_path):
    other = write_family(tmp_path / "data", test=[(t, r, h) for h, r, t in SPLITS["test"]])
    cli.train("kg", tmp_path / "run", "--data", other, *QUICK)
    ours, theirs = (read_checkpoint(run)["weights"] for run in (tmp_path / "run", kg_run[0]))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_a_run_with_a_teacher_resumes_to_the_same_weights(tmp_path, monkeypatch):
    flags = "--teacher", "complex", "--teacher-dim", 8, "--shaping", 0.5, "--steps", 30_000
    result = cli.train("kg", tmp_path / "whole", *flags)
    assert result["mrr_teacher"] > result["mrr_tail_frequency"]
    attend = Supervisor.attend

    def interrupt(self):
        self.pace.signalled = self.pace.share_done() > 0.5
        return attend(self)

    with monkeypatch.context() as patch:
        patch.setattr(Supervisor, "attend", interrupt)
        assert (
            cli.run("train", "kg", *flags, "--device", "cpu", "--out", tmp_path / "cut")[0] == 130
        )
    cli.output("train", "--resume", tmp_path / "cut")
    assert json.loads((tmp_path / "cut" / "result.json").read_text()) == result


def test_recommendations_are_new_items_with_paths_in_the_files(shop_run):
    run, result, triples = shop_run
    assert result["ndcg_at_10"] > max(
        5 * result["ndcg_at_10_popularity"], 0.95 * result["ndcg_at_10_untrained_walk"]
    )
    gain = result["ndcg_at_10"] - result["ndcg_at_10_untrained_walk"]
    assert result["ndcg_gain_over_walk"] == pytest.approx(gain)
    assert result["ndcg_gain_over_walk_low"] < gain < result["ndcg_gain_over_walk_high"]
    user = SHOP.users[7]
    answers = cli.answer("solve", "recommend", "--model", run, "--user", user)["answers"]
    assert len(answers) == 10
    for answer in answers:
        assert (user, "interacts", answer["entity"]) not in triples
        assert set(map(tuple, answer["path"])) <= triples
        assert (answer["path"][0][0], answer["entity"] in answer["path"][-1]) == (user, True)
    assert f"user:{user} --interacts--> item:" in cli.output(
        "solve", "recommend", "--model", run, "--user", user
    )


def test_eval_takes_new_interactions(shop_run, tmp_path):
    rows = [(user, item) for user, _, item in named(SHOP, "test")]
    file = write(tmp_path / "later.csv", [("user", "item"), *rows, ("Nobody", "Nothing")], ",")
    code, out, err = cli.run("eval", shop_run[0], "--data", file, "--json", "--device", "cpu")
    assert (code, json.loads(out)) == (0, shop_run[1])
    assert f"1 of the {len(rows) + 1:,} interactions" in err


@pytest.mark.parametrize("preset", ["recommend-pgpr", "recommend-dqn"])
def test_pgprs_task_is_learnt_past_popularity(preset, tmp_path):
    small = "--hidden", 64, "--embedding-dim", 16, "--learning-rate", 3e-3, "--validations", 2
    result = cli.train(preset, tmp_path / "run", *small, "--steps", 30_000)
    rows = read_checkpoint(tmp_path / "run" / "last.zip")["notes"]["rows"]
    assert rows[-1]["ep_rew_mean"] > 1.15 * rows[1]["ep_rew_mean"]
    assert result["ndcg_at_10"] > 3 * result["ndcg_at_10_popularity"]
    assert cli.answer("eval", tmp_path / "run", "--device", "cpu") == result
    cli.output("train", "--resume", tmp_path / "run")


def test_a_shop_with_three_purchases_each_trains(tmp_path):
    rows = [(f"u{user}", f"i{(user + step) % 6}") for user in range(9) for step in (0, 1, 3)]
    file = write(tmp_path / "few.csv", [("user", "item"), *rows], ",")
    assert cli.train("recommend", tmp_path / "run", "--data", file, "--steps", 1)["users"] == 9


def test_eval_reads_a_file_with_the_runs_columns(tmp_path):
    for split, triples in SPLITS.items():
        write(tmp_path / "data" / f"{split}.txt", [(h, t, r) for h, r, t in triples])
    flags = "--data", tmp_path / "data", "--columns", "htr", "--steps", 1
    result = cli.train("kg", tmp_path / "run", *flags)
    tested = cli.answer("eval", tmp_path / "run", "--data", tmp_path / "data" / "test.txt")
    assert tested == pytest.approx(result)


def test_mistakes_are_explained(kg_run, shop_run, tmp_path):
    head, kg, shop = SPLITS["train"][0][0], ("--model", kg_run[0]), ("--model", shop_run[0])
    assert repr(head) in cli.refusal("solve", "kg", *kg, "--head", head[1:], "--relation", "aunt")
    assert "'aunt'" in cli.refusal("solve", "kg", *kg, "--head", head, "--relation", "ant")
    user = SHOP.users[0]
    assert repr(user) in cli.refusal("solve", "recommend", *shop, "--user", user.lower())
    assert "train recommend" in cli.refusal("solve", "recommend", *kg, "--user", user)
    bad = write(tmp_path / "bad.txt", [*SPLITS["train"][:6], ("a", "b")])
    assert "line 7" in cli.refusal("train", "kg", "--data", bad, "--out", tmp_path / "run")
    tiny = write(tmp_path / "tiny.txt", [("a", "r", "b"), ("b", "r", "c")])
    assert "too small" in cli.refusal("train", "kg", "--data", tiny, "--out", tmp_path / "run")
    assert "--teacher" in cli.refusal("train", "kg", "--shaping", 1, "--out", tmp_path / "run")
    assert "--hops 3" in cli.refusal("train", "recommend", "--hops", 2, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_render_plays_a_run(kg_run, tmp_path):
    text = cli.output("render", "KGPath-v0", "--model", kg_run[0], "--out", tmp_path / "walk.gif")
    assert "Return 1 " in text


@pytest.mark.parametrize(("name", "hops"), [("umls", 2), ("kinship", 2), ("wn18rr", 3)])
def test_the_hops_are_chosen_as_the_papers_choose_them(data, name, hops):
    assert needed_hops(load_graph(data / "kg" / name)) == hops


def test_python_gives_what_the_commands_print(kg_run, shop_run):
    head, relation, _ = SPLITS["test"][0]
    found = solve_kg(kg_run[0], head, relation, count=50)
    query = "--head", head, "--relation", relation, "--count", 50
    assert as_json(found) == cli.answer("solve", "kg", "--model", kg_run[0], *query)
    held_out = {t for h, r, t in SPLITS["valid"] + SPLITS["test"] if (h, r) == (head, relation)}
    assert {each["entity"] for each in found["answers"] if each["held_out"]} == held_out
    words = "solve", "recommend", "--model", shop_run[0], "--user", SHOP.users[3]
    assert as_json(solve_recommend(shop_run[0], SHOP.users[3])) == cli.answer(*words)
    assert evaluate(kg_run[0]) == kg_run[1]


def test_the_share_of_reversed_test_triples_is_reported(kg_run, tmp_path):
    known = {triple for part in SPLITS.values() for triple in part}
    turned = next((t, r, h) for h, r, t in SPLITS["train"] if (t, r, h) not in known)
    plain = [(h, r, t) for h, r, t in SPLITS["test"] if (t, r, h) not in known][:3]
    result = evaluate(kg_run[0], write(tmp_path / "new.tsv", [turned, *plain]))
    assert result["reverse_in_training"] == 0.25


@pytest.mark.filterwarnings("error::seqenvs.InputWarning")
def test_a_model_notices_other_names_and_its_run_folder_has_its_own(kg_run):
    own = make_vec_env("seqenvs/KGPath-v0", 1, graph=kg_run[0], hops=kg_run[1]["hops"])
    model = Reinforce.load(kg_run[0] / "best.zip", own)
    assert named(own.problem.data, "test") == SPLITS["test"]
    assert search.greedy(model, own.problem, [0, 5]).returns.shape == (2, 1)
    renamed = [(h[::-1], r, t[::-1]) for part in SPLITS.values() for h, r, t in part]
    with pytest.warns(InputWarning, match="trained on other entities"):
        search.greedy(model, KGPath(renamed, hops=own.problem.hops), [0])

    observation = own.reset()
    observation["candidate_entities"][0, 0] = FAMILY.num_entities
    with pytest.raises(InputError, match="'candidate_entities' holds an id above"):
        model.predict(observation)

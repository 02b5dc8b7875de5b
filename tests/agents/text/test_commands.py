import json
import shutil
from dataclasses import replace

import gymnasium
import numpy as np
import pytest

from seqenvs import InputWarning
from seqenvs.agents import evaluate, solve_text
from seqenvs.agents.catalog import PRESETS
from seqenvs.text.oracle import Oracle
from tests.cli import answer, output, refusal, run, train

QUICK = ["--samples", 200, "--validations", 1, "--discriminator-warmup", 20, "--rounds", 3]
QUICK += [
    "--steps",
    10**9,
    "--width",
    32,
    "--embedding",
    16,
    "--fewest-updates",
    120,
    "--epochs",
    1,
]
POEMS = [f"{a}{b}山{c}" for a in "白黄红青" for b in "日河云月" for c in ("尽", "流水", "上高楼")]


@pytest.fixture(scope="module")
def poems(tmp_path_factory):
    """A run on a table of unspaced Chinese, moved away from its data."""
    folder = tmp_path_factory.mktemp("poems")
    rows = ["id;Line", *(f"{at};{line}" for at, line in enumerate(POEMS * 2))]
    (folder / "poems.csv").write_text("\r\n".join(rows), encoding="utf-16")
    flags = ["--data", folder / "poems.csv", "--column", "line", "--pretraining-rate", 0.03]
    result = train("text", folder / "run", *QUICK, *flags)
    (folder / "poems.csv").unlink()
    return shutil.move(folder / "run", folder / "moved"), result


def test_a_corpus_is_learnt_and_reported_beside_its_controls(poems):
    folder, result = poems
    samples = answer("solve", "text", "--model", folder, "--count", 200)["samples"]
    assert len(samples) == 200
    assert np.mean([sample in POEMS for sample in samples]) > 0.9
    assert len(set(samples)) > 35
    assert result["copied"] > 0.85
    assert {"bleu_4_control", "self_bleu_4_mle", "bleu_4_at_0.5", "verdict"} <= set(result)
    assert result["self_bleu_4_at_0.5"] >= result["self_bleu_4_at_1"]
    assert answer("eval", folder) == result


def test_solve_takes_a_prompt_and_a_seed(poems):
    words = ("solve", "text", "--model", poems[0], "--count", 20, "--prompt", "红云")
    lines = output(*words).splitlines()
    assert all(line.startswith("红云") for line in lines)
    assert lines == answer(*words)["samples"] != answer(*words, "--seed", 1)["samples"]
    assert "The corpus has no 'x'" in refusal(*words[:-1], "x")
    assert "temperature is 0" in refusal(*words, "--temperature", 0)
    assert "count is 0" in refusal(*words[:4], "--count", 0)


def test_a_run_folder_is_a_scorer_and_can_be_rendered(poems, tmp_path):
    env = gymnasium.make("seqenvs/TokenGen-v0", scorer=str(poems[0]))

    def score(text):
        env.reset()
        return [
            env.step(action)[1] for action in [*env.unwrapped.problem.vocabulary.encode(text), 0]
        ][-1]

    assert env.unwrapped.problem.max_length == 7
    assert 0 < score("山山") != score("白日山尽") < 1
    assert "Saved" in output(
        "render", "TokenGen-v0", "--model", poems[0], "--out", tmp_path / "a.gif"
    )


def test_eval_takes_other_references(poems, tmp_path):
    (tmp_path / "other.txt").write_text("甲乙丙丁戊己庚辛壬癸\n白日山尽\n")
    result = answer("eval", poems[0], "--data", tmp_path / "other.txt")
    assert (result["references"], result["unknown"]) == (2, 10 / 14)
    assert result["bleu_4"] < poems[1]["bleu_4"]


def test_seqgan_trains_on_an_oracles_file(tmp_path):
    oracle = Oracle.random(size=20, width=4)
    np.savez(tmp_path / "oracle.npz", **oracle.arrays)
    flags = [
        "--data",
        tmp_path / "oracle.npz",
        "--oracle-sequences",
        500,
        "--discriminator",
        "small",
    ]
    result = train("text-seqgan", tmp_path / "run", *QUICK, *flags, "--completions", 2)
    floor = oracle.nll(oracle.sample(500, seed=2)).mean()
    assert floor < result["test_nll_mle"] < floor + 0.2
    samples = answer("solve", "text", "--model", tmp_path / "run", "--count", 2000)["samples"]
    own = oracle.nll([list(map(int, sample.split())) for sample in samples])
    assert result["oracle_nll"] == pytest.approx(own.mean(), abs=4 * own.std() / 200**0.5)
    assert result["oracle_nll_at_0.5"] < result["oracle_nll_at_1"] == result["oracle_nll_mle"]
    assert result["rounds"] == 3


def test_a_tiny_corpus_trains_with_notices(tmp_path):
    (tmp_path / "a.txt").write_bytes("Un café noir.\nDeux thés.\n".encode("windows-1252"))
    flags = ["--data", tmp_path / "a.txt", "--max-vocabulary", 5, "--architecture", "transformer"]
    code, _, err = run(
        "train", "text", "--out", tmp_path / "run", *QUICK, *flags, "--fewest-updates", 5
    )
    assert code == 0
    assert all(notice in err for notice in ("Windows-1252", "none is held out", "1 rarest"))
    assert "café" in json.loads((tmp_path / "run/vocabulary.json").read_text())["tokens"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"\n", "is empty"), (b"a\n\x00\x9d", "line 2: this is binary"), (b"a b " * 600, "too long")],
    ids=["empty", "undecodable", "long"],
)
def test_a_bad_corpus_is_refused_before_anything_is_written(tmp_path, content, cause):
    (tmp_path / "a.txt").write_bytes(content)
    assert cause in refusal(
        "train", "text", "--data", tmp_path / "a.txt", "--out", tmp_path / "run"
    )
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "flags", [["--test-data", "a.txt"], ["--keep-case"], ["--oracle-sequences", 5]]
)
def test_a_flag_that_the_data_would_ignore_is_refused(tmp_path, flags):
    assert f"{flags[0]} needs" in refusal("train", "text", *flags, "--out", tmp_path / "run")


def test_a_column_applies_to_the_table_alone_and_the_longest_line_fits(tmp_path):
    (tmp_path / "a.txt").write_text("ab" * 512 + "\nba\n")
    (tmp_path / "b.csv").write_text("id,text\n1,ab\n")
    files = {"data": str(tmp_path / "a.txt"), "test_data": str(tmp_path / "b.csv")}
    with pytest.warns(InputWarning, match="none is held out"):
        task = replace(PRESETS["text"], column="text", **files).task(None)
    assert task.data.vocabulary.texts(*task.data.test) == ["ab"]
    assert task.problem.max_length == 1025


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_stepped_algorithms_learn_to_please_a_frozen_discriminator(algorithm, tmp_path):
    flags = ["--algorithm", algorithm, "--samples", 200, "--width", 16, "--validations", 2]
    result = train("text", tmp_path / "run", *flags, "--steps", 20_000, "--learning-rate", 0.01)
    learnt = result["reward" if algorithm == "ppo" else "reward_greedy"]
    assert result["reward_real"] > 0.5
    assert learnt > 1.5 * result["reward_random"]
    assert answer("eval", tmp_path / "run") == result
    assert ("bleu_4" in result) == (algorithm == "ppo")


def test_a_stepped_algorithm_on_your_own_corpus_needs_a_run_as_its_scorer(poems, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(POEMS * 2))
    flags = ["--algorithm", "ppo", "--data", tmp_path / "a.txt", "--steps", 1, "--samples", 20]
    assert "--scorer" in refusal("train", "text", *flags, "--out", tmp_path / "run")
    assert 0 < train("text", tmp_path / "run", *flags, "--scorer", poems[0])["reward"] < 1
    (tmp_path / "a.txt").write_text("other\nwords")
    assert "other tokens" in refusal("train", "text", *flags, "--scorer", poems[0])


def test_python_samples_a_run_and_an_env_takes_its_vocabulary(poems):
    assert solve_text(poems[0], count=5) == answer(
        "solve", "text", "--model", poems[0], "--count", 5
    )
    env = gymnasium.make("seqenvs/TokenGen-v0", scorer=lambda _, n: n, vocabulary=poems[0])
    vocabulary = env.unwrapped.problem.vocabulary
    assert set(vocabulary.tokens) == {"<end>", "<unknown>", *"".join(POEMS)}
    assert vocabulary.decode([*vocabulary.encode(POEMS[0]), vocabulary.end, -1]) == POEMS[0]


def test_references_that_were_trained_on_are_counted(poems, tmp_path):
    (tmp_path / "new.txt").write_text(f"{POEMS[0]}\n山山\n山尽\n尽山\n", encoding="utf-8")
    with pytest.warns(InputWarning, match="trained on 1 of these sequences"):
        assert evaluate(poems[0], tmp_path / "new.txt")["references_in_training"] == 0.25


def test_test_data_of_mostly_new_words_gets_a_notice(tmp_path):
    (tmp_path / "a.txt").write_text("".join(f"buy item{number}\n" for number in range(50)))
    with pytest.warns(InputWarning, match="50% of the test tokens are not in the training"):
        replace(PRESETS["text"], data=str(tmp_path / "a.txt")).task(None)

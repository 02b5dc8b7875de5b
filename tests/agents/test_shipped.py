"""The trained models in the package."""

import csv
import shlex
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

from seqenvs import InputError, InputWarning, agents
from seqenvs.agents import Reinforce, load_model, runs, search
from seqenvs.agents.checkpoint import read_checkpoint
from seqenvs.agents.csg import evaluation as shapes
from seqenvs.agents.shipped import FOLDER, SHIPPED
from seqenvs.agents.text.evaluation import Judge
from seqenvs.agents.tsp import evaluation as tours
from seqenvs.kg import KGPath
from seqenvs.registry import registered_ids
from seqenvs.text import TokenGen
from seqenvs.tsp import read_cities
from tests import cli

each_model = pytest.mark.parametrize("name", SHIPPED)


def test_every_id_has_one_and_all_are_small_and_listed():
    assert {model.env for model in SHIPPED.values()} == {
        id for id in registered_ids() if id.startswith("seqenvs/")
    }
    assert {path.name for path in FOLDER.iterdir()} == set(SHIPPED)
    assert sum(path.stat().st_size for path in FOLDER.glob("*/*")) < 15e6
    text = cli.output("list")
    for name, (_, metric) in SHIPPED.items():
        folder = runs.RunFolder(FOLDER / name)
        assert folder.read_config().data is None
        assert f"{metric} {folder.read_result()[metric]:.3f}" in text
        assert f"{name}: {folder.command()}\n" in text


@each_model
def test_the_listed_command_gives_the_runs_settings(name, monkeypatch):
    def stop(_, preset, out):
        assert preset == folder.read_config()
        raise KeyboardInterrupt

    folder = runs.RunFolder(FOLDER / name)
    monkeypatch.setattr(runs, "train", stop)
    assert cli.run(*shlex.split(folder.command())[1:])[0] == 130


def rescore(task, model, result):
    """The listed metric on the whole test set, without the searches and baselines beside it."""
    if "length_single" in result:
        problem = tours.problem_for(model, task._cities("test", result["instances"]))
        length = tours.search_tours(model, problem, symmetries=1)[0].mean()
        gap = 100 * (length / result.get("length_reference", np.nan) - 1)
        return {"length_single": length, "gap_single": gap}
    if "iou_greedy" in result:
        words = task._shapes("test", result["shapes"])
        programs = {"greedy": shapes.decode(model, task.problem, words, 1)}
        return {key: x.mean() for key, x in shapes.figures(task.language, programs, words).items()}
    if "bleu_4" in result:
        judge = Judge(task.data, task.problem, task.data.test, result["samples"])
        return judge(model.policy.network)[0]
    return task.test(model)


@each_model
def test_it_scores_what_is_listed(name):
    metric, result = SHIPPED[name].metric, runs.RunFolder(FOLDER / name).read_result()
    found = rescore(*runs.open_run(Path(name), "cpu"), result)
    assert found[metric] == pytest.approx(result[metric], rel=0.01)


@each_model
def test_it_plays_its_id_far_better_than_chance(name):
    model, random = load_model(name, "cpu"), np.random.default_rng(0)
    torch.manual_seed(0)
    is_ranker = name == "recommend"  # Its walks spread over a ranking of new items.
    count, keywords = (4000, {"split": "test", "mask_known": True}) if is_ranker else (32, {})

    def returns(choose):
        envs = gymnasium.make_vec(SHIPPED[name].env, count, **keywords)
        observation, _ = envs.reset(seed=0)
        totals, running = np.zeros(count), np.ones(count, bool)
        while running.any():
            observation, reward, ended, _, _ = envs.step(choose(observation))
            totals, running = totals + reward * running, running & ~ended
        return totals

    gains = returns(lambda seen: model.predict(seen, deterministic=not is_ranker)[0]) - returns(
        lambda seen: (random.random(seen["action_mask"].shape) + seen["action_mask"]).argmax(1)
    )
    assert gains.mean() > 3 * gains.std() / count**0.5


def test_your_own_file_comes_before_a_shipped_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tsp20").mkdir()
    assert Reinforce.load("tsp20").num_timesteps > 0
    Reinforce("PointerPolicy", "seqenvs/TSP-v0").save("tsp20")
    assert Reinforce.load("tsp20").num_timesteps == 0
    assert "tsp20, tsp50" in cli.refusal("eval", "tsp30")


def test_solve_needs_no_model_on_tsplib(data):
    with (data / "tsplib/optima.csv").open() as file:
        optima = {row["name"]: int(row["optimum"]) for row in csv.DictReader(file)}
    small = []
    for path in (data / "tsplib").glob("*.*tsp"):
        if path.stem != "linhp318":
            found = cli.answer("solve", "tsp", path)
            assert found["length"] == read_cities(path).tour_length(0, found["tour"])
            gaps = np.array([found["unpolished_length"], found["length"]]) / optima[path.stem] - 1
            assert 0 <= gaps[1] <= 0.05, path.name
            if found["metric"] == "EUC_2D" and len(found["tour"]) <= 150:
                small.append(gaps)
    assert len(small) == 5
    assert (np.mean(small, axis=0) <= [0.02, 0.01]).all()


@pytest.mark.parametrize(
    ("name", "id", "keywords", "message"),
    [
        ("tsp20", "TSP-v0", {"dim": 3}, "'coords' of shape"),
        ("tsp20", "MatrixTSP-v0", {}, "no such key"),
        ("kg", "KGPath-v0", {"hops": 4}, "'path_relations' of shape"),
        ("csg", "CSG-v0", {"language": "plad"}, "'action_mask' of shape"),
    ],
)
def test_a_model_refuses_an_env_that_it_cannot_read(name, id, keywords, message):
    observation, _ = gymnasium.make(f"seqenvs/{id}", **keywords).reset(seed=0)
    with pytest.raises(InputError, match=message):
        load_model(name).predict(observation)


@each_model
def test_it_knows_the_names_that_it_has_learnt(name):
    expected = gymnasium.make(SHIPPED[name].env).unwrapped.problem.fingerprint()
    assert read_checkpoint(name).get("fingerprint") == expected


@pytest.mark.parametrize(
    ("name", "problem", "cause"),
    [
        ("kg", lambda: KGPath([(n, n % 40, n + 1) for n in range(900)]), "holds an id above"),
        ("text", lambda: TokenGen(len, 500, max_length=12, prompts=[[1]]), "This policy reads"),
    ],
)
def test_search_refuses_a_problem_that_it_cannot_read(name, problem, cause):
    with (
        pytest.warns(InputWarning, match="trained on other"),
        pytest.raises(InputError, match=cause),
    ):
        search.greedy(load_model(name), problem(), [0])


def test_solvers_take_a_loaded_model_or_say_what_they_take():
    points = np.random.default_rng(0).random((9, 2))
    assert agents.solve_tsp(points, load_model("tsp20")) == agents.solve_tsp(points, "tsp20")
    image = np.pad(np.ones((20, 20), bool), 22)
    assert "iou_policy" in agents.solve_csg(image, load_model("csg2d"), seconds=0)
    for call, cause in [
        (lambda: agents.evaluate(load_model("tsp20")), "must be a run folder"),
        (lambda: agents.evaluate("tsp20", points), "give its file"),
        (lambda: agents.solve_csg(image.tolist()), "a file or an array, not list"),
        (lambda: agents.solve_csg(np.full((40, 40, 3), 255, np.uint8)), "picture in colour"),
        (lambda: agents.solve_text("text", prompt=None), "must be text"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()

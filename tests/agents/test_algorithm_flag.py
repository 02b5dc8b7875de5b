"""`seqenvs train PRESET --algorithm NAME`, and what works on such runs."""

import json
from dataclasses import dataclass, fields, replace
from typing import ClassVar

import numpy as np
import pytest
import torch

from seqenvs import InputError
from seqenvs.agents import DivergenceError, MaskedPolicy, make_vec_env
from seqenvs.agents.algorithms import MaskedPPO, load_model
from seqenvs.agents.catalog import PRESETS
from seqenvs.agents.checkpoint import read_checkpoint
from seqenvs.agents.runs import Preset, ReinforcePreset, offered_algorithms, with_algorithm
from seqenvs.agents.runs.supervisor import Supervisor
from tests import cli
from tests.pictures import unrendered_pictures  # noqa: F401
from tests.toys import Pick

STEPPED = {"ppo": "MaskedPPO", "dqn": "MaskedDQN"}
TOURS = "--num-cities", 6, "--batch-size", 16, "--validations", 2, "--steps", 1280


def brief(algorithm):
    """Flags for a few updates."""
    own = ("--n-steps", 4) if algorithm == "ppo" else ("--learning-starts", 8)
    return "--algorithm", algorithm, "--batch-size", 4, "--validations", 1, "--steps", 32, *own


@pytest.fixture(scope="module", params=STEPPED)
def tours(request, tmp_path_factory):
    run = tmp_path_factory.mktemp(request.param) / "run"
    return request.param, run, cli.train("tsp", run, "--algorithm", request.param, *TOURS)


def test_every_offered_algorithm_keeps_the_presets_problem():
    for preset in PRESETS.values():
        for algorithm in offered_algorithms(preset):
            changed = with_algorithm(preset, algorithm)
            assert changed.algorithm == algorithm
            assert type(changed).task is type(preset).task
    flat = with_algorithm(PRESETS["csg2d"], "ppo")
    assert (flat.language, flat.max_primitives, flat.seconds) == ("csgnet2d", 7, 48)
    assert with_algorithm(PRESETS["recommend-dqn"], "reinforce").algorithm_keywords() == (
        PRESETS["recommend-pgpr"].algorithm_keywords()
    )


def test_a_tsp_run_evaluates_solves_and_renders(tours, tmp_path):
    algorithm, run, result = tours
    assert json.loads((run / "config.json").read_text())["algorithm"] == algorithm
    assert type(load_model(run)).__name__ == STEPPED[algorithm]
    assert cli.answer("eval", run, "--device", "cpu") == result
    np.save(tmp_path / "nine.npy", np.random.default_rng(0).random((9, 2)))
    answer = cli.answer("solve", "tsp", tmp_path / "nine.npy", "--model", run)
    assert (sorted(answer["tour"]), answer["method"][:6]) == (list(range(9)), "policy")
    assert "in 6 steps" in cli.output(
        "render", "TSP-v0", "--model", run, "--out", tmp_path / "a.png"
    )
    assert "not a CSG model" in cli.refusal("solve", "csg", tmp_path / "nine.npy", "--model", run)


def test_a_stopped_run_repeats_its_start_and_resumes(tours, tmp_path, monkeypatch):
    algorithm, whole, _ = tours
    run, attend = tmp_path / "run", Supervisor.attend

    def interrupt(self):
        self.pace.signalled = self.model.num_timesteps >= 700
        return attend(self)

    with monkeypatch.context() as patch:
        patch.setattr(Supervisor, "attend", interrupt)
        flags = "--algorithm", algorithm, *TOURS, "--device", "cpu", "--out", run
        assert cli.run("train", "tsp", *flags)[0] == 130
    stopped, expected = (read_checkpoint(each / "last.zip") for each in (run, whole))
    scores = [
        [row.get("validation_length_single") for row in each["notes"]["rows"]]
        for each in (stopped, expected)
    ]
    assert scores[0] == scores[1][: len(scores[0])]
    assert len(set(scores[0]) - {None}) == 2
    cli.output("train", "--resume", run)
    resumed = read_checkpoint(run / "last.zip")
    assert stopped["steps"] < resumed["steps"] == expected["steps"]
    assert stopped["updates"] < resumed["updates"]


@pytest.mark.parametrize("algorithm", STEPPED)
def test_graph_runs_solve(algorithm, tmp_path):
    (tmp_path / "ring.tsv").write_text(
        "".join(f"e{n}\tplus{k}\te{(n + k) % 20}\n" for n in range(20) for k in (1, 2, 3))
    )
    cli.train("kg", tmp_path / "kg", "--data", tmp_path / "ring.tsv", *brief(algorithm))
    query = "--head", "e0", "--relation", "plus2"
    assert cli.answer("solve", "kg", "--model", tmp_path / "kg", *query)["answers"]
    (tmp_path / "likes.csv").write_text(
        "user,item\n" + "".join(f"u{n},i{(n + k) % 12}\n" for n in range(12) for k in range(5))
    )
    run = tmp_path / "recommend"
    cli.train("recommend", run, "--data", tmp_path / "likes.csv", *brief(algorithm))
    assert cli.answer("solve", "recommend", "--model", run, "--user", "u0")["answers"]
    assert read_checkpoint(run / "last.zip")["updates"] > 0


@pytest.mark.parametrize("algorithm", STEPPED)
def test_a_csg_run_solves(algorithm, tmp_path):
    square = np.zeros((64, 64), bool)
    square[20:44, 20:44] = True
    np.save(file := tmp_path / "square.npy", square)
    cli.train("csg2d", tmp_path / "run", "--data", file, "--max-primitives", 2, *brief(algorithm))
    answer = cli.answer("solve", "csg", file, "--model", tmp_path / "run", "--seconds", 0)
    assert 0 <= answer["iou_policy"] <= answer["iou"]
    assert read_checkpoint(tmp_path / "run" / "last.zip")["updates"] > 0


def test_help_shows_the_chosen_algorithms_flags():
    own = {"reinforce": "--baseline", "ppo": "--clip-range", "dqn": "--buffer-size"}
    for algorithm in own:
        words = cli.output("train", "tsp", "--algorithm", algorithm, "--help").split()
        assert [name for name in own if own[name] in words] == [algorithm]
        assert "--num-cities" in words


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("tsp --algorithm pop", "Did you mean 'ppo'"),
        ("tsp --algorithm", "expected one argument"),
        ("tsp --algorithm ppo --rollouts 4", "--rollouts is a setting of reinforce, but"),
        ("tsp --algorithm=dqn --no-multi-start", "use --algorithm reinforce"),
        ("kg --clip_range=0.1", "--clip-range is a setting of ppo"),
        ("csg --algorithm dqn --imitation 0.5", "--imitation is a setting of reinforce"),
        ("tsp --algorithm ppo --n-steps 1", "n_steps is 1"),
        ("csg --algorithm ppo --reward chamfer", "chamfer distance"),
        ("--resume somewhere --algorithm ppo", "--algorithm"),
    ],
)
def test_a_flag_that_does_not_apply_is_refused(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in cli.refusal("train", *words.split())
    assert not list(tmp_path.iterdir())


@dataclass(frozen=True, kw_only=True)
class Picking(Preset):
    prizes: int = 3

    def task(self, folder):
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class PickingPreset(Picking, ReinforcePreset):
    prizes: int = 5
    alternatives: ClassVar = {"ppo": {"n_steps": 3}, "dqn": "Its prizes move."}


def test_a_new_preset_takes_or_declines_an_algorithm_in_one_line():
    changed = with_algorithm(PickingPreset(seed=7), "ppo")
    assert (changed.prizes, changed.seed, changed.n_steps) == (5, 7, 3)
    assert "baseline" not in [field.name for field in fields(changed)]
    with pytest.raises(InputError, match="with dqn. Its prizes move. Use reinforce or ppo."):
        with_algorithm(PickingPreset(), "dqn")


def test_no_minibatch_is_a_single_step():
    for envs in range(1, 8):
        preset = replace(with_algorithm(PickingPreset(), "ppo"), batch_size=envs, minibatches=4)
        size = preset.algorithm_keywords()["batch_size"]
        assert 1 not in [len(part) for part in torch.arange(3 * envs).split(size)]


def test_neighbouring_seeds_share_no_instance():
    preset, seen = with_algorithm(PickingPreset(), "ppo"), []
    for seed in (0, 1):
        env = preset.env(Pick(), reward_unit=1.0)
        env.seed(seed)
        seen += [table.tobytes() for table in env.reset()["table"]]
    assert len(set(seen)) == 2 * preset.batch_size


def test_the_unit_of_a_tsp_file_does_not_reach_the_learner(tmp_path):
    cities, rewards = np.random.default_rng(0).random((3, 6, 2)), []
    for scale in (1, 1000):
        np.save(file := tmp_path / f"{scale}.npy", scale * cities)
        env = replace(with_algorithm(PRESETS["tsp"], "ppo"), data=str(file)).task(None).env()
        env.seed(0)
        env.reset()
        rewards.append([env.step(np.full(env.num_envs, city))[1] for city in range(6)])
    assert np.any(rewards)
    np.testing.assert_allclose(*rewards, rtol=1e-4)


def test_ppo_saves_its_state_and_stops_before_a_bad_update(tmp_path):
    env = make_vec_env("seqenvs/TSP-v0", 4, num_cities=4)
    keywords = {"n_steps": 4, "batch_size": 8, "n_epochs": 1, "seed": 0, "device": "cpu"}
    model = MaskedPPO(MaskedPolicy, env, 0.01, schedule="linear", **keywords).learn(64)
    model.save(tmp_path / "ppo")
    loaded = MaskedPPO.load(tmp_path / "ppo", env, "cpu")
    assert (loaded.num_timesteps, loaded.n_steps, loaded.lr_schedule(0.5)) == (64, 4, 0.005)
    loaded.ent_coef = float("nan")
    with pytest.raises(DivergenceError, match="not finite"):
        loaded.learn(16)
    torch.testing.assert_close(loaded.policy.state_dict(), model.policy.state_dict())

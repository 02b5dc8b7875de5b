import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.envs.registration import EnvSpec

import seqenvs
from seqenvs import InputError, InvalidActionError, episodes
from seqenvs.seeding import instance_range
from seqenvs.vector import ProblemVectorEnv
from seqenvs.wrappers import TianshouMask
from tests.tasks import IDS
from tests.toys import Pick

TSP = "seqenvs/TSP-v0"


def modules_after(program):
    command = [sys.executable, "-c", f"import sys; {program}; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_importing_loads_neither_torch_nor_numba():
    loaded = modules_after("import seqenvs")
    assert "seqenvs" in loaded
    assert not loaded & {"torch", "numba", "stable_baselines3", "matplotlib"}


def test_stepping_on_numpy_loads_no_torch():
    loaded = modules_after(
        "import gymnasium, seqenvs.registry as registry\n"
        "for id in registry.registered_ids():\n"
        "    env = gymnasium.make(f'seqenvs:{id}'); env.reset(); env.step(0)"
    )
    assert "numba" in loaded
    assert not loaded & {"torch", "stable_baselines3"}


def test_make_vec_is_native_and_takes_gymnasium_wrappers():
    envs = gymnasium.make_vec(TSP, num_envs=3, num_cities=4)
    assert type(envs).__name__ == "ProblemVectorEnv"
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
    observation, _ = envs.reset(seed=0)
    cities = observation["coords"].astype(float)
    for city in range(4):
        *_, info = envs.step(np.full(3, city))
    lengths = np.linalg.norm(cities - np.roll(cities, 1, axis=1), axis=2).sum(axis=1)
    np.testing.assert_allclose(info["episode"]["r"], -lengths)


def test_an_env_plays_the_instances_of_its_stream():
    env = gymnasium.make(TSP)
    seen = [env.reset(seed=5)[0]["coords"], env.reset()[0]["coords"], env.reset()[0]["coords"]]
    assert (instance_range(env.unwrapped.problem, 5, 0, 3).scaled == seen).all()
    assert not np.array_equal(*(gymnasium.make(TSP).reset()[0]["coords"] for _ in range(2)))


def test_a_registered_problem_gets_both_interfaces():
    seqenvs.register("mine/Pick-v0", Pick)
    try:
        single, rows = gymnasium.make("mine/Pick-v0"), gymnasium.make_vec("mine/Pick-v0", 2)
        assert (single.reset(seed=1)[0]["table"] == rows.reset(seed=0)[0]["table"][1]).all()
        assert "tests.toys:Pick" in single.spec.to_json()
    finally:
        del gymnasium.registry["mine/Pick-v0"]


@pytest.mark.parametrize("mode", ["same-step", "SAME_STEP", "SameStep"])
def test_autoreset_modes_are_read_however_spelled(mode):
    envs = gymnasium.make_vec(TSP, autoreset_mode=mode)
    assert envs.autoreset_mode is gymnasium.vector.AutoresetMode.SAME_STEP
    assert gymnasium.make_vec(TSP).metadata["autoreset_mode"].value == "NextStep"


@pytest.mark.parametrize("device", [None, "cpu"])
@pytest.mark.parametrize(("actions", "cause"), [([1, 0], "row 1 is masked"), ([1, 20], "range")])
def test_a_refused_step_moves_no_row(device, actions, cause):
    envs = gymnasium.make_vec(TSP, 2, invalid_action="raise", device=device)
    envs.reset(seed=0)
    envs.step([0, 0])
    with pytest.raises(InvalidActionError, match=cause):
        envs.step(actions)
    assert envs.action_masks().sum(1).tolist() == [19, 19]


@pytest.mark.parametrize("actions", [[0.0, 1.0], [0], [[0, 1]], torch.zeros(2), [True, False]])
def test_actions_must_be_one_integer_an_env(actions):
    envs = gymnasium.make_vec(TSP, 2)
    envs.reset()
    with pytest.raises(InvalidActionError, match="one for each env"):
        envs.step(actions)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"num_cities": 1}, "num_cities is 1"),
        ({"num_cities": 2.5}, "whole number"),
        ({"reward": "spars"}, "Did you mean 'sparse'"),
        ({"invalid_action": "ignore"}, "'terminate', 'raise'"),
        ({"autoreset_mode": "never"}, "autoreset_mode"),
        ({"max_episode_steps": 5}, "within 20 steps"),
        ({"device": "cuda:99"}, "CUDA devices"),
    ],
)
def test_a_bad_keyword_is_named(keywords, message):
    with pytest.raises(InputError, match=message):
        gymnasium.make_vec(TSP, **keywords)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"seed": [1]}, "1 seeds for 2 envs"),
        ({"seed": -1}, "seed is -1"),
        ({"options": {"instance": 0}}, "generates its instances"),
        ({"options": {"instanse": 0}}, "Did you mean 'instance'"),
        ({"options": {"reset_mask": np.ones(2)}}, "must be bool"),
    ],
)
def test_a_bad_reset_is_named(keywords, message):
    with pytest.raises(InputError, match=message):
        gymnasium.make_vec(TSP, 2).reset(**keywords)


@pytest.mark.parametrize("mode", ["next-step", "same-step"])
@pytest.mark.parametrize("id", IDS)
def test_writing_into_a_result_changes_nothing_that_follows(id, mode):
    spoiled, clean = (gymnasium.make_vec(id, 3, autoreset_mode=mode) for _ in range(2))
    got, expected = spoiled.reset(seed=0), clean.reset(seed=0)
    for _ in range(clean.problem.horizon + 3):
        np.testing.assert_equal(got[:-1], expected[:-1])
        finals = [final for final in got[-1].get("final_obs", ()) if final]
        for observation in (got[0], *finals):
            for array in (*observation.values(), *got[1:-1]):
                array[...] = 1
        actions = expected[0]["action_mask"].argmax(axis=1)
        got, expected = spoiled.step(actions), clean.step(actions)


def test_a_step_on_a_device_waits_for_it_once(monkeypatch):
    envs, waits, fetch = (
        gymnasium.make_vec(TSP, 2, num_cities=3, device="cpu"),
        [],
        episodes.to_numpy,
    )
    envs.reset(seed=0)
    monkeypatch.setattr(episodes, "to_numpy", lambda array: waits.append(1) or fetch(array))
    ends = [envs.step(torch.full((2,), city))[2].all().item() for city in (0, 1, 2, 0, 0)]
    assert ends == [False, False, True, False, False]
    assert len(waits) == 5


def test_an_env_on_a_device_keeps_no_hold_on_the_callers_actions():
    table = np.arange(12, dtype=np.float32).reshape(3, 4) / 16
    envs, actions = ProblemVectorEnv(Pick(table), device="cpu"), torch.tensor([2])
    envs.reset(seed=0)
    envs.step(actions)
    assert envs.step(actions.fill_(1))[1].item() == table[1, 1] * (1 + 2)


def test_stepping_needs_a_reset():
    with pytest.raises(gymnasium.error.ResetNeeded):
        gymnasium.make(TSP).step(0)


@pytest.mark.parametrize("id", IDS)
def test_spaces_suit_other_libraries(id):
    envs = gymnasium.make_vec(id, 2)
    keys = list(envs.single_observation_space.spaces)
    assert keys == list(envs.observation_space.spaces) == sorted(keys)
    assert not set(keys) & {"obs", "mask", "items", "shape", "action", "reward", "done", "next"}
    assert envs.single_observation_space["action_mask"].dtype == bool


def test_make_vec_may_forward_gymnasiums_own_keywords():
    envs = gymnasium.make_vec(TSP, 2, max_episode_steps=20, disable_env_checker=True)
    envs.reset(seed=0)
    for city in range(20):
        _, _, terminated, truncated, _ = envs.step([city, city])
    assert terminated.all()
    assert not truncated.any()


def test_gymnasiums_own_vector_env_leaves_our_metadata_alone():
    synced = gymnasium.make_vec(TSP, 2, "sync", {"autoreset_mode": "SameStep"})
    assert synced.metadata["autoreset_mode"].value == "SameStep"
    assert "autoreset_mode" not in gymnasium.make(TSP).metadata


@pytest.mark.parametrize("render_mode", [None, "rgb_array"])
@pytest.mark.parametrize("name", ["action_masks", "render"])
def test_call_answers_as_gymnasiums_own_vector_env_does(name, render_mode):
    answers = []
    for mode in ("vector_entry_point", "sync"):
        envs = gymnasium.make_vec(TSP, 2, mode, render_mode=render_mode)
        envs.reset(seed=0)
        envs.step(np.array([3, 5]))
        answers.append(envs.call(name))
    np.testing.assert_equal(*answers)


def test_call_names_what_it_can_call():
    with pytest.raises(InputError, match="Did you mean 'action_masks'"):
        gymnasium.make_vec(TSP).call("action_mask")


def test_the_mask_is_reached_through_a_wrapper_and_guides_sampling():
    env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make(TSP, invalid_action="raise"))
    env.reset(seed=0)
    masks = env.get_wrapper_attr("action_masks")
    for _ in range(20):
        *_, info = env.step(env.action_space.sample(mask=masks().astype(np.int8)))
    assert info["episode"]["l"] == 20


def test_gymnasiums_vector_observation_wrappers_work_in_the_default_mode():
    flat = gymnasium.wrappers.vector.FlattenObservation(gymnasium.make_vec(TSP, 2))
    single = gymnasium.wrappers.FlattenObservation(gymnasium.make(TSP))
    np.testing.assert_array_equal(flat.reset(seed=0)[0][1], single.reset(seed=1)[0])


def test_minaris_reset_option_is_let_through_but_no_other():
    env = gymnasium.make(TSP)
    recorded = env.reset(seed=0, options={"minari_autoseed": False})
    np.testing.assert_equal(recorded, env.reset(seed=0))
    with pytest.raises(InputError, match="Did you mean 'instance'"):
        env.reset(options={"minari_autoseed": False, "instanse": 0})


@pytest.mark.parametrize("id", IDS)
def test_the_tianshou_wrapper_shows_the_mask_beside_the_whole_observation(id):
    wrapped, plain = TianshouMask(gymnasium.make(id)), gymnasium.make(id)
    wrapped.reset(seed=0)
    action = plain.reset(seed=0)[0]["action_mask"].argmax()
    got, expected = wrapped.step(action)[0], plain.step(action)[0]
    np.testing.assert_equal(got, {"mask": expected["action_mask"], "obs": expected})
    assert got in wrapped.observation_space
    remade = gymnasium.make(EnvSpec.from_json(wrapped.spec.to_json()))
    assert remade.observation_space == wrapped.observation_space


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gymnasium.make_vec(TSP), "DummyVectorEnv"),
        (lambda: gymnasium.make("CartPole-v1"), "found Box"),
        (lambda: TianshouMask(gymnasium.make(TSP)), "Apply it once"),
    ],
)
def test_the_tianshou_wrapper_names_an_env_that_it_cannot_wrap(make, message):
    with pytest.raises(InputError, match=message):
        TianshouMask(make())

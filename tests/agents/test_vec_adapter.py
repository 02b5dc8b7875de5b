"""The adapter for any Gymnasium vector env, with SB3's DummyVecEnv as the oracle."""

from contextlib import closing
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from sb3_contrib import MaskablePPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

from seqenvs import InputError, InputWarning
from seqenvs.agents import Reinforce, make_vec_env, search
from seqenvs.agents.vec_env import ProblemVecEnv
from seqenvs.seeding import instance_range
from seqenvs.vector import ProblemVectorEnv
from tests.toys import Pick, PickPolicy

TSP, CARTPOLE = "seqenvs/TSP-v0", "CartPole-v1"
TAXI = next(id for id in gymnasium.registry if id.startswith("Taxi-"))
CITIES = {"instances": np.random.default_rng(0).random((7, 4, 2))}
every_mode = pytest.mark.parametrize("mode", AutoresetMode, ids=lambda mode: mode.value)


def vector(id, mode, how="sync", **keywords):
    return gymnasium.make_vec(id, 3, how, vector_kwargs={"autoreset_mode": mode}, **keywords)


def oracle(id, **keywords):
    return DummyVecEnv([lambda: Monitor(gymnasium.make(id, **keywords))] * 3)


def compare(ours, theirs, options=None, steps=60):
    """Step both alike, and count the episodes that terminate and those that are truncated."""
    ends, kept = [0, 0], []
    for env in (ours, theirs):
        env.seed(5)
        env.set_options(options)
        env.action_space.seed(0)
    np.testing.assert_equal(ours.reset(), theirs.reset())
    for _ in range(steps):
        np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)
        if theirs.has_attr("action_masks"):
            np.testing.assert_equal(*(env.env_method("action_masks") for env in (ours, theirs)))
        actions = np.array([theirs.action_space.sample() for _ in range(3)])
        kept.append((ours.step(actions), theirs.step(actions)))
    for (*got, infos), (*expected, their_infos) in kept:  # Compared late, to catch reused buffers.
        np.testing.assert_equal(got, expected)
        assert [part.dtype for part in got[1:]] == [np.float32, bool]
        for info, other in zip(infos, their_infos, strict=True):
            ends[bool(other["TimeLimit.truncated"])] += "episode" in other
            episodes = [each.pop("episode", {}) | {"t": 0} for each in (info, other)]
            assert episodes[0] == pytest.approx(episodes[1], abs=1e-5)
            np.testing.assert_equal(info, other)
    return ends


@every_mode
@pytest.mark.parametrize("how", ["sync", "async"])
def test_terminations_and_truncations_equal_dummy_vec_envs(mode, how):
    with closing(make_vec_env(vector(CARTPOLE, mode, how, max_episode_steps=16))) as ours:
        options = {"low": -0.1, "high": 0.1}
        assert min(compare(ours, oracle(CARTPOLE, max_episode_steps=16), options)) > 0


@every_mode
@pytest.mark.parametrize("id", [TAXI, "Pendulum-v1", "Blackjack-v1", TSP])
def test_other_spaces_and_infos_equal_dummy_vec_envs(mode, id):
    keywords = CITIES if id == TSP else {"max_episode_steps": 7}
    env = vector(id, mode, **keywords)
    env.copy = False
    assert sum(compare(make_vec_env(env), oracle(id, **keywords), steps=20)) > 3


@every_mode
@pytest.mark.parametrize("keywords", [{}, {"copy": False}, {"device": "cpu"}], ids=str)
def test_our_own_vector_env_takes_options_for_each_row(mode, keywords):
    ours = make_vec_env(gymnasium.make_vec(TSP, 3, autoreset_mode=mode, **CITIES, **keywords))
    assert (type(ours) is ProblemVecEnv) == (mode is AutoresetMode.SAME_STEP and not keywords)
    assert compare(ours, oracle(TSP, **CITIES), [{"instance": 6}, {}, {"instance": 0}], 20)[0] > 3


def test_any_id_gives_envs_that_equal_dummy_vec_envs():
    ours = make_vec_env(CARTPOLE, n_envs=3, max_episode_steps=16)
    options = [{}, {"low": 0.1, "high": 0.11}, {}]
    assert min(compare(ours, oracle(CARTPOLE, max_episode_steps=16), options)) > 0


def episodes(env, steps):
    """Play by a rule that reads only the observation, and list each row's ends."""
    env.seed(5)
    observation, found, returns = env.reset(), [[], [], []], np.zeros(3)
    for _ in range(steps):
        observation, rewards, dones, infos = env.step((observation[:, 0] > 0).astype(int))
        returns += rewards
        assert dones.tolist() == ["episode" in info for info in infos]
        for row in np.flatnonzero(dones):
            info, episode = infos[row], infos[row]["episode"]
            assert returns[row] == episode["r"]
            ending = info["terminal_observation"], info["TimeLimit.truncated"], observation[row]
            found[row].append((episode["r"], episode["l"], *ending))
        returns[dones] = 0
    return found


def test_under_a_stateful_wrapper_episodes_end_late_but_are_the_same():
    inner = vector(CARTPOLE, AutoresetMode.NEXT_STEP, max_episode_steps=9)
    recorder = wrappers.RecordEpisodeStatistics(inner)
    with pytest.warns(InputWarning, match="one step late"):
        ours = episodes(make_vec_env(recorder), 150)
    theirs = episodes(oracle(CARTPOLE, max_episode_steps=9), 150)
    np.testing.assert_equal([row[:6] for row in ours], [row[:6] for row in theirs])
    assert {end[3] for row in ours for end in row} == {True, False}
    assert {end[0] for row in ours for end in row} <= set(recorder.return_queue)


def test_a_native_env_that_ignores_reset_masks_loses_no_episode():
    with pytest.warns(InputWarning, match="one step late"):
        env = make_vec_env(gymnasium.make_vec(CARTPOLE, 3, "vector_entry_point"))
    for row in episodes(env, 200):
        assert sum(length + 1 for _, length, *_ in row) > 100
        for total, length, final, _, first in row:
            assert total == length
            assert abs(final[2]) > 0.2 > 0.05 >= abs(first).max()  # The pole fell, and is back up.
    env.set_options([{"low": 0}, {}, {}])
    with pytest.raises(InputError, match="one dict for all"):
        env.reset()


@every_mode
def test_masks_in_info_follow_the_state_through_resets(mode):
    env = make_vec_env(vector(TAXI, mode, max_episode_steps=3), seed=0)
    states, rule = env.reset(), gymnasium.make(TAXI).unwrapped.action_mask
    for _ in range(10):
        masks = np.stack(env.env_method("action_masks"))
        np.testing.assert_equal(masks, [rule(state) for state in states])
        states, *_ = env.step(masks.argmax(1))


def test_maskable_ppo_keeps_to_masks_in_info():
    env, rewards = make_vec_env(TAXI, 2), []
    model = MaskablePPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0, device="cpu")
    model.learn(128, lambda variables, _: rewards.extend(variables["rewards"]) or True)
    assert min(rewards) == -1  # A masked pick-up or drop-off pays -10.


@pytest.mark.parametrize("how", ["sync", "async"])
def test_attributes_and_methods_reach_the_sub_envs(how):
    inner = vector(CARTPOLE, AutoresetMode.SAME_STEP, how, max_episode_steps=4)
    with closing(make_vec_env(wrappers.ClipReward(inner, 0.0, 0.5))) as env:
        assert not env.has_attr("action_masks")
        with pytest.raises(AttributeError, match="no_such_thing"):
            env.get_attr("no_such_thing")
        env.set_attr("gravity", 1.0)
        assert env.env_method("get_wrapper_attr", "gravity") == [1.0] * 3
        if how == "sync":
            env.set_attr("gravity", 2.0, indices=1)
            assert env.get_attr("gravity", [1, 2]) == [2.0, 1.0]
        else:
            with pytest.raises(InputError, match="leave indices out"):
                env.set_attr("gravity", 2.0, indices=1)
        assert evaluate_policy(Reinforce("MlpPolicy", env, device="cpu"), env, 3) == (2, 0)


def test_reinforce_never_skips_a_vector_wrapper():
    problem = Pick(np.tile(np.float32([0.1, 1, 1, 1]), (3, 1)))
    env = make_vec_env(wrappers.TransformReward(ProblemVectorEnv(problem, 16), np.negative))
    model = Reinforce(PickPolicy, env, 0.1, seed=0, device="cpu").learn(2000)
    best = search.greedy(model, problem, instance_range(problem, 0, 0, 1))
    assert best.returns.item() == pytest.approx(0.1)  # It stops at once, which pays the least.


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (partial(make_vec_env, "CartPol-v1"), "Did you mean.*CartPole"),
        (partial(make_vec_env, "TSP-v0"), "Did you mean 'seqenvs/TSP-v0'"),
        (lambda: make_vec_env(gymnasium.make(CARTPOLE)), "single env"),
        (lambda: make_vec_env(gymnasium.make_vec(TSP, 2), 3), "n_envs cannot apply"),
        (lambda: make_vec_env(gymnasium.make_vec(TSP, 2), num_cities=3), "num_cities cannot"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()

"""Reinforce with its default settings, on envs that are not ours."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.evaluation import evaluate_policy

from seqenvs.agents import Reinforce, make_vec_env

ANSWERS = {
    # In a narrow box, clipped noise would move the best mean far from the answer.
    "Box": (spaces.Box(-3, 3, (2,)), [[0.5, -0.5], [-0.7, 0.2]]),
    "MultiDiscrete": (spaces.MultiDiscrete([3, 4]), [[1, 3], [2, 0]]),
    "MultiBinary": (spaces.MultiBinary(3), [[1, 0, 1], [0, 1, 1]]),
}


class Echo(gymnasium.Env):
    """Each of two steps shows one of two cues, and costs the distance from that cue's answer."""

    observation_space = spaces.Discrete(2)

    def __init__(self, kind):
        self.action_space, self.answers = ANSWERS[kind]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = self.np_random.integers(2), 0
        return self.cue, {}

    def step(self, action):
        assert self.action_space.contains(action)
        cost = np.abs(action - self.answers[self.cue]).sum()
        self.cue, self.steps = self.np_random.integers(2), self.steps + 1
        return self.cue, -float(cost), self.steps == 2, False, {}


@pytest.mark.parametrize("kind", ANSWERS)
def test_it_learns_each_kind_of_action(kind, tmp_path):
    env = make_vec_env(gymnasium.vector.SyncVectorEnv([lambda: Echo(kind)] * 16))
    model = Reinforce("MlpPolicy", env, seed=0, device="cpu")
    assert evaluate_policy(model, env, 64)[0] < -1
    model.learn(4000).save(tmp_path / "echo")
    assert evaluate_policy(Reinforce.load(tmp_path / "echo", device="cpu"), env, 64)[0] > -0.5


def test_it_learns_cartpole_on_eight_envs():
    env = make_vec_env("CartPole-v1", n_envs=8)
    model = Reinforce("MlpPolicy", env, seed=0, device="cpu").learn(20_000)
    assert evaluate_policy(model, env, 16, deterministic=False)[0] > 40  # Random: 22.

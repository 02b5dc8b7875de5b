"""Tasks on any id for the examples' training loops, and an oracle for what a library recorded."""

import gymnasium
import numpy as np
import torch

from examples.task import Task
from seqenvs.registry import registered_ids

IDS = [id for id in registered_ids() if id.startswith("seqenvs/")]
LEARNT = -3.6  # On ten cities. Random tours earn -5.2, and the nearest-city rule -3.1.


class Contrarian(torch.nn.Module):
    """Much prefers masked actions, so that a mask which is lost on the way raises an error."""

    def __init__(self, actions):
        super().__init__()
        self.scores = torch.nn.Parameter(torch.randn(actions))

    def forward(self, observation):
        return self.scores + 100.0 * (observation["action_mask"] == 0)


class MaskCritic(torch.nn.Linear):
    def forward(self, observation):
        return super().forward(observation["action_mask"].float())


def contrary_task(id):
    torch.manual_seed(0)
    actions = int(gymnasium.make(id).action_space.n)
    return Task(id, {"invalid_action": "raise"}, Contrarian(actions), MaskCritic(actions, 1))


def assert_trains(task, train, **settings):
    """Check that training moves the actor's weights to finite values. Give what it returned."""
    before = task.actor.scores.detach().clone()
    result = train(task, **settings)
    assert task.actor.scores.isfinite().all()
    assert not task.actor.scores.equal(before)
    return result


def assert_replays(id, seed, steps, skipped=0):
    """Check recorded steps against a single env that has skipped its first `skipped` episodes.

    Each step is (observation, action, reward, terminated, the next observation or None).
    """
    env = gymnasium.make(id, invalid_action="raise")
    expected, _ = env.reset(seed=seed)
    for _ in range(skipped):
        expected, _ = env.reset()
    episodes = 0
    for observation, action, reward, terminated, following in steps:
        assert_observes(observation, expected)
        expected, earned, ended, _, _ = env.step(int(action))
        np.testing.assert_allclose(float(reward), earned, rtol=1e-6)
        assert bool(terminated) == ended
        if following is not None:
            assert_observes(following, expected)
        if ended:
            expected, _ = env.reset()
            episodes += 1
    assert episodes > 0


def assert_observes(got, expected):
    for key, value in expected.items():
        np.testing.assert_array_equal(np.asarray(got[key]), value, err_msg=key)

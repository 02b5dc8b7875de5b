"""RLlib in this process only. Never start Ray here: that queries cloud metadata addresses."""

import pytest
import ray

from examples.rllib_ppo import SingleAgentEnvRunner, configure, train
from examples.task import greedy_return, ten_cities
from seqenvs.vector import ProblemVectorEnv
from tests.tasks import IDS, LEARNT, assert_replays, assert_trains, contrary_task


@pytest.fixture(autouse=True)
def ray_stays_off(monkeypatch):
    monkeypatch.setattr(ray, "init", lambda *args, **kwargs: pytest.fail("Ray was asked to start"))
    yield
    assert not ray.is_initialized()


def test_ppo_learns():
    task = ten_cities()
    before = greedy_return(task)
    train(task)
    assert before < LEARNT < greedy_return(task)


@pytest.mark.parametrize("id", IDS)
def test_ppo_trains_on_every_id_within_the_mask(id):
    assert_trains(contrary_task(id), train, rounds=2, num_envs=3)


@pytest.mark.parametrize("id", IDS)
def test_the_runner_samples_the_single_envs_episodes_from_the_native_vector_env(id):
    runner = SingleAgentEnvRunner(config=configure(contrary_task(id), num_envs=1, seed=7))
    assert isinstance(runner.env.unwrapped, ProblemVectorEnv)
    steps = [
        (
            episode.get_observations(step),
            episode.get_actions(step),
            episode.get_rewards(step),
            episode.is_terminated and step == len(episode) - 1,
            episode.get_observations(step + 1),
        )
        for episode in runner.sample(num_episodes=3)
        for step in range(len(episode))
    ]
    assert_replays(id, 7, steps)


def test_same_step_mode_corrupts_episodes_as_the_manual_warns():
    task = ten_cities()
    task.keywords["autoreset_mode"] = "same-step"
    runner = SingleAgentEnvRunner(config=configure(task, num_envs=1, seed=0))
    assert [len(episode) for episode in runner.sample(num_episodes=2)] == [10, 9]

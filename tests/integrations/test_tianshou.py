import gymnasium
import pytest

from examples import tianshou_dqn
from examples.task import greedy_return, ten_cities
from examples.tianshou_dqn import train
from seqenvs import InvalidActionError
from tests.tasks import IDS, LEARNT, assert_replays, assert_trains, contrary_task


def test_dqn_learns():
    task = ten_cities()
    before = greedy_return(task)
    train(task)
    assert before < LEARNT < greedy_return(task)


@pytest.mark.parametrize("id", IDS)
def test_dqn_trains_on_every_id_within_the_mask_and_stores_the_true_steps(id):
    rounds = gymnasium.make(id).problem.horizon // 20 + 1
    replay = assert_trains(contrary_task(id), train, rounds=rounds, num_envs=2, seed=7)
    for row, stored in enumerate(replay.buffers):
        steps = [stored[index] for index in range(len(stored))]
        seen = [(s.obs.obs, s.act, s.rew, s.terminated, s.obs_next.obs) for s in steps]
        assert_replays(id, 7 + row, seen, skipped=1)  # Seeding resets, and so does the collector.


def test_dqn_misses_the_mask_without_our_wrapper(monkeypatch):
    monkeypatch.setattr(tianshou_dqn, "TianshouMask", lambda env: env)
    with pytest.raises(InvalidActionError, match="masked"):
        train(contrary_task("seqenvs/TSP-v0"), rounds=1)

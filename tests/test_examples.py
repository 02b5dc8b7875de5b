"""The example that needs no other library. tests/integrations has the rest."""

import pytest
import torch

from examples import torch_reinforce
from examples.task import demonstrate, greedy_return, ten_cities
from seqenvs import InvalidActionError
from tests.tasks import IDS, LEARNT, assert_trains, contrary_task


def test_an_untrained_actor_earns_what_random_tours_do():
    mean_leg = 0.5214  # Between two uniform points of the unit square.
    assert greedy_return(ten_cities()) == pytest.approx(-10 * mean_leg, abs=0.1)


def test_the_plain_loop_prints_a_rising_return(capsys):
    demonstrate(torch_reinforce.train)
    before, after = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert before < LEARNT < after


@pytest.mark.parametrize("id", IDS)
def test_the_plain_loop_trains_on_every_id_within_the_mask(id):
    # Equal returns give no gradient, and few random walks on a graph earn anything.
    num_envs = 512 if id.startswith("seqenvs/KG") else 8
    assert_trains(contrary_task(id), torch_reinforce.train, rounds=2, num_envs=num_envs)


@pytest.mark.parametrize("id", IDS)
def test_the_contrary_actor_exposes_a_lost_mask(id, monkeypatch):
    monkeypatch.setattr(torch_reinforce, "masked", lambda scores, observation: scores)
    with pytest.raises(InvalidActionError, match="masked"):
        torch_reinforce.train(contrary_task(id), rounds=1, num_envs=2)


def test_a_seed_repeats_its_training():
    tasks = [ten_cities(), ten_cities()]
    for task in tasks:
        torch_reinforce.train(task, rounds=3)
    torch.testing.assert_close(*(task.actor.state_dict() for task in tasks), rtol=0, atol=0)

import numpy as np
import pytest
import torch
from scipy import stats

from seqenvs import InputError
from seqenvs.agents import Reinforce, make_vec_env, search
from seqenvs.seeding import instance_range
from seqenvs.tsp import TSP
from tests.toys import Pick, PickNetwork, every_episode

PROBLEM = Pick()
INSTANCES = instance_range(PROBLEM, 0, 0, 3)


@pytest.fixture
def network():
    torch.manual_seed(0)
    return PickNetwork(None).requires_grad_(False)


def listed(network, table):
    """Map each sequence to its log-probability and return."""
    return {
        tuple(actions): (sum(log_probs).item(), sum(rewards))
        for actions, rewards, log_probs, _ in every_episode(network, table)
    }


def sequences(actions):
    return [tuple(row[row >= 0].tolist()) for row in actions]


def plain_beam(network, table, width, branching=(9, 9, 9), start=()):
    chances = {}
    for actions, _, log_probs, _ in every_episode(network, table):
        for size in range(1, len(actions) + 1):
            chances[tuple(actions[:size])] = sum(log_probs[:size]).item()
    beam = [start]
    for limit in branching:
        children = []
        for parent in beam:
            own = [path for path in chances if path[:-1] == parent] or [parent]
            children += sorted(own, key=chances.get, reverse=True)[:limit]
        beam = sorted(children, key=chances.get, reverse=True)[:width]
    return beam


def test_a_beam_as_wide_as_the_space_equals_enumeration(network):
    found = search.beam_search(network, PROBLEM, INSTANCES, width=100)
    for row, table in enumerate(INSTANCES.table):
        expected = listed(network, table)
        real = found.log_probs[row] > -np.inf
        ours = sequences(found.actions[row][real])
        assert ours == sorted(expected, key=expected.get, reverse=True)
        figures = np.c_[found.log_probs[row], found.returns[row]][real]
        np.testing.assert_allclose(figures, [expected[path] for path in ours], 1e-5)
        assert found.best()[1][row] == pytest.approx(max(value for _, value in expected.values()))


@pytest.mark.parametrize(("width", "branching"), [(1, (9, 9, 9)), (4, (9, 9, 9)), (9, (3, 2, 1))])
def test_a_narrow_beam_equals_a_plain_one(network, width, branching):
    found = search.beam_search(network, PROBLEM, INSTANCES, width, branching)
    for row, table in enumerate(INSTANCES.table):
        ours = sequences(found.actions[row][found.log_probs[row] > -np.inf])
        assert ours == plain_beam(network, table, width, branching)


def test_greedy_and_multi_start_take_the_likeliest_actions(network):
    single = search.greedy(network, PROBLEM, INSTANCES)
    several = search.multi_start(network, PROBLEM, INSTANCES)
    for row, table in enumerate(INSTANCES.table):
        assert sequences(single.actions[row]) == plain_beam(network, table, 1)
        expected = [plain_beam(network, table, 1, start=(first,))[0] for first in range(4)]
        assert sequences(several.actions[row]) == expected


def test_samples_follow_the_policy(network):
    drawn = sequences(search.sample(network, PROBLEM, INSTANCES, 20_000).actions[1])
    expected = listed(network, INSTANCES.table[1])
    counts = np.array([drawn.count(path) for path in expected])
    chances = np.exp([log_prob for log_prob, _ in expected.values()])
    assert counts.sum() == len(drawn)
    assert stats.chisquare(counts, chances / chances.sum() * len(drawn)).pvalue > 0.001


def test_a_policy_without_the_protocol_is_refused():
    with pytest.raises(InputError, match="needs a seqenvs policy"):
        search.greedy(Reinforce("MlpPolicy", "CartPole-v1"), PROBLEM, INSTANCES)


def test_instances_of_a_finite_set_are_given_by_number():
    problem = TSP(instances=np.random.default_rng(0).random((5, 6, 2)))
    model = Reinforce("PointerPolicy", make_vec_env(problem, 1))
    found = search.greedy(model, problem)
    lengths = [problem.cities.tour_length(row, found.actions[row, 0]) for row in range(5)]
    assert -found.returns[:, 0] == pytest.approx(lengths)
    assert np.array_equal(search.greedy(model, problem, [3, 1]).actions, found.actions[[3, 1]])
    for rules, instances, cause in [
        (problem, [5], "An instance is 5"),
        (problem, np.zeros((6, 2)), "must be numbers of the problem's own"),
        (TSP(), None, "pass instance_range"),
        (model.env, None, "unwrapped.problem"),
    ]:
        with pytest.raises(InputError, match=cause):
            search.greedy(model, rules, instances)

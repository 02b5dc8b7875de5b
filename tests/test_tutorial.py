"""The tutorial's code, run as the file that it tells the reader to write."""

import importlib
import itertools
import math
import re
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from stable_baselines3.common.vec_env import VecEnv

from seqenvs.agents import MaskedPolicy, Reinforce, make_vec_env, search

PAGE = Path(__file__).parents[1] / "docs" / "tutorial.md"
SOURCE = "\n\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S))


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    (folder / "knapsack.py").write_text(SOURCE)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        module = importlib.import_module("knapsack")
        yield module
    del sys.modules["knapsack"], gymnasium.registry[module.ID]


def brute_force(goods, capacity):
    subsets = np.array(list(itertools.product([0, 1], repeat=goods.weight.shape[1]))).T
    return np.where(goods.weight @ subsets <= capacity, goods.value @ subsets, 0).max(axis=1)


def pack(weights, values, order, room):
    total = 0.0
    for item in order:
        if weights[item] <= room:
            room, total = room - weights[item], total + values[item]
    return total


def test_the_whole_file_is_under_a_hundred_lines():
    assert len(SOURCE.splitlines()) < 100
    assert max(map(len, SOURCE.splitlines())) <= 100
    assert ";" not in SOURCE


def test_it_conforms_and_has_three_interfaces(page):
    page.test_knapsack_keeps_every_promise()
    assert isinstance(page.env, gymnasium.Env)
    assert isinstance(page.envs, gymnasium.vector.VectorEnv)
    assert isinstance(page.venv, VecEnv)


def test_the_learnt_policy_is_near_the_optimum_and_far_past_random(page):
    goods, capacity, random = page.goods, page.problem.capacity, np.random.default_rng(0)
    best, rows = brute_force(goods, capacity), list(zip(*goods, strict=True))
    by_chance = [pack(*row, random.permutation(len(row[0])), capacity) for row in rows]
    replayed = [
        pack(*row, items[items >= 0], capacity) for row, items in zip(rows, page.items, strict=True)
    ]
    np.testing.assert_allclose(page.returns, replayed, rtol=1e-6)
    assert (page.returns <= best + 1e-6).all()
    assert np.mean(by_chance) < 0.75 * best.mean()
    assert page.greedy.mean() > 0.98 * best.mean()
    assert page.returns.mean() > 0.995 * best.mean()


def test_a_beam_as_wide_as_the_search_space_is_exact(page):
    problem = page.Knapsack(num_items=6)
    goods = problem.generate(np.arange(10, dtype=np.uint64))
    untrained = Reinforce(MaskedPolicy, make_vec_env(problem), seed=0, device="cpu")
    _, returns = search.beam_search(untrained, problem, goods, math.factorial(6)).best()
    np.testing.assert_allclose(returns, brute_force(goods, problem.capacity), rtol=1e-6)
    assert search.greedy(untrained, problem, goods).returns.mean() < returns.mean()

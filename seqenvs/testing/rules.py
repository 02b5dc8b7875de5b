"""Checks of a problem's own methods against each other."""

import copy
from typing import Any

import numpy as np

from seqenvs.arrays import resolve_device, take, to_device
from seqenvs.episodes import NumpyEpisodes, TorchEpisodes
from seqenvs.seeding import instance_range
from seqenvs.testing.subject import ROWS, Subject, choose, require, require_same

# Rows share instances out of order, as in a beam, which exposes rules that ignore the pointer.
_POINTERS = np.arange(4 * ROWS)[::-1] * 3 % ROWS


def check_rules(subject: Subject) -> None:
    problem, random = subject.problem, np.random.default_rng(0)
    instances = instance_range(problem, seed=0, first=0, count=ROWS)
    original = copy.deepcopy(instances)
    device = resolve_device(subject.device)
    kernels = NumpyEpisodes(problem, instances, _POINTERS)
    tensors = TorchEpisodes(problem.to(device), instances, _POINTERS, device=device)
    opening = copy.deepcopy(kernels.state)
    for _ in range(problem.horizon):
        require_same(tensors.state, kernels.state, "On torch, state")
        require_same(tensors.observe(), kernels.observe(), "On torch, observation")
        action = choose(kernels.state.action_mask, random)
        live = np.flatnonzero(~kernels.done)
        if not len(live):
            break
        before = take(kernels.state, live)
        state, reward, done = problem.step(instances, before, action[live])
        require_same(before, take(kernels.state, live), "After step(), its argument state")
        if problem.offers("appraise") and done.any():
            reward[done] += problem.appraise(instances, take(state, done))
        kernel_reward = kernels.advance(action)
        mask = state.action_mask.copy()
        mask[done & ~mask.any(axis=1), 0] = True
        expected = (state._replace(action_mask=mask), reward, done)
        got = (take(kernels.state, live), kernel_reward[live], kernels.done[live])
        require_same(got, expected, "step_in_place(): (state, reward, done)")
        got_on_torch = (tensors.advance(to_device(action, device)), tensors.done)
        require_same(got_on_torch, (kernel_reward, kernels.done), "On torch, (reward, done)")
    require_same(tensors.state, kernels.state, "On torch, the final state")
    problem.start_in_place(instances, kernels.state, np.arange(len(_POINTERS)))
    require_same(kernels.state, opening, "start_in_place(): state")
    require_same(instances, original, "After an episode, instances")


def check_final_rewards(subject: Subject) -> None:
    problem, random = subject.problem, np.random.default_rng(0)
    if not problem.offers("final_rewards"):
        return
    instances = instance_range(problem, seed=0, first=0, count=ROWS)
    episodes = NumpyEpisodes(problem, instances, _POINTERS)
    for _ in range(problem.horizon - 1):
        episodes.advance(choose(episodes.state.action_mask, random))
    offered: Any = problem.final_rewards(instances, episodes.state)
    require(offered.shape == episodes.state.action_mask.shape, f"its shape is {offered.shape}")
    rows, actions = np.nonzero(episodes.state.action_mask & ~episodes.done[:, None])
    earned = episodes.take(rows).advance(np.ascontiguousarray(actions))
    require_same(offered[rows, actions], earned.astype(np.float32), "final_rewards()")
    if problem.num_outcomes is not None:
        outcomes = problem.final_outcomes(instances, episodes.state)
        require(outcomes.shape == offered.shape, f"final_outcomes() has shape {outcomes.shape}")
        is_numbered = 0 <= outcomes.min() <= outcomes.max() <= problem.num_outcomes
        require(is_numbered, "final_outcomes() must lie from 0 to num_outcomes")

"""Episodes as a network sees them: torch tensors that begin `[instances, rollouts]`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqenvs.arrays import namespace
from seqenvs.episodes import Episodes, NumpyEpisodes, TorchEpisodes
from seqenvs.problem import Problem

from .policies import Observation

_END_CHECK_INTERVAL = 8


class Simulator:
    """A problem's rules where the policy is: its kernels on the CPU, its array code elsewhere."""

    def __init__(self, problem: Problem[Any, Any], device: torch.device) -> None:
        self.problem, self.device = problem, device
        self._moved = None if device.type == "cpu" else problem.to(device)

    def start(self, instances: Any) -> Batch:
        """Begin one episode on each NumPy instance."""
        episodes = (
            NumpyEpisodes(self.problem, instances)
            if self._moved is None
            else TorchEpisodes(self._moved, instances, device=self.device)
        )
        episodes.appraising = False  # `Batch.settle` does it for all rows at once.
        return Batch(episodes, len(instances[0]))


@dataclass(frozen=True)
class Batch:
    """The same number of episodes on each of `count` instances, instance after instance."""

    episodes: Episodes
    count: int

    def constants(self) -> Observation:
        """Return the observation keys that stay constant, `[instances, ...]`."""
        return {key: torch.as_tensor(value) for key, value in self.episodes.constants.items()}

    def observe(self) -> Observation:
        """Return the keys that change. Later steps leave these tensors alone."""
        fresh = self.episodes.device is None  # On torch, stepping makes new tensors anyway.
        return {key: self.grouped(value) for key, value in self.episodes.observe(fresh).items()}

    def live(self) -> Tensor:
        """Tell which episodes are still running."""
        return self.grouped(~self.episodes.done)

    def advance(self, actions: Tensor) -> Tensor:
        """Apply allowed actions, and return float64 rewards, less what `settle` adds."""
        return self.grouped(self.episodes.advance(self._flat(actions)))

    def replay(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Apply and check `[instances, rollouts, steps]` actions; return rewards and `live`."""
        episodes, rewards, live = self.episodes, [], []
        steps = actions.flatten(0, 1).T.contiguous()
        for action in steps.numpy() if episodes.device is None else steps:
            live.append(~episodes.done)
            rewards.append(episodes.step(action, strict=True)[0])
        stack = namespace(rewards[0]).stack
        running = self.grouped(stack(live, axis=1))
        return self.settle(self.grouped(stack(rewards, axis=1)), running), running

    def settle(self, rewards: Tensor, live: Tensor) -> Tensor:
        """Add any appraisal of these finished episodes to the reward of their last live step."""
        episodes = self.episodes
        if not episodes.problem.offers("appraise"):
            return rewards
        scores = self.grouped(episodes.problem.appraise(episodes.instances, episodes.state))
        return rewards.scatter_add(-1, live.sum(-1, keepdim=True) - 1, scores[..., None])

    def final_rewards(self) -> Tensor:
        """Return the problem's reward for every last action."""
        episodes = self.episodes
        return self.grouped(episodes.problem.final_rewards(episodes.instances, episodes.state))

    def final_outcomes(self) -> Tensor:
        """Return the answer that every last action would give."""
        episodes = self.episodes
        return self.grouped(episodes.problem.final_outcomes(episodes.instances, episodes.state))

    def fork(self, parents: Tensor) -> Batch:
        """Copy, within each instance, the episodes that `parents` (`[instances, new]`) names."""
        width = len(self.episodes.done) // self.count
        offsets = width * torch.arange(self.count, device=parents.device)[:, None]
        return Batch(self.episodes.take(self._flat(parents + offsets)), self.count)

    def is_over(self, steps: int) -> bool:
        """Tell whether to stop after this many steps. Asking a GPU stalls it, so that is rare."""
        if steps >= self.episodes.problem.horizon:
            return True
        device = self.episodes.device
        if device is not None and (steps % _END_CHECK_INTERVAL or device.type == "meta"):
            return False
        return bool(self.episodes.done.all())

    def grouped(self, rows: Any) -> Tensor:
        """View `[instances * rollouts, ...]` as a tensor `[instances, rollouts, ...]`."""
        grouped = rows.reshape(self.count, -1, *rows.shape[1:])
        return torch.from_numpy(grouped) if isinstance(grouped, np.ndarray) else grouped

    def _flat(self, grouped: Tensor) -> Any:
        return grouped.numpy().ravel() if self.episodes.device is None else grouped.reshape(-1)


def fork_memory(memory: Any, parents: Tensor) -> Any:
    """Do to a network's memory what `Batch.fork` does to the episodes."""
    if memory is None:
        return None
    if isinstance(memory, tuple):
        parts = [fork_memory(part, parents) for part in memory]
        return type(memory)(*parts) if hasattr(memory, "_fields") else tuple(parts)
    return memory[torch.arange(len(parents), device=parents.device)[:, None], parents]

"""Where a policy's walks end: a score for every entity, and a path to explain it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from seqenvs.arrays import take, to_numpy
from seqenvs.episodes import Episodes
from seqenvs.kg.rules import Queries, WalkProblem

from ..batch import Simulator
from ..search import last_choices

_CELLS_AT_ONCE = 500_000


class Reach:
    """The paths of a beam search from each query, with every way to take the last hop."""

    def __init__(self, walker: "Walker", queries: Queries) -> None:
        self._batch, observation, log_probs = last_choices(
            walker.model, walker.simulator, queries, walker.width, walker.branching
        )
        self._slots, self._log_probs = log_probs.shape[-1], log_probs.flatten(1)
        self._ends = observation["candidate_entities"].flatten(1).long()
        self._shape = len(log_probs), walker.problem.data.num_entities

    def summed(self) -> np.ndarray:
        """Return the probability of ending on each entity, `[queries, entities]`; else -inf."""
        shares = self._log_probs.softmax(1)  # Unlike exp, it is quick where it underflows.
        mass = self._log_probs.amax(1, keepdim=True).exp() / shares.amax(1, keepdim=True)
        sums = shares.new_zeros(self._shape).scatter_add_(1, self._ends, shares)
        return to_numpy(torch.where(sums > 0, sums * mass, -torch.inf))

    def best(self) -> np.ndarray:
        """Return the log-probability of the likeliest path to each entity, likewise."""
        scores = self._log_probs.new_full(self._shape, -torch.inf)
        return to_numpy(scores.scatter_reduce_(1, self._ends, self._log_probs, "amax"))

    def explain(self, entities: np.ndarray) -> Episodes:
        """Return the likeliest walk to each of these reached entities, `[queries, count]`."""
        wanted = torch.as_tensor(entities, device=self._ends.device).T[..., None]
        paths = [self._log_probs.where(self._ends == end, -torch.inf).argmax(1) for end in wanted]
        index = torch.stack(paths, 1)
        batch = self._batch.fork(index // self._slots)
        batch.advance(index % self._slots)
        return batch.episodes


@dataclass(frozen=True)
class Walker:
    """A model, a graph to walk, and the settings of its beam."""

    model: Any
    problem: WalkProblem[Any]
    simulator: Simulator
    width: int
    branching: Sequence[int] | None

    @classmethod
    def of(cls, model: Any, problem: WalkProblem[Any], preset: Any) -> "Walker":
        """Take the beam's settings from a preset."""
        return cls(model, problem, Simulator(problem, model.device), preset.beam, preset.branching)

    @property
    def work(self) -> int:
        """The array cells that one query takes."""
        problem = self.problem
        paths = min(self.width, problem.num_actions ** (problem.hops - 1))
        return paths * problem.num_actions + problem.data.num_entities

    def chunks(self, queries: Queries) -> Iterator[tuple[slice, Reach]]:
        """Search a few queries at a time, so that the arrays stay in cache."""
        size = max(
            1, _CELLS_AT_ONCE * (1 if self.simulator.device.type == "cpu" else 64) // self.work
        )
        for first in range(0, len(queries.source), size):
            rows = slice(first, first + size)
            yield rows, Reach(self, take(queries, rows))

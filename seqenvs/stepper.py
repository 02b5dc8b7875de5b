"""What the single env and the vector env share: seeded rows that play episode after episode."""

import math
import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from seqenvs.arrays import Array, resolve_device, to_device, to_numpy
from seqenvs.checks import one_of, whole_number
from seqenvs.episodes import Episodes, NumpyEpisodes, TorchEpisodes
from seqenvs.errors import InputError
from seqenvs.problem import Problem
from seqenvs.seeding import draw_instances

_LARGEST_HEAP_BLOCK = 31 << 20  # glibc adapts to blocks of up to 32 MiB.


def row_bytes(space: Any) -> int:
    """Return the size of one observation of a flat `Dict` space."""
    return sum(math.prod(box.shape) * box.dtype.itemsize for box in space.spaces.values())


def _keep_heap(size: int) -> None:
    """Free one untouched block of this many bytes.

    glibc hands freed memory back to the system once there is twice as much as the largest block
    that it has seen freed. A few observations reach that, and then each new one costs a page fault
    for every 4 KiB, which is several times the cost of filling it.
    """
    np.empty(min(size, _LARGEST_HEAP_BLOCK), np.uint8)


class Stepper:
    """Rows with a seed and an episode counter each, on NumPy or, given a device, on torch."""

    episodes: Episodes

    def __init__(
        self, problem: Problem[Any, Any], rows: int, invalid_action: str, device: Any = None
    ) -> None:
        self.problem = problem
        self.strict = one_of("invalid_action", invalid_action, ("terminate", "raise")) == "raise"
        self.device = None if device is None else resolve_device(device)
        self.all_rows = np.arange(rows)
        self.seeds = np.uint64(secrets.randbits(63)) + self.all_rows.astype(np.uint64)
        self.counters = np.zeros(rows, np.uint64)
        self.started = False
        space = problem.observation_space()
        self._in_order: dict[str, Array] = dict.fromkeys(space.spaces)
        _keep_heap(4 * rows * row_bytes(space))
        # The whole observation, where it is just arrays that the episodes keep up to date.
        self._standing: dict[str, np.ndarray] | None = None
        self._copied: list[str] = []

    def seed(self, rows: np.ndarray, seeds: Sequence[int | None]) -> None:
        """Rewind these rows to episode 0 of a seed each. None leaves a row's stream as it is."""
        checked = [None if seed is None else whole_number("seed", seed, 0) for seed in seeds]
        for row, seed in zip(rows, checked, strict=True):
            if seed is not None:
                self.seeds[row], self.counters[row] = seed % 2**64, 0

    def picks(self, options: dict[str, Any] | None, allowed: Sequence[str]) -> np.ndarray | None:
        """Check reset options, and return the instance that each row asks for, if any.

        In a list, None leaves that row to its own stream.
        """
        for key in options or ():
            one_of("A reset option", key, allowed)
        wanted = (options or {}).get("instance")
        if wanted is None:
            return None
        if self.problem.num_instances is None:
            raise InputError(
                "options['instance'] picks from a finite set, but this env generates its "
                "instances. Choose with reset(seed=...), or make the env with your own instances."
            )
        wanted = to_numpy(wanted)
        if wanted.shape not in ((), self.all_rows.shape):
            raise InputError(
                f"options['instance'] has shape {wanted.shape}. Give one index, or one for each "
                f"of the {len(self.all_rows)} envs."
            )
        last = self.problem.num_instances - 1
        return np.array(
            [
                -1 if index is None else whole_number("options['instance']", index, 0, last)
                for index in np.broadcast_to(wanted, self.all_rows.shape).tolist()
            ]
        )

    def restart(self, rows: np.ndarray, picks: np.ndarray | None = None) -> None:
        """Begin the next episode of these sorted rows."""
        counters = self.counters[rows]
        instances = draw_instances(self.problem, self.seeds[rows], counters, picks)
        self.counters[rows] = counters + 1
        if self.started:
            self.episodes.restart(rows, instances)
        else:
            self._begin(instances)
        if self._standing is not None:
            self._standing.update(self.episodes.constants)

    def running(self) -> Episodes:
        """Return the episodes, which exist from the first reset on."""
        if not self.started:
            raise ResetNeeded("This env has no episode yet. Call reset() first.")
        return self.episodes

    def observe(self, fresh: bool = True) -> dict[str, Array]:
        """Return the whole observation of every row, with its keys sorted."""
        # The large constants go first, so that the state is still in cache at the next step.
        standing = self._standing
        if standing is not None:
            observation = standing.copy()
            if fresh:
                for key in self._copied:
                    observation[key] = standing[key].copy()
            return observation
        episodes, observation = self.episodes, self._in_order.copy()
        for key, value in episodes.constants.items():
            observation[key] = episodes.copy(value) if fresh else value
        observation.update(episodes.observe(fresh))
        return observation

    def observe_rows(self, rows: np.ndarray) -> dict[str, Array]:
        """Return the whole observation of these rows alone, in new arrays."""
        index = to_device(rows, self.device)
        constants = {key: value[index] for key, value in self.episodes.constants.items()}
        return self._in_order | constants | self.episodes.take(index).observe(fresh=False)

    def _begin(self, instances: Any) -> None:
        if self.device is None:
            self.episodes = NumpyEpisodes(self.problem, instances)
        else:
            rules = self.problem.to(self.device)
            self.episodes = TorchEpisodes(rules, instances, device=self.device)
        self.started = True
        if self.episodes.observes_in_place():
            self._standing = self.observe(fresh=False)
            self._copied = [*self.episodes.constants, *self.episodes.observe(fresh=False)]

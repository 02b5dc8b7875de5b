"""Random legal play that is chosen once and then replayed, so that choosing is never timed."""

import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import timing
from benchmarks.kg_steps import choose

PHASES = {
    "rules": ("step_in_place",),
    "scorer": ("appraise",),
    "new episodes": ("generate", "select", "observe_instances", "start_in_place"),
    "observing": ("observe",),
}


class Replay:
    """A vector env and actions that it allows from seed 0 on, through autoresets."""

    def __init__(self, envs: Any, steps: int) -> None:
        self.envs, self.actions = envs, []
        self.observation, _ = envs.reset(seed=0)
        for _ in range(steps):
            self.actions.append(choose(self.observation["action_mask"]))
            self.observation = envs.step(self.actions[-1])[0]

    def rewind(self) -> None:
        self.envs.reset(seed=0)

    def play(self) -> None:
        for action in self.actions:
            _held = self.envs.step(action)  # As in a real loop, a result lives until the next.

    def job(self) -> tuple[float, float]:
        """Return the number of calls to `step`, and their seconds."""
        self.rewind()
        return timing.timed(self.play, len(self.actions))()

    def shares(self) -> dict[str, float]:
        """Play once, and return the share of the time that each phase of the problem takes."""
        problem, spent = self.envs.problem, Counter[str]()

        def clocked(phase: str, method: Callable[..., Any]) -> Callable[..., Any]:
            def call(*arguments: Any) -> Any:
                began = time.perf_counter()
                result = method(*arguments)
                spent[phase] += time.perf_counter() - began
                return result

            return call

        self.rewind()
        names = {name: phase for phase, names in PHASES.items() for name in names}
        for name, phase in names.items():
            setattr(problem, name, clocked(phase, getattr(problem, name)))
        _, total = timing.timed(self.play, 0)()
        for name in names:
            delattr(problem, name)
        spent["seeds, checks and copies"] = total - spent.total()
        return {phase: seconds / total for phase, seconds in spent.most_common()}


def size_of(observation: dict[str, np.ndarray]) -> int:
    """Count an observation's bytes."""
    return sum(value.nbytes for value in observation.values())

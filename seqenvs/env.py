"""Any problem as a `gymnasium.Env`."""

import operator
from typing import Any

import gymnasium
import numpy as np

from seqenvs.errors import InvalidActionError
from seqenvs.registry import ProblemSource, build_problem
from seqenvs.rendering import METADATA, check_render_mode, render_row
from seqenvs.stepper import Stepper

Observation = dict[str, np.ndarray]


class ProblemEnv(gymnasium.Env[Observation, Any]):
    """One episode at a time. This is what `gymnasium.make` returns for our ids.

    Args:
        problem: A `Problem`, its class, or `"module:Class"`.
        render_mode: None or `"rgb_array"`.
        invalid_action: What a masked action does: `"terminate"` or `"raise"`.
        **keywords: The problem's own.

    Attributes:
        problem: The rules. The vector env and `make_vec_env`'s result have it too.
        num_instances: The size of a finite set of instances, or None.
    """

    metadata = dict(METADATA)  # noqa: RUF012

    def __init__(
        self,
        problem: ProblemSource,
        render_mode: str | None = None,
        invalid_action: str = "terminate",
        **keywords: Any,
    ) -> None:
        self.metadata = dict(METADATA)  # Vector envs write into their first env's metadata.
        self.render_mode = check_render_mode(render_mode)
        self.problem = build_problem(problem, keywords)
        self.num_instances = self.problem.num_instances
        self.observation_space: Any = self.problem.observation_space()
        self.action_space = gymnasium.spaces.Discrete(self.problem.num_actions)
        self._stepper = Stepper(self.problem, 1, invalid_action)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin the next episode; `options={"instance": i}` picks one of a finite set."""
        stepper = self._stepper
        if options:  # Minari's recorder passes on an option that is meant for itself.
            options = {key: value for key, value in options.items() if key != "minari_autoseed"}
        picks = stepper.picks(options, ["instance"])
        if seed is not None:
            stepper.seed(stepper.all_rows, [seed])
            super().reset(seed=int(seed))
        stepper.restart(stepper.all_rows, picks)
        return self._observe(), {"invalid_action": np.int8(0)}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        episodes = self._stepper.running()
        reward, invalid = episodes.step(self._as_batch(action), self._stepper.strict)
        info = {"invalid_action": invalid[0]}
        return self._observe(), reward.item(), episodes.done.item(), False, info

    def action_masks(self) -> np.ndarray:
        """Return bool `[num_actions]`, true where an action is allowed."""
        return self._stepper.running().state.action_mask[0].copy()

    def render(self) -> Any:
        return render_row(self.problem, self._stepper.running(), 0) if self.render_mode else None

    def _observe(self) -> Observation:
        return {key: value[0] for key, value in self._stepper.observe().items()}

    def _as_batch(self, action: Any) -> np.ndarray:
        try:
            number = action.item() if hasattr(action, "item") else action
            return np.array([operator.index(number)], np.int64)
        except (TypeError, ValueError, OverflowError, RuntimeError):
            raise InvalidActionError(
                f"The action is {action!r}, but must be one integer from 0 to "
                f"{self.problem.num_actions - 1}."
            ) from None

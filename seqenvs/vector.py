"""Any problem as a native `gymnasium.vector.VectorEnv`, on NumPy or on a torch device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from seqenvs.arrays import Array, to_device, to_numpy
from seqenvs.checks import one_of, whole_number
from seqenvs.errors import InputError, InvalidActionError
from seqenvs.memory import require_memory
from seqenvs.registry import ProblemSource, build_problem
from seqenvs.rendering import METADATA, check_render_mode, render_row
from seqenvs.stepper import Stepper, row_bytes

Observation = dict[str, Array]
_INT64 = np.dtype(np.int64)
_NEXT_STEP, _SAME_STEP = AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP


class ProblemVectorEnv(VectorEnv):
    """Many episodes in one set of arrays. This is what `gymnasium.make_vec` returns for our ids.

    Row `i` after `reset(seed=s)` plays the episodes of a single env seeded `s + i`.

    Args:
        problem: A `Problem`, its class, or `"module:Class"`.
        num_envs: The number of rows.
        device: If given, observations, actions, rewards and ends are torch tensors there.
        copy: If false, the next step may overwrite an observation; never write into one.
        autoreset_mode: A `gymnasium.vector.AutoresetMode`, or its name or value.
        render_mode: None or `"rgb_array"`.
        invalid_action: What a masked action does: `"terminate"` or `"raise"`.
        max_episode_steps: Forwarded by `make_vec`. One that would cut episodes short is refused.
        disable_env_checker: Forwarded by `make_vec`; there is no checker to disable.
        **keywords: The problem's own.
    """

    metadata = {**METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        problem: ProblemSource,
        num_envs: int = 1,
        *,
        device: Any = None,
        copy: bool = True,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        invalid_action: str = "terminate",
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,
        **keywords: Any,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1)
        self.copy = copy
        self.autoreset_mode = _autoreset_mode(autoreset_mode)
        self.metadata = {**METADATA, "autoreset_mode": self.autoreset_mode}
        self.render_mode = check_render_mode(render_mode)
        self.problem = build_problem(problem, keywords)
        if max_episode_steps is not None and 0 <= max_episode_steps < self.problem.horizon:
            raise InputError(
                f"max_episode_steps is {max_episode_steps}, but the rules end an episode within "
                f"{self.problem.horizon} steps. Leave it out, or use vectorization_mode='sync'."
            )
        self.num_instances = self.problem.num_instances
        self.single_observation_space = self.problem.observation_space()
        require_memory(  # The space's two bounds are each as large as an observation.
            3 * self.num_envs * row_bytes(self.single_observation_space),
            f"{self.num_envs:,} envs",
            "Use fewer, or smaller instances.",
        )
        self.single_action_space = spaces.Discrete(self.problem.num_actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._stepper = Stepper(self.problem, self.num_envs, invalid_action, device)
        self.device = self._stepper.device
        self._everywhere = np.ones(self.num_envs, bool)
        self._nowhere = to_device(np.zeros(self.num_envs, bool), self.device)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin the next episode of every row, or of those in `options["reset_mask"]`.

        `options["instance"]` picks from a finite set: one index, or one for each row.
        """
        stepper = self._stepper
        picks = stepper.picks(options, ["instance", "reset_mask"])
        chosen = self._reset_mask(options)
        rows = np.flatnonzero(chosen)
        if seed is not None:
            seeds = self._row_seeds(seed)
            stepper.seed(rows, [seeds[row] for row in rows])
            super().reset(seed=None if seeds[0] is None else int(seeds[0]))
        if len(rows):
            stepper.restart(rows, None if picks is None else picks[rows])
        info = {"invalid_action": np.zeros(self.num_envs, np.int8), "_invalid_action": chosen}
        return stepper.observe(self.copy), info

    def step(self, actions: Any) -> tuple[Observation, Array, Array, Array, dict[str, Any]]:
        stepper = self._stepper
        episodes = stepper.running()
        reward, invalid = episodes.step(self._as_actions(actions), stepper.strict)
        info = {"invalid_action": invalid, "_invalid_action": self._everywhere.copy()}
        if episodes.idle_rows is not None and self.autoreset_mode is _NEXT_STEP:
            stepper.restart(episodes.idle_rows)
        terminated = episodes.copy(episodes.done)
        if self.autoreset_mode is _SAME_STEP:
            self._reset_at_once(info)
        truncated = episodes.copy(self._nowhere)
        return stepper.observe(self.copy), reward, terminated, truncated, info

    def action_masks(self) -> Array:
        """Return bool `[num_envs, num_actions]`, true where an action is allowed."""
        episodes = self._stepper.running()
        return episodes.copy(episodes.state.action_mask)

    def render(self) -> Any:
        if not self.render_mode:
            return None
        episodes = self._stepper.running()
        return tuple(render_row(self.problem, episodes, row) for row in range(self.num_envs))

    def call(self, name: str) -> tuple[Any, ...]:
        """Give each row's `"render"` or `"action_masks"`, as Gymnasium's own vector envs do."""
        rows = getattr(self, one_of("The method to call", name, ["action_masks", "render"]))()
        return (None,) * self.num_envs if rows is None else tuple(rows)

    def _reset_at_once(self, info: dict[str, Any]) -> None:
        """Move what finished rows saw into `info`, laid out as `SyncVectorEnv` does it."""
        rows = self._stepper.episodes.finished_rows()
        if rows is None:
            return
        final = self._stepper.observe_rows(rows)
        finished = np.zeros(self.num_envs, bool)
        finished[rows] = True
        info["final_obs"] = np.full(self.num_envs, None, object)
        info["final_obs"][rows] = [
            dict(zip(final, values, strict=True)) for values in zip(*final.values(), strict=True)
        ]
        info["final_info"] = {"invalid_action": info["invalid_action"], "_invalid_action": finished}
        info["_final_obs"], info["_final_info"] = finished.copy(), finished.copy()
        info["invalid_action"] = np.zeros(self.num_envs, np.int8)
        self._stepper.restart(rows)

    def _as_actions(self, actions: Any) -> Array:
        if getattr(actions, "shape", None) == (self.num_envs,):
            if self.device is None:
                if actions.dtype is _INT64:
                    return actions
            elif hasattr(actions, "is_floating_point") and not actions.is_floating_point():
                return actions.to(self.device).long()
        actions = to_numpy(actions)
        if actions.dtype.kind not in "iu" or actions.shape not in (
            (self.num_envs,),
            (self.num_envs, 1),
        ):
            raise InvalidActionError(
                f"The actions are {actions.dtype} of shape {actions.shape}, but must be integers "
                f"of shape ({self.num_envs},), one for each env."
            )
        return to_device(actions.reshape(-1).astype(np.int64), self.device)

    def _row_seeds(self, seed: Any) -> list[Any]:
        if np.ndim(seed) == 0:
            first = whole_number("seed", seed, 0)
            return list(range(first, first + self.num_envs))
        if len(seed) != self.num_envs:
            raise InputError(
                f"There are {len(seed)} seeds for {self.num_envs} envs. Give one each, or one int."
            )
        return list(seed)

    def _reset_mask(self, options: dict[str, Any] | None) -> np.ndarray:
        if not options or options.get("reset_mask") is None:
            return self._everywhere.copy()
        mask = to_numpy(options["reset_mask"]).copy()
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise InputError(
                f"options['reset_mask'] is {mask.dtype} of shape {mask.shape}, but must be bool "
                f"of shape ({self.num_envs},)."
            )
        if not mask.all():
            self._stepper.running()
        return mask


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    modes = {known.value: known for known in AutoresetMode}
    letters = str(mode).replace("_", "").replace("-", "").lower()
    spelled = next((value for value in modes if value.lower() == letters), mode)
    return modes[one_of("autoreset_mode", spelled, modes)]

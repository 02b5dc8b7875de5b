"""Any Gymnasium `VectorEnv` as an SB3 `VecEnv`."""

import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from seqenvs.arrays import to_numpy
from seqenvs.errors import InputError, InputWarning

from . import vec_layout as layout


class GymnasiumVecEnv(VecEnv):
    """Adapts a `VectorEnv`, and reports episodes as SB3's `Monitor` does.

    SB3 expects an env to reset in the step that ends its episode. In the next-step and disabled
    modes, the adapter does that with `options["reset_mask"]`. Where a next-step env cannot be
    reset row by row, each end is reported one step late, after a step that pays 0 and ignores its
    action. Returns and `info["episode"]` are the same either way.
    """

    def __init__(self, env: VectorEnv) -> None:
        self.env: Any = env
        self._mode = layout.autoreset_mode(env)
        self._resets_rows = self._mode is AutoresetMode.DISABLED or layout.resets_rows(env)
        self._is_late = self._mode is AutoresetMode.NEXT_STEP and not self._resets_rows
        if self._is_late:
            warnings.warn(
                f"{env} resets on the next step and cannot safely be reset row by row, so each "
                "episode ends one step late, with a step that pays 0. To avoid that, make it "
                "with autoreset_mode 'SameStep' or 'Disabled'.",
                InputWarning,
                stacklevel=3,
            )
        self._returns = np.zeros(env.num_envs)
        self._lengths = np.zeros(env.num_envs, np.int64)
        self._made_at = time.time()
        self._held: dict[int, dict[str, Any]] = {}  # The infos of ends that are yet to be reported.
        self._shown_masks: Any = None
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        if "render_fps" in env.metadata:
            self.metadata["render_fps"] = env.metadata["render_fps"]

    def reset(self) -> Any:
        seed, options = self._seeds[0], self._options  # Both libraries seed row i with seed + i.
        are_alike = all(layout.are_equal(options[0], other) for other in options[1:])
        if not (are_alike or self._resets_rows):
            raise InputError(
                f"{self.env} cannot be reset row by row, so give set_options one dict for all envs."
            )
        shared = options[0] if are_alike else {}
        observation, info = self.env.reset(seed=seed, options=shared or None)
        self.reset_infos = layout.split_info(info, self.num_envs)
        for row, own in enumerate([] if are_alike else options):
            if own:
                observation = self._reset_rows(np.arange(self.num_envs) == row, seed, own)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        self._held = {}
        return self._show(observation, self.reset_infos)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observation, *outcome, info = self.env.step(self._actions)
        rewards, terminated, truncated = map(to_numpy, outcome)
        dones = np.logical_or(terminated, truncated)
        infos = layout.split_info(info, self.num_envs)
        current = list(infos)  # For each row, the info that came with its new observation.
        self._returns += rewards
        self._lengths += 1
        ended = np.flatnonzero(dones).tolist()
        for row in ended:
            if self._mode is AutoresetMode.SAME_STEP:
                self.reset_infos[row] = fresh = current[row]
                final, infos[row] = fresh.pop("final_obs"), fresh.pop("final_info", {})
            else:
                final = layout.row_of(observation, row)
            infos[row]["terminal_observation"] = layout.copied(final)
        for row, each in enumerate(infos):
            each["TimeLimit.truncated"] = bool(truncated[row] and not terminated[row])
        self._finish_episodes(ended, infos)
        if self._is_late:
            dones = self._report_late(ended, infos)
        elif ended and self._mode is not AutoresetMode.SAME_STEP:
            observation = self._reset_rows(dones)
            for row in ended:
                current[row] = self.reset_infos[row]
        return self._show(observation, current), rewards.astype(np.float32), dones, infos

    def action_masks(self) -> np.ndarray:
        """Return bool `[n_envs, num_actions]`, true where an action is allowed.

        They come from the first of: a vector wrapper's `action_masks()`, `"action_mask"` in the
        observation or the info, and the env's own `action_masks()`.
        """
        masks = self._shown_masks
        *wrappers, _ = layout.layers(self.env)
        if masks is None or any(hasattr(wrapper, "action_masks") for wrapper in wrappers):
            owner = layout.owner(self.env, "action_masks")
            if owner is None:
                masks = layout.call(self.env, range(self.num_envs), "action_masks")
            else:
                masks = owner.action_masks()
        masks = to_numpy(masks).astype(bool)
        for row in self._held:  # Its action is ignored, and a final mask may be empty.
            masks[row] |= not masks[row].any()
        return masks

    def close(self) -> None:
        self.env.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        images = self.env.render()
        return [None] * self.num_envs if images is None else images

    def has_attr(self, attr_name: str) -> bool:
        return (
            (attr_name == "action_masks" and self._shown_masks is not None)
            or layout.owner(self.env, attr_name) is not None
            or layout.sub_envs_have(self.env, attr_name)
        )

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        rows = list(self._get_indices(indices))
        if attr_name in ("observation_space", "action_space"):
            attr_name = f"single_{attr_name}"
        owner = layout.owner(self.env, attr_name)
        if owner is None or (
            owner is self.env.unwrapped and layout.sub_envs_have(owner, attr_name)
        ):
            layout.require(self.env, attr_name)
            values = layout.call(self.env, range(self.num_envs), "get_wrapper_attr", attr_name)
            return [values[row] for row in rows]
        return [getattr(owner, attr_name) for _ in rows]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        rows, owner = list(self._get_indices(indices)), layout.owner(self.env, attr_name)
        if layout.has_sub_envs(self.env) and owner in (None, self.env.unwrapped):
            layout.call(self.env, rows, "set_wrapper_attr", attr_name, value)
        elif len(set(rows)) != self.num_envs:
            raise InputError(f"The envs share one object, so set {attr_name} on all of them.")
        else:
            setattr(owner or self.env.unwrapped, attr_name, value)

    def env_method(
        self,
        method_name: str,
        *method_args: Any,
        indices: VecEnvIndices = None,
        **method_kwargs: Any,
    ) -> Any:
        rows = list(self._get_indices(indices))
        if method_name in ("action_masks", "render"):
            every = self.action_masks() if method_name == "action_masks" else self.get_images()
            return list(every) if indices is None else [every[row] for row in rows]
        if not layout.has_sub_envs(self.env):
            raise AttributeError(
                f"The envs share one object, and offer only 'action_masks' and 'render' one by "
                f"one, not {method_name!r}. Call it on this VecEnv's `env` attribute."
            )
        return layout.call(self.env, rows, method_name, *method_args, **method_kwargs)

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        # SB3 asks about Monitor to learn whether `info["episode"]` is there, and it is.
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def _reset_rows(
        self, chosen: np.ndarray, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> Any:
        options = {**(options or {}), "reset_mask": chosen.copy()}
        observation, info = self.env.reset(seed=seed, options=options)
        infos = layout.split_info(info, self.num_envs)
        for row in np.flatnonzero(chosen):
            self.reset_infos[row] = infos[row]
        return observation

    def _finish_episodes(self, rows: list[int], infos: list[dict[str, Any]]) -> None:
        seconds = round(time.time() - self._made_at, 6)
        totals = zip(rows, self._returns[rows].tolist(), self._lengths[rows].tolist(), strict=True)
        for row, total, length in totals:
            infos[row]["episode"] = {"r": total, "l": length, "t": seconds}
        self._returns[rows] = self._lengths[rows] = 0

    def _report_late(self, ended: list[int], infos: list[dict[str, Any]]) -> np.ndarray:
        """Hold back this step's ends, and report the last step's: those rows have now reset."""
        due, self._held = self._held, {row: infos[row] for row in ended}
        for row in ended:
            infos[row] = infos[row] | {"TimeLimit.truncated": False}
            del infos[row]["episode"], infos[row]["terminal_observation"]
        for row, info in due.items():
            self.reset_infos[row], infos[row] = infos[row], info
            self._returns[row] = self._lengths[row] = 0
        return np.isin(np.arange(self.num_envs), list(due))

    def _show(self, observation: Any, infos: list[dict[str, Any]]) -> Any:
        """Note any masks, and copy the observation: the env may reuse its buffers."""
        observation, self._shown_masks = layout.copied(observation), None
        if isinstance(observation, dict) and "action_mask" in observation:
            self._shown_masks = observation["action_mask"]
        elif all("action_mask" in info for info in infos):
            self._shown_masks = np.stack([info["action_mask"] for info in infos])
        return observation

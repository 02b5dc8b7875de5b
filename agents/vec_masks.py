"""Move someone else's action mask into the observation, where a replay buffer keeps it."""

import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from seqenvs.errors import InputError, InputWarning

MASK, OWN = "action_mask", "observation"


def shows_mask(space: spaces.Space) -> bool:
    """Tell whether observations of this space hold the action mask."""
    return isinstance(space, spaces.Dict) and MASK in space.spaces


def with_mask(observation: Any, mask: Any) -> dict[str, Any]:
    """Add the mask to a dict, or else put it beside the observation in a new one."""
    parts = observation if isinstance(observation, dict) else {OWN: observation}
    return {**parts, MASK: mask}


class MaskInInfo(gymnasium.Wrapper):
    """Put `action_masks()` in the info, so that the last state's mask outlives an autoreset."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._has_method = env.has_wrapper_attr("action_masks")

    def reset(self, **keywords: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**keywords)
        return observation, self._noted(info)

    def step(self, action: Any) -> Any:
        *outcome, info = self.env.step(action)
        return *outcome, self._noted(info)

    def _noted(self, info: dict[str, Any]) -> dict[str, Any]:
        if not self._has_method:
            return info
        return info | {MASK: np.array(self.env.get_wrapper_attr("action_masks")())}


class VecMaskInObservation(VecEnvWrapper):
    """Give `with_mask` observations, from `action_masks()` or else `info["action_mask"]`.

    Where the mask of a terminal observation is unknown, it is all false.
    """

    def __init__(self, venv: VecEnv) -> None:
        self._size = int(venv.action_space.n)  # type: ignore[attr-defined]
        own: Any = venv.observation_space
        own = own.spaces if isinstance(own, spaces.Dict) else own
        box = spaces.Box(0, 1, (self._size,), np.bool_)  # type: ignore[arg-type]
        super().__init__(venv, spaces.Dict(sorted(with_mask(own, box).items())))

    def reset(self) -> Any:
        observation = self.venv.reset()
        self._has_method = self.venv.has_attr("action_masks")
        return with_mask(observation, self._masks(self.unwrapped.reset_infos))

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, dones, infos = self.venv.step_wait()
        current = list(infos)
        for row in np.flatnonzero(dones):
            info, current[row] = infos[row], self.unwrapped.reset_infos[row]
            if MASK not in info and info.get("TimeLimit.truncated"):
                warnings.warn(
                    "A VecEnv resets before action_masks() can give the mask of a truncated "
                    "episode's last state, so MaskedDQN does not learn from that one step. To "
                    "keep it, put the mask in info['action_mask'] too.",
                    InputWarning,
                    stacklevel=1,
                )
            if "terminal_observation" in info:
                last = np.array(info.get(MASK, np.zeros(self._size)), bool)
                info["terminal_observation"] = with_mask(info["terminal_observation"], last)
        return with_mask(observation, self._masks(current)), rewards, dones, infos

    def _masks(self, infos: list[dict[str, Any]]) -> np.ndarray:
        if self._has_method:
            masks = np.array(self.venv.env_method("action_masks"), bool)
        elif all(MASK in info for info in infos):
            masks = np.array([info[MASK] for info in infos], bool)
        else:
            raise InputError(
                "The env gave no action mask. It needs an 'action_mask' in its Dict observation "
                "or in the info of every reset and step, or an action_masks() method. For an env "
                "without masks, use SB3's DQN."
            )
        if masks.shape != (self.num_envs, self._size):
            raise InputError(
                f"The env's action mask has shape {masks.shape[1:]}, but must have one entry for "
                f"each of its {self._size} actions."
            )
        if not masks.any(axis=1).all():
            raise InputError(
                "The env's action mask allows nothing, yet the episode goes on. End the episode "
                "there, or allow an action that passes."
            )
        return masks

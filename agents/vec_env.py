"""SB3 `VecEnv`s from ids, problems and Gymnasium vector envs."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from seqenvs.checks import one_of, whole_number
from seqenvs.errors import InputError
from seqenvs.problem import Problem
from seqenvs.registry import registered_ids
from seqenvs.vector import ProblemVectorEnv

from .vec_adapter import GymnasiumVecEnv

_SAME_STEP = AutoresetMode.SAME_STEP
_INFOS: list[dict[str, Any]] = [
    {"invalid_action": np.int8(flag), "TimeLimit.truncated": False} for flag in (0, 1)
]


def make_vec_env(
    env_id: str | Problem[Any, Any] | VectorEnv,
    n_envs: int | None = None,
    seed: int | None = None,
    **keywords: Any,
) -> GymnasiumVecEnv:
    """Make an SB3 `VecEnv`. Ours are natively vectorized; other ids are stepped in turn.

    Args:
        env_id: Any Gymnasium id, a `Problem`, or a `VectorEnv` in any autoreset mode.
        n_envs: The number of envs, which is also the instances in a batch of `Reinforce`. By
            default 1, or as many as a `VectorEnv` has.
        seed: Env `i` is seeded `seed + i` at the first reset.
        **keywords: The env's own, such as `num_cities`.
    """
    if isinstance(env_id, VectorEnv):
        env = env_id
        if n_envs not in (None, env.num_envs):
            keywords = {"n_envs": n_envs} | keywords
        if keywords:
            raise InputError(
                f"{env} is built already, so {', '.join(keywords)} cannot apply. Set that in "
                "gymnasium.make_vec."
            )
    else:
        env = _build(env_id, whole_number("n_envs", 1 if n_envs is None else n_envs, 1), keywords)
    adapter = ProblemVecEnv(env) if ProblemVecEnv.takes(env) else GymnasiumVecEnv(env)
    if seed is not None:
        adapter.seed(whole_number("seed", seed, 0))
    return adapter


def _build(source: Any, count: int, keywords: dict[str, Any]) -> VectorEnv:
    if not isinstance(source, str | Problem):
        raise InputError(
            f"make_vec_env takes an id, a Problem or a VectorEnv, not {source!r}. Give a single "
            "env straight to the algorithm, or put several in a gymnasium.vector.SyncVectorEnv."
        )
    if isinstance(source, str) and source.removeprefix("seqenvs:") not in registered_ids():
        if ":" not in source:  # With a module's name in front, Gymnasium imports it first.
            _require_known(source)
        mode = {"autoreset_mode": _SAME_STEP}
        return gymnasium.make_vec(source, count, "sync", vector_kwargs=mode, **keywords)
    for keyword in keywords.keys() & {"device", "copy", "autoreset_mode"}:
        raise InputError(
            f"SB3 needs fresh NumPy arrays and same-step resets, so {keyword} cannot be set here. "
            "Give the device to the algorithm, or use gymnasium.make_vec."
        )
    make: Any = ProblemVectorEnv if isinstance(source, Problem) else gymnasium.make_vec
    return make(source, num_envs=count, autoreset_mode=_SAME_STEP.value, **keywords)


def _require_known(id: str) -> None:
    if id.startswith("seqenvs/") or f"seqenvs/{id}" in registered_ids():
        one_of("The env id", id, registered_ids())
    try:
        gymnasium.spec(id)
    except gymnasium.error.Error as error:
        raise InputError(f"The env id {id!r} is not registered. {error}") from None


class ProblemVecEnv(GymnasiumVecEnv):
    """The fast adapter, for a bare `ProblemVectorEnv`. Only here may `Reinforce` skip the env."""

    def __init__(self, env: Any) -> None:
        if not self.takes(env):
            raise InputError(f"{env} needs the general adapter. Call make_vec_env(env).")
        super().__init__(env)
        self.problem: Problem[Any, Any] = env.problem
        self.first_seed: int | None = None

    @staticmethod
    def takes(env: VectorEnv) -> bool:
        """Tell whether an env is ours, unchanged, with same-step resets and fresh NumPy arrays."""
        return (
            type(env) is ProblemVectorEnv
            and env.autoreset_mode is _SAME_STEP
            and env.device is None
            and env.copy
        )

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        seeds = super().seed(seed)
        self.first_seed = seeds[0]
        return seeds

    def reset(self) -> Any:
        keys = {key for row in self._options for key in row}
        options = {key: [row.get(key) for row in self._options] for key in keys}
        observation, _ = self.env.reset(seed=self._seeds, options=options)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        self.reset_infos = [{"invalid_action": np.int8(0)} for _ in range(self.num_envs)]
        return observation

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, dones, _, info = self.env.step(self._actions)
        self._returns += rewards
        self._lengths += 1
        flags = info.get("final_info", info)["invalid_action"]
        infos = [_INFOS[flag].copy() for flag in flags.tolist()]
        if "final_obs" in info:
            ended = np.flatnonzero(dones).tolist()
            for row in ended:
                infos[row]["terminal_observation"] = info["final_obs"][row]
            self._finish_episodes(ended, infos)
        return observation, rewards.astype(np.float32), dones, infos

    def action_masks(self) -> np.ndarray:
        return self.env.action_masks()

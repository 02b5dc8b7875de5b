"""sb3-contrib's MaskablePPO, with our checkpoints and budgets."""

import inspect
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.type_aliases import GymEnv, Schedule

from seqenvs.arrays import resolve_device
from seqenvs.checks import one_of
from seqenvs.errors import InputError
from seqenvs.registry import registered_ids

from ..vec_env import make_vec_env
from .base import Algorithm, DivergenceError


class MaskedPPO(Algorithm, MaskablePPO):
    """`MaskablePPO` whose files hold no pickle, and which stops before a non-finite update.

    Args:
        policy: A seqenvs policy, or the name of one of sb3-contrib's.
        env: An env, a `VecEnv` or an id.
        learning_rate: The first rate, or a function of the share of the run that is left.
        schedule: `"constant"`, or `"linear"` for a rate that falls to 0.
        device: `"auto"`, `"cpu"` or `"cuda"`.
        **keywords: Any other of `sb3_contrib.MaskablePPO`.
    """

    policy: Any

    def __init__(
        self,
        policy: Any,
        env: GymEnv | str | None,
        learning_rate: float | Schedule = 3e-4,
        *,
        schedule: str = "constant",
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
        **keywords: Any,
    ) -> None:
        for name in keywords:
            one_of("A keyword", name, [*inspect.signature(MaskablePPO).parameters, "schedule"])
        if isinstance(env, str) and env in registered_ids():
            env = make_vec_env(env)
        self.schedule = one_of("schedule", schedule, ("constant", "linear"))
        self._asked = keywords | {"schedule": schedule}
        self._asked.pop("tensorboard_log", None)
        keywords |= {"device": resolve_device(device), "_init_setup_model": _init_setup_model}
        super().__init__(policy, env, learning_rate, **keywords)  # type: ignore[arg-type]

    def _setup_model(self) -> None:
        super()._setup_model()
        self.policy.optimizer.register_step_pre_hook(self._require_finite_gradient)

    def _setup_lr_schedule(self) -> None:
        super()._setup_lr_schedule()
        if self.schedule == "linear":
            rate = self.lr_schedule
            self.lr_schedule = lambda remaining: rate(remaining) * max(remaining, 0.0)

    def _setup_learn(self, *arguments: Any, **keywords: Any) -> Any:
        if self.env is None:
            raise InputError("This model has no env. Pass env= to load(), or call set_env().")
        return super()._setup_learn(*arguments, **keywords)

    def _update_info_buffer(self, infos: Any, dones: Any = None) -> None:
        super()._update_info_buffer(infos, dones)
        self._episode_num += int(np.count_nonzero(dones))

    def _require_finite_gradient(self, *_: Any) -> None:
        gradients = [part.grad for part in self.policy.parameters() if part.grad is not None]
        if not torch.nn.utils.get_total_norm(gradients, foreach=True).isfinite():
            raise DivergenceError(
                f"The gradient is not finite at update {self._n_updates + 1}, so training "
                "stopped before it. Lower the learning rate, and check that rewards are finite."
            )

    def _keywords(self) -> dict[str, Any]:
        return self._asked | super()._keywords()

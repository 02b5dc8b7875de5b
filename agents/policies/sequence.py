"""The one wrapper that makes a `Network` an ordinary SB3 policy."""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from seqenvs.checks import one_of
from seqenvs.errors import InputError

from ..distributions import MaskedCategorical
from .network import Network, Observation


class SequencePolicy(MaskableActorCriticPolicy):
    """Subclass this and set `network_class`; `policy_kwargs` go to that network.

    It serves `Reinforce`, PPO, A2C and MaskablePPO. It reads the mask from the observation, so it
    never picks a masked action, even where SB3 passes no masks.

    The key `dueling=True` suits `MaskedDQN`, which takes logits for Q-values: it shifts them so
    that the best allowed one is the network's `value`. As a policy, nothing changes.
    """

    network_class: ClassVar[type[Network]]

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        use_sde: bool = False,
        optimizer_class: Any = torch.optim.Adam,
        optimizer_kwargs: dict[str, Any] | None = None,
        dueling: bool = False,
        **network_kwargs: Any,
    ) -> None:
        name = type(self).__name__
        if use_sde:
            raise InputError(f"{name} picks discrete actions, so leave use_sde false.")
        if "action_mask" not in getattr(observation_space, "spaces", ()):
            raise InputError(
                f"{name} needs a Dict observation with an 'action_mask', but the env gives "
                f"{observation_space}. Use one of SB3's own policies, such as 'MlpPolicy'."
            )
        _check_keywords(self.network_class, network_kwargs)
        # The parent would build an MLP that we do not use; SB3 checks only for its type.
        BasePolicy.__init__(
            self,
            observation_space,
            action_space,
            optimizer_class=optimizer_class,
            optimizer_kwargs=optimizer_kwargs,
        )
        self.network_kwargs, self.dueling = network_kwargs, dueling
        kind = _dueling(self.network_class) if dueling else self.network_class
        self.network: Network = kind(observation_space, **network_kwargs)
        self.optimizer = optimizer_class(
            self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs
        )

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        context = self.context(obs)
        distribution = self._distribution(context, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, self.network.value(*context), distribution.log_prob(actions)

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        context = self.context(obs)
        distribution = self._distribution(context, action_masks)
        return self.network.value(*context), distribution.log_prob(actions), distribution.entropy()

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskedCategorical:
        return self._distribution(self.context(obs), action_masks)

    def predict_values(self, obs: Any) -> Tensor:
        return self.network.value(*self.context(obs))

    def require_fit(self, arrays: Mapping[str, Any]) -> None:
        """Refuse an observation, or the bounds of one, that the network cannot read."""
        for key, box in self.observation_space.spaces.items():  # type: ignore[attr-defined]
            found = tuple(arrays[key].shape) if key in arrays else None
            if found is None or (key in self.network.fixed_keys and found[-1:] != box.shape[-1:]):
                raise InputError(
                    f"This policy reads {key!r} of shape {box.shape}, but the observation has "
                    f"{found or 'no such key'}. Make the env with the keywords of its training."
                )
            if key in self.network.id_keys and arrays[key].max() > box.high.max():
                raise InputError(
                    f"{key!r} holds an id above this policy's {box.high.max()}. Make the env on "
                    "the data of its training."
                )

    def obs_to_tensor(self, observation: Any) -> tuple[Observation, bool]:
        """Check fewer shapes than SB3 does, since some networks take instances of any size."""
        tensors = {
            key: value if torch.is_tensor(value) else torch.from_numpy(np.array(value))
            for key, value in observation.items()
        }
        self.require_fit(tensors)
        is_batch = tensors["action_mask"].ndim == 2
        return {
            key: (value if is_batch else value[None]).to(self.device)
            for key, value in tensors.items()
        }, is_batch

    def context(self, obs: Observation) -> tuple[Any, Any, Observation]:
        """Rebuild cache and memory, treating each row as an instance with one rollout."""
        boxes = self.observation_space.spaces  # type: ignore[attr-defined]
        # SB3's buffers may have turned ids and masks into floats.
        obs = {key: obs[key].to(getattr(torch, box.dtype.name)) for key, box in boxes.items()}
        cache = self.network.encode(obs)
        obs = {key: value[:, None] for key, value in obs.items()}
        return cache, self.network.recall(cache, obs), obs

    def _distribution(self, context: tuple[Any, Any, Observation], extra: Any) -> MaskedCategorical:
        logits, _ = self.network.step(*context)
        mask = context[2]["action_mask"][:, 0]
        if extra is not None:
            mask = mask & torch.as_tensor(extra, device=mask.device).bool().reshape(mask.shape)
        return MaskedCategorical(logits[:, 0], mask)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {
            "observation_space": self.observation_space,
            "action_space": self.action_space,
            "lr_schedule": self._dummy_schedule,
            "optimizer_class": self.optimizer_class,
            "optimizer_kwargs": self.optimizer_kwargs,
            "dueling": self.dueling,
            **self.network_kwargs,
        }


@cache
def _dueling(kind: Any) -> Any:
    """Derive the network whose logits are value plus advantage (Wang et al., 2016, eq. 8)."""

    class Dueling(kind):
        def step(self, cache: Any, memory: Any, observation: Observation) -> tuple[Tensor, Any]:
            logits, next_memory = super().step(cache, memory, observation)
            best = logits.where(observation["action_mask"], -torch.inf).amax(-1, keepdim=True)
            return logits - best + self.value(cache, memory, observation)[..., None], next_memory

    return Dueling


def _check_keywords(network_class: type[Network], keywords: dict[str, Any]) -> None:
    parameters = list(inspect.signature(network_class.__init__).parameters.values())[2:]
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        for keyword in keywords:
            one_of("A key of policy_kwargs", keyword, [parameter.name for parameter in parameters])

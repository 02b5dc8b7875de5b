"""Q-policies that keep to the action mask: SB3's own, and any `Network` as a Q-function."""

import copy
from functools import cache
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import (
    BaseFeaturesExtractor,
    FlattenExtractor,
    NatureCNN,
)
from stable_baselines3.dqn.policies import DQNPolicy, MultiInputPolicy
from torch import Tensor, nn

from seqenvs.errors import InputError

from ..vec_masks import MASK, OWN
from .network import Network, Observation
from .sequence import SequencePolicy


def best_allowed(values: Tensor, mask: Tensor) -> Tensor:
    """Return the allowed action of the highest value, `[batch, 1]`."""
    return values.masked_fill(mask == 0, -torch.inf).argmax(1, keepdim=True)


@cache
def masking(kind: type[DQNPolicy]) -> type[DQNPolicy]:
    """Derive a policy that takes observations with a mask, and never picks a masked action."""
    return type(kind.__name__, (_Masking, kind), {})


class _Masking(DQNPolicy):
    def make_features_extractor(self) -> BaseFeaturesExtractor:
        """Show a policy that was not made for dicts only the env's own observation."""
        space: Any = self.observation_space
        kind = self.features_extractor_class
        if set(space.spaces) == {OWN, MASK} and not isinstance(self, MultiInputPolicy):
            return _OwnFeatures(space, kind(space[OWN], **self.features_extractor_kwargs))
        if kind in (FlattenExtractor, NatureCNN):
            raise InputError(
                f"The observation is a Dict of {', '.join(space.spaces)}. Use 'MultiInputPolicy'."
            )
        return super().make_features_extractor()

    def _predict(self, obs: Any, deterministic: bool = True) -> Tensor:
        return best_allowed(self.q_net(obs), obs[MASK])[:, 0]


class _OwnFeatures(BaseFeaturesExtractor):
    def __init__(self, space: spaces.Dict, inner: BaseFeaturesExtractor) -> None:
        super().__init__(space, inner.features_dim)
        self.inner = inner

    def forward(self, observation: Observation) -> Tensor:
        return self.inner(observation[OWN])


class _Values(nn.Module):
    def __init__(self, policy: SequencePolicy) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, observation: Observation) -> Tensor:
        return self.policy.network.step(*self.policy.context(observation))[0][:, 0]


class CandidateQPolicy(BasePolicy):
    """Takes a `SequencePolicy`'s logits for Q-values, with the attributes of SB3's `DQNPolicy`."""

    def __init__(self, kind: type[SequencePolicy], *arguments: Any, **keywords: Any) -> None:
        online = kind(*arguments, **keywords)
        super().__init__(online.observation_space, online.action_space)
        self.q_net, self.optimizer = _Values(online), online.optimizer
        self.q_net_target = copy.deepcopy(self.q_net).eval().requires_grad_(False)

    @property
    def network(self) -> Network:
        """The online network, which search uses."""
        return self.q_net.policy.network

    def set_training_mode(self, mode: bool) -> None:
        self.q_net.train(mode)
        self.training = mode

    def obs_to_tensor(self, observation: Any) -> tuple[Observation, bool]:
        return self.q_net.policy.obs_to_tensor(observation)

    def _predict(self, observation: Any, deterministic: bool = True) -> Tensor:
        return self.q_net.policy.get_distribution(observation).mode()

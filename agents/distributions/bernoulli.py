"""The distribution over `MultiBinary` actions."""

from typing import Self

import torch
from stable_baselines3.common import distributions as sb3
from torch import Tensor
from torch.nn.functional import logsigmoid

from .base import ActionDistribution, widened
from .masked import IMPOSSIBLE


class Bernoulli(ActionDistribution, sb3.BernoulliDistribution):
    """Independent coins with logits `[..., size]`. Actions are 0 or 1, as floats like SB3's."""

    def __init__(self, logits: Tensor) -> None:
        self.proba_distribution(logits)

    def proba_distribution(self, action_logits: Tensor) -> Self:
        self.logits = widened(action_logits).clamp(IMPOSSIBLE, -IMPOSSIBLE)
        self.action_dims = self.logits.shape[-1]
        # torch's validation would wait for the device.
        self.distribution = torch.distributions.Bernoulli(logits=self.logits, validate_args=False)
        return self

    @property
    def flat_size(self) -> int:
        return self.action_dims

    def flat(self) -> Tensor:
        return self.logits

    def log_prob(self, actions: Tensor) -> Tensor:
        return logsigmoid(torch.where(actions.bool(), self.logits, -self.logits)).sum(-1)

    def entropy(self) -> Tensor:
        return -self._expected_log_prob(self)

    def kl(self, other: Self) -> Tensor:
        # torch's is infinite once a probability rounds to 1, from logits of about 17.
        return self._expected_log_prob(self) - self._expected_log_prob(other)

    def mean(self) -> Tensor:
        return self.logits.sigmoid()

    def _expected_log_prob(self, other: Self) -> Tensor:
        ones = self.logits.sigmoid() * logsigmoid(other.logits)
        zeros = (-self.logits).sigmoid() * logsigmoid(-other.logits)
        return (ones + zeros).sum(-1)

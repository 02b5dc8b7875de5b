"""The distribution over `Box` actions."""

from typing import Self

import torch
from stable_baselines3.common import distributions as sb3
from torch import Tensor
from torch.distributions import Normal, kl_divergence

from .base import ActionDistribution, widened


class DiagGaussian(ActionDistribution, sb3.DiagGaussianDistribution):
    """Independent normals. Flat parameters are the means, then the logs of the deviations.

    Samples know nothing of a box's bounds. `distribution.rsample()` gives differentiable ones.

    Args:
        mean: `[..., size]`.
        log_std: Broadcastable with `mean`.
    """

    def __init__(self, mean: Tensor, log_std: Tensor) -> None:
        self.proba_distribution(mean, log_std)

    def proba_distribution(self, mean_actions: Tensor, log_std: Tensor) -> Self:
        mean, self.log_std = torch.broadcast_tensors(widened(mean_actions), widened(log_std))
        self.action_dim = mean.shape[-1]
        # torch's validation would wait for the device.
        self.distribution = Normal(mean, self.log_std.exp(), validate_args=False)
        return self

    @property
    def flat_size(self) -> int:
        return 2 * self.action_dim

    def flat(self) -> Tensor:
        return torch.cat([self.mean(), self.log_std], -1)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.distribution.log_prob(actions).sum(-1)

    def entropy(self) -> Tensor:
        return self.distribution.entropy().sum(-1)

    def kl(self, other: Self) -> Tensor:
        return kl_divergence(self.distribution, other.distribution).sum(-1)

    def sample(self) -> Tensor:
        # SB3's is reparameterised, which cancels the policy gradient of `log_prob(sample())`.
        return self.distribution.rsample().detach()

    def mean(self) -> Tensor:
        return self.distribution.mean

    def _split(self, flat: Tensor) -> tuple[Tensor, ...]:
        return flat.chunk(2, -1)

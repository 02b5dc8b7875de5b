"""What every action distribution offers beyond SB3's interface."""

import copy
from abc import abstractmethod
from typing import Any, Self

import torch
from stable_baselines3.common.distributions import Distribution
from torch import Tensor, nn

from seqenvs.errors import InputError


class ActionDistribution(Distribution):
    """An SB3 distribution with any number of batch axes. Parameters lie along the last axis.

    Half precision is computed in float32, and samples carry no gradient.
    """

    @property
    @abstractmethod
    def flat_size(self) -> int:
        """The number of parameters of one distribution."""

    @abstractmethod
    def flat(self) -> Tensor:
        """Return the parameters, `[..., flat_size]`."""

    @abstractmethod
    def mean(self) -> Tensor:
        """Return the expected action."""

    @abstractmethod
    def kl(self, other: Self) -> Tensor:
        """Return KL(self || other), one figure for each distribution of the batch."""

    def from_flat(self, flat: Tensor) -> Self:
        """Return a new distribution of this kind, from parameters `[..., flat_size]`."""
        if flat.shape[-1:] != (self.flat_size,):
            raise InputError(
                f"The parameters have shape {tuple(flat.shape)}, but this {type(self).__name__} "
                f"takes {self.flat_size} along the last axis. Size the layer with flat_size."
            )
        return copy.copy(self).proba_distribution(*self._split(flat))

    def head(self, latent_dim: int) -> nn.Module:
        """Build a trainable layer from latent vectors `[..., latent_dim]` to such a distribution.

        For a `MaskedCategorical`, it takes the mask as a second argument.
        """
        return _Head(self, latent_dim)

    def __getitem__(self, index: Any) -> Self:
        """Index the batch axes."""
        return self.from_flat(self.flat()[batch_index(index)])

    def _split(self, flat: Tensor) -> tuple[Tensor, ...]:
        """Turn flat parameters into the arguments of `proba_distribution`."""
        return (flat,)


class _Head(nn.Module):
    def __init__(self, kind: ActionDistribution, latent_dim: int) -> None:
        super().__init__()
        self.kind = kind.from_flat(torch.zeros(kind.flat_size))  # It must hold no autograd graph.
        built = kind.proba_distribution_net(latent_dim)
        self.layer, *free = built if isinstance(built, tuple) else (built,)
        self.free = nn.ParameterList(free)

    def forward(self, latent: Tensor, mask: Tensor | None = None) -> ActionDistribution:
        masks = () if mask is None else (mask,)
        return copy.copy(self.kind).proba_distribution(self.layer(latent), *self.free, *masks)


def batch_index(index: Any) -> tuple[Any, ...]:
    """Extend an index so that it never reaches the last axis, even through an ellipsis."""
    return (*(index if isinstance(index, tuple) else (index,)), slice(None))


def widened(values: Tensor) -> Tensor:
    """Return float32, unless the values are float64."""
    return values if values.dtype == torch.float64 else values.float()

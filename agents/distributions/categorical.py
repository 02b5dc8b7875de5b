"""Distributions over `Discrete` and `MultiDiscrete` actions, without masks."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from stable_baselines3.common import distributions as sb3
from torch import Tensor

from seqenvs.errors import InputError

from .base import ActionDistribution, widened
from .masked import IMPOSSIBLE, MaskedCategorical


class Categorical(MaskedCategorical, sb3.CategoricalDistribution):  # type: ignore[override]
    """Softmax of logits `[..., actions]`, in which -inf is a probability of 0."""

    def proba_distribution(self, action_logits: Tensor, mask: Tensor | None = None) -> Self:
        self.action_dim = action_logits.shape[-1]
        return super().proba_distribution(widened(action_logits).clamp(min=IMPOSSIBLE), mask)


class MultiCategorical(ActionDistribution, sb3.MultiCategoricalDistribution):
    """Independent choices. Actions are int64 `[..., len(sizes)]`.

    Args:
        logits: Those of each choice in turn, `[..., sum(sizes)]`.
        sizes: The number of options in each choice.
    """

    def __init__(self, logits: Tensor, sizes: Sequence[int]) -> None:
        self.action_dims = [int(size) for size in sizes]
        if logits.shape[-1:] != (self.flat_size,):
            raise InputError(
                f"The logits have shape {tuple(logits.shape)}, but choices of sizes "
                f"{self.action_dims} need {self.flat_size} along the last axis."
            )
        self.proba_distribution(logits)

    def proba_distribution(self, action_logits: Tensor) -> Self:
        self.parts = [Categorical(part) for part in action_logits.split(self.action_dims, -1)]
        return self

    @property
    def distribution(self) -> Any:  # type: ignore[override]
        """The same as torch's distributions, for SB3's `kl_divergence`."""
        return [part.distribution for part in self.parts]

    @property
    def flat_size(self) -> int:
        return sum(self.action_dims)

    def flat(self) -> Tensor:
        return torch.cat([part.flat() for part in self.parts], -1)

    def log_prob(self, actions: Tensor) -> Tensor:
        pairs = zip(self.parts, actions.unbind(-1), strict=True)
        return torch.stack([part.log_prob(action) for part, action in pairs]).sum(0)

    def entropy(self) -> Tensor:
        return torch.stack([part.entropy() for part in self.parts]).sum(0)

    def kl(self, other: Self) -> Tensor:
        pairs = zip(self.parts, other.parts, strict=True)
        return torch.stack([ours.kl(theirs) for ours, theirs in pairs]).sum(0)

    def sample(self) -> Tensor:
        return torch.stack([part.sample() for part in self.parts], -1)

    def mode(self) -> Tensor:
        return torch.stack([part.mode() for part in self.parts], -1)

    def mean(self) -> Tensor:
        return torch.stack([part.mean() for part in self.parts], -1)

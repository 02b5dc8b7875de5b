"""A categorical distribution over the allowed actions."""

from functools import cached_property
from typing import Any, Self

import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from torch import Tensor, nn

from .base import ActionDistribution, batch_index, widened

IMPOSSIBLE = -1e30
"""The logit of a masked action. Its probability is exactly 0, yet unlike -inf it keeps every
derivative of `p * log(p)` finite."""


class MaskedCategorical(ActionDistribution, MaskableDistribution):
    """Softmax over the last axis, restricted to a mask.

    Args:
        logits: Unnormalised scores `[..., actions]`. Half precision is computed in float32.
        mask: bool, broadcastable with `logits`, true where allowed. Each row needs one true entry.
    """

    def __init__(self, logits: Tensor, mask: Tensor | None = None) -> None:
        self.proba_distribution(logits, mask)

    def proba_distribution(self, action_logits: Tensor, mask: Tensor | None = None) -> Self:
        """Replace the parameters, as SB3 does before each use."""
        self._unmasked = widened(action_logits)
        self.apply_masking(mask)
        return self

    def apply_masking(self, masks: Any) -> None:
        """Replace the mask; None allows every action."""
        for cached in ("log_probs", "probs"):
            self.__dict__.pop(cached, None)
        self.mask, self.logits = None, self._unmasked
        if masks is not None:
            self.mask = torch.as_tensor(masks, dtype=torch.bool, device=self.logits.device)
            self.logits = torch.where(self.mask, self.logits, IMPOSSIBLE)

    def proba_distribution_net(self, latent_dim: int) -> nn.Module:
        """Build the layer that turns a latent vector into this many logits."""
        return nn.Linear(latent_dim, self.logits.shape[-1])

    @property
    def distribution(self) -> Any:  # type: ignore[override]
        """The same as a torch distribution, for SB3's `kl_divergence`."""
        return torch.distributions.Categorical(logits=self.logits, validate_args=False)

    @property
    def flat_size(self) -> int:
        return self.logits.shape[-1]

    def flat(self) -> Tensor:
        """Return the logits, with `IMPOSSIBLE` where masked: they carry the mask with them."""
        return self.logits

    @cached_property
    def log_probs(self) -> Tensor:
        """The log-probability of every action; about `IMPOSSIBLE` where masked."""
        return self.logits.log_softmax(-1)

    @cached_property
    def probs(self) -> Tensor:
        """The probability of every action; 0 where masked."""
        return self.logits.softmax(-1)  # `exp` takes a slow path wherever it underflows.

    def log_prob(self, actions: Tensor) -> Tensor:
        """Return the log-probability of `actions`, which may broadcast over the batch axes."""
        index, log_probs = actions.long().unsqueeze(-1), self.log_probs
        batch = torch.broadcast_shapes(index.shape[:-1], log_probs.shape[:-1])
        return log_probs.expand(*batch, -1).gather(-1, index.expand(*batch, 1)).squeeze(-1)

    def entropy(self) -> Tensor:
        return -(self.probs * self.log_probs).sum(-1)

    def kl(self, other: "MaskedCategorical") -> Tensor:
        """KL(self || other): huge but finite where `other` masks what this one allows."""
        return (self.probs * (self.log_probs - other.log_probs)).sum(-1)

    def sample(self) -> Tensor:
        return self.sample_many(1).squeeze(-1)

    def sample_many(self, count: int) -> Tensor:
        """Draw `count` independent actions from each row: int64 `[..., count]`."""
        logits = self.logits.detach()
        if logits.device.type != "cpu":  # Gumbel-max needs no scan, and suits a GPU.
            noise = logits.new_empty(*logits.shape[:-1], count, logits.shape[-1]).exponential_()
            return (logits.unsqueeze(-2) - noise.clamp_(min=1e-20).log_()).argmax(-1)
        cumulative = self.probs.detach().cumsum(-1)
        # A target in (0, total] is first reached at an action of positive probability.
        target = (1 - torch.rand(*logits.shape[:-1], count)) * cumulative[..., -1:]
        # NaN logits would index past the end; the loss reports them instead.
        return torch.searchsorted(cumulative, target).clamp_(max=logits.shape[-1] - 1)

    def mode(self) -> Tensor:
        return self.logits.argmax(-1)

    def mean(self) -> Tensor:
        """The expected action number."""
        return (self.probs * torch.arange(self.logits.shape[-1], device=self.logits.device)).sum(-1)

    def __getitem__(self, index: Any) -> Self:
        """Index the batch axes."""
        index = batch_index(index)
        if self.mask is None:
            return type(self)(self._unmasked[index])
        logits, mask = torch.broadcast_tensors(self._unmasked, self.mask)
        return type(self)(logits[index], mask[index])

    def actions_from_params(self, logits: Tensor, deterministic: bool = False) -> Tensor:
        return self.proba_distribution(logits, self.mask).get_actions(deterministic)

    def log_prob_from_params(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        actions = self.actions_from_params(logits)
        return actions, self.log_prob(actions)

"""Log-probabilities of given tokens from hidden states, with one array of logits in all."""

from typing import Any

import torch
from torch import Tensor

from ..distributions import MaskedCategorical
from ..distributions.masked import IMPOSSIBLE
from ..lanes import LANES
from ..threads import in_parallel
from . import kernels
from .panels import padded

_LOGITS_AT_ONCE = 2**21  # They stay in the cache between the product and the softmax.
_LOGITS_A_THREAD = 2**19


def token_log_probs(
    hidden: Tensor, weight: Tensor, bias: Tensor, masks: Tensor, kinds: Tensor, targets: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the targets' log-probabilities and, without a gradient, each row's entropy.

    Args:
        hidden: `[rows, width]`.
        weight: `[tokens, width]`.
        bias: `[tokens]`.
        masks: bool `[kinds, tokens]`, true where a token is allowed.
        kinds: int64 `[rows]`: the mask that holds for each row.
        targets: int64 `[rows]`.
    """
    if (hidden.device.type, hidden.dtype) != ("cpu", torch.float32):
        return plain_log_probs(hidden, weight, bias, masks, kinds, targets)
    arguments = hidden, weight, bias, masks, kinds.contiguous(), targets.contiguous()
    return _LogProbs.apply(*arguments, torch.is_grad_enabled())


def plain_log_probs(
    hidden: Tensor, weight: Tensor, bias: Tensor, masks: Tensor, kinds: Tensor, targets: Tensor
) -> tuple[Tensor, Tensor]:
    """Do `token_log_probs` with ordinary operations, on any device."""
    distribution = MaskedCategorical(torch.addmm(bias, hidden, weight.T), masks[kinds])
    return distribution.log_prob(targets), distribution.entropy().detach()


class _LogProbs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> tuple[Tensor, Tensor]:
        hidden, weight, bias, masks, kinds, targets, records = arguments
        wide = padded(weight, LANES)
        biases = padded(torch.where(masks, bias, IMPOSSIBLE), 1, LANES, IMPOSSIBLE)
        out, kept, size = (
            hidden.new_empty(len(hidden), 3),
            [],
            max(64, _LOGITS_AT_ONCE // len(wide)),
        )
        for first in range(0, len(hidden), size):
            rows = slice(first, first + size)
            weights = hidden[rows] @ wide.T
            own = weights, targets[rows], kinds[rows], out[rows]
            in_parallel(kernels.exponentiate, own, [biases], weights.numel() // _LOGITS_A_THREAD)
            kept += [weights] * records
        log_probs, entropies, sums = out.T.contiguous()
        ctx.save_for_backward(hidden, wide, targets, sums, *kept)
        ctx.mark_non_differentiable(entropies)
        ctx.tokens = len(weight)
        return log_probs.clone(), entropies

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor, _: Any) -> Any:
        """The slope by the logits is one-hot less softmax; rows are scaled on the narrow side."""
        hidden, wide, targets, sums, *kept = ctx.saved_tensors
        by_hidden = wide[targets] * upstream[:, None]
        by_weight = torch.zeros_like(wide).index_add_(0, targets, hidden * upstream[:, None])
        by_bias = wide.new_zeros(len(wide)).index_add_(0, targets, upstream)
        shares, first = -upstream / sums, 0
        for weights in kept:
            rows = slice(first, first := first + len(weights))
            by_hidden[rows].addcmul_(weights @ wide, shares[rows, None])
            by_weight.addmm_(weights.T, hidden[rows] * shares[rows, None])
            by_bias.addmv_(weights.T, shares[rows])
        return by_hidden, by_weight[: ctx.tokens], by_bias[: ctx.tokens], None, None, None, None

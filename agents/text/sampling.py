"""Draw tokens straight from hidden states, without ever storing their logits."""

import math

import torch
from torch import Tensor

from ..distributions import MaskedCategorical
from ..lanes import LANES
from ..threads import in_parallel
from . import kernels
from .panels import SHORT, padded, paired

_LOG2_E = 1 / math.log(2)
# In octaves. Rough logits stay within 112 of 0, so that a million of them sum to a finite float32.
_REACH, _HIGHEST_BIAS, _LOWEST_BIAS = 90, 15, -15
_PLAIN_LOGITS = 2**22
_PRODUCTS_A_THREAD = 2**24


class Sampler:
    """Samples softmax(hidden @ weight.T + bias) over the allowed tokens, with torch's generator.

    Args:
        weight: `[tokens, width]`.
        bias: `[tokens]`.
        masks: bool `[kinds, tokens]`. Each call names the row that holds.
    """

    def __init__(self, weight: Tensor, bias: Tensor, masks: Tensor) -> None:
        self.weight, self.bias, self.masks = weight.detach(), bias.detach(), masks
        self.fused = (weight.device.type, weight.dtype) == ("cpu", torch.float32) and bool(
            (self.weight.sum() + self.bias.sum()).isfinite()
        )
        if not self.fused:
            return
        # From here on, logits are in octaves. Softmax ignores what all tokens share.
        self._weights = padded((self.weight - self.weight.mean(0)) * _LOG2_E, kernels.BLOCK)
        scale = min(math.sqrt(kernels.OCTAVE), SHORT / max(float(self._weights.abs().max()), 1e-9))
        self._hidden_scale = kernels.OCTAVE / scale
        self._rough_weights = paired(self._weights * scale)
        self._longest = float(self._weights.norm(dim=1).max())
        self._error = float(self._weights.norm(p=1, dim=1).max()) * scale + weight.shape[1] + 256
        biases = torch.where(masks, self.bias * _LOG2_E, -math.inf)
        biases = biases - biases.amax(1, keepdim=True) + _HIGHEST_BIAS
        self._biases = padded(biases, 1, kernels.BLOCK, -math.inf)
        self._rough_biases = (
            (self._biases.clamp(min=_LOWEST_BIAS).double() + 127) * kernels.OCTAVE
        ).int()

    def __call__(self, hidden: Tensor, kind: int, count: int = 1) -> Tensor:
        """Draw `count` tokens for each row of `[rows, width]`: int64 `[rows, count]`."""
        hidden = hidden.detach()
        if not self.fused:
            return self.plain(hidden, kind, count)
        rows = padded(hidden.contiguous(), LANES)
        rough = rows * self._hidden_scale
        sizes = rough.abs()
        fits = (rows.norm(dim=1) * self._longest < _REACH) & (sizes.amax(1) < SHORT)
        # Each factor of each product is rounded by at most a half.
        slack = torch.where(fits, (sizes.sum(1) + self._error) * (0.5 / kernels.OCTAVE), -1.0)
        keys = torch.randint(2**62, (len(rows),)).view(torch.uint64)
        tokens = torch.empty(len(rows), count, dtype=torch.int64)
        own = [part.view(-1, LANES, *part.shape[1:]) for part in (rows, slack, keys, tokens)]
        shared = self._rough_weights, self._rough_biases[kind], self._weights, self._biases[kind]
        threads = rows.numel() * self.bias.numel() // _PRODUCTS_A_THREAD
        in_parallel(kernels.draw_tokens, (paired(rough), *own), shared, threads)
        tokens = tokens[: len(hidden)]
        if (failed := tokens < 0).any():  # The logits are too far apart for the kernel.
            again = failed.any(1)
            tokens[failed] = self.plain(hidden[again], kind, count)[failed[again]]
        return tokens

    def plain(self, hidden: Tensor, kind: int, count: int = 1) -> Tensor:
        """Do the same through the logits, on any device."""
        drawn = []
        for rows in hidden.split(max(1, _PLAIN_LOGITS // len(self.bias))):
            logits = torch.addmm(self.bias, rows, self.weight.T)
            drawn.append(MaskedCategorical(logits, self.masks[kind]).sample_many(count))
        return torch.cat(drawn)

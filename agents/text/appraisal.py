"""Score tens of thousands of sequences with a discriminator, quickly.

A filter's response is a sum of one table row for each token in its window, so convolutions become
additions. The highway layer runs on int16, which moves a probability by well under 0.001.
"""

import numpy as np
import torch
from torch import Tensor

from ..lanes import LANES
from ..threads import in_parallel
from . import kernels
from .discriminator import Discriminator
from .panels import SHORT, padded, paired, panels

_FEWEST_ROWS = 512  # Below this, building the tables costs more than it saves.
_FILTERS = 2 * LANES
_ROWS_IN_CACHE = 256
_PLAIN_ROWS = 1024


@torch.no_grad()
def appraise(discriminator: Discriminator, tokens: Tensor, lengths: Tensor) -> Tensor:
    """Return the discriminator's logits, by the kernels where they pay."""
    if tokens.device.type != "cpu" or len(tokens) < _FEWEST_ROWS:
        parts = zip(tokens.split(_PLAIN_ROWS), lengths.split(_PLAIN_ROWS), strict=True)
        return torch.cat([discriminator(*part) for part in parts])
    return _through_highway(discriminator, _peaks(discriminator, tokens, lengths))


def _peaks(discriminator: Discriminator, tokens: Tensor, lengths: Tensor) -> Tensor:
    tokens, lengths = discriminator.frame(tokens, lengths)
    embedding = discriminator.table()
    is_used = torch.zeros(len(embedding), dtype=torch.bool).index_fill_(0, tokens.flatten(), True)
    embedding, tokens = embedding[is_used], (is_used.cumsum(0) - 1)[tokens]
    # A group's last table overruns into the next group's columns, which are written after it.
    peaks = torch.empty(len(tokens), len(discriminator.filter_bias) + _FILTERS)
    own = tokens.int().view(torch.uint32), lengths, peaks
    first = 0
    for filters in discriminator.filters:
        width, size, count = filters.shape
        table = torch.empty(len(embedding), width, _FILTERS)
        for at in range(0, count, _FILTERS):
            chosen = padded(
                filters[..., at : at + _FILTERS].transpose(0, 1).flatten(0, 1), 1, _FILTERS
            )
            torch.mm(embedding, chosen.reshape(size, -1), out=table.flatten(1))
            in_parallel(kernels.peak_responses, own, (table, first + at), len(tokens) // 2048)
        first += count
    return peaks[:, :first]


def _through_highway(discriminator: Discriminator, peaks: Tensor) -> Tensor:
    features = peaks.add_(discriminator.filter_bias).relu_()
    highway, count = discriminator.highway, features.shape[1]
    weights = padded(highway.weight.unflatten(0, (2, count)).transpose(0, 1).flatten(0, 1), 4)
    bias = padded(highway.bias.view(2, count).T, 2).flatten()
    # No entry exceeds its row's norm, so with norms that fit int16, no sum overflows int32.
    feature_scale, weight_scale = (
        SHORT / max(float(part.norm(dim=1).max()), 1e-9) for part in (features, weights)
    )
    scale, output = np.float32(1 / (feature_scale * weight_scale)), discriminator.output.weight
    shared = paired(weights * weight_scale), scale, bias, padded(output, 1, 2)[0]
    logits = padded(discriminator.output.bias.repeat(len(features), 1), LANES).view(-1, LANES)
    for first in range(0, len(features), _ROWS_IN_CACHE):
        rows = padded(features[first : first + _ROWS_IN_CACHE], 1, 2)
        own = paired(rows * feature_scale), panels(rows), logits[first // LANES :]
        in_parallel(kernels.highway_logits, own, shared, count * count // 2**16)
    return logits.flatten()[: len(features)]

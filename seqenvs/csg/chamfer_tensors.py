"""The chamfer distance on torch tensors: the twin of `chamfer.py`, for a device."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from seqenvs.csg.chamfer import BLANK, DIAGONAL, STRAIGHT
from seqenvs.csg.language import unpack

_SIDE, _FAR = 64, 10_000
_ROWS = 64  # Each takes 64^3 numbers.


def chamfers(words: Tensor, targets: Tensor, index: Tensor) -> Tensor:
    """Return the float64 distance of each packed image to `targets[index]`."""
    parts = []
    for pair in zip(words.split(_ROWS), targets[index].split(_ROWS), strict=True):
        own, wanted = (_edges(unpack(side, (_SIDE, _SIDE))) for side in pair)
        both = (_mean_on(own, _distances(wanted)) + _mean_on(wanted, _distances(own))) / 2
        parts.append(torch.where(own.any((1, 2)) & wanted.any((1, 2)), both, BLANK))
    return torch.cat(parts)


def _shifted(padded: Tensor, down: int, across: int) -> Tensor:
    return padded[:, 1 + down : 1 + down + _SIDE, 1 + across : 1 + across + _SIDE]


def _edges(images: Tensor) -> Tensor:
    image = pad(images.float(), (1, 1, 1, 1), mode="replicate")
    falling = _shifted(image, 1, 1) - _shifted(image, -1, -1)
    rising = _shifted(image, -1, 1) - _shifted(image, 1, -1)
    dx = falling + rising + 2 * (_shifted(image, 0, 1) - _shifted(image, 0, -1))
    dy = falling - rising + 2 * (_shifted(image, 1, 0) - _shifted(image, -1, 0))
    x, y = dx.abs(), dy.abs()
    own, around = x + y, pad(x + y, (1, 1, 1, 1))
    flat = (own > _shifted(around, 0, -1)) & (own >= _shifted(around, 0, 1))
    steep = (own > _shifted(around, -1, 0)) & (own >= _shifted(around, 1, 0))
    falls = (own > _shifted(around, -1, -1)) & (own > _shifted(around, 1, 1))
    rises = (own > _shifted(around, -1, 1)) & (own > _shifted(around, 1, -1))
    slanted = torch.where((dx < 0) != (dy < 0), rises, falls)
    return torch.where(5 * y < 2 * x, flat, torch.where(2 * y > 5 * x, steep, slanted))


def _distances(edges: Tensor) -> Tensor:
    """Find the nearest edge in each column, and then the best column."""
    places = torch.arange(_SIDE, device=edges.device)
    above, below = (
        places[:, None] - torch.where(side, places[:, None], -_FAR).cummax(1).values
        for side in (edges, edges.flip(1))
    )
    down = torch.minimum(above, below.flip(1)).float()[:, :, None]
    across = (places[:, None] - places).abs().float()
    longer, shorter = torch.maximum(down, across), torch.minimum(down, across)
    return (float(STRAIGHT) * longer + float(DIAGONAL - STRAIGHT) * shorter).amin(-1)


def _mean_on(edges: Tensor, distances: Tensor) -> Tensor:
    return 255 * (distances * edges).double().sum((1, 2)) / (255 * edges.sum((1, 2)) + 1)

"""The Attention Model's decoder: attend to the cities that are left, then point at one."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..distributions.masked import IMPOSSIBLE
from .encoder import LegBias, head_bias

LOGIT_LIMIT = 10.0
"""Learned logits pass through this many times tanh (Bello et al., 2017)."""

_SCORES_AT_ONCE = 250_000  # A megabyte, which stays in a core's cache.


class Tables(NamedTuple):
    """The cache. All that depends on one city alone is tabulated, so a step only looks rows up.

    The tables that a chosen city indexes have n + 1 rows; row 0 stands for "no city yet".
    """

    cities: Tensor  # [batch, n, width]
    from_first: Tensor  # [batch, n + 1, heads, n]: the first city's part of each attention score
    from_current: Tensor  # The same for the current city.
    values: Tensor  # [batch, heads, n, width / heads]
    keys: Tensor  # The same shape, with the output projection folded in.
    votes: Tensor | None  # values @ keys.mT, where one product with it is cheaper than two.
    pairs: Tensor | None  # [batch, n + 1, n]: added to the logits inside tanh
    nearness: Tensor | None  # The same, outside tanh.


class GlimpseDecoder(nn.Module):
    """Its weights. With no leg `features` it is the published one."""

    def __init__(self, width: int, heads: int, features: int, graph_context: bool) -> None:
        super().__init__()
        self.heads = heads
        self.no_city = nn.Parameter(torch.empty(2 * width).uniform_(-1, 1))
        self.first, self.current, self.key, self.content, self.target, self.out = (
            nn.Linear(width, width, bias=False) for _ in range(6)
        )
        self.context = nn.Linear(width, width, bias=False) if graph_context else None
        if features:
            self.pair = nn.Linear(width, width, bias=False)
            self.glimpse_bias = head_bias(features, heads)
            self.logit_bias = LegBias(features, torch.tensor([2.0]))

    def forward(self, cities: Tensor, legs: Tensor | None) -> Tables:
        batch, count, width = cities.shape
        no_first, no_current = self.no_city.view(2, 1, 1, width)
        first, current = (
            torch.cat([project(nowhere).expand(batch, 1, -1), project(cities)], dim=1)
            for project, nowhere in ((self.first, no_first), (self.current, no_current))
        )
        if self.context is not None:
            first = first + self.context(cities.mean(1, keepdim=True))
        key = self._split(self.key(cities)) * (width // self.heads) ** -0.5
        from_first, from_current = self._split(first) @ key.mT, self._split(current) @ key.mT
        # Projecting keys, not glimpses, moves the output layer out of the decode loop.
        folded = self.out.weight.T @ self.target.weight * width**-0.5
        keys = self._split(nn.functional.linear(cities, folded))
        pairs = nearness = None
        if legs is not None:
            legs = nn.functional.pad(legs, (0, 0, 1, 0))
            from_current = from_current + self.glimpse_bias(legs)
            pairs = nn.functional.pad(self.pair(cities) @ cities.mT / width, (0, 0, 1, 0))
            nearness = self.logit_bias(legs)[:, 0]
        values = self._split(self.content(cities))
        votes = values @ keys.mT if self.heads * count <= 4 * width else None
        from_first, from_current = (
            table.transpose(1, 2).contiguous() for table in (from_first, from_current)
        )
        return Tables(cities, from_first, from_current, values, keys, votes, pairs, nearness)

    @staticmethod
    def point(tables: Tables, first: Tensor, current: Tensor, mask: Tensor) -> Tensor:
        """Compute logits `[batch, positions, n]`, for any number of positions in each instance."""
        size = max(1, _SCORES_AT_ONCE // (mask[0].numel() * tables.values.shape[1]))
        if mask.device.type != "cpu" or size >= len(mask):
            return _point(tables, first, current, mask)
        count = -(-len(mask) // size)
        pieces = ([None] * count if part is None else part.split(size) for part in tables)
        places = (part.split(size) for part in (first, current, mask))
        return torch.cat(list(map(_point, map(Tables._make, zip(*pieces, strict=True)), *places)))

    def _split(self, cities: Tensor) -> Tensor:
        return cities.unflatten(-1, (self.heads, -1)).transpose(1, 2).contiguous()


def _point(tables: Tables, first: Tensor, current: Tensor, mask: Tensor) -> Tensor:
    rows = tables.from_first.shape[1]
    city_0 = torch.arange(1, len(mask) * rows, rows, device=mask.device)[:, None]
    first, current = city_0 + first[..., 0], city_0 + current[..., 0]
    scores = _rows(tables.from_first, first).add_(_rows(tables.from_current, current))
    closed = (~mask).to(scores.dtype)[:, :, None]
    weights = scores.unflatten(2, (-1, rows - 1)).add(closed, alpha=IMPOSSIBLE).softmax(-1)
    if tables.votes is not None:
        logits = weights.flatten(2) @ tables.votes.flatten(1, 2)
    else:
        glimpses = (weights.transpose(1, 2) @ tables.values).transpose(1, 2).flatten(2)
        logits = glimpses @ tables.keys.mT.flatten(1, 2)
    if tables.pairs is None or tables.nearness is None:
        return LOGIT_LIMIT * logits.tanh()
    squashed = (logits + _rows(tables.pairs, current)).tanh()
    return _rows(tables.nearness, current).add(squashed, alpha=LOGIT_LIMIT)


def _rows(table: Tensor, index: Tensor) -> Tensor:
    return torch.embedding(table.flatten(2).flatten(0, 1), index)

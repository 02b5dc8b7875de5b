"""The transformer that turns cities into vectors."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

NORMS = ("layer", "batch", "instance")
_NEIGHBOURS = 4


class Graph(NamedTuple):
    """What the encoder reads of an instance."""

    cities: Tensor  # [batch, n, features]
    legs: Tensor  # [batch, features, n, n], from row to column


def coordinate_graph(coords: Tensor) -> Graph:
    """Measure legs in typical gaps between neighbours, so that one policy suits any size."""
    count, dim = coords.shape[1:]
    distances = torch.cdist(coords, coords, compute_mode="donot_use_mm_for_euclid_dist")
    return Graph(coords, distances[:, None] * count ** (1 / dim))


MATRIX_CITY_FEATURES, MATRIX_LEG_FEATURES = 2 * _NEIGHBOURS + 2, 3


def matrix_graph(distances: Tensor) -> Graph:
    """Describe cities by their nearest and mean legs out and in, whatever their number or order.

    A leg is its length, its reverse's, and its reduced cost: what is left once every row and then
    every column has paid its minimum, as in the assignment bound of Little et al. (1963).
    """
    count = distances.shape[1]
    itself = torch.eye(count, dtype=torch.bool, device=distances.device)
    ranks = torch.arange(_NEIGHBOURS, device=distances.device).clamp(max=count - 2)
    others = distances.masked_fill(itself, torch.inf)
    features = []
    for lengths, away in ((distances, others), (distances.mT, others.mT)):
        nearest = away.topk(min(_NEIGHBOURS, count - 1), largest=False).values[..., ranks]
        features += [nearest, lengths.mean(-1, keepdim=True)]
    unit = torch.maximum(features[0].mean((1, 2)), 0.01 * distances.mean((1, 2)))
    unit = unit.clamp(min=1e-9)[:, None, None]
    reduced = others - others.amin(2, keepdim=True)
    reduced = (reduced - reduced.amin(1, keepdim=True)).masked_fill(itself, 0.0)
    legs = torch.stack([distances, distances.mT, reduced], dim=1) / unit[..., None]
    return Graph(torch.cat(features, dim=-1) / unit, legs)


class LegBias(nn.Module):
    """A learned linear function of a leg for each head. It starts by favouring short legs."""

    def __init__(self, features: int, strengths: Tensor) -> None:
        super().__init__()
        slopes = torch.zeros(len(strengths), features)
        slopes[:, 0] = -strengths
        self.slopes = nn.Parameter(slopes.flatten())  # Flat, so that Muon leaves it to Adam.

    def forward(self, legs: Tensor) -> Tensor:
        """Turn `[batch, features, n, n]` into `[batch, heads, n, n]`."""
        slopes = self.slopes.view(-1, legs.shape[1])
        if legs.shape[1] == 1:
            return legs * slopes[..., None]
        return (slopes @ legs.flatten(2)).unflatten(2, legs.shape[2:])


def head_bias(features: int, heads: int) -> LegBias:
    """Build a bias whose heads range from nearly global to very local."""
    return LegBias(features, torch.logspace(-1, 0.3, heads))


class _CityNorm(nn.Module):
    """Batch or instance normalisation of `[batch, n, width]`."""

    def __init__(self, width: int, kind: str) -> None:
        super().__init__()
        self.per_instance = kind == "instance"
        self.norm = (
            nn.InstanceNorm1d(width, affine=True) if self.per_instance else nn.BatchNorm1d(width)
        )

    def forward(self, cities: Tensor) -> Tensor:
        if self.per_instance:
            return self.norm(cities.mT).mT
        return self.norm(cities.flatten(0, 1)).view_as(cities)


class EncoderLayer(nn.Module):
    """Self-attention, then an MLP.

    `norm="layer"` normalises before each. `"batch"` and `"instance"` normalise after, as the
    Attention Model (Kool et al., 2019) and POMO (Kwon et al., 2020) do.
    """

    def __init__(self, width: int, heads: int, hidden: int, norm: str, leg_features: int) -> None:
        super().__init__()
        self.heads, self.norm = heads, norm
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.bias = head_bias(leg_features, heads) if leg_features else None
        self.up, self.down = nn.Linear(width, hidden), nn.Linear(hidden, width)
        self.norms = nn.ModuleList(
            nn.LayerNorm(width) if norm == "layer" else _CityNorm(width, norm) for _ in range(2)
        )

    def forward(self, cities: Tensor, legs: Tensor | None) -> Tensor:
        if self.norm == "layer":
            cities = cities + self._attend(self.norms[0](cities), legs)
            return cities + self._transform(self.norms[1](cities))
        cities = self.norms[0](cities + self._attend(cities, legs))
        return self.norms[1](cities + self._transform(cities))

    def _attend(self, cities: Tensor, legs: Tensor | None) -> Tensor:
        parts = self.qkv(cities).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = parts.contiguous()
        scores = (query * query.shape[-1] ** -0.5) @ key.mT
        if self.bias is not None:
            scores = scores.add_(self.bias(legs))
        return self.out((scores.softmax(-1) @ value).transpose(1, 2).flatten(2))

    def _transform(self, cities: Tensor) -> Tensor:
        hidden = functional.relu(self.up(cities.flatten(0, 1)), inplace=True)
        return self.down(hidden).view_as(cities)

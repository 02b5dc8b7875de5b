"""A decoder in which every city keeps a tally of its neighbours that are not yet visited.

A city whose neighbours have run out must be taken now, which a glimpse from the current city hardly
shows. A tally has 16 channels, each with its own reach. To it are added a term for the leg to the
city and one for its way home, and a ReLU layer turns the sum into the city's logit.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from ..lanes import LANES
from .encoder import LegBias
from .glimpse import LOGIT_LIMIT

CHANNELS, RANK = LANES, 4
AHEAD, HOME, AROUND = range(3)
"""The three ways to match two cities. Each has 2 * RANK of a city's vectors, and its own slopes."""
GIFT, BASE, READOUT = range(6 * RANK, 6 * RANK + 3)
"""The other vectors: a city's worth to any tally, its own tally's start, and the output layer."""


@dataclass
class Tallies:
    """The cache. The kernels read it as it is; `point` first expands it into n-by-n tables."""

    cities: Tensor  # [batch, n, width]
    vectors: Tensor  # [batch, n, 27, channels]
    slopes: Tensor  # [batch, 3, features, channels]
    legs: Tensor  # [batch, features, n, n]
    pairs: Tensor  # [batch, n, n]: added to the logits inside tanh
    nearness: Tensor  # The same, outside tanh.
    openings: Tensor  # [batch, n]: the logits of the first step
    expanded: dict[bool, tuple[Tensor, ...]] = field(default_factory=dict)


class TallyDecoder(nn.Module):
    """Its weights, for cities of this `width` and legs of so many `features`."""

    def __init__(self, width: int, features: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, (READOUT + 1) * CHANNELS)
        self.pair, self.opening = nn.Linear(width, width, bias=False), nn.Linear(width, 1)
        self.logit_bias = LegBias(features, torch.tensor([2.0]))
        slopes = 0.5 * torch.randn(3, features, CHANNELS)
        slopes[AROUND] = 0
        slopes[AROUND, 0] = -torch.linspace(-1.5, 1.2, CHANNELS).exp()
        self.slopes = nn.Parameter(slopes)
        scales = torch.ones(READOUT + 1, 1)
        scales[: 4 * RANK], scales[READOUT] = RANK**-0.25, 0.1
        self.register_buffer("scales", scales, persistent=False)
        with torch.no_grad():
            biases = self.project.bias.view(-1, CHANNELS)
            biases[GIFT], biases[BASE], biases[READOUT] = 2.0, -1.0, 0.6 * torch.randn(CHANNELS)
            self.opening.weight.zero_()

    def forward(self, cities: Tensor, legs: Tensor) -> Tallies:
        vectors = self.project(cities).unflatten(-1, (-1, CHANNELS)) * self.scales
        # The way home is measured against the whole instance, and other legs against the gaps.
        units = cities.new_ones(len(cities), 3, 1, 1)
        units[:, HOME, 0, 0] = 1.5 / legs[:, 0].mean((1, 2)).clamp(min=1e-3)
        pairs = self.pair(cities) @ cities.mT / cities.shape[2]
        nearness, openings = self.logit_bias(legs)[:, 0], self.opening(cities)[..., 0]
        return Tallies(cities, vectors, self.slopes * units, legs, pairs, nearness, openings)

    @staticmethod
    def point(cache: Tallies, first: Tensor, current: Tensor, mask: Tensor) -> Tensor:
        """Compute logits `[batch, positions, n]`, for any number of positions in each instance."""
        recording = torch.is_grad_enabled()
        if recording not in cache.expanded:
            cache.expanded[recording] = _expand(cache)
        ahead, home, parts = cache.expanded[recording]
        rows = torch.arange(len(mask), device=mask.device)[:, None]
        start, here = first[..., 0].long(), current[..., 0].long()
        inner = torch.baddbmm(ahead[rows, here] + home[rows, start], mask.to(parts.dtype), parts)
        readout = cache.vectors[rows, here, READOUT]
        inside = (inner.relu().unflatten(2, (-1, CHANNELS)) @ readout[..., None])[..., 0]
        squashed = (inside + cache.pairs[rows, here]).tanh()
        logits = cache.nearness[rows, here] + LOGIT_LIMIT * squashed
        return torch.where(first < 0, cache.openings[:, None], logits)


def _expand(cache: Tallies) -> tuple[Tensor, ...]:
    """Return what a current, a first and an unvisited city add to each: `[batch, n, n * 16]`."""
    vectors, legs = cache.vectors, cache.legs

    def match(kind: int) -> Tensor:
        terms = vectors[:, :, 2 * RANK * kind : 2 * RANK * (kind + 1)]
        return torch.einsum("birc,bjrc->bijc", *terms.chunk(2, dim=2))

    def slope(kind: int) -> Tensor:
        return torch.einsum("bfij,bfc->bijc", legs, cache.slopes[:, kind])

    itself = torch.eye(legs.shape[2], dtype=torch.bool, device=legs.device)[..., None]
    shares = slope(AROUND).masked_fill(itself, -torch.inf).softmax(2)
    parts = shares * (match(AROUND) + vectors[:, None, :, GIFT])
    home = match(HOME) + slope(HOME) + vectors[:, :, None, BASE]
    tables = match(AHEAD) + slope(AHEAD), home.transpose(1, 2), parts.transpose(1, 2)
    return tuple(table.flatten(2) for table in tables)

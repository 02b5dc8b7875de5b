"""A policy for any problem, shaped by its observation space alone."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.nn import functional

from seqenvs.checks import one_of, whole_number

from ..catalog import register_policy
from .network import Network, Observation
from .sequence import SequencePolicy

_MASK = "action_mask"
_MOST_CELLS = 1024
_MOST_IDS = 2**18
_POOLS: dict[int, Any] = {2: functional.adaptive_avg_pool2d, 3: functional.adaptive_avg_pool3d}


class _Ids(nn.Module):
    """Reads integers both as names, by a table, and as amounts."""

    def __init__(self, box: spaces.Box, shape: tuple[int, ...], table: nn.Embedding) -> None:
        super().__init__()
        self.low, self.table = int(box.low.min()), table
        self.scale = math.log1p(max(int(box.high.max()), -self.low, 1))
        self.count = math.prod(shape)
        # A list that is padded with -1 grows, and what follows depends most on its newest entry.
        self.grows = self.low == -1 and self.count > 1
        self.size = (self.count + self.grows) * (table.embedding_dim + 1)

    def forward(self, ids: Tensor) -> Tensor:
        ids = ids.long()
        if self.grows:
            newest = ((ids >= 0).sum(-1, keepdim=True) - 1).clamp(min=0)
            ids = torch.cat([ids, ids.gather(-1, newest)], dim=-1)
        names = self.table((ids - self.low) % self.table.num_embeddings)
        return torch.cat([names.flatten(-2), _squash(ids) / self.scale], dim=-1)


class _Amounts(nn.Module):
    """Reads any other numbers, averaging a large grid down."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.grid = shape[-3:]
        pooled = self.grid
        layers = math.prod(shape[:-3])
        while len(pooled) > 1 and max(pooled) > 4 and layers * math.prod(pooled) > _MOST_CELLS:
            pooled = tuple(side // 2 if side > 4 else side for side in pooled)
        self.pooled, self.size = pooled, layers * math.prod(pooled)

    def forward(self, values: Tensor) -> Tensor:
        if self.pooled != self.grid:
            grids = values.float().reshape(-1, 1, *self.grid)
            values = _POOLS[len(self.grid)](grids, self.pooled).reshape(*values.shape[:-1], -1)
        return _squash(values)


class _Cache(NamedTuple):
    """What is known of each key, beginning `[instances, 1]`, and the result once all are known."""

    raw: Observation
    read: Observation
    result: tuple[Tensor, Tensor | None] | None = None


class MaskedNetwork(Network):
    """Sums a reading of every key into a context, and scores the actions from it.

    Keys whose first axis is the number of actions describe one action a row: cities, candidate
    edges, items. Then all actions are scored by one small network, from their row and the context,
    so what is learnt of one holds for all. A single id that ranges over the actions, such as the
    current city, points at a row. Each action then also sees how its numbers differ from that
    row's, and its entries beside that row in any actions-by-actions matrix.

    int32 and int64 keys are embedded, and those of one range share a table. Grids of more than
    1,024 numbers are averaged down.

    Args:
        observation_space: A flat `Dict` of `Box`es, with `action_mask`.
        width: Of the context.
        action_width: Of the network that scores one action.
        embedding_width: Of an id.
        action_keys: The keys that describe one action a row, if their shapes mislead.
    """

    def __init__(
        self,
        observation_space: Any,
        width: int = 64,
        action_width: int = 32,
        embedding_width: int = 16,
        action_keys: Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        whole_number("width", width, 1)
        whole_number("action_width", action_width, 1)
        whole_number("embedding_width", embedding_width, 1)
        boxes = dict(observation_space.spaces)
        actions, self.fixed_keys = boxes[_MASK].shape[0], list(boxes)
        fitting = [key for key, box in boxes.items() if key != _MASK and box.shape[0] == actions]
        for key in action_keys or ():
            one_of(f"A key with a row for each of the {actions} actions", key, fitting)
        rows = fitting if action_keys is None else list(action_keys)
        self.pointers = [key for key, box in boxes.items() if rows and _points(box, actions)]
        self.matrices = [k for k in rows if self.pointers and boxes[k].shape == (actions, actions)]
        self.rows = [key for key in rows if key not in self.matrices]
        self.measures = [key for key in self.rows if not _holds_ids(boxes[key])]
        self.wholes = [key for key in boxes if key not in rows]
        if rows or actions > _MOST_CELLS:
            self.wholes.remove(_MASK)

        tables: dict[tuple[int, int], nn.Embedding] = {}
        readers: dict[str, _Ids | _Amounts] = {}
        for key in (*self.wholes, *self.rows):
            box = boxes[key]
            shape = box.shape[key in self.rows :]
            if _holds_ids(box) and math.prod(shape) <= _MOST_CELLS:
                low, high = span = int(box.low.min()), int(box.high.max())
                if span not in tables:
                    tables[span] = nn.Embedding(min(high - low + 1, _MOST_IDS), embedding_width)
                    nn.init.normal_(tables[span].weight, std=0.3)
                readers[key] = _Ids(box, shape, tables[span])
            else:
                readers[key] = _Amounts(shape)
        # A list, since a key may be any string, and a module's name may not.
        self.keys = list(readers)
        self.readers = nn.ModuleList(
            nn.Sequential(reader, nn.Linear(reader.size, action_width if key in rows else width))
            for key, reader in readers.items()
        )
        self.allowed = nn.Linear(1, width)
        self.trunk = nn.Sequential(
            nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.critic = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))
        self.has_rows = bool(rows)
        self.head = nn.Linear(action_width, 1) if rows else nn.Linear(width, actions)
        with torch.no_grad():  # Start near the uniform policy.
            self.head.weight.mul_(0.1)
            self.head.bias.zero_()
        if rows:
            measured = sum(math.prod(boxes[key].shape[1:]) for key in self.measures)
            related = len(self.pointers) * (measured + 2 * len(self.matrices)) + len(self.matrices)
            self.relate = nn.Linear(related, action_width) if related else None
            self.places = nn.Parameter(torch.zeros(actions, action_width))
            self.summarise = nn.Linear((1 + len(self.pointers)) * action_width, width)
            self.mix = nn.Linear(action_width, action_width)
            self.steer = nn.Linear(width, 2 * action_width + 1)

    def encode(self, observation: Observation) -> _Cache:
        raw = {key: value[:, None] for key, value in observation.items()}
        cache = _Cache(raw, self._read(raw))
        # SB3 gives every key at once, and then asks for both logits and value.
        return cache._replace(result=self._think(cache, {})) if _MASK in raw else cache

    def step(self, cache: _Cache, memory: Any, observation: Observation) -> tuple[Tensor, None]:
        context, rows = cache.result or self._think(cache, observation)
        if rows is None:
            return self.head(context), None
        steering = self.steer(context)
        gain, shift = steering[..., None, 1:].chunk(2, dim=-1)
        hidden = torch.addcmul(shift, self.mix(rows), 1 + gain).relu()
        # What all actions share leaves a policy as it is, but is most of a Q-value.
        return self.head(hidden).squeeze(-1) + steering[..., :1], None

    def value(self, cache: _Cache, memory: Any, observation: Observation) -> Tensor:
        context, _ = cache.result or self._think(cache, observation)
        return self.critic(context).squeeze(-1)

    def _read(self, observation: Observation) -> Observation:
        return {
            key: reader(_flat(observation[key], 3 if key in self.rows else 2))
            for key, reader in zip(self.keys, self.readers, strict=True)
            if key in observation
        }

    def _think(self, cache: _Cache, observation: Observation) -> tuple[Tensor, Tensor | None]:
        """Return the context, and each action's features if any key describes actions."""
        raw, read = cache.raw | observation, cache.read | self._read(observation)
        mask = raw[_MASK].float()
        context = self.allowed(mask.mean(-1, keepdim=True))
        context = sum((read[key] for key in self.wholes), context)
        if not self.has_rows:
            return self.trunk(context), None
        weights = mask / mask.sum(-1, keepdim=True).clamp(min=1)
        pointers = [raw[key].long()[..., None] for key in self.pointers]
        rows: Tensor = sum((read[key] for key in self.rows), self.places)
        if self.relate is not None:
            rows = rows + self.relate(self._relations(raw, pointers, weights))
        rows = rows.relu().expand(*mask.shape, -1)
        summary = [weights[..., None, :] @ rows, *(_row(rows, at) for at in pointers)]
        return self.trunk(context + self.summarise(torch.cat(summary, dim=-1)[:, :, 0])), rows

    def _relations(self, raw: Observation, pointers: list[Tensor], weights: Tensor) -> Tensor:
        """Compare each action with the rows that are pointed at; zeros where none is."""
        parts = []
        for key in self.measures:
            values = _squash(_flat(raw[key], 3))
            parts += [(values - _row(values, at)).abs() * (at >= 0) for at in pointers]
        for key in self.matrices:
            matrix = raw[key].float()
            parts.append(_squash(matrix @ weights[..., None]))
            parts += [_squash(_row(way, at)).mT for way in (matrix, matrix.mT) for at in pointers]
        # Differences within a unit range are small beside the other inputs.
        return 4 * torch.cat([part.expand(*weights.shape, -1) for part in parts], dim=-1)


@register_policy
class MaskedPolicy(SequencePolicy):
    """The default for any problem, under PPO, A2C, MaskablePPO, `Reinforce` and `MaskedDQN`.

    `policy_kwargs` are those of `MaskedNetwork`. It takes instances of the size it was built for.
    """

    network_class = MaskedNetwork


def _holds_ids(box: spaces.Box) -> bool:
    return box.dtype is not None and box.dtype.kind == "i" and box.dtype.itemsize >= 4


def _points(box: spaces.Box, actions: int) -> bool:
    """Tell whether a key is one action's number, or -1 for none."""
    is_id = _holds_ids(box) and box.shape == (1,)
    return is_id and box.low[0] in (-1, 0) and box.high[0] == actions - 1


def _flat(values: Tensor, leading: int) -> Tensor:
    return values.reshape(*values.shape[:leading], -1)


def _squash(values: Tensor) -> Tensor:
    """Leave small numbers much as they are and shrink large ones, whatever the stated bounds."""
    values = values.float()
    return values.abs().log1p().copysign(values)


def _row(rows: Tensor, at: Tensor) -> Tensor:
    """Pick from `[..., actions, n]` the row that `[..., 1, 1]` names, or zeros for -1."""
    leading = torch.broadcast_shapes(rows.shape[:-2], at.shape[:-2])
    index = at.clamp(min=0).expand(*leading, 1, rows.shape[-1])
    return rows.expand(*leading, -1, -1).gather(-2, index) * (at >= 0)

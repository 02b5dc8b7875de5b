"""Relation ids, and sets of (head, relation, tail) rows.

Relation ids do not depend on how many relations there are, so a relation that only a test file
names moves no other:

| Id | Meaning |
|---|---|
| 0 | `PAD`: an unused slot. Its entity is 0, which means nothing there |
| 1 | `STAY` |
| 2 + 2r | relation number r, walked from head to tail |
| 3 + 2r | relation number r, walked from tail to head |
"""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from seqenvs.arrays import Array, namespace, with_arrays_on
from seqenvs.errors import InputError

PAD = 0
STAY = 1
FIRST_RELATION = 2
INVERSE_SUFFIX = "^-1"
"""Marks an inverse in labels. A leading `_`, as MINERVA has it, would clash with WN18RR's names."""


def forward_id(number: Array) -> Array:
    """Return the id of relation `number` walked from head to tail."""
    return FIRST_RELATION + 2 * number


def relation_number(relation: Array) -> Array:
    """Return the number, among the names, of a forward or an inverse id."""
    return (relation - FIRST_RELATION) // 2


def is_inverse(relation: Array) -> Array:
    """Tell whether an id walks its relation from tail to head."""
    return (relation >= FIRST_RELATION) & (relation % 2 == 1)


def scramble(values: np.ndarray) -> np.ndarray:
    """Hash integers to uint64 with SplitMix64's finaliser, the same on every NumPy version."""
    mixed = values.astype(np.uint64)
    mixed += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def pack(head: Array, relation: Array, tail: Array, num_entities: int, num_ids: int) -> Array:
    """Make one int64 of each triple, which sorts as the triple does. Shapes broadcast."""
    if num_entities**2 * num_ids >= 2**63:
        raise InputError(
            f"A graph of {num_entities:,} entities and {num_ids // 2 - 1:,} relations is too "
            "large: entities squared times relations must stay below 4e18. Use a part of it."
        )
    xp = namespace(head)
    return (xp.astype(head, xp.int64) * num_ids + relation) * num_entities + tail


def first_occurrences(keys: np.ndarray) -> np.ndarray:
    """Return the positions, in order, at which each distinct key first stands."""
    if len(keys) == 0:
        return np.zeros(0, np.int64)
    order = np.argsort(keys)
    ordered = keys[order]
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
    return np.sort(np.minimum.reduceat(order, starts))


def expand_spans(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List every position in the spans `[start, stop)`: return each one's span, and itself."""
    lengths = stops - starts
    span = np.repeat(np.arange(len(starts)), lengths)
    return span, np.arange(len(span)) + (stops - np.cumsum(lengths))[span]


class TripleSet:
    """Triples held as sorted keys, for membership tests on NumPy and on torch.

    Attributes:
        keys: int64, from `pack`, then one key larger than any, so no search runs off the end.
    """

    def __init__(self, triples: np.ndarray, num_entities: int, num_ids: int) -> None:
        self.num_entities, self.num_ids = num_entities, num_ids
        keys = np.sort(self._pack(*triples.T))
        distinct = np.diff(keys, prepend=-1) != 0
        self.keys: Array = np.append(keys[distinct], np.iinfo(np.int64).max)

    def _pack(self, head: Array, relation: Array, tail: Array) -> Array:
        return pack(head, relation, tail, self.num_entities, self.num_ids)

    def contains(self, head: Array, relation: Array, tail: Array) -> Array:
        """Tell which triples are in the set. The shapes broadcast."""
        keys = self._pack(head, relation, tail)
        return self.keys[namespace(keys).searchsorted(self.keys, keys)] == keys

    def tails(self, head: np.ndarray, relation: Array) -> tuple[np.ndarray, np.ndarray]:
        """List the tails of `[queries]` (head, relation) pairs as (query, tail) arrays."""
        base = self._pack(head, relation, 0)
        starts, stops = np.searchsorted(self.keys, [base, base + self.num_entities])
        query, position = expand_spans(starts, stops)
        return query, self.keys[position] - base[query]

    def to(self, device: Any) -> Self:
        """Return a copy whose `contains` takes tensors on `device`."""
        return with_arrays_on(self, device)

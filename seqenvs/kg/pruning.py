"""PGPR's pruning: at a hub, each user keeps the edges that score best for that user."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy import ndarray

from seqenvs.arrays import Array, namespace, with_arrays_on
from seqenvs.jit import kernel, vector_kernel
from seqenvs.kg.data import INTERACTS, InteractionData
from seqenvs.kg.embeddings import Embeddings
from seqenvs.kg.triples import expand_spans

if TYPE_CHECKING:
    from seqenvs.kg.rules import Walk

CACHE_BYTES = 1 << 26


class PersonalPruning:
    """Score an edge as (user + offset) . target, and keep the best `limit` in their old order.

    The offset is zero towards a user, `interacts` towards an item, and `interacts` plus the edge's
    relation towards anything else. Ties go to the earlier edge. Scores are summed in float64 and
    compared in float32, so that the order of a sum does not decide between the kernel and torch.
    """

    def __init__(self, data: InteractionData, vectors: Embeddings, limit: int) -> None:
        graph, entities = data.graph, vectors.entities
        self.limit, self.offsets, self.widest = limit, graph.offsets, int(graph.degrees.max())
        hubs = np.flatnonzero(graph.degrees > limit)
        _, edges = expand_spans(graph.offsets[hubs], graph.offsets[hubs + 1])
        rivals, rival_numbers = np.unique(graph.targets[edges], return_inverse=True)
        self.users: Array = entities[: data.num_users].astype(np.float64)
        self.rivals: Array = entities[rivals].astype(np.float64)
        self.rival: Array = np.zeros(len(graph.targets), np.int32)
        self.rival[edges] = rival_numbers
        self.bias: Array = np.zeros(len(graph.targets))
        for chunk in np.array_split(edges, len(edges) // 20_000 + 1):
            target = graph.targets[chunk, None]
            is_attribute = target >= data.num_users + data.num_items
            offset = is_attribute * vectors.relations[graph.relations[chunk]].astype(np.float64)
            offset += (target >= data.num_users) * vectors.relations[INTERACTS]
            self.bias[chunk] = (offset * entities[target[:, 0]]).sum(axis=1)

        # The kernel remembers each choice as one bit an edge. Users share lines if they must.
        self._hub_number = np.zeros(data.num_entities, np.int32)
        self._hub_number[hubs] = np.arange(len(hubs))
        self._byte_offsets = np.cumsum([0, *(graph.degrees[hubs] + 7) // 8])
        line_bytes = int(self._byte_offsets[-1])
        lines = min(max(CACHE_BYTES // (line_bytes + 4 * len(hubs)), 1), data.num_users)
        self._bits = np.zeros((lines, line_bytes), np.uint8)
        self._owner = np.full((lines, len(hubs)), -1, np.int32)

    def choose(self, user: Array, start: Array, count: Array) -> Array:
        """Return the positions kept of `count` edges from `start`, int32 `[rows, limit]`, then 0s.

        It takes memory for `[rows, largest degree]`.
        """
        xp, device = namespace(user), user.device
        numbers = xp.arange(self.widest, device=device)
        edge = xp.clip(start[:, None] + numbers, max=len(self.rival) - 1)
        rows = xp.arange(len(user), device=device)[:, None]
        score = (self.users[user] @ self.rivals.T)[rows, self.rival[edge]] + self.bias[edge]
        cost = xp.where(numbers < count[:, None], -xp.astype(score, xp.float32), xp.inf)
        best = xp.sort(xp.argsort(cost, axis=1, stable=True)[:, : self.limit], axis=1)
        return xp.astype(xp.where(best < count[:, None], start[:, None] + best, 0), xp.int32)

    def choose_in_place(self, rows: ndarray, users: ndarray, state: Walk) -> None:
        """Do `choose` for these rows, writing into `state.kept`."""
        scoring = self.users, self.rivals, self.rival, self.bias
        cache = self._hub_number, self._byte_offsets, self._bits, self._owner
        _choose(rows, users, state.entity, state.degree, state.kept, self.offsets, *scoring, *cache)

    def to(self, device: Any) -> Self:
        """Return a copy whose `choose` takes tensors on `device`."""
        return with_arrays_on(self, device, "users", "rivals", "rival", "bias")


@vector_kernel
def _score(user: ndarray, rivals: ndarray, rival: ndarray, bias: ndarray) -> ndarray:
    scores = np.empty(len(rival), np.float32)
    for number in range(len(rival)):
        total, row = 0.0, rival[number]
        for axis in range(len(user)):
            total += user[axis] * rivals[row, axis]
        scores[number] = total + bias[number]
    return scores


@kernel
def _flag_best(scores: ndarray, limit: int, bits: ndarray) -> None:
    worst = np.partition(scores, len(scores) - limit)[len(scores) - limit]
    ties = limit - np.count_nonzero(scores > worst)
    bits[:] = 0
    for number in range(len(scores)):
        is_tie = ties > 0 and scores[number] == worst
        ties -= is_tie
        bits[number >> 3] |= (is_tie | (scores[number] > worst)) << (number & 7)


@kernel
def _choose(
    rows: ndarray,
    user: ndarray,
    entity: ndarray,
    degree: ndarray,
    kept: ndarray,
    offsets: ndarray,
    users: ndarray,
    rivals: ndarray,
    rival: ndarray,
    bias: ndarray,
    hub_number: ndarray,
    byte_offsets: ndarray,
    bits: ndarray,
    owner: ndarray,
) -> None:
    limit = kept.shape[1]
    found = np.empty(limit + 1, np.int32)
    for row in rows:
        start, stop = offsets[entity[row]], offsets[entity[row] + 1]
        if degree[row] == 0 or stop - start <= limit:
            for number in range(limit):
                kept[row, number] = start + number if number < degree[row] else 0
            continue
        line, hub = user[row] % len(bits), hub_number[entity[row]]
        flags = bits[line, byte_offsets[hub] : byte_offsets[hub + 1]]
        if owner[line, hub] != user[row]:
            scores = _score(users[user[row]], rivals, rival[start:stop], bias[start:stop])
            _flag_best(scores, limit, flags)
            owner[line, hub] = user[row]
        count = np.uint64(0)
        for byte in range(len(flags)):
            if flags[byte]:
                for bit in range(8):  # Writing always and counting sometimes needs no branch.
                    found[count] = start + 8 * byte + bit
                    count += np.uint64(flags[byte] >> bit & 1)
        for number in range(limit):
            kept[row, number] = found[number]

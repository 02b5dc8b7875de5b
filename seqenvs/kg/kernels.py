"""The rules of a walk, compiled for the CPU. `Walk` in `rules.py` describes the fields.

Each kernel does one phase for all the `rows` given. Positions in the inner loops are unsigned,
which spares numba the test for a negative index and lets it use vector instructions.
"""

from typing import Any

import numpy as np
from numpy import ndarray, uint64

from seqenvs.jit import kernel
from seqenvs.kg.triples import PAD, STAY

_MANY_ANSWERS = 512


@kernel
def _run(skipped: int, gap: int, later_gap: int, count: int) -> tuple[Any, Any]:
    """Return the first number and the length of the run of offered edges after `skipped` gaps.

    Helpers in the loops over rows take no arrays where they can help it: numba counts references
    to each, atomically, at every call.
    """
    first = min((0, np.int64(gap), later_gap - 1)[skipped], count)
    stop = min((np.int64(gap), later_gap - 1, np.int64(count))[skipped], count)
    return uint64(first), stop - first


@kernel
def _find(
    relations: ndarray, targets: ndarray, start: int, count: int, relation: int, target: int
) -> int:
    """Return the number of an edge among `count` distinct ones, or -1."""
    found = np.int32(0)
    for number in range(count):  # No early exit: a sum vectorises.
        at = uint64(start + number)
        matches = (relations[at] == relation) & (targets[at] == target)
        found = np.int32(found + matches * np.int32(number + 1))
    return int(found) - 1


@kernel
def _search(keys: ndarray, key: int) -> int:
    """Do `np.searchsorted` without branches, which a random key would mispredict half the time."""
    first, count = 0, len(keys)
    while count > 1:
        half = count >> 1
        first += half * (keys[uint64(first + half - 1)] < key)
        count -= half
    return first


@kernel
def begin(
    rows: ndarray,
    instance: ndarray,
    source: ndarray,
    hop: ndarray,
    entity: ndarray,
    path_relations: ndarray,
    path_entities: ndarray,
) -> None:
    """Put each row at its source, with an empty path."""
    for row in rows:
        hop[row], entity[row] = 0, source[instance[row]]
        for column in range(path_relations.shape[1]):
            path_relations[row, column], path_entities[row, column] = PAD, 0


@kernel
def move(
    rows: ndarray,
    action: ndarray,
    done: ndarray,
    offsets: ndarray,
    relations: ndarray,
    targets: ndarray,
    hop: ndarray,
    entity: ndarray,
    path_relations: ndarray,
    path_entities: ndarray,
    gaps: ndarray,
    kept: ndarray,
) -> ndarray:
    """Follow each row's action, and return the rows that have ended."""
    last, ended, count = path_relations.shape[1] - 1, np.empty_like(rows), 0
    for row in rows:
        for column in range(last):
            path_relations[row, column] = path_relations[row, column + 1]
            path_entities[row, column] = path_entities[row, column + 1]
        path_relations[row, last], path_entities[row, last] = STAY, entity[row]
        if action[row]:
            number = action[row] - 1
            if kept.shape[1]:
                edge = kept[row, number]
            else:
                number += number >= gaps[row, 0]
                edge = offsets[entity[row]] + number + (number >= gaps[row, 1])
            path_relations[row, last], entity[row] = relations[edge], targets[edge]
        hop[row] += 1
        done[row] = hop[row] > last
        ended[count] = row
        count += done[row]
    return ended[:count]


@kernel
def look_around(
    rows: ndarray,
    hops: int,
    offsets: ndarray,
    relations: ndarray,
    targets: ndarray,
    reverse: ndarray,
    source: ndarray,
    relation: ndarray,
    hidden: ndarray,
    instance: ndarray,
    mask: ndarray,
    hop: ndarray,
    entity: ndarray,
    degree: ndarray,
    gaps: ndarray,
) -> None:
    """Find the hidden edges at each row's entity, count the others, and allow them all."""
    limit = mask.shape[1] - 1
    no_gap = limit + 2
    for row in rows:
        query, node = instance[row], entity[row]
        start = offsets[node]
        count = offsets[node + 1] - start if hop[row] < hops else 0
        ahead = back = -1
        if node == source[query] and hidden[query] >= 0:
            ahead = _find(relations, targets, start, count, relation[query], hidden[query])
        if node == hidden[query]:
            back = _find(relations, targets, start, count, reverse[relation[query]], source[query])
        ahead, back = no_gap if ahead < 0 else ahead, no_gap if back in (-1, ahead) else back
        gaps[row, 0], gaps[row, 1] = min(ahead, back), max(ahead, back)
        count = degree[row] = min(count - (ahead < no_gap) - (back < no_gap), limit)
        for slot in range(limit + 1):
            mask[row, slot] = False
        for slot in range(count + 1):
            mask[row, slot] = True


@kernel
def mask_visited(
    rows: ndarray,
    offsets: ndarray,
    targets: ndarray,
    mask: ndarray,
    hop: ndarray,
    entity: ndarray,
    path_entities: ndarray,
    degree: ndarray,
    gaps: ndarray,
    kept: ndarray,
) -> None:
    """Mask the edges that lead to an entity of the path."""
    hops, ends = path_entities.shape[1], np.empty(mask.shape[1], np.int32)
    for row in rows:
        count = degree[row]
        if kept.shape[1]:
            for number in range(count):
                ends[number] = targets[np.uint32(kept[row, number])]
        else:
            for skipped in range(3):
                first, length = _run(skipped, gaps[row, 0], gaps[row, 1], count)
                at = uint64(offsets[entity[row]] + skipped) + first
                for number in range(length):
                    ends[first + uint64(number)] = targets[at + uint64(number)]
        for column in range(hops - hop[row], hops + 1):
            visited = path_entities[row, column] if column < hops else entity[row]
            for number in range(count):
                mask[row, uint64(number + 1)] &= ends[number] != visited


@kernel
def mask_known(
    rows: ndarray,
    hops: int,
    offsets: ndarray,
    targets: ndarray,
    keys: ndarray,
    num_ids: int,
    is_other: ndarray,
    source: ndarray,
    relation: ndarray,
    hidden: ndarray,
    instance: ndarray,
    mask: ndarray,
    hop: ndarray,
    entity: ndarray,
    degree: ndarray,
    gaps: ndarray,
    kept: ndarray,
) -> None:
    """On the last hop, mask the training answers but the hidden one.

    `is_other` is scratch space with a flag for each entity, false before and after.
    """
    size, ends = len(is_other), np.empty(mask.shape[1], np.int32)
    for row in rows:
        if hop[row] != hops - 1:
            continue
        query, slots = instance[row], degree[row] + 1
        ends[0] = entity[row]
        if kept.shape[1]:
            for number in range(slots - 1):
                ends[number + 1] = targets[np.uint32(kept[row, number])]
        else:
            for skipped in range(3):
                first, length = _run(skipped, gaps[row, 0], gaps[row, 1], slots - 1)
                at = uint64(offsets[entity[row]] + skipped) + first
                for number in range(length):
                    ends[first + uint64(number + 1)] = targets[at + uint64(number)]
        base = (np.int64(source[query]) * num_ids + relation[query]) * size
        low = high = _search(keys, base)
        is_long = keys[min(low + _MANY_ANSWERS, len(keys) - 1)] < base + size
        if is_long:  # Flag just the candidates, so that a hub's answers are never all read.
            for slot in range(slots):
                is_other[ends[slot]] = keys[_search(keys, base + ends[slot])] == base + ends[slot]
        else:
            while keys[uint64(high)] < base + size:
                is_other[uint64(keys[uint64(high)] - base)] = True
                high += 1
        if hidden[query] >= 0:
            is_other[hidden[query]] = False
        for slot in range(slots):
            mask[row, slot] &= not is_other[np.uint32(ends[slot])]
        opened = 0
        while opened < slots and not mask[row, opened]:
            opened += 1
        mask[row, 0] |= opened == slots
        for answer in range(low, high):
            is_other[uint64(keys[uint64(answer)] - base)] = False
        for slot in range(slots if is_long else 0):
            is_other[ends[slot]] = False


@kernel
def list_candidates(
    offsets: ndarray,
    relations: ndarray,
    targets: ndarray,
    entity: ndarray,
    degree: ndarray,
    gaps: ndarray,
    kept: ndarray,
    out: ndarray,
) -> None:
    """Write every slot's relation and entity into `out`, int32 `[2, rows, slots]`."""
    rows, width = out.shape[1:]
    for side, values in enumerate((relations, targets)):
        for row in range(rows):
            count = degree[row]
            out[side, row, 0] = entity[row] if side else STAY
            if kept.shape[1]:
                for number in range(count):
                    out[side, row, uint64(number + 1)] = values[np.uint32(kept[row, number])]
            elif count:
                for skipped in range(3):
                    first, length = _run(skipped, gaps[row, 0], gaps[row, 1], count)
                    slot, at = first + uint64(1), uint64(offsets[entity[row]] + skipped) + first
                    for number in range(length):
                        out[side, row, slot + uint64(number)] = values[at + uint64(number)]
            slot = uint64(count + 1)
            for number in range(width - 1 - count):
                out[side, row, slot + uint64(number)] = 0

"""numba twins of the hot parts of `rules.py`."""

import math
from typing import Any

import numpy as np
from numpy import uint64

from seqenvs.jit import kernel, lean_kernel

ROUNDINGS = {"EUCLIDEAN": 0, "EUC_2D": 1, "EUC_3D": 1, "CEIL_2D": 2}
"""The metrics that `visit` can measure from coordinates."""

MATRIX = 3


@lean_kernel
def _gap(places: np.ndarray, instance: Any, origin: Any, city: Any, axis: int) -> Any:
    return np.float64(places[instance, origin, axis]) - np.float64(places[instance, city, axis])


@lean_kernel
def _leg(places: np.ndarray, instance: Any, origin: Any, city: Any, rounding: int) -> float:
    """Indices are unsigned, which spares numba the test for a negative one."""
    if rounding == MATRIX:
        return np.float64(places[instance, origin, city])
    squared = 0.0
    for axis in range(places.shape[2]):
        squared += _gap(places, instance, origin, city, axis) ** 2
    length = math.sqrt(squared)
    if rounding == 0:
        return length
    return np.floor(length + 0.5) if rounding == 1 else np.ceil(length)


@lean_kernel
def _plane_legs(
    places: np.ndarray, instance: np.ndarray, origin: np.ndarray, city: np.ndarray, legs: np.ndarray
) -> None:
    """Do `_leg` for every row in the usual case: two dimensions, and no rounding."""
    flat, size = places.reshape(places.size), places.shape[1]
    for row in range(len(legs)):
        start = instance[row] * size
        one, other = 2 * (start + max(origin[row], 0)), 2 * (start + city[row])
        across = np.float64(flat[uint64(one)]) - np.float64(flat[uint64(other)])
        up = np.float64(flat[uint64(one + 1)]) - np.float64(flat[uint64(other + 1)])
        legs[row] = across * across + up * up
    for row in range(len(legs)):
        legs[row] = math.sqrt(legs[row])


@lean_kernel
def visit(
    places: np.ndarray,
    instance: np.ndarray,
    mask: np.ndarray,
    tour: np.ndarray,
    visited: np.ndarray,
    first: np.ndarray,
    current: np.ndarray,
    length: np.ndarray,
    action: np.ndarray,
    live: np.ndarray,
    reward: np.ndarray,
    done: np.ndarray,
    rounding: int,
    dense: bool,
) -> None:
    """Move each live row to its chosen city.

    Short loops over few arrays vectorise, or at least let many rows wait for memory at once.
    """
    rows, size = mask.shape
    here, at_an_end = current.reshape(rows), False
    if rounding == 0 and places.shape[2] == 2:
        _plane_legs(places, instance, here, action, reward)
    else:
        for row in range(rows):
            origin, city = uint64(max(here[row], 0)), uint64(action[row])
            reward[row] = _leg(places, uint64(instance[row]), origin, city, rounding)
    for row in range(rows):
        if live[row]:
            city = uint64(action[row])
            tour[row, uint64(visited[row])] = here[row] = city
            mask[row, city] = False
    for row in range(rows):
        leg, count = reward[row], visited[row]
        reward[row] = 0.0 - leg if live[row] & (count > 0) else 0.0
        at_an_end |= live[row] & ((count == 0) | (count == size - 1))
    for row in range(rows if at_an_end else 0):
        if live[row] and visited[row] == 0:
            first[row, 0] = here[row]
        elif live[row] and visited[row] == size - 1:
            last, home = uint64(here[row]), uint64(first[row, 0])
            reward[row] -= _leg(places, uint64(instance[row]), last, home, rounding)
            done[row] = True
    for row in range(rows):
        visited[row] += live[row]
        length[row] -= reward[row]
    if not dense:
        for row in range(rows):
            reward[row] = 0.0 - length[row] if live[row] and done[row] else 0.0


@kernel
def clear(
    mask: np.ndarray,
    tour: np.ndarray,
    visited: np.ndarray,
    first: np.ndarray,
    current: np.ndarray,
    length: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Put these distinct rows back at the start."""
    for row in rows:
        for city in range(mask.shape[1]):
            mask[row, city] = True
        first[row, 0] = current[row, 0] = -1
        visited[row] = 0
        length[row] = 0.0
    for place in range(tour.shape[1]):
        if len(rows) == len(tour):
            tour[:, place] = -1
        else:
            for row in rows:
                tour[uint64(row), place] = -1


@kernel
def close_under_shortest_paths(distances: np.ndarray) -> None:
    """Zero the diagonals of float32 `[batch, n, n]` and run Floyd and Warshall's algorithm.

    Distances must not be negative, for then their bits are ordered as they are. A minimum of
    integers is one vector instruction, where one of floats compiles to a slow masked store.
    """
    size, bits = distances.shape[1], distances.view(np.int32)
    onward = np.empty(size, np.float32)  # A copy cannot alias, so the inner loop vectorizes.
    for index in range(len(distances)):
        for city in range(size):
            distances[index, city, city] = 0
        for via in range(size):
            for city in range(size):
                onward[city] = distances[index, via, city]
            for origin in range(size):
                to_via = distances[index, origin, via]
                for city in range(size):
                    detour = np.float32(to_via + onward[city]).view(np.int32)
                    bits[index, origin, city] = min(bits[index, origin, city], detour)

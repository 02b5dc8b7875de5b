"""CSGNet's chamfer distance between silhouettes, equal to OpenCV's without needing it.

Edges are those of `Canny(255 * image, 1, 3)`. On two-valued images both thresholds always pass, so
only Sobel's operator and the thinning remain. Distances are those of a 3 by 3 mask.
"""

import numpy as np
from numpy import int16, ndarray, uint64

from seqenvs.jit import kernel

BLANK = 16.0
"""The distance to or from an image that is all empty or all full."""

_SIDE, _ROW = 64, 66  # Images have a border of one pixel, and are flat.
STRAIGHT, DIAGONAL, _FAR = np.float32(0.955), np.float32(1.3693), np.float32(1e4)


@kernel
def _find_edges(words: ndarray, work: ndarray, edges: ndarray) -> int:
    """Mark the edges, and count them. `work` is int16 `[4, pixels]`, with a border of zeros."""
    image, across, down, strength = work[0], work[1], work[2], work[3]
    for row in range(_ROW):
        word = words[min(max(row - 1, 0), _SIDE - 1)]
        for column in range(_SIDE):
            image[uint64(row * _ROW + 1 + column)] = word >> column & 1
        image[row * _ROW], image[row * _ROW + _SIDE + 1] = word & 1, word >> 63 & 1
    for row in range(_SIDE):
        for column in range(_SIDE):
            top, middle, low = (
                uint64(row * _ROW + column),
                uint64((row + 1) * _ROW + column),
                uint64((row + 2) * _ROW + column),
            )
            one, two = uint64(1), uint64(2)
            falling, rising = image[low + two] - image[top], image[top + two] - image[low]
            dx = int16(falling + rising + 2 * (image[middle + two] - image[middle]))
            dy = int16(falling - rising + 2 * (image[low + one] - image[top + one]))
            across[middle + one], down[middle + one] = dx, dy
            strength[middle + one] = abs(dx) + abs(dy)
    found = 0
    for step in range(_SIDE * _ROW - 2):
        at, one, line = uint64(_ROW + 1 + step), uint64(1), uint64(_ROW)
        own, x, y = strength[at], abs(across[at]), abs(down[at])
        flat = (own > strength[at - one]) & (own >= strength[at + one])
        steep = (own > strength[at - line]) & (own >= strength[at + line])
        falls = (own > strength[at - line - one]) & (own > strength[at + line + one])
        rises = (own > strength[at - line + one]) & (own > strength[at + line - one])
        slanted = rises if (across[at] ^ down[at]) < 0 else falls
        # For slopes of at most 4, 2/5 and 5/2 divide as the tangents of 22.5 and 67.5 degrees do.
        edges[at] = flat if 5 * y < 2 * x else steep if 2 * y > 5 * x else slanted
        found += edges[at]
    return found


@kernel
def _measure(edges: ndarray, distances: ndarray) -> None:
    """Sweep down and then up, writing each pixel's distance to the nearest edge."""
    for pixel in range(len(edges)):
        distances[pixel] = 0 if edges[pixel] else _FAR
    line = np.empty(_SIDE, np.float32)
    for way in (1, -1):
        for step in range(_SIDE):
            start = _ROW * (1 + step if way == 1 else _SIDE - step) + 1
            for column in range(_SIDE):
                at, before = uint64(start + column), uint64(start + column - way * _ROW)
                slanted = min(distances[before - uint64(1)], distances[before + uint64(1)])
                line[column] = min(distances[at], distances[before] + STRAIGHT, slanted + DIAGONAL)
            nearest = _FAR
            for turn in range(_SIDE):
                column = turn if way == 1 else _SIDE - 1 - turn
                nearest = min(line[uint64(column)], nearest + STRAIGHT)
                distances[uint64(start + column)] = nearest


@kernel
def _mean_on(edges: ndarray, found: int, distances: ndarray) -> float:
    total = 0.0
    for at in range(len(edges)):
        if edges[at]:
            total += distances[at]
    return 255 * total / (255 * found + 1)


@kernel
def chamfers(words: ndarray, targets: ndarray, index: ndarray) -> ndarray:
    """Return the distance of each packed image to `targets[index]`. A sorted index is quickest."""
    pixels = _ROW * _ROW
    work, result = np.zeros((4, pixels), int16), np.full(len(words), BLANK)
    edges, distances = np.zeros((2, pixels), np.bool_), np.empty((2, pixels), np.float32)
    current, wanted = -1, 0
    for row in range(len(words)):
        found = _find_edges(words[row], work, edges[0]) if words[row].any() else 0
        if found and index[row] != current:
            current = index[row]
            wanted = _find_edges(targets[current], work, edges[1])
            _measure(edges[1], distances[1])
        if found and wanted:
            _measure(edges[0], distances[0])
            there = _mean_on(edges[0], found, distances[1])
            result[row] = (there + _mean_on(edges[1], wanted, distances[0])) / 2
    return result

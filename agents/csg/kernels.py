"""numba kernels for the sums over cells in `evidence.py`, which holds their plain twins."""

import numpy as np

from seqenvs.jit import vector_kernel

_ZERO, _ONE = np.float32(0), np.float32(1)


@vector_kernel
def move_sums(
    grid: np.ndarray, sharp: np.ndarray, stack: np.ndarray, out: np.ndarray, is_solid: bool
) -> None:
    """Fill `out[row, sum, move]`. Grids have three axes, of which an image's first is 1 long.

    They are first laid out flat with zeros between their lines, so that each sum is one loop.
    """
    nx, ny, nz = grid.shape[1:]
    line = nz + 1
    plane = (ny + 1) * line
    size, weight = nx * plane, np.float32(6 if is_solid else 4)
    target, surface, top, under, inside = np.zeros((5, size), np.float32)
    padded = np.zeros(size + 2 * plane, np.float32)
    shape = padded[plane : plane + size]
    a, b, c = padded[plane - 1 :], padded[plane + 1 :], padded[plane - line :]
    d, e, f = padded[plane + line :], padded, padded[2 * plane :]
    for row in range(len(grid)):
        for x in range(nx):
            for y in range(ny):
                for z in range(nz):
                    at = np.uint64(x * plane + y * line + z)
                    target[at], surface[at] = grid[row, x, y, z], sharp[row, x, y, z]
                    top[at], under[at] = stack[row, 0, x, y, z], stack[row, 1, x, y, z]
                    inside[at] = 1
        for move in range(5):
            for i in range(size):
                one, other = top[i], under[i]
                joined = (
                    max(one, other) if move == 2 else min(one if move == 3 else _ONE - one, other)
                )
                shape[i] = one if move == 0 else other if move == 1 else joined
            own = hit = agreement = energy = _ZERO
            for i in range(size):
                edge = inside[i] * (weight * shape[i] - a[i] - b[i] - c[i] - d[i] - e[i] - f[i])
                own += shape[i]
                hit += min(shape[i], target[i])
                agreement += edge * surface[i]
                energy += edge * edge
            out[row, 0, move], out[row, 1, move] = own, hit
            out[row, 2, move], out[row, 3, move] = agreement, energy


@vector_kernel
def outline_shares(
    picks: np.ndarray,
    grid: np.ndarray,
    shape: np.ndarray,
    out: np.ndarray,
    cells: np.ndarray,
    fills: np.ndarray,
) -> None:
    """Fill `out[row, share, pick]`, for flat grids and sorted picks."""
    count = cells.shape[1]
    target, current = np.empty(count, np.float32), np.empty(count, np.float32)
    for row in range(len(picks)):
        for place, pick in enumerate(picks[row]):
            if place and pick == picks[row, place - 1]:
                for share in range(out.shape[1]):
                    out[row, share, place] = out[row, share, place - 1]
                continue
            for i in range(count):
                cell = np.uint64(cells[pick, i])
                target[i], current[i] = grid[row, cell], shape[row, cell]
            filled = touched = full = held = alike = opposite = alike_wrong = opposite_wrong = _ZERO
            for i in range(count):
                there, here, fill = target[i], current[i], fills[pick, i]
                part = _ONE if fill * (_ONE - fill) > 0 else _ZERO
                same = part * max(_ONE - np.float32(32) * abs(there - fill), _ZERO)
                other = part * max(_ONE - np.float32(32) * abs(there - (_ONE - fill)), _ZERO)
                filled, held = filled + there, held + here
                touched, full = touched + np.ceil(there), full + np.floor(there)
                alike, opposite = alike + same, opposite + other
                alike_wrong += same if there != here else _ZERO
                opposite_wrong += other if there != here else _ZERO
            sums = filled, touched, full, held, alike, opposite, alike_wrong, opposite_wrong
            for share, total in enumerate(sums):
                out[row, share, place] = total / count


@vector_kernel
def edge_shares(
    picks: np.ndarray,
    shape: np.ndarray,
    far: np.ndarray,
    lacking: np.ndarray,
    out: np.ndarray,
    cells: np.ndarray,
) -> None:
    """Fill `out[row, share, pick]`, for flat images."""
    count = cells.shape[1]
    for row in range(len(picks)):
        for place, pick in enumerate(picks[row]):
            a = b = c = d = e = f = _ZERO
            for i in range(count):
                cell = np.uint64(cells[pick, i])
                here, cost, lack = shape[row, cell], far[row, cell], lacking[row, cell]
                on, rest = _ONE if cost == 0 else _ZERO, _ONE - here
                a, b, c = a + cost * here, b + cost * rest, c + lack * here
                d, e, f = d + lack * rest, e + on * here, f + on * rest
            for share, total in enumerate((a, b, c, d, e, f)):
                out[row, share, place] = total / count

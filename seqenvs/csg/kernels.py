"""The bit-packed executor. `language.py` describes code and words.

A stack is one flat array of grids. Each grid on it is valid only within a span of words and empty
outside, so a primitive costs its own extent. Positions are unsigned, which lets loops vectorise.

numba rebuilds a cached kernel only when its own file changes: after editing a helper here, edit
`generators.py`, `overlaps.py` and `annealing.py` too, which inline them.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy import ndarray, uint64

from seqenvs.csg.language import DIFFERENCE, FIRST_PRIMITIVE, INTERSECTION, UNION
from seqenvs.csg.prefix import NUMBERS, SIDE
from seqenvs.jit import kernel, lean_kernel

NOTHING, EVERYTHING = -1, -2
"""Instructions that stand in for a primitive, to ask what it decides."""


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """Count the set bits of an int64."""
    return types.int64(types.int64), lambda _, builder, __, words: builder.ctpop(words[0])


@lean_kernel
def fill(words: ndarray, low: int, high: int, value: int) -> None:
    for at in range(high - low):
        words[uint64(low + at)] = value


@lean_kernel
def draw_spelled(
    is_sphere: int, x: int, y: int, z: int, a: int, b: int, c: int, words: ndarray, base: int
) -> tuple[int, int]:
    """Write a `plad` primitive into the grid that begins at `base`, and return its span."""
    first, stop = max(x - a // 2, 0), min(x + a // 2 + 1, SIDE)
    left, right = max(y - b // 2, 0), min(y + b // 2 + 1, SIDE)
    box = (2 << min(z + c // 2, SIDE - 1)) - (1 << max(z - c // 2, 0))
    fill(words, base + first * SIDE, base + stop * SIDE, 0)
    for slab in range(first, stop):
        start = base + slab * SIDE
        if not is_sphere:
            fill(words, start + left, start + right, box)
            continue
        for row in range(left, right):
            room = c * c * ((a * b) ** 2 - (2 * (slab - x) * b) ** 2 - (2 * (row - y) * a) ** 2)
            reach = int(math.sqrt(max(room, 0) / (2 * a * b) ** 2))
            run = (2 << min(z + reach, SIDE - 1)) - (1 << max(z - reach, 0))
            words[uint64(start + row)] = run if room >= 0 else 0
    return first * SIDE, stop * SIDE


@lean_kernel
def draw(
    instruction: int, places: ndarray, stamps: ndarray, words: ndarray, base: int
) -> tuple[int, int]:
    """Do that for a primitive of any language."""
    number = instruction - FIRST_PRIMITIVE
    if len(places) == 0:
        centre, sizes = number // NUMBERS**3, number % NUMBERS**3
        x, y, z = centre // NUMBERS**2 % NUMBERS, centre // NUMBERS % NUMBERS, centre % NUMBERS
        a, b, c = sizes // NUMBERS**2, sizes // NUMBERS % NUMBERS, sizes % NUMBERS
        kind = centre // NUMBERS**3
        return draw_spelled(kind, x + 1, y + 1, z + 1, a + 1, b + 1, c + 1, words, base)
    row = uint64(number)
    stamp, start, length = places[row, 0], places[row, 1], places[row, 2]
    left, right = max(places[row, 3], 0) & 63, max(-places[row, 3], 0) & 63
    for at in range(length):
        words[uint64(base + start + at)] = stamps[uint64(stamp + at)] << left >> right
    return start, start + length


@lean_kernel
def combine(operator: int, stack: ndarray, spans: ndarray, under: int, size: int) -> None:
    """Apply an operator to grid number `under` and the next, leaving the result in the first."""
    low, high, other_low, other_high = (
        spans[under, 0],
        spans[under, 1],
        spans[under + 1, 0],
        spans[under + 1, 1],
    )
    base, first, stop = under * size, max(low, other_low), min(high, other_high)
    if operator == INTERSECTION:
        spans[under, 0], spans[under, 1] = first, max(first, stop)
    elif operator == UNION:
        first, stop = other_low, other_high
        fill(stack, base + first, base + low, 0)
        fill(stack, base + high, base + stop, 0)
        spans[under, 0], spans[under, 1] = min(low, first), max(high, stop)
    ours, theirs = base + first, base + size + first
    if operator != UNION:
        flip = -1 if operator == DIFFERENCE else 0
        for at in range(stop - first):
            stack[uint64(ours + at)] &= stack[uint64(theirs + at)] ^ flip
    else:
        for at in range(stop - first):
            stack[uint64(ours + at)] |= stack[uint64(theirs + at)]


@lean_kernel
def run(
    code: ndarray,
    row: int,
    places: ndarray,
    stamps: ndarray,
    stack: ndarray,
    spans: ndarray,
    size: int,
) -> int:
    """Run one row of code, and return the depth of its stack. A grid has `size` words."""
    depth = 0
    for column in range(code.shape[1]):
        instruction = code[row, column]
        if instruction == 0:
            break
        if instruction < 0:
            spans[depth, 0], spans[depth, 1] = 0, size * (instruction == EVERYTHING)
            fill(stack, depth * size, depth * size + spans[depth, 1], -1)
        elif instruction >= FIRST_PRIMITIVE:
            spans[depth, 0], spans[depth, 1] = draw(
                instruction, places, stamps, stack, depth * size
            )
        else:
            depth -= 2
            combine(instruction, stack, spans, depth, size)
        depth += 1
    return depth


@lean_kernel
def count(words: ndarray, base: int, other: ndarray, other_base: int, low: int, high: int) -> Any:
    """Count a grid's cells within a span, and those that it shares with another."""
    own = shared = 0
    for at in range(high - low):
        word = words[uint64(base + low + at)]
        own += popcount(word)
        shared += popcount(word & other[uint64(other_base + low + at)])
    return own, shared


@kernel
def new_stack(code: ndarray, size: int) -> tuple[ndarray, ndarray]:
    """Make room for any row of this code."""
    deepest = code.shape[1] // 2 + 1
    return np.empty(deepest * size, np.int64), np.empty((deepest, 2), np.int64)


@kernel
def ious(
    code: ndarray,
    places: ndarray,
    stamps: ndarray,
    targets: ndarray,
    volumes: ndarray,
    index: ndarray,
) -> ndarray:
    """Compare the top of each row's stack, if any, with the target that `index` names."""
    size, flat, scores = targets.shape[1], targets.reshape(-1), np.zeros(len(code))
    stack, spans = new_stack(code, size)
    for row in range(len(code)):
        top = run(code, row, places, stamps, stack, spans, size) - 1
        if top >= 0:
            own, shared = count(
                stack, top * size, flat, index[row] * size, spans[top, 0], spans[top, 1]
            )
            scores[row] = shared / max(own + volumes[index[row]] - shared, 1)
    return scores


@kernel
def grids(code: ndarray, places: ndarray, stamps: ndarray, size: int, levels: int) -> ndarray:
    """Return the words of the top `levels` grids of each row's stack, the top first."""
    out = np.zeros((len(code), levels, size), np.int64)
    stack, spans = new_stack(code, size)
    for row in range(len(code)):
        depth = run(code, row, places, stamps, stack, spans, size)
        for level in range(min(levels, depth)):
            grid = depth - 1 - level
            for at in range(spans[grid, 1] - spans[grid, 0]):
                word = spans[grid, 0] + at
                out[row, level, uint64(word)] = stack[uint64(grid * size + word)]
    return out


@lean_kernel
def _pool(
    words: ndarray,
    base: int,
    low: int,
    high: int,
    out: ndarray,
    start: int,
    sums: ndarray,
    dim: int,
    block: int,
) -> None:
    """Average blocks of 2 or 4 cells a side into zeroed `out`, adding many fields a word at once.

    The span must hold whole slabs of blocks. `sums` has two rows as long as the grid's side.
    """
    side, slabs = sums.shape[1], block if dim == 3 else 1
    cells, scale = side // block, np.float32(1 / (slabs * block * block))
    evens, field = 0x0F0F0F0F0F0F0F0F if block == 4 else 0x3333333333333333, (1 << 2 * block) - 1
    for first in range(low, high, slabs * side):
        for row in range(side):
            sums[0, row] = sums[1, row] = 0
        for slab in range(slabs):
            for row in range(side):
                word = words[uint64(base + first + slab * side + row)]
                word -= word >> 1 & 0x5555555555555555
                if block == 4:
                    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333)
                sums[0, row] += word & evens
                sums[1, row] += word >> block & evens
        for line in range(cells):
            even = odd = 0
            for row in range(block):
                even += sums[0, uint64(line * block + row)]
                odd += sums[1, uint64(line * block + row)]
            at = start + (first // (slabs * side) * cells + line) * cells
            for pair in range(cells // 2 if even | odd else 0):
                shift = 2 * block * pair & 63
                out[uint64(at + 2 * pair)] = np.float32(np.int32(even >> shift & field)) * scale
                out[uint64(at + 2 * pair + 1)] = np.float32(np.int32(odd >> shift & field)) * scale


@kernel
def pooled_grids(
    code: ndarray, places: ndarray, stamps: ndarray, side: int, dim: int, block: int, out: ndarray
) -> None:
    """Do `grids` and pool them, into float32 `[rows, levels, cells]`."""
    size, flat, sums = side ** (dim - 1), out.reshape(-1), np.empty((2, side), np.int64)
    stack, spans = new_stack(code, size)
    levels, cells, slab = out.shape[1], out.shape[2], side * block if dim == 3 else side
    for row in range(len(code)):
        fill(flat, row * levels * cells, (row + 1) * levels * cells, 0)
        depth = run(code, row, places, stamps, stack, spans, size)
        for level in range(min(levels, depth)):
            base, low, high = (
                (depth - 1 - level) * size,
                spans[depth - 1 - level, 0],
                spans[depth - 1 - level, 1],
            )
            first, stop = low // slab * slab, -(-high // slab) * slab
            fill(stack, base + first, base + low, 0)
            fill(stack, base + high, base + stop, 0)
            _pool(stack, base, first, stop, flat, (row * levels + level) * cells, sums, dim, block)


@kernel
def pooled_words(words: ndarray, side: int, dim: int, block: int, out: ndarray) -> None:
    """Pool `[grids, words]` into zeroed float32 `[grids, cells]`."""
    size, sums = words.shape[1], np.empty((2, side), np.int64)
    source, flat = words.reshape(-1), out.reshape(-1)
    for row in range(len(words)):
        _pool(source, row * size, 0, size, flat, row * out.shape[1], sums, dim, block)

"""Simulated annealing of `plad` chains, whose two billion primitives are too many to try."""

import math
from typing import Any

import numpy as np
from numpy import ndarray, uint64

from seqenvs.csg.generators import below
from seqenvs.csg.kernels import EVERYTHING, NOTHING, count, draw_spelled, grids, popcount
from seqenvs.csg.language import DIFFERENCE, FIRST_PRIMITIVE, INTERSECTION, UNION
from seqenvs.csg.prefix import NUMBERS, SIDE
from seqenvs.jit import kernel, lean_kernel, threaded_kernel

_SIZE = SIDE * SIDE
_NUDGES = 100  # Of one primitive, for each run of the whole chain.
_HOT, _COLD = 1e-3, 3e-4  # In IoU.
_CALM = 8  # Nudges are accepted at this much less heat than whole changes.


@kernel
def _code(links: ndarray) -> ndarray:
    """A link is an operator, whether it is a sphere, a centre and three sizes."""
    code = np.zeros((1, 2 * len(links) - 1), np.int32)
    for link in range(len(links)):
        digits = links[link, 1]
        for column in range(2, 8):
            digits = digits * NUMBERS + links[link, column] - 1
        code[0, 2 * link], code[0, max(2 * link - 1, 0)] = links[link, 0], FIRST_PRIMITIVE + digits
    return code


@lean_kernel
def _accepts(state: ndarray, gain: float, heat: float) -> bool:
    return gain >= 0 or (
        gain > -12 * heat and below(state, 1 << 30) < math.exp(gain / heat) * (1 << 30)
    )


@lean_kernel
def _nudge(state: ndarray, link: ndarray) -> None:
    """Move one face, stretch or shift along one axis, or change the kind."""
    move, axis = below(state, 16), below(state, 3)
    step = (1, -1, 1, -1, 1, -1, 2, -2, 4, -4)[below(state, 10)]
    if move == 0:
        link[1] = 1 - link[1]
    elif move < 8:
        link[2 + axis] += step if move % 2 else -step
        link[5 + axis] += 2 * step
    else:
        link[(2 if move < 11 else 5) + axis] += step
    for column in (2 + axis, 5 + axis):
        link[column] = min(max(link[column], 1), NUMBERS)


@kernel
def _tune(
    state: ndarray, links: ndarray, slot: int, target: ndarray, heat: float, fresh: bool
) -> Any:
    """Anneal one link in place; return the IoU. If `fresh`, begin on a cell that it can mend."""
    code, none = _code(links), np.zeros((0, 4), np.int64)
    both, at = np.concatenate((code, code)), max(2 * slot - 1, 0)
    both[0, at], both[1, at] = NOTHING, EVERYTHING
    results = grids(both, none, none.ravel(), _SIZE, 1)
    empty, full = results[0, 0], results[1, 0] & ((1 << SIDE) - 1)
    own, shared = count(empty, 0, target, 0, 0, _SIZE)
    sign = 1 if count(full, 0, target, 0, 0, _SIZE)[0] >= own else -1
    volume, region = count(target, 0, target, 0, 0, _SIZE)[0], empty ^ full
    scratch = np.empty(_SIZE, np.int64)
    link, trial, score = links[slot], links[slot].copy(), -1.0
    for _ in range(3000 if fresh else 0):
        word, bit = below(state, _SIZE), below(state, SIDE)
        trial[2], trial[3], trial[4] = max(word // SIDE, 1), max(word % SIDE, 1), max(bit, 1)
        if (region[word] & ~(full[word] ^ target[word])) >> bit & 1:
            break
    for _ in range(_NUDGES * (2 if fresh else 1)):
        kind, x, y, z, a, b, c = (
            trial[1],
            trial[2],
            trial[3],
            trial[4],
            trial[5],
            trial[6],
            trial[7],
        )
        low, high = draw_spelled(kind, x, y, z, a, b, c, scratch, 0)
        inside = hit = 0
        for number in range(high - low):
            cells = scratch[uint64(low + number)] & region[uint64(low + number)]
            inside += popcount(cells)
            hit += popcount(cells & target[uint64(low + number)])
        iou = (shared + sign * hit) / (own + sign * (inside - hit) + volume - shared)
        if _accepts(state, iou - score, heat):
            score = iou
            for column in range(8):
                link[column] = trial[column]
        for column in range(8):
            trial[column] = link[column]
        _nudge(state, trial)
    return score


@kernel
def _spare(state: ndarray, links: ndarray, target: ndarray) -> int:
    """Return whichever of three random links is missed the least."""
    code, none = _code(links), np.zeros((0, 4), np.int64)
    without, slots = np.concatenate((code, code, code)), np.empty(3, np.int64)
    for row in range(3):
        slot = slots[row] = below(state, len(links))
        is_cut = slot > 0 and links[slot, 0] == INTERSECTION
        without[row, max(2 * slot - 1, 0)] = EVERYTHING if is_cut else NOTHING
    results = grids(without, none, none.ravel(), _SIZE, 1)[:, 0]
    wrong = [count(result ^ target, 0, target, 0, 0, _SIZE)[0] for result in results]
    return slots[np.argmin(np.array(wrong))]


@kernel
def _renew(state: ndarray, link: ndarray, is_first: bool) -> None:
    """Draw an operator, a kind and sizes."""
    operator = (UNION, UNION, DIFFERENCE, DIFFERENCE, INTERSECTION)[below(state, 5)]
    link[0], link[1] = UNION if is_first else operator, below(state, 3) == 0
    for axis in range(3):
        is_large = link[0] == INTERSECTION or below(state, 4) == 0
        link[5 + axis] = NUMBERS if is_large else 2 + below(state, 8)


@kernel
def _split(state: ndarray, link: ndarray, other: ndarray) -> None:
    """Cut a link across an axis into itself and `other`, so that each part can go its own way."""
    other[:], axis = link, below(state, 3)
    half = link[5 + axis] // 2
    kept, way = below(state, half + 1), 2 * below(state, 2) - 1
    for part, reach, side in ((link, kept, way), (other, half - kept, -way)):
        part[2 + axis] = min(max(part[2 + axis] + side * (half - reach), 1), NUMBERS)
        part[5 + axis] = 2 * reach + 1


@kernel
def _propose(state: ndarray, links: ndarray, target: ndarray, heat: float) -> tuple[ndarray, float]:
    """Tune one link; or more often take one out, and put a new one in anywhere."""
    trial, slot = links.copy(), below(state, len(links))
    if below(state, 5) == 0:
        return trial, _tune(state, trial, slot, target, heat, False)
    old = _spare(state, links, target)
    for link in range(len(links) - 1):
        trial[link + (link >= slot)] = links[link + (link >= old)]
    splits = slot > 0 and trial[slot - 1, 0] != INTERSECTION and below(state, 3) == 0
    if splits:
        _split(state, trial[slot - 1], trial[slot])
        _tune(state, trial, slot - 1, target, heat, False)
    else:
        _renew(state, trial[slot], slot == 0)
    return trial, _tune(state, trial, slot, target, heat, not splits)


@threaded_kernel
def anneal(target: ndarray, primitives: int, rounds: int, chains: int, seed: int) -> ndarray:
    """Return the code of the best chain met in so many rounds, of about 50 microseconds each.

    A chain seldom leaves the outline that it finds first. So several begin, and the worse half is
    dropped at even intervals.
    """
    state = np.full(1, seed, uint64)
    links, scores = np.ones((chains, primitives, 8), np.int64), np.zeros(chains)
    best, record, stages = links[0].copy(), -1.0, int(math.log2(chains)) + 1
    for turn in range(rounds):
        stage, heat = turn * stages // rounds, _HOT * (_COLD / _HOT) ** (turn / rounds)
        if stage > (turn - 1) * stages // rounds:
            order = np.argsort(-scores[: chains >> max(stage - 1, 0)])
            links, scores = links[order], scores[order]
        chain = turn % (chains >> stage)
        trial, iou = _propose(state, links[chain], target, heat / _CALM)
        if _accepts(state, iou - scores[chain], heat):
            links[chain], scores[chain] = trial, iou
        if iou > record:
            best, record = trial, iou
        if record == 1:
            break
    for turn in range(4 * primitives):  # With no heat, a nudge never makes things worse.
        _tune(state, best, turn % primitives, target, 0.0, False)
    return _code(best)[0]

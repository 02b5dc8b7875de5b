"""numba kernels that sample whole tours from a `TallyDecoder`, and differentiate them.

A channel is a lane. Visiting a city takes its part out of every other's tally, so the work grows
as n^2 a tour. The float32 arrays are those of `tally.Tallies`:
    vectors: [instances, n, 27, 16]
    slopes: [instances, 3, features, 16]
    legs: [instances, features, n, n]
    pairs, nearness: [instances, n, n]
"""

import math
from typing import Any

import numpy as np

from seqenvs.jit import vector_kernel

from ..lanes import (
    CLOSED,
    LANES,
    add_to,
    exp,
    lane_helper,
    lane_max,
    lane_sum,
    load,
    maximum,
    splat,
    store,
    where_positive,
)
from .tally import AHEAD, AROUND, BASE, GIFT, HOME, LOGIT_LIMIT, RANK, READOUT

_SQUASHED, _LOGIT, _WEIGHT = range(
    3
)  # The rows of `scores`, which has a column for each city left.
_GOLDEN = np.float32((5**0.5 - 1) / 2)


@vector_kernel
def walk(
    vectors: np.ndarray,
    slopes: np.ndarray,
    legs: np.ndarray,
    pairs: np.ndarray,
    nearness: np.ndarray,
    uniforms: np.ndarray,
    tours: np.ndarray,
    log_probs: np.ndarray,
    entropies: np.ndarray,
) -> None:
    """Fill `tours`, `log_probs` and `entropies` (`[instances, rollouts, n]`) from step 1 on.

    `tours` holds the first cities. Negative `uniforms` choose greedily.
    """
    instances, rollouts, size = tours.shape
    tables, totals = np.empty((size, size, 2, LANES), np.float32), _by_city(size)
    tallies, shares, left = _by_city(size), _by_city(size), np.empty(size, np.uint32)
    scores = np.empty((3, size + LANES), np.float32)
    for index in range(instances):
        own = vectors[index], slopes[index], legs[index]
        logits = vectors[index], pairs[index], nearness[index]
        _tabulate(own, shares, tables, totals)
        for rollout in range(rollouts):
            here = np.uint32(tours[index, rollout, 0])
            _begin(own, totals, here, tallies, left)
            for step in range(1, size):
                count = size - step
                peak, total, mean = _score(logits, tables, here, tallies, left, count, scores)
                slot = _choose(scores, left, count, peak, total * uniforms[index, rollout, step])
                log_total = peak + math.log(total)
                log_probs[index, rollout, step] = scores[_LOGIT, slot] - log_total
                entropies[index, rollout, step] = log_total - mean
                here, left[slot] = left[slot], left[count - 1]
                tours[index, rollout, step] = here


@vector_kernel
def pull_back(
    vectors: np.ndarray,
    slopes: np.ndarray,
    legs: np.ndarray,
    pairs: np.ndarray,
    nearness: np.ndarray,
    tours: np.ndarray,
    log_probs: np.ndarray,
    upstream: np.ndarray,
    offsets: np.ndarray,
    d_vectors: np.ndarray,
    d_slopes: np.ndarray,
    d_pairs: np.ndarray,
    d_nearness: np.ndarray,
    grain: float,
) -> None:
    """Add the gradient of `sum(upstream * log_probs)` to the `d_` arrays, by walking again.

    A logit's gradient is the distance of its probability from 0, or from 1 if it was chosen. Most
    are tiny. Those below `grain` are rounded to it or to 0 at random, which keeps their mean and
    spares most of the work. `offsets` holds a uniform number for each rollout.
    """
    instances, rollouts, size = tours.shape
    tables, totals = np.empty((size, size, 2, LANES), np.float32), _by_city(size)
    tallies, shares, left = _by_city(size), _by_city(size), np.empty(size, np.uint32)
    scores, d_parts = np.empty((3, size + LANES), np.float32), np.empty_like(tables[:, :, 0])
    for index in range(instances):
        own, d_own = (
            (vectors[index], slopes[index], legs[index]),
            (d_vectors[index], d_slopes[index]),
        )
        logits = vectors[index], pairs[index], nearness[index]
        _tabulate(own, shares, tables, totals)
        d_parts.reshape(-1)[:] = 0
        for rollout in range(rollouts):
            here = start = np.uint32(tours[index, rollout, 0])
            _begin(own, totals, start, tallies, left)
            offset = np.float32(offsets[index, rollout])
            for step in range(1, size - 1):  # The last city is no choice.
                offset += _GOLDEN - np.floor(offset + _GOLDEN)
                least = np.float32(grain) * offset
                count, chosen = size - step, np.uint32(tours[index, rollout, step])
                credit = upstream[index, rollout, step]
                if credit == 0 or log_probs[index, rollout, step] > -least:
                    for slot in range(count):
                        _leave(tables, here, left[slot], tallies)
                else:
                    total = _score(logits, tables, here, tallies, left, count, scores)[1]
                    for slot in range(count):
                        city = left[slot]
                        miss = np.float32(city == chosen) - scores[_WEIGHT, slot] / total
                        if abs(miss) > least:
                            miss = np.float32(math.copysign(max(abs(miss), grain), miss))
                            d_inside = (
                                credit * miss * LOGIT_LIMIT * (1 - scores[_SQUASHED, slot] ** 2)
                            )
                            d_nearness[index, here, city] += credit * miss
                            d_pairs[index, here, city] += d_inside
                            inner = load(tallies, (city, 0)) + load(tables, (here, city, 1, 0))
                            d_inner = _read_back(own, d_own, start, here, city, inner, d_inside)
                            for other in range(count):
                                add_to(d_parts, (city, left[other], 0), d_inner)
                last = left[count - 1]
                for slot in range(count):
                    left[slot] = last if left[slot] == chosen else left[slot]
                here = chosen
        _parts_back(own, d_own, shares, d_parts)


@vector_kernel
def _by_city(size: int) -> np.ndarray:
    return np.empty((size, LANES), np.float32)


@lane_helper
def _match(vectors: Any, kind: int, row: int, column: int) -> Any:
    total = splat(0)
    for term in range(2 * RANK * kind, 2 * RANK * kind + RANK):
        total += load(vectors, (row, term, 0)) * load(vectors, (column, term + RANK, 0))
    return total


@lane_helper
def _match_back(
    vectors: Any, d_vectors: Any, kind: int, row: int, column: int, d_match: Any
) -> None:
    for term in range(2 * RANK * kind, 2 * RANK * kind + RANK):
        add_to(d_vectors, (row, term, 0), d_match * load(vectors, (column, term + RANK, 0)))
        add_to(d_vectors, (column, term + RANK, 0), d_match * load(vectors, (row, term, 0)))


@lane_helper
def _slope(own: Any, kind: int, row: int, column: int) -> Any:
    (_, slopes, legs), total = own, splat(0)
    for feature in range(len(legs)):
        total += load(slopes, (kind, feature, 0)) * legs[feature, row, column]
    return total


@lane_helper
def _slope_back(legs: Any, d_slopes: Any, kind: int, row: int, column: int, d_slope: Any) -> None:
    for feature in range(len(legs)):
        add_to(d_slopes, (kind, feature, 0), d_slope * legs[feature, row, column])


@lane_helper
def _share_out(own: Any, city: int, shares: Any) -> Any:
    """Write how much each other city weighs around this one; return 1 over the sum."""
    peak, total = splat(CLOSED), splat(0)
    for other in range(len(shares)):
        score = splat(CLOSED) if other == city else _slope(own, AROUND, city, other)
        store(shares, (other, 0), score)
        peak = maximum(peak, score)
    for other in range(len(shares)):
        weight = exp(load(shares, (other, 0)) - peak)
        store(shares, (other, 0), weight)
        total += weight
    return 1 / total


@vector_kernel
def _tabulate(own: Any, shares: Any, tables: Any, totals: Any) -> None:
    """In `tables[here, city]`, put `here`'s part of `city`'s tally, then the term of that leg."""
    vectors = own[0]
    for city in range(len(vectors)):
        scale, total = _share_out(own, city, shares), load(vectors, (city, BASE, 0))
        for other in range(len(vectors)):
            worth = _match(vectors, AROUND, city, other) + load(vectors, (other, GIFT, 0))
            part = load(shares, (other, 0)) * scale * worth
            total += part
            store(tables, (other, city, 0, 0), part)
            leg = _match(vectors, AHEAD, other, city) + _slope(own, AHEAD, other, city)
            store(tables, (other, city, 1, 0), leg)
        store(totals, (city, 0), total)


@vector_kernel
def _parts_back(own: Any, d_own: Any, shares: Any, d_parts: Any) -> None:
    (vectors, _, legs), (d_vectors, d_slopes) = own, d_own
    for city in range(len(vectors)):
        scale, mean = _share_out(own, city, shares), splat(0)
        for other in range(len(vectors)):
            d_worth = load(d_parts, (city, other, 0)) * load(shares, (other, 0)) * scale
            worth = _match(vectors, AROUND, city, other) + load(vectors, (other, GIFT, 0))
            _match_back(vectors, d_vectors, AROUND, city, other, d_worth)
            add_to(d_vectors, (other, GIFT, 0), d_worth)
            store(d_parts, (city, other, 0), d_worth * worth)
            mean += d_worth * worth
        for other in range(len(vectors)):
            d_score = load(d_parts, (city, other, 0)) - load(shares, (other, 0)) * scale * mean
            _slope_back(legs, d_slopes, AROUND, city, other, d_score)


@lane_helper
def _begin(own: Any, totals: Any, start: int, tallies: Any, left: Any) -> None:
    for city in range(len(left)):
        home = _match(own[0], HOME, city, start) + _slope(own, HOME, city, start)
        store(tallies, (city, 0), load(totals, (city, 0)) + home)
        left[city] = city
    left[start] = len(left) - 1


@lane_helper
def _leave(tables: Any, here: int, city: int, tallies: Any) -> Any:
    tally = load(tallies, (city, 0)) - load(tables, (here, city, 0, 0))
    store(tallies, (city, 0), tally)
    return tally


@lane_helper
def _score(
    logits: Any, tables: Any, here: int, tallies: Any, left: Any, count: int, scores: Any
) -> Any:
    """Update the tallies, fill `scores`; return the top logit, the weights' sum, the mean logit."""
    vectors, pairs, nearness = logits
    readout = load(vectors, (here, READOUT, 0))
    for slot in range(count):
        city = left[slot]
        inner = _leave(tables, here, city, tallies) + load(tables, (here, city, 1, 0))
        scores[_SQUASHED, slot] = lane_sum(maximum(inner, 0) * readout) + pairs[here, city]
        scores[_LOGIT, slot] = nearness[here, city]
    store(scores, (_SQUASHED, count), splat(0))
    store(scores, (_LOGIT, count), splat(CLOSED))
    highest, total, weighted = splat(CLOSED), splat(0), splat(0)
    for at in range(0, count, LANES):
        squashed = 1 - 2 / (1 + exp(2 * load(scores, (_SQUASHED, at))))
        logit = LOGIT_LIMIT * squashed + load(scores, (_LOGIT, at))
        store(scores, (_SQUASHED, at), squashed)
        store(scores, (_LOGIT, at), logit)
        highest = maximum(highest, logit)
    peak = lane_max(highest)
    for at in range(0, count, LANES):
        weight = exp(load(scores, (_LOGIT, at)) - peak)
        store(scores, (_WEIGHT, at), weight)
        total, weighted = total + weight, weighted + weight * load(scores, (_LOGIT, at))
    return peak, lane_sum(total), lane_sum(weighted) / lane_sum(total)


@lane_helper
def _choose(scores: Any, left: Any, count: int, peak: float, drawn: float) -> int:
    """Invert the weights' running sum, or if `drawn` is negative take the first likeliest city."""
    choice, below = 0, np.float32(0)
    if drawn < 0:
        for slot in range(count):
            if scores[_LOGIT, slot] == peak:
                is_better = scores[_LOGIT, choice] < peak or left[slot] < left[choice]
                choice = slot if is_better else choice
        return choice
    for slot in range(count):
        choice = slot if scores[_WEIGHT, slot] > 0 else choice
        below += scores[_WEIGHT, slot]
        if below > drawn:
            break
    return choice


@lane_helper
def _read_back(
    own: Any, d_own: Any, start: int, here: int, city: int, inner: Any, d_inside: float
) -> Any:
    """Pull one logit's gradient back to all but the parts of the tally, and return theirs."""
    (vectors, _, legs), (d_vectors, d_slopes) = own, d_own
    add_to(d_vectors, (here, READOUT, 0), maximum(inner, 0) * d_inside)
    d_inner = where_positive(inner, load(vectors, (here, READOUT, 0)) * d_inside)
    add_to(d_vectors, (city, BASE, 0), d_inner)
    _match_back(vectors, d_vectors, AHEAD, here, city, d_inner)
    _slope_back(legs, d_slopes, AHEAD, here, city, d_inner)
    _match_back(vectors, d_vectors, HOME, city, start, d_inner)
    _slope_back(legs, d_slopes, HOME, city, start, d_inner)
    return d_inner

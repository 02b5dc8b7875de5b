"""numba kernels that sample whole tours from a glimpse decoder's tables, and differentiate them.

They are the twin of `GlimpseDecoder.point` in a loop. Attention scores are the sum of two table
rows, and the logits are those weights times `votes`, which holds value . key for each head
and pair of cities. Visited cities are skipped. The work grows as heads * n^3 a tour.

With p the number of cities padded to whole lanes, the float32 tables are:
    first, current: [instances, heads, n + 1, p], where row 0 is "no city yet"
    votes: [instances, heads, n, p]
    pairs, nearness: [instances, n + 1, p]
"""

import math
from typing import Any

import numpy as np

from seqenvs.jit import vector_kernel

from ..lanes import CLOSED, LANES, add_to, exp, lane_helper, lane_sum, load, softmax, splat, store
from .glimpse import LOGIT_LIMIT


@lane_helper
def _attend(
    weights: np.ndarray, first: Any, current: Any, closed: Any, rollout: int, start: int, here: int
) -> None:
    """Write each head's attention over the unvisited cities into `weights`."""
    for head in range(len(weights)):
        for at in range(0, weights.shape[1], LANES):
            score = load(first, (head, start, at)) + load(current, (head, here, at))
            store(weights, (head, at), score + load(closed, (rollout, at)))
        softmax(weights, head)


@lane_helper
def _mix(
    shares: Any, row: int, table: Any, head: int, at: int, left: Any, rollout: int, count: int
) -> Any:
    """Sum 16 columns of the unvisited cities' rows of `table[head]`, weighted by `shares[row]`."""
    total = splat(0)
    for slot in range(count):
        city = left[rollout, slot]
        total += load(table, (head, city, at)) * shares[row, city]
    return total


@lane_helper
def _choose(logits: np.ndarray, left: np.ndarray, rollout: int, count: int, uniform: float) -> Any:
    """Invert the CDF of row 0, or if `uniform` is negative take the first largest of row 1."""
    city, below = left[rollout, 0], np.float32(0)
    for slot in range(count):
        other = left[rollout, slot]
        if uniform < 0:
            tied = logits[1, other] == logits[1, city]
            is_choice = other < city if tied else logits[1, other] > logits[1, city]
        else:
            is_choice = (below <= uniform) & (logits[0, other] > 0)
        city = other if is_choice else city
        below += logits[0, other]
    return city


@lane_helper
def _open_all(closed: np.ndarray, left: np.ndarray) -> None:
    for rollout in range(len(left)):
        for city in range(closed.shape[1]):
            closed[rollout, city] = 0 if city < left.shape[1] else CLOSED
        for city in range(left.shape[1]):
            left[rollout, city] = city


@lane_helper
def _visit(closed: np.ndarray, left: np.ndarray, rollout: int, city: int, count: int) -> None:
    closed[rollout, city] = CLOSED
    last = left[rollout, count - 1]
    for slot in range(count):
        left[rollout, slot] = last if left[rollout, slot] == city else left[rollout, slot]


@vector_kernel
def sample_tours(
    first: np.ndarray,
    current: np.ndarray,
    votes: np.ndarray,
    pairs: np.ndarray,
    nearness: np.ndarray,
    starts: np.ndarray,
    uniforms: np.ndarray,
    tours: np.ndarray,
    log_probs: np.ndarray,
    entropies: np.ndarray,
    tape: np.ndarray,
) -> None:
    """Fill `tours`, `log_probs` and `entropies`, all `[instances, rollouts, n]`.

    Negative `uniforms` choose greedily. `starts` (`[instances, rollouts]`) forces first cities,
    except where it is negative. `tape` (`[instances, n, rollouts, 2, p]`) keeps each step's
    probabilities and tanh for `pull_back`; it may be empty.
    """
    instances, rollouts, size = tours.shape
    heads, padded = votes.shape[1], votes.shape[3]
    weights, logits = np.empty((heads, padded), np.float32), np.empty((2, padded), np.float32)
    closed, left = np.empty((rollouts, padded), np.float32), np.empty((rollouts, size), np.uint32)
    for index in range(instances):
        tour, own_first, own_current, own_votes = (
            tours[index],
            first[index],
            current[index],
            votes[index],
        )
        _open_all(closed, left)
        # Rollouts advance together, which keeps the length of every inner loop predictable.
        for step in range(size):
            count = size - step
            for rollout in range(rollouts):
                start = tour[rollout, 0] + 1 if step else 0
                here = tour[rollout, step - 1] + 1 if step else 0
                _attend(weights, own_first, own_current, closed, rollout, start, here)
                for at in range(0, padded, LANES):
                    vote = load(pairs, (index, here, at))
                    for head in range(heads):
                        vote += _mix(weights, head, own_votes, head, at, left, rollout, count)
                    squashed = 1 - 2 / (1 + exp(2 * vote))
                    if tape.size:
                        store(tape, (index, step, rollout, 1, at), squashed)
                    logit = LOGIT_LIMIT * squashed + load(nearness, (index, here, at))
                    store(logits, (0, at), logit + load(closed, (rollout, at)))
                    store(logits, (1, at), logit)
                peak, share = softmax(logits, 0)
                log_total, mean_logit = peak - math.log(share), splat(0)
                for at in range(0, padded, LANES):
                    if tape.size:
                        store(tape, (index, step, rollout, 0, at), load(logits, (0, at)))
                    mean_logit += load(logits, (0, at)) * load(logits, (1, at))
                city = _choose(logits, left, rollout, count, uniforms[index, rollout, step])
                if step == 0 and starts[index, rollout] >= 0:
                    city = np.uint32(starts[index, rollout])
                tour[rollout, step] = city
                log_probs[index, rollout, step] = logits[1, city] - log_total
                entropies[index, rollout, step] = log_total - lane_sum(mean_logit)
                _visit(closed, left, rollout, city, count)


@vector_kernel
def pull_back(
    first: np.ndarray,
    current: np.ndarray,
    votes_transposed: np.ndarray,
    tours: np.ndarray,
    tape: np.ndarray,
    upstream: np.ndarray,
    d_first: np.ndarray,
    d_current: np.ndarray,
    d_votes: np.ndarray,
    d_pairs: np.ndarray,
    d_nearness: np.ndarray,
) -> None:
    """Add the gradient of `sum(upstream * log_probs)` to the five `d_` tables."""
    instances, rollouts, size = tours.shape
    heads, padded = d_votes.shape[1], d_votes.shape[3]
    weights, d_weights = np.empty((heads, padded), np.float32), np.empty(padded, np.float32)
    d_vote, is_city = np.empty((1, padded), np.float32), np.eye(padded, dtype=np.float32)
    closed, left = np.empty((rollouts, padded), np.float32), np.empty((rollouts, size), np.uint32)
    for index in range(instances):
        tour, own_first, own_current = tours[index], first[index], current[index]
        own_votes = votes_transposed[index]
        _open_all(closed, left)
        for step in range(size - 1):  # The last city is no choice.
            count = size - step
            for rollout in range(rollouts):
                start = tour[rollout, 0] + 1 if step else 0
                here = tour[rollout, step - 1] + 1 if step else 0
                city, credit = tour[rollout, step], upstream[index, rollout, step]
                if credit != 0:
                    _attend(weights, own_first, own_current, closed, rollout, start, here)
                    for at in range(0, padded, LANES):
                        chances = load(tape, (index, step, rollout, 0, at))
                        squashed = load(tape, (index, step, rollout, 1, at))
                        d_logit = credit * (load(is_city, (city, at)) - chances)
                        d_inside = d_logit * LOGIT_LIMIT * (1 - squashed * squashed)
                        add_to(d_nearness, (index, here, at), d_logit)
                        add_to(d_pairs, (index, here, at), d_inside)
                        store(d_vote, (0, at), d_inside)
                        for head in range(heads):
                            for slot in range(count):
                                voter = left[rollout, slot]
                                add_to(
                                    d_votes,
                                    (index, head, voter, at),
                                    d_inside * weights[head, voter],
                                )
                    for head in range(heads):
                        weighted = splat(0)
                        for at in range(0, padded, LANES):
                            d_weight = _mix(d_vote, 0, own_votes, head, at, left, rollout, count)
                            store(d_weights, (at,), d_weight)
                            weighted += d_weight * load(weights, (head, at))
                        mean = lane_sum(weighted)
                        for at in range(0, padded, LANES):
                            d_score = load(weights, (head, at)) * (load(d_weights, (at,)) - mean)
                            add_to(d_first, (index, head, start, at), d_score)
                            add_to(d_current, (index, head, here, at), d_score)
                _visit(closed, left, rollout, city, count)

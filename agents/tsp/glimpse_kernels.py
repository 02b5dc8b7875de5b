"""numba kernels that sample whole tours from a glimpse decoder's tables, and differentiate them.

They are the twin of `GlimpseDecoder.point` in a loop. Sampling multiplies matrices with a row for
each rollout, and the gradient ones with a row for each step.

With p the number of cities and d the size of a head, both padded to whole lanes, the float32
tables are:
    first, current: [instances, n + 1, heads, p], where row 0 is "no city yet"
    values: [instances, n, heads * d]
    keys: [instances, heads * d, p]
    pairs, nearness: [instances, n + 1, p]
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from seqenvs.jit import vector_kernel

from ..lanes import CLOSED, LANES, add_to, exp, lane_helper, lane_sum, load, softmax, splat, store
from ..matmul import multiply
from .glimpse import LOGIT_LIMIT


@vector_kernel
def sample_tours(
    first: np.ndarray,
    current: np.ndarray,
    values: np.ndarray,
    keys: np.ndarray,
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
    except where it is negative. `tape` (`[instances, rollouts, n, 2, p]`) keeps each step's
    probabilities and tanh for `pull_back`; it may be empty.
    """
    instances, rollouts, size = tours.shape
    heads, padded = first.shape[2:]
    weights = np.empty((heads, rollouts, padded), np.float32)
    glimpses, logits = _matrix(rollouts, values.shape[2]), _matrix(2, padded)
    closed, votes = _matrix(rollouts, padded), _matrix(rollouts, padded)
    for index in range(instances):
        tour, tables = tours[index], (first[index], current[index])
        for rollout in range(rollouts):
            _open_all(closed, rollout, size)
        for step in range(size):
            for rollout in range(rollouts):
                _attend(tables, _ends(tour, rollout, step), closed, rollout, weights, rollout)
            _glimpse(weights, values[index], glimpses)
            multiply(glimpses, keys[index], votes, False)
            for rollout in range(rollouts):
                here = _ends(tour, rollout, step)[1]
                for at in range(0, padded, LANES):
                    vote = load(votes, (rollout, at)) + load(pairs, (index, here, at))
                    squashed = 1 - 2 / (1 + exp(2 * vote))
                    if tape.size:
                        store(tape, (index, rollout, step, 1, at), squashed)
                    logit = LOGIT_LIMIT * squashed + load(nearness, (index, here, at))
                    store(logits, (0, at), logit + load(closed, (rollout, at)))
                    store(logits, (1, at), logit + load(closed, (rollout, at)))
                peak, share = softmax(logits, 0)
                log_total, mean_logit = peak - math.log(share), splat(0)
                for at in range(0, padded, LANES):
                    if tape.size:
                        store(tape, (index, rollout, step, 0, at), load(logits, (0, at)))
                    mean_logit += load(logits, (0, at)) * load(logits, (1, at))
                city = _choose(logits, closed, rollout, peak, uniforms[index, rollout, step])
                if step == 0 and starts[index, rollout] >= 0:
                    city = starts[index, rollout]
                tour[rollout, step], closed[rollout, city] = city, CLOSED
                log_probs[index, rollout, step] = logits[1, city] - log_total
                entropies[index, rollout, step] = log_total - lane_sum(mean_logit)


@vector_kernel
def pull_back(
    first: np.ndarray,
    current: np.ndarray,
    values: np.ndarray,
    values_turned: np.ndarray,
    keys_turned: np.ndarray,
    tours: np.ndarray,
    tape: np.ndarray,
    upstream: np.ndarray,
    d_first: np.ndarray,
    d_current: np.ndarray,
    d_values: np.ndarray,
    d_keys: np.ndarray,
    d_pairs: np.ndarray,
    d_nearness: np.ndarray,
) -> None:
    """Add the gradient of `sum(upstream * log_probs)` to the `d_` tables.

    The turned values are laid out as keys are, and the turned keys as values.
    """
    instances, rollouts, size = tours.shape
    (heads, padded), width = first.shape[2:], values.shape[2]
    steps, span = size - 1, width // heads  # The last city is no choice.
    weights, closed = np.empty((heads, steps, padded), np.float32), _matrix(1, padded)
    glimpses, d_glimpses = _matrix(steps, width), _matrix(steps, width)
    d_votes, d_weights = _matrix(steps, padded), _matrix(steps, padded)
    is_city = np.eye(padded, dtype=np.float32)
    for index in range(instances):
        tour, tables = tours[index], (first[index], current[index])
        for rollout in range(rollouts):
            _open_all(closed, 0, size)
            for step in range(steps):
                ends, city = _ends(tour, rollout, step), tour[rollout, step]
                _attend(tables, ends, closed, 0, weights, step)
                closed[0, city] = CLOSED
                for at in range(0, padded, LANES):
                    miss = load(is_city, (city, at)) - load(tape, (index, rollout, step, 0, at))
                    d_logit = upstream[index, rollout, step] * miss
                    squashed = load(tape, (index, rollout, step, 1, at))
                    d_vote = d_logit * LOGIT_LIMIT * (1 - squashed * squashed)
                    add_to(d_nearness, (index, ends[1], at), d_logit)
                    add_to(d_pairs, (index, ends[1], at), d_vote)
                    store(d_votes, (step, at), d_vote)
            _glimpse(weights, values[index], glimpses)
            multiply(glimpses.T, d_votes, d_keys[index], True)
            multiply(d_votes[:, :size], keys_turned[index], d_glimpses, False)
            for head in range(heads):
                low, high, own = head * span, (head + 1) * span, weights[head]
                multiply(own[:, :size].T, d_glimpses[:, low:high], d_values[index, :, low:], True)
                multiply(d_glimpses[:, low:high], values_turned[index, low:high], d_weights, False)
                for step in range(steps):
                    (start, here), weighted = _ends(tour, rollout, step), splat(0)
                    for at in range(0, padded, LANES):
                        weighted += load(own, (step, at)) * load(d_weights, (step, at))
                    mean = lane_sum(weighted)
                    for at in range(0, padded, LANES):
                        d_score = load(own, (step, at)) * (load(d_weights, (step, at)) - mean)
                        add_to(d_first, (index, start, head, at), d_score)
                        add_to(d_current, (index, here, head, at), d_score)


@register_jitable
def _matrix(rows: int, columns: int) -> np.ndarray:
    return np.empty((rows, columns), np.float32)


@lane_helper
def _ends(tour: Any, rollout: int, step: int) -> Any:
    """Return the table rows of the first and the current city."""
    return (tour[rollout, 0] + 1, tour[rollout, step - 1] + 1) if step else (0, 0)


@lane_helper
def _open_all(closed: Any, row: int, size: int) -> None:
    for city in range(closed.shape[1]):
        closed[row, city] = 0 if city < size else CLOSED


@lane_helper
def _attend(tables: Any, ends: Any, closed: Any, mask: int, weights: Any, row: int) -> None:
    """Write each head's attention over the unvisited cities into this row of `weights`."""
    (first, current), (start, here) = tables, ends
    for head in range(len(weights)):
        for at in range(0, weights.shape[2], LANES):
            score = load(first, (start, head, at)) + load(current, (here, head, at))
            store(weights, (head, row, at), score + load(closed, (mask, at)))
    for head in range(len(weights)):
        softmax(weights[head], row)


@register_jitable
def _glimpse(weights: Any, values: Any, glimpses: Any) -> None:
    span = values.shape[1] // len(weights)
    for head in range(len(weights)):
        own = values[:, head * span : (head + 1) * span]
        multiply(weights[head, :, : len(values)], own, glimpses[:, head * span :], False)


@lane_helper
def _choose(logits: Any, closed: Any, rollout: int, peak: float, uniform: float) -> int:
    """Invert the CDF of row 0, or if `uniform` is negative take the first largest of row 1."""
    choice, below = -1, np.float32(0)
    for city in range(logits.shape[1]):
        if closed[rollout, city] == 0 and (choice < 0 or logits[0, city] > 0):
            choice, below = city, below + logits[0, city]
            if logits[1, city] == peak if uniform < 0 else below > uniform:
                break
    return choice

"""numba kernels for the costly parts of text: the output layer, and scoring many completions.

Their callers lay out the arguments, and hold the plain twins.
A panel is 16 rows side by side, one a lane. An int32 "pair" holds two neighbouring int16.
"""

from typing import Any

import numpy as np

from seqenvs.jit import vector_kernel

from ..lanes import (
    LANES,
    as_floats,
    dot_pairs,
    exp,
    lane_helper,
    lane_max,
    lane_sum,
    load,
    maximum,
    splat,
    splat_int,
    store,
    to_floats,
)

BLOCK = 4 * LANES
OCTAVE = 2**23  # The step in a float32's bits that doubles it.

_LOWEST = np.float32(-1e30)
_ATTEMPTS = 30
_PANELS_IN_CACHE = 4


@lane_helper
def _four_columns(pairs: Any, panel: int, weights: Any, bias: Any, column: int) -> Any:
    """Multiply a panel of `[panels, pairs, 16]` by four columns of `[columns / 16, pairs, 16]`."""
    group, lane = np.uint64(column // LANES), np.uint64(column % LANES)
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    a, b = splat_int(bias[column]), splat_int(bias[column + 1])
    c, d = splat_int(bias[column + 2]), splat_int(bias[column + 3])
    for pair in range(np.uint64(pairs.shape[1])):
        inputs = load(pairs, (panel, pair, 0))
        a = dot_pairs(a, inputs, weights[group, pair, lane])
        b = dot_pairs(b, inputs, weights[group, pair, lane + one])
        c = dot_pairs(c, inputs, weights[group, pair, lane + two])
        d = dot_pairs(d, inputs, weights[group, pair, lane + three])
    return a, b, c, d


@lane_helper
def _uniform(key: Any, counter: int) -> float:
    bits = key + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)  # SplitMix64
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@lane_helper
def _search(running: Any, lane: int, share: float) -> int:
    """Find where a column of running sums first exceeds this share of its last."""
    target, low, size = share * running[len(running) - 1, lane], 0, len(running)
    while size > 1:
        half = size // 2
        low += half * (running[low + half - 1, lane] <= target)
        size -= half
    return low


@vector_kernel
def draw_tokens(
    pairs: np.ndarray,
    hidden: np.ndarray,
    slack: np.ndarray,
    keys: np.ndarray,
    tokens: np.ndarray,
    rough_weights: np.ndarray,
    rough_bias: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
) -> None:
    """Fill `tokens` `[panels, 16, draws]` from 2^(hidden . weights + bias), or with -1 on failure.

    The rough logits are integers that, read as float32, are a little above that power of two
    (Schraudolph, 1999). Tokens are proposed from those, and accepted by their true value, so the
    draws are exact. `slack` bounds a row's rounding error, and is negative to skip the row.
    """
    running = np.empty((len(rough_bias) // BLOCK, LANES), np.float32)
    rough, within = np.empty(BLOCK, np.float32), np.empty((BLOCK, 1))
    for panel in range(len(pairs)):
        total = splat(0)
        for block in range(len(running)):
            part = splat(0)
            for column in range(block * BLOCK, (block + 1) * BLOCK, 4):
                a, b, c, d = _four_columns(pairs, panel, rough_weights, rough_bias, column)
                part += (as_floats(a) + as_floats(b)) + (as_floats(c) + as_floats(d))
            total += part
            store(running, (block, 0), total)
        for lane in range(LANES):
            key, used = keys[panel, lane], 0
            for draw in range(tokens.shape[2]):
                tokens[panel, lane, draw] = -1
                for _ in range(_ATTEMPTS if slack[panel, lane] >= 0 else 0):
                    used += 3
                    first = BLOCK * _search(running, lane, _uniform(key, used))
                    for at in range(0, BLOCK, LANES):
                        logits = load(rough_bias, (first + at,))
                        for pair in range(np.uint64(pairs.shape[1])):
                            columns = load(rough_weights, ((first + at) // LANES, pair, 0))
                            logits = dot_pairs(logits, columns, pairs[panel, pair, lane])
                        store(rough, (at,), as_floats(logits))
                    so_far = 0.0
                    for at in range(BLOCK):
                        so_far += rough[at]
                        within[at, 0] = so_far
                    at = _search(within, 0, _uniform(key, used + 1))
                    token = np.uint64(first + at)
                    logit = bias[token] - slack[panel, lane]
                    for unit in range(np.uint64(hidden.shape[2])):
                        logit += hidden[panel, lane, unit] * weights[token, unit]
                    if _uniform(key, used + 2) * rough[at] < np.exp2(logit):
                        tokens[panel, lane, draw] = token
                        break


@vector_kernel
def exponentiate(
    logits: np.ndarray, targets: np.ndarray, kinds: np.ndarray, out: np.ndarray, biases: np.ndarray
) -> None:
    """Add row `kinds[i]` of `biases` to row i of the logits, and turn it into softmax weights.

    The columns of `out` get the target's log-probability, the entropy and the weights' sum.
    """
    for row in range(len(logits)):
        highest, kind = splat(_LOWEST), kinds[row]
        for at in range(0, logits.shape[1], LANES):
            highest = maximum(highest, load(logits, (row, at)) + load(biases, (kind, at)))
        peak = lane_max(highest)
        chosen = logits[row, targets[row]] + biases[kind, targets[row]] - peak
        total, moment = splat(0), splat(0)
        for at in range(0, logits.shape[1], LANES):
            shifted = load(logits, (row, at)) + load(biases, (kind, at)) - peak
            weight = exp(shifted)
            store(logits, (row, at), weight)
            total, moment = total + weight, moment + weight * shifted
        out[row, 2] = lane_sum(total)
        out[row, 0] = chosen - np.log(out[row, 2])
        out[row, 1] = np.log(out[row, 2]) - lane_sum(moment) / out[row, 2]


@lane_helper
def _sigmoid(logits: Any) -> Any:
    return 1 / (exp(logits * -1) + 1)


@vector_kernel
def lstm_step(
    gates: np.ndarray, cell: np.ndarray, hidden: np.ndarray, new_cell: np.ndarray
) -> None:
    """Apply an LSTM's four gates, in torch's order. The width must be whole lanes."""
    width = cell.shape[1]
    for row in range(len(cell)):
        for at in range(0, width, LANES):
            news = _sigmoid(load(gates, (row, at + 2 * width)) * 2) * 2 - 1  # tanh
            kept = _sigmoid(load(gates, (row, at + width))) * load(cell, (row, at))
            both = kept + _sigmoid(load(gates, (row, at))) * news
            store(new_cell, (row, at), both)
            shown = _sigmoid(load(gates, (row, at + 3 * width)))
            store(hidden, (row, at), shown * (_sigmoid(both * 2) * 2 - 1))


@vector_kernel
def peak_responses(
    tokens: np.ndarray, lengths: np.ndarray, peaks: np.ndarray, table: np.ndarray, first: int
) -> None:
    """Write the highest responses of 32 filters into `peaks` `[rows, filters]`, from `first` on.

    `table` `[tokens, width, 32]` holds what each token adds at each place in a window.
    """
    width = table.shape[1]
    for row in range(len(tokens)):
        left, right = splat(_LOWEST), splat(_LOWEST)
        for start in range(max(lengths[row] - width, 0) + 1):
            a, b = splat(0), splat(0)
            for place in range(width):
                token = tokens[row, np.uint64(start + place)]
                a, b = a + load(table, (token, place, 0)), b + load(table, (token, place, LANES))
            left, right = maximum(left, a), maximum(right, b)
        store(peaks, (row, first), left)
        store(peaks, (row, first + LANES), right)


@vector_kernel
def highway_logits(
    pairs: np.ndarray,
    features: np.ndarray,
    logits: np.ndarray,
    weights: np.ndarray,
    scale: float,
    bias: np.ndarray,
    output: np.ndarray,
) -> None:
    """Add to `logits` `[panels, 16]` the output layer's view of the highway layer.

    Columns 2j and 2j + 1 of `weights` give feature j's new value and its gate, times 1 / `scale`.
    """
    nothing = np.zeros(len(bias), np.int32)
    for first in range(0, len(pairs), _PANELS_IN_CACHE):
        for unit in range(0, len(output), 2):
            for panel in range(first, min(first + _PANELS_IN_CACHE, len(pairs))):
                a, b, c, d = _four_columns(pairs, panel, weights, nothing, 2 * unit)
                total = load(logits, (panel, 0))
                for at, new, gate in ((unit, a, b), (unit + 1, c, d)):
                    old = load(features, (panel, at, 0))
                    change = maximum(to_floats(new) * scale + bias[2 * at], splat(0)) - old
                    odds_against = exp(to_floats(gate) * -scale - bias[2 * at + 1])
                    total += (old + change / (odds_against + 1)) * output[at]
                store(logits, (panel, 0), total)

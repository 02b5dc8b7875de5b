"""numba kernels for one `EncoderLayer` and its gradient. Each thread takes whole instances.

With p the number of cities padded to whole lanes, the float32 arrays are:
    cities: [instances, n, width]
    legs: [instances, features, n, p]
    weights: the layer's parameters end to end, in the order that `_unpack` reads
The forward kernel fills these for the backward one:
    unit_1, unit_2: each norm's result before its gain and shift
    scales: [instances, 2, max(n, width)], what each norm divided by, inverted
    read_1, read_2: the inputs of the attention and of the MLP
    qkv, attention ([instances, heads, n, p]), mixed, hidden: what lies between
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from seqenvs.jit import vector_kernel

from ..lanes import (
    CLOSED,
    LANES,
    add_to,
    lane_helper,
    lane_sum,
    load,
    maximum,
    softmax,
    splat,
    store,
    where_positive,
)
from ..matmul import multiply

_EPSILON = np.float32(1e-5)
_part = register_jitable(error_model="numpy", fastmath={"reassoc", "contract", "nsz", "arcp"})


@vector_kernel
def forward(
    cities: np.ndarray,
    legs: np.ndarray,
    out: np.ndarray,
    unit_1: np.ndarray,
    unit_2: np.ndarray,
    scales: np.ndarray,
    read_1: np.ndarray,
    read_2: np.ndarray,
    qkv: np.ndarray,
    attention: np.ndarray,
    mixed: np.ndarray,
    hidden: np.ndarray,
    weights: np.ndarray,
    norm_first: bool,
) -> None:
    """Fill `out`. Layer norms come before each block if `norm_first`, else instance norms after."""
    to_qkv, to_out, up, down, norm_1, norm_2, slopes = _unpack(weights, cities, hidden)
    if norm_first:
        _layer_norm(cities, norm_1, scales[:, 0], unit_1, read_1)
    else:
        _copy(cities, read_1)
    _linear(read_1, to_qkv, qkv)
    _attend(qkv, legs, slopes, attention, mixed)
    _linear(mixed, to_out, out)
    _add(cities, out)
    if norm_first:
        _layer_norm(out, norm_2, scales[:, 1], unit_2, read_2)
    else:
        _instance_norm(out, norm_1, scales[:, 0], unit_1, read_2)
        _copy(read_2, out)
    _linear(read_2, up, hidden)
    flat = hidden.reshape(-1)
    for at in range(0, len(flat), LANES):
        store(flat, (at,), maximum(load(flat, (at,)), 0))
    change = np.empty_like(out)
    _linear(hidden, down, change)
    _add(change, out)
    if not norm_first:
        _instance_norm(out, norm_2, scales[:, 1], unit_2, out)


@vector_kernel
def backward(
    d_cities: np.ndarray,
    legs: np.ndarray,
    unit_1: np.ndarray,
    unit_2: np.ndarray,
    scales: np.ndarray,
    read_1: np.ndarray,
    read_2: np.ndarray,
    qkv: np.ndarray,
    attention: np.ndarray,
    mixed: np.ndarray,
    hidden: np.ndarray,
    weights: np.ndarray,
    norm_first: bool,
    d_weights: np.ndarray,
) -> None:
    """Turn `d_cities` from the output's gradient into the input's, and add to `d_weights`."""
    to_qkv, to_out, up, down, norm_1, norm_2, _ = _unpack(weights, d_cities, hidden)
    d_to_qkv, d_to_out, d_up, d_down, d_norm_1, d_norm_2, d_slopes = _unpack(
        d_weights, d_cities, hidden
    )
    d_hidden, d_qkv, d_read = np.empty_like(hidden), np.empty_like(qkv), np.empty_like(d_cities)
    if not norm_first:
        _instance_norm_back(d_cities, norm_2, scales[:, 1], unit_2, d_norm_2)
    _linear_back(d_cities, hidden, down, d_down, d_hidden)
    flat, d_flat = hidden.reshape(-1), d_hidden.reshape(-1)
    for at in range(0, len(flat), LANES):
        store(d_flat, (at,), where_positive(load(flat, (at,)), load(d_flat, (at,))))
    _linear_back(d_hidden, read_2, up, d_up, d_read)
    if norm_first:
        _layer_norm_back(d_read, norm_2, scales[:, 1], unit_2, d_norm_2)
    _add(d_read, d_cities)
    if not norm_first:
        _instance_norm_back(d_cities, norm_1, scales[:, 0], unit_1, d_norm_1)
    _linear_back(d_cities, mixed, to_out, d_to_out, d_read)
    _attend_back(d_read, qkv, legs, attention, d_slopes, d_qkv)
    _linear_back(d_qkv, read_1, to_qkv, d_to_qkv, d_read)
    if norm_first:
        _layer_norm_back(d_read, norm_1, scales[:, 0], unit_1, d_norm_1)
    _add(d_read, d_cities)


@_part
def _unpack(weights: Any, cities: Any, hidden: Any) -> Any:
    """View four linear layers and two norms, each as a matrix and a vector, and then the slopes."""
    width, inner = cities.shape[2], hidden.shape[2]
    to_qkv, rest = _take(weights, 3 * width, width)
    to_out, rest = _take(rest, width, width)
    up, rest = _take(rest, inner, width)
    down, rest = _take(rest, width, inner)
    norm_1, norm_2 = rest[: 2 * width], rest[2 * width : 4 * width]
    return to_qkv, to_out, up, down, norm_1, norm_2, rest[4 * width :]


@_part
def _take(weights: Any, rows: int, columns: int) -> Any:
    end = rows * columns
    return (weights[:end].reshape(rows, columns), weights[end : end + rows]), weights[end + rows :]


@_part
def _rows(cities: Any) -> Any:
    return cities.reshape(-1, cities.shape[2])


@_part
def _copy(source: Any, target: Any) -> None:
    flat, into = source.reshape(-1), target.reshape(-1)
    for at in range(0, len(flat), LANES):
        store(into, (at,), load(flat, (at,)))


@_part
def _add(source: Any, target: Any) -> None:
    flat, into = source.reshape(-1), target.reshape(-1)
    for at in range(0, len(flat), LANES):
        add_to(into, (at,), load(flat, (at,)))


@_part
def _linear(inputs: Any, layer: Any, outputs: Any) -> None:
    (matrix, bias), rows = layer, _rows(outputs)
    for row in range(len(rows)):
        for at in range(0, len(bias), LANES):
            store(rows, (row, at), load(bias, (at,)))
    multiply(_rows(inputs), matrix.T, rows, True)


@_part
def _linear_back(d_outputs: Any, inputs: Any, layer: Any, d_layer: Any, d_inputs: Any) -> None:
    (d_matrix, d_bias), rows = d_layer, _rows(d_outputs)
    for row in range(len(rows)):
        for at in range(0, len(d_bias), LANES):
            add_to(d_bias, (at,), load(rows, (row, at)))
    multiply(rows.T, _rows(inputs), d_matrix, True)
    multiply(rows, layer[0], _rows(d_inputs), False)


@_part
def _attend(qkv: Any, legs: Any, slopes: Any, attention: Any, mixed: Any) -> None:
    instances, heads, count, padded = attention.shape
    size, features = mixed.shape[2] // heads, legs.shape[1]
    scale, beyond = np.float32(size**-0.5), np.zeros(padded, np.float32)
    beyond[count:] = CLOSED
    for index in range(instances):
        for head in range(heads):
            query, key, value = _head(qkv[index], head, size)
            scores = attention[index, head]
            multiply(query, key.T, scores, False)
            for row in range(count):
                for at in range(0, padded, LANES):
                    score = load(scores, (row, at)) * scale + load(beyond, (at,))
                    for each in range(features):
                        score += load(legs, (index, each, row, at)) * slopes[head * features + each]
                    store(scores, (row, at), score)
            for row in range(count):
                softmax(scores, row)
            multiply(scores[:, :count], value, mixed[index, :, head * size :], False)


@_part
def _attend_back(
    d_mixed: Any, qkv: Any, legs: Any, attention: Any, d_slopes: Any, d_qkv: Any
) -> None:
    instances, heads, count, padded = attention.shape
    size, features = d_mixed.shape[2] // heads, legs.shape[1]
    scale, d_scores = np.float32(size**-0.5), np.empty((count, padded), np.float32)
    for index in range(instances):
        for head in range(heads):
            query, key, value = _head(qkv[index], head, size)
            d_query, d_key, d_value = _head(d_qkv[index], head, size)
            shares, d_own = attention[index, head], d_mixed[index, :, head * size :][:, :size]
            multiply(shares[:, :count].T, d_own, d_value, False)
            multiply(d_own, value.T, d_scores, False)
            for row in range(count):
                weighted = splat(0)
                for at in range(0, padded, LANES):
                    weighted += load(shares, (row, at)) * load(d_scores, (row, at))
                mean = lane_sum(weighted)
                for at in range(0, padded, LANES):
                    d_score = load(shares, (row, at)) * (load(d_scores, (row, at)) - mean)
                    store(d_scores, (row, at), d_score * scale)
            for each in range(features):
                weighted = splat(0)
                for row in range(count):
                    for at in range(0, padded, LANES):
                        weighted += load(d_scores, (row, at)) * load(legs, (index, each, row, at))
                d_slopes[head * features + each] += lane_sum(weighted) / scale
            multiply(d_scores[:, :count], key, d_query, False)
            multiply(d_scores[:, :count].T, query, d_key, False)


@_part
def _head(qkv: Any, head: int, size: int) -> Any:
    width, low, high = qkv.shape[1] // 3, head * size, (head + 1) * size
    key, value = qkv[:, width:], qkv[:, 2 * width :]
    return qkv[:, low:high], key[:, low:high], value[:, low:high]


@lane_helper
def _rescale(norm: Any, at: int, unit: Any) -> Any:
    return unit * load(norm, (at,)) + load(norm, (len(norm) // 2 + at,))


@lane_helper
def _rescale_back(norm: Any, at: int, unit: Any, d_out: Any, d_norm: Any) -> Any:
    add_to(d_norm, (at,), d_out * unit)
    add_to(d_norm, (len(norm) // 2 + at,), d_out)
    return d_out * load(norm, (at,))


@_part
def _layer_norm(cities: Any, norm: Any, scales: Any, units: Any, out: Any) -> None:
    instances, count, width = cities.shape
    for index in range(instances):
        for city in range(count):
            total = squares = splat(0)
            for at in range(0, width, LANES):
                total += load(cities, (index, city, at))
            mean = lane_sum(total) / np.float32(width)
            for at in range(0, width, LANES):
                offset = load(cities, (index, city, at)) - mean
                squares += offset * offset
            scales[index, city] = 1 / np.sqrt(lane_sum(squares) / np.float32(width) + _EPSILON)
            for at in range(0, width, LANES):
                unit = (load(cities, (index, city, at)) - mean) * scales[index, city]
                store(units, (index, city, at), unit)
                store(out, (index, city, at), _rescale(norm, at, unit))


@_part
def _layer_norm_back(d_cities: Any, norm: Any, scales: Any, units: Any, d_norm: Any) -> None:
    instances, count, width = d_cities.shape
    for index in range(instances):
        for city in range(count):
            total = along = splat(0)
            for at in range(0, width, LANES):
                unit = load(units, (index, city, at))
                d_unit = _rescale_back(norm, at, unit, load(d_cities, (index, city, at)), d_norm)
                store(d_cities, (index, city, at), d_unit)
                total, along = total + d_unit, along + d_unit * unit
            mean, share = lane_sum(total) / np.float32(width), lane_sum(along) / np.float32(width)
            for at in range(0, width, LANES):
                place = (index, city, at)
                free = load(d_cities, place) - mean - load(units, place) * share
                store(d_cities, place, free * scales[index, city])


@_part
def _instance_norm(cities: Any, norm: Any, scales: Any, units: Any, out: Any) -> None:
    instances, count, width = cities.shape
    for index in range(instances):
        for at in range(0, width, LANES):
            total = squares = splat(0)
            for city in range(count):
                total += load(cities, (index, city, at))
            mean = total / count
            for city in range(count):
                offset = load(cities, (index, city, at)) - mean
                squares += offset * offset
            store(scales, (index, at), squares / count + _EPSILON)
            for column in range(at, at + LANES):
                scales[index, column] = 1 / np.sqrt(scales[index, column])
            for city in range(count):
                unit = (load(cities, (index, city, at)) - mean) * load(scales, (index, at))
                store(units, (index, city, at), unit)
                store(out, (index, city, at), _rescale(norm, at, unit))


@_part
def _instance_norm_back(d_cities: Any, norm: Any, scales: Any, units: Any, d_norm: Any) -> None:
    instances, count, width = d_cities.shape
    for index in range(instances):
        for at in range(0, width, LANES):
            total = along = splat(0)
            for city in range(count):
                unit = load(units, (index, city, at))
                d_unit = _rescale_back(norm, at, unit, load(d_cities, (index, city, at)), d_norm)
                store(d_cities, (index, city, at), d_unit)
                total, along = total + d_unit, along + d_unit * unit
            mean, share = total / count, along / count
            for city in range(count):
                place = (index, city, at)
                free = load(d_cities, place) - mean - load(units, place) * share
                store(d_cities, place, free * load(scales, (index, at)))

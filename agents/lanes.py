"""Vectors of 16 lanes for numba kernels: float32, with `+ - * /`, and int32 for `dot_pairs`.

numba vectorizes long loops well, but loops over 20 cities hardly at all. LLVM maps this type to
whatever vector instructions the processor has. Loads and stores are not bounds-checked.

numba rebuilds a cached kernel only when its own file changes: delete its cache after editing this.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_jitable, register_model

LANES = 16
CLOSED = np.float32(-1e30)
"""Added to a score, this gives it no chance."""
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_FUSE = ("contract",)

lane_helper = register_jitable(forceinline=True, _nrt=False, error_model="numpy")
"""Declares a function that kernels inline. It may make no arrays."""


class _LanesType(types.Type):
    pass


_lanes, _int_lanes = _LanesType("lanes"), _LanesType("int_lanes")
_BY_DTYPE = {types.float32: (_lanes, _FLOATS), types.int32: (_int_lanes, _INTS)}


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front_type: Any) -> None:
        super().__init__(manager, front_type, _FLOATS if front_type == _lanes else _INTS)


def _all(value: float, kind: Any = _FLOATS) -> Any:
    return ir.Constant(kind, [value] * LANES)


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    single = context.cast(builder, value, kind, types.float32)
    vector = builder.insert_element(_all(0.0), single, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, _all(0, _INTS))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, index_kinds = signature.args[:2]
    array = context.make_array(kind)(context, builder, arguments[0])
    indices = zip(cgutils.unpack_tuple(builder, arguments[1]), index_kinds, strict=True)
    index = [context.cast(builder, *pair, types.intp) for pair in indices]
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, _BY_DTYPE[kind.dtype][1].as_pointer())


def _is_table(array: Any, index: Any) -> bool:
    return array.dtype in _BY_DTYPE and array.layout != "F" and array.ndim == len(index)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Read 16 numbers that lie side by side in memory, from this tuple of indices on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(address, align=4, typ=_BY_DTYPE[array.dtype][1])

    return (_BY_DTYPE[array.dtype][0](array, index), build) if _is_table(array, index) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write where `load` reads."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    fits = _is_table(array, index) and value == _BY_DTYPE[array.dtype][0]
    return (types.none(array, index, value), build) if fits else None


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Put one number in every lane."""
    return _lanes(value), lambda context, builder, _, args: _widen(context, builder, args[0], value)


def _pairwise(combine: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def function(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args, strict=True)
            return combine(builder, *(_widen(context, builder, *pair) for pair in pairs))

        return _lanes(left, right), build

    return function


def _across(combine: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def function(_: Any, value: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = arguments[0]
            for stride in (8, 4, 2, 1):
                partners = ir.Constant(_INTS, [lane ^ stride for lane in range(LANES)])
                vector = combine(builder, vector, builder.shuffle_vector(vector, vector, partners))
            return builder.extract_element(vector, ir.IntType(32)(0))

        return types.float32(_lanes), build

    return function


def _instruction(name: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: getattr(builder, name)(left, right, flags=_FUSE)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _define_operator(symbol: Any, name: str) -> None:
    function = _pairwise(_instruction(name))

    @overload(symbol, strict=False)
    def _(left: Any, right: Any) -> Any:
        return (lambda left, right: function(left, right)) if _lanes in (left, right) else None


for _symbol, _name in (
    (operator.add, "fadd"), (operator.iadd, "fadd"), (operator.sub, "fsub"),
    (operator.mul, "fmul"), (operator.truediv, "fdiv"),
):  # fmt: skip
    _define_operator(_symbol, _name)


def _gated(builder: Any, gate: Any, value: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", gate, _all(0.0)), value, _all(0.0))


maximum, where_positive = _pairwise(_larger), _pairwise(_gated)
lane_sum, lane_max = _across(_instruction("fadd")), _across(_larger)


@intrinsic
def exp(_: Any, value: Any) -> Any:
    """e^x to a few units in the last place. It is 0 below -40, and stays at e^40 above 40.

    With k the whole number nearest x / ln 2, e^x = 2^k * e^r, and a short series gives e^r.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def times_plus(left: Any, right: Any, addend: Any) -> Any:
            return builder.fadd(builder.fmul(left, right, flags=_FUSE), addend, flags=_FUSE)

        x = arguments[0]
        vanishes = builder.fcmp_ordered("<", x, _all(-40.0))
        x = builder.select(builder.fcmp_ordered(">", x, _all(40.0)), _all(40.0), x)
        x = builder.select(vanishes, _all(0.0), x)
        rounder = _all(1.5 * 2**23)  # Adding it leaves the nearest integer in the low bits.
        shifted = times_plus(x, _all(1 / math.log(2)), rounder)
        # Subtracting as floats would be cancelled by a kernel that may reorder sums.
        whole = builder.sub(builder.bitcast(shifted, _INTS), builder.bitcast(rounder, _INTS))
        rest = times_plus(builder.sitofp(whole, _FLOATS), _all(-math.log(2)), x)
        series = _all(1 / math.factorial(6))
        for power in range(5, -1, -1):
            series = times_plus(series, rest, _all(1 / math.factorial(power)))
        exponent = builder.add(whole, _all(127, _INTS))
        scale = builder.bitcast(builder.shl(exponent, _all(23, _INTS)), _FLOATS)
        return builder.select(vanishes, _all(0.0), builder.fmul(series, scale))

    return _lanes(_lanes), build


@lane_helper
def add_to(table: Any, index: Any, value: Any) -> None:
    """Add where `load` reads."""
    store(table, index, load(table, index) + value)


@lane_helper
def softmax(rows: Any, row: int) -> Any:
    """Normalise one row in place; return its largest entry, and that entry's probability."""
    highest, total = splat(CLOSED), splat(0)
    for at in range(0, rows.shape[1], LANES):
        highest = maximum(highest, load(rows, (row, at)))
    peak = lane_max(highest)
    for at in range(0, rows.shape[1], LANES):
        weight = exp(load(rows, (row, at)) - peak)
        store(rows, (row, at), weight)
        total += weight
    share = np.float32(1) / lane_sum(total)
    for at in range(0, rows.shape[1], LANES):
        store(rows, (row, at), load(rows, (row, at)) * share)
    return peak, share


def _spread(builder: Any, single: Any) -> Any:
    vector = builder.insert_element(_all(0, _INTS), single, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, _all(0, _INTS))


@intrinsic
def splat_int(_: Any, value: Any) -> Any:
    """Put one int32 in every lane."""
    return _int_lanes(types.int32), lambda _, builder, __, args: _spread(builder, args[0])


@intrinsic
def as_floats(_: Any, value: Any) -> Any:
    """Read the bits of int32 lanes as float32."""
    return _lanes(_int_lanes), lambda _, builder, __, args: builder.bitcast(args[0], _FLOATS)


@intrinsic
def to_floats(_: Any, value: Any) -> Any:
    """Convert int32 lanes to float32."""
    return _lanes(_int_lanes), lambda _, builder, __, args: builder.sitofp(args[0], _FLOATS)


@intrinsic
def dot_pairs(_: Any, total: Any, pairs: Any, pair: Any) -> Any:
    """Add to each lane of `total` the dot product of its two int16 in `pairs` with those of `pair`.

    x86 has one instruction for this, which does twice the multiplications of a float32 one.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shorts, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
        left, right = (
            builder.sext(builder.bitcast(part, shorts), wide)
            for part in (arguments[1], _spread(builder, arguments[2]))
        )
        products = builder.mul(left, right)
        even, odd = (
            builder.shuffle_vector(products, products, ir.Constant(_INTS, [*range(first, 32, 2)]))
            for first in (0, 1)
        )
        return builder.add(arguments[0], builder.add(even, odd))

    return _int_lanes(_int_lanes, _int_lanes, types.int32), build

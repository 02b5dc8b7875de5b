"""A matrix product for numba kernels. BLAS would start threads of its own inside ours."""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic, register_jitable

from seqenvs.jit import vector_kernel

from .lanes import LANES, lane_helper, load, splat, store

_DEPTH = 128  # Of the part of `right` that is packed at once, and should stay in cache.
_ANY_STRIDES = numba.float32[:, :]


@intrinsic
def _loosened(_: Any, matrix: Any) -> Any:
    """Forget a matrix's layout, so that one compilation serves all."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        if context.enable_nrt:
            context.nrt.incref(builder, matrix, arguments[0])
        return arguments[0]

    return _ANY_STRIDES(matrix), build


@register_jitable
def multiply(left: Any, right: Any, out: Any, adding: bool) -> None:
    """Write `left @ right` to `out`, or add it. Both factors may be transposed or sliced.

    The rows of `out` must be contiguous, with room for whole lanes.
    """
    _multiply(_loosened(left), _loosened(right), _loosened(out), np.bool_(adding))


@vector_kernel
def _multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray, adding: Any) -> None:
    rows, depth = left.shape
    panels = np.empty((-(-right.shape[1] // LANES), min(depth, _DEPTH), LANES), np.float32)
    for low in range(0, depth, _DEPTH):
        high = min(low + _DEPTH, depth)
        _pack(right[low:high], panels)
        block = left[:, low:high]
        for row in range(0, rows, 6):
            for panel in range(len(panels)):
                _tile(block, row, panels, panel, out, adding or low > 0)


@lane_helper
def _pack(matrix: Any, panels: Any) -> None:
    """Copy 16 columns to each panel, and fill the last one with zeros."""
    for panel in range(len(panels)):
        at = panel * LANES
        count = min(LANES, matrix.shape[1] - at)
        if count == LANES and matrix.strides[1] == matrix.itemsize:
            for row in range(len(matrix)):
                store(panels, (panel, row, 0), load(matrix, (row, at)))
        else:
            for row in range(len(matrix)):
                store(panels, (panel, row, 0), splat(0))
            for lane in range(count):
                for row in range(len(matrix)):
                    panels[panel, row, lane] = matrix[row, np.uint64(at + lane)]


@lane_helper
def _tile(left: Any, r0: int, panels: Any, panel: int, out: Any, adding: bool) -> None:
    """Six rows by 16 columns fill AVX2's registers. Past the end, the last row is repeated."""
    last, at = len(left) - 1, panel * LANES
    r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
    r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
    s0 = s1 = s2 = s3 = s4 = s5 = splat(0)
    if adding:
        s0, s1, s2 = load(out, (r0, at)), load(out, (r1, at)), load(out, (r2, at))
        s3, s4, s5 = load(out, (r3, at)), load(out, (r4, at)), load(out, (r5, at))
    for inner in range(left.shape[1]):
        columns = load(panels, (panel, inner, 0))
        s0 += columns * left[r0, inner]
        s1 += columns * left[r1, inner]
        s2 += columns * left[r2, inner]
        s3 += columns * left[r3, inner]
        s4 += columns * left[r4, inner]
        s5 += columns * left[r5, inner]
    store(out, (r0, at), s0)
    store(out, (r1, at), s1)
    store(out, (r2, at), s2)
    store(out, (r3, at), s3)
    store(out, (r4, at), s4)
    store(out, (r5, at), s5)

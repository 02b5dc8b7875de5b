"""Random chains in which every primitive matters. Their distribution is part of `-v0`."""

from typing import Any

import numpy as np
from numpy import ndarray, uint64

from seqenvs.csg.kernels import combine, count, draw
from seqenvs.csg.language import DIFFERENCE, FIRST_PRIMITIVE, INTERSECTION, UNION, Language
from seqenvs.csg.prefix import NUMBERS
from seqenvs.jit import kernel, lean_kernel

_TRIES_PER_OPERATOR, _MOST_TRIES = 100, 3000


def random_code(language: Language, keys: ndarray, max_primitives: int) -> ndarray:
    """Draw a chain of 2 to `max_primitives` primitives from each uint64 key.

    Operators are 40% union, 20% intersection and 40% difference. Each new primitive overlaps the
    shape so far, changes its volume by at least 10%, and leaves at least 10% of it and 0.1% of the
    grid. A union or intersection also differs from the primitive by 10%. A chain that finds no such
    primitive ends early.
    """
    code = np.zeros((len(keys), 2 * max_primitives - 1), np.int32)
    _chains(keys, language.places, language.stamps, language.words, language.shape[-1], code)
    return code


@lean_kernel
def below(state: ndarray, stop: int) -> Any:
    """Advance SplitMix64, whose state is one uint64, and return a number from 0 to `stop` - 1."""
    state[0] += uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ state[0] >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> uint64(27)) * uint64(0x94D049BB133111EB)
    return np.int64((bits >> uint64(32)) * uint64(stop) >> uint64(32))


@lean_kernel
def _primitive(state: ndarray, vocabulary: int) -> int:
    if vocabulary:
        return FIRST_PRIMITIVE + below(state, vocabulary)
    digits = below(state, 2)
    for _ in range(3):  # A centre from 8 to 24.
        digits = digits * NUMBERS + 7 + below(state, 17)
    for _ in range(3):  # Sizes from 4 to 24.
        digits = digits * NUMBERS + 3 + below(state, 21)
    return FIRST_PRIMITIVE + digits


@lean_kernel
def _outcome(operator: int, shape: int, own: int, shared: int, cells: int) -> Any:
    """Return the new volume, or 0 if the primitive does not matter enough."""
    new = (
        shape + own - shared
        if operator == UNION
        else shared
        if operator == INTERSECTION
        else shape - shared
    )
    matters = shared > 0 and 10 * abs(new - shape) >= shape and 10 * new >= shape
    differs = operator == DIFFERENCE or 10 * abs(new - own) >= own
    return new if matters and differs and 1000 * new >= cells else 0


@kernel
def _chains(
    keys: ndarray, places: ndarray, stamps: ndarray, size: int, side: int, code: ndarray
) -> None:
    stack, spans, state = (
        np.empty(2 * size, np.int64),
        np.empty((2, 2), np.int64),
        np.empty(1, uint64),
    )
    most = code.shape[1] // 2 + 1
    for row in range(len(keys)):
        state[0] = keys[row]
        links = min(most - 1, 1 + below(state, most - 1))
        code[row, 0] = _primitive(state, len(places))
        spans[0, 0], spans[0, 1] = draw(code[row, 0], places, stamps, stack, 0)
        volume = count(stack, 0, stack, 0, spans[0, 0], spans[0, 1])[0]
        for link in range(links):
            operator = new = 0
            for attempt in range(_MOST_TRIES):
                if attempt % _TRIES_PER_OPERATOR == 0:
                    operator = (UNION, UNION, INTERSECTION, DIFFERENCE, DIFFERENCE)[below(state, 5)]
                primitive = _primitive(state, len(places))
                low, high = draw(primitive, places, stamps, stack, size)
                shared = count(
                    stack, size, stack, 0, max(low, spans[0, 0]), min(high, spans[0, 1])
                )[1]
                if shared:
                    own = count(stack, size, stack, size, low, high)[0]
                    new = _outcome(operator, volume, own, shared, size * side)
                if new:
                    spans[1, 0], spans[1, 1], volume = low, high, new
                    combine(operator, stack, spans, 0, size)
                    code[row, 2 * link + 1], code[row, 2 * link + 2] = primitive, operator
                    break
            if not new:
                break

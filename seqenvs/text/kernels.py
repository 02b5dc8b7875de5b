"""numba twins of a step, and of the frozen discriminator's filters for a small vocabulary."""

import numpy as np
from numpy import ndarray, uint64

from seqenvs.jit import kernel, lean_kernel


@lean_kernel
def emit(
    mask: ndarray,
    tokens: ndarray,
    length: ndarray,
    action: ndarray,
    live: ndarray,
    done: ndarray,
    end: int,
) -> None:
    """Append each live row's token."""
    for row in range(len(action)):
        if live[row]:
            tokens[row, length[row, 0]] = action[row]
            length[row, 0] += 1
            done[row] = action[row] == end or length[row, 0] == tokens.shape[1]
            if end >= 0:
                mask[row, end] = True


@kernel
def tabulated_peaks(table: ndarray, tokens: ndarray, lengths: ndarray) -> ndarray:
    """Return each filter's highest response to each row of framed tokens, `[rows, filters]`.

    `table[place, token]` is what a token at that place of a window adds to each filter.
    """
    width, _, count = table.shape
    highest, response = np.full((len(tokens), count), -np.inf), np.empty(count)
    for row in range(len(tokens)):
        for start in range(max(lengths[row] - width, 0) + 1):
            response[:] = 0.0
            for place in range(width):
                token = uint64(tokens[row, start + place])
                for number in range(count):
                    response[number] += table[place, token, number]
            for number in range(count):
                highest[row, number] = np.maximum(highest[row, number], response[number])
    return highest

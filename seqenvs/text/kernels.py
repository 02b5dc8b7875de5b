"""A numba twin of the frozen discriminator's filters, for a small vocabulary."""

import numpy as np
from numpy import ndarray, uint64

from seqenvs.jit import kernel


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

"""SeqGAN's oracle (Yu et al., 2017): a random LSTM that stands in for the true distribution."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from seqenvs.checks import whole_number
from seqenvs.errors import FileFormatError, InputError
from seqenvs.files.arrays import read_arrays
from seqenvs.files.opening import FilePath
from seqenvs.seeding import episode_keys, episode_range, uniform

LENGTH = 20

_GATES = "ifoc"
_ROWS = 256  # Their logits stay in the cache.
_BLOCK = 64


def _shapes(size: int, width: int) -> dict[str, tuple[int, ...]]:
    gate = {"W": (width, width), "U": (width, width), "b": (width,)}
    gates = {f"{kind}_{name}": shape for name in _GATES for kind, shape in gate.items()}
    return {"embedding": (size, width), **gates, "W_out": (width, size), "b_out": (size,)}


class Oracle:
    """An LSTM that starts from zero state and token 0, and has no end token.

    Args:
        arrays: `embedding`; `W_g`, `U_g` and `b_g` for g in i, f, o, c; `W_out` and `b_out`.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        sizes = np.shape(arrays.get("embedding", 0))
        for name, shape in _shapes(*(sizes if len(sizes) == 2 else (5000, 32))).items():
            array = np.asarray(arrays.get(name))
            if array.shape != shape or array.dtype.kind != "f" or not np.isfinite(array).all():
                raise InputError(f"An oracle needs {name!r}, as finite numbers of shape {shape}.")
        self.arrays = {name: np.array(arrays[name], np.float32) for name in _shapes(*sizes)}
        self.size = sizes[0]
        inputs, self._recurrent, bias = (
            np.concatenate([self.arrays[f"{kind}_{gate}"] for gate in _GATES], axis=-1)
            for kind in "WUb"
        )
        self._inputs = self.arrays["embedding"] @ inputs + bias

    @classmethod
    def read(cls, path: FilePath) -> Oracle:
        """Read the arrays from an .npz file."""
        arrays = read_arrays(path)
        try:
            return cls(arrays)
        except InputError as error:
            raise FileFormatError(path, None, f"{error} Or give a text file.") from None

    @classmethod
    def random(cls, seed: int = 0, size: int = 5000, width: int = 32) -> Oracle:
        """Draw every weight from N(0, 1)."""
        random = np.random.default_rng(seed)
        shapes = _shapes(whole_number("size", size, 1), whole_number("width", width, 1))
        return cls({name: random.standard_normal(shape) for name, shape in shapes.items()})

    def sample(self, count: int, seed: int = 0, length: int = LENGTH) -> np.ndarray:
        """Draw int32 `[count, length]`. A larger count only adds rows."""
        tokens = np.zeros((count, length), np.int32)
        numbers = uniform(episode_keys(*episode_range(seed, 0, count)), (length, 2))
        for rows, step, logits in self._steps(tokens):
            weights = np.exp(logits, out=logits)
            # Choosing a block first spares a running sum over the whole vocabulary.
            blocks = np.add.reduceat(weights, np.arange(0, self.size, _BLOCK), axis=1)
            first = _BLOCK * _pick(blocks, numbers[rows, step, 0])
            columns = first[:, None] + np.arange(_BLOCK)
            inside = np.take_along_axis(weights, columns.clip(max=self.size - 1), axis=1)
            tokens[rows, step] = first + _pick(
                inside * (columns < self.size), numbers[rows, step, 1]
            )
        return tokens

    def nll(self, tokens: np.ndarray) -> np.ndarray:
        """Return the negative log-likelihood of each row of ids, in nats a token."""
        tokens = np.asarray(tokens)
        is_table = tokens.ndim == 2 and tokens.size and tokens.dtype.kind in "iu"
        if not is_table or tokens.min() < 0 or tokens.max() >= self.size:
            raise InputError(f"Give rows of equal length, of ids from 0 to {self.size - 1}.")
        total = np.zeros(len(tokens))
        for rows, step, logits in self._steps(tokens):
            total[rows] -= np.take_along_axis(logits, tokens[rows, step, None], axis=1)[:, 0]
            total[rows] += np.log(np.exp(logits, out=logits).sum(axis=1))
        return total / tokens.shape[1]

    def _steps(self, tokens: np.ndarray) -> Iterator[tuple[slice, int, np.ndarray]]:
        """Yield logits whose highest is 0. A step's token is read only after its logits."""
        for first in range(0, len(tokens), _ROWS):
            rows = slice(first, first + _ROWS)
            previous = np.zeros(len(tokens[rows]), np.int64)
            hidden = cell = np.zeros((len(previous), len(self._recurrent)), np.float32)
            for step in range(tokens.shape[1]):
                *gates, new = np.split(self._inputs[previous] + hidden @ self._recurrent, 4, axis=1)
                admit, keep, show = (0.5 + 0.5 * np.tanh(0.5 * gate) for gate in gates)
                cell = keep * cell + admit * np.tanh(new)
                hidden = show * np.tanh(cell)
                logits = hidden @ self.arrays["W_out"]
                logits += self.arrays["b_out"]
                logits -= logits.max(axis=1, keepdims=True)
                yield rows, step, logits
                previous = tokens[rows, step]


def _pick(weights: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    running = np.cumsum(weights, axis=1, dtype=np.float64)
    return (running <= numbers[:, None] * running[:, -1:]).sum(axis=1)

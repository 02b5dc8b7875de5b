"""A trained convolutional discriminator, frozen: array code that needs no torch, and its file."""

from __future__ import annotations

import copy
import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from seqenvs.arrays import Array, namespace, to_device
from seqenvs.errors import FileFormatError
from seqenvs.files.damage import reporting_damage
from seqenvs.files.opening import open_bytes
from seqenvs.files.writing import write_atomically
from seqenvs.text.kernels import tabulated_peaks
from seqenvs.text.vocabulary import Vocabulary

FILE = "discriminator.safetensors"
FORMAT = 1

_ROWS = 512
_MOST_ENTRIES = 1 << 22


def framed(tokens: Array, lengths: Array, end: int | None, pad: int, width: int) -> Any:
    """Lay sequences out as a discriminator reads them; return int64 tokens and their lengths.

    Where there is an end token, one goes on each side. `pad` fills the rest, to at least `width`.
    """
    xp, margin = namespace(tokens), int(end is not None)
    count = tokens.shape[1]
    places = xp.arange(max(count + 2 * margin, width), device=tokens.device) - margin
    inside = (places >= 0) & (places < lengths[:, None])
    laid = xp.where(inside, xp.astype(tokens, xp.int64)[:, xp.clip(places, 0, count - 1)], pad)
    if end is not None:
        laid = xp.where((places < 0) | (places == lengths[:, None]), end, laid)
    return laid, lengths + 2 * margin


class FrozenDiscriminator:
    """A scorer: the probability that a sequence is real, by the network of Yu et al. (2017).

    Filters slide over the embedded tokens. Each one's highest response goes through a ReLU, one
    highway layer and a logistic output. Padding embeds as zero, and only a filter that is wider
    than the whole sequence sees any.

    Args:
        vocabulary: What the ids mean.
        max_length: The longest sequence that it was trained on.
        weights: `embedding` `[tokens + 1, size]`; for each width i, `filters.i` `[width, size,
            count]`; `filter_bias`; and the `weight` and `bias` of `highway` and `output`.
    """

    def __init__(
        self, vocabulary: Vocabulary, max_length: int, weights: dict[str, np.ndarray]
    ) -> None:
        self.vocabulary, self.max_length = vocabulary, max_length
        # float64, so that no batch size or device changes a reward by more than rounding.
        self.weights = {name: array.astype(np.float64) for name, array in weights.items()}
        self.groups = sum(name.startswith("filters.") for name in weights)

    def __call__(self, tokens: Array, lengths: Array) -> Array:
        parts = range(0, len(tokens), _ROWS)
        scores = [self._score(tokens[at : at + _ROWS], lengths[at : at + _ROWS]) for at in parts]
        return namespace(tokens).concat(scores)

    def to(self, device: Any) -> FrozenDiscriminator:
        """Return a copy that scores tensors on a torch device."""
        moved = copy.copy(self)
        moved.weights = {name: to_device(array, device) for name, array in self.weights.items()}
        return moved

    def write(self, path: Path) -> None:
        """Store the weights as float32, with the vocabulary."""
        about = {"format": FORMAT, "max_length": self.max_length, **self.vocabulary.describe()}
        weights = {name: array.astype(np.float32) for name, array in self.weights.items()}
        write_atomically(path, safetensors.numpy.save(weights, {"seqenvs": json.dumps(about)}))

    @classmethod
    def read(cls, path: Path) -> FrozenDiscriminator:
        """Read what `write` stored."""
        with open_bytes(path), reporting_damage(path, "Copy it from its run.", "the discriminator"):
            with safetensors.safe_open(path, "numpy") as file:
                about = json.loads(file.metadata()["seqenvs"])
                if about["format"] > FORMAT:
                    raise FileFormatError(path, None, "a newer seqenvs wrote it. Upgrade seqenvs.")
                weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            vocabulary = Vocabulary(about["tokens"], about["separator"])
            return cls(vocabulary, about["max_length"], weights)

    def _score(self, tokens: Array, lengths: Array) -> Array:
        xp, weights = namespace(tokens), self.weights
        groups = [weights[f"filters.{group}"] for group in range(self.groups)]
        widest = max(map(len, groups))
        tokens, lengths = framed(tokens, lengths, self.vocabulary.end, len(self.vocabulary), widest)
        if isinstance(tokens, np.ndarray) and self._tables and self._is_safe(tokens, lengths):
            peaks = [tabulated_peaks(table, tokens, lengths) for table in self._tables]
        else:
            peaks = [self._peaks(filters, tokens, lengths) for filters in groups]
        features = xp.clip(xp.concat(peaks, axis=1) + weights["filter_bias"], min=0.0)
        both = features @ weights["highway.weight"].T + weights["highway.bias"]
        changed, gate = both[:, : features.shape[1]], _sigmoid(both[:, features.shape[1] :])
        features = features + gate * (xp.clip(changed, min=0.0) - features)
        return _sigmoid(features @ weights["output.weight"][0] + weights["output.bias"])

    def _peaks(self, filters: Array, tokens: Array, lengths: Array) -> Array:
        xp, (width, size, count) = namespace(tokens), filters.shape
        starts = xp.arange(tokens.shape[1] - width + 1, device=tokens.device)
        # A window that runs past the end repeats the last one that does not.
        starts = xp.minimum(starts, xp.clip(lengths - width, min=0)[:, None])
        places = starts[..., None] + xp.arange(width, device=tokens.device)
        rows = xp.arange(len(tokens), device=tokens.device)[:, None, None]
        windows = xp.reshape(self.weights["embedding"][tokens[rows, places]], (-1, width * size))
        responses = windows @ xp.reshape(filters, (-1, count))
        return xp.max(xp.reshape(responses, (len(tokens), -1, count)), axis=1)

    def _is_safe(self, tokens: np.ndarray, lengths: np.ndarray) -> bool:
        """Tell whether the kernel, which checks no index, would stay within its arrays."""
        are_known = tokens.min() >= 0 and tokens.max() < len(self.weights["embedding"])
        return bool(are_known and lengths.max() <= tokens.shape[1])

    @cached_property
    def _tables(self) -> list[np.ndarray] | None:
        """What each token adds to each filter at each place, unless that takes too much memory."""
        embedding = self.weights["embedding"]
        groups = [self.weights[f"filters.{group}"] for group in range(self.groups)]
        entries = len(embedding) * sum(len(filters) * filters.shape[2] for filters in groups)
        return [embedding @ filters for filters in groups] if entries <= _MOST_ENTRIES else None


def _sigmoid(logits: Array) -> Array:
    xp = namespace(logits)
    return 1 / (1 + xp.exp(-xp.clip(logits, min=-700.0)))

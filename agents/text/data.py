"""The sequences of a text run: their source, their split and their storage."""

from __future__ import annotations

import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from seqenvs.errors import InputWarning
from seqenvs.files.arrays import is_array_file, read_arrays, write_arrays
from seqenvs.files.damage import reporting_damage
from seqenvs.files.writing import write_atomically
from seqenvs.text import Vocabulary, generators, read_corpus
from seqenvs.text.oracle import Oracle
from seqenvs.text.reading import is_table
from seqenvs.text.vocabulary import RUN_VOCABULARY, Sequences

from .mimic import encoded

ORACLE_SEQUENCES = 9984

_SPLITS = ("train", "validation", "test")
_SEQUENCES, _ORACLE = "corpus.npz", "oracle.npz"
_LEAST_KNOWN = 0.8
_FEWEST_TO_SPLIT, _MOST_VALIDATION, _MOST_TEST = 40, 500, 10_000


@dataclass(frozen=True)
class TextData:
    """A vocabulary, three sets of sequences, and the oracle behind them if there is one."""

    vocabulary: Vocabulary
    sets: list[Sequences]  # In the order of `_SPLITS`.
    oracle: Oracle | None = None

    train = property(lambda self: self.sets[0])
    validation = property(lambda self: self.sets[1])
    test = property(lambda self: self.sets[2])

    @classmethod
    def built_in(cls) -> TextData:
        """Generate sentences from the built-in grammar."""
        words = generators.vocabulary()
        sizes = enumerate((4000, _MOST_VALIDATION, 4000))
        return cls(
            words, [encoded(words, generators.sentences(size, seed)) for seed, size in sizes]
        )

    @classmethod
    def from_oracle(cls, oracle: Oracle, count: int = ORACLE_SEQUENCES) -> TextData:
        """Sample `count` sequences to train on, and others to validate and test."""
        sizes = enumerate((count, min(count, _MOST_VALIDATION), count))
        parts = [oracle.sample(size, seed) for seed, size in sizes]
        sets = [Sequences(part, np.full(len(part), part.shape[1])) for part in parts]
        return cls(Vocabulary(oracle.size), sets, oracle)

    @classmethod
    def from_file(cls, preset: Any) -> TextData:
        """Read the preset's `data`: an oracle's arrays, or a corpus with any `test_data`."""
        if is_array_file(preset.data):
            return cls.from_oracle(Oracle.read(preset.data), preset.oracle_sequences)
        column = column_of(preset.data, preset.column, preset.test_data)
        corpus = read_corpus(preset.data, column, preset.tokens, keep_case=preset.keep_case)
        train, validation, test = _split(corpus, preset.test_data is None)
        vocabulary = Vocabulary.counted(train, corpus.separator, preset.max_vocabulary)
        if left_out := len({token for row in train for token in row} - vocabulary.ids.keys()):
            _notify(
                f"The {left_out:,} rarest tokens count as unknown. --max-vocabulary keeps more."
            )
        if preset.test_data is not None:
            test = read_like(preset, vocabulary, preset.test_data)
        known = [token in vocabulary.ids for row in test for token in row]
        if sum(known) < _LEAST_KNOWN * len(known):
            _notify(
                f"{1 - np.mean(known):.0%} of the test tokens are not in the training data. They "
                "count as one token, which flatters the NLL. --tokens characters may suit better."
            )
        return cls(vocabulary, [encoded(vocabulary, part) for part in (train, validation, test)])

    def write(self, folder: Path) -> None:
        """Store everything in a run folder."""
        write_atomically(folder / RUN_VOCABULARY, json.dumps(self.vocabulary.describe()).encode())
        arrays = {
            f"{split}_{name}": array
            for split in _SPLITS
            for name, array in getattr(self, split)._asdict().items()
        }
        if self.oracle is not None:
            write_arrays(folder / _ORACLE, self.oracle.arrays, compress=True)
        write_arrays(folder / _SEQUENCES, arrays, compress=True)  # Last: with it, all is there.

    @classmethod
    def read(cls, folder: Path) -> TextData:
        """Read what `write` stored."""
        arrays = read_arrays(folder / _SEQUENCES, max_bytes=1 << 33)
        oracle = Oracle.read(folder / _ORACLE) if (folder / _ORACLE).exists() else None
        vocabulary = Vocabulary.of_run(folder)
        with reporting_damage(folder / _SEQUENCES, "Restore it."):
            sets = [
                Sequences(*(arrays[f"{split}_{name}"] for name in Sequences._fields))
                for split in _SPLITS
            ]
            if not all(
                0 <= part.tokens.min() <= part.tokens.max() < len(vocabulary) for part in sets
            ):
                raise ValueError(f"its ids are not those of {RUN_VOCABULARY}")
        return cls(vocabulary, sets, oracle)


def read_like(preset: Any, vocabulary: Vocabulary, path: str) -> list[list[str]]:
    """Read more text in the way that the training corpus was read."""
    tokens: Any = "words" if vocabulary.separator else "characters"
    column = column_of(path, preset.column, preset.data, preset.test_data)
    return read_corpus(path, column, tokens, keep_case=preset.keep_case)


def column_of(path: str, column: str | None, *others: str | None) -> str | None:
    """Return the run's column, unless it was meant for a table among its other files."""
    return None if not is_table(path) and any(map(is_table, filter(None, others))) else column


def _split(sequences: list[list[str]], needs_test: bool) -> list[list[list[str]]]:
    """Hold out a twentieth to validate and, if needed, a tenth to test; the same for every seed."""
    count = len(sequences)
    if count < _FEWEST_TO_SPLIT:
        _notify(f"With {count} sequences none is held out, so the scores flatter the model.")
        return [sequences] * 3
    validation = min(count // 20, _MOST_VALIDATION)
    test = min(count // 10, _MOST_TEST) * needs_test
    parts = np.split(np.random.default_rng(0).permutation(count), [validation, validation + test])
    return [[sequences[row] for row in parts[at]] for at in (2, 0, 1)]


def _notify(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)

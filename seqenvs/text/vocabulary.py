"""Tokens and their ids, and sequences of ids as arrays."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seqenvs.arrays import Array
from seqenvs.checks import whole_number
from seqenvs.errors import InputError, excerpt
from seqenvs.files.damage import reporting_damage
from seqenvs.files.opening import FilePath
from seqenvs.files.text import read_text

END, UNKNOWN = "<end>", "<unknown>"
MAX_TOKENS = 1 << 20
RUN_VOCABULARY = "vocabulary.json"


class Sequences(NamedTuple):
    """One sequence a row. The end token is not part of it."""

    tokens: Array  # int32 [rows, width], 0 past a row's length
    lengths: Array  # int64 [rows]

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> Sequences:
        """Pad lists of ids to the longest."""
        lengths = np.array([len(row) for row in rows], np.int64)
        tokens = np.zeros((len(rows), lengths.max(initial=1)), np.int32)
        tokens[np.arange(tokens.shape[1]) < lengths[:, None]] = [id for row in rows for id in row]
        return cls(tokens, lengths)

    def lists(self) -> list[list[int]]:
        """Return each row's ids, without padding."""
        rows = zip(self.tokens.tolist(), self.lengths.tolist(), strict=True)
        return [row[:length] for row, length in rows]


class Vocabulary:
    """The tokens that can be emitted. A token's id is its place in the list.

    The token "<end>", if there is one, ends a sequence. "<unknown>" stands for any other text, and
    is never emitted.

    Args:
        tokens: Distinct strings, or a count for tokens named "0", "1" and so on.
        separator: What stands between tokens in text: " " for words, or "" for characters.

    Attributes:
        end: The id of the end token, or None.
        unknown: The id of the unknown token, or None.
    """

    def __init__(self, tokens: int | Iterable[str], separator: str = " ") -> None:
        if not isinstance(tokens, Iterable):
            tokens = map(str, range(whole_number("vocabulary", tokens, 1, MAX_TOKENS)))
        self.tokens, self.separator = tuple(tokens), separator
        whole_number("The number of tokens", len(self.tokens), 1, MAX_TOKENS)
        for token in self.tokens:
            if not isinstance(token, str):
                raise InputError(
                    f"The vocabulary holds {token!r:.50}. Give strings, or their number."
                )
        self.ids = {token: id for id, token in enumerate(self.tokens)}
        if len(self.ids) < len(self.tokens):
            repeated = Counter(self.tokens).most_common(1)[0][0]
            raise InputError(f"The vocabulary holds {excerpt(repeated)} twice. List it once.")
        self.end, self.unknown = self.ids.get(END), self.ids.get(UNKNOWN)
        if len(self.tokens) == (self.end is not None) + (self.unknown is not None):
            raise InputError(f"The vocabulary needs a token besides {END} and {UNKNOWN}.")

    @classmethod
    def counted(cls, corpus: Iterable[Sequence[str]], separator: str, most: int) -> Vocabulary:
        """Take the end token, the unknown token, and the `most` commonest of a corpus."""
        counts = Counter(token for sequence in corpus for token in sequence)
        ranked = sorted(counts.keys() - {END, UNKNOWN}, key=lambda token: (-counts[token], token))
        return cls([END, UNKNOWN, *ranked[:most]], separator)

    @classmethod
    def of_run(cls, folder: FilePath) -> Vocabulary:
        """Read the vocabulary of a run folder."""
        with reporting_damage(path := Path(folder, RUN_VOCABULARY), "Restore it."):
            return cls(**json.loads(read_text(path)))

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, text: str | Sequence[str]) -> list[int]:
        """Return the ids of tokens, or of a text that the separator splits into them."""
        if isinstance(text, str) and self.separator:
            text = text.split() if self.separator == " " else text.split(self.separator)
        ids: list[Any] = [
            self.unknown if token == END else self.ids.get(token, self.unknown) for token in text
        ]
        if None in ids:
            raise InputError(
                f"{excerpt(text[ids.index(None)])} is not in the vocabulary. Add it, or add "
                f"the token {UNKNOWN}."
            )
        return ids

    def decode(self, ids: Iterable[int]) -> str:
        """Return the text of these ids, without the end token and the padding of -1."""
        return self.separator.join(self.tokens[id] for id in ids if 0 <= id != self.end)

    def texts(self, tokens: Array, lengths: Array) -> list[str]:
        """Return the text of each row that a scorer is given."""
        return [self.decode(row) for row in Sequences(tokens, lengths).lists()]

    def describe(self) -> dict[str, Any]:
        """Return the constructor's arguments, as JSON values."""
        return {"tokens": list(self.tokens), "separator": self.separator}

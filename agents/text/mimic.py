"""A `TokenGen` that carries a corpus to imitate."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from seqenvs.errors import InputError
from seqenvs.text import TokenGen, Vocabulary
from seqenvs.text.scorers import Scorer
from seqenvs.text.vocabulary import Sequences

MAX_CELLS = 2**28


class Mimic(TokenGen):
    """Write sequences like these examples. They are labels: no observation shows them.

    Args:
        vocabulary: With an end token, unless all examples have one length.
        examples: Texts, or lists of tokens or of ids.
        held_out: More of them, which tell when maximum likelihood begins to overfit.
        scorer: For algorithms other than `SeqGAN`, which trains a discriminator of its own.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        examples: Sequence[Any],
        held_out: Sequence[Any] = (),
        scorer: Scorer | str | PathLike[str] | None = None,
    ) -> None:
        self.examples, self.held_out = (encoded(vocabulary, rows) for rows in (examples, held_out))
        lengths = self.examples.lengths
        if not len(lengths) or not lengths.all():
            raise InputError("There must be examples, and none of them may be empty.")
        if vocabulary.end is None and lengths.min() < lengths.max():
            raise InputError("The examples differ in length, so the vocabulary needs '<end>'.")
        super().__init__(
            scorer or _unscored, vocabulary, int(lengths.max()) + (vocabulary.end is not None)
        )

    def actions(self, sequences: Sequences) -> np.ndarray:
        """Return the int64 actions that write these sequences, with -1 after the end."""
        tokens, lengths = sequences
        places = np.arange(lengths.max() + (self.end is not None))
        actions = np.where(
            places < lengths[:, None], tokens[:, places.clip(max=tokens.shape[1] - 1)], -1
        )
        if self.end is not None:
            actions[np.arange(len(actions)), lengths] = self.end
        return actions.astype(np.int64)


def encoded(vocabulary: Vocabulary, rows: Sequence[Any]) -> Sequences:
    """Pad texts, or lists of tokens or ids, into arrays."""
    if isinstance(rows, Sequences):
        return rows
    ids = [vocabulary.encode(row) if len(row) and isinstance(row[0], str) else row for row in rows]
    if len(ids) * (longest := max(map(len, ids), default=0)) > MAX_CELLS:
        raise InputError(
            f"{len(ids):,} sequences of up to {longest:,} tokens exceed the limit of {MAX_CELLS:,} "
            "for their product. Use fewer, or remove the longest."
        )
    sequences = Sequences.of(ids)
    if ids and not 0 <= sequences.tokens.min() <= sequences.tokens.max() < len(vocabulary):
        raise InputError(f"A sequence holds an id outside 0 to {len(vocabulary) - 1}.")
    return sequences


def _unscored(tokens: Any, lengths: Any) -> Any:
    raise InputError(
        "This corpus has no discriminator yet. Finish training it with SeqGAN (the default of "
        "`seqenvs train text`), or give a scorer."
    )

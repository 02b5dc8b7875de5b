"""The prompts of `TokenGen-v0`."""

from collections.abc import Sequence
from numbers import Integral
from os import PathLike
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from seqenvs.arrays import Array, to_numpy
from seqenvs.errors import FileFormatError, InputError
from seqenvs.text.reading import MAX_LENGTH, read_texts
from seqenvs.text.vocabulary import Vocabulary

PromptSource: TypeAlias = Sequence[str | Sequence[str] | Sequence[int]] | str | PathLike[str]

_MOST_CHARACTERS = 100 * MAX_LENGTH


class Prompts(NamedTuple):
    """One prompt a row."""

    tokens: Array  # int32 [rows, width], padded with -1 on the left


def read_prompts(source: PromptSource, vocabulary: Vocabulary) -> Prompts:
    """Encode texts, lists of tokens or of ids, or the lines of a file."""
    is_file = isinstance(source, str | PathLike)
    rows = []
    for place, prompt in read_texts(source) if is_file else enumerate(source):  # type: ignore[arg-type]
        try:
            rows.append(_encode(prompt, vocabulary))
        except InputError as error:
            if is_file:
                raise FileFormatError(source, place, str(error)) from None  # type: ignore[arg-type]
            raise InputError(f"prompts[{place}]: {error}") from None
    if not rows:
        raise InputError("prompts is empty. Give at least one, or leave it out.")
    tokens = np.full((len(rows), max(1, *map(len, rows))), -1, np.int32)
    for row, ids in zip(tokens, rows, strict=True):
        row[len(row) - len(ids) :] = ids
    return Prompts(tokens)


def _encode(prompt: Any, vocabulary: Vocabulary) -> list[int]:
    prompt = to_numpy(prompt).tolist() if hasattr(prompt, "dtype") else prompt
    if not isinstance(prompt, Sequence):
        raise InputError(f"A prompt is a text or a list of tokens or ids, not {prompt!r:.40}.")
    ids: Any = prompt
    if len(prompt) <= _MOST_CHARACTERS and all(isinstance(part, str) for part in prompt):
        ids = vocabulary.encode(prompt)
    if len(ids) > MAX_LENGTH:
        raise InputError(f"The prompt is too long: the limit is {MAX_LENGTH:,} tokens. Shorten it.")
    for id in ids:
        if not isinstance(id, Integral) or not 0 <= int(id) < len(vocabulary):
            raise InputError(
                f"{id!r} is not a token's id. They run from 0 to {len(vocabulary) - 1}."
            )
    return list(ids)

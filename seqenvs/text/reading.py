"""Read a corpus: one sequence a line, or one column of a table."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Literal

from seqenvs.checks import one_of, whole_number
from seqenvs.errors import FileFormatError, excerpt, notify
from seqenvs.extras import import_extra
from seqenvs.files.opening import FilePath, ending
from seqenvs.files.text import MAX_TEXT_BYTES, read_lines
from seqenvs.text.columns import read_column

TokenKind = Literal["auto", "words", "characters"]
MAX_LENGTH = 1024

_SEPARATORS = {"words": " ", "characters": ""}
_SAMPLE_LINES = 1000
_MOST_CHARACTERS_A_TOKEN = 100
# Thai, Lao, Myanmar, Khmer, kana and Chinese characters: scripts that put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


class Corpus(list[list[str]]):
    """Token lists, which know whether their tokens are "words" or "characters"."""

    tokens: Literal["words", "characters"]

    @property
    def separator(self) -> str:
        """What stands between two tokens in text."""
        return _SEPARATORS[self.tokens]


def read_corpus(
    path: FilePath,
    column: str | None = None,
    tokens: TokenKind = "auto",
    *,
    keep_case: bool = False,
    max_length: int = MAX_LENGTH,
) -> Corpus:
    """Return the token lists of a text file or a table. Blank lines and cells are skipped.

    Args:
        path: The file, which may be gzipped.
        column: The name of a table's column. A .csv or .tsv file of several columns needs it.
        tokens: "words" are NLTK's, in lower case. "auto" takes characters if most lines have no
            space, or are in a script without spaces.
        keep_case: Leave the case of words as it is. That of characters always is.
        max_length: A sequence of more tokens is an error: none is ever cut.
    """
    one_of("tokens", tokens, ("auto", *_SEPARATORS))
    whole_number("max_length", max_length, 1, MAX_LENGTH)
    texts = read_texts(path, column)
    sample = list(islice(texts, _SAMPLE_LINES))
    if column is None and not is_table(path):
        _warn_if_structured(path, [text for _, text in sample])
    if tokens == "auto":
        tokens = _kind([text for _, text in sample])
    split, sequences = splitter(tokens, keep_case), Corpus()
    sequences.tokens = tokens
    for line, text in chain(sample, texts):
        is_huge = len(text) > _MOST_CHARACTERS_A_TOKEN * max_length  # Too slow to split.
        sequence = text.split() if is_huge and tokens == "words" else split(text)
        if is_huge or len(sequence) > max_length:
            raise FileFormatError(
                path, line, f"the line is too long: it has {len(sequence):,} {tokens} in "
                f"{len(text):,} characters, and the limit is {max_length:,} {tokens}. Nothing is "
                "ever cut, so split or remove it."
            )  # fmt: skip
        sequences.append(sequence)
    return sequences


def splitter(tokens: Literal["words", "characters"], keep_case: bool) -> Callable[[str], list[str]]:
    """Return the function that `read_corpus` splits a line with."""
    if tokens == "characters":
        return list
    split = import_extra("nltk.tokenize", "Splitting words").NLTKWordTokenizer().tokenize
    return split if keep_case else lambda text: split(text.lower())


def is_table(path: FilePath) -> bool:
    """Tell whether a file's name promises a table."""
    return ending(path) in (".csv", ".tsv")


def read_texts(path: FilePath, column: str | None = None) -> Iterator[tuple[int, str]]:
    """Yield each line or cell that holds text, stripped, with its line number."""
    if column is not None or is_table(path):
        texts = read_column(path, column)
    else:
        texts = enumerate(read_lines(path, max_bytes=MAX_TEXT_BYTES), start=1)
    is_empty = True
    for line, text in texts:
        if text := text.strip():
            is_empty = False
            yield line, text
    if is_empty:
        place = "the corpus" if column is None else f"column {excerpt(column)} of the corpus"
        raise FileFormatError(path, None, f"{place} is empty. Give one sequence a line.")


def _warn_if_structured(path: FilePath, texts: list[str]) -> None:
    if all("\t" in text for text in texts):
        notify(path, None, "every line has a tab. If this is a table, name its --column.")
    elif all(text.startswith('{"') for text in texts):
        notify(path, None, "these lines of JSON are read as prose. Save just the texts instead.")


def _kind(texts: list[str]) -> Literal["words", "characters"]:
    spaced = sum(
        len(text.split(maxsplit=1)) > 1 and 4 * len(_UNSPACED.findall(text)) < len(text)
        for text in texts
    )
    return "words" if 2 * spaced > len(texts) else "characters"

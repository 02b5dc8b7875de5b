"""BLEU and Self-BLEU as Texygen defines them (Zhu et al., 2018), and other measures of samples.

Every reference serves every hypothesis, so an n-gram needs only its highest count in any one
reference. That makes a whole set a few sorts, where a loop over sentences takes an hour.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from seqenvs.checks import whole_number
from seqenvs.errors import InputError

TokenLists = Sequence[Sequence[Hashable]]

_NO_MATCH = 0.1  # Stands for a count of 0: method 1 of Chen and Cherry (2014).


class _Counts(NamedTuple):
    """How often each n-gram occurs in each sequence that has it."""

    gram: np.ndarray
    sequence: np.ndarray
    times: np.ndarray


def bleu(hypotheses: TokenLists, references: TokenLists, n: int = 4) -> float:
    """Return the mean sentence BLEU-n of token lists, each against all the references.

    It equals the mean of NLTK's `sentence_bleu` with uniform weights and smoothing method 1.
    """
    _check(hypotheses, "hypotheses", 1)
    _check(references, "references", 1)
    count, matches = len(hypotheses), []
    for grams in _counts([*hypotheses, *references], n):
        own = grams.sequence < count
        highest = np.zeros(grams.gram.max(initial=0) + 1, np.int64)
        np.maximum.at(highest, grams.gram[~own], grams.times[~own])
        clipped = np.minimum(grams.times[own], highest[grams.gram[own]])
        matches.append(np.bincount(grams.sequence[own], clipped, count))
    lengths, others = _lengths(hypotheses), np.unique(_lengths(references))
    above = np.searchsorted(others, lengths).clip(max=len(others) - 1)
    return _mean(matches, lengths, others[(above - 1).clip(min=0)], others[above])


def self_bleu(hypotheses: TokenLists, n: int = 4) -> float:
    """Return the mean BLEU-n of each token list against all the others. Lower is more diverse.

    It rises with the number of hypotheses, so compare sets of one size only.
    """
    _check(hypotheses, "hypotheses", 2)
    matches = []
    for grams in _counts(hypotheses, n):
        # Sorted by falling count, only an n-gram's first sequence can be clipped: by its second.
        gram, sequence, count = (part[np.lexsort((-grams.times, grams.gram))] for part in grams)
        is_first = np.diff(gram, prepend=-1) != 0
        second = np.where(np.diff(gram, append=-1) == 0, np.roll(count, -1), 0)
        matches.append(np.bincount(sequence, np.where(is_first, second, count), len(hypotheses)))
    lengths = _lengths(hypotheses)
    order = np.argsort(lengths)
    ranked = lengths[order]
    below, above = np.empty_like(lengths), np.empty_like(lengths)
    below[order], above[order] = np.r_[ranked[1], ranked[:-1]], np.r_[ranked[1:], ranked[-2]]
    return _mean(matches, lengths, below, above)


def distinct(hypotheses: TokenLists, n: int = 2) -> float:
    """Return the share of all n-grams that is left once repeats are dropped (Li et al., 2016)."""
    *_, grams = _counts(hypotheses, n)
    return len(np.unique(grams.gram)) / max(1, int(grams.times.sum()))


def copied(hypotheses: TokenLists, training: TokenLists) -> float:
    """Return the share of hypotheses that equal a training sequence."""
    known = set(map(tuple, training))
    return sum(tuple(hypothesis) in known for hypothesis in hypotheses) / len(hypotheses)


def _check(sequences: TokenLists, name: str, fewest: int) -> None:
    if len(sequences) < fewest:
        raise InputError(f"There are {len(sequences)} {name}, but at least {fewest} must be given.")
    if any(isinstance(sequence, str) or not hasattr(sequence, "__len__") for sequence in sequences):
        raise InputError(f"{name} must be lists of tokens. Split each text, as in text.split().")


def _lengths(sequences: TokenLists) -> np.ndarray:
    return np.fromiter(map(len, sequences), np.int64, len(sequences))


def _counts(sequences: TokenLists, n: int) -> Iterator[_Counts]:
    """Count 1-grams to n-grams. Each order is numbered from the one before and one more token."""
    ids: dict[Hashable, int] = {}
    numbered = [ids.setdefault(token, len(ids)) for sequence in sequences for token in sequence]
    tokens, lengths = np.array(numbered, np.int64), _lengths(sequences)
    sequence = np.repeat(np.arange(len(sequences)), lengths)
    start, gram = np.arange(len(tokens)), tokens
    ends = np.cumsum(lengths)
    for order in range(whole_number("n", n, 1)):
        if order:
            fits = start + order < ends[sequence]
            start, sequence = start[fits], sequence[fits]
            gram = np.unique(gram[fits] * len(ids) + tokens[start + order], return_inverse=True)[1]
        pairs, count = np.unique(gram * len(sequences) + sequence, return_counts=True)
        yield _Counts(*np.divmod(pairs, len(sequences)), count)


def _mean(
    matches: list[np.ndarray], lengths: np.ndarray, below: np.ndarray, above: np.ndarray
) -> float:
    """Combine the orders' matches. The nearer of two reference lengths counts, or the shorter."""
    found = np.array(matches)
    possible = (lengths - np.arange(len(matches))[:, None]).clip(min=1)
    precision = np.log(np.where(found > 0, found, _NO_MATCH) / possible).mean(axis=0)
    nearest = np.where(abs(below - lengths) <= abs(above - lengths), below, above)
    brevity = np.minimum(0, 1 - nearest / lengths.clip(min=1))
    return float(np.where(found[0] > 0, np.exp(precision + brevity), 0).mean())

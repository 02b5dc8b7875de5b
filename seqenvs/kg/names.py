"""Numbered names, with look-ups whose errors offer the closest ones."""

from __future__ import annotations

import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import cached_property
from itertools import filterfalse

import numpy as np

from seqenvs.errors import InputError, InputWarning

_SHORTLIST = 300
_NO_NAME = ("NULL", "NA", "N/A", "#N/A", "NaN", "None", "\\N")


class Names:
    """Distinct strings, numbered from 0.

    Attributes:
        kind: What they name, such as `"entity"`. Errors use it.
    """

    def __init__(self, kind: str, names: Iterable[str]) -> None:
        self.kind = kind
        self._names = tuple(names)

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __getitem__(self, index: int) -> str:
        if index < 0:
            raise IndexError(f"There is no {self.kind} number {index}.")
        return self._names[index]

    def __contains__(self, name: object) -> bool:
        return name in self._indices

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Names) and self._names == other._names

    def __repr__(self) -> str:
        return f"<{len(self):,} {self.kind} names>"

    def __reduce__(self) -> tuple[type[Names], tuple[str, tuple[str, ...]]]:
        return Names, (self.kind, self._names)

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self._names)}

    def index(self, name: object) -> int:
        """Return the number of `str(name)`, or raise an `InputError` with the closest names."""
        text = str(name)
        # A keyboard and a file may compose an accent in different ways.
        for spelling in (text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))):
            if spelling in self._indices:
                return self._indices[spelling]
        closest = ", ".join(map(repr, self.closest(text)))
        hint = f" The closest names are {closest}." if closest else ""
        raise InputError(f"The graph has no {self.kind} named {text!r}.{hint}")

    def closest(self, name: str, count: int = 3) -> list[str]:
        """Return the `count` names most like `name`, best first. Case is ignored."""
        shortlist = self._names if len(self) <= _SHORTLIST else self._shortlist(name)
        matcher = SequenceMatcher(b=name.lower())

        def likeness(other: str) -> tuple[bool, float]:
            matcher.set_seq1(other.lower())
            # Spreadsheets and shells lose leading zeros, and WordNet's names differ in little else.
            return other.lstrip("0") == name.lstrip("0"), matcher.ratio()

        return sorted(shortlist, key=likeness, reverse=True)[:count]

    def _shortlist(self, name: str) -> list[str]:
        """Rank all names by shared pairs of bytes: difflib alone takes a minute on a million."""
        pairs = _byte_pairs(self._names)
        wanted = np.unique(_byte_pairs([name]))
        starts = np.flatnonzero(pairs < 256)
        shared = np.zeros(len(starts), np.int32)
        owner = np.cumsum(pairs < 256, dtype=np.int32) - 1
        for pair in wanted[:64]:
            shared[owner[pairs == pair]] += 1  # Adds once a name, however often the pair recurs.
        dice = shared / (np.diff(starts, append=len(pairs)) + len(wanted))
        best = np.sort(np.argpartition(-dice, _SHORTLIST)[:_SHORTLIST])
        return [self._names[index] for index in best]


def _byte_pairs(names: Iterable[str]) -> np.ndarray:
    """Return each pair of adjacent bytes as a uint16. Those below 256 open a name."""
    text = "\0" + "\0".join(name.replace("\0", "") for name in names) + "\0"
    data = np.frombuffer(text.lower().encode(errors="replace"), np.uint8).astype(np.uint16)
    return data[:-1] << 8 | data[1:]


class Numbering(dict[str, int]):
    """Gives each name the next number when it is first looked up."""

    def __missing__(self, name: str) -> int:
        number = self[name] = len(self)
        return number

    def sort(self, kind: str, leading: np.ndarray | None = None) -> tuple[Names, np.ndarray]:
        """Sort the names, so that an id says nothing about where in a file its name stood.

        Args:
            kind: What they name.
            leading: Numbers, of any shape, whose names go before all the others.

        Returns:
            The names, and the int32 new number of each old one.
        """
        names = list(self)
        self._warn_of_lookalikes(kind)
        for name in filter(self.__contains__, _NO_NAME):
            doubt = f"{name!r} is read as one {kind}. If it marks a missing one, drop those rows."
            warnings.warn(doubt, InputWarning, stacklevel=2)
        order = np.array(sorted(range(len(names)), key=names.__getitem__), np.int64)
        if leading is not None:
            later = np.ones(len(names), np.bool_)
            later[leading] = False
            order = order[np.argsort(later[order], kind="stable")]
        renumbered = np.empty(len(names), np.int32)
        renumbered[order] = np.arange(len(names))
        return Names(kind, map(names.__getitem__, order.tolist())), renumbered

    def _warn_of_lookalikes(self, kind: str) -> None:
        for name in filterfalse(str.isascii, self):
            plain = unicodedata.normalize("NFKC", name)
            if plain != name and plain in self:
                warnings.warn(
                    f"The {kind} names {name!a} and {plain!a} look alike, but are kept apart. "
                    "If they mean the same, spell them the same.",
                    InputWarning,
                    stacklevel=2,
                )
                return

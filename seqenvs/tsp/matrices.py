"""Distances as people list them: half of a table, or one leg a row."""

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from seqenvs.errors import FileFormatError, excerpt, notify
from seqenvs.files.numbers import is_number, parse_numbers
from seqenvs.files.opening import FilePath
from seqenvs.files.tables import Row
from seqenvs.tsp.cities import MAX_MATRIX_CITIES, Cities, check_size
from seqenvs.tsp.columns import role
from seqenvs.tsp.sources import blame, instance_name

_ENDS = (
    re.compile(r"(origin|from|source|start)[ _]?(id|name|city)?", re.IGNORECASE),
    re.compile(r"(destination|dest|to|target|end)[ _]?(id|name|city)?", re.IGNORECASE),
)
_MEASURE = re.compile(
    r"dist|cost|length|weight|time|durat|(?<![a-z])(km|m|met[er]+s|mi|miles|min|minutes|hours)\b",
    re.IGNORECASE,
)


def mirrored(path: FilePath, matrices: np.ndarray) -> np.ndarray:
    """Fill in the triangle of `[N, n, n]` distances that is all zeros, if just one is."""
    if matrices.shape[1] < 3 or (matrices[:, 0, 1].any() and matrices[:, 1, 0].any()):
        return matrices
    if np.triu(matrices, 1).any() == np.tril(matrices, -1).any():
        return matrices
    notify(path, None, "half of the distances are blank or 0, so they mirror the other half.")
    return matrices + matrices.mT


def ends_of_legs(header: Row, first: Row) -> list[int] | None:
    """Return the columns of origin and destination, if the table is a list of legs."""
    found = [[at for at, title in enumerate(header.cells) if end.fullmatch(title)] for end in _ENDS]
    if any(len(places) != 1 for places in found):
        return None
    # A matrix may have cities named Start and End.
    is_matrix = len(header.cells) > 3 and all(map(is_number, filter(None, first.cells[1:])))
    return None if is_matrix and not _measures(header) else [*chain(*found)]


def _measures(header: Row) -> list[int]:
    return [at for at, title in enumerate(header.cells) if _MEASURE.search(title)]


def read_legs(path: FilePath, header: Row, ends: list[int], rows: Iterable[Row]) -> Cities:
    """Read rows of origin, destination and distance. A leg that is listed one way serves both."""
    others = (at for at, title in enumerate(header.cells) if title and role(title) != "id")
    values = _measures(header) or [at for at in others if at not in ends]
    if len(values) != 1:
        cause = f"a list of legs needs one column of distances, but has {len(values)}. Keep one."
        raise FileFormatError(path, header.line, cause)
    names: dict[str, int] = {}
    legs = array("i")  # The line, origin and destination of each: there may be many millions.

    def distances() -> Iterator[Row]:
        (start, end), last, width = ends, max(*ends, *values), len(header.cells)
        for line, cells in rows:
            if len(cells) <= last or not (cells[start] and cells[end]):
                cause = "the row lacks a city or its distance. Complete it."
                raise FileFormatError(path, line, cause)
            if any(cells[width:]):
                cause = "the row has more cells than the header. Quote any that holds a separator."
                raise FileFormatError(path, line, cause)
            origin = names.setdefault(cells[start], len(names))
            legs.extend((line, origin, names.setdefault(cells[end], len(names))))
            if len(names) > MAX_MATRIX_CITIES:
                with blame(path, line):
                    check_size(len(names), is_matrix=True)
            yield Row(line, [cells[values[0]]])

    numbers = parse_numbers(path, distances())
    lines, origins, destinations = np.reshape(legs, (-1, 3)).T
    earliest = np.full((len(names), len(names)), lines[-1])
    np.minimum.at(earliest, (origins, destinations), lines)
    firsts = earliest[origins, destinations]
    for at in np.flatnonzero(firsts != lines)[:1]:
        cause = f"this leg is on line {firsts[at]} already. Keep one."
        raise FileFormatError(path, int(lines[at]), cause)
    matrix = np.where(np.eye(len(names), dtype=bool), 0.0, np.nan)
    matrix[origins, destinations] = numbers
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    for pair in np.argwhere(np.isnan(matrix))[:1]:
        one, other = (excerpt(list(names)[city]) for city in pair)
        raise FileFormatError(path, None, f"no leg joins {one} and {other}. List every pair.")
    with blame(path):
        return Cities((instance_name(path),), "EXPLICIT", None, matrix[None], (tuple(names),))

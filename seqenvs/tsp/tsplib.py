"""Read TSPLIB's instances and tours, and write tours (Reinelt, "TSPLIB 95")."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np

from seqenvs.errors import FileFormatError, excerpt
from seqenvs.files.numbers import parse_numbers
from seqenvs.files.opening import FilePath
from seqenvs.files.writing import write_atomically
from seqenvs.tsp.cities import Cities, check_tour
from seqenvs.tsp.metrics import METRIC_DIMS, METRICS
from seqenvs.tsp.sources import NotAnInstanceError, blame, instance_name
from seqenvs.tsp.tsplib_syntax import Document

# Which triangle each layout fills, row by row: the columns of one are the rows of the other.
_FILLS_UPPER = {
    "UPPER_ROW": True,
    "LOWER_ROW": False,
    "UPPER_DIAG_ROW": True,
    "LOWER_DIAG_ROW": False,
    "UPPER_COL": False,
    "LOWER_COL": True,
    "UPPER_DIAG_COL": False,
    "LOWER_DIAG_COL": True,
}
_LAYOUTS = ("FULL_MATRIX", *_FILLS_UPPER)


def read_tsplib(path: FilePath) -> Cities:
    """Read a `.tsp` or `.atsp` file, named after the file. City i is the one with id i + 1."""
    document = Document(path)
    if document.word("TYPE") == "TOUR":
        cause = "this is a tour, not an instance. Name the .tsp or .atsp file that it belongs to."
        raise NotAnInstanceError(path, None, cause)
    n = document.dimension
    if n is None:
        raise document.error("the file has no DIMENSION. Add 'DIMENSION: n', the count of cities.")
    metric = _choice(document, "EDGE_WEIGHT_TYPE", METRICS)
    points = matrices = display = None
    if metric == "EXPLICIT":
        matrices = _read_matrix(document, n)[None]
    elif "EDGE_WEIGHT_SECTION" in document.sections:
        cause = f"{metric} computes distances, yet they are listed. Make EDGE_WEIGHT_TYPE EXPLICIT."
        raise document.error(cause, "EDGE_WEIGHT_SECTION")
    else:
        points = _read_nodes(document, "NODE_COORD_SECTION", n, METRIC_DIMS[metric])[None]
    if "DISPLAY_DATA_SECTION" in document.sections:
        display = _read_nodes(document, "DISPLAY_DATA_SECTION", n, 2)[None]
    elif metric == "EXPLICIT" and "NODE_COORD_SECTION" in document.sections:
        nodes = _read_nodes(document, "NODE_COORD_SECTION", n, None)
        display = nodes[None] if nodes.shape[1] == 2 else None
    elif document.word("DISPLAY_DATA_TYPE") == "TWOD_DISPLAY":
        document.section("DISPLAY_DATA_SECTION")
    document.warn_if_cut_short()
    with blame(path):
        return Cities((instance_name(path),), metric, points, matrices, display=display)


def read_tour(path: FilePath) -> np.ndarray:
    """Read a `.tour` file as 0-based city indices, int64 `[n]`."""
    document = Document(path)
    section = document.section("TOUR_SECTION")
    stops: dict[int, int] = {}  # The line of each id, in the tour's order.
    closed = False
    for line, words in section.rows():
        for word in words:
            city = document.whole_number(word, line, "a city's id")
            if city == -1:
                closed = True
            elif closed:
                raise document.error("a second tour begins here. Keep one tour in a file.", line)
            elif city in stops:
                cause = f"city {city} was visited on line {stops[city]} already. List each once."
                raise document.error(cause, line)
            else:
                stops[city] = line
    n = document.dimension or len(stops)
    if len(stops) != n:
        cause = f"the tour has {len(stops)} cities, but DIMENSION is {n}. Complete it, or fix that."
        raise document.error(cause, section.end)
    if n < 2 or not (closed or document.dimension):
        cause = "the tour is incomplete. List at least 2 cities, and end them with -1."
        raise document.error(cause, section.end)
    return _indices(document, stops, n)


def write_tour(path: FilePath, tour: Any, name: str | None = None) -> None:
    """Write 0-based city indices as a `.tour` file, gzipped if `path` ends in `.gz`."""
    ids = check_tour(tour) + 1
    title = " ".join((Path(path).name if name is None else name).split())
    lines = [f"NAME : {title}", "TYPE : TOUR", f"DIMENSION : {len(ids)}", "TOUR_SECTION"]
    data = "\n".join([*lines, *map(str, ids), "-1", "EOF", ""]).encode(errors="replace")
    compress = Path(path).suffix.lower() == ".gz"
    write_atomically(path, gzip.compress(data, mtime=0) if compress else data)


def _choice(document: Document, key: str, choices: tuple[str, ...]) -> str:
    word = document.word(key)
    if word is None or word not in choices:
        found = "missing" if word is None else excerpt(word)
        raise document.error(f"{key} is {found}, but must be one of {', '.join(choices)}.", key)
    return word


def _read_nodes(document: Document, name: str, n: int, dim: int | None) -> np.ndarray:
    section = document.section(name)
    rows = list(section.rows())
    dim = dim or (max(len(rows[0].cells) - 1, 1) if rows else 1)
    lines: dict[int, int] = {}
    for line, words in rows:
        if len(words) != dim + 1:
            cause = f"expected an id and {dim} coordinates, but found {excerpt(' '.join(words))}."
            raise document.error(f"{cause} Fix the line, or EDGE_WEIGHT_TYPE.", line)
        city = document.whole_number(words[0], line, "a city's id")
        if city in lines:
            cause = f"id {city} was used on line {lines[city]} already. Give each city its own."
            raise document.error(cause, line)
        lines[city] = line
    if len(rows) != n:
        cause = f"{name} has {len(rows):,} cities, but DIMENSION is {n:,}."
        raise _miscount(document, cause, rows[n].line if len(rows) > n else section.end)
    nodes = np.empty((n, dim))
    values = parse_numbers(document.path, ((line, words[1:]) for line, words in rows))
    nodes[_indices(document, lines, n)] = values.reshape(n, dim)
    return nodes


def _indices(document: Document, lines: dict[int, int], n: int) -> np.ndarray:
    """Turn n distinct ids, each with its line, into indices. Some programs count from 0."""
    base = 0 if 0 in lines and n not in lines else 1
    for city, line in lines.items():
        if not base <= city < base + n:
            raise document.error(f"id {city} is out of range. Number the cities 1 to {n}.", line)
    return np.array(list(lines), dtype=np.int64) - base


def _read_matrix(document: Document, n: int) -> np.ndarray:
    layout = _choice(document, "EDGE_WEIGHT_FORMAT", _LAYOUTS)
    section = document.section("EDGE_WEIGHT_SECTION")
    if layout == "FULL_MATRIX":
        listed = np.ones((n, n), dtype=bool)
    elif document.word("TYPE") == "ATSP":
        cause = f"{layout} holds one direction of each leg, but an ATSP needs FULL_MATRIX."
        raise document.error(cause, "EDGE_WEIGHT_FORMAT")
    else:
        listed = np.tri(n, k=0 if "DIAG" in layout else -1, dtype=bool)
        listed = listed.T if _FILLS_UPPER[layout] else listed
    # The diagonal may hold anything, and some programs put "inf" there.
    rows = ((line, [_finite(word) for word in words]) for line, words in section.rows())
    has_inf = any("inf" in text.lower() for _, text in section.lines)
    values = parse_numbers(document.path, rows if has_inf else section.rows())
    if len(values) != listed.sum():
        cause = f"found {len(values):,} distances, but {layout} of {n:,} has {listed.sum():,}."
        raise _miscount(document, cause, section.end)
    matrix = np.zeros((n, n))
    matrix[listed] = values
    np.fill_diagonal(matrix, 0.0)
    if matrix.min() < 0:
        position = int((matrix[listed] < 0).argmax())
        for line, words in section.rows():
            if position < len(words):
                cause = f"the distance {excerpt(words[position])} must be finite and not negative."
                raise document.error(cause, line)
            position -= len(words)
    return matrix if layout == "FULL_MATRIX" else matrix + matrix.T


def _finite(word: str) -> str:
    """Replace infinity by a number that is refused anywhere but on the diagonal."""
    return "-1" if word.lower() in ("inf", "infinity") else word


def _miscount(document: Document, cause: str, line: int) -> FileFormatError:
    return document.error(f"{cause} Fix the header, or fetch the file again if truncated.", line)

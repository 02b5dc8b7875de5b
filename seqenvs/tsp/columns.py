"""Decide which columns of a table hold coordinates, and which the cities' names."""

import re
from typing import NamedTuple

from seqenvs.errors import FileFormatError, excerpt, notify
from seqenvs.files.numbers import is_number
from seqenvs.files.opening import FilePath
from seqenvs.files.tables import Row
from seqenvs.tsp.sources import NotAnInstanceError

_ROLES = {
    "x": "x xcoord xcoordinate xpos easting",
    "y": "y ycoord ycoordinate ypos northing",
    "z": "z zcoord zcoordinate zpos",
    "latitude": "lat latitude latitud breitengrad",
    "longitude": "lon lng long longitude longitud längengrad",
    "name": "name city town place label location stop site address",
    "id": "id index idx no nr num number node i n",
}
_ROLE_OF_WORD = {word: role for role, words in _ROLES.items() for word in words.split()}
_AXES = ("x", "y", "z", "latitude", "longitude")
_NUMBERED_AXIS = re.compile(r"(?:x|dim|coord)[_ ]?\d+", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]?[a-zà-ÿ]+|[A-ZÀ-Þ]+(?![a-z])")
_UNIT = re.compile(r"[(\[].*")
_HEADER_FIX = "Add a header that names the coordinates x, y (and z), or latitude, longitude."


class Columns(NamedTuple):
    """Where a table keeps its coordinates and names, and the metric that they imply."""

    metric: str
    coordinates: list[int]
    label: int | None


def role(title: str) -> str | None:
    """Tell what a column's title stands for: "Pos X (km)" is "x", and "city_id" is "id"."""
    if _NUMBERED_AXIS.fullmatch(title):
        return "axis"
    words = _WORD.findall(_UNIT.sub("", title))
    found = {_ROLE_OF_WORD.get(word.lower()) for word in words}
    if title == "#" or title.startswith("Unnamed: "):
        return "id"
    return next((role for role in (*_AXES[::-1], "id", "name") if role in found), None)


def names_axes(cells: list[str]) -> bool:
    """Tell whether a row is a header that names at least two coordinates."""
    roles = [role(cell) for cell in cells[:1000] if not is_number(cell)]
    return (
        {"x", "y"} <= {*roles} or {"latitude", "longitude"} <= {*roles} or roles.count("axis") > 1
    )


def choose_columns(path: FilePath, header: Row | None, rows: list[Row]) -> Columns:
    """Pick the columns of `rows`, which are as wide as `header`, by title or else by content."""
    columns = list(zip(*(row.cells for row in rows), strict=True))
    filled = [index for index, column in enumerate(columns) if any(column)]
    numeric = [index for index in filled if _is_numeric(columns[index])]
    roles = [role(title) for title in (header.cells if header else [""] * len(columns))]
    if header and names_axes(header.cells):
        metric, coordinates = _by_title(path, header, roles)
    elif header:
        metric, coordinates = "EUCLIDEAN", _under_unknown_titles(path, header, numeric, rows)
    else:
        metric, coordinates = "EUCLIDEAN", _without_ids(path, numeric, rows)
        if len(coordinates) < min(2, len(filled)):
            cause = f"found no two columns of numbers. {_HEADER_FIX}"
            raise NotAnInstanceError(path, rows[0].line, cause)
    # Names are better labels than other text, and that is better than ids.
    others = [index for index in filled if index not in coordinates]
    others = [i for i in others if roles[i] in ("name", "id") or i not in numeric or i == 0]
    label = min(others, key=lambda i: (i in numeric, roles[i] != "name"), default=None)
    return Columns(metric, coordinates, label)


def _is_numeric(column: tuple[str, ...]) -> bool:
    """Let a few bad cells pass, so that they are reported and do not hide their column."""
    cells = [cell for cell in column[:1000] if cell]
    return 2 * sum(map(is_number, cells)) >= max(len(cells), 1)


def _by_title(path: FilePath, header: Row, roles: list[str | None]) -> tuple[str, list[int]]:
    if {"latitude", "longitude"} <= {*roles}:
        metric, axes = "GREAT_CIRCLE", ["latitude", "longitude"]
        if {"x", "y"} <= {*roles}:
            notify(path, header.line, "took latitude and longitude, and ignored x and y.")
    elif {"x", "y"} <= {*roles}:
        metric, axes = "EUCLIDEAN", ["x", "y", "z"] if "z" in roles else ["x", "y"]
    else:
        return "EUCLIDEAN", [index for index, role in enumerate(roles) if role == "axis"]
    chosen = []
    for axis in axes:
        found = [index for index, role in enumerate(roles) if role == axis]
        exact = [i for i in found if _ROLE_OF_WORD.get(header.cells[i].lower()) == axis]
        if len(exact or found) > 1:
            titles = " and ".join(excerpt(header.cells[index]) for index in found[:2])
            cause = f"both {titles} could be the {axis} column. Rename or remove one."
            raise FileFormatError(path, header.line, cause)
        chosen.append((exact or found)[0])
    return metric, chosen


def _under_unknown_titles(
    path: FilePath, header: Row, numeric: list[int], rows: list[Row]
) -> list[int]:
    titles = header.cells
    # An untitled first column is the index that pandas and R write.
    ids = [i for i in numeric if role(titles[i]) in ("id", "name") or (i == 0 and not titles[0])]
    chosen = [i for i in numeric if i not in ids] if ids else _without_ids(path, numeric, rows)
    roles = {role(title) for title in titles}
    listed = ", ".join(excerpt(title) for title in titles[:8])
    if roles & {"latitude", "longitude", "y"} or (roles & {"x"} and len(chosen) > 1):
        cause = f"the columns {listed} name only one of a pair of coordinates. {_HEADER_FIX}"
        raise FileFormatError(path, header.line, cause)
    if not chosen or (len(chosen) == 1 and role(titles[chosen[0]]) != "x"):
        cause = f"found no coordinates among the columns {listed}. {_HEADER_FIX}"
        raise NotAnInstanceError(path, header.line, cause)
    taken = ", ".join(excerpt(titles[index]) for index in chosen[:8])
    notify(path, header.line, f"took {taken} for {len(chosen)}-D coordinates. {_HEADER_FIX}")
    return chosen


def _without_ids(path: FilePath, numeric: list[int], rows: list[Row]) -> list[int]:
    """Drop the first of three or more columns if it counts the rows."""
    if len(numeric) < 3:
        return numeric
    first, second = ([row.cells[index] for row in rows] for index in numeric[:2])
    if not all(map(_is_whole, first)) or len(set(first)) < len(first):
        return numeric
    ids = [int(cell) for cell in first]
    if max(ids) - min(ids) == len(ids) - 1:
        return numeric[1:]
    if (ids == sorted(ids) and len(ids) > 3) or not all(_is_whole(c.lstrip("-")) for c in second):
        cause = f"the first column of numbers may hold ids or coordinates. {_HEADER_FIX}"
        raise FileFormatError(path, rows[0].line, cause)
    notify(path, rows[0].line, f"took the first numbers for coordinates, not ids. {_HEADER_FIX}")
    return numeric


def _is_whole(cell: str) -> bool:
    return cell.isdecimal() and len(cell) < 19

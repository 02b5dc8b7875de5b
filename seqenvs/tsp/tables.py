"""Read CSV and other text tables, of coordinates or of distances."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from seqenvs.errors import FileFormatError, excerpt, notify
from seqenvs.files.numbers import is_number, parse_numbers
from seqenvs.files.opening import FilePath
from seqenvs.files.tables import Row, read_rows
from seqenvs.tsp.cities import MAX_CITIES, MAX_MATRIX_CITIES, Cities, check_size
from seqenvs.tsp.columns import choose_columns, names_axes, role
from seqenvs.tsp.matrices import ends_of_legs, mirrored, read_legs
from seqenvs.tsp.sources import NotAnInstanceError, blame, instance_name

_MAX_ROWS_ABOVE_DATA = 30
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)
_NO_VALUE = re.compile(r"nan|[-+]?inf(inity)?|n/?a|null|none|#[\w/]+[!?]?|[-?]", re.IGNORECASE)


def read_table(path: FilePath, arrays_are: str = "auto") -> Cities:
    """Read one instance from a table. `arrays_are` is as in `read_cities`."""
    stream = read_rows(path, commented_header=True)
    header, rows = _split_header(path, list(islice(stream, _MAX_ROWS_ABOVE_DATA + 2)))
    if header and not names_axes(header.cells) and (ends := ends_of_legs(header, rows[0])):
        return read_legs(path, header, ends, chain(rows, stream))
    width = max(len(rows[0].cells), len(header.cells) if header else 0)
    if width > MAX_MATRIX_CITIES:
        with blame(path, rows[0].line):
            check_size(width - (not is_number(rows[0].cells[0])), is_matrix=True)
    if not (header and names_axes(header.cells)):
        # A square table has no more rows than columns, so one further row rules it out.
        packed = [_pack(row) for row in chain(rows, islice(stream, width + 1))]
        matrix = _as_matrix(path, header, packed, arrays_are)
        if matrix is not None:
            return matrix
        rows = list(_unpack(packed))
    rows += islice(stream, MAX_CITIES + 1)
    if len(rows) > MAX_CITIES:
        cause = f"the table is past the limit of {MAX_CITIES:,} cities. Split the instance."
        raise FileFormatError(path, rows[MAX_CITIES].line, cause)
    return _as_coordinates(path, header, rows)


def _split_header(path: FilePath, top: list[Row]) -> tuple[Row | None, list[Row]]:
    """Find the header among the first rows; return it and the rows after it."""
    data = next((i for i, row in enumerate(top) if any(map(is_number, row.cells))), None)
    if data is None:
        cause = "found no numbers. Give one city a row, like '3.5,7.2', or a TSPLIB file."
        raise NotAnInstanceError(path, None, cause)
    titled = next((i for i, row in enumerate(top[:-1]) if names_axes(row.cells)), None)
    if titled is not None:
        at, data = titled, titled + 1
        data += all(map(_is_unit, top[data].cells))
    elif data > 1 and _numbers_its_columns(top[data - 2 :]):  # Half a matrix begins with a blank.
        at, data = data - 2, data - 1
    elif _numbers_its_columns(top[data:]):
        at, data = data, data + 1
    elif data == 0 or any(map(_NO_VALUE.fullmatch, top[data - 1].cells[1:])):
        return None, top
    else:
        at = data - 1
    skipped = top[:at] + top[at + 1 : data]
    if skipped:
        more = f" (and {len(skipped) - 1} more rows)" if len(skipped) > 1 else ""
        text = excerpt(" ".join(skipped[0].cells))
        notify(path, skipped[0].line, f"skipped {text}{more} as a title above the cities.")
    if data == len(top):
        raise FileFormatError(path, top[-1].line, "no cities follow the header. Add them.")
    return top[at], top[data:]


def _is_unit(cell: str) -> bool:
    return cell == "-" or not (_NO_VALUE.fullmatch(cell) or any(map(str.isdecimal, cell)))


def _numbers_its_columns(rows: list[Row]) -> bool:
    """Tell whether the first row is a header of numbers: pandas' `,0,1`, or a matrix's ids."""
    if len(rows) < 3 or len(rows[0].cells) < 3 or is_number(rows[0].cells[0]):
        return False
    corner, *titles = rows[0].cells
    counts = titles == [str(index) for index in range(len(titles))]
    ids = {row.cells[0] for row in rows[1:]}
    return (counts and not corner) or (ids <= {*titles} and len(ids) > 2)


def _pack(row: Row) -> tuple[int, str]:
    """Hold a row as one string: a large matrix has a hundred million cells."""
    return row.line, "\0".join(row.cells)


def _unpack(packed: list[tuple[int, str]]) -> Iterator[Row]:
    return (Row(line, text.split("\0")) for line, text in packed)


def _as_matrix(
    path: FilePath, header: Row | None, packed: list[tuple[int, str]], arrays_are: str
) -> Cities | None:
    """Read the rows as distances, or return None if they are coordinates."""
    first = next(_unpack(packed)).cells
    counts = first == [str(index) for index in range(len(first))]
    if header is None and counts and len(packed) == len(first) + 1 > 4:
        header, packed = Row(packed[0][0], first), packed[1:]  # As pandas numbers its columns.
    n, width = len(packed), packed[0][1].count("\0") + 1
    heads = [text.partition("\0")[0] for _, text in packed]
    titles = header.cells[-n:] if header and len(header.cells) >= n else None
    if titles == heads and n > 2 and _is_half(packed):
        packed, width = _with_zeros(packed), n + 1
    named_alike = titles == heads and width == n + 1
    if named_alike and heads[0] == "0" and n <= 3 and arrays_are != "distances":
        return None  # pandas numbers the rows and columns of coordinates alike too.
    same_names = width == n + 1 and n > 2 and {*(titles or ())} == {*heads}
    has_names = named_alike or same_names or not any(map(is_number, heads[1:] or heads))
    # Columns that are named after rows hold distances, whatever became of the rest.
    shared = {*heads} & {*(header.cells if header else ())}
    certain = arrays_are == "distances" or named_alike or (has_names and len(shared) > 1)
    if not certain:
        if header and _names_rows_after_columns(header, packed):
            if not header.cells[0] and all(map(str.isdecimal, heads)):  # A data frame's index.
                rest = [(line, text.partition("\0")[2]) for line, text in packed]
                return _as_matrix(path, Row(header.line, header.cells[1:]), rest, "distances")
            cause = "this distance matrix must have its rows' names in the first column. Move them."
            raise FileFormatError(path, header.line, cause)
        if arrays_are == "coordinates" or width - has_names <= 3:
            return None
        if any(role(title) == "id" for title in titles or ()):
            return None
        # One value all along the diagonal marks a matrix that has lost rows or columns.
        if width != n + has_names and not _has_diagonal(packed[: width - has_names], has_names):
            if header is None:
                notify(path, packed[0][0], "the table is not square, so it is read as coordinates.")
            return None
    if width != n + has_names:
        found = f"{n if n <= width else 'more'} rows of {width - has_names} numbers"
        cause = f"a distance matrix must be square, but this has {found}. Complete it, or if "
        raise FileFormatError(path, packed[-1][0], f"{cause}these are coordinates, add a header.")
    if has_names and len(shared) > 1 and not named_alike:
        # With one value along the diagonal as it stands, the names are what is out of order.
        if len(shared) < n or not titles or {*titles} != shared or _has_diagonal(packed, 1):
            cause = "rows and columns differ in their names or their order. Make them alike."
            raise FileFormatError(path, packed[0][0], cause)
        by_name = dict(zip(heads, packed, strict=True))
        heads, packed = titles, [by_name[title] for title in titles]
    matrix = parse_numbers(path, _distance_rows(path, packed, has_names)).reshape(n, n)
    if matrix.min() < 0:
        cause = (
            f"the distance {matrix.min():g} is negative. If these are coordinates, add a header."
        )
        raise FileFormatError(path, packed[int(matrix.argmin()) // n][0], cause)
    names = heads if has_names else titles
    labels = (tuple(names),) if names else None
    with blame(path):
        return Cities(
            (instance_name(path),), "EXPLICIT", None, mirrored(path, matrix[None]), labels
        )


def _has_diagonal(packed: list[tuple[int, str]], names: int) -> bool:
    """Tell whether one value runs along the diagonal, which begins after `names` columns."""
    rows = enumerate(_unpack(packed), names)
    return len({"".join(row.cells[at : at + 1]) for at, row in rows}) == 1


def _is_half(packed: list[tuple[int, str]]) -> bool:
    """Tell whether named rows are blank all over one side of the diagonal."""
    return all(not any(row.cells[at + 2 :]) for at, row in enumerate(_unpack(packed))) or all(
        not any(row.cells[1 : at + 1]) for at, row in enumerate(_unpack(packed))
    )


def _with_zeros(packed: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Put zeros on the blank side of such rows."""
    size, is_lower = len(packed), not any(next(_unpack(packed)).cells[2:])
    filled = []
    for at, (line, (name, *cells)) in enumerate(_unpack(packed)):
        kept = cells[:at] + ["0"] * (size - at) if is_lower else ["0"] * (at + 1) + cells[at + 1 :]
        filled.append(_pack(Row(line, [name, *kept])))
    return filled


def _names_rows_after_columns(header: Row, packed: list[tuple[int, str]]) -> bool:
    titles = {title for title in header.cells if title and not is_number(title)}
    cells = {cell for row in _unpack(packed[:2]) for cell in row.cells}
    return len(titles) > 2 and len(cells & titles) == 2


def _distance_rows(path: FilePath, packed: list[tuple[int, str]], has_names: bool) -> Iterator[Row]:
    for index, (line, cells) in enumerate(_unpack(packed)):
        distances = cells[has_names:]
        if index == len(distances) == len(packed) - 1:
            distances.append("")  # A blank at the diagonal's end.
        if len(distances) != len(packed):
            cause = f"the row has {len(distances)} distances, but needs {len(packed)}. Fix it."
            raise FileFormatError(path, line, cause)
        distances[index] = "0"
        yield Row(line, distances)


def _as_coordinates(path: FilePath, header: Row | None, rows: list[Row]) -> Cities:
    if len(rows) > 1 and (summary := next(filter(_SUMMARY.fullmatch, rows[-1].cells), None)):
        notify(path, rows.pop().line, f"skipped the last row, {summary!r}, as it is no city.")
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda count: (widths[count], count))
    if header and len(header.cells) == width - 1 and _has_row_names(rows):
        header = Row(header.line, ["", *header.cells])
    width = len(header.cells) if header else width
    for line, cells in rows:
        if len(cells) > width or (len(cells) < width and not header):
            raise FileFormatError(
                path,
                line,
                f"the row has {len(cells)} cells, but {'the header' if header else 'the rest'} "
                f"{width}. Complete it, or quote the names and numbers that hold a separator.",
            )
        cells += [""] * (width - len(cells))
    metric, axes, label = choose_columns(path, header, rows)
    values = parse_numbers(path, ((line, [cells[i] for i in axes]) for line, cells in rows))
    points = values.reshape(len(rows), len(axes))
    if metric == "GREAT_CIRCLE":
        _check_degrees(path, points, rows)
    if header is None and rows[0].cells == [str(index) for index in range(len(axes))]:
        notify(path, rows[0].line, "took this row for a city. If it is a header, write x,y.")
    labels = None if label is None else (tuple(row.cells[label] for row in rows),)
    with blame(path):
        return Cities((instance_name(path),), metric, points[None], labels=labels)


def _has_row_names(rows: list[Row]) -> bool:
    """Tell whether the first column is names or a count, which R writes with no title."""
    heads = [row.cells[0] for row in rows]
    return not any(map(is_number, heads)) or heads == [str(i + 1) for i in range(len(heads))]


def _check_degrees(path: FilePath, points: np.ndarray, rows: list[Row]) -> None:
    outside = (np.abs(points) > (90, 360)).any(axis=1)
    if outside.any():
        latitude, longitude = points[outside.argmax()]
        raise FileFormatError(
            path,
            rows[outside.argmax()].line,
            f"latitude {latitude:g}, longitude {longitude:g} is no place on Earth. "
            "Give decimal degrees, and check that the two columns are not swapped.",
        )

"""One column of a table of text.

Prose holds commas, quotes, hashes and dashes, which would mislead the guesses that suit tables of
numbers. So the header alone decides the separator, and no row counts as a comment.
"""

from collections.abc import Iterator
from copy import copy
from itertools import chain, islice, tee

from seqenvs.errors import FileFormatError, excerpt, notify
from seqenvs.files.cells import split_line, split_quoted_row
from seqenvs.files.opening import FilePath
from seqenvs.files.text import MAX_TEXT_BYTES, read_lines

_SEPARATORS = "\t;|,"
_HEADER_LINES = 20


def read_column(path: FilePath, column: str | None) -> Iterator[tuple[int, str]]:
    """Yield the line number and the text of each cell under a header, named in any letter case.

    With no name, the table must have just one column, whose first row is taken for its header.
    """
    lines = enumerate(read_lines(path, max_bytes=MAX_TEXT_BYTES), start=1)
    top = list(islice((pair for pair in lines if pair[1].strip(f' "{_SEPARATORS}')), _HEADER_LINES))
    if not top:
        return
    at, separator, names = _find_header(path, top, column)
    place = _place(path, top[at][0], names, column)
    widths = [text.count(separator) + 1 for _, text in top[at:]]
    padded_width = max(widths[0], min(widths[1:], default=0)) if len(widths) > 2 else widths[0]
    (rest,) = tee(chain(top[at + 1 :], lines), 1)  # A copy of it looks ahead.
    for line, text in rest:
        if text == top[at][1] and len(names) > 1:  # Files that were joined repeat their header.
            continue
        if len(names) == 1 and not text.lstrip().startswith('"'):
            yield line, text.rstrip(f" {separator}") if top[at][1].endswith(separator) else text
            continue
        if '"' in text:
            # Among tabs, a lone quote is plain text, unless the next line cannot be a row.
            goes_on = separator not in next((more for _, more in copy(rest) if more), separator)
            cells = split_quoted_row(
                path, line, text, rest, separator, 0 if goes_on else len(names)
            )
        else:
            cells = split_line(text, separator)
        if len(names) == 1 and any(cells[1:]):
            cells = [text]
        # A spreadsheet pads all rows alike, so a row wider than the header has a stray separator.
        width = len(cells) if '"' in text else text.count(separator) + 1
        if any(cells[len(names) :]) or (width > padded_width and any(cells)):
            raise FileFormatError(
                path, line, f"the row has {width} cells, but the header has {len(names)}. "
                f"Put quotes around text that holds {separator!r}."
            )  # fmt: skip
        if place < len(cells):
            yield line, " ".join(cells[place].split("\n"))
        elif any(cells) and text.count(separator) < place:
            cause = f"skipped a row that stops short of column {excerpt(names[place])}."
            notify(path, None, cause)


def _find_header(
    path: FilePath, top: list[tuple[int, str]], column: str | None
) -> tuple[int, str, list[str]]:
    """Return the header's place among the first lines, its separator and its cells."""
    splits = [
        [(separator, split_line(text, separator)) for separator in _SEPARATORS if separator in text]
        or [(",", split_line(text, ","))]
        for _, text in top
    ]
    first = int(top[0][1].lower().lstrip('"').startswith("sep=") and len(top) > 1)
    if column is None:  # A lone cell above rows that all split alike is a title, not a header.
        below = [{(mark, len(cells)) for mark, cells in each if len(cells) > 1} for each in splits]
        if len(top) > first + 2 and not below[first] and set.intersection(*below[first + 1 :]):
            return first + 1, *max(splits[first + 1], key=lambda split: len(split[1]))
    found = [
        (at, separator, names)
        for at in range(first, len(top))
        for separator, names in sorted(splits[at], key=lambda split: -len(split[1]))
        if column is None or _key(column) in map(_key, names)
    ]
    if not found:
        names = max(chain(*splits[first : first + 3]), key=lambda split: len(split[1]))[1]
        cause = f"no column is named {excerpt(column or '')}. Choose one of {_listed(names)}."
        raise FileFormatError(path, None, cause)
    if found[0][0] > first:
        notify(path, top[first][0], f"skipped {excerpt(top[first][1])} as a title above the table.")
    return found[0]


def _place(path: FilePath, line: int, names: list[str], column: str | None) -> int:
    if column is None:
        if len(names) > 1:
            raise FileFormatError(
                path, line, f"the table has the columns {_listed(names)}. Name one with --column "
                "when you train, or give a .txt file with one sequence a line."
            )  # fmt: skip
        notify(path, line, f"took {excerpt(names[0])} for a header. Name the file .txt to keep it.")
        return 0
    exact = [at for at, name in enumerate(names) if name == column]
    places = exact or [at for at, name in enumerate(names) if _key(name) == _key(column)]
    if len(places) > 1:
        raise FileFormatError(path, line, f"two columns are named {excerpt(column)}. Rename one.")
    return places[0]


def _key(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


def _listed(names: list[str]) -> str:
    return ", ".join(map(excerpt, names[:20]))

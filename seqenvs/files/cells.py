"""Split a table's line into cells, honouring quotes. A separator of None means whitespace."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

from seqenvs.errors import FileFormatError
from seqenvs.files.opening import FilePath

_MAX_LINES_IN_A_CELL = 100


@cache
def _cell_pattern(separator: str | None) -> re.Pattern[str]:
    """Match one cell and what ends it: group 1 is a quoted cell, group 2 a bare one."""
    quoted = r'"((?:[^"]|"")*+)"'
    if separator is None:
        return re.compile(rf"\s*+(?:{quoted}|(\S++))(\s+|\Z)")
    mark = re.escape(separator)
    return re.compile(rf"(?: *+{quoted} *+|([^{mark}]*+))({mark}|\Z)")


def _scan(text: str, separator: str | None) -> tuple[list[str], bool]:
    """Split a row that has quotes, and tell whether one of them opens a cell and never closes."""
    cells, is_open = [], False
    for match in _cell_pattern(separator).finditer(text):
        quoted, bare, end = match.groups()
        cell = (bare if quoted is None else quoted.replace('""', '"')).strip()
        is_open |= quoted is None and cell.startswith('"') and cell.count('"') % 2 == 1
        cells.append(cell)
        if not end:
            break
    return cells, is_open


def split_line(text: str, separator: str | None) -> list[str]:
    """Split one line, up to its last filled cell."""
    cells = _scan(text, separator)[0] if '"' in text else [*map(str.strip, text.split(separator))]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def split_quoted_row(
    path: FilePath,
    line: int,
    text: str,
    rest: Iterator[tuple[int, str]],
    separator: str | None,
    width: int,
) -> list[str]:
    """Split a row with quotes, taking more lines from `rest` while a cell stays open."""
    cells, is_open = _scan(text, separator)
    if separator in ("\t", None):
        # Such files are mostly written with no quoting at all, so a quote may be part of a name.
        literal = [cell.strip() for cell in text.split(separator)]
        if len(literal) == width and (is_open or len(cells) < width):
            return literal
    if not is_open:
        return cells
    last = line
    for number, more in islice(rest, _MAX_LINES_IN_A_CELL):
        text, last = text + "\n" * (number - last) + more, number  # `rest` may omit blank lines.
        cells, is_open = _scan(text, separator)
        if not is_open:
            return cells
    cause = 'a quote opens a cell and is never closed. Close it; write a literal quote as "".'
    raise FileFormatError(path, line, cause)

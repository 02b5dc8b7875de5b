"""Read numbers with decimal points or decimal commas, and refuse to guess between them."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from seqenvs.errors import FileFormatError, excerpt
from seqenvs.files.opening import FilePath

_JOINER = "\0"  # No decoded text holds it.
_SPACES = " \u00a0\u2009\u202f'\u2019"
_TIDY = str.maketrans({"\u2212": "-"} | dict.fromkeys(_SPACES))
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{3}})++|\d++"
    digits = rf"(?:{whole})(?:[{decimal}]\d*+)?|[{decimal}]\d++"
    return re.compile(rf"[-+\u2212]?(?:{digits})(?:[eE][-+\u2212]?\d++)?")


_WITH_POINT, _WITH_COMMA = _grammar(".", ","), _grammar(",", ".")


class _Cell(NamedTuple):
    line: int
    text: str


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number in digits, with either decimal mark."""
    cell = _narrow(cell)
    return bool(_WITH_POINT.fullmatch(cell) or _WITH_COMMA.fullmatch(cell))


def parse_numbers(path: FilePath, rows: Iterable[tuple[int, Sequence[str]]]) -> np.ndarray:
    """Read every cell of `(line, cells)` rows as a finite number, into one flat float64 array.

    All cells share one decimal mark. With no comma anywhere it is the point. `1,234` is an error
    unless another cell settles it: `0,5` makes it a fraction and `1,234.5` a whole number.
    """
    # One string a row takes a tenth of the memory of one a cell.
    texts = [(line, _narrow(_JOINER.join(cells))) for line, cells in rows if cells]
    has_commas = any("," in text for _, text in texts)
    decimal_comma = has_commas and _uses_decimal_comma(path, texts)
    parsed = [_parse_row(path, line, text, decimal_comma) for line, text in texts]
    return np.concatenate(parsed) if parsed else np.empty(0)


def _narrow(text: str) -> str:
    """Replace the full-width forms that East Asian keyboards type."""
    return text if text.isascii() else text.translate(_FULL_WIDTH)


def _uses_decimal_comma(path: FilePath, texts: list[tuple[int, str]]) -> bool:
    settles: dict[str, _Cell] = {}  # By decimal mark, a cell that allows no other.
    unsure: dict[str, _Cell] = {}  # By the mark that it holds, a cell like 1,234.
    groups_thousands = False
    for line, text in texts:
        for cell in text.split(_JOINER):
            marks = cell.count(".") + cell.count(",")
            point, comma = _WITH_POINT.fullmatch(cell), _WITH_COMMA.fullmatch(cell)
            if not (point or comma):
                raise _not_a_number(path, line, cell)
            if not (point and comma):
                settles.setdefault("." if point else ",", _Cell(line, cell))
                groups_thousands |= marks > 1
            elif marks:
                unsure.setdefault("." if "." in cell else ",", _Cell(line, cell))
    fix = "Write every number with a decimal point and no thousands separator."
    if len(settles) == 2:
        first, second = sorted(settles.values())
        cause = f"{excerpt(second.text)} has another decimal mark than {excerpt(first.text)}"
        raise FileFormatError(path, second.line, f"{cause} on line {first.line}. {fix}")
    decimal_comma = "," in settles
    doubt = unsure.get("." if decimal_comma else ",")
    if doubt and not groups_thousands:
        cause = f"{excerpt(doubt.text)} is ambiguous: its mark may set off decimals or thousands."
        raise FileFormatError(path, doubt.line, f"{cause} {fix}")
    return decimal_comma


def _parse_row(path: FilePath, line: int, text: str, decimal_comma: bool) -> np.ndarray:
    cells = text.split(_JOINER)
    if not decimal_comma and "_" not in text:  # Python reads 1_0 as ten.
        try:
            values = np.array(cells, dtype=np.float64)
        except ValueError:
            pass
        else:
            if np.isfinite(values).all():
                return values
    grammar, thousands = (_WITH_COMMA, ".") if decimal_comma else (_WITH_POINT, ",")
    values = np.full(len(cells), np.nan)
    for index, cell in enumerate(cells):
        if grammar.fullmatch(cell):
            values[index] = float(cell.translate(_TIDY).replace(thousands, "").replace(",", "."))
        if not np.isfinite(values[index]):
            raise _not_a_number(path, line, cell)
    return values


def _not_a_number(path: FilePath, line: int, cell: str) -> FileFormatError:
    found = f"{excerpt(cell)} is not a finite number" if cell else "a number is missing"
    return FileFormatError(path, line, f"{found}. Write a plain one there, like 1234.5.")

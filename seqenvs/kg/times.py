"""Read the times of interactions, and refuse to guess whether 01/02/2024 is in January."""

import math
import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property

from dateutil import parser

from seqenvs.errors import FileFormatError, excerpt
from seqenvs.files.numbers import is_number, parse_numbers
from seqenvs.files.opening import FilePath

_YEAR_LAST = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d\d|\d{4})(?!\d)")
_FOUR_DIGITS_OR_A_MONTH = re.compile(r"\d{4}|[A-Za-z]{3}")
_LONGEST = 60
_FIX = "Write times like 2024-02-01 13:30:00, or as numbers."


def looks_like_a_date(cell: str) -> bool:
    """Tell whether a cell that is no number is a date, with its day and month in either order."""
    for is_day_first in (True, False):
        with suppress(ValueError, ArithmeticError, Warning):
            return bool(_moment(cell, is_day_first))
    return False


class Times:
    """Turns the cells of one column into seconds. Times with no zone are taken for UTC.

    Args:
        path: The file, for errors.
        column: Reads the whole column again, as (line, cell).
    """

    def __init__(self, path: FilePath, column: Callable[[], Iterable[tuple[int, str]]]) -> None:
        self.path, self._column = path, column

    def seconds(self, line: int, cell: str) -> float:
        """Return a number as it is, and a date as seconds since 1970."""
        try:
            if "_" not in cell and math.isfinite(seconds := float(cell)):
                return seconds
        except ValueError:
            if is_number(cell):
                return float(parse_numbers(self.path, [(line, [cell])])[0])
        is_day_first = bool(_YEAR_LAST.match(cell)) and self._is_day_first
        with suppress(ValueError, ArithmeticError, Warning):
            moment = _moment(cell, is_day_first)
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        raise FileFormatError(self.path, line, f"{excerpt(cell)} is not a time. {_FIX}")

    @cached_property
    def _is_day_first(self) -> bool:
        """Dots mean so. Otherwise some number above 12 must settle it."""
        settles: dict[bool, tuple[int, str]] = {}
        doubt = None
        for line, cell in self._column():
            if date := _YEAR_LAST.match(cell):
                doubt = doubt or (line, cell)
                if int(date[3]) > 12:
                    settles.setdefault(False, (line, cell))
                elif date[2] == "." or (int(date[1]) > 12 and not 0 < int(date[4]) <= 31):
                    settles.setdefault(True, (line, cell))  # 24/02/01 may begin with its year.
        if len(settles) == 1:
            return True in settles
        assert doubt is not None
        line, cell = max(settles.values(), default=doubt)
        cause = "is in another order than earlier dates" if settles else "is ambiguous"
        raise FileFormatError(
            self.path, line, f"the date {excerpt(cell)} {cause}: which part is the day? {_FIX}"
        )


def _moment(cell: str, is_day_first: bool) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(cell.replace("/", "-").removesuffix(" UTC"))
    if date := _YEAR_LAST.match(cell):
        day, month = (date[1], date[3]) if is_day_first else (date[3], date[1])
        year = datetime.strptime(date[4], "%y").year if len(date[4]) == 2 else date[4]
        datetime(int(year), int(month), int(day))  # The parser would swap a bad month away.
        cell = f"{year}-{month}-{day}{cell[date.end() :]}"
    if len(cell) > _LONGEST or not _FOUR_DIGITS_OR_A_MONTH.search(cell):
        raise ValueError
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # Of a zone that it does not know.
        one, other = (parser.parse(cell, default=datetime(n, n, n)) for n in (1, 3))
    if one != other:  # The cell lacks a part of its date.
        raise ValueError
    return one

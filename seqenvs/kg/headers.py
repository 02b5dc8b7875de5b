"""Decide which column of a table holds each role, by its titles or by `columns`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from seqenvs.errors import FileFormatError, InputError, excerpt, notify
from seqenvs.files.numbers import is_number
from seqenvs.files.opening import FilePath
from seqenvs.files.tables import Row
from seqenvs.kg.times import looks_like_a_date

TRIPLE = ("head", "relation", "tail")
INTERACTION = ("user", "item", "time")
LINK = ("item", "entity")

# The likeliest word for each role comes first, and so does the likeliest ending.
_WORDS = {
    "head": "head subject source from src subj sub start entity1 node1 e1",
    "relation": "relation predicate relationship rel pred property edge link type label",
    "tail": "tail object target to dst destination obj end entity2 node2 e2",
    "user": "user customer uid member client buyer reviewer visitor",
    "item": "item product movie artist book song track article iid isbn asin sku",
    "time": "timestamp time datetime date ts unixtime createdat",
    "entity": "entity",
}
_ENDINGS = ("", "id", "name", "entity", "node")
_LETTERS = {"h": "head", "r": "relation", "t": "tail", "s": "head", "p": "relation", "o": "tail"}
_OF_TIME = re.compile(r"time|date|unix|_at$|_ts$", re.IGNORECASE)
_OF_OTHER_EVENT = re.compile(r"releas|birth|publi|sign.?up|regist|join|expir", re.IGNORECASE)
_OF_DAY = re.compile(r"date|_at$", re.IGNORECASE)
_DIGITS_OF_DAY, _DIGITS_OF_EPOCH = 5, 9  # Shorter numbers are durations or counts.


class Layout(NamedTuple):
    """Which column holds each role, and how many columns a row has."""

    positions: tuple[int, ...]
    width: int


def match(cells: Sequence[str], roles: Sequence[str]) -> Layout | None:
    """Read cells as a header. Only `time` may be missing from it."""
    found = {role: _candidates(cells, role) for role in roles}
    if not all(places for role, places in found.items() if role != "time"):
        return None
    return Layout(tuple(places[0] for places in found.values() if places), len(cells))


def from_header(path: FilePath, rows: list[Row], roles: Sequence[str]) -> Layout | None:
    """Do `match` on the first row, look further for a time, and tell of any choice made."""
    (line, titles), layout = rows[0], match(rows[0].cells, roles)
    if layout is None:
        return None
    rivals = {role: _candidates(titles, role) for role in roles}
    guessed = []
    if "time" in roles and len(rows) > 1:
        # A column that is just called "time" may hold a duration, or the time of day.
        sure = [
            at for at in rivals["time"] if titles[at].lower() != "time" or _holds_times(rows, at)
        ]
        free = (at for at in range(len(titles)) if at not in layout.positions)
        guessed = [] if sure else [at for at in free if _holds_times(rows, at)]
        rivals["time"] = list(dict.fromkeys([*sure, *guessed, *rivals["time"]]))
    chosen = {role: places[0] for role, places in rivals.items() if places}
    others = [titles[at] for places in rivals.values() for at in places[1:]]
    if others or guessed:
        taken = ",".join(f"{role}={titles[at]}" for role, at in chosen.items())
        passed = f", and not {', '.join(map(excerpt, others[:5]))}" if others else ""
        notify(path, line, f"read with columns={taken!r}{passed}. Give columns to choose others.")
    return Layout(tuple(chosen.values()), len(titles))


def names_titles(columns: str | None) -> bool:
    """Tell whether `columns` picks by title, as in "user=Buyer,item=Code"."""
    return isinstance(columns, str) and "=" in columns


def from_titles(path: FilePath, header: Row, columns: str, roles: Sequence[str]) -> Layout:
    """Find the titles that `columns` gives for each role, in any letter case."""
    pairs = [[side.strip() for side in part.partition("=")[::2]] for part in columns.split(",")]
    wanted, titles = dict(pairs), [title.casefold() for title in header.cells]
    if not {*roles} - {"time"} <= wanted.keys() <= {*roles}:
        example = ",".join(f"{role}=TITLE" for role in roles)
        raise InputError(f"columns is {columns!r}, but must be like {example!r}.")
    for title in wanted.values():
        if titles.count(title.casefold()) != 1:
            listed = ", ".join(map(excerpt, header.cells[:20]))
            cause = f"{excerpt(title)} must be the title of just one column. They are {listed}."
            raise FileFormatError(path, header.line, cause)
    places = (titles.index(wanted[role].casefold()) for role in roles if role in wanted)
    return Layout(tuple(places), len(titles))


def from_order(columns: str, roles: Sequence[str]) -> Layout:
    """Read `columns` as the header that a file lacks."""
    names = re.split(r"[\s,]+", columns.strip()) if isinstance(columns, str) else []
    layout = match(list(names[0]) if len(names) == 1 else names, roles)
    if layout is None:
        example = "'htr' or 'head,tail,relation'" if roles == TRIPLE else "'user,item,rating,time'"
        raise InputError(
            f"columns is {columns!r}, but must name each column, like {example}; or pick them by "
            f"their titles, like '{roles[0]}=TITLE,{roles[1]}=TITLE,...'."
        )
    return layout


def _candidates(cells: Sequence[str], role: str) -> list[int]:
    """List the columns whose titles suit a role, the best first: `User ID`, `user_id:token`."""
    words = [re.sub(r":(token|float)\w*$|[\W_]", "", cell.lower()) for cell in cells]
    if "".join(sorted(words)) in ("hrt", "ops") and len(words) == 3:
        words = [_LETTERS[word] for word in words]
    endings = (*_ENDINGS, "type") if role == "relation" else _ENDINGS  # Else it is a category.
    forms = [
        word + end for word in _WORDS[role].split() for end in endings if len(word) > 2 or not end
    ]
    return [at for form in forms if form in words for at, word in enumerate(words) if word == form]


def _holds_times(rows: list[Row], at: int) -> bool:
    title = rows[0].cells[at]
    digits = _DIGITS_OF_DAY if _OF_DAY.search(title) else _DIGITS_OF_EPOCH

    def is_time(cell: str) -> bool:
        if not is_number(cell):
            return looks_like_a_date(cell)
        return bool(_OF_TIME.search(title)) and cell[:digits].isdecimal() and len(cell) >= digits

    cells = ("".join(cells[at : at + 1]) for _, cells in rows[1:] if cells != rows[0].cells)
    return not _OF_OTHER_EVENT.search(title) and all(map(is_time, cells))

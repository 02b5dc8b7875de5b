"""Read the columns of one table: triples, interactions or links."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice
from operator import itemgetter
from typing import Any

from seqenvs.errors import FileFormatError, excerpt, notify
from seqenvs.files.numbers import is_number
from seqenvs.files.opening import FilePath
from seqenvs.files.tables import Row, read_rows
from seqenvs.kg import headers
from seqenvs.kg.building import Interaction
from seqenvs.kg.bulk import plain_blocks
from seqenvs.kg.headers import INTERACTION, TRIPLE, Layout
from seqenvs.kg.times import Times

_SAMPLE_ROWS = 2000


def opens_with_an_interaction(path: FilePath) -> bool:
    """Tell whether a table has a header of user and item, or else only two columns."""
    sample = [cells for _, cells in islice(read_rows(path), 20)]
    if not sample or not headers.match(sample[0], INTERACTION):
        return bool(sample) and all(len(cells) == 2 for cells in sample)
    if headers.match(sample[0], TRIPLE):
        notify(path, None, "read as users and items. For triples, give columns='head=TITLE,...'.")
    return True


class Table:
    """A file whose columns have been identified, by its header, by `columns`, or by default.

    Args:
        path: The file.
        roles: `TRIPLE`, `INTERACTION` or `LINK`.
        columns: What the header would say, or the title of each role.
        like: Another file of the same set, whose layout holds if this one has no header.
    """

    def __init__(
        self,
        path: FilePath,
        roles: Sequence[str],
        columns: str | None = None,
        like: "Table | None" = None,
    ) -> None:
        self.path, self.roles = path, roles
        rows = read_rows(path)
        sample = list(islice(rows, _SAMPLE_ROWS))
        stated = headed = None
        if sample and sample[0].cells == ["0", "1", "2"] and not _has_numbered_relations(sample):
            notify(path, sample.pop(0).line, "skipped 0, 1, 2 as a data frame's header.")
        if sample and headers.names_titles(columns):
            headed = headers.from_titles(path, sample[0], str(columns), roles)
        elif not headers.names_titles(columns):
            stated = None if columns is None else headers.from_order(columns, roles)
            headed = headers.from_header(path, sample, roles) if sample else None
        if headed and stated and headed.positions[: len(stated.positions)] != stated.positions:
            cause = f"the header disagrees with columns={columns!r}. Pick by title instead, like "
            raise FileFormatError(path, sample[0].line, f"{cause}'{roles[0]}=TITLE,...'.")
        self.header = sample.pop(0).cells if headed else None
        layout = headed or stated or (like.layout if like else None)
        self.layout: Layout = layout or self._assume(sample)
        if not headed and like is None and _looks_like_a_header(sample, self.layout):
            first = excerpt(", ".join(sample[0].cells))
            names = ",".join(roles[: len(self.layout.positions)])
            notify(path, sample[0].line, f"read {first} as data. If it is a header, write {names}.")
        self.is_empty = not sample
        self._sample, self._rest = sample, rows

    def _assume(self, sample: list[Row]) -> Layout:
        if self.roles == TRIPLE:
            if _relation_seems_last(cells for _, cells in sample if len(cells) == 3):
                raise FileFormatError(
                    self.path,
                    None,
                    "the relations seem to be in the third column. Add the header "
                    "head,tail,relation or pass columns='htr'; if they are second, columns='hrt'.",
                )
            return Layout((0, 1, 2), 3)
        width = max(len(sample[0].cells), 2) if sample else 2
        if width > 2:
            notify(
                self.path,
                None,
                f"no known header, so columns 1 and 2 are read as {self.roles[0]} and "
                f"{self.roles[1]} and the rest ignored. Name them {', '.join(self.roles)}, or "
                f"pick them with columns='{self.roles[0]}=TITLE,...'.",
            )
        return Layout((0, 1), width)

    def __iter__(self) -> Iterator[Any]:
        """Yield a tuple of cells for each row, once. Triples aside, `line` is the latest's."""
        return chain.from_iterable(self._stretches())

    def _stretches(self) -> Iterator[Iterable[tuple[str, ...]]]:
        yield self._checked(self._sample)
        (positions, width), done = self.layout, 0
        is_long = len(self._sample) >= _SAMPLE_ROWS - 1
        if is_long and self.roles == TRIPLE and len(self._sample[-1].cells) == width:
            for line, cells in plain_blocks(self.path, self._sample[-1]):
                if line < 0:
                    return
                if self.header and self.header[0] in cells[::width]:
                    break
                yield zip(*(cells[position::width] for position in positions), strict=True)
                done = line
        yield self._checked(dropwhile(lambda row: row.line <= done, self._rest))

    def _checked(self, rows: Iterable[Row]) -> Iterator[tuple[str, ...]]:
        positions, width = self.layout
        pick, header = itemgetter(*positions), self.header
        for self.line, cells in rows:
            if len(cells) != width and not max(positions) < len(cells) < width:
                raise self._wrong_width(cells)
            picked = pick(cells)
            if "" in picked:
                cause = f"the {self.roles[picked.index('')]} is empty. Fill it in or drop the line."
                raise FileFormatError(self.path, self.line, cause)
            if cells != header:  # Files joined end to end repeat it.
                yield picked

    def _wrong_width(self, cells: list[str]) -> FileFormatError:
        names = ", ".join(self.header or self.roles[: len(self.layout.positions)])
        fix = "Use the same separator on every line, and fill in what is missing."
        if len(cells) > self.layout.width:
            fix = "Quote names that hold the separator, or name every column in a header."
        found = f"found {len(cells)} in {excerpt(' | '.join(cells))}"
        cause = f"expected {self.layout.width} cells ({names}), but {found}. {fix}"
        return FileFormatError(self.path, self.line, cause)

    def interactions(self) -> Iterator[Interaction]:
        """Yield the rows of an `INTERACTION` table, with times as seconds."""
        times = Times(self.path, self._time_cells)
        for user, item, *time in self:
            yield user, item, times.seconds(self.line, time[0]) if time else None

    def _time_cells(self) -> Iterator[tuple[int, str]]:
        at = self.layout.positions[2]
        return ((line, cells[at]) for line, cells in read_rows(self.path) if at < len(cells))

    def links(self) -> dict[str, str]:
        """Return the entity of each item of a `LINK` table."""
        links: dict[str, str] = {}
        for item, entity in self:
            if links.setdefault(item, entity) != entity:
                cause = f"item {excerpt(item)} is linked to {excerpt(links[item])} already."
                raise FileFormatError(self.path, self.line, f"{cause} Keep one link an item.")
        return links


def _has_numbered_relations(sample: list[Row]) -> bool:
    return all(len(cells) > 1 and is_number(cells[1]) for _, cells in sample[1:20])


def _relation_seems_last(rows: Iterable[list[str]]) -> bool:
    """Relations are few and are not entities, so the second and third columns give it away."""
    columns = [set(column) for column in zip(*rows, strict=True)]
    if not columns:
        return False
    first, second, third = columns
    if len(second) > max(100, 10 * len(third)):
        return True
    shares_entities = 4 * len(second & first) >= len(second)
    return shares_entities and len(third) < len(second) and not third & (first | second)


def _looks_like_a_header(sample: list[Row], layout: Layout) -> bool:
    """Tell whether the first row is words that no other row uses, in a table that repeats names."""
    if len(sample) < 5 or any(map(is_number, sample[0].cells)):
        return False
    others = [cell for _, cells in sample[1:] for cell in cells[: layout.width]]
    return 2 * len(set(others)) < len(others) and set(others).isdisjoint(sample[0].cells)

"""Split text tables into rows of cells, as people and spreadsheets write them."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from seqenvs.errors import excerpt, notify
from seqenvs.files.cells import split_line, split_quoted_row
from seqenvs.files.numbers import is_number
from seqenvs.files.opening import FilePath
from seqenvs.files.text import MAX_STREAM_BYTES, read_lines

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 1 << 20
_COMMENT = re.compile(r"\s*(#+|%+|//)(\s|$)?")
_RULE = re.compile(r"[\s|,;:+]*+(?:[-=]{3,}+[\s|,;:+]*+)++|```\w*+\s*+")
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"\t]*+"')
_DECIMAL_COMMA = re.compile(r"[-+\u2212]?\d+,\d+(?:[eE][-+]?\d+)?")


class Row(NamedTuple):
    """The stripped cells of a row, and the 1-based line on which it begins."""

    line: int
    cells: list[str]


def read_rows(
    path: FilePath, *, max_bytes: int = MAX_STREAM_BYTES, commented_header: bool = False
) -> Iterator[Row]:
    """Yield the header, if there is one, and the data rows of a table, in bounded memory.

    The separator is a tab, semicolon, pipe, comma or whitespace, or what a first line `sep=;`
    names. Rows may differ in length: that is for the caller to judge. Empty cells beyond the
    table's usual width are dropped.

    Blank and all-empty rows, rules of dashes, code fences and comments are skipped. `#name`
    followed by more cells is data. Titles, and comments that have the table's shape, could be
    data too, so skipping them gives an `InputWarning`.

    Args:
        path: A text file, as `read_lines` accepts it.
        max_bytes: The limit on its unpacked size.
        commented_header: Yield a comment like `# x,y` above the data as a row, without its
            marker. `numpy.savetxt` writes headers so.
    """
    lines = enumerate(read_lines(path, max_bytes=max_bytes), start=1)
    sample = _take_sample(lines)
    if not sample:
        return
    declared = _DECLARED_SEPARATOR.fullmatch(sample[0][1])
    sample = sample[1:] if declared else sample
    texts = [text for _, text in sample]
    body = [text for text in texts if not _COMMENT.match(text)] or texts
    body = body[len(body) // 2 :]  # Clear of titles.
    separator = (declared[1].strip(" ") or None) if declared else _find_separator(body, texts)
    width, _ = _usual_width(body, separator)
    titles = _count_titles(sample, separator, width)
    if titles:
        line, text = sample[0]
        more = f" (and {titles - 1} more rows)" if titles > 1 else ""
        notify(path, line, f"skipped {excerpt(text)}{more} as a title above the table.")

    rest = chain(sample[titles:], lines)
    at_top, warned = True, False
    new_row, strip = tuple.__new__, str.strip  # This loop may run ten million times.
    for line, text in rest:
        cells = list(map(strip, text.split(separator)))
        if len(cells) != width or '"' in text or not cells or cells[0][:1] in "#%/-=+:`":
            if _is_comment(text, separator, width):
                cells = split_line(_COMMENT.sub("", text, count=1), separator)
                if len(cells) != width or width == 1:
                    continue
                if not (commented_header and at_top and not any(map(is_number, cells))):
                    if not warned:
                        notify(path, line, f"skipped {excerpt(text)} and its like as comments.")
                    warned = True
                    continue
                yield Row(line, cells)
                continue
            if '"' in text:
                cells = split_quoted_row(path, line, text, rest, separator, width)
            if not any(cells) or _RULE.fullmatch(text):
                continue
            while len(cells) > width and not cells[-1]:
                cells.pop()
        at_top = False
        yield new_row(Row, (line, cells))


def _take_sample(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    """Take the first lines that are not blank, reaching past a long opening comment."""
    sample, plain, size = [], 0, 0
    for line, text in lines:
        if text.strip() and not _RULE.fullmatch(text):
            sample.append((line, text))
            plain += not _COMMENT.match(text)
            size += len(text)
            if plain == _SAMPLE_LINES or size > _SAMPLE_CHARACTERS:
                break
    return sample


def _find_separator(body: list[str], texts: list[str]) -> str | None:
    """Return the separator that splits `body` most evenly, or None for whitespace."""
    body = [_QUOTED.sub("_", text) for text in body if text.strip(" \t,;|")]
    best, best_score = None, (0, 0)
    for separator in "\t;|,":
        if 2 * sum(_filled(split_line(text, separator)) > 1 for text in body) < max(len(body), 1):
            continue
        if separator == "\t":
            return None if _mixes_tabs_and_spaces(body) else separator
        if separator == "," and 2 * sum(map(_has_spaced_decimal_commas, body)) > len(body):
            continue
        width, count = _usual_width(body, separator)
        score = (count, sum(len(split_line(text, separator)) == width for text in texts))
        if score > best_score:
            best, best_score = separator, score
    return best


def _mixes_tabs_and_spaces(body: list[str]) -> bool:
    """Tell whether lines hold only numbers, set apart by spaces as well as by tabs."""
    cells = [cell.strip() for text in body for cell in text.split("\t") if cell.strip()]
    return all(map(is_number, " ".join(cells).split())) and not all(map(is_number, cells))


def _has_spaced_decimal_commas(text: str) -> bool:
    words = [word for word in text.split() if "," in word]
    return len(words) > 1 and all(map(_DECIMAL_COMMA.fullmatch, words))


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _usual_width(texts: list[str], separator: str | None) -> tuple[int, int]:
    """Return the commonest number of cells up to the last filled one, and how common it is."""
    widths = Counter(len(cells) for text in texts if (cells := split_line(text, separator)))
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def _count_titles(sample: list[tuple[int, str]], separator: str | None, width: int) -> int:
    """Count the opening rows that are lone cells, or narrow rows set off by a blank line."""
    titles, only_titles_so_far = 0, True
    for index, (line, text) in enumerate(sample[:-1]):
        cells = split_line(text, separator)
        if not cells or _is_comment(text, separator, width):
            continue
        if _filled(cells) >= width or (is_number(cells[0]) and text.strip() != cells[0]):
            break
        next_line, next_text = sample[index + 1]
        set_off = next_line > line + 1 or not split_line(next_text, separator)
        only_titles_so_far &= len(cells) == 1 and text.count('"') % 2 == 0
        if only_titles_so_far or (set_off and cells[0] and len(cells) <= 2):
            titles = index + 1
    return titles


def _is_comment(text: str, separator: str | None, width: int) -> bool:
    marker = _COMMENT.match(text)
    if not marker:
        return False
    cells = split_line(text, separator)
    if separator and len(cells) > 1 and cells[0] == marker[1]:
        return False  # A column headed "#", or that name.
    if marker[2] is not None:
        return True
    return len(cells) != width and (separator is None or len(cells) == 1)

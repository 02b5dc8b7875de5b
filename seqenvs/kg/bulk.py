"""Split the plain lines of a long table a block at a time, several times faster than by rows."""

import re
from collections.abc import Iterator
from itertools import islice, repeat

from seqenvs.files.opening import FilePath
from seqenvs.files.tables import Row
from seqenvs.files.text import read_lines

_BLOCK_LINES = 2000
_ODD_START = re.compile(r"\n(?![\w<]|/\w)")


def plain_blocks(path: FilePath, last: Row) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells after the row `last` in flat blocks, each with the number of its last line.

    It stops before the first block that `read_rows` might read in another way: one with a quote,
    an empty cell, a row unlike `last` in width, or a line that does not begin with a name. The
    last block of a file that is plain to its end has the line number -1.
    """
    lines = islice(read_lines(path), last.line - 1, None)
    text, line = next(lines), last.line
    separator = next((mark for mark in "\t,; " if text.split(mark) == last.cells), None)
    if separator is None:
        return
    while block := list(islice(lines, _BLOCK_LINES)):
        line += len(block)
        block = list(filter(None, block))
        text = "\n".join(block)
        if set(map(str.count, block, repeat(separator))) != {len(last.cells) - 1}:
            return
        if '"' in text or _ODD_START.search("\n" + text):
            return
        cells = text.replace("\n", separator).split(separator)
        if separator == " " and cells != text.split():
            return
        cells = list(map(str.strip, cells))
        if not all(cells):
            return
        yield line, cells
    yield -1, []

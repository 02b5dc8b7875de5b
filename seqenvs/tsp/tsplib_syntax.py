"""The syntax that TSPLIB's instances and tours share: `KEY: value` lines, and sections."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches

from seqenvs.errors import FileFormatError, InputError, excerpt, notify
from seqenvs.files.opening import FilePath
from seqenvs.files.tables import Row
from seqenvs.files.text import ends_mid_line, read_lines
from seqenvs.tsp.cities import check_size

MAX_LINE = 1 << 24
"""Some programs write a whole matrix on one line."""

KEYS = (
    "NAME",
    "TYPE",
    "COMMENT",
    "DIMENSION",
    "EDGE_WEIGHT_TYPE",
    "EDGE_WEIGHT_FORMAT",
    "EDGE_DATA_FORMAT",
    "NODE_COORD_TYPE",
    "DISPLAY_DATA_TYPE",
)
SECTIONS = ("NODE_COORD_SECTION", "EDGE_WEIGHT_SECTION", "DISPLAY_DATA_SECTION", "TOUR_SECTION")

_KEYWORD = re.compile(r"([A-Za-z][A-Za-z_0-9]*+)\s*+(:?)\s*+(.*)")
_SIGNATURE = re.compile(rf"\s*(?:(?:{'|'.join(KEYS)})\s*:|{'|'.join(SECTIONS)})", re.IGNORECASE)
_WHOLE = re.compile(r"[-+]?[0-9]{1,18}(\.0*)?")
_NOT_FINITE = ("NAN", "INF", "INFINITY")
_PROBLEM_TYPES = ("TSP", "ATSP", "TOUR")


@dataclass
class Section:
    """The data lines under a keyword, as (line, text), and the line on which they end."""

    end: int
    lines: list[tuple[int, str]] = field(default_factory=list)

    def rows(self) -> Iterator[Row]:
        """Split each line into its words."""
        return (Row(line, text.split()) for line, text in self.lines)


class Document:
    """A TSPLIB file, cut into its parts. Sizes and kinds that we refuse stop it in the header.

    Attributes:
        values: The text after each key.
        sections: The sections by name.
        dimension: The declared number of cities, if any.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = path
        self.values: dict[str, str] = {}
        self.sections: dict[str, Section] = {}
        self.dimension: int | None = None
        self._lines: dict[str, int] = {}
        self._section: Section | None = None
        self._last_line = 0
        ended = False
        for self._last_line, raw in enumerate(read_lines(path, max_line=MAX_LINE), start=1):
            text = raw.strip()
            if not text or text.startswith(("#", "\x1a")) or text.upper() == "EOF":
                ended |= text.upper() == "EOF"
            elif ended:
                raise self.error(f"{excerpt(text)} follows EOF. Keep one instance in a file.")
            else:
                self._take(text)

    def word(self, key: str) -> str | None:
        """Return the first word of a key's value in capitals; real files put remarks after it."""
        words = self.values.get(key, "").upper().split()
        return words[0] if words else None

    def error(self, cause: str, at: str | int | None = None) -> FileFormatError:
        """Make an error at a line, at a keyword's line, or else at the last line read."""
        line = self._lines.get(at) if isinstance(at, str) else at
        return FileFormatError(self.path, line or self._last_line or None, cause)

    def section(self, name: str) -> Section:
        """Return a section that the file must have."""
        if name not in self.sections:
            raise self.error(f"the file ends with no {name}. If it is truncated, fetch it again.")
        return self.sections[name]

    def warn_if_cut_short(self) -> None:
        """Warn if the file may end inside its last number, which no count would reveal."""
        if self._section and self._section.end == self._last_line and ends_mid_line(self.path):
            doubt = "no EOF or line end follows the last number. Check that it is complete."
            notify(self.path, self._last_line, doubt)

    def whole_number(self, word: str, line: int, meaning: str) -> int:
        """Read a count or an id."""
        if not _WHOLE.fullmatch(word):
            raise self.error(f"{meaning} is {excerpt(word)}, but must be a whole number.", line)
        return int(word.partition(".")[0])

    def _take(self, text: str) -> None:
        match = _KEYWORD.fullmatch(text)
        if not match or match[1].upper() in _NOT_FINITE:
            self._take_data(text)
            return
        key, colon, rest = match[1].upper(), match[2], match[3]
        if key == "FIXED_EDGES_SECTION":
            raise self.error(
                "FIXED_EDGES_SECTION is not supported: tours cannot be forced through edges. "
                "Delete the section to solve the instance without that constraint."
            )
        if key in self._lines and key != "COMMENT":
            raise self.error(f"{key} was given on line {self._lines[key]} already. Keep one.")
        if key in SECTIONS:
            self._lines[key] = self._last_line
            self._section = self.sections[key] = Section(self._last_line)
            if rest:
                self._take_data(rest)
        elif key in KEYS:
            self._lines[key], self.values[key], self._section = self._last_line, rest, None
            self._check_header(key)
        elif key.endswith("_SECTION"):
            raise self.error(f"{key} is not supported. A TSP file has {', '.join(SECTIONS)}.")
        elif close := get_close_matches(key, KEYS + SECTIONS, n=1, cutoff=0.8):
            raise self.error(f"{excerpt(key)} is not a TSPLIB keyword. Did you mean {close[0]}?")
        elif colon:
            notify(self.path, self._last_line, f"ignored the unknown key {excerpt(key)}.")
        else:
            raise self.error(f"{excerpt(text)} is neither 'KEY: value' nor numbers. Remove it.")

    def _take_data(self, text: str) -> None:
        if self._section is None:
            raise self.error(
                f"{excerpt(text)} lies outside any section. "
                "Put a line like NODE_COORD_SECTION above the data."
            )
        if "," in text:
            raise self.error(
                f"{excerpt(text)} has a comma. TSPLIB takes decimal points, and spaces in between."
            )
        self._section.lines.append((self._last_line, text))
        self._section.end = self._last_line

    def _check_header(self, key: str) -> None:
        if key == "TYPE" and self.word(key) not in _PROBLEM_TYPES:
            found = excerpt(self.values[key])
            raise self.error(f"TYPE is {found}, but must be one of {', '.join(_PROBLEM_TYPES)}.")
        if key == "DIMENSION":
            self.dimension = self.whole_number(self.values[key], self._last_line, key)
        if self.dimension is not None:
            try:
                check_size(self.dimension, is_matrix=self.word("EDGE_WEIGHT_TYPE") == "EXPLICIT")
            except InputError as error:
                raise self.error(str(error), "DIMENSION") from None


def is_tsplib_line(text: str) -> bool:
    """Tell whether a line marks its file as TSPLIB."""
    return bool(_SIGNATURE.match(text))

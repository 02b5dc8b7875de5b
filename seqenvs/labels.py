"""Users' names in pictures: as plain text, in a font that has their letters."""

import unicodedata
from functools import cache
from typing import Any

from matplotlib import font_manager, ft2font

_SANS, _MONO = "DejaVu Sans", "DejaVu Sans Mono"  # These come with matplotlib.
_FALLBACKS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "WenQuanYi Micro Hei",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Arial Unicode MS",
    "Noto Sans Thai",
)


def plain(monospace: bool = False) -> dict[str, Any]:
    """Return the keywords with which matplotlib draws text as it is: a "$" opens no formula."""
    first = (_MONO, _SANS) if monospace else (_SANS,)
    return {"family": [*first, *_installed()], "parse_math": False, "usetex": False}


def legible(text: str) -> str:
    """Spell out control characters, and whatever no font can draw."""
    known = _characters()
    return "".join(
        letter
        if ord(letter) in known and unicodedata.category(letter)[0] != "C"
        else letter.encode("unicode_escape").decode()
        for letter in text
    )


def shorten(name: str, length: int) -> str:
    """Make a name legible, and cut its middle, as long names tend to differ at their ends."""
    name = legible(name if len(name) <= 2 * length else name[:length] + name[-length:])
    if len(name) <= length:
        return name
    return name[: length // 2] + "…" + name[-((length - 1) // 2) :]


def columns(text: str) -> int:
    """Return the width in a monospaced font, where a Chinese character takes two places."""
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


@cache
def _installed() -> list[str]:
    names = {font.name for font in font_manager.fontManager.ttflist if font.weight == 400}
    return [name for name in _FALLBACKS if name in names]


@cache
def _characters() -> frozenset[int]:
    fonts = (ft2font.FT2Font(font_manager.findfont(name)) for name in (_SANS, *_installed()))
    return frozenset(code for font in fonts for code in font.get_charmap())

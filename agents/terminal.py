"""Printing for the command line. Users' text is shown as text, never as markup or control codes."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Spell out line ends and other control characters, which a terminal would obey."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def print_json(value: Any) -> None:
    """Print one line of strict JSON."""
    print(json.dumps(value, allow_nan=False))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print rows under a header, folding long cells instead of cutting them."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(_cell(value))) for value in row))
    Console().print(table)


def print_metrics(metrics: Mapping[str, Any]) -> None:
    """Print a flat result."""
    print_table(("metric", "value"), metrics.items())


def _cell(value: Any) -> Any:
    return f"{value:,.4f}" if isinstance(value, float) else value

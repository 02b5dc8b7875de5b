"""Checks for keywords at the public boundary."""

from collections.abc import Collection
from difflib import get_close_matches
from numbers import Integral
from typing import Any

from seqenvs.errors import InputError


def whole_number(name: str, value: Any, low: int, high: int | None = None) -> int:
    """Return `value` as an int, or raise unless it is a whole number in `[low, high]`."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or value < low or (high is not None and value > high):
        span = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        shown = int(value) if is_whole else repr(value)
        raise InputError(f"{name} is {shown}, but must be a whole number {span}.")
    return int(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value`, or raise unless it is among `choices`."""
    if isinstance(value, str) and value in choices:
        return value
    close = get_close_matches(str(value), list(choices), n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    listed = ", ".join(map(repr, choices))
    raise InputError(f"{name} is {value!r}, but must be one of {listed}.{hint}")

"""The packages of the `text` extra."""

from importlib import import_module
from typing import Any

from seqenvs.errors import InputError


def extra(name: str, purpose: str) -> Any:
    """Import one of them, or say how to get it."""
    try:
        return import_module(name)
    except ImportError:
        package = name.partition(".")[0]
        raise InputError(f"{purpose} needs {package}. Run: pip install 'seqenvs[text]'") from None

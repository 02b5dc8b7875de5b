"""Report a damaged file in one way, whatever its parser raised."""

import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from safetensors import SafetensorError

from seqenvs.errors import FileFormatError

_DAMAGE = (
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    SafetensorError,
    struct.error,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


@contextmanager
def reporting_damage(path: Any, fix: str, what: str = "the file") -> Iterator[None]:
    """Turn what parsing `path` raises into a `FileFormatError` that ends with `fix`."""
    try:
        yield
    except FileFormatError:
        raise
    except _DAMAGE as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        cause = f"{what} is truncated or damaged ({detail:.200}). {fix}"
        raise FileFormatError(path, getattr(error, "lineno", None), cause) from None

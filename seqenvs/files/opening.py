"""Open a file, gzipped or not, within a limit on its size."""

import gzip
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, NoReturn, TypeAlias, cast

from seqenvs.errors import FileFormatError

FilePath: TypeAlias = str | os.PathLike[str]

_CHUNK_BYTES = 1 << 20
_MOST_PACKING = 1032  # Deflate can do no better.
_TRIAL_BYTES = 1 << 24


def unpacked_name(path: FilePath) -> Path:
    """Return a file's name without any `.gz`."""
    name = Path(Path(path).name)
    return Path(name.stem) if name.suffix.lower() == ".gz" else name


def ending(path: FilePath) -> str:
    """Return a file's suffix in lower case, past any `.gz`."""
    return unpacked_name(path).suffix.lower()


@contextmanager
def open_bytes(path: FilePath, max_bytes: int | None = None) -> Iterator[IO[bytes]]:
    """Open a file, unpacking it if it is gzip. Failures to read become `FileFormatError`.

    A file that is seen to hold more than `max_bytes` is refused before it is read.
    """
    try:
        if "\0" in os.fspath(path):
            raise FileNotFoundError
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            raise FileFormatError(path, None, "this is a folder. Name a file in it.")
        if not stat.S_ISREG(status.st_mode):  # Readers look at a file twice, which a pipe forbids.
            raise FileFormatError(path, None, "this is a pipe or a device. Save it to a file.")
        with open(path, "rb") as file:
            is_gzip, size = file.read(2) == b"\x1f\x8b", status.st_size
            if max_bytes is not None and (
                _unpacks_past(file, size, max_bytes) if is_gzip else size > max_bytes
            ):
                _refuse_size(path, max_bytes, is_gzip)
            file.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_gzip else file
    except FileNotFoundError:
        raise FileFormatError(path, None, "there is no such file. Check the path.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        cause = "the compressed data is truncated or damaged. Fetch or compress the file again."
        raise FileFormatError(path, None, cause) from None
    except OSError as error:
        cause = f"the file cannot be read ({error.strerror or error})."
        raise FileFormatError(path, None, cause) from None


def byte_chunks(path: FilePath, max_bytes: int) -> Iterator[bytes]:
    """Yield the unpacked file piece by piece, and last an empty piece."""
    with open_bytes(path, max_bytes) as file:
        size = 0
        while chunk := file.read(_CHUNK_BYTES):
            size += len(chunk)
            if size > max_bytes:
                _refuse_size(path, max_bytes)
            yield chunk
    yield b""


def _unpacks_past(file: IO[bytes], size: int, max_bytes: int) -> bool:
    """Gzip states its unpacked size modulo 4 GiB. Above that, the first megabytes give it away."""
    if size * _MOST_PACKING <= max_bytes:
        return False
    file.seek(max(size - 4, 0))
    if max_bytes < int.from_bytes(file.read(4), "little") <= size * _MOST_PACKING:
        return True
    file.seek(0)
    # Newer Pythons read far ahead, which would hide how little the trial needed.
    sips: Any = SimpleNamespace(read=lambda count: file.read(min(count, 8192)))
    unpacked = len(gzip.GzipFile(fileobj=sips).read(_TRIAL_BYTES))
    return unpacked * size / file.tell() > max(2 * max_bytes, 1 << 31)


def _refuse_size(path: FilePath, max_bytes: int, may_be_cut: bool = False) -> NoReturn:
    cause = f"the file holds more than the limit of {max_bytes:,} bytes. Use a part of it."
    doubt = " If it should not, it is truncated: fetch it again." if may_be_cut else ""
    raise FileFormatError(path, None, cause + doubt)

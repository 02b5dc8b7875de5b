"""What the readers of the various instance formats have in common."""

from collections.abc import Iterator
from contextlib import contextmanager

from seqenvs.errors import FileFormatError, InputError
from seqenvs.files.opening import FilePath, unpacked_name


class NotAnInstanceError(FileFormatError):
    """A file that holds something other than cities, as opposed to a damaged instance."""


def instance_name(path: FilePath) -> str:
    """Name an instance after its file. TSPLIB's NAME is not unique: linhp318 says lin318."""
    return unpacked_name(path).stem


@contextmanager
def blame(path: FilePath, line: int | None = None) -> Iterator[None]:
    """Add the file's name to errors about what was read from it."""
    try:
        yield
    except FileFormatError:
        raise
    except InputError as error:
        raise FileFormatError(path, line, str(error)) from None

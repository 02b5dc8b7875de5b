"""The errors and warnings that report a user's mistake, as opposed to a fault of ours."""

import warnings
from os import PathLike


class InputError(ValueError):
    """Bad input. The message names the cause and the fix; the command line exits 2 with it."""


class FileFormatError(InputError):
    """A file that cannot be read, reported as `path, line N: cause`."""

    def __init__(self, path: str | PathLike[str], line: int | None, cause: str) -> None:
        super().__init__(path, line, cause)
        self.path, self.line, self.cause = path, line, cause

    def __str__(self) -> str:
        where = "" if self.line is None else f", line {self.line}"
        return f"{self.path}{where}: {self.cause}"


class InvalidActionError(InputError):
    """An action out of range, or a masked one under `invalid_action="raise"`."""


class InputWarning(UserWarning):
    """Input that was accepted on an assumption the user should know about."""


def excerpt(text: str) -> str:
    """Quote a piece of the input, cut to a length that suits a message."""
    return repr(text if len(text) <= 50 else text[:47] + "...")


def notify(path: str | PathLike[str], line: int | None, assumption: str) -> None:
    """Warn that a file was read on an assumption."""
    warnings.warn(str(FileFormatError(path, line, assumption)), InputWarning, stacklevel=2)

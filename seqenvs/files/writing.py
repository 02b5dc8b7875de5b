"""Write a file so that it is whole or untouched, whatever goes wrong."""

import os
import re
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from seqenvs.errors import InputError
from seqenvs.files.opening import FilePath

_UNFINISHED = re.compile(r"\.[0-9a-f]{16}\.tmp")


class WriteError(InputError):
    """A file could not be written. An earlier one is as it was, and nothing is left behind."""


def unfinished_path(folder: Path) -> Path:
    """Return a new name for something that is about to be moved into place."""
    return folder / f".{secrets.token_hex(8)}.tmp"


def is_unfinished(path: Path) -> bool:
    """Tell whether this is such a name, which only a killed process leaves behind."""
    return bool(_UNFINISHED.fullmatch(path.name))


def refuse_overwriting(source: Path, *outputs: Path | None) -> None:
    """Raise if an output is the input, under any name."""
    for output in filter(None, outputs):
        if os.path.exists(output) and os.path.exists(source) and output.samefile(source):
            raise InputError(f"Writing {output} would overwrite the input. Choose another name.")


def write_atomically(path: FilePath, data: bytes) -> None:
    """Replace the file at `path` with `data`, keeping its permissions and any link to it."""
    target = Path(os.path.realpath(path))
    temporary = unfinished_path(target.parent)
    try:
        if target.exists() and not target.is_file():
            kind = "a folder" if target.is_dir() else "a pipe or a device"
            raise WriteError(f"Cannot write {path}: it is {kind}. Name a file.")
        with open(temporary, "xb") as file:
            if target.exists():
                os.chmod(temporary, stat.S_IMODE(target.stat().st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except FileNotFoundError:
        raise WriteError(f"Cannot write {path}: its folder does not exist. Create it.") from None
    except OSError as error:
        cause = error.strerror or error
        raise WriteError(f"Cannot write {path}: {cause}. Fix that, or write elsewhere.") from None
    finally:
        with suppress(OSError):
            temporary.unlink()

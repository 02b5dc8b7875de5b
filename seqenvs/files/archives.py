"""Read a zip archive's members into memory. Nothing is ever extracted to disk."""

import zipfile
from typing import Any

from seqenvs.errors import FileFormatError


def open_archive(path: Any, file: Any, max_bytes: int) -> zipfile.ZipFile:
    """Open `file`, unless its members claim more than `max_bytes` in all.

    Read a member in pieces of a stated size, so that a false claim cannot fill the memory.
    """
    archive = zipfile.ZipFile(file)
    members, cause = archive.infolist(), None
    if (size := sum(member.file_size for member in members)) > max_bytes:
        cause = f"it unpacks to {size:,} bytes, but the limit is {max_bytes:,}. Use a part of it."
    # `zipfile` puts no bound on what the other methods unpack at once.
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        cause = "it is packed with another method than deflate. Zip it in the usual way."
    if cause:
        archive.close()
        raise FileFormatError(path, None, cause)
    return archive

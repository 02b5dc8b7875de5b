"""NumPy's `.npy` and `.npz` files, read without pickle and without trusting their headers."""

import io
import math
from collections.abc import Callable, Mapping
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from seqenvs.errors import FileFormatError
from seqenvs.files.archives import open_archive
from seqenvs.files.damage import reporting_damage
from seqenvs.files.opening import FilePath, open_bytes
from seqenvs.files.writing import write_atomically

Check = Callable[[str, tuple[int, ...]], None]

MAX_ARRAY_BYTES = 1 << 31

_NPY_MAGIC, _ZIP_MAGICS = b"\x93NUMPY", (b"PK\x03\x04", b"PK\x05\x06")
_CHUNK_BYTES, _HEADER_BYTES = 1 << 24, 1 << 20


def write_arrays(path: FilePath, arrays: Mapping[str, Any], *, compress: bool = False) -> None:
    """Write an `.npz` file, atomically."""
    buffer = io.BytesIO()
    (np.savez_compressed if compress else np.savez)(buffer, **arrays)
    write_atomically(path, buffer.getvalue())


def is_array_file(path: FilePath) -> bool:
    """Tell by its first bytes whether a file is `.npy`, or a zip archive that begins with one."""
    with open_bytes(path) as file:
        head = file.read(1024)
    return head.startswith(_NPY_MAGIC) or (head.startswith(_ZIP_MAGICS) and b".npy" in head)


def read_arrays(
    path: FilePath, *, max_bytes: int = MAX_ARRAY_BYTES, check: Check | None = None
) -> dict[str, np.ndarray]:
    """Return a file's arrays by name. The one array of a `.npy` file is named "arr_0".

    `max_bytes` bounds their total unpacked size, and is checked before any array is allocated.
    So is `check`, which may raise a `FileFormatError` on seeing an array's name and shape.
    """
    with open_bytes(path) as file:
        head = file.read(len(_NPY_MAGIC))
        file.seek(0)
        with reporting_damage(path, "Save it again."):
            if head == _NPY_MAGIC:
                return {"arr_0": _read_npy(path, "arr_0", file, max_bytes, check)}
            if head.startswith(_ZIP_MAGICS):
                return _read_npz(path, file, max_bytes, check)
    raise FileFormatError(path, None, "this is not a NumPy file. Write it with numpy.save.")


def _read_npz(
    path: FilePath, file: IO[bytes], max_bytes: int, check: Check | None
) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    with open_archive(path, file, max_bytes + _HEADER_BYTES) as archive:
        for name in (name[:-4] for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(f"{name}.npy") as member:
                arrays[name] = _read_npy(path, name, member, max_bytes, check)
            max_bytes -= arrays[name].nbytes
    if not arrays:
        raise FileFormatError(path, None, "the archive has no arrays. Write it with numpy.savez.")
    return arrays


def _read_npy(
    path: FilePath, name: str, file: IO[bytes], max_bytes: int, check: Check | None
) -> np.ndarray:
    version = npy.read_magic(file)
    read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    if dtype.hasobject:
        cause = "it holds pickled objects, which are never loaded. Save an array of numbers."
        raise FileFormatError(path, None, cause)
    if check is not None:
        check(name, shape)
    size = math.prod(shape) * dtype.itemsize
    if size > max_bytes:
        cause = f"an array of shape {shape} takes {size:,} bytes, but the limit is {max_bytes:,}."
        raise FileFormatError(path, None, f"{cause} Use a part of it.")
    # Memory grows with the bytes that are there, not with those that the header promises.
    data = bytearray()
    while chunk := file.read(min(_CHUNK_BYTES, size - len(data))):
        data += chunk
    if len(data) != size:
        raise ValueError(f"an array of shape {shape} has {len(data):,} of its {size:,} bytes")
    if file.read(1):  # Reaching the end also verifies a compressed file's checksum.
        cause = "more data follows the array. Stack the arrays and call numpy.save once."
        raise FileFormatError(path, None, cause)
    return np.frombuffer(data, dtype).reshape(shape, order="F" if is_fortran else "C")

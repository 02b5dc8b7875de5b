"""Read `.binvox` and MagicaVoxel's `.vox` into bool grids, and resample grids."""

import io
import math
import struct

import numpy as np

from seqenvs.csg.meshes import Frame
from seqenvs.errors import FileFormatError
from seqenvs.files.damage import reporting_damage
from seqenvs.files.opening import FilePath

MAX_CELLS, MAX_SIDE = 2**27, 2**14
"""In all, which is 512 a side in 3D; and along any one axis."""


def require_size(path: FilePath, shape: tuple[int, ...]) -> None:
    """Refuse a grid that is past the limits."""
    if min(shape) < 1 or max(shape) > MAX_SIDE or math.prod(shape) > MAX_CELLS:
        raise FileFormatError(
            path, None, f"it claims a grid of {' by '.join(map(str, shape))}, but a grid has "
            f"from 1 to {MAX_CELLS:,} cells, and at most {MAX_SIDE:,} a side. Save it at a lower "
            "resolution."
        )  # fmt: skip


def read_binvox(path: FilePath, content: bytes) -> np.ndarray:
    """Return `[x, y, z]`. The file's runs go along y first, then z, then x."""
    file, shape = io.BytesIO(content), None
    if not file.readline(200).lstrip().startswith(b"#binvox"):
        raise FileFormatError(
            path, 1, "a binvox file begins with '#binvox'. Check the file's kind."
        )
    for number, line in enumerate(iter(lambda: file.readline(10_000), b""), 2):
        words = line.partition(b"#")[0].split()
        if words == [b"data"] or number > 1000:
            break
        if words[:1] == [b"dim"]:
            if len(words) != 4 or not all(word.isdigit() and len(word) < 20 for word in words[1:]):
                raise FileFormatError(path, number, "'dim' needs three whole numbers.")
            shape = tuple(map(int, words[1:]))
    if shape is None:
        raise FileFormatError(path, None, "the header has no 'dim' line. Write the file again.")
    require_size(path, shape)
    body = np.frombuffer(file.read(), np.uint8)
    values, runs = body[: len(body) // 2 * 2].reshape(-1, 2).T
    if runs.sum(dtype=np.int64) != math.prod(shape):
        raise FileFormatError(
            path, None, f"its runs cover {runs.sum(dtype=np.int64):,} of {math.prod(shape):,} "
            "cells, so it is truncated or damaged. Write it again."
        )  # fmt: skip
    return np.repeat(values > 0, runs).reshape(shape).transpose(0, 2, 1)


def read_vox(path: FilePath, content: bytes) -> np.ndarray:
    """Return the one model of a file, `[x, y, z]`."""
    if not content.startswith(b"VOX "):
        raise FileFormatError(
            path, None, "a MagicaVoxel file begins with 'VOX '. Check the file's kind."
        )
    chunks: dict[bytes, list[bytes]] = {b"SIZE": [], b"XYZI": []}
    at = 8
    with reporting_damage(path, "Save it again."):
        while at < len(content):
            name, size, children = struct.unpack_from("<4sII", content, at)
            if at + 12 + size + children > len(content):
                raise ValueError("a chunk runs past the end")
            chunks.get(name, []).append(content[at + 12 : at + 12 + size])
            at += 12 + size
        sizes, models = chunks.values()
        if len(models) == 1:
            shape, (count,) = struct.unpack("<3I", sizes[0]), struct.unpack_from("<I", models[0])
            cells = np.frombuffer(models[0], np.uint8, 4 * count, 4).reshape(-1, 4)[:, :3]
    if len(models) != 1:
        cause = (
            f"it is a scene of {len(models)} models, and a shape is one. Merge them, or export one."
        )
        raise FileFormatError(path, None, cause)
    require_size(path, shape)
    if (cells >= shape).any():
        raise FileFormatError(path, None, "a voxel lies outside the model's size. Save it again.")
    grid = np.zeros(shape, bool)
    grid[tuple(cells.T)] = True
    return grid


def resample(grid: np.ndarray, side: int) -> np.ndarray:
    """Scale a grid's longest axis to `side`, centred; a cell is filled if half of it would be."""
    if set(grid.shape) == {side}:
        return grid
    shares, longest = grid.astype(np.float32), max(grid.shape)
    for axis in np.argsort(grid.shape)[::-1]:  # The longest first, so that the array never swells.
        size = grid.shape[axis]
        edges = (np.arange(side + 1) * longest / side - (longest - size) // 2)[:, None]
        weights = np.diff(np.clip(edges - np.arange(size), 0, 1), axis=0) * side / longest
        shares = np.moveaxis(np.tensordot(weights.astype(np.float32), shares, (1, axis)), 0, axis)
    return shares >= 0.5 - 1e-5


def resampled_frame(frame: Frame, shape: tuple[int, ...], side: int) -> Frame:
    """Tell where `resample`'s result lies, given where a grid of this shape does."""
    longest = max(shape)
    before = [(longest - size) // 2 for size in shape]
    if len(shape) == 2:  # A picture lies with its last row on the x axis.
        before = [before[1], longest - shape[0] - before[0], 0]
    origin = (start - frame.cell * cells for start, cells in zip(frame.origin, before, strict=True))
    return Frame(tuple(origin), frame.cell * longest / side)

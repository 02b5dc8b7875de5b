"""Read meshes, and sample them at the centres of a grid's cells."""

import io
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seqenvs.errors import FileFormatError, notify
from seqenvs.extras import import_extra
from seqenvs.files.opening import FilePath
from seqenvs.files.text import read_text
from seqenvs.jit import kernel

SUFFIXES = (".stl", ".obj", ".off", ".ply", ".glb")
MAX_FILE_BYTES = 1 << 30

_DECIMAL_COMMA = re.compile(r"^[ \t]*(?:v |vertex )?[-+\d.eE \t]*\d,\d", re.MULTILINE)
# Keeps rays off the edges of tidy meshes, by more than float32's rounding in any unit.
_ASIDE = np.array([1.3e-4, 2.9e-4, 4.7e-4])


class Frame(NamedTuple):
    """Where a grid lies: cell i spans `origin + cell * [i, i + 1]` along each axis."""

    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    cell: float = 1.0


def read_triangles(path: FilePath, content: bytes, suffix: str) -> np.ndarray:
    """Return the corners of every triangle, float64 `[n, 3, 3]`. No other file is opened."""
    trimesh = import_extra("trimesh", "Reading a mesh")
    content = _tidied(path, content, suffix)
    try:
        mesh = trimesh.load(
            io.BytesIO(content), suffix[1:], force="mesh", skip_materials=True, process=False
        )
        if mesh.vertices.shape[1:] != (3,) or not (np.abs(mesh.vertices) < 1e15).all():
            raise ValueError("a vertex is not three finite numbers")
        mesh.merge_vertices(merge_tex=True, merge_norm=True)
        if len(mesh.faces) and not mesh.is_winding_consistent:
            mesh.fix_normals()
        triangles = np.array(mesh.triangles, np.float64)
    except Exception as error:  # trimesh's readers raise all kinds.
        cause = f"it is not a readable {Path(path).suffix} mesh ({error!s:.80}). Export it again."
        raise FileFormatError(path, None, cause) from None
    if not len(triangles) or not np.ptp(triangles, axis=(0, 1)).any():
        raise FileFormatError(path, None, "the mesh has no triangles. Export a solid.")
    if not mesh.is_watertight:
        notify(path, None, "the mesh is not watertight, so its inside is judged by winding number.")
    return triangles


def _tidied(path: FilePath, content: bytes, suffix: str) -> bytes:
    """Put a text format into UTF-8, and refuse the faults that trimesh would read past."""
    is_marked = content[:2] in (b"\xff\xfe", b"\xfe\xff")
    if suffix == ".glb":
        return content
    if suffix == ".ply" and b"format binary" in content[:10_000]:
        header, end, body = content.partition(b"end_header")
        return header.decode("ascii", "ignore").encode() + end + body  # Comments may hold anything.
    if suffix == ".stl":
        if len(content) == 84 + 50 * int.from_bytes(content[80:84], "little"):
            return content
        if b"\0" in content[:1000] and not is_marked:
            cause = "its length does not fit its count of triangles, so it is truncated or damaged."
            raise FileFormatError(path, None, f"{cause} Export it again.")
    text = read_text(path, max_bytes=MAX_FILE_BYTES)
    if suffix == ".stl" and "endsolid" not in text[-1000:].lower():
        raise FileFormatError(
            path, None, "it lacks 'endsolid', so it is truncated. Export it again."
        )
    if "," in text and (found := _DECIMAL_COMMA.search(text)):
        cause = "a number has a comma. Export the mesh with decimal points."
        raise FileFormatError(path, text.count("\n", 0, found.end()) + 1, cause)
    return text.encode()


def fit(triangles: np.ndarray, side: int) -> Frame:
    """Place a grid so that the mesh's longest side covers all its cells but the first.

    The mesh's centre is then a cell's centre, as every primitive's is. Half a cell off, no box
    could match a symmetric part.
    """
    low, high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
    cell = float((high - low).max() / (side - 1))
    return Frame(tuple(((low + high - cell * (side + 1)) / 2).tolist()), cell)


def warn_if_coarse(path: FilePath, triangles: np.ndarray, frame: Frame, grid: np.ndarray) -> None:
    """Say so if the grid's volume is far from the mesh's, as it is with thin walls."""
    a, b, c = ((triangles - frame.origin) / frame.cell - len(grid) / 2).transpose(1, 0, 2)
    volume, cells = abs((a * np.cross(b, c)).sum()) / 6, int(grid.sum())
    if cells and volume and not 0.75 < cells / volume < 1.33:
        notify(
            path, None, f"on {len(grid)} cells a side the shape has {cells / volume:.2g} times the "
            "mesh's volume: parts are thinner than a cell, or overlap. Scores are on the cells."
        )  # fmt: skip


def voxelise(triangles: np.ndarray, frame: Frame, side: int) -> np.ndarray:
    """Fill each cell whose centre the mesh winds around, as seen both ways along all three axes."""
    corners, total = (triangles - frame.origin) / frame.cell - 0.5 + _ASIDE, 0
    for axis in range(3):
        order = np.roll(np.arange(3), -axis)
        turns = _windings(np.ascontiguousarray(corners[..., order]), side)
        total = total + turns.transpose(np.argsort(order))
    return np.abs(total) > 3


@kernel
def _windings(corners: np.ndarray, side: int) -> np.ndarray:
    """Count signed crossings along the last axis: those behind each cell, less those ahead."""
    steps = np.zeros((side, side, side + 1), np.int32)
    for a, b, c in corners:
        area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
        if area == 0:
            continue
        for x in range(
            max(int(np.ceil(min(a[0], b[0], c[0]))), 0), min(int(max(a[0], b[0], c[0])) + 1, side)
        ):
            for y in range(
                max(int(np.ceil(min(a[1], b[1], c[1]))), 0),
                min(int(max(a[1], b[1], c[1])) + 1, side),
            ):
                u = ((b[0] - x) * (c[1] - y) - (b[1] - y) * (c[0] - x)) / area
                v = ((c[0] - x) * (a[1] - y) - (c[1] - y) * (a[0] - x)) / area
                w = ((a[0] - x) * (b[1] - y) - (a[1] - y) * (b[0] - x)) / area
                if u >= 0 and v >= 0 and w >= 0:
                    z = int(min(max(np.ceil(u * a[2] + v * b[2] + w * c[2]), 0), side))
                    steps[x, y, z] += 1 if area < 0 else -1
    turns = np.empty((side, side, side), np.int32)
    for x in range(side):
        for y in range(side):
            behind = np.cumsum(steps[x, y])
            turns[x, y] = 2 * behind[:-1] - behind[-1]
    return turns

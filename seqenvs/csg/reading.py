"""Turn files, folders and arrays into shapes."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seqenvs.arrays import to_numpy
from seqenvs.checks import whole_number
from seqenvs.csg import meshes, pictures, voxels
from seqenvs.csg.language import Language, pack
from seqenvs.csg.meshes import Frame
from seqenvs.errors import FileFormatError, InputError, notify
from seqenvs.files.arrays import read_arrays
from seqenvs.files.opening import FilePath, byte_chunks, ending

_GRID_READERS = {".binvox": voxels.read_binvox, ".vox": voxels.read_vox}
_GRID_READERS |= dict.fromkeys(pictures.SUFFIXES, pictures.read_picture)
_ARRAYS = (".npy", ".npz")
_SUFFIXES = (*_GRID_READERS, *_ARRAYS, *meshes.SUFFIXES)


class ShapeSet(NamedTuple):
    """Shapes at a language's size."""

    words: np.ndarray  # int64 [shapes, words]
    is_test: np.ndarray  # bool [shapes]: it came from an array or a subfolder named "test".


def read_shape(path: FilePath, size: int = 64) -> np.ndarray:
    """Return a file's one shape as a bool grid: `[x, y, z]`, or a picture's `[row, column]`.

    Voxels, arrays and pictures keep their own size. A mesh is scaled to fit `size` cells a side.
    """
    return read_placed(path, size)[0]


def read_placed(path: Any, size: int) -> tuple[np.ndarray, Frame]:
    """Do `read_shape`, of an array too, and tell where the grid lies in the file's own units."""
    is_array = hasattr(path, "shape")
    if not is_array and not isinstance(path, str | os.PathLike):
        raise InputError(f"A shape is a file or an array, not {type(path).__name__}.")
    if is_array or (suffix := ending(path)) in _ARRAYS:
        arrays = [to_numpy(path)] if is_array else list(_read_grids(path, 3).values())
        name, grid = "The array" if is_array else path, np.squeeze(_unpacked(arrays[0]))
        if len(arrays) > 1 or grid.ndim not in (2, 3):
            found = ", ".join(str(array.shape) for array in arrays[:4])
            raise FileFormatError(
                name, None, f"it holds {found}, but a shape is one array of 2 or 3 axes."
            )
        if grid.dtype == np.uint8 and grid.ndim == 3 and grid.max(initial=0) > 127:
            _refuse_colours(name, grid)
        return _filled(name, grid), Frame()
    if suffix not in _SUFFIXES:
        raise FileFormatError(path, None, f"a shape's name must end in {', '.join(_SUFFIXES)}.")
    content = b"".join(byte_chunks(path, meshes.MAX_FILE_BYTES))
    if suffix in _GRID_READERS:
        return _GRID_READERS[suffix](path, content), Frame()
    triangles = meshes.read_triangles(path, content, suffix)
    frame = meshes.fit(triangles, whole_number("size", size, 2, 512))
    grid = meshes.voxelise(triangles, frame, size)
    meshes.warn_if_coarse(path, triangles, frame, grid)
    return grid, frame


def conform(name: FilePath, grid: np.ndarray, language: Language) -> np.ndarray:
    """Return a grid at a language's size. Refuse one that is empty, or of another dimension."""
    if grid.ndim != len(language.shape):
        other = "csgnet2d (CSG2D-v0)" if grid.ndim == 2 else "csgnet or plad (CSG-v0)"
        raise FileFormatError(
            name, None, f"the shape is {grid.ndim}D, so it needs the language {other}."
        )
    fitted = voxels.resample(grid, language.shape[0])
    if not fitted.any():
        raise FileFormatError(
            name, None, f"the shape fills no cell at {language.shape[0]} a side: it is empty, "
            "or too thin. Remove it, or thicken it."
        )  # fmt: skip
    return fitted


def read_shapes(source: Any, language: Language) -> ShapeSet:
    """Read a file, a folder with its subfolders, an array of shapes, or a list of these."""
    if isinstance(source, ShapeSet):
        return source
    rows = [
        (pack(conform(name, grid, language), grid.ndim), is_test)
        for name, grid, is_test in _grids(source, language)
    ]
    if not rows:
        raise InputError(
            f"{source!s:.200} holds no shapes. Files must end in {', '.join(_SUFFIXES)}."
        )
    return ShapeSet(*map(np.array, zip(*rows, strict=True)))


def _grids(source: Any, language: Language) -> Iterator[tuple[FilePath, np.ndarray, bool]]:
    if isinstance(source, list | tuple):
        for part in source:
            yield from _grids(part, language)
    elif hasattr(source, "shape"):
        yield from ((*named, False) for named in _unstack("instances", to_numpy(source), language))
    elif not isinstance(source, str | os.PathLike):
        raise InputError(f"instances holds {source!r:.50}, but takes files, folders and arrays.")
    elif os.path.isdir(source):
        for path in sorted(Path(source).rglob("*")):
            parts = path.relative_to(source).parts
            if (
                ending(path) in _SUFFIXES
                and path.is_file()
                and not any(part.startswith(".") for part in parts)
            ):
                for name, grid, is_test in _grids(path, language):
                    yield name, grid, is_test or "test" in parts
    elif ending(source) in _ARRAYS:
        for key, array in _read_grids(source, len(language.shape)).items():
            yield from (
                (*named, key == "test") for named in _unstack(f"{source}, {key}", array, language)
            )
    else:
        yield source, read_shape(source, language.shape[0]), False


def _read_grids(path: FilePath, dim: int) -> dict[str, np.ndarray]:
    """Read arrays whose last `dim` axes are a grid's, but for any of one channel."""

    def check(_: str, shape: tuple[int, ...]) -> None:
        sides = [side for side in shape if side != 1]
        voxels.require_size(path, tuple(sides[-dim:]) or (1,))

    return read_arrays(path, check=check)


def _refuse_colours(name: FilePath, array: np.ndarray) -> None:
    if array.shape[-1] in (3, 4) and array.shape[1] > 4:
        cause = "this looks like a picture in colour. Give its file, or bools that are the shape."
        raise FileFormatError(name, None, cause)


def _unstack(name: str, array: np.ndarray, language: Language) -> Iterator[tuple[str, np.ndarray]]:
    dim, array = len(language.shape), _unpacked(array)
    if array.ndim > dim + 1:  # An axis of one channel.
        array = array.squeeze(
            tuple(axis for axis in range(1, array.ndim) if array.shape[axis] == 1)
        )
    if array.ndim not in (dim, dim + 1):
        raise FileFormatError(
            name, None, f"its shape is {array.shape}, but {language.name} takes one grid of {dim} "
            "axes, or a stack of them."
        )  # fmt: skip
    if array.ndim == 3 > dim:
        _refuse_colours(name, array)
    if array.ndim == dim == 2 and array.dtype != bool and _filled(name, array)[[0, -1]].all():
        notify(name, None, "the bright cells are the shape. If it is dark, pass `array < 128`.")
    for index, grid in enumerate(array if array.ndim > dim else array[None]):
        label = f"{name}[{index}]" if array.ndim > dim else name
        yield label, _filled(label, grid)


def _unpacked(array: np.ndarray) -> np.ndarray:
    """Undo `np.packbits` on grids of our sizes. A slab of 0s with 1s or 255s is taken as it is."""
    fits = array.dtype == np.uint8 and array.shape[-2:] in ((64, 8), (32, 4))
    is_packed = fits and ((array > 1) & (array < 255)).any()
    return np.unpackbits(array, axis=-1).view(bool) if is_packed else array


def _filled(name: FilePath, values: np.ndarray) -> np.ndarray:
    """Fill the cells above half the highest value, or above 0 if they look like labels."""
    voxels.require_size(name, values.shape)
    if values.dtype.kind not in "biuf" or not (np.isfinite(values) & (values >= 0)).all():
        raise FileFormatError(
            name, None, "cells must be bools or finite numbers from 0 up. For signed distances, "
            "save `distances <= 0`."
        )  # fmt: skip
    is_graded = values.dtype.kind == "f" or values.max() >= 128
    return values > (values.max() / 2 if is_graded else 0)

"""Turn whatever a user has, be it files, a folder or arrays, into `Cities`."""

import os
import re
import warnings
from collections import defaultdict
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

import numpy as np

from seqenvs.arrays import to_numpy
from seqenvs.checks import one_of
from seqenvs.errors import FileFormatError, InputError, InputWarning, notify
from seqenvs.files.arrays import is_array_file, read_arrays
from seqenvs.files.opening import FilePath, ending
from seqenvs.files.text import read_lines
from seqenvs.tsp.cities import Cities, check_size
from seqenvs.tsp.matrices import mirrored
from seqenvs.tsp.metrics import METRICS
from seqenvs.tsp.sources import NotAnInstanceError, blame, instance_name
from seqenvs.tsp.tables import read_table
from seqenvs.tsp.tsplib import read_tsplib
from seqenvs.tsp.tsplib_syntax import MAX_LINE, is_tsplib_line

ArraysAre = Literal["coordinates", "distances", "auto"]

_TSPLIB_SUFFIXES = (".tsp", ".atsp")
_ARRAY_SUFFIXES = (".npy", ".npz")
_INSTANCE_SUFFIXES = (*_TSPLIB_SUFFIXES, *_ARRAY_SUFFIXES, ".csv", ".tsv", ".txt", ".dat")
_ARRAY_NAMES = {
    "coordinates": ("coords", "coordinates", "locs", "points", "cities"),
    "distances": ("distances", "cost_matrix", "matrix", "matrices"),
}
_MAX_LISTED = 8


def read_cities(source: Any, *, arrays_are: ArraysAre = "auto") -> Cities:
    """Read a set of instances that share a size and a metric.

    Args:
        source: A path, a folder, a list of paths, a `Cities`, or an array: coordinates `[n, dim]`
            or `[N, n, dim]`, or distances `[n, n]` or `[N, n, n]`. Arrays are copied.
        arrays_are: What bare arrays and tables hold. "auto" takes a square one with more than 3
            columns for distances. TSPLIB files, tables with telling headers and named
            arrays say for themselves what they hold.

    Raises:
        InputError: The source cannot be read; a `FileFormatError` if one file is at fault.
    """
    one_of("arrays_are", arrays_are, ("coordinates", "distances", "auto"))
    if isinstance(source, Cities):
        return source
    cities = _read_source(source, arrays_are)
    if cities.points is not None and _resembles_distances(cities.points):
        n = cities.num_cities
        doubt = f"{cities.names[0]} looks like a distance matrix, but is read as {n} points"
        warnings.warn(f"{doubt} in {n}-D. MatrixTSP-v0 takes distances.", InputWarning, 2)
    return cities


def _resembles_distances(points: np.ndarray) -> bool:
    _, n, dim = points.shape
    return n == dim > 2 and not points.diagonal(0, 1, 2).any() and bool(points.min() >= 0)


def _read_source(source: Any, arrays_are: str) -> Cities:
    if isinstance(source, str | os.PathLike):
        if not os.fspath(source):
            raise InputError("The path of the instances is empty. Name a file or a folder.")
        path = os.path.expanduser(source)
        return _read_folder(path, arrays_are) if os.path.isdir(path) else _read(path, arrays_are)
    is_list = isinstance(source, list | tuple) and len(source) > 0
    if is_list and all(isinstance(item, str | os.PathLike) for item in source):
        return _join([(str(item), _read_source(item, arrays_are)) for item in source])
    try:
        array = to_numpy(source)
    except (ValueError, TypeError):
        raise InputError("The array's rows differ in length. Give instances of one size.") from None
    return _from_array(array, "instance", arrays_are)


def _read(path: FilePath, arrays_are: str) -> Cities:
    suffix = ending(path)
    if is_array_file(path) or suffix in _ARRAY_SUFFIXES:
        return _read_array_file(path, arrays_are)
    if suffix in (*_TSPLIB_SUFFIXES, ".tour"):
        return read_tsplib(path)
    # One such line could be a table's title, like "Name: my cities".
    if sum(map(is_tsplib_line, islice(read_lines(path, max_line=MAX_LINE), 100))) > 2:
        return read_tsplib(path)
    return read_table(path, arrays_are)


def _read_array_file(path: FilePath, arrays_are: str) -> Cities:
    def check(name: str, shape: tuple[int, ...]) -> None:
        if len(shape) > 1 and name in ("arr_0", *chain(*_ARRAY_NAMES.values())) and shape[-2] > 1:
            with blame(path):
                check_size(shape[-2], is_matrix=shape[-2] == shape[-1])

    arrays = read_arrays(path, check=check)
    with blame(path):
        if len(arrays) == 1 and (metric := next(iter(arrays))) in METRICS:
            return from_metric_array(metric, arrays[metric], instance_name(path))
        for kind, names in _ARRAY_NAMES.items():
            found = [name for name in names if name in arrays]
            if len(found) == 1 and (arrays_are in (kind, "auto") or len(arrays) == 1):
                return _from_array(arrays[found[0]], instance_name(path), kind)
        tables = [array for array in arrays.values() if array.ndim > 1]
        if len(tables) == 1:
            return _from_array(tables[0], instance_name(path), arrays_are)
    found = [f"{name} {array.shape}" for name, array in arrays.items()]
    raise (FileFormatError if tables else NotAnInstanceError)(
        path,
        None,
        f"cannot tell which array holds the cities: {_some(found)}. Save one of shape [n, dim] "
        "or [N, n, dim], or name it 'coords' or 'distances'.",
    )


def from_metric_array(metric: str, numbers: np.ndarray, name: str) -> Cities:
    """Make instances of what a run folder stores: one array, named after its metric."""
    if numbers.ndim != 3 or numbers.dtype.kind not in "iuf":
        raise InputError(f"{metric} must be numbers with three axes, not {numbers.shape}.")
    names = tuple(f"{name}[{index}]" for index in range(len(numbers)))
    return Cities(names, metric, *((None, numbers) if metric == "EXPLICIT" else (numbers,)))


def _from_array(array: np.ndarray, name: str, arrays_are: str) -> Cities:
    if array.dtype.kind not in "iuf" or array.ndim not in (2, 3) or not len(array):
        raise InputError(
            "Instances must be a path, or real numbers of shape [n, dim], [N, n, dim], [n, n] or "
            f"[N, n, n], but these are {array.dtype} of shape {array.shape}."
        )
    n, width = array.shape[-2:]
    is_matrix = arrays_are == "distances" or (arrays_are == "auto" and n == width > 3)
    check_size(n, is_matrix=is_matrix)
    if not width:
        raise InputError(f"An array of shape {array.shape} has no coordinates. Give at least one.")
    numbers = np.array(array, dtype=np.float64, order="C", ndmin=3)
    names = (name,) if array.ndim == 2 else tuple(f"{name}[{i}]" for i in range(len(array)))
    if is_matrix:
        return Cities(
            names, "EXPLICIT", matrices=mirrored(name, numbers) if n == width else numbers
        )
    return Cities(names, "EUCLIDEAN", points=numbers)


def _read_folder(folder: FilePath, arrays_are: str) -> Cities:
    try:
        paths = sorted(Path(folder).iterdir(), key=_natural_order)
    except OSError as error:
        cause = f"the folder cannot be read ({error.strerror})."
        raise FileFormatError(folder, None, cause) from None
    parts, faults = [], []
    for path in paths:
        is_candidate = ending(path) in _INSTANCE_SUFFIXES
        if not is_candidate or path.name.startswith((".", "~$")) or path.is_dir():
            continue
        try:
            parts.append((path.name, _read(path, arrays_are)))
        except NotAnInstanceError as error:
            notify(path, error.line, f"passed over this file: {error.cause}")
        except FileFormatError as error:
            faults.append(error)
    # Mixed sizes come first: repairing one file would not make such a folder readable.
    _check_alike(parts, f"{folder}: ")
    if faults:
        raise faults[0]
    if not parts:
        cause = f"the folder has no instances. They end in {', '.join(_INSTANCE_SUFFIXES)}."
        raise FileFormatError(folder, None, cause)
    return _join(parts)


def _natural_order(path: Path) -> tuple[list[Any], str]:
    """Put "tsp2" before "tsp10"."""
    pieces = re.split(r"([0-9]+)", path.name)
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], path.name


def _check_alike(parts: list[tuple[str, Cities]], prefix: str = "") -> None:
    sizes, metrics = defaultdict(list), defaultdict(list)
    for name, cities in parts:
        dim = "" if cities.points is None else f" in {cities.points.shape[2]}-D"
        sizes[f"{cities.num_cities} cities"].append(name)
        metrics[cities.metric + dim].append(name)
    for what, groups in (("size", sizes), ("metric", metrics)):
        if len(groups) > 1:
            listed = "; ".join(f"{kind} ({_some(names)})" for kind, names in groups.items())
            raise InputError(
                f"{prefix}Instances must share one {what}, but these have {listed}. "
                f"Name one file, or a folder or list of files of one {what}."
            )


def _join(parts: list[tuple[str, Cities]]) -> Cities:
    _check_alike(parts)
    sets = [cities for _, cities in parts]

    def stack(field: str) -> Any:
        arrays = [getattr(cities, field) for cities in sets]
        return None if any(array is None for array in arrays) else np.concatenate(arrays)

    names = tuple(name for cities in sets for name in cities.names)
    labels = tuple(row for cities in sets for row in cities.labels or ())
    return Cities(
        names,
        sets[0].metric,
        stack("points"),
        stack("matrices"),
        labels if len(labels) == len(names) else None,
        stack("display"),
    )


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + more

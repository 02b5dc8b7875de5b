"""A whole data set in one `.npz` file: arrays of ids, and a JSON header with the names."""

import json
from typing import Any

import numpy as np

from seqenvs.errors import FileFormatError
from seqenvs.files.arrays import read_arrays, write_arrays
from seqenvs.files.damage import reporting_damage
from seqenvs.files.opening import FilePath
from seqenvs.kg.data import INTERACTS, Dataset, InteractionData, TripleData
from seqenvs.kg.names import Names
from seqenvs.kg.triples import FIRST_RELATION

FORMAT_VERSION = 1

_KINDS = {"triples": TripleData, "interactions": InteractionData}
_NAME_KINDS = {
    "relations": "relation",
    "entities": "entity",
    "users": "user",
    "items": "item",
    "attributes": "entity",
}
_ARRAYS = ("train", "valid", "test", "facts")
_MAX_BYTES = 1 << 34


def save_graph(data: Dataset, path: FilePath) -> None:
    """Write all splits and names, atomically and without pickle. `graph=` accepts the file."""
    header = {
        "version": FORMAT_VERSION,
        "kind": "triples" if isinstance(data, TripleData) else "interactions",
        "names": {
            field: list(getattr(data, field))
            for field in (*_NAME_KINDS, "item_aliases")
            if hasattr(data, field)
        },
    }
    arrays = {field: getattr(data, field) for field in _ARRAYS if hasattr(data, field)}
    described = np.frombuffer(json.dumps(header).encode(), np.uint8)
    write_arrays(path, {"seqenvs_graph": described, **arrays})


def read_saved(path: FilePath) -> Dataset:
    """Read what `save_graph` wrote."""
    arrays = read_arrays(path, max_bytes=_MAX_BYTES)
    if "seqenvs_graph" not in arrays:
        cause = "these arrays are not a saved graph. Write one with seqenvs.kg.save_graph."
        raise FileFormatError(path, None, cause)
    with reporting_damage(path, "Save it again.", "the saved graph"):
        header = json.loads(arrays.pop("seqenvs_graph").tobytes())
        version = header["version"]
        if version == FORMAT_VERSION:
            return _rebuild(header, arrays)
    cause = f"the format version is {version!r}, but this seqenvs reads {FORMAT_VERSION}."
    raise FileFormatError(path, None, f"{cause} Upgrade seqenvs.")


def _rebuild(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Dataset:
    """Check every id, since the kernels index with them unchecked."""
    names = {
        field: Names(_NAME_KINDS[field], map(str, values))
        if field in _NAME_KINDS
        else tuple(values)
        for field, values in header["names"].items()
    }
    data: Dataset = _KINDS[header["kind"]](**names, **arrays)
    for field, triples in arrays.items():
        low = [0, FIRST_RELATION, 0]
        stop = [data.num_entities, data.num_relation_ids, data.num_entities]
        if isinstance(data, InteractionData) and field != "facts":
            low[2] = data.num_users
            stop = [data.num_users, INTERACTS + 1, data.num_users + data.num_items]
        if triples.dtype != np.int32 or triples.shape[1:] != (3,):
            raise ValueError(f"{field} is not int32 triples")
        if ((triples < low) | (triples >= stop)).any() or (triples[:, 1] % 2).any():
            raise ValueError(f"{field} has an id out of range")
    return data

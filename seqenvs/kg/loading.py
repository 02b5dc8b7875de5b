"""Turn whatever `graph=` was given into a data set."""

import os
import re
from pathlib import Path
from typing import Any

from seqenvs import datasets
from seqenvs.errors import InputError
from seqenvs.files.arrays import is_array_file
from seqenvs.kg.building import build_triple_data
from seqenvs.kg.conversion import from_networkx
from seqenvs.kg.data import Dataset, InteractionData, TripleData
from seqenvs.kg.generators import family_tree, shop
from seqenvs.kg.names import Names
from seqenvs.kg.reading import holds_interactions, read_interactions, read_triples
from seqenvs.kg.storage import read_saved

RUN_GRAPH = "graph.npz"
"""The file in which a run folder keeps its data set."""

_OF_USERS = re.compile(r"(?:^|,)\s*user|^[^=]*user[^=]*$")
_GENERATED = {"family": family_tree, "shop": shop}


def load_graph(graph: Any, *, columns: str | None = None) -> Dataset:
    """Return a data set of whichever kind `graph` holds.

    Args:
        graph: A table or a folder of tables; a NetworkX graph; a list of triples; a data set, a
            file that `save_graph` wrote, or a run folder; or a built-in name. `"family"` and
            `"shop"` are generated; `"umls"`, `"kinship"`, `"wn18rr"` and `"fb15k-237"` are
            downloaded once. A path that exists goes before a built-in name.
        columns: The columns of a table with no header, like `"htr"` or `"user,item,time"`; or
            their titles, like `"head=From,relation=Kind,tail=To"`.
    """
    found = _resolve(graph, columns)
    if not isinstance(found, Path):
        return found
    of_users = (
        holds_interactions(found) if columns is None else bool(_OF_USERS.search(str(columns)))
    )
    return (read_interactions if of_users else read_triples)(found, columns=columns)


def load_triples(graph: Any = None, *, columns: str | None = None) -> TripleData:
    """Do `load_graph` for a graph of queries. The default is the generated family tree."""
    found = family_tree() if graph is None else _resolve(graph, columns)
    if isinstance(found, Path) and (columns is not None or not holds_interactions(found)):
        return read_triples(found, columns=columns)
    if not isinstance(found, TripleData):
        name = found if isinstance(found, Path) else "The graph"
        raise InputError(
            f"{name} holds pairs of user and item, not triples of head, relation and tail. "
            "Use it with 'seqenvs/KGRecommend-v0', or give a table of triples."
        )
    return found


def load_interactions(graph: Any = None, *, columns: str | None = None) -> InteractionData:
    """Do `load_graph` for users and items. The default is the generated shop."""
    found = shop() if graph is None else _resolve(graph, columns)
    if isinstance(found, Path):
        return read_interactions(found, columns=columns)
    if not isinstance(found, InteractionData):
        raise InputError(
            "The graph holds triples, but no users and items. Use it with 'seqenvs/KGPath-v0'. "
            "In NetworkX, give nodes the attribute kind='user' or kind='item'."
        )
    return found


def _resolve(graph: Any, columns: str | None) -> Dataset | Path:
    """Return the data set, or the path of tables that are still to be read."""
    if isinstance(graph, Dataset):
        return graph
    if columns is not None and not isinstance(graph, str | os.PathLike):
        raise InputError("columns is for files. Leave it out, and give (head, relation, tail).")
    if hasattr(graph, "is_multigraph"):
        return from_networkx(graph)
    if isinstance(graph, list) and all(
        isinstance(row, list | tuple) and len(row) == 3 for row in graph
    ):
        return build_triple_data([(str(h), str(r), str(t)) for h, r, t in graph])
    if not isinstance(graph, str | os.PathLike) or graph == "":
        raise InputError(
            f"graph is {graph!r:.50}, but must be a built-in name, a file, a folder, a NetworkX "
            "graph, a list of triples or a data set."
        )
    path = Path(os.path.expanduser(graph))
    if (path / RUN_GRAPH).is_file() and (path / "config.json").is_file():
        return read_saved(path / RUN_GRAPH)
    if os.path.exists(path):
        return read_saved(path) if not path.is_dir() and is_array_file(path) else path
    name = graph.lower() if isinstance(graph, str) else None
    if name in _GENERATED:
        return _GENERATED[name]()
    if name in datasets.NAMES:
        return datasets.fetch(name)
    built_in = Names("graph", [*_GENERATED, *datasets.NAMES])
    listed = ", ".join(map(repr, built_in.closest(path.name, len(built_in))))
    raise InputError(
        f"There is no file or folder {os.fspath(graph)!r}. Check the path, or use a built-in "
        f"name: {listed}."
    )

"""TransE vectors for `KGRecommend-v0`: their layout, and PGPR's reward."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from seqenvs.arrays import Array, namespace, to_numpy, with_arrays_on
from seqenvs.errors import FileFormatError, InputError
from seqenvs.files.arrays import is_array_file, read_arrays
from seqenvs.kg.data import INTERACTS, Dataset, InteractionData
from seqenvs.kg.triples import FIRST_RELATION

_CHUNK_CELLS = 1 << 22


class Embeddings(NamedTuple):
    """float32 vectors: `entities[e]` for each entity id, `relations[r]` for each relation id."""

    entities: np.ndarray
    relations: np.ndarray


def load_embeddings(source: Any, data: Dataset) -> Embeddings:
    """Read vectors and check them against a data set.

    Args:
        source: An `.npz` or `.safetensors` file or a mapping, with the arrays `entities` and
            `relations`, or the pair of them. `entities` has a row for each entity id. `relations`
            has one for each relation id, or one for each name; then an inverse is the negative of
            its relation, and padding and stay are zero.
        data: The data set that gave the ids.
    """
    if isinstance(source, str | os.PathLike):
        source = _read(source)
    elif isinstance(source, tuple | list) and len(source) == 2:
        source = dict(zip(Embeddings._fields, source, strict=True))
    if not isinstance(source, Mapping) or not all(name in source for name in Embeddings._fields):
        found = list(source) if isinstance(source, Mapping) else f"a {type(source).__name__}"
        raise InputError(
            f"embeddings holds {found}, but needs the arrays 'entities' and 'relations'."
        )
    entities, relations = (_matrix(name, source[name]) for name in Embeddings._fields)
    dim, names, ids = entities.shape[1], len(data.relations), data.num_relation_ids
    if len(entities) != data.num_entities or relations.shape not in ((names, dim), (ids, dim)):
        raise InputError(
            f"The embeddings have shapes {entities.shape} and {relations.shape}, but this graph "
            f"needs entities of ({data.num_entities}, d) and relations of ({names}, d) or "
            f"({ids}, d). Train them on this graph."
        )
    if len(relations) == names:
        named, relations = relations, np.zeros((ids, dim), np.float32)
        relations[FIRST_RELATION::2], relations[FIRST_RELATION + 1 :: 2] = named, -named
    return Embeddings(entities, relations)


def _read(path: str | os.PathLike[str]) -> Mapping[str, np.ndarray]:
    if is_array_file(path):
        return read_arrays(path)
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        return load_file(path)
    except (SafetensorError, TypeError, AttributeError) as error:
        cause = f"this is not an .npz or .safetensors file of float32 arrays ({error})."
        raise FileFormatError(path, None, cause) from None


def _matrix(name: str, values: Any) -> np.ndarray:
    try:
        matrix = np.array(to_numpy(values), np.float32, order="C")
    except (TypeError, ValueError):
        raise InputError(f"embeddings[{name!r}] must be a matrix of numbers.") from None
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(f"embeddings[{name!r}] has shape {matrix.shape}, but must be a matrix.")
    if not np.isfinite(matrix).all():
        raise InputError(f"embeddings[{name!r}] holds NaN or infinity. Train the vectors again.")
    return matrix


class EmbeddingReward:
    """With s(u, i) = (u + interacts) . i, pay max(0, s / the user's best s) on allowed patterns.

    A user whose best score is not positive is never paid; PGPR's ratio would favour the worst item.
    """

    def __init__(
        self,
        data: InteractionData,
        vectors: Embeddings,
        patterns: Sequence[Sequence[str]] | None,
        hops: int,
    ) -> None:
        self.first_item, self.base = data.num_users, data.num_relation_ids + 1
        self.items: Array = vectors.entities[data.num_users :][: data.num_items].astype(np.float64)
        wishes = (
            vectors.entities[: data.num_users].astype(np.float64) + vectors.relations[INTERACTS]
        )
        size = max(1, _CHUNK_CELLS // data.num_items)
        chunks = (wishes[first : first + size] for first in range(0, len(wishes), size))
        best = np.concatenate([(chunk @ self.items.T).max(axis=1) for chunk in chunks])
        self.wishes: Array = wishes / np.where(best > 0, best, np.inf)[:, None]

        paths = _default_patterns(data) if patterns is None else _read_patterns(data, patterns)
        paths = [[0] * (hops - len(path)) + path for path in paths if len(path) <= hops]
        if not paths:
            raise InputError(f"No pattern fits in {hops} hops, so nothing would pay. Raise hops.")
        padded = np.array(paths)
        codes = np.unique(self._encode(padded[:, :-1], padded[:, -1:]))
        self.codes: Array = np.append(codes, np.iinfo(np.int64).max)

    def _encode(self, earlier: Array, relation: Array) -> Array:
        """Read relations, stays apart, as the digits of a number. Overflow makes it a hash."""
        xp = namespace(relation)
        code = xp.zeros_like(relation[:, :1], dtype=xp.int64)
        for digit in (*(earlier[:, hop, None] for hop in range(earlier.shape[1])), relation):
            code = xp.where(digit < FIRST_RELATION, code, code * self.base + digit)
        return code

    def pay(self, user: Array, earlier: Array, relation: Array, entity: Array) -> Array:
        """Return float64 `[rows, choices]`, with the arguments of `WalkProblem.pay`."""
        xp = namespace(entity)
        number = entity - self.first_item
        item = xp.clip(number, min=0, max=len(self.items) - 1)
        if entity.shape[1] == 1:
            score = xp.sum(self.wishes[user] * self.items[item[:, 0]], axis=1, keepdims=True)
        else:  # One product with all items beats gathering a vector for each choice.
            rows = xp.arange(len(user), device=user.device)[:, None]
            score = (self.wishes[user] @ self.items.T)[rows, item]
        code = self._encode(earlier, relation)
        allowed = self.codes[xp.searchsorted(self.codes, code)] == code
        return xp.where(allowed & (number == item), xp.clip(score, min=0.0, max=1.0), 0.0)

    def to(self, device: Any) -> Self:
        """Return a copy that takes tensors on `device`."""
        return with_arrays_on(self, device)


def _default_patterns(data: InteractionData) -> list[list[int]]:
    pairs = list(enumerate(data.graph.reverse.tolist()))[FIRST_RELATION:]
    return [path for out, back in pairs for path in ([INTERACTS, out], [INTERACTS, out, back])]


def _read_patterns(data: InteractionData, patterns: Sequence[Sequence[str]]) -> list[list[int]]:
    if not patterns or any(isinstance(pattern, str) or not pattern for pattern in patterns):
        name = data.relations[0]
        raise InputError(
            f"patterns is {patterns!r}, but must be a list of lists of relations, such as "
            f"[[{name!r}, '{name}^-1', {name!r}]]."
        )
    return [[data.relation_id(label) for label in pattern] for pattern in patterns]

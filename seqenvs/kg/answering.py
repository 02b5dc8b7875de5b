"""The rules of `KGPath-v0`: answer (head, relation, ?) by walking from the head."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from seqenvs.arrays import Array
from seqenvs.errors import InputError
from seqenvs.kg.data import TripleData
from seqenvs.kg.loading import load_triples
from seqenvs.kg.rules import MAX_HOPS, Queries, Walk, WalkProblem, as_ids
from seqenvs.kg.triples import FIRST_RELATION, is_inverse

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class KGPath(WalkProblem[TripleData]):
    """Answer (head, relation, ?) by walking a graph, as in MINERVA (Das et al., 2018).

    Instance i is triple i of the split, and ending on its tail pays 1. On the training split its
    own edge is removed in both directions. No mask ever depends on a validation or test triple.

    Args:
        graph: Triples, in any form that `load_graph` takes. The default is a generated family tree.
        split: `"train"`, `"valid"` or `"test"`.
        hops: The length of every episode. Slot 0 stays, so shorter paths fit.
        max_actions: An entity with more edges keeps those whose targets have the best PageRank.
        mask_known: On the last hop, mask the query's other training answers.
        columns: The order of a file's columns where it has no header, such as `"htr"`.

    Attributes:
        data: The `Dataset`, which turns ids into names.
    """

    def __init__(
        self,
        graph: Any = None,
        split: str = "train",
        hops: int = 3,
        max_actions: int = 512,
        mask_known: bool = True,
        columns: str | None = None,
    ) -> None:
        data = load_triples(graph, columns=columns)
        answers = range(data.num_entities)
        super().__init__(data, split, hops, max_actions, mask_known, MAX_HOPS, answers)
        self.num_instances = len(data.split(self.split))
        self.observation_boxes["query_entity"] = self._entity_box(1)
        self.observation_boxes["query_relation"] = self._relation_box(1)

    def select(self, indices: np.ndarray, keys: np.ndarray) -> Queries:
        head, relation, tail = self.data.split(self.split).take(indices, axis=0).T.copy()
        hidden = tail.copy() if self.split == "train" else np.full_like(tail, -1)
        return Queries(head, relation, tail, hidden)

    def queries(self, heads: Any, relations: Any) -> Queries:
        """Make instances with no label: nothing is hidden, and nothing pays.

        Args:
            heads: One or many names (`str`) or entity ids.
            relations: As many names or forward relation ids.
        """
        data = self.data
        head = as_ids(heads, "An entity", data.entities.index, 0, data.num_entities - 1)
        last = data.num_relation_ids - 1
        relation = as_ids(relations, "A relation", data.relation_id, FIRST_RELATION, last)
        if len(head) != len(relation):
            raise InputError(
                f"There are {len(head)} heads and {len(relation)} relations. Give one of each."
            )
        if is_inverse(relation).any():
            label = data.relation_label(relation[is_inverse(relation)][0])
            raise InputError(f"{label!r} is an inverse, but a query asks for a tail by its head.")
        return Queries(head, relation, np.full_like(head, -1), np.full_like(head, -1))

    def pay(
        self, queries: Queries, instance: Array, earlier: Array, relation: Array, entity: Array
    ) -> Array:
        return entity == queries.answer[instance][:, None]

    def observe_instances(self, instances: Queries) -> dict[str, Array]:
        head, relation = instances.source[:, None], instances.relation[:, None]
        return {"query_entity": head, "query_relation": relation}

    def draw(self, axes: Axes, instances: Queries, state: Walk) -> None:
        from seqenvs.kg.drawing import draw_walk
        from seqenvs.labels import shorten

        head = shorten(self.data.entity_label(instances.source[0]), 22)
        relation = shorten(self.data.relation_label(instances.relation[0]), 22)
        draw_walk(axes, self, instances, state, f"({head}, {relation}, ?)")

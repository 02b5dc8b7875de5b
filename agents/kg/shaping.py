"""Reward shaping by a frozen embedding, as in MultiHopKG (Lin et al., 2018)."""

from typing import Any

from seqenvs.arrays import Array, namespace
from seqenvs.kg import KGPath
from seqenvs.kg.embeddings import Embeddings
from seqenvs.kg.rules import Queries


class ShapedKGPath(KGPath):
    """A hit pays 1, and a miss `weight` times ComplEx's probability of it among all tails."""

    def __init__(self, teacher: Embeddings, weight: float, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.weight = weight
        self.entity_vectors: Array = teacher.entities
        self.relation_vectors: Array = teacher.relations.view("complex64")

    def pay(
        self, queries: Queries, instance: Array, earlier: Array, relation: Array, entity: Array
    ) -> Array:
        xp = namespace(entity)
        heads = self.entity_vectors[queries.source].view(xp.complex64)
        wanted = (heads * self.relation_vectors[queries.relation]).view(xp.float32)
        scores = wanted @ self.entity_vectors.T
        odds = xp.exp(scores - xp.max(scores, axis=1, keepdims=True))
        consolation = self.weight * odds / xp.sum(odds, axis=1, keepdims=True)
        hit = super().pay(queries, instance, earlier, relation, entity)
        return xp.where(hit, 1.0, consolation[instance[:, None], entity])

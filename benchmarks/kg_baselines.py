"""Environments that work as MINERVA's and PGPR's do, written by us.

They are the yardsticks of `kg_steps.py`. Each plays a batch in lockstep: `reset` and `step` both
return the candidates that come next, and the last `step` returns rewards.
"""

from collections import defaultdict

import numpy as np

from seqenvs.kg.data import INTERACTS, InteractionData, TripleData
from seqenvs.kg.embeddings import Embeddings
from seqenvs.kg.triples import STAY

_UNUSED = -1


def _edge_lists(data: TripleData | InteractionData) -> list[list[tuple[int, int]]]:
    graph = data.graph
    edges = list(zip(graph.relations.tolist(), graph.targets.tolist(), strict=True))
    return [edges[a:b] for a, b in zip(graph.offsets[:-1], graph.offsets[1:], strict=True)]


class MinervaStyle:
    """Edges padded to `[entities, 200, 2]`, and masked in a Python loop over the batch.

    MINERVA's last hop reads each slot's entity out of the array. With `tuned`, it converts the row
    to a list first, which MINERVA does not do.
    """

    def __init__(self, data: TripleData, hops: int, tuned: bool = False, width: int = 200) -> None:
        self.hops, self.triples, self.tuned = hops, data.train, tuned
        self.table = np.full((data.num_entities, width, 2), _UNUSED, np.int32)
        for entity, edges in enumerate(_edge_lists(data)):
            slots = [(STAY, entity), *edges][:width]
            self.table[entity, : len(slots)] = slots
        self.answers: dict[tuple[int, int], set[int]] = defaultdict(set)
        for head, relation, tail in data.train.tolist():
            self.answers[head, relation].add(tail)

    def reset(self, random: np.random.Generator, batch: int) -> np.ndarray:
        self.queries = self.triples[random.integers(len(self.triples), size=batch)].tolist()
        self.entities, self.hop = np.array([head for head, _, _ in self.queries]), 0
        return self._look()

    def step(self, actions: np.ndarray) -> np.ndarray:
        self.entities = self.slots[np.arange(len(actions)), actions, 1]
        self.hop += 1
        if self.hop < self.hops:
            return self._look()
        return self.entities == [tail for _, _, tail in self.queries]

    def _look(self) -> np.ndarray:
        self.slots = self.table[self.entities]
        for row, (head, relation, tail) in enumerate(self.queries):
            if self.entities[row] == head:
                slots = self.slots[row]
                slots[(slots[:, 0] == relation) & (slots[:, 1] == tail)] = _UNUSED
            if self.hop == self.hops - 1:
                answers = self.answers[head, relation]
                relations, entities = self.slots[row, :, 0], self.slots[row, :, 1]
                ends = entities.tolist() if self.tuned else entities
                for slot in range(len(ends)):
                    if ends[slot] in answers and ends[slot] != tail:
                        relations[slot] = entities[slot] = _UNUSED
        return self.slots

    def mask(self) -> np.ndarray:
        return (self.slots[:, :, 0] != _UNUSED) | (np.arange(self.slots.shape[1]) == 0)


class PgprStyle:
    """Edges in dicts; each episode's action list is built, scored and pruned in Python."""

    def __init__(
        self, data: InteractionData, vectors: Embeddings, hops: int = 3, limit: int = 250
    ) -> None:
        self.hops, self.limit, self.vectors = hops, limit, vectors
        self.num_users, self.items_stop = data.num_users, data.num_users + data.num_items
        self.reverse = data.graph.reverse.tolist()
        self.edges: list[dict[int, list[int]]] = []
        for edges in _edge_lists(data):
            self.edges.append(defaultdict(list))
            for relation, target in edges:
                self.edges[-1][relation].append(target)
        self.wishes = vectors.entities[: self.num_users] + vectors.relations[INTERACTS]
        self.best = (self.wishes @ vectors.entities[self.num_users : self.items_stop].T).max(axis=1)

    def reset(self, random: np.random.Generator, batch: int) -> list[list[tuple[int, int]]]:
        self.paths = [
            [(STAY, user)] for user in random.integers(self.num_users, size=batch).tolist()
        ]
        self.actions = [self._actions(path) for path in self.paths]
        return self.actions

    def step(self, actions: np.ndarray) -> list[list[tuple[int, int]]] | list[float]:
        for path, offered, action in zip(self.paths, self.actions, actions.tolist(), strict=True):
            path.append(offered[action])
        if len(self.paths[0]) > self.hops:
            return [self._reward(path) for path in self.paths]
        self.actions = [self._actions(path) for path in self.paths]
        return self.actions

    def _actions(self, path: list[tuple[int, int]]) -> list[tuple[int, int]]:
        user, entity = path[0][1], path[-1][1]
        visited = {node for _, node in path}
        candidates = [
            (relation, target)
            for relation, targets in self.edges[entity].items()
            for target in targets
            if target not in visited
        ]
        if len(candidates) > self.limit:
            entities, relations = self.vectors
            scores = []
            for relation, target in candidates:
                if target < self.num_users:
                    source = entities[user]
                elif target < self.items_stop:
                    source = entities[user] + relations[INTERACTS]
                else:
                    source = entities[user] + relations[INTERACTS] + relations[relation]
                scores.append(source @ entities[target])
            candidates = [candidates[index] for index in np.argsort(scores)[-self.limit :].tolist()]
        return [(STAY, entity), *sorted(candidates)]

    def _reward(self, path: list[tuple[int, int]]) -> float:
        user, end = path[0][1], path[-1][1]
        walked = [relation for relation, _ in path if relation != STAY]
        allowed = len(walked) == 2 or (len(walked) == 3 and walked[2] == self.reverse[walked[1]])
        if not (allowed and self.num_users <= end < self.items_stop):
            return 0.0
        return max(0.0, float(self.wishes[user] @ self.vectors.entities[end] / self.best[user]))

    def mask(self) -> np.ndarray:
        return (
            np.arange(self.limit + 1)
            < np.array([len(offered) for offered in self.actions])[:, None]
        )

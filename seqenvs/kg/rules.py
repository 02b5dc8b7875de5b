"""What both knowledge-graph problems share: a walk of a fixed number of hops."""

from __future__ import annotations

import warnings
from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from gymnasium.spaces import Box

from seqenvs.arrays import Array, namespace, to_numpy
from seqenvs.checks import whole_number
from seqenvs.errors import InputError, InputWarning
from seqenvs.kg import kernels
from seqenvs.kg.data import Dataset, NamedTriple, split_name
from seqenvs.kg.graph import prune
from seqenvs.kg.triples import FIRST_RELATION, PAD, STAY, is_inverse
from seqenvs.problem import Problem

if TYPE_CHECKING:
    from seqenvs.kg.pruning import PersonalPruning

MAX_HOPS = 32
# With two edges in reserve, a hub's list is as long with an edge hidden as without.
_SPARE_EDGES = 2

Data = TypeVar("Data", bound=Dataset)


class Queries(NamedTuple):
    """One task a row. Every field is int32 `[batch]`; a policy never sees the last two."""

    source: Array  # The head, or the user.
    relation: Array
    answer: Array  # The one entity that pays, or -1.
    hidden: Array  # The edge from `source` along `relation` to this entity is removed; or -1.


class Walk(NamedTuple):
    """A walk under way. It points into the graph and holds no candidates, so beams are cheap.

    The path is a window that ends at the latest hop: padding first, then the hops in order.
    """

    instance: Array
    action_mask: Array
    hop: Array  # int32 [rows], the hops made so far
    entity: Array  # int32 [rows], where the walk stands
    path_relations: Array  # int32 [rows, hops], the relation of each hop
    path_entities: Array  # int32 [rows, hops], the entity that each hop left
    degree: Array  # int32 [rows], the edges on offer
    gaps: Array  # int32 [rows, 2], sorted: the numbers of the hidden edges, or one beyond them all
    kept: Array  # int32 [rows, edges on offer at most], their positions; no columns if not personal


class WalkProblem(Problem[Queries, Walk], Generic[Data]):
    """The moves, masks and observations. A subclass says who walks and what pays.

    Attributes:
        data: The data set. Only its training split is walked.
        split: Where the instances come from.
        hops: The length of every episode.
        answers: The ids of the entities that may be answers.
        dropped_edges: How many directed edges `max_actions` leaves out.
    """

    masks_visited = False
    personal: PersonalPruning | None = None

    def __init__(
        self,
        data: Data,
        split: str,
        hops: int,
        max_actions: int,
        mask_known: bool,
        history: int,
        answers: range,
        by_pagerank: bool = True,
    ) -> None:
        self.data, self.split = data, split_name(split)
        self.hops = self.horizon = whole_number("hops", hops, 1, MAX_HOPS)
        self.answers, self.num_outcomes = answers, len(answers)
        self.history = min(history, self.hops)
        if len(data.split(self.split)) == 0:
            raise InputError(
                f"The {self.split} split is empty: the graph is too small to hold one out, or has "
                "no such file. Add data, or use split='train'."
            )
        graph = data.graph
        limit = min(whole_number("max_actions", max_actions, 1), int(graph.degrees.max()))
        self.num_actions = 1 + limit
        self.dropped_edges = int(np.maximum(graph.degrees - limit, 0).sum())
        if self.dropped_edges:
            warnings.warn(
                f"max_actions={limit} drops {self.dropped_edges:,} of {len(graph.targets):,} "
                f"directed edges, at {np.count_nonzero(graph.degrees > limit):,} entities; those "
                f"kept are the best by {'PageRank' if by_pagerank else 'embedding score'}. The "
                f"largest degree is {graph.degrees.max():,}.",
                InputWarning,
                stacklevel=2,
            )
        if by_pagerank:
            graph = prune(graph, limit, _SPARE_EDGES)
        self.offsets, self.relations, self.targets, self.reverse = graph
        self.known = data.triple_set("train") if mask_known else None
        self._flags = np.zeros(data.num_entities, np.bool_)
        self.observation_boxes = {
            "candidate_entities": self._entity_box(self.num_actions),
            "candidate_relations": self._relation_box(self.num_actions),
            "entity": self._entity_box(1),
            "hop": Box(0, self.hops, (1,), np.int32),
        }
        if self.history:
            self.observation_boxes["path_entities"] = self._entity_box(self.history)
            self.observation_boxes["path_relations"] = self._relation_box(self.history)

    def _entity_box(self, size: int) -> Box:
        return Box(0, max(self.data.num_entities - 1, 1), (size,), np.int32)

    def _relation_box(self, size: int) -> Box:
        return Box(0, self.data.num_relation_ids - 1, (size,), np.int32)

    @abstractmethod
    def pay(
        self, queries: Queries, instance: Array, earlier: Array, relation: Array, entity: Array
    ) -> Array:
        """Return the reward, in any dtype, of last hops along `relation` to `entity`.

        Those two and the result are `[rows, choices]`. `earlier` holds the relations of the hops
        before, `[rows, hops - 1]`.
        """

    def start(self, instances: Queries, instance: Array) -> Walk:
        xp = namespace(instance)
        empty = xp.zeros((len(instance), self.hops), dtype=xp.int32, device=instance.device)
        source = instances.source[instance]
        return self._arrive(instances, instance, xp.zeros_like(source), source, empty, empty)

    def step(self, instances: Queries, state: Walk, action: Array) -> tuple[Walk, Array, Array]:
        xp = namespace(action)
        relation, entity = self._slots(state, action[:, None])
        earlier = state.path_relations[:, 1:]
        path_relations = xp.concat([earlier, relation], axis=1)
        path_entities = xp.concat([state.path_entities[:, 1:], state.entity[:, None]], axis=1)
        stepped = self._arrive(
            instances, state.instance, state.hop + 1, entity[:, 0], path_relations, path_entities
        )
        done = stepped.hop == self.hops
        paid = self.pay(instances, state.instance, earlier, relation, entity)[:, 0]
        return stepped, xp.where(done, xp.astype(paid, xp.float64), 0.0), done

    def final_rewards(self, instances: Queries, state: Walk) -> Array:
        xp, earlier = namespace(state.hop), state.path_relations[:, 1:]
        paid = self.pay(instances, state.instance, earlier, *self.candidates(state))
        return xp.astype(paid, xp.float32)

    def final_outcomes(self, instances: Queries, state: Walk) -> Array:
        entities, answers = self.candidates(state)[1], self.answers
        return (entities - (answers.start - 1)) * (
            (entities >= answers.start) & (entities < answers.stop)
        )

    def forfeit(self, instances: Queries, state: Walk) -> Array:
        xp = namespace(state.hop)
        return xp.zeros_like(state.hop, dtype=xp.float64)

    def observe(self, instances: Queries, state: Walk) -> dict[str, Array]:
        relations, entities = self.candidates(state)
        observation = {
            "candidate_entities": entities,
            "candidate_relations": relations,
            "entity": state.entity[:, None],
            "hop": state.hop[:, None],
        }
        if self.history:
            observation["path_entities"] = state.path_entities[:, -self.history :]
            observation["path_relations"] = state.path_relations[:, -self.history :]
        return observation

    def candidates(self, state: Walk) -> tuple[Array, Array]:
        """Return the relation and the entity of every slot, int32 `[rows, num_actions]` each."""
        if not isinstance(state.entity, np.ndarray):
            slots = namespace(state.entity).arange(self.num_actions, device=state.entity.device)
            return self._slots(state, slots[None, :])
        # One block for both: malloc hands two smaller ones back to the system at every step.
        block = np.empty((2, len(state.entity), self.num_actions), np.int32)
        graph = self.offsets, self.relations, self.targets
        place = state.entity, state.degree, state.gaps, state.kept
        kernels.list_candidates(*graph, *place, block)
        return block[0], block[1]

    def _slots(self, state: Walk, slots: Array) -> tuple[Array, Array]:
        """Look up int64 slots, `[rows or 1, choices]`."""
        xp = namespace(slots)
        number = xp.clip(slots - 1, min=0)
        if self.personal is None:
            number = number + (number >= state.gaps[:, :1])
            edge = self.offsets[state.entity][:, None] + number + (number >= state.gaps[:, 1:])
            edge = xp.clip(edge, max=len(self.targets) - 1)
        else:
            edge = state.kept[xp.arange(len(state.kept), device=slots.device)[:, None], number]
        stays, real = slots == 0, slots <= state.degree[:, None]
        relation = xp.where(stays, STAY, xp.where(real, self.relations[edge], PAD))
        entity = xp.where(stays, state.entity[:, None], xp.where(real, self.targets[edge], 0))
        return relation, entity

    def _arrive(
        self,
        queries: Queries,
        instance: Array,
        hop: Array,
        entity: Array,
        path_relations: Array,
        path_entities: Array,
    ) -> Walk:
        """Complete a state with its edges and its mask. A finished walk may only stay."""
        xp, limit = namespace(instance), self.num_actions - 1
        query = Queries(*(field[instance][:, None] for field in queries))
        start = self.offsets[entity]
        count = xp.where(hop < self.hops, self.offsets[entity + 1] - start, 0)
        gaps = self._gaps(query, entity[:, None], start[:, None], count[:, None])
        count = count - xp.sum(gaps < limit + _SPARE_EDGES, axis=1)
        degree = xp.astype(xp.clip(count, max=limit), xp.int32)
        kept = path_entities[:, :0]
        if self.personal is not None:
            kept = self.personal.choose(query.source[:, 0], start, count)
        slots = xp.arange(self.num_actions, device=instance.device)[None, :]
        mask = slots <= degree[:, None]
        state = Walk(instance, mask, hop, entity, path_relations, path_entities, degree, gaps, kept)
        _, ends = self._slots(state, slots)
        if self.masks_visited:
            visited = ends == entity[:, None]
            for column in range(self.hops):
                was_there = path_relations[:, column, None] != PAD
                visited = visited | (was_there & (ends == path_entities[:, column, None]))
            mask = mask & (~visited | (slots == 0))
        if self.known is not None:
            is_other = self.known.contains(query.source, query.relation, ends)
            mask = mask & ~(is_other & (ends != query.hidden) & (hop == self.hops - 1)[:, None])
            mask = mask | ((slots == 0) & ~xp.any(mask, axis=1, keepdims=True))
        return state._replace(action_mask=mask)

    def _gaps(self, query: Queries, entity: Array, start: Array, count: Array) -> Array:
        """Find the hidden edge and its reverse among an entity's edges. Arguments are columns."""
        xp, no_gap = namespace(entity), self.num_actions - 1 + _SPARE_EDGES
        numbers = xp.arange(no_gap, dtype=xp.int32, device=entity.device)
        edge = xp.clip(start + numbers, max=len(self.targets) - 1)
        relations, targets = self.relations[edge], self.targets[edge]
        ahead = (entity == query.source) & (relations == query.relation) & (targets == query.hidden)
        back = (entity == query.hidden) & (relations == self.reverse[query.relation])
        is_hidden = (ahead | (back & (targets == query.source))) & (numbers < count)
        first = xp.min(xp.where(is_hidden, numbers, no_gap), axis=1, keepdims=True)
        later = xp.where(is_hidden & (numbers > first), numbers, no_gap)
        return xp.concat([first, xp.min(later, axis=1, keepdims=True)], axis=1)

    def start_in_place(self, instances: Queries, state: Walk, rows: np.ndarray) -> None:
        path = state.hop, state.entity, state.path_relations, state.path_entities
        kernels.begin(rows, state.instance, instances.source, *path)
        self._arrive_in_place(instances, state, rows)

    def step_in_place(
        self,
        instances: Queries,
        state: Walk,
        action: np.ndarray,
        live: np.ndarray,
        reward: np.ndarray,
        done: np.ndarray,
    ) -> None:
        rows = live.nonzero()[0]
        if len(rows) == 0:
            return
        graph = self.offsets, self.relations, self.targets
        path = state.hop, state.entity, state.path_relations, state.path_entities
        ended = kernels.move(rows, action, done, *graph, *path, state.gaps, state.kept)
        self._arrive_in_place(instances, state, rows)
        if len(ended):
            walked, entity = state.path_relations.take(ended, axis=0), state.entity[ended][:, None]
            paid = self.pay(
                instances, state.instance[ended], walked[:, :-1], walked[:, -1:], entity
            )
            reward[ended] = paid[:, 0]

    def _arrive_in_place(self, queries: Queries, state: Walk, rows: np.ndarray) -> None:
        graph = self.offsets, self.relations, self.targets, self.reverse
        query = queries.source, queries.relation, queries.hidden, state.instance
        place = state.action_mask, state.hop, state.entity
        edges = state.degree, state.gaps, state.kept
        kernels.look_around(rows, self.hops, *graph, *query, *place, state.degree, state.gaps)
        if self.personal is not None:
            self.personal.choose_in_place(rows, queries.source[state.instance], state)
        ends = self.offsets, self.targets
        if self.masks_visited:
            kernels.mask_visited(rows, *ends, *place, state.path_entities, *edges)
        if self.known is not None:
            known = self.known.keys, self.known.num_ids, self._flags
            mask_known: Any = kernels.mask_known  # mypy miscounts this many unpacked tuples.
            mask_known(rows, self.hops, *ends, *known, *query, *place, *edges)

    def fingerprint(self) -> str:
        return self.data.fingerprint

    def to(self, device: Any) -> Self:
        moved = super().to(device)
        moved.known = None if self.known is None else self.known.to(device)
        moved.personal = None if self.personal is None else self.personal.to(device)
        return moved

    def path(self, state: Walk, row: int = 0, *, labels: bool = False) -> list[NamedTriple]:
        """List a row's hops as the training file states them, whichever way they were walked.

        Args:
            state: On NumPy or on torch, finished or not. Stays and detours are left out.
            row: Which walk.
            labels: Name entities by `data.entity_label`, which tells users from items.
        """
        data, triples = self.data, []
        entities = [*to_numpy(state.path_entities[row]).tolist(), int(state.entity[row])]
        relations, hops = to_numpy(state.path_relations[row]).tolist(), list[int]()
        for hop in (hop for hop, relation in enumerate(relations) if relation >= FIRST_RELATION):
            left = [entities[earlier] for earlier in hops]
            # A walk that ends where it began is nothing but its detour.
            is_detour = entities[hop + 1] in left and left[0] != entities[-1]
            hops = hops[: left.index(entities[hop + 1])] if is_detour else [*hops, hop]
        for hop in hops:
            relation, (head, tail) = relations[hop], entities[hop : hop + 2]
            if is_inverse(relation):
                head, relation, tail = tail, relation - 1, head
            named = data.name_triple(head, relation, tail)
            labelled = data.entity_label(head), named[1], data.entity_label(tail)
            triples.append(labelled if labels else named)
        return triples


def as_ids(values: Any, kind: str, look_up: Any, low: int, high: int) -> np.ndarray:
    """Turn one or many names (`str`) or ids (integers from `low` to `high`) into int32 `[n]`."""
    values = values.tolist() if hasattr(values, "tolist") else values
    listed = [values] if isinstance(values, str) or not hasattr(values, "__iter__") else values
    ids = [
        look_up(value) if isinstance(value, str) else whole_number(f"{kind} id", value, low, high)
        for value in listed
    ]
    return np.array(ids, np.int32)

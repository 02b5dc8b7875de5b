"""The two kinds of data set: triples to complete, and interactions to predict."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from seqenvs.checks import one_of
from seqenvs.kg.graph import Graph, build_graph
from seqenvs.kg.names import Names
from seqenvs.kg.splits import SPLITS, digest_order, hold_out_triples, last_rows
from seqenvs.kg.triples import (
    FIRST_RELATION,
    INVERSE_SUFFIX,
    STAY,
    TripleSet,
    forward_id,
    is_inverse,
    relation_number,
)
from seqenvs.problem import digest

INTERACTS = FIRST_RELATION
"""The relation id that leads from a user to an item."""

NamedTriple = tuple[str, str, str]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(ABC):
    """Names, three splits, and the graph of the training split.

    Attributes:
        relations: Their names. `seqenvs.kg.triples` gives the ids that belong to each.
        train: Distinct (head, forward relation id, tail) rows, int32 `[n, 3]`, in file order.
        valid: The same for validation. It may be empty.
        test: The same for testing. It may be empty.
    """

    relations: Names
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__}: {self.num_entities:,} entities, {len(self.relations):,} "
            f"relations; {len(self.train):,} train, {len(self.valid):,} valid, "
            f"{len(self.test):,} test>"
        )

    @property
    @abstractmethod
    def num_entities(self) -> int:
        """Entity ids run from 0 to one less than this."""

    @abstractmethod
    def entity_label(self, entity: int) -> str:
        """Return a name that no other entity has. Among users and items it is like `user:42`."""

    @abstractmethod
    def entity_id(self, label: str) -> int:
        """Return the id of the entity with this `entity_label`."""

    @abstractmethod
    def name_triple(self, head: int, relation: int, tail: int) -> NamedTriple:
        """Return the names under which the file states a triple with a forward relation id."""

    @abstractmethod
    def with_all_splits(self) -> Self:
        """Return a data set whose empty held-out splits are carved out of the training split."""

    @property
    def num_relation_ids(self) -> int:
        """Relation ids, with padding, stay and the inverses, run from 0 to one less than this."""
        return int(forward_id(len(self.relations)))

    @property
    def graph_triples(self) -> np.ndarray:
        """All that may be walked or learnt from, int32 `[n, 3]`."""
        return self.train

    @cached_property
    def graph(self) -> Graph:
        """The two-way edges of `graph_triples`."""
        return build_graph(self.graph_triples, self.num_entities, self.num_relation_ids)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of what the ids stand for."""
        names = (value for value in vars(self).values() if isinstance(value, Names))
        return digest(name for group in names for name in group)

    @cached_property
    def merged(self) -> Self:
        """The same ids and test split, with validation moved into training."""
        if len(self.valid) == 0:
            return self
        train = np.concatenate(
            [self.train, self.valid[~self.triple_set("train").contains(*self.valid.T)]]
        )
        return self._regrouped(train=train, valid=self.valid[:0])

    def _regrouped(self, **splits: Any) -> Self:
        return replace(self, **splits)

    def split(self, name: str) -> np.ndarray:
        """Return the triples of `"train"`, `"valid"` (or `"dev"`) or `"test"`."""
        return getattr(self, split_name(name))

    @cached_property
    def _triple_sets(self) -> dict[tuple[str, ...], TripleSet]:
        return {}

    def triple_set(self, *splits: str) -> TripleSet:
        """Return the triples of these splits, indexed once for membership tests."""
        if splits not in self._triple_sets:
            triples = np.concatenate([self.split(name) for name in splits])
            self._triple_sets[splits] = TripleSet(triples, self.num_entities, self.num_relation_ids)
        return self._triple_sets[splits]

    def relation_id(self, label: str) -> int:
        """Return the forward id of a name, or the inverse id of `name^-1`."""
        label = str(label)
        if label not in self.relations and label.endswith(INVERSE_SUFFIX):
            return int(self.graph.reverse[self.relation_id(label.removesuffix(INVERSE_SUFFIX))])
        return int(forward_id(self.relations.index(label)))

    def relation_label(self, relation: int) -> str:
        """Return the name of a relation id: `name`, `name^-1`, `(stay)` or `(padding)`."""
        if relation < FIRST_RELATION:
            return "(stay)" if relation == STAY else "(padding)"
        name = self.relations[relation_number(relation)]
        return name + INVERSE_SUFFIX if is_inverse(relation) else name

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "merged"}


@dataclass(frozen=True, eq=False, repr=False)
class TripleData(Dataset):
    """A knowledge graph whose held-out triples are to be answered.

    Attributes:
        entities: Their names: first those of the training split, sorted, then the others.
    """

    entities: Names

    @property
    def num_entities(self) -> int:
        return len(self.entities)

    def entity_label(self, entity: int) -> str:
        return self.entities[entity]

    def entity_id(self, label: str) -> int:
        return self.entities.index(label)

    def name_triple(self, head: int, relation: int, tail: int) -> NamedTriple:
        return self.entities[head], self.relation_label(relation), self.entities[tail]

    @cached_property
    def _seen_relations(self) -> np.ndarray:
        return np.bincount(self.train[:, 1], minlength=self.num_relation_ids) > 0

    def is_seen(self, triples: np.ndarray) -> np.ndarray:
        """Tell for which triples the head, the relation and the tail all occur in training."""
        ends, offsets = triples[:, ::2], self.graph.offsets
        return (offsets[ends + 1] > offsets[ends]).all(axis=1) & self._seen_relations[triples[:, 1]]

    def with_all_splits(self) -> Self:
        empty = [name for name in SPLITS[1:] if len(self.split(name)) == 0]
        if not empty:
            return self
        parts: list[Any] = hold_out_triples(self.train, len(empty))
        return replace(self, **dict(zip(["train", *empty], parts, strict=True)))


@dataclass(frozen=True, eq=False, repr=False)
class InteractionData(Dataset):
    """Users' interactions with items, and facts about the items.

    The splits hold (user, `INTERACTS`, item) rows of entity ids. Entity ids number the users,
    then the items, then the attributes, so item number i is entity `num_users + i`.

    Attributes:
        users: Their names, sorted.
        items: Their names in the interactions file, sorted.
        attributes: The names of the other entities, sorted.
        item_aliases: The name of each item in the triples file.
        facts: Triples among items and attributes, int32 `[n, 3]`. They are never held out.
        times: Of each training row, if known, until splits have been carved by them.
    """

    users: Names
    items: Names
    attributes: Names
    item_aliases: tuple[str, ...]
    facts: np.ndarray
    times: np.ndarray | None = None

    @property
    def num_users(self) -> int:
        return len(self.users)

    @property
    def num_items(self) -> int:
        return len(self.items)

    @property
    def num_entities(self) -> int:
        return self.num_users + self.num_items + len(self.attributes)

    @property
    def graph_triples(self) -> np.ndarray:
        return np.concatenate([self.train, self.facts])

    def users_in(self, split: str) -> np.ndarray:
        """Return the sorted int32 ids of the users with an interaction in `split`."""
        return np.unique(self.split(split)[:, 0])

    def matrix(self, split: str) -> Any:
        """Return a split as a float32 `scipy.sparse.csr_array` of ones, `[users, items]`."""
        from scipy.sparse import csr_array

        user, _, item = self.split(split).T
        ones = np.ones(len(user), np.float32)
        return csr_array((ones, (user, item - self.num_users)), (self.num_users, self.num_items))

    def _locate(self, entity: int) -> tuple[Names, int]:
        for names in (self.users, self.items):
            if entity < len(names):
                return names, entity
            entity -= len(names)
        return self.attributes, entity

    def entity_name(self, entity: int) -> str:
        """Return the name as the files have it. A user and an item may share one."""
        names, number = self._locate(entity)
        return names[number]

    def entity_label(self, entity: int) -> str:
        names, number = self._locate(entity)
        return f"{names.kind}:{names[number]}"

    def entity_id(self, label: str) -> int:
        kind, _, name = str(label).partition(":")
        groups = {names.kind: names for names in (self.users, self.items, self.attributes)}
        firsts = {"user": 0, "item": self.num_users, "entity": self.num_users + self.num_items}
        one_of("What precedes a label's colon", kind, groups)
        return firsts[kind] + groups[kind].index(name)

    def name_triple(self, head: int, relation: int, tail: int) -> NamedTriple:
        def name(entity: int) -> str:
            names, number = self._locate(entity)
            in_fact = names is self.items and relation != INTERACTS
            return self.item_aliases[number] if in_fact else names[number]

        return name(head), self.relation_label(relation), name(tail)

    def _regrouped(self, **splits: Any) -> Self:
        return replace(self, times=None, **splits)

    def with_all_splits(self) -> Self:
        """Hold out each user's last fifth for an empty test split, then again for validation.

        Equal times go by the item's name, shorter first, so numbers go by value. Without times the
        order is that of the SHA-256 of `user:item`. If nobody has five rows, each gives up one.
        """
        empty = [name for name in ("test", "valid") if len(self.split(name)) == 0]
        if not empty:
            return self
        pairs = self.train[:, ::2] - [0, self.num_users]
        if (times := self.times) is None:
            order = [digest_order(list(self.users), list(self.items), pairs)]
        else:
            order = [times, np.array([len(name) for name in self.items])[pairs[:, 1]], pairs[:, 1]]
        parts: dict[str, Any] = {"train": self.train}
        for place, name in enumerate(empty):
            users = parts["train"][:, 0]
            rows = np.bincount(users)
            counts = rows // 5 if rows.max() >= 5 else rows > len(empty) - place
            held = last_rows(users, counts, *order)
            if not held.any():
                break
            parts[name], parts["train"] = parts["train"][held], parts["train"][~held]
            order = [key[~held] for key in order]
        return self._regrouped(**parts)


def split_name(name: str) -> str:
    """Check the name of a split; `"dev"` means `"valid"`."""
    return one_of("split", "valid" if name == "dev" else name, SPLITS)

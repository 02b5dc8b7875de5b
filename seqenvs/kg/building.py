"""Data sets from rows of names. Readers, generators and the NetworkX conversion all end here."""

import warnings
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, combinations, islice

import numpy as np

from seqenvs.errors import InputError, InputWarning
from seqenvs.kg.data import INTERACTS, Dataset, InteractionData, NamedTriple, TripleData
from seqenvs.kg.names import Names, Numbering
from seqenvs.kg.splits import SPLITS
from seqenvs.kg.triples import first_occurrences, forward_id, pack
from seqenvs.memory import require_memory

Interaction = tuple[str, str, float | None]
"""A user, an item, and the time if there is one."""

INTERACTS_NAME = "interacts"

_BYTES_A_TRIPLE = 60  # At the peak, while a graph is built.


def build_triple_data(
    triples: Iterable[NamedTriple] | Mapping[str, Iterable[NamedTriple]],
) -> TripleData:
    """Number and deduplicate triples of names.

    Args:
        triples: A mapping from the names of splits to their triples, or triples to be split here.
    """
    stated = triples if isinstance(triples, Mapping) else {"train": triples}
    entity_numbers, relation_numbers = Numbering(), Numbering()
    parts = [_number(stated.get(name, ()), entity_numbers, relation_numbers) for name in SPLITS]
    if len(parts[0]) == 0:
        raise InputError("The graph has no training triples. Give at least one.")
    # Training names go first, so that the held-out files move none of their ids.
    entities, entity_ids = entity_numbers.sort("entity", leading=parts[0][:, ::2])
    relations, relation_ids = relation_numbers.sort("relation", leading=parts[0][:, 1])
    for index, part in enumerate(parts):
        part[:, ::2] = entity_ids[part[:, ::2]]
        part[:, 1] = forward_id(relation_ids[part[:, 1]])
        parts[index] = part[_distinct(part, len(entities), len(relations))]
    data = TripleData(relations, parts[0], parts[1], parts[2], entities)
    if not isinstance(triples, Mapping):
        return data.with_all_splits()
    _warn_of_shared_triples(data)
    return data


def build_interaction_data(
    interactions: Iterable[Interaction] | Mapping[str, Iterable[Interaction]],
    facts: Iterable[NamedTriple] = (),
    links: Mapping[str, str] | None = None,
) -> InteractionData:
    """Number, deduplicate and join interactions and facts.

    Args:
        interactions: A mapping from the names of splits to their rows, or rows to be split here.
            A pair that recurs counts once, at its earliest time.
        facts: Triples about the items.
        links: Each item's name among the facts; items without one have no facts. By default an
            item is the entity of the same name.
    """
    stated = interactions if isinstance(interactions, Mapping) else {"train": interactions}
    user_numbers, item_numbers = Numbering(), Numbering()
    numbers, times = array("i"), array("d")
    for user, item, time in stated.get("train", ()):
        numbers.extend((user_numbers[user], INTERACTS, item_numbers[item]))
        times.append(np.nan if time is None else time)
    if not numbers:
        raise InputError("The data set has no training interactions. Give at least one.")
    for item in links or ():
        item_numbers[item]  # A linked item is in the catalogue even if nobody has chosen it yet.
    users, user_ids = user_numbers.sort("user")
    items, item_ids = item_numbers.sort("item")

    by_time = np.argsort(times, kind="stable")
    train = np.frombuffer(numbers, np.int32).reshape(-1, 3)
    train[:, 0], train[:, 2] = user_ids[train[:, 0]], len(users) + item_ids[train[:, 2]]
    kept = np.sort(by_time[_distinct(train[by_time], len(users) + len(items), 1)])
    valid, test = (_held_out(name, stated.get(name, ()), users, items) for name in SPLITS[1:])
    unjoined = InteractionData(
        Names("relation", [INTERACTS_NAME]),
        train[kept],
        valid,
        test,
        users=users,
        items=items,
        attributes=Names("entity", ()),
        item_aliases=tuple((links or {}).get(item, item) for item in items),
        facts=train[:0].copy(),
        times=None if np.isnan(times).all() else np.asarray(times)[kept],
    )
    data = _join_facts(unjoined, facts, links)
    if not isinstance(interactions, Mapping):
        return data.with_all_splits()
    _warn_of_shared_triples(data)
    return data


def _number(
    triples: Iterable[NamedTriple], entities: Numbering, relations: Numbering
) -> np.ndarray:
    """Number names a block at a time, so that the loops run in C and few names are held."""
    rows, blocks = iter(triples), [np.zeros((0, 3), np.int32)]
    while names := list(chain.from_iterable(islice(rows, 2000))):
        block = np.empty((len(names) // 3, 3), np.int32)
        for column, numbering in enumerate((entities, relations, entities)):
            block[:, column] = np.fromiter(map(numbering.__getitem__, names[column::3]), np.int32)
        blocks.append(block)
    return np.concatenate(blocks)


def _distinct(triples: np.ndarray, num_entities: int, num_relations: int) -> np.ndarray:
    head, relation, tail = triples.T
    return first_occurrences(pack(head, relation, tail, num_entities, forward_id(num_relations)))


def _held_out(split: str, rows: Iterable[Interaction], users: Names, items: Names) -> np.ndarray:
    """Number a stated held-out split. Ids for its new names would move those of training."""
    pairs = dict.fromkeys((user, item) for user, item, _ in rows)
    triples = known_interactions(pairs, users, items)
    if len(triples) < len(pairs):
        warnings.warn(
            f"Left out {len(pairs) - len(triples):,} of {len(pairs):,} {split} interactions, whose "
            "user or item is in neither the training split nor the links.",
            InputWarning,
            stacklevel=2,
        )
    return triples


def known_interactions(pairs: Iterable[tuple[str, str]], users: Names, items: Names) -> np.ndarray:
    """Return the int32 `[n, 3]` rows of those (user, item) pairs whose names are both known."""
    triples = [
        (users.index(user), INTERACTS, len(users) + items.index(item))
        for user, item in pairs
        if user in users and item in items
    ]
    return np.array(triples, np.int32).reshape(-1, 3)


def _join_facts(
    data: InteractionData, facts: Iterable[NamedTriple], links: Mapping[str, str] | None
) -> InteractionData:
    entity_numbers, relation_numbers = Numbering(), Numbering()
    rows = _number(facts, entity_numbers, relation_numbers)
    if len(rows) == 0:
        return data
    # Several items can share an entity (two releases of one film); each gets all its facts.
    nodes: dict[str, list[int]] = {}
    for number, (item, alias) in enumerate(zip(data.items, data.item_aliases, strict=True)):
        if links is None or item in links:
            nodes.setdefault(alias, []).append(data.num_users + number)
    attributes = Names("entity", sorted(name for name in entity_numbers if name not in nodes))
    if len(attributes) == len(entity_numbers):
        warnings.warn(
            f"No item, such as {data.items[0]!r}, is an entity of the triples, such as "
            f"{attributes[0]!r}, so no walk reaches them. Add a table of item,entity links.",
            InputWarning,
            stacklevel=2,
        )
    nodes |= {name: [node] for node, name in enumerate(attributes, data.num_entities)}
    names, relation_ids = relation_numbers.sort("relation")
    interacts = INTERACTS_NAME
    while interacts in names:
        interacts = f"user_{interacts}"
    relations = Names("relation", [interacts, *names])
    rows[:, 1] = forward_id(1 + relation_ids[rows[:, 1]])

    choices = [nodes[name] for name in entity_numbers]
    counts = np.array([len(choice) for choice in choices])
    firsts, flat = np.cumsum(counts) - counts, np.array([n for c in choices for n in c], np.int32)
    require_memory(
        _BYTES_A_TRIPLE * int((counts[rows[:, 0]] * counts[rows[:, 2]]).sum()),
        f"Up to {counts.max():,} items share an entity, and a copy of its facts for each",
        "Remove the links to any entity that stands for an unknown one.",
    )
    for column in (0, 2):
        copies = counts[rows[:, column]]
        rows = np.repeat(rows, copies, axis=0)
        copy_number = np.arange(len(rows)) - np.repeat(np.cumsum(copies) - copies, copies)
        rows[:, column] = flat[firsts[rows[:, column]] + copy_number]
    rows = rows[_distinct(rows, data.num_entities + len(attributes), len(relations))]
    return replace(data, relations=relations, attributes=attributes, facts=rows)


def _warn_of_shared_triples(data: Dataset) -> None:
    for first, second in combinations(SPLITS, 2):
        triples = data.split(second)
        shared = triples[data.triple_set(first).contains(*triples.T)]
        if len(shared):
            warnings.warn(
                f"The {first} and {second} splits share {len(shared):,} of the latter's "
                f"{len(triples):,} triples, such as {data.name_triple(*shared[0])}. They are kept "
                "in both, which distorts the metrics. Remove them from one.",
                InputWarning,
                stacklevel=2,
            )

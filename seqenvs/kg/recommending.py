"""The rules of `KGRecommend-v0`: walk from a user to an item."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from gymnasium.spaces import Box

from seqenvs.arrays import Array
from seqenvs.checks import one_of, whole_number
from seqenvs.errors import InputError
from seqenvs.kg.data import INTERACTS, InteractionData
from seqenvs.kg.embeddings import EmbeddingReward, Embeddings, load_embeddings
from seqenvs.kg.loading import load_interactions
from seqenvs.kg.pruning import PersonalPruning
from seqenvs.kg.rules import Queries, Walk, WalkProblem, as_ids
from seqenvs.seeding import uniform

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class KGRecommend(WalkProblem[InteractionData]):
    """Walk a graph from a user to an item, as in PGPR (Xian et al., 2019).

    Instance i is user `users[i]`: the users with an interaction in the split, in order. Visited
    entities are masked.

    Args:
        graph: Interactions, in any form that `load_graph` takes. The default is a generated shop.
        split: `"train"`, `"valid"` or `"test"`.
        hops: The length of every episode. Slot 0 stays, so shorter paths fit.
        max_actions: An entity with more edges keeps the best: by their targets' PageRank, or by
            their score for the user under the embedding reward.
        state_history: How many of the latest hops are observed.
        reward: `"held-out"` pays 1. On the training split it is for one of the user's
            interactions, drawn for each episode and removed in both directions; on the others,
            for any of the user's items there. `"embedding"` is PGPR's reward, on every split.
        embeddings: TransE vectors for `"embedding"`: what `train_transe` returns, or an `.npz` or
            `.safetensors` file with the arrays `entities` and `relations`.
        patterns: The sequences of relation labels on which `"embedding"` pays, such as
            `[["interacts", "genre", "genre^-1"]]`. Stays do not count. By default: an interaction,
            then any one relation, or any relation out and back.
        mask_known: On the last hop, mask the user's other training items.
        columns: The columns of an interactions file with no header, such as `"user,item,time"`.
    """

    masks_visited = True

    def __init__(
        self,
        graph: Any = None,
        split: str = "train",
        hops: int = 3,
        max_actions: int = 250,
        state_history: int = 1,
        reward: str = "held-out",
        embeddings: Any = None,
        patterns: Sequence[Sequence[str]] | None = None,
        mask_known: bool = False,
        columns: str | None = None,
    ) -> None:
        self.reward = one_of("reward", reward, ("held-out", "embedding"))
        held_out = self.reward == "held-out"
        if held_out and (embeddings is not None or patterns is not None):
            raise InputError("embeddings and patterns need reward='embedding'. Pass that as well.")
        if not held_out and embeddings is None:
            raise InputError(
                "reward='embedding' needs TransE vectors. Pass embeddings= an .npz or "
                ".safetensors file, or a dict, with the arrays 'entities' and 'relations'."
            )
        data = load_interactions(graph, columns=columns)
        history = whole_number("state_history", state_history, 0)
        items = range(data.num_users, data.num_users + data.num_items)
        super().__init__(
            data, split, hops, max_actions, mask_known, history, items, by_pagerank=held_out
        )
        self.users = data.users_in(self.split)
        self.num_instances = len(self.users)
        self.observation_boxes["user"] = Box(0, max(data.num_users - 1, 1), (1,), np.int32)
        self.wanted = data.triple_set(self.split)
        self.hides = held_out and self.split == "train"
        # The sorted keys hold each user's items in one run.
        self._item_starts = np.cumsum([0, *np.bincount(data.split(self.split)[:, 0])[self.users]])
        self.embeddings: Embeddings | None = None
        self.embedding_reward: EmbeddingReward | None = None
        if not held_out:
            self.embeddings = load_embeddings(embeddings, data)
            self.embedding_reward = EmbeddingReward(data, self.embeddings, patterns, self.hops)
            if self.dropped_edges:
                self.personal = PersonalPruning(data, self.embeddings, self.num_actions - 1)

    def select(self, indices: np.ndarray, keys: np.ndarray) -> Queries:
        queries = _unlabelled(self.users[indices])
        if self.hides:
            first, stop = self._item_starts[indices], self._item_starts[indices + 1]
            drawn = first + (uniform(keys) * (stop - first)).astype(np.int64)
            queries.answer[:] = queries.hidden[:] = self.wanted.keys[drawn] % self.data.num_entities
        return queries

    def queries(self, users: Any) -> Queries:
        """Make instances with nothing hidden, for one or many names (`str`) or user ids."""
        data = self.data
        return _unlabelled(as_ids(users, "A user", data.users.index, 0, data.num_users - 1))

    def pay(
        self, queries: Queries, instance: Array, earlier: Array, relation: Array, entity: Array
    ) -> Array:
        user = queries.source[instance]
        if self.embedding_reward is not None:
            return self.embedding_reward.pay(user, earlier, relation, entity)
        if self.hides:
            return entity == queries.answer[instance][:, None]
        return self.wanted.contains(user[:, None], INTERACTS, entity)

    def observe_instances(self, instances: Queries) -> dict[str, Array]:
        return {"user": instances.source[:, None]}

    def to(self, device: Any) -> Self:
        moved = super().to(device)
        moved.wanted = self.wanted.to(device)
        if self.embedding_reward is not None:
            moved.embedding_reward = self.embedding_reward.to(device)
        return moved

    def draw(self, axes: Axes, instances: Queries, state: Walk) -> None:
        from seqenvs.kg.drawing import draw_walk
        from seqenvs.labels import shorten

        user = shorten(self.data.users[instances.source[0]], 28)
        draw_walk(axes, self, instances, state, f"An item for user {user}")


def _unlabelled(users: np.ndarray) -> Queries:
    return Queries(users, *(np.full_like(users, value) for value in (INTERACTS, -1, -1)))

"""The path network: score each edge on offer by its relation and by where it leads."""

from functools import reduce
from typing import Any, NamedTuple

import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.nn import functional

from seqenvs.checks import whole_number

from ..catalog import register_policy
from ..policies import Network, Observation, SequencePolicy
from .embeddings import rotate
from .shapes import Shapes, table
from .standing import Standing

_SMALL_GRAPH = 2000
_TRAITS = 3


class Query(NamedTuple):
    """The cache."""

    source: Tensor  # [batch, 1, 1]
    wish: Tensor  # [batch, 1, width]: the query relation's part of the hidden layer
    appeal: Tensor | None  # [batch, hops, columns]; entities past the last column share its 0


class PathNetwork(Network):
    """An edge's logit is the sum of three parts, each looked up in a table that one product makes.

    - Rules: its relation's score, given the query's relation and the relations walked so far.
    - Traits, weighted by the same: how many edges share its relation, and whether it leads back to
      the source or to the entity just left.
    - Its target's appeal at this hop, from any of: a bilinear score of source, query relation and
      target; its `Standing` among the interactions; and a teacher's score.

    Args:
        observation_space: That of `KGPath-v0` or `KGRecommend-v0`.
        width: The size of the rules' hidden layer.
        vectors: How many entities, from id 0 on, have a vector for appeal. By default, all of a
            graph of up to 2,000, and else none: on a sparse graph vectors only memorise.
        dim: Complex numbers a vector.
        dropout: On the source's side of appeal.
        interactions: Rows of (user, item) entity ids. They include any edge that training hides,
            so train on held-out labels, as with `split="valid"`.
        prior: Logits `[hops, relation ids]` to begin from.
        teacher: Frozen ComplEx `Embeddings`, whose score is added to the last hop's logits.
        teacher_weight: The factor on that score.
    """

    fixed_keys, id_keys = ("path_relations",), ("candidate_relations", "candidate_entities")
    prior: Tensor
    teacher_entities: Tensor | None
    teacher_relations: Tensor

    def __init__(
        self,
        observation_space: spaces.Dict,
        width: int = 128,
        vectors: int | None = None,
        dim: int = 64,
        dropout: float = 0.3,
        interactions: Any = None,
        prior: Any = None,
        teacher: Any = None,
        teacher_weight: float = 1.0,
    ) -> None:
        super().__init__()
        self.shapes = entities, relations, hops, history, _ = Shapes.of(
            observation_space, "PathPolicy"
        )
        if vectors is None:
            vectors = entities if entities <= _SMALL_GRAPH else 0
        self.vectors = whole_number("vectors", vectors, 0, entities)
        self.dropout, self.teacher_weight = nn.Dropout(dropout), teacher_weight
        width, dim = whole_number("width", width, 1), 2 * whole_number("dim", dim, 1)
        self.wishes = nn.Parameter(0.3 * torch.randn(relations, width))
        self.hops = nn.Parameter(0.3 * torch.randn(hops, width))
        self.walked = nn.Parameter(0.3 * torch.randn(history, relations, width))
        self.rules, self.critic = nn.Linear(width, relations + _TRAITS), nn.Linear(width, 1)
        for part in self.rules.parameters():
            nn.init.zeros_(part)
        self.entities = nn.Parameter(0.1 * torch.randn(self.vectors, dim))
        self.turns = nn.Parameter(0.3 * torch.randn(relations, hops, dim * (self.vectors > 0)))
        self.standing = None if interactions is None else Standing(interactions, entities, hops)

        # These come from the keywords, which a checkpoint holds already.
        fixed: dict[str, Tensor | None] = {"teacher_entities": None}
        fixed["prior"] = torch.zeros(hops, relations)
        if prior is not None:
            fixed["prior"] = table("prior", prior, hops, relations)
        if teacher is not None:
            fixed["teacher_entities"] = known = table("teacher[0]", teacher[0], entities, None)
            fixed["teacher_relations"] = table("teacher[1]", teacher[1], relations, known.shape[1])
        for name, value in fixed.items():
            self.register_buffer(name, value, persistent=False)

    def encode(self, observation: Observation) -> Query:
        source = observation[self.shapes.source]
        relation = observation.get("query_relation", torch.zeros_like(source))
        parts = []
        if self.vectors:
            own = torch.embedding(self.entities, source.clamp(max=self.vectors - 1))
            own = own * (source < self.vectors)[..., None]
            wanted = self.dropout(rotate(own, self.turns.index_select(0, relation[:, 0])))
            parts.append(wanted @ self.entities.T)
        if self.standing is not None:
            parts.append(self.standing(source))
        if self.teacher_entities is not None:
            wanted = rotate(self.teacher_entities[source], self.teacher_relations[relation])
            advice = self.teacher_weight * wanted @ self.teacher_entities.T
            parts.append(functional.pad(advice, (0, 0, self.shapes.hops - 1, 0)))
        columns = 1 + max((part.shape[-1] for part in parts), default=0)
        parts = [functional.pad(part, (0, columns - part.shape[-1])) for part in parts]
        appeal = reduce(torch.add, parts) if parts else None
        return Query(source[..., None], torch.embedding(self.wishes, relation), appeal)

    def step(self, cache: Query, memory: Any, observation: Observation) -> tuple[Tensor, None]:
        relations, targets = (
            observation["candidate_relations"].long(),
            observation["candidate_entities"],
        )
        hop = self._hop(observation)
        scores, weights = self.rules(self._hidden(cache, observation)).tensor_split([-_TRAITS], -1)
        of_crowd, of_source, of_return = weights.split(1, -1)
        crowds = torch.zeros_like(scores).scatter_add_(
            -1, relations, observation["action_mask"].float()
        )
        scores = scores + self.prior[hop[..., 0]] + of_crowd * crowds.clamp_(min=1).log_()
        logits = scores.gather(-1, relations)
        if self.shapes.source != "user":  # A user's walk may not return anywhere.
            logits = logits.addcmul(of_source, (targets == cache.source).float())
            if self.shapes.hops > 2:
                left = observation["path_entities"][..., -1:].masked_fill(hop == 0, -1)
                logits = logits.addcmul(of_return, (targets == left).float())
        if cache.appeal is not None:
            columns = cache.appeal.shape[-1]
            index = (targets.clamp(max=columns - 1) + hop * columns).flatten(1).long()
            logits = logits + cache.appeal.flatten(1).gather(1, index).view_as(logits)
        return logits, None

    def value(self, cache: Query, memory: Any, observation: Observation) -> Tensor:
        return self.critic(self._hidden(cache, observation)).squeeze(-1)

    def _hop(self, observation: Observation) -> Tensor:
        return observation["hop"].clamp(max=self.shapes.hops - 1)  # A finished walk is past it.

    def _hidden(self, cache: Query, observation: Observation) -> Tensor:
        hidden = cache.wish + torch.embedding(self.hops, self._hop(observation)[..., 0])
        # The oldest place of a whole path is padding until the walk is over.
        for place in range(self.shapes.history == self.shapes.hops, self.shapes.history):
            relation = observation["path_relations"][..., place]
            hidden = hidden + torch.embedding(self.walked[place], relation)
        return hidden.relu()


@register_policy
class PathPolicy(SequencePolicy):
    """`PathNetwork` as an SB3 policy. Its arguments are given as `policy_kwargs`."""

    network_class = PathNetwork

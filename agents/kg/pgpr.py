"""PGPR's network (Xian et al., 2019), on frozen TransE vectors."""

from itertools import pairwise
from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, nn

from seqenvs.checks import whole_number
from seqenvs.errors import InputError

from ..catalog import register_policy
from ..policies import Network, Observation, SequencePolicy
from .shapes import Shapes, table

_ENTITIES_PER_SLOT = 64  # Up to here, scoring every entity is quicker than gathering vectors.


class PGPRNetwork(Network):
    """An MLP over the vectors of user, entity, and each observed hop's entity and relation.

    Where PGPR gives each slot a logit, this scores the edge in the slot, by relation and target.

    Args:
        observation_space: That of `KGRecommend-v0`.
        embeddings: What `train_transe` returned.
        hidden: The sizes of the ELU layers.
        dropout: After each of them.
    """

    fixed_keys, id_keys = ("path_relations",), ("candidate_relations", "candidate_entities")
    entities: Tensor
    relations: Tensor

    def __init__(
        self,
        observation_space: spaces.Dict,
        embeddings: Any = None,
        hidden: tuple[int, ...] = (512, 256),
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.shapes = shapes = Shapes.of(observation_space, "PGPRPolicy")
        if embeddings is None:
            raise InputError("PGPRPolicy needs policy_kwargs={'embeddings': train_transe(data)}.")
        entities = table("embeddings[0]", embeddings[0], shapes.entities, None)
        self.dim = entities.shape[1]
        relations = table("embeddings[1]", embeddings[1], shapes.relations, self.dim)
        for name, vectors in (("entities", entities), ("relations", relations)):
            unit = vectors.square().mean().sqrt().clamp(min=1e-12)
            self.register_buffer(name, vectors / unit, persistent=False)
        sizes = [(2 + 2 * shapes.history) * self.dim + shapes.hops + 1]
        sizes += [whole_number("Each entry of hidden", size, 1) for size in hidden]
        self.body = nn.Sequential()
        for inputs, outputs in pairwise(sizes):
            self.body.extend([nn.Linear(inputs, outputs), nn.ELU(), nn.Dropout(dropout)])
        self.actor = nn.Linear(sizes[-1], self.dim + shapes.relations)
        self.critic = nn.Linear(sizes[-1], 1)

    def encode(self, observation: Observation) -> Tensor:
        return self.entities[observation[self.shapes.source]]

    def step(self, cache: Tensor, memory: Any, observation: Observation) -> tuple[Tensor, None]:
        wanted, scores = self.actor(self._hidden(cache, observation)).tensor_split([self.dim], -1)
        wanted, targets = wanted * self.dim**-0.5, observation["candidate_entities"].long()
        if len(self.entities) <= _ENTITIES_PER_SLOT * targets.shape[-1]:
            appeal = (wanted @ self.entities.T).gather(-1, targets)
        else:
            appeal = (torch.embedding(self.entities, targets) @ wanted[..., None]).squeeze(-1)
        return appeal + scores.gather(-1, observation["candidate_relations"].long()), None

    def value(self, cache: Tensor, memory: Any, observation: Observation) -> Tensor:
        return self.critic(self._hidden(cache, observation)).squeeze(-1)

    def _hidden(self, user: Tensor, observation: Observation) -> Tensor:
        here, hop = self.entities[observation["entity"][..., 0]], observation["hop"]
        parts = [user.expand_as(here), here]
        parts.append((hop == torch.arange(self.shapes.hops + 1, device=hop.device)).float())
        if self.shapes.history:
            walked = observation["path_relations"]
            pairs = [self.entities[observation["path_entities"]], self.relations[walked]]
            parts.append((torch.cat(pairs, -1) * (walked > 0)[..., None]).flatten(2))
        return self.body(torch.cat(parts, -1))


@register_policy
class PGPRPolicy(SequencePolicy):
    """`PGPRNetwork` as an SB3 policy. Its arguments are given as `policy_kwargs`."""

    network_class = PGPRNetwork

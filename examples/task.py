"""What the examples share: a task of ten cities, two small networks for it, and its score."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium
import torch
from torch import Tensor, nn

import seqenvs  # noqa: F401  (registers the ids)

Observation = Mapping[str, Tensor]


@dataclass(frozen=True)
class Task:
    """An env and the networks to train on it. Replace these to train on another id.

    Attributes:
        id: A registered id.
        keywords: The env's.
        actor: From a batch of observations to a score for every action, `[..., actions]`.
            It does no masking: each example shows where its library does that.
        critic: From a batch of observations to their values, `[..., 1]`.
    """

    id: str
    keywords: dict[str, Any]
    actor: nn.Module
    critic: nn.Module


class CityScorer(nn.Module):
    """Score each city by its distance from here, from the start and from the unvisited cities."""

    def __init__(self) -> None:
        super().__init__()
        first, last = nn.Linear(4, 32), nn.Linear(32, 1)
        nn.init.zeros_(last.weight)  # With equal scores, untrained tours are random.
        self.layers = nn.Sequential(first, nn.ReLU(), last)

    def forward(self, observation: Observation) -> Tensor:
        coords, unvisited = observation["coords"], observation["action_mask"].float()
        distances = torch.cdist(coords, coords)

        def distance_from(city: Tensor) -> Tensor:
            # The city is -1 before the first action. Some libraries turn it into a float.
            row = city.long().clamp(min=0).unsqueeze(-1)
            return distances.take_along_dim(row, dim=-2).squeeze(-2) * (city >= 0)

        features = [
            distance_from(observation["current"]),
            distance_from(observation["first"]),
            (distances * unvisited.unsqueeze(-2)).mean(-1),
            unvisited.mean(-1, keepdim=True).expand_as(unvisited),
        ]
        return self.layers(4 * torch.stack(features, dim=-1) - 2).squeeze(-1)


class TourCritic(CityScorer):
    """Value a tour in progress as the sum of a score for each unvisited city."""

    def forward(self, observation: Observation) -> Tensor:
        return (super().forward(observation) * observation["action_mask"]).sum(-1, keepdim=True)


def ten_cities(seed: int = 0) -> Task:
    """Make the examples' task, on which a masked action raises an error."""
    torch.manual_seed(seed)
    keywords = {"num_cities": 10, "invalid_action": "raise"}
    return Task("seqenvs/TSP-v0", keywords, CityScorer(), TourCritic())


def masked(scores: Tensor, observation: Observation) -> Tensor:
    """Rule out the masked actions. A finite floor, unlike -inf, keeps entropy gradients finite."""
    return scores.masked_fill(observation["action_mask"] == 0, -1e9)


@torch.no_grad()
def greedy_return(task: Task, episodes: int = 1000) -> float:
    """Average the return of the actor's best allowed actions, on instances unseen in training."""
    envs = gymnasium.make_vec(
        task.id, episodes, device="cpu", autoreset_mode="disabled", **task.keywords
    )
    observation, _ = envs.reset(seed=1_000_000)
    total, ended = 0.0, torch.tensor(False)
    while not ended.all():
        action = masked(task.actor(observation), observation).argmax(-1)
        observation, reward, ended, _, _ = envs.step(action)
        total += reward.sum().item()
    return total / episodes


def demonstrate(train: Callable[[Task], object]) -> None:
    """Print the return on ten cities before and after `train`."""
    task = ten_cities()
    print(f"Return before training: {greedy_return(task):.2f}")
    train(task)
    print(f"Return after training: {greedy_return(task):.2f}")

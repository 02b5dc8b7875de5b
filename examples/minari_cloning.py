"""Record a teacher's episodes as a Minari data set, read it back, and clone its behaviour."""

import os
from collections.abc import Callable
from tempfile import TemporaryDirectory

import gymnasium
import minari
import numpy as np
import torch

from examples.task import Task, demonstrate, masked

Teacher = Callable[[dict[str, np.ndarray]], int]


def nearest_city(observation: dict[str, np.ndarray]) -> int:
    """Go to the nearest unvisited city. At the start `current` is -1, which picks the last."""
    coords = observation["coords"]
    distances = np.linalg.norm(coords - coords[observation["current"]], axis=1)
    return int(np.where(observation["action_mask"], distances, np.inf).argmin())


def record(task: Task, teacher: Teacher, name: str, episodes: int, seed: int = 0) -> None:
    """Save the teacher's episodes under `name`, in Minari's folder of data sets."""
    env = minari.DataCollector(gymnasium.make(task.id, **task.keywords), record_infos=True)
    for episode in range(episodes):
        observation, _ = env.reset(seed=seed + episode)
        ended = False
        while not ended:
            observation, _, ended, _, _ = env.step(teacher(observation))
    env.create_dataset(name, algorithm_name=teacher.__name__, description=f"Episodes of {task.id}")
    env.close()


def clone(task: Task, name: str, rounds: int = 200) -> None:
    """Fit the actor to the recorded actions, among those that were allowed."""
    episodes = list(minari.load_dataset(name))
    actions = torch.tensor(np.concatenate([episode.actions for episode in episodes]))
    # An episode's last observation has no action.
    observation = {
        key: torch.tensor(np.concatenate([episode.observations[key][:-1] for episode in episodes]))
        for key in episodes[0].observations
    }
    optimizer = torch.optim.Adam(task.actor.parameters(), lr=0.02)
    for _ in range(rounds):
        logits = masked(task.actor(observation), observation)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, actions).backward()
        optimizer.step()


def train(task: Task) -> None:
    record(task, nearest_city, "seqenvs/nearest-city-v0", episodes=100)
    clone(task, "seqenvs/nearest-city-v0")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.environ["MINARI_DATASETS_PATH"] = folder  # Without this, Minari writes to ~/.minari.
        demonstrate(train)

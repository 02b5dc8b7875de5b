"""REINFORCE in plain PyTorch, on a vector env that takes and returns tensors."""

import gymnasium
import torch
from torch.distributions import Categorical

from examples.task import Task, demonstrate, masked


def train(task: Task, rounds: int = 100, num_envs: int = 64, seed: int = 0) -> None:
    """Update the actor once a round, from one whole episode of each env."""
    torch.manual_seed(seed)
    # With autoreset disabled, a finished row waits for the others and earns 0.
    envs = gymnasium.make_vec(
        task.id, num_envs, device="cpu", autoreset_mode="disabled", **task.keywords
    )
    optimizer = torch.optim.Adam(task.actor.parameters(), lr=0.02)
    observation, _ = envs.reset(seed=seed)
    for _ in range(rounds):
        returns, log_prob = torch.zeros(num_envs), torch.zeros(num_envs)
        ended = torch.zeros(num_envs, dtype=torch.bool)
        while not ended.all():
            choice = Categorical(logits=masked(task.actor(observation), observation))
            action = choice.sample()
            log_prob = log_prob + choice.log_prob(action) * ~ended
            observation, reward, ended, _, _ = envs.step(action)
            returns += reward
        optimizer.zero_grad()
        (-(returns - returns.mean()) * log_prob).mean().backward()
        optimizer.step()
        observation, _ = envs.reset()


if __name__ == "__main__":
    demonstrate(train)

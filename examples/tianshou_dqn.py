"""Tianshou's DQN on single envs, masked through `seqenvs.wrappers.TianshouMask`."""

from typing import Any

import gymnasium
import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams

from examples.task import Task, demonstrate
from seqenvs.wrappers import TianshouMask


class QNetwork(torch.nn.Module):
    """Read the actor's scores as action values. Tianshou applies the mask."""

    def __init__(self, actor: torch.nn.Module) -> None:
        super().__init__()
        self.actor = actor

    def forward(self, obs: Batch, state: Any = None, info: Any = None) -> tuple[torch.Tensor, Any]:
        return self.actor({key: torch.as_tensor(value) for key, value in obs.items()}), state


def train(task: Task, rounds: int = 20, num_envs: int = 8, seed: int = 0) -> VectorReplayBuffer:
    """Take 20 steps of each env a round, with an update for every ten. Return the replay buffer."""
    np.random.seed(seed)  # noqa: NPY002  (Tianshou explores with NumPy's global generator.)
    envs = DummyVectorEnv(
        [lambda: TianshouMask(gymnasium.make(task.id, **task.keywords))] * num_envs
    )
    envs.seed(seed)
    policy = DiscreteQLearningPolicy(
        model=QNetwork(task.actor), action_space=envs.action_space[0], eps_training=0.2
    )
    # The small network cannot value a whole tour, so a steep discount serves it better.
    dqn = DQN(policy=policy, optim=AdamOptimizerFactory(lr=0.01), gamma=0.5, target_update_freq=20)
    steps = 20 * num_envs
    replay = VectorReplayBuffer(rounds * steps, num_envs, random_seed=seed)
    dqn.run_training(
        OffPolicyTrainerParams(
            training_collector=Collector(dqn, envs, replay, exploration_noise=True),
            max_epochs=1,
            epoch_num_steps=rounds * steps,
            collection_step_num_env_steps=steps,
            update_step_num_gradient_steps_per_sample=0.1,
            batch_size=128,
            verbose=False,
            show_progress=False,
        )
    )
    return replay


if __name__ == "__main__":
    demonstrate(train)

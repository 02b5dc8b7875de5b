"""skrl's PPO on the native vector env, masked in the policy's `compute`."""

from typing import Any

import gymnasium
import torch
from skrl.agents.torch.ppo import PPO, PPO_CFG
from skrl.envs.wrappers.torch import Wrapper, wrap_env
from skrl.memories.torch import RandomMemory
from skrl.models.torch import CategoricalMixin, DeterministicMixin, Model
from skrl.trainers.torch import SequentialTrainer
from skrl.utils import set_seed
from skrl.utils.spaces.torch import unflatten_tensorized_space

from examples.task import Task, demonstrate, masked


def make_envs(task: Task, num_envs: int) -> Wrapper:
    """skrl stores every step, so finished rows must restart within the step that ends them."""
    envs = gymnasium.make_vec(task.id, num_envs, autoreset_mode="same-step", **task.keywords)
    return wrap_env(envs, "gymnasium", verbose=False)


class Policy(CategoricalMixin, Model):
    def __init__(self, actor: torch.nn.Module, **settings: Any) -> None:
        Model.__init__(self, **settings)
        CategoricalMixin.__init__(self)
        self.actor = actor

    def compute(self, inputs: dict[str, Any], role: str = "") -> tuple[torch.Tensor, dict]:
        # skrl flattens an observation into one row of floats.
        observation = unflatten_tensorized_space(self.observation_space, inputs["observations"])
        return masked(self.actor(observation), observation), {}


class Value(DeterministicMixin, Model):
    def __init__(self, critic: torch.nn.Module, **settings: Any) -> None:
        Model.__init__(self, **settings)
        DeterministicMixin.__init__(self)
        self.critic = critic

    def compute(self, inputs: dict[str, Any], role: str = "") -> tuple[torch.Tensor, dict]:
        observation = unflatten_tensorized_space(self.observation_space, inputs["observations"])
        return self.critic(observation), {}


def train(task: Task, rounds: int = 20, num_envs: int = 32, seed: int = 0) -> RandomMemory:
    """Take 20 steps of each env a round, then update. Return the last round's steps."""
    set_seed(seed)
    envs = make_envs(task, num_envs)
    shared = {
        "observation_space": envs.observation_space,
        "action_space": envs.action_space,
        "device": envs.device,
    }
    settings = PPO_CFG(rollouts=20, learning_epochs=4, learning_rate=0.01, discount_factor=1.0)
    settings.experiment.write_interval = settings.experiment.checkpoint_interval = 0  # No files.
    models = {"policy": Policy(task.actor, **shared), "value": Value(task.critic, **shared)}
    memory = RandomMemory(memory_size=20, num_envs=num_envs, device=envs.device)
    agent = PPO(models=models, memory=memory, cfg=settings, **shared)
    plan = {
        "timesteps": 20 * rounds,
        "disable_progressbar": True,
        "close_environment_at_exit": False,
    }
    SequentialTrainer(env=envs, agents=agent, cfg=plan).train()
    task.actor.cpu()  # skrl moves the networks to a GPU if it finds one.
    return memory


if __name__ == "__main__":
    demonstrate(train)

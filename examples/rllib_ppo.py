"""RLlib's PPO on the native vector env, masked in an `RLModule`.

Its EnvRunner and Learner run in this process. Ray itself is never started, because its start-up
queries cloud metadata addresses.
"""

import os

os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"  # Ray reads this on import.

from typing import Any

import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core import DEFAULT_MODULE_ID, Columns
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner

from examples.task import Task, demonstrate, masked


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    def setup(self) -> None:
        self.actor, self.critic = self.model_config["actor"], self.model_config["critic"]

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, torch.Tensor]:
        observation = batch[Columns.OBS]
        return {Columns.ACTION_DIST_INPUTS: masked(self.actor(observation), observation)}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        return self.critic(batch[Columns.OBS]).squeeze(-1)


def configure(task: Task, num_envs: int, seed: int) -> PPOConfig:
    """RLlib needs the default, next-step autoreset. Same-step mode corrupts its episodes."""
    networks = {"actor": task.actor, "critic": task.critic}
    return (
        PPOConfig()
        .environment(task.id, env_config=task.keywords)
        .env_runners(
            num_env_runners=0,
            num_envs_per_env_runner=num_envs,
            gym_env_vectorize_mode="vector_entry_point",
        )
        .rl_module(rl_module_spec=RLModuleSpec(MaskedModule, model_config=networks))
        .training(lr=0.01, gamma=1.0, lambda_=0.9, use_kl_loss=False)
        .debugging(seed=seed)
    )


def train(task: Task, rounds: int = 15, num_envs: int = 32, seed: int = 0) -> None:
    """Take 20 steps of each env a round, then update."""
    config = configure(task, num_envs, seed)
    runner = SingleAgentEnvRunner(config=config)
    learner = config.build_learner(spaces=runner.get_spaces())
    learnt = learner.module[DEFAULT_MODULE_ID]
    for _ in range(rounds):
        episodes = runner.sample(num_timesteps=20 * num_envs)
        learner.update(episodes=episodes, num_epochs=4, minibatch_size=10 * num_envs)
        runner.module.set_state(learnt.get_state())
    task.actor.load_state_dict(learnt.actor.state_dict())  # RLlib trains copies of the networks.


if __name__ == "__main__":
    demonstrate(train)

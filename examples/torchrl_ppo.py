"""TorchRL's PPO on the native vector env, masked by its `MaskedCategorical`."""

import gymnasium
import torch
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from examples.task import Task, demonstrate


def make_envs(task: Task, num_envs: int) -> GymWrapper:
    """TorchRL resets finished rows itself. In same-step mode it would lose final observations."""
    envs = gymnasium.make_vec(task.id, num_envs, autoreset_mode="disabled", **task.keywords)
    return GymWrapper(envs, categorical_action_encoding=True)


class ByKeyword(torch.nn.Module):
    """TorchRL passes an observation's entries as keywords, and our networks take one mapping."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, **observation: torch.Tensor) -> torch.Tensor:
        return self.network(observation)


def train(task: Task, rounds: int = 20, num_envs: int = 32, seed: int = 0) -> None:
    """Take 20 steps of each env a round, then eight gradient steps."""
    torch.manual_seed(seed)
    envs = make_envs(task, num_envs)
    envs.set_seed(seed)
    keys = {key: key for key in envs.observation_keys}
    actor = ProbabilisticActor(
        TensorDictModule(ByKeyword(task.actor), keys, ["logits"], out_to_in_map=True),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    critic = TensorDictModule(ByKeyword(task.critic), keys, ["state_value"], out_to_in_map=True)
    advantage = GAE(gamma=1.0, lmbda=0.9, value_network=critic, average_gae=True)
    ppo = ClipPPOLoss(actor, critic)
    optimizer = torch.optim.Adam(ppo.parameters(), lr=0.01)
    steps = 20 * num_envs
    collector = Collector(
        envs,
        actor,
        frames_per_batch=steps,
        total_frames=rounds * steps,
        auto_register_policy_transforms=True,
    )
    for batch in collector:
        advantage(batch)
        for _ in range(8):
            losses = ppo(batch.reshape(-1))
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimizer.step()


if __name__ == "__main__":
    demonstrate(train)

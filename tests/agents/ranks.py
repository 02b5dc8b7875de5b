"""What each rank of `test_team.py` runs: one update under each of some settings."""

import sys
from pathlib import Path

import torch

from seqenvs.agents import Reinforce, make_vec_env
from seqenvs.agents.team import launched
from tests.toys import Pick, PickPolicy

SETTINGS = [
    {"baseline": "leave-one-out", "rollouts": 4, "ent_coef": 0.1},
    {"baseline": "moving-average", "credit": "step", "advantage_scale": "std"},
    {"baseline": "critic", "credit": "step"},
]


class Recording(Reinforce):
    def _collect(self, *arguments):
        self.experience = super()._collect(*arguments)
        return self.experience


def make(envs, settings):
    env = make_vec_env(Pick(), envs)
    return Recording(PickPolicy, env, seed=3, device="cpu", max_grad_norm=None, **settings)


def gradients(model):
    return {name: weight.grad for name, weight in model.policy.named_parameters()}


if __name__ == "__main__":
    with launched() as team:
        found = []
        for settings in SETTINGS:
            model = make(16, settings)
            model.team = team
            model.learn(1)
            counts = model.num_timesteps, model._instances_used
            found.append(
                (model.experience.actions, gradients(model), model.policy.state_dict(), counts)
            )
        torch.save(found, f"{sys.argv[1]}/{team.rank}.pt")
    # A thread of gloo's that is still there may abort the process as it exits.
    threads = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    assert not [name for name in threads if "gloo" in name], threads

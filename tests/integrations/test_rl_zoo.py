import sys
from pathlib import Path

import numpy as np
import pytest
from rl_zoo3.train import train
from stable_baselines3 import PPO

from seqenvs.agents import SequencePolicy
from tests.tasks import IDS

SETTINGS = Path(__file__).parents[2] / "examples" / "rl_zoo_ppo.yml"


@pytest.fixture
def zoo(tmp_path, monkeypatch):
    def run(id, options):
        command = f"train --algo ppo --env {id} --gym-packages seqenvs --seed 0 --device cpu"
        options += " --env-kwargs invalid_action:'raise'"
        paths = ["--conf-file", str(SETTINGS), "--log-folder", str(tmp_path)]
        monkeypatch.setattr(sys, "argv", [*command.split(), *options.split(), *paths])
        train()
        (folder,) = (tmp_path / "ppo").iterdir()
        return folder

    return run


@pytest.mark.parametrize("id", IDS)
def test_the_settings_train_and_evaluate_every_id_within_the_mask(id, zoo):
    folder = zoo(id, "-n 64 --eval-freq 64 --hyperparams n_envs:2 batch_size:64")
    model = PPO.load(folder / f"{id.replace('/', '-')}.zip")
    assert isinstance(model.policy, SequencePolicy)
    assert model.num_timesteps == 64
    assert np.isfinite(np.load(folder / "evaluations.npz")["results"]).all()

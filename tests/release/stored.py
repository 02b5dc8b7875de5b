"""Tiny run folders as a release wrote them, each stopped half-way. They are never written again."""

import json
import shutil
import tempfile
import zipfile
from contextlib import chdir
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from seqenvs.agents import load_model
from seqenvs.agents.checkpoint import read_checkpoint, write_checkpoint
from seqenvs.agents.runs import open_run
from seqenvs.agents.runs.supervisor import Supervisor
from seqenvs.env import ProblemEnv
from tests import cli
from tests.presets import QUICK, write_data

FOLDER = Path(__file__).with_name("format-1")

_SMALL = "--validations", 2
RUNS = {
    "tsp": ["tsp", *QUICK["tsp"], *_SMALL, "--data", "cities.npy", "--width", 8, "--heads", 1],
    "tsp-ppo": ["tsp", "--algorithm", "ppo", "--matrix", "--num-cities", 4, "--width", 4, *_SMALL,
                "--batch-size", 2, "--steps", 200],
    "kg": ["kg", *QUICK["kg"], *_SMALL, "--data", "triples.tsv", "--width", 4, "--dim", 2,
           "--teacher", "complex", "--teacher-epochs", 1],
    "recommend-dqn": ["recommend-dqn", *QUICK["recommend-dqn"], *_SMALL, "--data", "bought.csv",
                      "--embedding-dim", 4],
    "csg": ["csg", *QUICK["csg"], *_SMALL, "--data", "solids.npz", "--width", 4],
    "text": ["text", *QUICK["text"], *_SMALL, "--data", "names.txt", "--width", 4, "--epochs", 4],
}  # fmt: skip


def scores(folder):
    """Return the logits of the first few allowed actions, at the start of a seeded episode."""
    task, _ = open_run(folder, "cpu")
    observation, _ = ProblemEnv(task.problem).reset(seed=0)
    policy = load_model(folder / "last.zip", "cpu").policy
    policy = policy.q_net.policy if hasattr(policy, "q_net") else policy
    policy.set_training_mode(False)
    with torch.no_grad():
        logits = policy.network.step(*policy.context(policy.obs_to_tensor(observation)[0]))[0]
    return np.sort(logits[0, 0].numpy()[observation["action_mask"]])[-4:].tolist()


def store(name):
    """Train a run until its second validation, and note what it computes."""
    save = Supervisor._save

    def save_and_stop(self):
        save(self)
        if self.pace.share_done() >= 0.5:
            raise KeyboardInterrupt

    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_data(Path())
        with mock.patch.object(Supervisor, "_save", save_and_stop):
            code, _, errors = cli.run("train", *RUNS[name], "--device", "cpu", "--out", name)
        assert code == 130, errors
        for path in Path(name).glob("*.zip"):
            _shrink(path)
        folder = shutil.copytree(name, FOLDER / name)
        cli.output("train", "--resume", name)
        expected = {
            "scores": scores(folder),
            "result": json.loads(Path(name, "result.json").read_text()),
        }
    (FOLDER / f"{name}.json").write_text(json.dumps(expected, indent=1) + "\n")


def _shrink(path):
    """Deflate a checkpoint. A text run's discriminator, a megabyte of noise, is first zeroed."""
    content = read_checkpoint(path)
    if "seqgan" in content["progress"]:
        adversary = content["progress"]["seqgan"]["adversary"]
        states = (adversary["weights"], *adversary["optimizer"].values())
        for tensor in (tensor for state in states for tensor in state.values() if tensor.ndim > 1):
            tensor.zero_()
        write_checkpoint(path, content)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)

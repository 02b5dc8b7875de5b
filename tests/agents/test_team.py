"""Two ranks under torchrun, on gloo over the loopback address."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from seqenvs.agents.algorithms.experience import play
from seqenvs.agents.algorithms.objective import objective
from seqenvs.agents.batch import Simulator
from seqenvs.agents.checkpoint import read_checkpoint
from seqenvs.csg import execute
from seqenvs.seeding import instance_range
from tests.agents import ranks
from tests.presets import QUICK

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="They read /proc and use signals")


def torchrun(*words):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    launcher += ["--master-addr", "127.0.0.1", "--master-port", port]
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*map(str, launcher), *map(str, words)], cwd=ROOT, text=True, **pipes)


def finished(job):
    try:
        out, err = job.communicate(timeout=300)
    finally:
        job.terminate()
    return job.returncode, out, err


def succeeded(job):
    code, out, err = finished(job)
    assert code == 0, err
    return out


def test_two_ranks_give_the_gradient_of_one_with_the_joined_batch(tmp_path):
    succeeded(torchrun("--module", "tests.agents.ranks", tmp_path))
    results = zip(*(torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1)), strict=True)
    for settings, (first, second) in zip(ranks.SETTINGS, results, strict=True):
        torch.testing.assert_close(first[1:], second[1:], rtol=0, atol=0)
        assert not torch.equal(first[0], second[0])
        model, script = ranks.make(32, settings), torch.cat([first[0], second[0]])
        simulator = Simulator(model.env.problem, model.device)
        instances = instance_range(simulator.problem, 3, 0, 32)
        joined = play(model.policy.network, simulator, instances, model.settings, script)
        objective(joined, model.baseline, model.settings)[0].backward()
        torch.testing.assert_close(first[1], ranks.gradients(model))
        assert first[3] == (joined.live.sum(), 32)


@pytest.mark.parametrize("preset", ["kg", "csg"])
def test_a_preset_trains_on_two_ranks_and_one_of_them_writes(preset, tmp_path):
    flags = [*QUICK[preset], "--out", tmp_path / "run"]
    if preset == "csg":  # Rank 1 gets these from rank 0. They also make a short test set.
        np.save(tmp_path / "shapes.npy", [execute(f"sp(32,32,32,{r})", "csgnet") for r in (8, 16)])
        flags += ["--data", tmp_path / "shapes.npy"]
    out = succeeded(torchrun("train.py", preset, *flags))
    assert out.count("Run folder") == 1
    assert json.loads((tmp_path / "run/result.json").read_text())
    saved = read_checkpoint(tmp_path / "run/last.zip")
    assert saved["progress"]["instances_used"] == 2 * saved["n_envs"] * saved["updates"] > 0


def test_a_dead_rank_stops_the_job_and_it_resumes_to_the_same_weights(tmp_path):
    flags = ["train.py", "tsp", *QUICK["tsp"], "--steps", 150_000, "--validations", 10, "--out"]
    succeeded(torchrun(*flags, tmp_path / "whole"))
    job = torchrun(*flags, tmp_path / "cut")
    next(line for line in job.stderr if "30%  validation" in line or "31%  validation" in line)
    children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
    (second,) = (
        pid for pid in children if b"\0RANK=1\0" in Path(f"/proc/{pid}/environ").read_bytes()
    )
    os.kill(int(second), signal.SIGKILL)
    code, _, err = finished(job)
    assert code != 0
    assert f"--resume {tmp_path / 'cut'}" in err
    assert "exitcode  : -15" not in err
    assert 0 < read_checkpoint(tmp_path / "cut/last.zip")["steps"] < 150_000
    succeeded(torchrun("train.py", "--resume", tmp_path / "cut"))
    weights = (
        read_checkpoint(tmp_path / name / "last.zip")["weights"] for name in ("cut", "whole")
    )
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_a_preset_that_cannot_be_spread_says_so_once(tmp_path):
    code, _, err = finished(torchrun("train.py", "text", "--out", tmp_path / "run"))
    assert code != 0
    assert err.count("SeqGAN, which cannot be spread") == 1
    assert not (tmp_path / "run").exists()

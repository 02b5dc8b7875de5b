import csv
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from PIL import Image

from seqenvs.agents.checkpoint import read_checkpoint
from seqenvs.agents.tsp import PointerPolicy
from seqenvs.registry import registered_ids
from tests import cli

TINY = "--num-cities", 6, "--width", 16, "--layers", 1, "--batch-size", 8, "--rollouts", 6
TRAIN = Path(__file__).parents[2] / "train.py"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "a run é"
    cli.train("tsp", folder, *TINY, "--steps", 150_000)
    return folder


def test_a_run_folder_holds_everything(run):
    assert {path.name for path in run.iterdir()} == {
        *("config.json", "metrics.csv", "result.json"),
        *("best.zip", "last.zip", "curves.png", "solutions.png"),
    }
    assert json.loads((run / "config.json").read_text())["settings"]["width"] == 16
    with open(run / "metrics.csv") as file:
        rows = list(csv.DictReader(file))
    scores = [float(text) for row in rows if (text := row["validation_length_single"])]
    assert len(scores) == 11
    assert read_checkpoint(run)["notes"]["score"] == -min(scores) > -scores[0]
    assert 150_000 <= int(rows[-1]["steps"]) < 150_000 + 8 * 36


def test_a_moved_run_evaluates_to_its_result(run, tmp_path):
    moved = shutil.copytree(run, tmp_path / "moved")
    expected = json.loads((run / "result.json").read_text())
    assert cli.answer("eval", moved, "--device", "cpu") == expected


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_resumes_to_the_same_weights(run, tmp_path, stop, code):
    out = tmp_path / "stopped"
    flags = "tsp", *TINY, "--steps", 150_000, "--device", "cpu", "--out", out
    with subprocess.Popen([sys.executable, TRAIN, *map(str, flags)], stderr=subprocess.PIPE) as job:
        assert b"validation" in job.stderr.readline()
        job.send_signal(stop)
        message = job.communicate()[1]
    assert job.returncode == code
    assert (b"--resume" in message) == (stop == signal.SIGINT)
    assert read_checkpoint(out / "last.zip")["steps"] < 150_000
    cli.output("train", "--resume", out)
    ours, expected = (read_checkpoint(folder / "last.zip")["weights"] for folder in (out, run))
    torch.testing.assert_close(ours, expected, rtol=0, atol=0)
    assert (out / "result.json").read_text() == (run / "result.json").read_text()


def test_minutes_bound_the_training_and_drive_the_schedule(tmp_path, monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) / 10)
    cli.train("tsp", tmp_path / "run", *TINY, "--minutes", 1)
    rows = read_checkpoint(tmp_path / "run" / "last.zip")["notes"]["rows"]
    assert 60 <= rows[-1]["seconds"] < 61
    assert rows[-1]["learning_rate"] < 0.05 * max(row.get("learning_rate", 0) for row in rows)


def test_a_run_that_diverges_keeps_its_last_good_checkpoint(tmp_path, monkeypatch):
    network, calls = PointerPolicy.network_class, iter(range(10**6))
    read = network._read

    def spoil(self, observation):
        cities, legs = read(self, observation)
        return cities * (torch.nan if self.training and next(calls) > 20 else 1), legs

    monkeypatch.setattr(network, "_read", spoil)
    code, _, err = cli.run("train", "tsp", *TINY, "--steps", 20_000, "--out", tmp_path / "run")
    assert code == 1
    assert "last good checkpoint" in err
    kept = read_checkpoint(tmp_path / "run" / "last.zip")
    assert kept["steps"] > 0
    assert all(weight.isfinite().all() for weight in kept["weights"].values())


def test_an_existing_run_is_never_overwritten(run):
    assert "--resume" in cli.refusal("train", "tsp", "--out", run)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trian", "Did you mean 'train'"),
        ("train", "Name a preset"),
        ("train tps", "Did you mean 'tsp'"),
        ("train tsp --minutes 1 --steps 5", "one budget"),
        ("train tsp --minutes 0", "minutes is 0"),
        ("train tsp --num-cities 1", "num_cities is 1"),
        ("train tsp --no-such-flag", "no-such-flag"),
        ("train tsp --device cuda:99", "CUDA devices"),
        ("train tsp --data missing.tsp", "missing.tsp"),
        ("train --resume nowhere", "not a run folder"),
        ("eval nowhere", "Give a run folder, or the name of a trained model"),
        ("eval .", "not a run folder"),
        ("solve", "The problem to solve"),
        ("render TPS-v0", "Did you mean 'seqenvs/TSP-v0'"),
        ("render TSP-v0 --out a.mp4", "'.gif', '.png'"),
    ],
)
def test_a_mistake_exits_2_and_writes_nothing(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in cli.refusal(*words.split())
    assert not list(tmp_path.iterdir())


def test_list_names_ids_and_presets():
    words = cli.output("list").split()
    assert {*registered_ids(), "tsp", "tsp-critic"} <= set(words)


def test_render_draws_each_step(run, tmp_path):
    cli.output("render", "seqenvs/TSP-v0", "--model", run, "--out", tmp_path / "tour.gif")
    with Image.open(tmp_path / "tour.gif") as animation:
        assert animation.n_frames == 7
    assert "trained on TSP" in cli.refusal("render", "MatrixTSP-v0", "--model", run)

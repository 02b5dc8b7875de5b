"""Nothing is lost to a kill, a full disk or a damaged file. `SEQENVS_KILLS` sets the rounds."""

import json
import os
import random
import shutil
import subprocess
import sys

import pytest
import torch

if sys.platform != "linux":
    pytest.skip("These tests fork", allow_module_level=True)

from seqenvs.agents.catalog import PRESETS
from seqenvs.agents.checkpoint import read_checkpoint
from seqenvs.agents.runs import RunFolder, supervisor
from tests import cli
from tests.agents.crashes import fill_disk_at, forked, kill_at, watch_moments
from tests.agents.test_checkpoint import rewrite
from tests.pictures import unrendered_pictures  # noqa: F401
from tests.presets import QUICK, write_data

ROUNDS = int(os.environ.get("SEQENVS_KILLS", 1))
DATA = {"tsp": "cities.npy", "kg": "triples.tsv", "recommend": "bought.csv", "text": "names.txt"}
DATA |= {"csg": "solids.npz", "csg2d": "figures.npz", "text-seqgan": "oracle.npz"}
MORE = {
    "kg": ["--teacher", "complex", "--teacher-epochs", 1],
    "text": ["--width", 16, "--batch-size", 16, "--rounds", 3],
    "text-seqgan": ["--discriminator", "small", "--completions", 2],
}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data(tmp_path)


def start(preset, out, *more):
    data = DATA[preset] if preset in DATA else DATA[preset.partition("-")[0]]
    flags = *QUICK[preset], *MORE.get(preset, ()), "--validations", 2, "--data", data, *more
    return ["train", preset, *flags, "--device", "cpu", "--out", out]


def count_moments(words, monkeypatch):
    seen = []
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", os.replace)  # Both are put back afterwards.
        patch.setattr(supervisor, "CHECKPOINT_SECONDS", 0)
        watch_moments(seen.append)
        cli.output(*words)
    return len(seen)


def assert_same_outcome(folder, alone):
    for name in ("last.zip", "best.zip"):
        ours, expected = (read_checkpoint(each / name)["weights"] for each in (folder, alone))
        torch.testing.assert_close(ours, expected, rtol=0, atol=0)
    assert (folder / "result.json").read_text() == (alone / "result.json").read_text()


@pytest.mark.parametrize("preset", PRESETS)
def test_a_run_killed_at_random_moments_ends_as_one_left_alone(
    preset, tmp_path, monkeypatch, request
):
    more = []
    if preset == "text-sentiment":
        generator, classifier = request.getfixturevalue("tiny")
        more = ["--generator", generator, "--classifier", classifier, "--steps", 200]
    alone, dice = tmp_path / "alone", random.Random(preset)
    moments = count_moments(start(preset, alone, *more), monkeypatch)

    for turn in range(ROUNDS):
        out = tmp_path / f"killed-{turn}"
        words = start(preset, out, *more)
        for most in (8, moments // 2, moments // 3):  # The first falls where little is stored yet.
            assert forked(words, kill_at(dice.randrange(most))) is None
            words = ["train", "--resume", out] if (out / "config.json").exists() else words
        cli.output(*words)

        assert sorted(os.listdir(out)) == sorted(os.listdir(alone))
        if PRESETS[preset].algorithm == "reinforce":
            assert_same_outcome(out, alone)
        else:
            steps = [read_checkpoint(each / "last.zip")["steps"] for each in (out, alone)]
            assert steps[0] == steps[1]


@pytest.mark.parametrize("moment", range(8))
def test_a_run_killed_at_its_very_start_can_go_on(moment, tmp_path):
    assert forked(start("tsp", "run"), kill_at(moment)) is None
    if moment == 0:
        assert "must start afresh" in cli.refusal("train", "--resume", "run")
    cli.output(*(["train", "--resume", "run"] if moment else start("tsp", "run")))
    cli.output(*start("tsp", "alone"))
    assert_same_outcome(tmp_path / "run", tmp_path / "alone")


def test_a_full_disk_is_reported_and_keeps_the_last_checkpoint(tmp_path):
    cli.output(*start("tsp", "alone"))
    code, _, message = forked(start("tsp", "run"), fill_disk_at(20, size=5000))

    assert code == 2
    assert "File too large" in message
    assert "seqenvs train --resume run" in message
    assert not [name for name in os.listdir("run") if name.endswith(".tmp")]
    assert 0 < read_checkpoint("run/last.zip")["steps"] < 2000
    cli.output("train", "--resume", "run")
    assert_same_outcome(tmp_path / "run", tmp_path / "alone")


def test_kernels_work_where_their_cache_cannot_be_written(tmp_path):
    code = (
        "import resource, numpy; from seqenvs.seeding import uniform;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0));"
        "print(uniform(numpy.zeros(3, 'u8')).shape)"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"(3,)\n"


@pytest.fixture
def stopped(tmp_path):
    cli.output(*start("tsp", "alone"))
    assert forked(start("tsp", "run"), kill_at(24)) is None
    return RunFolder(tmp_path / "run")


@pytest.mark.parametrize(("damaged", "good"), [("last", "best"), ("best", "last")])
def test_a_run_goes_on_from_the_checkpoint_that_is_whole(stopped, damaged, good):
    damaged, good = getattr(stopped, damaged), getattr(stopped, good)
    damaged.write_bytes(damaged.read_bytes()[:-99])
    kept = good.read_bytes()

    message = cli.refusal("train", "--resume", stopped.path)
    assert f"{damaged.name}: the checkpoint is truncated" in message
    assert "delete it, and the run goes on" in message
    assert good.read_bytes() == kept

    damaged.unlink()
    cli.output("train", "--resume", stopped.path)
    assert read_checkpoint(stopped.last)["steps"] >= 2000
    assert cli.answer("eval", stopped.path) == stopped.read_result()


def test_files_of_a_newer_format_are_refused_and_left_alone(stopped, tmp_path):
    newer = RunFolder(shutil.copytree(stopped.path, tmp_path / "newer"))
    newer.config.write_text(json.dumps({"format": 2}))
    rewrite(stopped.last, (b'"format": 1', b'"format": 2'))
    for folder in (stopped, newer):
        before = {path: path.read_bytes() for path in folder.path.glob("[!.]*")}
        assert "Upgrade" in cli.refusal("train", "--resume", folder.path)
        assert {path: path.read_bytes() for path in folder.path.glob("[!.]*")} == before


def test_runs_that_start_together_get_folders_of_their_own():
    with RunFolder.claimed(None, "tsp") as first, RunFolder.claimed(None, "tsp") as second:
        assert (first.path.name, second.path.name) == ("tsp-1", "tsp-2")
        assert "Another process" in cli.refusal(*start("tsp", first.path))

"""`seqenvs train --seeds`."""

import json

import numpy as np
import pytest
from scipy import stats

from seqenvs.agents.runs.supervisor import Supervisor
from tests import cli
from tests.pictures import unrendered_pictures  # noqa: F401

SEEDS = 4, 0, 9
TINY = "--width", 16, "--layers", 1, "--batch-size", 8, "--steps", 3000, "--validations", 2
TINY += "--rollouts", 6


def result_of(folder):
    return json.loads((folder / "result.json").read_text())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("seeds")
    np.save(root / "cities.npy", np.random.default_rng(0).random((1, 12, 2)))
    flags = "tsp", *TINY, "--data", root / "cities.npy", "--device", "cpu", "--seeds", *SEEDS
    return flags, root / "runs", cli.output("train", *flags, "--out", root / "runs")


def test_the_result_is_the_mean_with_students_interval(trained):
    _, folder, printed = trained
    runs, summary = [folder / f"seed-{seed}" for seed in SEEDS], result_of(folder)
    configs = [json.loads((run / "config.json").read_text()) for run in runs]
    assert tuple(config["settings"]["seed"] for config in configs) == SEEDS
    lengths = [result_of(run)["length_single"] for run in runs]
    mean, margin = summary["length_single"], summary["length_single_margin"]
    expected = stats.ttest_1samp(lengths, 0).confidence_interval(0.95)
    assert (mean - margin, mean + margin) == pytest.approx(expected)
    assert f"± {margin:.4f}" in printed
    assert (summary["seeds"], summary["num_cities"]) == (3, 12)
    assert "length_two_opt_margin" not in summary
    assert str(runs[0]) in cli.refusal("eval", folder)


def test_stopped_seeds_resume_to_the_same_result(trained, tmp_path, monkeypatch):
    flags, whole, _ = trained
    folder, attend = tmp_path / "runs", Supervisor.attend

    def interrupt(self):
        self.pace.signalled = self.preset.seed == SEEDS[1] and self.model.num_timesteps > 0
        return attend(self)

    with monkeypatch.context() as patch:
        patch.setattr(Supervisor, "attend", interrupt)
        code, _, message = cli.run("train", *flags, "--out", folder)
    assert (code, message.split("--resume ")[-1].strip()) == (130, str(folder))
    assert {path.name for path in folder.iterdir()} == {"config.json", "seed-4", "seed-0"}
    finished_at = (folder / "seed-4" / "result.json").stat().st_mtime_ns
    cli.output("train", "--resume", folder)
    assert result_of(folder) == result_of(whole)
    assert (folder / "seed-4" / "result.json").stat().st_mtime_ns == finished_at


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--seeds", "two or more"),
        ("--seeds 3", "two or more"),
        ("--seeds 1 2 1", "all differ"),
        ("--seeds 0 -1", "seed is -1"),
        ("--seeds 0 1 --seed 2", "Drop either"),
        ("--seeds 0 1 --data missing.tsp", "missing.tsp"),
    ],
)
def test_bad_seeds_are_refused_before_anything_is_written(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in cli.refusal("train", "tsp", *words.split())
    assert not list(tmp_path.iterdir())

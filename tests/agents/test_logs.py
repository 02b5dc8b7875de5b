"""`--log`, checked by reading back what TensorBoard and wandb wrote. wandb stays offline."""

import csv
import json
import shutil
import struct
import sys

import numpy as np
import pytest

from seqenvs.agents.runs.supervisor import Supervisor
from tests import cli
from tests.pictures import unrendered_pictures  # noqa: F401

TINY = "--width", 16, "--layers", 1, "--batch-size", 8, "--steps", 6000, "--validations", 2
TINY += "--rollouts", 6
BLOCK, HEADER = 32768, 7


@pytest.fixture(scope="module")
def offline_wandb(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WANDB_MODE", "offline")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        for name in ("CACHE", "CONFIG", "DATA"):
            patch.setenv(f"WANDB_{name}_DIR", str(tmp_path_factory.mktemp("wandb")))
        wandb = pytest.importorskip("wandb")
        yield wandb
        wandb.teardown()


@pytest.fixture(scope="module")
def run(tmp_path_factory, offline_wandb):
    """A run that logged past its checkpoint, as a killed one does, and was resumed."""
    pytest.importorskip("tensorboard")
    root, attend = tmp_path_factory.mktemp("logs"), Supervisor.attend
    np.save(root / "cities.npy", np.random.default_rng(0).random((1, 6, 2)))

    def interrupt(self):
        if 3000 < self.model.num_timesteps < 3500:
            shutil.copy(self.folder.last, root / "early.zip")
        self.pace.signalled = self.model.num_timesteps > 4500
        return attend(self)

    flags = *TINY, "--data", root / "cities.npy", "--log", "tensorboard", "--log", "wandb"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Supervisor, "attend", interrupt)
        assert cli.run("train", "tsp", *flags, "--out", root / "run")[0] == 130
    shutil.copy(root / "early.zip", root / "run" / "last.zip")
    cli.output("train", "--resume", root / "run")
    return root / "run"


def expected_curves(run):
    """Return some logged keys' (steps, value) pairs, from the run's own files."""
    with open(run / "metrics.csv") as file:
        rows = list(csv.DictReader(file))
    columns = {"train/reward": "reward", "validation/length_single": "validation_length_single"}
    curves = {
        key: [(int(row["steps"]), float(row[column])) for row in rows if row[column]]
        for key, column in columns.items()
    }
    tested = json.loads((run / "result.json").read_text())["length_single"]
    curves["test/length_single"] = [(int(rows[-1]["steps"]), tested)]
    assert [len(curve) for curve in curves.values()] == [10, 3, 1]
    return curves


def wandb_records(path):
    """Read a .wandb file: protobuf records in LevelDB's log format, after a file header."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, pieces = path.read_bytes(), HEADER, b""
    while at + HEADER <= len(content):
        if BLOCK - at % BLOCK < HEADER:
            at += BLOCK - at % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", content, at)
        pieces += content[at + HEADER : at + HEADER + length]
        at += HEADER + length
        if kind in (1, 4):  # A whole record, or its last piece.
            yield Record.FromString(pieces)
            pieces = b""


def test_tensorboard_holds_each_figure_once(run):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(run / "tensorboard")).Reload()
    for key, curve in expected_curves(run).items():
        logged = [(event.step, event.value) for event in events.Scalars(key)]
        np.testing.assert_allclose(logged, curve, rtol=1e-6)


def test_wandb_continues_one_run_with_its_settings(run):
    files = sorted(run.glob("wandb/offline-run-*/*.wandb"))
    records = [record for file in files for record in wandb_records(file)]
    starts = [record.run for record in records if record.HasField("run")]
    assert len(files) == 2
    assert {start.run_id for start in starts} == {(run / "wandb-id.txt").read_text()}
    config = {item.key: json.loads(item.value_json) for item in starts[0].config.update}
    assert (config["algorithm"], config["width"]) == ("reinforce", 16)
    rows = [
        {
            item.key or item.nested_key[0]: json.loads(item.value_json)
            for item in record.history.item
        }
        for record in records
    ]
    for key, curve in expected_curves(run).items():
        latest = {row["steps"]: row[key] for row in rows if key in row}
        np.testing.assert_allclose(sorted(latest.items()), curve, rtol=1e-6)


def test_a_wandb_that_cannot_start_names_the_fix(offline_wandb, tmp_path, monkeypatch):
    def refuse(**_):
        raise offline_wandb.errors.UsageError("No API key configured")

    monkeypatch.setattr(offline_wandb, "init", refuse)
    message = cli.refusal("train", "tsp", *TINY, "--log", "wandb", "--out", tmp_path / "run")
    assert "wandb login" in message


@pytest.mark.parametrize("name", ["tensorboard", "wandb"])
def test_a_missing_extra_is_named_before_anything_is_written(name, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, name, None)
    assert "seqenvs[log]" in cli.refusal("train", "tsp", "--log", name, "--out", tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_an_unknown_log_is_refused():
    assert "mlflow" in cli.refusal("train", "tsp", "--log", "mlflow")

"""The files of a run."""

import csv
import io
import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, fields, replace
from itertools import count
from pathlib import Path
from typing import Any

from seqenvs.checks import one_of, whole_number
from seqenvs.errors import FileFormatError, InputError
from seqenvs.files.damage import reporting_damage
from seqenvs.files.text import read_text
from seqenvs.files.writing import is_unfinished, write_atomically

from ..catalog import PRESETS
from ..checkpoint import BEST, LAST
from .algorithms import with_algorithm
from .preset import Preset
from .task import Metrics

FORMAT = 1


def require_free(out: Path | None) -> None:
    """Raise unless a new run may begin in `out`."""
    if out and out.exists() and not (out.is_dir() and all(map(is_unfinished, out.iterdir()))):
        is_run = RunFolder(out).config.exists()
        resuming = f", or continue that run with --resume {out}" if is_run else ""
        raise InputError(
            f"{out} exists, and a run never overwrites anything. Choose another --out{resuming}."
        )


class RunFolder:
    """Names a run's files, and reads and writes its settings and figures, each atomically."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.config, self.result = path / "config.json", path / "result.json"
        self.best, self.last = path / BEST, path / LAST
        self.metrics = path / "metrics.csv"
        self.curves, self.solutions = path / "curves.png", path / "solutions.png"
        self.tensorboard = path / "tensorboard"

    @classmethod
    @contextmanager
    def claimed(cls, out: Path | None, name: str) -> Iterator["RunFolder"]:
        """Make and lock a new run's folder: `out`, or else the first free `runs/NAME-N`."""
        numbered = (Path("runs") / f"{name}-{number}" for number in count(1))
        folder = cls(out or next(filter(_make, numbered)))
        _make(folder.path)
        with folder.locked():
            require_free(folder.path)
            yield folder

    def of_seed(self, seed: int) -> "RunFolder":
        """Return the folder of one run of `--seeds`."""
        return RunFolder(self.path / f"seed-{seed}")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep a second trainer out, and clear away what a killed one was writing."""
        with _locked(self.path):
            for path in filter(is_unfinished, list(self.path.iterdir())):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            yield

    def write_config(self, name: str, preset: Preset, seeds: Sequence[int] = ()) -> None:
        """Record the preset's name and every setting; and the seeds, if there is a run for each."""
        config = {"format": FORMAT, "preset": name, "algorithm": preset.algorithm}
        config |= {"seeds": list(seeds)} if seeds else {}
        _write_json(self.config, config | {"settings": asdict(preset)})

    def read_config(self) -> Preset:
        """Rebuild the preset of a single run."""
        _, preset, seeds = self.read_recipe()
        if seeds:
            raise InputError(
                f"{self.path} holds a run for each of {len(seeds)} seeds. Name one, such as "
                f"{self.of_seed(seeds[0]).path}."
            )
        return preset

    def read_recipe(self) -> tuple[str, Preset, list[int]]:
        """Return what `write_config` was given."""
        if not self.config.is_file():
            raise InputError(
                f"{self.path} is not a run folder: it has no config.json. Give the folder that "
                "`seqenvs train` printed. A run that ended before writing it must start afresh."
            )
        with reporting_damage(self.config, "Restore the file."):
            config = json.loads(read_text(self.config))
            if config["format"] > FORMAT:
                cause = f"run format {config['format']} is newer than this seqenvs. Upgrade it."
                raise FileFormatError(self.config, None, cause)
            settings: dict[str, Any] = {
                key: tuple(value) if isinstance(value, list) else value
                for key, value in config["settings"].items()
            }
            preset = with_algorithm(PRESETS[config["preset"]], config["algorithm"])
            seeds = [whole_number("A seed", seed, 0) for seed in config.get("seeds", ())]
        for name in settings:
            one_of(f"A setting in {self.config}", name, [field.name for field in fields(preset)])
        try:
            return config["preset"], replace(preset, **settings), seeds
        except InputError as error:
            raise FileFormatError(self.config, None, str(error)) from None

    def command(self) -> str:
        """Return a command line that trains this run again."""
        name, preset, seeds = self.read_recipe()
        defaults = asdict(with_algorithm(PRESETS[name], preset.algorithm))
        changed = {key: value for key, value in asdict(preset).items() if value != defaults[key]}
        if preset.algorithm != PRESETS[name].algorithm:
            changed = {"algorithm": preset.algorithm} | changed
        words = ["seqenvs", "train", name]
        for key, value in (changed | ({"seeds": tuple(seeds)} if seeds else {})).items():
            flag = key.replace("_", "-")
            if isinstance(defaults.get(key), bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            else:
                values = value if isinstance(value, tuple) else [value]
                words += [f"--{flag}", *(str(each).removesuffix(".0") for each in values)]
        return shlex.join(words)

    def write_metrics(self, rows: list[dict[str, float]]) -> None:
        """Write the whole history, one row a report."""
        text = io.StringIO()
        writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
        write_atomically(self.metrics, text.getvalue().encode())

    def write_result(self, result: Metrics) -> None:
        """Write the test metrics."""
        _write_json(self.result, result)

    def read_result(self) -> Metrics:
        """Return what `write_result` wrote."""
        with reporting_damage(self.result, "Delete the file, and resume."):
            return dict(json.loads(read_text(self.result)))

    def wandb_id(self, fresh: str) -> str:
        """Return the id of this run at wandb, which is `fresh` the first time."""
        path = self.path / "wandb-id.txt"
        if not path.exists():
            write_atomically(path, fresh.encode())
        return read_text(path).strip()


def _make(path: Path) -> bool:
    """Make a folder, and tell whether it is new."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            path.mkdir()
            return True
    except OSError as error:
        raise InputError(f"Cannot make {path} ({error.strerror}). Choose another --out.") from None
    return False


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Lock a folder, where the system has locks that die with their process."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"Another process is training in {path}. Wait, or use another folder."
            ) from None
        except OSError:
            pass  # Some network file systems have no locks.
        yield
    finally:
        os.close(descriptor)


def _write_json(path: Path, value: Any) -> None:
    write_atomically(path, (json.dumps(value, indent=2, allow_nan=False) + "\n").encode())

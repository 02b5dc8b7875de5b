"""The files of a run."""

import csv
import io
import json
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any

from seqenvs.errors import FileFormatError, InputError
from seqenvs.files.text import read_text
from seqenvs.files.writing import write_atomically

from ..catalog import PRESETS
from ..checkpoint import BEST, LAST
from .algorithms import with_algorithm
from .preset import Preset
from .task import Metrics

FORMAT = 1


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
    def choose(cls, out: Path | None, name: str) -> "RunFolder":
        """Check that `out` is free, or find the first free `runs/NAME-N`. Nothing is made yet."""
        if out is None:
            numbered = (Path("runs") / f"{name}-{number}" for number in count(1))
            out = next(path for path in numbered if not path.exists())
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(
                f"{out} exists, and a run never overwrites anything. Choose another --out, or "
                f"continue that run with --resume {out}."
            )
        return cls(out)

    def of_seed(self, seed: int) -> "RunFolder":
        """Return the folder of one run of `--seeds`."""
        return RunFolder(self.path / f"seed-{seed}")

    def create(self) -> None:
        """Make the folder."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot make {self.path} ({error.strerror}). Choose another --out."
            ) from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep a second trainer out, where the system has locks that die with their process."""
        if sys.platform == "win32":
            yield
            return
        import fcntl
        import os

        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"Another process is training in {self.path}. Wait, or use another folder."
                ) from None
            except OSError:
                pass  # Some network file systems have no locks.
            yield
        finally:
            os.close(descriptor)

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
                "`seqenvs train` printed."
            )
        try:
            config = json.loads(read_text(self.config))
            if config["format"] > FORMAT:
                cause = f"run format {config['format']} is newer than this seqenvs. Upgrade it."
                raise FileFormatError(self.config, None, cause)
            settings: dict[str, Any] = {
                key: tuple(value) if isinstance(value, list) else value
                for key, value in config["settings"].items()
            }
            preset = with_algorithm(PRESETS[config["preset"]], config["algorithm"])
            return config["preset"], replace(preset, **settings), list(config.get("seeds", ()))
        except (json.JSONDecodeError, AttributeError, KeyError, TypeError) as error:
            cause = f"these are not a run's settings ({error}). Restore the file."
            raise FileFormatError(self.config, getattr(error, "lineno", None), cause) from None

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
        try:
            return dict(json.loads(read_text(self.result)))
        except (json.JSONDecodeError, TypeError) as error:
            cause = f"these are not a run's results ({error}). Delete the file, and resume."
            raise FileFormatError(self.result, getattr(error, "lineno", None), cause) from None

    def wandb_id(self, fresh: str) -> str:
        """Return the id of this run at wandb, which is `fresh` the first time."""
        path = self.path / "wandb-id.txt"
        if not path.exists():
            write_atomically(path, fresh.encode())
        return read_text(path).strip()


def _write_json(path: Path, value: Any) -> None:
    write_atomically(path, (json.dumps(value, indent=2, allow_nan=False) + "\n").encode())

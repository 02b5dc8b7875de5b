"""The callback that keeps a run to its budget, validates it, and checkpoints it."""

import sys
import time
from numbers import Real
from typing import Any

from numba.core.event import TimingListener
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import KVWriter, Logger
from tqdm import tqdm

from ..checkpoint import read_checkpoint
from .folder import RunFolder
from .logs import log_metrics
from .pace import Pace
from .task import Task

CHECKPOINT_SECONDS = 10
_REPORTS_PER_VALIDATION = 5


class _LastDump(KVWriter):
    """Holds the training figures that the model's logger wrote last."""

    def __init__(self) -> None:
        self.values: dict[str, float] = {}

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        self.values = {
            key.rpartition("/")[2]: float(value)
            for key, value in key_values.items()
            if isinstance(value, Real) and key not in ("time/total_timesteps", "time/time_elapsed")
        }

    def close(self) -> None:
        pass


class Supervisor(BaseCallback):
    """Acts only between updates, where a checkpoint holds the run's whole state.

    Under a budget of steps nothing that affects the weights depends on the clock, so a resumed run
    ends as an undisturbed one does. The run's own state travels in `model.notes`.
    """

    model: Any

    def __init__(self, task: Task, folder: RunFolder, model: Any, logs: list[KVWriter]) -> None:
        super().__init__()
        self.task, self.preset, self.folder, self.model = task, task.preset, folder, model
        self._stopping = False
        self.compiling = TimingListener()
        self._dump = _LastDump()
        self._best = (
            read_checkpoint(folder.best)["notes"]["score"] if folder.best.exists() else None
        )
        model.notes = model.notes or {
            "seconds": task.seconds_spent,
            "reports": -1,
            "rows": [],
            "score": None,
        }
        model.set_logger(Logger(None, [self._dump, *logs]))
        self.pace = Pace(task.preset, model, lambda: self.seconds)
        self._started: float | None = None
        self._saved = time.monotonic()
        self._saved_epochs = self._epochs()

    @property
    def seconds(self) -> float:
        """Training time so far, over all sittings, less any that numba took to compile."""
        if self._started is None:
            return self.model.notes["seconds"]
        return self._now() - self._started

    def _now(self) -> float:
        return time.monotonic() - (self.compiling.duration if self.compiling.done else 0.0)

    def _on_training_start(self) -> None:
        notes = self.model.notes
        if notes["reports"] < 0:
            self._report(0)
        self.pace.begin()  # The wait for other ranks to read their data is not training.
        self._started = self._now() - notes["seconds"]
        self._bar = tqdm(
            total=100,
            desc="Training",
            bar_format="{desc} {percentage:3.0f}% |{bar}| {elapsed}{postfix}",
            disable=None,
        )

    def _on_rollout_start(self) -> None:
        self._stopping = self.attend()

    def _on_step(self) -> bool:
        return not self._stopping

    def attend(self) -> bool:
        """Do whatever is due, and tell whether training is over."""
        if self._stopping:
            return True
        done = self.pace.share_done()
        due = int(done * self.preset.validations * _REPORTS_PER_VALIDATION)
        if due > self.model.notes["reports"]:
            self._report(due)
        elif self._is_time_to_save():
            self._save()
        self._bar.update(100 * done - self._bar.n)
        return self.pace.interrupted or done >= 1

    def close(self) -> None:
        """Take the progress bar down."""
        if hasattr(self, "_bar"):
            self._bar.close()

    def _report(self, number: int) -> None:
        model, notes = self.model, self.model.notes
        row: dict[str, Any] = {"steps": model.num_timesteps, "seconds": self.seconds}
        if number:
            model.dump_logs()
            row |= self._dump.values
        validating = number // _REPORTS_PER_VALIDATION > notes["reports"] // _REPORTS_PER_VALIDATION
        notes["reports"] = number
        notes["rows"].append(row)
        if validating:
            metrics = self.task.validate(model)
            row |= {f"validation_{name}": value for name, value in metrics.items()}
            log_metrics(model.logger, "validation", metrics, model.num_timesteps)
            self._judge(float(metrics[self.task.criterion]))
        if validating or self._is_time_to_save():
            self._save()

    def _epochs(self) -> int:
        return self.model._episode_num // self.task.epoch if self.task.epoch else 0

    def _is_time_to_save(self) -> bool:
        is_overdue = time.monotonic() - self._saved > CHECKPOINT_SECONDS
        return self.pace.interrupted or is_overdue or self._epochs() > self._saved_epochs

    def _judge(self, value: float) -> None:
        score = self.model.notes["score"] = value if self.task.maximise else -value
        if self._best is None or score >= self._best or self.task.keeps_last:
            self._best, self.model.notes["seconds"] = score, self.seconds
            self.model.save(self.folder.best, exclude=["optimizer"])
        line = f"validation {self.task.criterion} {value:.4f}"
        if hasattr(self, "_bar") and not self._bar.disable:
            self._bar.set_postfix_str(line)
        elif hasattr(self, "_bar"):  # A log file gets lines instead of a bar.
            tqdm.write(f"{self.pace.share_done():4.0%}  {line}", file=sys.stderr)

    def _save(self) -> None:
        self.model.notes["seconds"] = self.seconds
        self.model.save(self.folder.last)
        self.folder.write_metrics(self.model.notes["rows"])
        self._saved, self._saved_epochs = time.monotonic(), self._epochs()

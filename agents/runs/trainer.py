"""Start, resume and reopen runs."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from numba.core.event import install_listener

from seqenvs.arrays import resolve_device
from seqenvs.errors import InputError, notify
from seqenvs.files.writing import WriteError

from ..algorithms.base import Algorithm
from ..checkpoint import BEST, LAST, read_checkpoint
from ..shipped import name_hint, shipped_folder
from ..team import Team, TeamError
from .folder import RunFolder, require_free
from .logs import log_metrics, open_logs, require_loggers
from .plots import plot_curves, save_figure
from .preset import Preset
from .spread import Follower, invitations, invite, require_spreadable
from .supervisor import Supervisor
from .task import Metrics, Task

Prepared = tuple[Task, Algorithm]

_UNBOUNDED = 2**62  # The supervisor ends the training, whatever its budget is counted in.


def train(name: str, preset: Preset, out: Path | None = None) -> tuple[RunFolder, Metrics]:
    """Train a new run, and return its folder and test metrics.

    Raises:
        KeyboardInterrupt: After Ctrl-C, once a checkpoint is saved. It holds the folder.
    """
    require_free(out)
    return begin(name, *prepare(preset), out)


def prepare(preset: Preset) -> Prepared:
    """Read the data and build the model, so that every mistake shows before anything is written."""
    _set_up(preset)
    task = preset.task(None)
    return task, require_spreadable(task.new_model())


def begin(name: str, task: Task, model: Algorithm, out: Path | None) -> tuple[RunFolder, Metrics]:
    """Make the run's folder, and train what `prepare` returned."""
    with RunFolder.claimed(out, name) as folder:
        folder.write_config(name, task.preset)  # From here on, the run can be resumed.
        with _resumable(folder):
            task.store(folder.path)
            return folder, _finish(task, folder, model)


def resume(path: Path, device: str | None = None) -> tuple[RunFolder, Metrics]:
    """Continue a run from its last checkpoint, with what is left of its budget."""
    folder = RunFolder(path)
    preset = folder.read_config()
    preset = preset if device is None else replace(preset, device=device)
    _set_up(preset)
    with folder.locked(), _resumable(folder):
        task, model = _reopen(preset, folder)
        return folder, _finish(task, folder, require_spreadable(model))


def _reopen(preset: Preset, folder: RunFolder) -> Prepared:
    saved = [path for path in (folder.last, folder.best) if path.exists()]
    for path in saved:
        rest = "goes on from the other checkpoint" if len(saved) > 1 else "starts over"
        read_checkpoint(path, f"Copy it again; or delete it, and the run {rest}.")
    try:
        task = preset.task(folder.path)
    except InputError:
        if saved:
            raise
        task = preset.task(None)  # The run ended while it was storing its data.
        task.store(folder.path)
    if saved and saved[0] != folder.last:
        notify(folder.path, None, f"there is no {LAST}, so the run goes on from {BEST}.")
    return task, task.saved_model(saved[0]) if saved else task.new_model()


@contextmanager
def _resumable(folder: RunFolder) -> Iterator[None]:
    """Add to whatever stops a run the way to go on."""
    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt(folder.path) from None
    except (WriteError, TeamError) as error:
        hint = f"Every checkpoint so far is kept. Go on with: seqenvs train --resume {folder.path}"
        raise type(error)(f"{error} {hint}") from None


def follow(team: Team) -> None:
    """On a rank other than 0, train whatever rank 0 does."""
    for path, device in invitations(team):
        folder = RunFolder(path)
        preset = replace(folder.read_config(), device=device, log=())
        _set_up(preset)
        model: Any = preset.task(path).saved_model(folder.last)
        follower = Follower(preset, model, team)
        model.learn(_UNBOUNDED, follower, log_interval=None, reset_num_timesteps=False)


def open_run(path: str | Path, device: str = "auto") -> tuple[Task, Algorithm]:
    """Return a run's task and best model. `path` may also be a checkpoint, or a shipped name."""
    if not isinstance(path, str | Path):
        raise InputError(
            f"model is a {type(path).__name__}, but must be a run folder or a trained model's "
            "name. For a model in memory, use seqenvs.agents.search."
        )
    path = Path(path)
    folder = RunFolder(path.parent if path.is_file() else path)
    if not folder.config.exists() and (shipped := shipped_folder(path)):
        return open_run(shipped, device)
    if not path.exists():
        raise InputError(f"There is no {path}. Give a run folder, {name_hint()}")
    if path.is_file() and not folder.config.exists():
        raise InputError(
            f"{path} is a checkpoint with no run around it, and this needs the run's data. Give a "
            "folder of `seqenvs train`; or in Python, use load_model and seqenvs.agents.search."
        )
    preset = replace(folder.read_config(), device=device)
    model = preset.algorithm_class.load(path if path.is_file() else folder.best, device=device)
    return preset.task(folder.path), model


def evaluate(model: str | Path, data: str | Path | None = None, *, device: str = "auto") -> Metrics:
    """Score a run or a trained model beside the baselines, on its test set or on your `data`.

    Returns what `seqenvs eval --json` prints.
    """
    if not isinstance(data, str | Path | None):
        raise InputError(f"data is a {type(data).__name__}. Save it, and give its file or folder.")
    task, trained = open_run(model, device)
    return task.test(trained, None if data is None else str(data))


def _set_up(preset: Preset) -> None:
    resolve_device(preset.device)
    require_loggers(preset)
    if preset.threads is not None:
        torch.set_num_threads(preset.threads)


def _finish(task: Task, folder: RunFolder, model: Any) -> Metrics:
    with open_logs(task.preset, folder, model.num_timesteps) as logs:
        invite(folder, model, task.preset.device)
        _learn(model, Supervisor(task, folder, model, logs))
        rows = model.notes["rows"]
        save_figure(folder.curves, lambda figure: plot_curves(figure, rows))
        if not folder.best.exists():
            model.save(folder.best, exclude=["optimizer"])
        model.set_parameters(folder.best)
        task.export(folder.path, model)
        result = task.test(model)
        log_metrics(model.logger, "test", result, rows[-1]["steps"])
    save_figure(folder.solutions, lambda figure: task.draw(figure, model))
    folder.write_result(result)
    return result


def _learn(model: Any, supervisor: Supervisor) -> None:
    try:
        timing = install_listener("numba:compiler_lock", supervisor.compiling)
        with _deferring_interrupts(supervisor), timing:
            model.learn(_UNBOUNDED, supervisor, log_interval=None, reset_num_timesteps=False)
    finally:
        supervisor.close()
    if supervisor.pace.interrupted:
        raise KeyboardInterrupt


@contextmanager
def _deferring_interrupts(supervisor: Supervisor) -> Iterator[None]:
    """Let the first Ctrl-C or SIGTERM wait for the end of the update; a second acts at once."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def defer(*_: Any) -> None:
        supervisor.pace.signalled = True
        restore()

    handlers = {number: signal.signal(number, defer) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    except TeamError:
        handlers[signal.SIGTERM] = signal.SIG_IGN  # torchrun's would cut off the last message.
        raise
    finally:
        restore()

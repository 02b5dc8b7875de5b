"""TensorBoard and Weights & Biases, as outputs of SB3's logger."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from typing import Any

from stable_baselines3.common.logger import KVWriter, Logger, TensorBoardOutputFormat

from seqenvs.errors import InputError
from seqenvs.extras import import_extra

from .folder import RunFolder
from .preset import Preset


def require_loggers(preset: Preset) -> None:
    """Raise unless the packages that `preset.log` names are installed."""
    for name in preset.log:
        import_extra(name, f"--log {name}")


@contextmanager
def open_logs(preset: Preset, folder: RunFolder, steps: int) -> Iterator[list[KVWriter]]:
    """Open the logs that `preset.log` names, to go on after this many steps."""
    with ExitStack() as stack:
        outputs: list[KVWriter] = []
        if "tensorboard" in preset.log:
            outputs.append(_TensorBoard(folder, steps))
            stack.callback(outputs[-1].close)
        if "wandb" in preset.log:
            # Leaving the run's own context marks it as finished or failed.
            outputs.append(_Wandb(stack.enter_context(_start_wandb(preset, folder))))
        yield outputs


def log_metrics(logger: Logger, section: str, metrics: Mapping[str, Any], steps: int) -> None:
    """Write figures such as `validation/mrr` at once."""
    for name, value in metrics.items():
        logger.record(f"{section}/{name}", value)
    logger.dump(steps)


class _TensorBoard(TensorBoardOutputFormat):
    def __init__(self, folder: RunFolder, steps: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        # A killed run has logged past its checkpoint. Purging hides what is about to be redone.
        self.writer = SummaryWriter(str(folder.tensorboard), purge_step=steps + bool(steps))
        self._is_closed = False


class _Wandb(KVWriter):
    def __init__(self, run: Any) -> None:
        self.run = run
        # wandb's own step may never go back, which a run does when it resumes after a kill.
        run.define_metric("*", step_metric="steps")

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        self.run.log({**key_values, "steps": step})


def _start_wandb(preset: Preset, folder: RunFolder) -> Any:
    wandb = import_extra("wandb", "--log wandb")
    try:
        return wandb.init(
            project=os.environ.get("WANDB_PROJECT", "seqenvs"),
            name=os.environ.get("WANDB_NAME", folder.path.as_posix()),
            id=folder.wandb_id(fresh=secrets.token_hex(8)),
            resume="allow",
            dir=folder.path,
            config={"algorithm": preset.algorithm, **asdict(preset)},
            # Its system monitor may ask a cloud's metadata address about the machine.
            settings=wandb.Settings(
                console="off", x_disable_stats=True, x_disable_machine_info=True
            ),
        )
    except wandb.Error as error:
        raise InputError(
            f"wandb did not start ({error}). Run `wandb login` or set WANDB_MODE=offline, then "
            f"continue with --resume {folder.path}."
        ) from None

"""A run over several processes. Rank 0 reads, judges and writes; the others only train.

They get the run's files from rank 0, so machines need no shared disk.
"""

import io
import signal
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from seqenvs.errors import InputError

from ..team import Team
from .folder import RunFolder
from .pace import Pace
from .preset import Preset


def require_spreadable(model: Any) -> Any:
    """Return the model; or refuse it, under `torchrun`, if it trains in one process only."""
    if Team.current().size > 1 and not model.can_spread:
        raise InputError(
            f"This run trains with {type(model).__name__}, which cannot be spread over processes. "
            "Start it without torchrun; --threads uses more cores."
        )
    return model


def invite(folder: RunFolder, model: Any, device: str) -> None:
    """On rank 0: send the other ranks the run's data, the model as it is now, and the device."""
    team = Team.current()
    if team.size == 1:
        return
    model.team, buffer = team, io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = device.encode()
        for path in folder.path.iterdir():
            if path.is_file() and path not in (folder.best, folder.last):
                archive.write(path, path.name)
        with archive.open(folder.last.name, "w", force_zip64=True) as file:
            model.save(file)
    team.announce(buffer.getvalue())


def invitations(team: Team) -> Iterator[tuple[Path, str]]:
    """On the other ranks: yield a copy of each run's folder and its device, while there is one."""
    while message := team.announce():
        with tempfile.TemporaryDirectory() as copy, zipfile.ZipFile(io.BytesIO(message)) as archive:
            archive.extractall(copy)
            yield Path(copy), archive.comment.decode()


class Follower(BaseCallback):
    """Keeps the pace of rank 0's `Supervisor`, and stops when it does.

    A Ctrl-C or SIGTERM here is passed on to rank 0, which saves first.
    """

    def __init__(self, preset: Preset, model: Any, team: Team) -> None:
        super().__init__()
        model.team = team
        model.set_logger(Logger(None, []))
        self.pace, self._stopping = Pace(preset, model, lambda: 0.0), False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(self.pace, "signalled", True))

    def _on_training_start(self) -> None:
        self.pace.begin()

    def _on_rollout_start(self) -> None:
        self._stopping = self.pace.interrupted or self.pace.share_done() >= 1

    def _on_step(self) -> bool:
        return not self._stopping

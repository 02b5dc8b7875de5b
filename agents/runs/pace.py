"""How far a run has got, which every rank of a team must see alike."""

from collections.abc import Callable
from typing import Any

from ..team import Team
from .preset import Preset


class Pace:
    """Drives a model's schedules. A team goes by rank 0's clock as of its last update.

    Attributes:
        signalled: Set it on a Ctrl-C or SIGTERM in this process.
    """

    def __init__(self, preset: Preset, model: Any, clock: Callable[[], float]) -> None:
        self.preset, self.model, self.signalled = preset, model, False
        self._team: Team = getattr(model, "team", Team())
        self._team.news = lambda: (clock(), self.signalled)
        model.budget = lambda: 1 - self.share_done()

    def begin(self) -> None:
        """Agree on the time, before the first update."""
        self._team.pool()

    @property
    def interrupted(self) -> bool:
        """Whether any rank has been signalled."""
        return self._known()[1] > 0

    def share_done(self) -> float:
        """How much of the budget is spent, or of the algorithm's own plan, from 0 to 1."""
        steps = self.preset.steps
        spent = (
            self.model.num_timesteps / steps if steps else self._known()[0] / self.preset.seconds
        )
        return min(1.0, max(spent, self.model.share_done()))

    def _known(self) -> Any:
        return self._team.heard if self._team.size > 1 else self._team.news()

"""What returns are compared with. Each baseline turns returns into advantages."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from seqenvs.arrays import take
from seqenvs.seeding import instance_range

from ..batch import Simulator
from ..modules import frozen_copy
from ..policies import Network
from ..search import greedy
from . import losses
from .experience import Experience
from .settings import ReinforceSettings

_CHUNK = 128
_SIGNIFICANCE = 0.05


class Baseline:
    """No baseline, and the interface of the others."""

    def advantages(self, returns: Tensor, experience: Experience) -> Tensor:
        """Take float64 `[instances, rollouts, steps]`; for whole-episode credit, steps is 1."""
        return returns

    def after_update(self, updates: int, simulator: Simulator, seed: int) -> None:
        """Do any upkeep, once the policy has had this many updates."""

    def state(self) -> dict[str, Any]:
        """Return what a checkpoint must hold."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        """Take back what `state` returned."""


class MovingAverage(Baseline):
    """An exponential average of earlier batches' mean returns."""

    def __init__(self, decay: float) -> None:
        self.decay = decay
        self.average: float | None = None

    def advantages(self, returns: Tensor, experience: Experience) -> Tensor:
        mean = experience.step_mean(returns, experience.live[..., : returns.shape[-1]]).item()
        earlier = mean if self.average is None else self.average
        self.average = self.decay * earlier + (1 - self.decay) * mean
        return returns - earlier

    def state(self) -> dict[str, Any]:
        return {"average": self.average}

    def restore(self, state: dict[str, Any]) -> None:
        self.average = state["average"]


class Critic(Baseline):
    """The policy's own value estimates."""

    def advantages(self, returns: Tensor, experience: Experience) -> Tensor:
        assert experience.values is not None
        return returns - experience.values.detach()[..., : returns.shape[-1]]


class Group(Baseline):
    """A comparison among the rollouts of one instance."""

    def __init__(self, compare: Callable[[Tensor], Tensor]) -> None:
        self.compare = compare

    def advantages(self, returns: Tensor, experience: Experience) -> Tensor:
        return self.compare(returns)


class GreedyRollout(Baseline):
    """The greedy return of a frozen copy of the network (Kool et al., 2019).

    The copy is replaced when a one-sided paired t-test on fresh instances favours the network.
    """

    def __init__(self, network: Network, interval: int, instances: int) -> None:
        self.network, self.interval, self.instances = network, interval, instances
        self.frozen = frozen_copy(network)
        self.replacements = 0
        self._is_stale = True  # Weights may yet be loaded into the network.

    def advantages(self, returns: Tensor, experience: Experience) -> Tensor:
        assert experience.simulator is not None
        if self._is_stale:
            self._freeze()
        frozen = greedy(self.frozen, experience.simulator, experience.instances).returns
        return returns - torch.as_tensor(frozen, device=returns.device)[..., None]

    def after_update(self, updates: int, simulator: Simulator, seed: int) -> None:
        if updates % self.interval:
            return
        instances = instance_range(simulator.problem, seed, 0, self.instances)
        chunks = [
            take(instances, slice(at, at + _CHUNK)) for at in range(0, self.instances, _CHUNK)
        ]
        new, old = (
            np.concatenate([greedy(network, simulator, chunk).returns[:, 0] for chunk in chunks])
            for network in (self.network, self.frozen)
        )
        if is_improvement(new - old):
            self._freeze()
            self.replacements += 1

    def state(self) -> dict[str, Any]:
        frozen = None if self._is_stale else self.frozen.state_dict()
        return {"frozen": frozen, "replacements": self.replacements}

    def restore(self, state: dict[str, Any]) -> None:
        self.replacements, self._is_stale = state["replacements"], state["frozen"] is None
        if not self._is_stale:
            self.frozen.load_state_dict(state["frozen"])

    def _freeze(self) -> None:
        self.frozen.load_state_dict(self.network.state_dict())
        self._is_stale = False


def is_improvement(gains: np.ndarray) -> bool:
    """Tell whether paired differences are above 0, by a one-sided t-test at 5%."""
    threshold = stats.t.ppf(1 - _SIGNIFICANCE, len(gains) - 1)
    return bool(gains.mean() > threshold * gains.std(ddof=1) / len(gains) ** 0.5)


def make_baseline(settings: ReinforceSettings, policy: Any) -> Baseline:
    """Build the baseline that the settings name."""
    builders: dict[str, Callable[[], Baseline]] = {
        "none": Baseline,
        "moving-average": lambda: MovingAverage(settings.baseline_decay),
        "critic": Critic,
        "greedy-rollout": lambda: GreedyRollout(
            policy.network, settings.baseline_interval, settings.baseline_instances
        ),
        "group-mean": lambda: Group(losses.group_mean_advantages),
        "leave-one-out": lambda: Group(losses.leave_one_out_advantages),
        "rank": lambda: Group(losses.rank_advantages),
    }
    return builders[settings.baseline]()

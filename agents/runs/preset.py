"""What a problem gives the trainer: a preset of settings, and the task that it describes."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from seqenvs.checks import whole_number
from seqenvs.errors import InputError
from seqenvs.problem import Problem

from ..algorithms import MaskedDQN, Reinforce, ReinforceSettings
from ..algorithms.base import Algorithm
from ..algorithms.settings import Settings
from ..vec_env import make_vec_env

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Metrics = dict[str, float | int | str]


@dataclass(frozen=True, kw_only=True)
class Preset(Settings, ABC):
    """The settings of a run. Each field is a flag of `seqenvs train`."""

    data: str | None = None
    """Your own file or folder, in place of generated data."""
    minutes: float | None = None
    """Train for this long, which also drives the schedules."""
    steps: int | None = None
    """Or train for this many steps over all rollouts, which repeats exactly."""
    seed: int = 0
    """Seeds weights, instances and sampling."""
    device: str = "auto"
    """cpu, cuda, or auto for CUDA where there is one."""
    threads: int | None = None
    """CPU threads; torch's own choice by default."""
    batch_size: int = 64
    """Instances in a batch."""
    validations: int = 10
    """How many times to validate, evenly over the run."""

    default_minutes: ClassVar[float] = 1.7
    """With set-up and the final test, about two minutes."""
    algorithm_class: ClassVar[type[Algorithm]]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.minutes is not None and self.steps is not None:
            raise InputError("Both minutes and steps are set. A run has one budget: drop either.")
        self._within("(0, inf)", "minutes")
        self._whole(1, "steps", "threads", "batch_size", "validations")
        whole_number("seed", self.seed, 0, 2**32 - 1)

    @property
    def seconds(self) -> float:
        """The budget of time, which is endless under a budget of steps."""
        return math.inf if self.steps else 60 * (self.minutes or self.default_minutes)

    @abstractmethod
    def task(self, folder: Path | None) -> Task:
        """Read the data: from `data` for a new run, or else what the run `folder` carries."""

    @abstractmethod
    def algorithm_keywords(self) -> dict[str, Any]:
        """Return the algorithm's own settings."""


@dataclass(frozen=True, kw_only=True)
class ReinforcePreset(ReinforceSettings, Preset):
    """A preset that trains with `Reinforce`, and has all its settings as flags."""

    algorithm_class = Reinforce

    def algorithm_keywords(self) -> dict[str, Any]:
        return self.part(ReinforceSettings)


@dataclass(frozen=True, kw_only=True)
class DQNPreset(Preset):
    """A preset that trains with `MaskedDQN`. A batch is one step of each of its envs."""

    learning_rate: float = 1e-3
    """Adam's rate."""
    buffer_size: int = 100_000
    """Transitions to keep."""
    learning_starts: int = 2000
    """Transitions to collect before the first update."""
    replay_batch: int = 128
    """Transitions in an update."""
    gradient_steps: int = 1
    """Updates after each step of the envs."""
    gamma: float = 0.99
    """The discount."""
    target_update_interval: int = 5000
    """Steps, over all envs, between copies to the target network."""
    exploration_fraction: float = 0.3
    """The share of the run over which the chance of a random action falls from 1."""
    exploration_final_eps: float = 0.1
    """What it falls to."""
    double_q: bool = True
    """Choose the target's action by the online network."""

    algorithm_class = MaskedDQN

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole(1, "buffer_size", "replay_batch", "gradient_steps", "target_update_interval")
        self._whole(0, "learning_starts")
        self._within("(0, 1]", "gamma", "exploration_fraction")
        self._within("[0, 1]", "exploration_final_eps")
        self._within("(0, inf)", "learning_rate")

    def algorithm_keywords(self) -> dict[str, Any]:
        shared = self.part(Preset)
        own = {name: value for name, value in self.part(DQNPreset).items() if name not in shared}
        return {"batch_size": own.pop("replay_batch"), "train_freq": 1, **own}


class Task(ABC):
    """A preset's data, with the ways to learn, judge and picture it.

    Attributes:
        problem: What to train on.
        criterion: The key of `validate`'s result that picks the best checkpoint.
        maximise: Whether more of it is better.
        keeps_last: The latest validated checkpoint counts as the best, whatever its score.
        epoch: If set, a checkpoint is also saved after every so many episodes.
        seconds_spent: Training that was done in preparing the task. It counts against the budget.
    """

    problem: Problem[Any, Any]
    criterion: str
    maximise: bool = True
    keeps_last: bool = False
    epoch: int | None = None
    seconds_spent: float = 0.0

    def __init__(self, preset: Any) -> None:
        self.preset = preset

    @abstractmethod
    def policy(self) -> tuple[Any, dict[str, Any]]:
        """Return the policy class and its `policy_kwargs`."""

    @abstractmethod
    def validate(self, model: Any) -> Metrics:
        """Score the model, quickly, on validation data."""

    @abstractmethod
    def test(self, model: Any, data: str | None = None) -> Metrics:
        """Score the model and the baselines on test data, or on the user's `data`."""

    @abstractmethod
    def draw(self, figure: Figure, model: Any) -> None:
        """Picture some of the model's solutions."""

    def store(self, folder: Path) -> None:  # noqa: B027
        """Write whatever data the run folder must carry."""

    def export(self, folder: Path, model: Any) -> None:  # noqa: B027
        """Write the best model in any other form that people use, once training is over."""

    def new_model(self) -> Algorithm:
        """Build the untrained model."""
        policy, policy_kwargs = self.policy()
        preset = self.preset
        return preset.algorithm_class(
            policy,
            self.env(),
            policy_kwargs=policy_kwargs,
            seed=preset.seed,
            device=preset.device,
            **preset.algorithm_keywords(),
        )

    def env(self) -> Any:
        """Build the training env."""
        return make_vec_env(self.problem, self.preset.batch_size)

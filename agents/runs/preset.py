"""The settings that every run has."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, get_args

from seqenvs.checks import one_of, whole_number
from seqenvs.errors import InputError
from seqenvs.problem import Problem

from ..algorithms.base import Algorithm
from ..algorithms.settings import Settings
from ..vec_env import make_vec_env
from .task import Task

LogName = Literal["tensorboard", "wandb"]
Alternatives = Mapping[str, Mapping[str, Any] | str]


@dataclass(frozen=True, kw_only=True)
class Preset(Settings, ABC):
    """The settings of a run. Each field is a flag of `seqenvs train`."""

    data: str | None = None
    """Your own file or folder, in place of generated data."""
    minutes: float | None = None
    """Train for this long, which also drives the schedules."""
    steps: int | None = None
    """Or train for this many steps over all rollouts, which repeats exactly."""
    init: str | None = None
    """Begin from the weights of this run, or of this model in `seqenvs list`."""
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
    log: tuple[LogName, ...] = ()
    """Also log to either or both of these."""

    default_minutes: ClassVar[float] = 1.7
    """With set-up and the final test, about two minutes."""
    algorithm: ClassVar[str]
    algorithm_class: ClassVar[type[Algorithm]]
    alternatives: ClassVar[Alternatives] = {}
    """For each other `--algorithm`, the settings to train with, or a sentence on why it cannot.

    The problem's own settings and `task` must then be in a base class that names no algorithm.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.minutes is not None and self.steps is not None:
            raise InputError("Both minutes and steps are set. A run has one budget: drop either.")
        self._within("(0, inf)", "minutes")
        self._whole(1, "steps", "batch_size", "validations")
        whole_number("threads", 1 if self.threads is None else self.threads, 1, 4096)
        whole_number("seed", self.seed, 0, 2**32 - 1)
        for name in self.log:
            one_of("log", name, get_args(LogName))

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

    def policy_keywords(self) -> dict[str, Any]:
        """Return what the algorithm adds to the task's `policy_kwargs`."""
        return {}

    def env(self, problem: Problem[Any, Any], reward_unit: float) -> Any:
        """Build the env that the algorithm trains on."""
        return make_vec_env(problem, self.batch_size)

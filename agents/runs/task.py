"""What a problem gives the trainer: its data, and the ways to judge and picture a model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seqenvs.errors import notify
from seqenvs.problem import Problem

from ..algorithms.base import Algorithm

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Metrics = dict[str, float | int | str]

HELD_OUT_SEEDS = {"validation": 2**32 + 4321, "test": 2**32 + 1234}
"""Above every seed that a run accepts, so that no training stream meets their instances."""
FEWEST_TO_SPLIT = 20


def split_rows(rows: np.ndarray, test: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """Hold out a tenth to validate, and one to test unless `test` is given.

    They are every tenth row, so that sorted data splits evenly. Too few rows serve for all.
    """
    if len(rows) < FEWEST_TO_SPLIT:
        return {"train": rows, "validation": rows, "test": rows if test is None else test}
    validation, test = rows[8::10], rows[9::10] if test is None else test
    train = np.setdiff1d(rows, np.concatenate([validation, test]))
    return {"train": train, "validation": validation, "test": test}


def warn_of_overlap(count: int, what: str, source: str) -> None:
    """Say so if some of the data to test on was trained on."""
    if count:
        notify(
            source, None, f"the run was trained on {count:,} of these {what}, which flatters it."
        )


class Task(ABC):
    """A preset's data, with the ways to learn, judge and picture it.

    Attributes:
        problem: What to train on.
        criterion: The key of `validate`'s result that picks the best checkpoint.
        maximise: Whether more of it is better.
        keeps_last: The latest validated checkpoint counts as the best, whatever its score.
        epoch: If set, a checkpoint is also saved after every so many episodes.
        seconds_spent: Training that was done in preparing the task. It counts against the budget.
        reward_unit: The size of a good return. PPO and DQN fit values, and count rewards in it.
    """

    problem: Problem[Any, Any]
    criterion: str
    maximise: bool = True
    keeps_last: bool = False
    epoch: int | None = None
    seconds_spent: float = 0.0
    reward_unit: float = 1.0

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
        """Build the model that training begins with."""
        policy, policy_kwargs = self.policy()
        preset = self.preset
        model = preset.algorithm_class(
            policy,
            self.env(),
            policy_kwargs=policy_kwargs | preset.policy_keywords(),
            seed=preset.seed,
            device=preset.device,
            **preset.algorithm_keywords(),
        )
        if preset.init is not None:
            model.set_parameters(preset.init)
        return model

    def saved_model(self, path: Path) -> Algorithm:
        """Read a checkpoint of this run, to train on."""
        return self.preset.algorithm_class.load(path, self.env(), self.preset.device)

    def env(self) -> Any:
        """Build the training env."""
        return self.preset.env(self.problem, self.reward_unit)

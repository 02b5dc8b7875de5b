"""The presets `csg`, `csg2d` and `csg-csgnet`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

from seqenvs.errors import InputError

from ..algorithms.settings import BaselineName, OptimizerName, ScaleName, ScheduleName
from ..runs import Alternatives, Preset, ReinforcePreset
from .task import CSGTask

_BY_LANGUAGE = {
    "csgnet": {"imitation": 0.7, "learning_rate": 5e-4},
    "csgnet2d": {"imitation": 0.2, "learning_rate": 1e-3},
    "plad": {"imitation": 0.2, "learning_rate": 1e-2},
}


@dataclass(frozen=True, kw_only=True)
class ShapePreset(Preset):
    """Programs for generated shapes, or your own."""

    language: Literal["csgnet", "plad", "csgnet2d"] = "csgnet"
    """The language of the programs."""
    max_primitives: int = 3
    """The most that a program may have."""
    reward: Literal["iou", "chamfer"] = "iou"
    """What pays, and what picks among programs and checkpoints. chamfer is for 2D."""
    width: int = 64
    """The size of the hidden layers."""
    validation_shapes: int = 64
    """The most shapes in a validation."""

    validations: int = 4
    batch_size: int = 16

    default_minutes: ClassVar[float] = 0.8

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole(1, "validation_shapes")
        if self.reward == "chamfer" and self.language != "csgnet2d":
            raise InputError("The chamfer distance is between pictures, so use --reward iou in 3D.")

    def task(self, folder: Path | None) -> CSGTask:
        return CSGTask(self, folder)


@dataclass(frozen=True, kw_only=True)
class CSGPreset(ShapePreset, ReinforcePreset):
    """3D programs: imitate generated ones, then REINFORCE on generated shapes or your own."""

    imitation: float | None = None  # type: ignore[assignment]
    """The share of the run that imitates generated programs: 0.7 in csgnet, and else 0.2."""
    imitation_rate: float = 5e-3
    baseline: BaselineName = "leave-one-out"
    advantage_scale: ScaleName = "std"
    learning_rate: float | None = None  # type: ignore[assignment]
    """The highest rate after that: 0.0005 in csgnet, 0.001 in csgnet2d and 0.01 in plad."""
    schedule: ScheduleName = "linear"

    alternatives: ClassVar[Alternatives] = {
        "ppo": {"batch_size": 32, "n_steps": 8},
        "dqn": {
            "dueling": True,
            "gamma": 1.0,
            "reward_scale": 10.0,
            "learning_rate": 3e-3,
            "replay_batch": 16,
            "learning_starts": 100,
            "target_update_interval": 100,
            "buffer_size": 5000,  # A 3D transition takes 110 kB.
        },
    }

    def algorithm_keywords(self) -> dict[str, Any]:
        keywords = super().algorithm_keywords()
        for name, default in _BY_LANGUAGE[self.language].items():
            keywords[name] = default if keywords[name] is None else keywords[name]
        return keywords


@dataclass(frozen=True, kw_only=True)
class CSG2DPreset(CSGPreset):
    """2D programs of up to 13 tokens, paid by chamfer distance."""

    language: Literal["csgnet", "plad", "csgnet2d"] = "csgnet2d"
    max_primitives: int = 7
    reward: Literal["iou", "chamfer"] = "chamfer"
    validation_shapes: int = 200


@dataclass(frozen=True, kw_only=True)
class CSGNetPreset(CSGPreset):
    """CSGNet's REINFORCE after the imitation: a moving baseline, accumulation and SGD."""

    baseline: BaselineName = "moving-average"
    baseline_decay: float = 0.7
    divide_by_length: bool = True
    advantage_scale: ScaleName = "none"
    accumulate: int = 4
    optimizer: OptimizerName = "sgd"
    learning_rate: float | None = 1e-2
    schedule: ScheduleName = "constant"
    max_grad_norm: float | None = 10.0

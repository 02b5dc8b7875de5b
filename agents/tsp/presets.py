"""The presets `tsp` and `tsp-critic`."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from ..algorithms.settings import BaselineName, OptimizerName, ScheduleName
from ..runs import Alternatives, Preset, ReinforcePreset
from .task import TSPTask

DecoderName = Literal["glimpse", "tally"]

# PPO and DQN encode the cities again at every step, so a smaller network gets further.
_SMALL = {"width": 32, "layers": 1, "heads": 2, "decoder": "glimpse", "batch_size": 32}


@dataclass(frozen=True, kw_only=True)
class TourPreset(Preset):
    """A pointer network for TSP."""

    num_cities: int | None = None
    """Cities in an instance: 20, or as many as in --data."""
    dim: int | None = None
    """Coordinates a city: 2, or as many as in --data."""
    layout: Literal["uniform", "clustered", "mixed"] = "uniform"
    """Of generated cities. mixed has even, clustered, narrow and grid-like instances."""
    matrix: bool = False
    """Train on distance matrices (MatrixTSP-v0). Data without coordinates implies it."""
    width: int = 64
    """The size of a city's vector."""
    layers: int = 3
    """Encoder layers."""
    heads: int = 4
    """Attention heads."""
    hidden: int | None = None
    """The size of each MLP; twice the width by default."""
    norm: Literal["layer", "batch", "instance"] = "layer"
    """layer normalises before each block; batch and instance after, as the papers do."""
    distance_bias: bool = True
    """Bias attention and logits by distance."""
    decoder: DecoderName = "glimpse"
    """glimpse is the Attention Model's. tally is faster under reinforce on a CPU."""

    def task(self, folder: Path | None) -> TSPTask:
        return TSPTask(self, folder)


@dataclass(frozen=True, kw_only=True)
class TSPPreset(TourPreset, ReinforcePreset):
    """A pointer network for TSP, with multi-start rollouts, rank advantages and Muon."""

    other_sizes: tuple[int, ...] = ()
    """Batches of these numbers of cities take turns with those of --num-cities."""
    decoder: DecoderName = "tally"
    baseline: BaselineName = "rank"
    rollouts: int | None = 40
    """Episodes on each instance, which take its starts in turn. Unset: one for each start."""
    multi_start: bool = True
    optimizer: OptimizerName = "muon"
    learning_rate: float = 8e-3
    momentum: float = 0.85
    schedule: ScheduleName = "linear"
    warmup: float = 0.02

    alternatives: ClassVar[Alternatives] = {
        "ppo": {**_SMALL, "n_steps": 20, "minibatches": 8, "gae_lambda": 1.0, "ent_coef": 3e-3},
        "dqn": {
            **_SMALL,
            "dueling": True,
            "gamma": 1.0,
            "reward_scale": 60.0,
            "exploration_fraction": 0.2,
            "replay_batch": 64,
            "learning_starts": 500,
            "target_update_interval": 256,
        },
    }


@dataclass(frozen=True, kw_only=True)
class CriticPreset(TSPPreset):
    """Deudon et al.'s training for TSP: one rollout, a learned critic, Adam, exponential decay."""

    decoder: DecoderName = "glimpse"
    baseline: BaselineName = "critic"
    rollouts: int | None = 1
    """Episodes on each instance. With multi_start, a single one begins at a random city."""
    optimizer: OptimizerName = "adam"
    learning_rate: float = 1e-3
    momentum: float = 0.9
    schedule: ScheduleName = "exponential"
    warmup: float = 0.0

"""Training runs: presets, run folders, and the loop between them."""

from .algorithms import DQNPreset, PPOPreset, ReinforcePreset, offered_algorithms, with_algorithm
from .folder import RunFolder
from .preset import Alternatives, Preset
from .seeds import resume_seeds, train_seeds
from .task import Metrics, Task
from .trainer import evaluate, follow, open_run, resume, train

__all__ = [
    "Alternatives",
    "DQNPreset",
    "Metrics",
    "PPOPreset",
    "Preset",
    "ReinforcePreset",
    "RunFolder",
    "Task",
    "evaluate",
    "follow",
    "offered_algorithms",
    "open_run",
    "resume",
    "resume_seeds",
    "train",
    "train_seeds",
    "with_algorithm",
]

"""Load a checkpoint without knowing which algorithm wrote it."""

from pathlib import Path

from seqenvs.checks import one_of

from ..checkpoint import read_checkpoint
from .base import Algorithm
from .dqn import MaskedDQN
from .ppo import MaskedPPO
from .reinforce import Reinforce

_ALGORITHMS: tuple[type[Algorithm], ...] = (Reinforce, MaskedPPO, MaskedDQN)


def load_model(path: Path | str, device: str = "auto") -> Algorithm:
    """Read a checkpoint, a run folder's best or a trained model, whatever its algorithm."""
    known = {algorithm.__name__: algorithm for algorithm in _ALGORITHMS}
    name = one_of(f"The algorithm of {path}", read_checkpoint(path)["algorithm"], known)
    return known[name].load(path, device=device)

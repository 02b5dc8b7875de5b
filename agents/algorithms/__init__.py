"""SB3 algorithms."""

from .base import DivergenceError
from .dqn import MaskedDQN
from .loading import load_model
from .ppo import MaskedPPO
from .reinforce import Reinforce
from .settings import ReinforceSettings

__all__ = [
    "DivergenceError",
    "MaskedDQN",
    "MaskedPPO",
    "Reinforce",
    "ReinforceSettings",
    "load_model",
]

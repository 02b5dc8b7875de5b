"""The protocol that a sequence network follows, its wrapper as an SB3 policy, and a default."""

from .masked import MaskedPolicy
from .network import Network, Observation
from .sequence import SequencePolicy

__all__ = ["MaskedPolicy", "Network", "Observation", "SequencePolicy"]

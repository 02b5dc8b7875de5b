"""Stable-Baselines3 policies and algorithms for the seqenvs environments."""

from . import distributions, search
from .algorithms import DivergenceError, MaskedDQN, MaskedPPO, Reinforce, load_model
from .csg import ProgramPolicy
from .kg import PathPolicy, PGPRPolicy, train_complex, train_transe
from .policies import MaskedPolicy, Network, SequencePolicy
from .text import Mimic, PretrainedPolicy, SeqGAN, TokenPolicy
from .tsp import PointerPolicy
from .vec_env import make_vec_env

__all__ = [
    "DivergenceError",
    "MaskedDQN",
    "MaskedPPO",
    "MaskedPolicy",
    "Mimic",
    "Network",
    "PGPRPolicy",
    "PathPolicy",
    "PointerPolicy",
    "PretrainedPolicy",
    "ProgramPolicy",
    "Reinforce",
    "SeqGAN",
    "SequencePolicy",
    "TokenPolicy",
    "distributions",
    "load_model",
    "make_vec_env",
    "search",
    "train_complex",
    "train_transe",
]

"""Stable-Baselines3 policies and algorithms for the seqenvs environments."""

from . import distributions, search
from .algorithms import DivergenceError, MaskedDQN, MaskedPPO, Reinforce, load_model
from .csg import ProgramPolicy, solve_csg
from .kg import PathPolicy, PGPRPolicy, solve_kg, solve_recommend, train_complex, train_transe
from .policies import MaskedPolicy, Network, SequencePolicy
from .runs import evaluate
from .text import Mimic, PretrainedPolicy, SeqGAN, TokenPolicy, solve_text
from .tsp import PointerPolicy, solve_tsp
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
    "evaluate",
    "load_model",
    "make_vec_env",
    "search",
    "solve_csg",
    "solve_kg",
    "solve_recommend",
    "solve_text",
    "solve_tsp",
    "train_complex",
    "train_transe",
]

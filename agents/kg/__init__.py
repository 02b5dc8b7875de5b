"""Networks, presets and evaluation for walks in a knowledge graph."""

from ..catalog import PRESETS, SOLVERS
from ..shipped import SHIPPED, Shipped
from .embeddings import train_complex, train_transe
from .pgpr import PGPRPolicy
from .policy import PathPolicy
from .presets import KGPreset, PGPRPreset, RecommendDQNPreset, RecommendPreset
from .solve import solve_kg, solve_query, solve_recommend, solve_user

__all__ = [
    "PGPRPolicy",
    "PathPolicy",
    "solve_kg",
    "solve_recommend",
    "train_complex",
    "train_transe",
]

PRESETS.update(
    {
        "kg": KGPreset(),
        "recommend": RecommendPreset(),
        "recommend-pgpr": PGPRPreset(),
        "recommend-dqn": RecommendDQNPreset(),
    }
)
SOLVERS.update(kg=solve_query, recommend=solve_user)
SHIPPED["kg"] = Shipped("seqenvs/KGPath-v0", "mrr")
SHIPPED["recommend"] = Shipped("seqenvs/KGRecommend-v0", "ndcg_at_10")

"""Networks, presets and evaluation for the travelling salesman problem."""

from ..catalog import PRESETS, SOLVERS
from ..shipped import SHIPPED, Shipped
from .policy import PointerPolicy
from .presets import CriticPreset, TSPPreset
from .solve import solve, solve_tsp

__all__ = ["PointerPolicy", "solve_tsp"]

PRESETS.update({"tsp": TSPPreset(), "tsp-critic": CriticPreset()})
SOLVERS["tsp"] = solve
SHIPPED.update(
    {f"tsp{size}": Shipped("seqenvs/TSP-v0", "gap_single") for size in (20, 50, 100)}
    | {"tsp-mixed": Shipped("seqenvs/TSP-v0", "length_single")}
    | {"tsp-matrix": Shipped("seqenvs/MatrixTSP-v0", "length_single")}
)

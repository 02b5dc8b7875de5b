"""Networks, presets and evaluation for constructive solid geometry."""

from ..catalog import PRESETS, SOLVERS
from ..shipped import SHIPPED, Shipped
from .policy import ProgramPolicy
from .presets import CSG2DPreset, CSGNetPreset, CSGPreset
from .solve import solve, solve_csg

__all__ = ["ProgramPolicy", "solve_csg"]

PRESETS.update({"csg": CSGPreset(), "csg2d": CSG2DPreset(), "csg-csgnet": CSGNetPreset()})
SOLVERS["csg"] = solve
SHIPPED["csg"] = Shipped("seqenvs/CSG-v0", "iou_greedy")
SHIPPED["csg2d"] = Shipped("seqenvs/CSG2D-v0", "iou_greedy")

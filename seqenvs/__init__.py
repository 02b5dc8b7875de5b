"""Gymnasium environments for "emit a sequence, get scored" problems.

Importing this package registers the ids. It loads neither torch nor numba.
"""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from seqenvs.errors import FileFormatError, InputError, InputWarning, InvalidActionError
from seqenvs.problem import Problem
from seqenvs.registry import register

__version__ = "1.0.0"
__all__ = [
    "FileFormatError",
    "InputError",
    "InputWarning",
    "InvalidActionError",
    "Problem",
    "register",
]

register("seqenvs/TSP-v0", "seqenvs.tsp:TSP")
register("seqenvs/MatrixTSP-v0", "seqenvs.tsp:MatrixTSP")
register("seqenvs/KGPath-v0", "seqenvs.kg:KGPath")
register("seqenvs/KGRecommend-v0", "seqenvs.kg:KGRecommend")
register("seqenvs/CSG-v0", "seqenvs.csg:CSG")
register("seqenvs/CSG2D-v0", "seqenvs.csg:CSG2D")
register("seqenvs/TokenGen-v0", "seqenvs.text:TokenGen")


def __getattr__(name: str) -> ModuleType:
    """Import a subpackage on first use, so that `seqenvs.tsp.read_cities` just works."""
    if name.isidentifier() and find_spec(f"{__name__}.{name}"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

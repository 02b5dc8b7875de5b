"""Action distributions that fit SB3's `Distribution` interface."""

from .base import ActionDistribution
from .bernoulli import Bernoulli
from .categorical import Categorical, MultiCategorical
from .factory import make_distribution
from .gaussian import DiagGaussian
from .masked import MaskedCategorical

__all__ = [
    "ActionDistribution",
    "Bernoulli",
    "Categorical",
    "DiagGaussian",
    "MaskedCategorical",
    "MultiCategorical",
    "make_distribution",
]

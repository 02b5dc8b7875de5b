"""Choose a distribution from an action space."""

import math

import numpy as np
import torch
from gymnasium import spaces

from seqenvs.errors import InputError

from .base import ActionDistribution
from .bernoulli import Bernoulli
from .categorical import Categorical, MultiCategorical
from .gaussian import DiagGaussian
from .masked import MaskedCategorical


def make_distribution(space: spaces.Space, *, masked: bool = False) -> ActionDistribution:
    """Return the distribution over `space` whose parameters are all 0: uniform, or standard normal.

    Its `from_flat` and `head` make others. As in SB3, the actions of a space with several axes are
    flattened.

    Args:
        space: `Discrete`, `MultiDiscrete`, `MultiBinary`, or a `Box` of floats.
        masked: Make a `MaskedCategorical`, for a `Discrete` space.
    """
    if np.any(getattr(space, "start", 0)):
        raise InputError(f"Actions count from 0, but the space is {space}. Shift it in a wrapper.")
    if isinstance(space, spaces.Discrete):
        return (MaskedCategorical if masked else Categorical)(torch.zeros(int(space.n)))
    if masked:
        raise InputError(f"Only Discrete actions take a mask, not {space}. Leave masked out.")
    if isinstance(space, spaces.MultiDiscrete):
        return MultiCategorical(torch.zeros(int(space.nvec.sum())), space.nvec.ravel().tolist())
    if isinstance(space, spaces.MultiBinary):
        return Bernoulli(torch.zeros(math.prod(space.shape)))
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return DiagGaussian(*torch.zeros(2, math.prod(space.shape)))
    raise InputError(
        f"There is no distribution over {space}. Use Discrete, MultiDiscrete, MultiBinary, or a "
        "Box of floats."
    )

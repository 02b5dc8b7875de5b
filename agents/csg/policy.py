"""One policy for all three CSG languages."""

from typing import Any

from gymnasium import spaces
from torch import Tensor

from seqenvs.checks import whole_number
from seqenvs.errors import InputError

from ..catalog import register_policy
from ..policies import Network, Observation, SequencePolicy
from .chooser import Chooser
from .speller import Speller


class ProgramNetwork(Network):
    """A `Chooser` for a postfix language, or a `Speller` for `plad`.

    Its weights suit any `max_primitives`.

    Args:
        observation_space: That of `CSG-v0` or `CSG2D-v0`, with pooled grids.
        width: The size of the hidden layers.
    """

    fixed_keys = ("action_mask", "target")

    def __init__(self, observation_space: spaces.Dict, width: int = 64) -> None:
        super().__init__()
        boxes: dict[str, Any] = dict(observation_space.spaces)
        if "stack" not in boxes or boxes["stack"].dtype != "float32":
            raise InputError("ProgramPolicy needs CSG-v0 or CSG2D-v0, with observation='pooled'.")
        is_flat, budget = len(boxes["target"].shape) == 2, int(boxes["budget"].high[0]) - 1
        self.language = "plad" if "operators" in boxes else "csgnet2d" if is_flat else "csgnet"
        whole_number("width", width, 2)
        self.inner: Network = (
            Speller(budget, width)
            if self.language == "plad"
            else Chooser(self.language, budget, width)
        )

    def encode(self, observation: Observation) -> Any:
        return self.inner.encode(observation)

    def step(self, cache: Any, memory: Any, observation: Observation) -> tuple[Tensor, Any]:
        return self.inner.step(cache, memory, observation)

    def value(self, cache: Any, memory: Any, observation: Observation) -> Tensor:
        return self.inner.value(cache, memory, observation)


@register_policy
class ProgramPolicy(SequencePolicy):
    """`ProgramNetwork` as an SB3 policy. Its arguments are given as `policy_kwargs`."""

    network_class = ProgramNetwork

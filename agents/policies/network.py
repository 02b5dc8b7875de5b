"""What search and training ask of a network."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from torch import Tensor, nn

if TYPE_CHECKING:
    from seqenvs.problem import Problem

    from ..rollout import Decoding, Played, Trajectory

Observation = dict[str, Tensor]


class Network(nn.Module, ABC):
    """Encode an instance once, then choose its actions one by one. It sees observations only.

    The constructor takes the observation space, then `policy_kwargs`. Rollouts and beams of one
    instance share its cache, so past `encode` every tensor begins `[instances, rollouts]`. Memory
    is None, a tensor or a tuple of tensors, and begins the same way.

    Attributes:
        fixed_keys: The keys whose last axis must be as long as in training. `predict` checks them.
        id_keys: Those whose ids must lie in the range of training. It checks these too.
    """

    fixed_keys: Collection[str] = ()
    id_keys: Collection[str] = ()

    @abstractmethod
    def encode(self, observation: Observation) -> Any:
        """Compute the cache from the keys that stay constant, each `[instances, ...]`."""

    @abstractmethod
    def step(self, cache: Any, memory: Any, observation: Observation) -> tuple[Tensor, Any]:
        """Return logits `[instances, rollouts, actions]` and the memory for the next step.

        `observation` holds the keys that change. Memory is None at the first step. The caller
        applies the action mask.
        """

    def score(self, cache: Any, trajectory: Trajectory) -> Tensor:
        """Return the logits of all steps, `[instances, rollouts, steps, actions]`, in one pass.

        Optional. With it, `Reinforce` samples without autograd and scores afterwards, which is
        faster on long episodes. Without it, `step` is differentiated as it samples.
        """
        raise NotImplementedError

    def play(
        self, cache: Any, problem: Problem[Any, Any], decoding: Decoding, starts: Tensor | None
    ) -> Played | None:
        """Choose whole episodes in one fused pass, or return None to leave it to `step`.

        Optional, for a network that knows this problem's masks. Its actions are then replayed
        through the rules, which give the rewards. `starts` holds any forced first actions.
        """
        return None

    def follow(
        self, cache: Any, problem: Problem[Any, Any], decoding: Decoding, actions: Tensor
    ) -> Played:
        """Return what `play` would have, had it chosen these actions.

        Optional, beside `play`. Without it, a KL term keeps training off the fused pass.
        """
        raise NotImplementedError

    def value(self, cache: Any, memory: Any, observation: Observation) -> Tensor:
        """Estimate the return from here, `[instances, rollouts]`. Only critics need it."""
        raise NotImplementedError(
            f"{type(self).__name__} has no critic. Define value(), or train it with Reinforce and "
            "another baseline."
        )

    def recall(self, cache: Any, observation: Observation) -> Any:
        """Rebuild from an observation the memory that `step` would have been given.

        Networks with memory need it for `predict` and for SB3's own algorithms.
        """
        return None

    def offers(self, method: str) -> bool:
        """Tell whether this network defines an optional method."""
        return getattr(type(self), method) is not getattr(Network, method)

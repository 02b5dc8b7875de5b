"""Wrappers for libraries that look for the action mask in another place."""

from typing import Any

import gymnasium
from gymnasium.spaces import Dict
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv

from seqenvs.errors import InputError

__all__ = ["TianshouMask"]


class TianshouMask(gymnasium.ObservationWrapper[Any, Any, Any], RecordConstructorArgs):
    """Observe `{"mask": the action mask, "obs": the whole observation}`.

    Tianshou's Q-learning policies choose among the actions in `mask`, and give their network `obs`.

    Args:
        env: A single env whose observation is a `Dict` with an `action_mask`.
    """

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        if isinstance(env, VectorEnv):
            raise InputError(
                "TianshouMask was given a vector env, but Tianshou batches single envs itself. "
                "Wrap gymnasium.make(...), and put those in its DummyVectorEnv."
            )
        space = env.observation_space
        if not isinstance(space, Dict) or "action_mask" not in space.spaces:
            found = list(space.spaces) if isinstance(space, Dict) else type(space).__name__
            raise InputError(
                f"TianshouMask needs a Dict observation with an 'action_mask', but found {found}. "
                "Apply it once, before any wrapper that flattens or filters the observation."
            )
        RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self.observation_space = Dict(mask=space["action_mask"], obs=space)

    def observation(self, observation: dict[str, Any]) -> dict[str, Any]:
        return {"mask": observation["action_mask"], "obs": observation}

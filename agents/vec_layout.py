"""Reach into a Gymnasium `VectorEnv`: its wrappers, its sub-envs and the rows that it returns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import (
    AsyncVectorEnv,
    AutoresetMode,
    SyncVectorEnv,
    VectorEnv,
    VectorObservationWrapper,
    VectorWrapper,
)

from seqenvs.arrays import to_numpy
from seqenvs.errors import InputError
from seqenvs.vector import ProblemVectorEnv


def layers(env: VectorEnv) -> Iterator[Any]:
    """Yield each wrapper from the outside in, and then the bare env."""
    yield env
    if isinstance(env, VectorWrapper):
        yield from layers(env.env)


def owner(env: VectorEnv, name: str) -> Any:
    """Return the outermost layer with this attribute, or None. Vector wrappers forward none."""
    return next((layer for layer in layers(env) if hasattr(layer, name)), None)


def autoreset_mode(env: VectorEnv) -> AutoresetMode:
    """Prefer the attribute: on Gymnasium 1.2, envs of one class share their metadata."""
    stated = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    return AutoresetMode(getattr(owner(env, "autoreset_mode"), "autoreset_mode", stated))


def resets_rows(env: VectorEnv) -> bool:
    """Tell whether `options["reset_mask"]` is known to leave the other rows alone.

    A native env may ignore it and reset them all, as CartPole's does. A wrapper with its own
    `reset` may refuse it or clear every row's state. Without shared memory, an async worker would
    reset a second time.
    """
    *wrappers, bare = layers(env)
    stateless = VectorWrapper.reset, VectorObservationWrapper.reset
    return (
        isinstance(bare, SyncVectorEnv | AsyncVectorEnv | ProblemVectorEnv)
        and getattr(bare, "shared_memory", True)
        and all(type(wrapper).reset in stateless for wrapper in wrappers)
    )


def has_sub_envs(env: VectorEnv) -> bool:
    """Tell whether each row is an env of its own."""
    return isinstance(env.unwrapped, SyncVectorEnv | AsyncVectorEnv)


def sub_envs_have(env: Any, name: str) -> bool:
    """Tell whether there are sub-envs, and each has this attribute."""
    return has_sub_envs(env) and all(env.unwrapped.call("has_wrapper_attr", name))


def require(env: VectorEnv, name: str) -> None:
    """Raise unless sub-envs have this attribute. An error in an async worker would end it."""
    if not sub_envs_have(env, name):
        raise AttributeError(f"{env} has no attribute {name!r}.")


def call(env: VectorEnv, rows: Sequence[int], name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
    """Call a method of these sub-envs."""
    require(env, name)
    bare: Any = env.unwrapped
    if isinstance(bare, SyncVectorEnv):
        return [bare.envs[row].get_wrapper_attr(name)(*args, **kwargs) for row in rows]
    if len(set(rows)) != env.num_envs:
        raise InputError(f"An AsyncVectorEnv calls {name} on all its envs, so leave indices out.")
    results = bare.call(name, *args, **kwargs)
    return [results[row] for row in rows]


def split_info(info: Any, count: int) -> list[dict[str, Any]]:
    """Make one dict a row. Beside each key, an optional `_key` tells which rows have it."""
    if isinstance(info, list):  # From the DictInfoToList wrapper.
        return [dict(each) for each in info]
    rows: list[dict[str, Any]] = [{} for _ in range(count)]
    for key, value in info.items():
        if key.startswith("_") and key[1:] in info:
            continue
        if isinstance(value, Mapping):
            value = split_info(value, count)
        elif getattr(value, "shape", ())[:1] == (count,):
            value = np.array(to_numpy(value))
        elif not (isinstance(value, list | tuple) and len(value) == count):
            value = [value] * count
        for row in np.flatnonzero(info.get(f"_{key}", [True] * count)).tolist():
            rows[row][key] = value[row]
    return rows


def row_of(observation: Any, row: int) -> Any:
    """Pick one env's observation out of a batch."""
    if isinstance(observation, Mapping):
        return {key: row_of(part, row) for key, part in observation.items()}
    if isinstance(observation, tuple):
        return tuple(row_of(part, row) for part in observation)
    return observation[row]


def copied(observation: Any) -> Any:
    """Copy an observation into fresh NumPy arrays."""
    if isinstance(observation, Mapping):
        return {key: copied(part) for key, part in observation.items()}
    if isinstance(observation, tuple):
        return tuple(map(copied, observation))
    return np.array(to_numpy(observation))


def are_equal(first: Any, second: Any) -> bool:
    """Compare reset options, which may hold arrays."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(are_equal(first[k], second[k]) for k in first)
    return first is second or np.array_equal(np.array(first, object), np.array(second, object))

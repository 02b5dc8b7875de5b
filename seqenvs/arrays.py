"""Helpers for code that runs on NumPy and on torch. Nothing here imports torch unasked."""

import copy
from typing import Any, TypeAlias, TypeVar

import numpy as np

from seqenvs.errors import InputError

Array: TypeAlias = Any
"""A NumPy array or a torch tensor."""

Rows = TypeVar("Rows", bound=tuple[Any, ...])
"""A `NamedTuple` of arrays that share their first axis."""

Holder = TypeVar("Holder")


def namespace(array: Array) -> Any:
    """Return the array API namespace that `array` belongs to."""
    if isinstance(array, np.ndarray | np.generic):
        return np
    import array_api_compat.torch

    return array_api_compat.torch


def rebuild(rows: Rows, fields: Any) -> Rows:
    """Make a named tuple of the same type as `rows` from an iterable of fields."""
    return type(rows)(*fields)


def take(rows: Rows, index: Any) -> Rows:
    """Gather the same rows of every field."""
    return rebuild(rows, (field[index] for field in rows))


def where(condition: Array, chosen: Array, other: Array) -> Array:
    """Pick whole rows: from `chosen` where `condition` (bool `[batch]`) holds, else `other`."""
    xp = namespace(condition)
    return xp.where(xp.reshape(condition, (-1,) + (1,) * (chosen.ndim - 1)), chosen, other)


def to_numpy(array: Array) -> np.ndarray:
    """Bring an array to the host, without copying where it is there already."""
    return array.detach().cpu().numpy() if hasattr(array, "detach") else np.asarray(array)


def to_device(array: np.ndarray, device: Any) -> Array:
    """Return a tensor on `device`, or the array itself if `device` is None."""
    if device is None:
        return array
    import torch

    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)


def with_arrays_on(holder: Holder, device: Any, *names: str) -> Holder:
    """Return a shallow copy with these NumPy attributes on `device`; by default, all of them."""
    moved = copy.copy(holder)
    for name, value in vars(holder).items():
        if isinstance(value, np.ndarray) and (name in names or not names):
            setattr(moved, name, to_device(value, device))
    return moved


def resolve_device(device: Any) -> Any:
    """Return a `torch.device`. `"auto"` prefers CUDA; a device that is absent is an error."""
    import torch

    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        resolved = torch.device(device)
    except (RuntimeError, TypeError):
        raise InputError(f"device is {device!r}. Use 'cpu', 'cuda', 'cuda:N' or 'auto'.") from None
    if resolved.type == "cuda" and (resolved.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device is {str(device)!r}, but torch sees {torch.cuda.device_count()} CUDA devices. "
            "Use 'cpu', or install a CUDA build of torch on a machine with a GPU."
        )
    if resolved.type not in ("cpu", "cuda", "meta"):
        raise InputError(f"device is {str(device)!r}, but only 'cpu' and 'cuda' are supported.")
    return resolved

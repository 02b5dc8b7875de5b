"""The one way in which numba kernels are declared."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def declare(function: Function) -> Function:
        try:
            compiled = numba.njit(cache=True, error_model="numpy", **options)(function)
        except RuntimeError:  # No writable cache folder: compile in every process instead.
            return cast(Function, numba.njit(error_model="numpy", **options)(function))
        if (cache := getattr(compiled, "_cache", None)) is not None:
            cache.save_overload = partial(_if_there_is_room, cache.save_overload)
        return cast(Function, compiled)

    return declare


def _if_there_is_room(save: Callable[..., None], *arguments: Any) -> None:
    """numba lets a full disk end the program, though the kernel is compiled and ready."""
    with suppress(OSError):
        save(*arguments)


kernel = _compiler()
"""Compile on first use and cache on disk, with exact IEEE arithmetic.

numba checks only the kernel's own file for changes, so keep a kernel and the helpers it calls in
one file.
"""

threaded_kernel = _compiler(nogil=True)
"""The same for a long job, during which the GIL is released."""

lean_kernel = _compiler(_nrt=False, forceinline=True)
"""The same for a hot loop and its helpers, which may make no arrays. The helpers are inlined, and
no references are counted: that is an atomic operation for each array at each call."""

vector_kernel = _compiler(nogil=True, fastmath={"reassoc", "contract", "nsz", "arcp"})
"""The same for long numerical loops: sums may be reordered, and the GIL is released."""

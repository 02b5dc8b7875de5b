"""Refuse at once what cannot fit in memory."""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

from seqenvs.errors import InputError

_SMALL = 1 << 28  # Any machine that runs Python's numerical libraries has this much.


def memory_bytes() -> float:
    """Return the most that this process may use: the machine's, its container's or its own cap."""
    limits = [math.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    if sys.platform != "win32":
        import resource

        if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            limits.append(cap)
    return min(limits)


def require_memory(size: float, what: str, fix: str) -> None:
    """Raise if `what`, of `size` bytes, is more than there is."""
    if size > _SMALL and size > (limit := memory_bytes()):
        raise InputError(
            f"{what} would take {size / 1e9:,.1f} GB of memory, and there are {limit / 1e9:,.1f}. "
            + fix
        )

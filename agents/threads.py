"""Share a numba kernel's work among torch's threads."""

import ctypes
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

_Entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def in_parallel(
    kernel: Callable[..., None],
    split: Sequence[Tensor],
    shared: Sequence[Any],
    most_threads: int,
    summed: Sequence[Tensor] = (),
) -> None:
    """Call `kernel(*split, *shared, *summed)` on NumPy views, dealing `split`'s rows to threads.

    The kernel must release the GIL. `most_threads` says how many the work is worth: each costs
    about 0.1 ms. The kernel may add to `summed`, of which every thread has its own copy.
    """
    arrays, count = [tensor.detach().numpy() for tensor in split], split[0].shape[0]
    rest = [part.detach().numpy() if isinstance(part, Tensor) else part for part in shared]
    totals = [tensor.numpy() for tensor in summed]
    threads = min(torch.get_num_threads(), count, most_threads)
    if threads < 2:
        kernel(*arrays, *rest, *totals)
        return
    sums = [totals, *([np.zeros_like(total) for total in totals] for _ in range(1, threads))]
    bounds = pairwise(count * part // threads for part in range(threads + 1))
    shares = [
        (*(array[low:high] for array in arrays), *rest, *own)
        for (low, high), own in zip(bounds, sums, strict=True)
    ]
    _call_together(kernel, shares)
    for own in sums[1:]:
        for total, part in zip(totals, own, strict=True):
            total += part


def _call_together(kernel: Callable[..., None], shares: list[tuple[Any, ...]]) -> None:
    waiting: deque[tuple[Any, ...]] = deque(shares)
    outcomes: list[BaseException | None] = []

    def work(_: Any = None) -> None:
        while True:
            try:
                share = waiting.popleft()
            except IndexError:
                return
            try:
                kernel(*share)
                outcomes.append(None)
            except BaseException as error:  # ctypes would drop it.
                outcomes.append(error)

    if (parallel := _openmp_parallel()) is not None:
        parallel(_Entry(work), None, torch.get_num_threads(), 0)
    else:
        with ThreadPoolExecutor(len(shares) - 1) as pool:
            for _ in shares[1:]:
                pool.submit(work)
            work()
    for outcome in outcomes:
        if outcome is not None:
            raise outcome
    if len(outcomes) < len(shares):  # Ctrl-C fell between the two `try`s.
        raise KeyboardInterrupt


@cache
def _openmp_parallel() -> Any:
    """Return the call that starts torch's own OpenMP team, where that is GNU's.

    Those threads spin for a while after each torch operation, so others would fight them for cores.
    """
    try:
        parallel = ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD).GOMP_parallel
    except (OSError, AttributeError):
        return None
    parallel.argtypes = _Entry, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint
    parallel.restype = None
    return parallel

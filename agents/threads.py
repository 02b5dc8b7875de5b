"""Share a numba kernel's work among torch's number of threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import torch


def in_parallel(job: Callable[[slice], object], count: int, most_threads: int) -> None:
    """Call `job` on slices that together cover `range(count)`. It must release the GIL.

    `most_threads` says how many the work is worth: starting one costs about 0.1 ms.
    """
    threads = max(1, min(torch.get_num_threads(), count, most_threads))
    bounds = pairwise(count * part // threads for part in range(threads + 1))
    own, *others = (slice(low, high) for low, high in bounds)
    if not others:
        job(own)
        return
    with ThreadPoolExecutor(len(others)) as pool:
        pending = [pool.submit(job, share) for share in others]
        job(own)
        for each in pending:
            each.result()

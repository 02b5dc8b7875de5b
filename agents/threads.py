"""Share a numba kernel's work among torch's number of threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor


def in_parallel(
    kernel: Callable[..., None], split: Sequence[Tensor], shared: Sequence[Any], most_threads: int
) -> None:
    """Call `kernel(*split, *shared)` on NumPy views, with the rows of `split` dealt to threads.

    The kernel must release the GIL. `most_threads` says how many the work is worth: starting one
    costs about 0.1 ms.
    """
    arrays, count = [tensor.detach().numpy() for tensor in split], split[0].shape[0]
    rest = [part.detach().numpy() if isinstance(part, Tensor) else part for part in shared]
    threads = min(torch.get_num_threads(), count, most_threads)
    if threads < 2:
        kernel(*arrays, *rest)
        return
    bounds = pairwise(count * part // threads for part in range(threads + 1))
    own, *others = ([array[low:high] for array in arrays] for low, high in bounds)
    with ThreadPoolExecutor(len(others)) as pool:
        pending = [pool.submit(kernel, *share, *rest) for share in others]
        kernel(*own, *rest)
        for each in pending:
            each.result()

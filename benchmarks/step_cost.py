"""The time of each id's default step, as times that of copying its observation.

    OMP_NUM_THREADS=1 python -m benchmarks.step_cost

A step hands out new arrays, so the quicker of two ways to copy is its floor. The batch is 1,024, or
256 for CSG. Actions are uniform over those allowed, and steps are averaged over whole episodes,
with their resets and rewards. The last line for each id says where the time goes.
"""

import argparse
from collections.abc import Callable

import gymnasium
import numpy as np

from benchmarks import timing
from benchmarks.replay import Replay, size_of
from seqenvs.jit import lean_kernel
from seqenvs.registry import registered_ids

COPIES = 10


@lean_kernel
def _copy_bytes(source: np.ndarray, target: np.ndarray) -> None:
    for at in range(len(source)):
        target[at] = source[at]


def loop_copy(array: np.ndarray) -> np.ndarray:
    """Copy without `memcpy`, which would sometimes flatter the step.

    On some AMD processors it is ten times slower when the target lies 16 bytes past the source,
    modulo the page size, as neighbouring blocks of 1,024 rows do.
    """
    copied = np.empty(array.shape, array.dtype)
    _copy_bytes(np.frombuffer(array, np.uint8), np.frombuffer(copied, np.uint8))
    return copied


def measure(id: str, args: argparse.Namespace) -> None:
    batch = 256 if "CSG" in id else 1024
    envs = gymnasium.make_vec(id, batch)
    replay = Replay(envs, 3 * (envs.problem.horizon + 1))

    def copying(copy: Callable[[np.ndarray], np.ndarray]) -> timing.Job:
        def work() -> None:
            for _ in range(COPIES):
                _held = {key: copy(value) for key, value in replay.observation.items()}

        return timing.timed(work, COPIES)

    copies = {"NumPy's copy": copying(np.ndarray.copy), "a loop's copy": copying(loop_copy)}
    title = f"{id}, batch {batch}, observations of {size_of(replay.observation) / 1e3:,.0f} kB"
    timing.compare(title, "a second", {"step": replay.job}, copies, args)
    print("  " + ", ".join(f"{phase} {share:.0%}" for phase, share in replay.shares().items()))


def main() -> None:
    parser = timing.parser(__doc__, seconds=0.05, rounds=7)
    parser.add_argument("--ids", nargs="+", default=registered_ids(), choices=registered_ids())
    args = parser.parse_args()
    print(timing.processor())
    for id in args.ids:
        measure(id, args)


if __name__ == "__main__":
    main()

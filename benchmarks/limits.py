"""How long it takes to refuse input past each limit, with half a GiB of memory to spare.

The cases are those of the tests. Each is tried twice, and the second is timed, so that importing a
library does not count.
"""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.timing import processor
from seqenvs import InputError
from tests.limits import CASES, memory_cap


def seconds(case: str) -> float:
    """Time one refusal."""
    with tempfile.TemporaryDirectory() as folder:
        attempt = CASES[case][0](Path(folder))
        for _ in range(2):
            began = time.perf_counter()
            with memory_cap(), suppress(InputError):
                attempt()
                raise SystemExit(f"{case} was accepted.")
        return time.perf_counter() - began


def main() -> None:
    print(processor())
    for spent, case in sorted((seconds(case), case) for case in CASES):
        print(f"{spent:7.3f} s  {case}")


if __name__ == "__main__":
    main()

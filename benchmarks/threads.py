"""Training speed of each main preset on two threads, as times its speed on one.

Each contender trains a new model on the preset's generated data for the same number of steps, which
passes through all of the preset's phases.
"""

import time
from dataclasses import replace
from typing import Any

import torch

from benchmarks import timing
from seqenvs.agents.allocator import keep_freed_memory
from seqenvs.agents.catalog import PRESETS

RUNS: dict[str, dict[str, Any]] = {
    "tsp": {"steps": 3_000_000},
    "kg": {"steps": 300_000},
    "recommend": {"steps": 300_000},
    "csg": {"steps": 2500},
    "csg2d": {"steps": 15_000},
    "text": {
        "steps": 10**9,
        "epochs": 2,
        "fewest_updates": 0,
        "discriminator_warmup": 20,
        "rounds": 10,
    },
}


def job(task: Any, threads: int) -> timing.Job:
    def train() -> tuple[float, float]:
        torch.set_num_threads(threads)
        model, began = task.new_model(), time.perf_counter()
        model.learn(task.preset.steps, log_interval=None)
        return model.num_timesteps, time.perf_counter() - began

    return train


def main() -> None:
    parser = timing.parser(__doc__, seconds=0.1, rounds=3)
    parser.add_argument("--presets", nargs="+", default=list(RUNS), choices=list(RUNS))
    args = parser.parse_args()
    torch.set_flush_denormal(True)
    keep_freed_memory()
    print(timing.processor())
    for name in args.presets:
        task = replace(PRESETS[name], device="cpu", **RUNS[name]).task(None)
        one, two = {"one thread": job(task, 1)}, {"two threads": job(task, 2)}
        timing.compare(name, "steps/s", one, two, args)


if __name__ == "__main__":
    main()

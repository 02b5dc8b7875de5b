"""Resident memory over ten million steps of each env, in random play with same-step resets."""

import argparse
import resource
from pathlib import Path

import gymnasium
import numpy as np

from seqenvs.registry import registered_ids

BATCH = 250


def resident() -> float:
    """Return the process's resident megabytes, on Linux."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def play(id: str, steps: int) -> list[float]:
    """Return the memory after each tenth of the steps."""
    envs, dice = gymnasium.make_vec(id, BATCH, autoreset_mode="same-step"), np.random.default_rng(0)
    observation, _ = envs.reset(seed=0)
    noise = dice.integers(1, 256, (16, *observation["action_mask"].shape), np.uint8)
    sizes = []
    for _ in range(10):
        for turn in dice.integers(16, size=steps // BATCH // 10):
            observation, *_ = envs.step((noise[turn] * observation["action_mask"]).argmax(1))
        sizes.append(resident())
    return sizes


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--steps", type=int, default=10_000_000)
    steps = flags.parse_args().steps
    for id in registered_ids():
        first, *_, last = play(id, steps)
        print(f"{id:24}{first:7.1f} MB after a tenth, {last - first:+.1f} MB since", flush=True)


if __name__ == "__main__":
    main()

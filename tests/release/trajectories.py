"""Seeded episodes of every id, in a form that JSON holds and any machine repeats."""

import itertools
import zlib
from pathlib import Path

import gymnasium
import numpy as np

import seqenvs  # noqa: F401

FILE = Path(__file__).with_name("trajectories.json")

CASES = {
    "TSP-v0": {},
    "TSP-v0 sparse, clustered, 3-D": {
        "num_cities": 6,
        "dim": 3,
        "reward": "sparse",
        "layout": "clustered",
    },
    "TSP-v0 mixed": {"num_cities": 6, "layout": "mixed"},
    "TSP-v0 on a finite set": {"instances": (np.arange(40.0) ** 2 % 17).reshape(5, 4, 2)},
    "MatrixTSP-v0": {},
    "KGPath-v0": {},
    "KGPath-v0 pruned, on test": {"split": "test", "max_actions": 4, "hops": 2},
    "KGRecommend-v0": {},
    "KGRecommend-v0 on valid": {"split": "valid", "mask_known": True, "state_history": 3},
    "CSG-v0": {},
    "CSG-v0 plad": {"language": "plad", "reward": "dense", "max_primitives": 2},
    "CSG2D-v0": {},
    "CSG2D-v0 chamfer": {"metric": "chamfer", "observation": "packed", "max_primitives": 3},
    "TokenGen-v0": {},
    "TokenGen-v0 with prompts": {"prompts": ["the cat", "a"], "max_length": 4},
}
"""The keywords of each case, whose name begins with its id."""


def play(case):
    """Play episodes within the mask, and a last one that breaks it. Random play seldom pays."""
    env = gymnasium.make(f"seqenvs/{case.split()[0]}", **CASES[case])
    boxes = env.observation_space.items()
    spaces = {key: f"{b.dtype} {b.shape} {b.low.min():g} to {b.high.max():g}" for key, b in boxes}
    turns, count = itertools.count(), 3 if "TSP" in case else 20 if "CSG" in case else 40
    env.reset(seed=2024)
    episodes = [_episode(env, turns, breaks=number == count - 1) for number in range(count)]
    return {"spaces": spaces, "instances": env.unwrapped.num_instances, "episodes": episodes}


def _episode(env, turns, breaks):
    """Return the actions, the rewards, and a digest of all that was observed."""
    seen, actions, rewards, done = [env.reset()[0]], [], [], False
    while not done:
        mask = seen[-1]["action_mask"]
        choices = np.flatnonzero(~mask if breaks and actions and not mask.all() else mask)
        actions.append(int(choices[zlib.crc32(b"%d" % next(turns)) % len(choices)]))
        observation, reward, done, _, _ = env.step(actions[-1])
        seen.append(observation)
        rewards.append(round(reward, 8))
    return [actions, rewards, *_digest(value for each in seen for value in each.values())]


def _digest(arrays):
    """Return a checksum of the whole numbers, and a weighted mean of the floats."""
    checksum, total = 0, 0.0
    for value in arrays:
        if value.dtype.kind == "f":
            total += np.average(value.ravel(), weights=2 + np.sin(np.arange(value.size)))
        else:
            checksum = zlib.crc32(value.astype("<i4").tobytes(), checksum)
    return checksum, round(float(total), 8)

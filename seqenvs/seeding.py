"""Counter-based randomness: an instance is a pure function of (seed, episode number).

So seeds agree across devices and batch sizes, and a resumed run continues where it stopped. The
hash is SplitMix64's finaliser (Steele, Lea and Flood, 2014). Its output is part of every `-v0`.
"""

import math
from typing import Any

import numpy as np

from seqenvs.jit import kernel
from seqenvs.problem import Instances, Problem

__all__ = ["instance_range", "uniform"]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ONE = np.uint64(1)


@kernel
def _hash(key: Any, counter: Any) -> Any:
    bits = key + (counter + _ONE) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def episode_keys(seeds: np.ndarray, episodes: np.ndarray) -> np.ndarray:
    """Hash uint64 seeds and episode numbers, row by row, into uint64 keys."""
    keys = np.empty(len(seeds), np.uint64)
    for row in range(len(seeds)):
        keys[row] = _hash(_hash(seeds[row], np.uint64(0)), episodes[row])
    return keys


@kernel
def _uniform(keys: np.ndarray, count: int, stream: int) -> np.ndarray:
    numbers = np.empty((len(keys), count), np.float32)
    for row in range(len(keys)):
        key = _hash(keys[row], np.uint64(stream))
        for column in range(count):
            top_bits = np.int32(_hash(key, np.uint64(column)) >> np.uint64(40))
            numbers[row, column] = np.float32(top_bits) * np.float32(2.0**-24)
    return numbers


def uniform(keys: np.ndarray, shape: tuple[int, ...] = (), stream: int = 0) -> np.ndarray:
    """Draw float32 `[len(keys), *shape]` from [0, 1), each row from its own uint64 key.

    The same keys give the same numbers; pass another `stream` for independent ones.
    """
    return _uniform(keys, math.prod(shape), stream).reshape(len(keys), *shape)


@kernel
def shuffled(seeds: np.ndarray, episodes: np.ndarray, size: int) -> np.ndarray:
    """Look episodes up in a fresh permutation of `range(size)` for each pass over it.

    A Feistel network permutes a power of four without storing anything, and repeating it until
    the result is in range restricts it to `size` (Black and Rogaway, 2002).
    """
    count, half = np.uint64(size), _ONE
    while _ONE << (half + half) < count:
        half += _ONE
    low_bits = (_ONE << half) - _ONE
    indices = np.empty(len(seeds), np.int64)
    for row in range(len(seeds)):
        key = _hash(_hash(seeds[row], _ONE), episodes[row] // count)
        # Tiny networks favour some permutations; a random rotation makes each position uniform.
        index = (episodes[row] % count + key % count) % count
        while True:
            left, right = index >> half, index & low_bits
            for turn in range(4):
                left, right = right, left ^ (_hash(_hash(key, np.uint64(turn)), right) & low_bits)
            index = (left << half) | right
            if index < count:
                break
        indices[row] = index
    return indices


def draw_instances(
    problem: Problem[Instances, Any],
    seeds: np.ndarray,
    episodes: np.ndarray,
    picks: np.ndarray | None = None,
) -> Instances:
    """Make the instance of each (seed, episode number), both uint64 `[rows]`.

    A finite set is visited in shuffled passes, except where `picks` (int64) is not negative.
    """
    keys = episode_keys(seeds, episodes)
    if problem.num_instances is None:
        return problem.generate(keys)
    indices = shuffled(seeds, episodes, problem.num_instances)
    return problem.select(indices if picks is None else np.where(picks < 0, indices, picks), keys)


def episode_range(seed: int, first: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the uint64 seeds and numbers of one env's episodes from `first` on."""
    return np.full(count, seed % 2**64, np.uint64), np.arange(first, first + count, dtype=np.uint64)


def instance_range(
    problem: Problem[Instances, Any], seed: int, first: int, count: int
) -> Instances:
    """Make the instances that a single env with this seed plays from episode `first` on.

    Those of a finite set come shuffled, as in the env.
    """
    return draw_instances(problem, *episode_range(seed, first, count))


def listed_instances(problem: Problem[Instances, Any], indices: np.ndarray) -> Instances:
    """Make these rows of a finite set, the same at every call."""
    indices = np.asarray(indices, np.int64)
    numbers = indices.astype(np.uint64)
    return problem.select(indices, episode_keys(np.zeros_like(numbers), numbers))

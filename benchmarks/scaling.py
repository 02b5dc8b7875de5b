"""How a default step's time and memory grow at ten times a problem's size, batch, or both.

    OMP_NUM_THREADS=1 python -m benchmarks.scaling

Each line gives a setting as times the usual one: the bytes of an observation, which a step must
write; the time of a step, averaged over whole episodes of random allowed actions; and the peak of
memory from making the env on, without the problem's own data. Time is the processor's.
"""

import argparse
import time
import tracemalloc
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks import timing
from benchmarks.replay import Replay, size_of
from seqenvs import InputWarning, Problem
from seqenvs.csg.language import MAX_PRIMITIVES
from seqenvs.kg.building import build_interaction_data, build_triple_data
from seqenvs.registry import make_problem
from seqenvs.vector import ProblemVectorEnv

SCALES = ((1, 1), (10, 1), (1, 10), (10, 10))
DEGREE = 8


class Case(NamedTuple):
    """What is scaled, its usual size and batch, and the keywords that give a size."""

    unit: str
    size: int
    batch: int
    keywords: Callable[[int], dict[str, Any]]


def pairs(count: int) -> list[list[int]]:
    return np.random.default_rng(0).integers(count, size=(DEGREE * count, 2)).tolist()


def triples(entities: int) -> dict[str, Any]:
    named = [(f"e{head}", f"r{(head + tail) % 10}", f"e{tail}") for head, tail in pairs(entities)]
    return {"graph": build_triple_data(named), "max_actions": 3 * DEGREE}


def purchases(users: int) -> dict[str, Any]:
    bought = [(f"u{user}", f"i{item}", None) for user, item in pairs(users)]
    facts = [(f"i{item}", "brand", f"b{item // DEGREE}") for item in range(users)]
    return {"graph": build_interaction_data(bought, facts), "max_actions": 2 * DEGREE}


CASES = {
    "TSP-v0": Case("cities", 50, 256, lambda size: {"num_cities": size}),
    "MatrixTSP-v0": Case("cities", 20, 32, lambda size: {"num_cities": size}),
    "KGPath-v0": Case("entities", 2000, 1024, triples),
    "KGRecommend-v0": Case("users", 2000, 1024, purchases),
    "CSG-v0": Case("primitives", 3, 32, lambda size: {"max_primitives": size}),
    "CSG2D-v0": Case("primitives", MAX_PRIMITIVES // 10, 64, lambda size: {"max_primitives": size}),
    "TokenGen-v0": Case("tokens", 12, 256, lambda size: {"max_length": size}),
}


def measure(problem: Problem[Any, Any], batch: int, args: argparse.Namespace) -> np.ndarray:
    """Return the bytes of an observation, the least seconds of a step, and the peak of bytes."""
    steps = problem.horizon + 1
    replay, times = Replay(ProblemVectorEnv(problem, batch), steps), []
    while len(times) < args.rounds or sum(times) < args.seconds:
        replay.rewind()
        began = time.process_time()
        replay.play()
        times.append(time.process_time() - began)
    tracemalloc.start()
    replay.envs = ProblemVectorEnv(problem, batch)
    replay.rewind()
    replay.play()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return np.array([size_of(replay.observation), min(times) / steps, peak])


def main() -> None:
    parser = timing.parser(__doc__, seconds=0.2, rounds=3)
    parser.add_argument("--ids", nargs="+", default=list(CASES), choices=list(CASES))
    args = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    print(timing.processor())
    for id in args.ids:
        case = CASES[id]
        problems = {
            scale: make_problem(f"seqenvs/{id}", **case.keywords(scale * case.size))
            for scale in (1, 10)
        }
        usual, *others = (measure(problems[size], rows * case.batch, args) for size, rows in SCALES)
        print(
            f"{id}, {case.size:,} {case.unit}, batch {case.batch}: observations of "
            f"{usual[0] / 1e3:,.0f} kB, {usual[1] * 1e6:,.0f} µs a step, {usual[2] / 1e6:.1f} MB"
        )
        for (size, rows), figures in zip(SCALES[1:], others, strict=True):
            observation, seconds, memory = figures / usual
            print(
                f"  size x{size:<3}batch x{rows:<3} observation x{observation:<8.1f}"
                f"time x{seconds:<8.1f}memory x{memory:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()

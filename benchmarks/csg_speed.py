"""The CSG executor and env on one thread, beside dense NumPy; and the search's time a shape.

    OMP_NUM_THREADS=1 python -m benchmarks.csg_speed [--silhouettes cad_silhouettes.npz]

Programs are 256 random chains of 7 tokens, each scored against its own target. The envs generate
their targets and play random chains of three primitives; autoreset steps are timed, not counted.
"""

import multiprocessing
import resource
import sys
import time
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from benchmarks import csg_dense, timing
from seqenvs.arrays import to_device
from seqenvs.csg import CSG, executor
from seqenvs.csg.baselines import USUAL_ROUNDS, Search
from seqenvs.csg.language import FIRST_PRIMITIVE, unpack
from seqenvs.csg.reading import read_shapes
from seqenvs.csg.standard import standard_code

BATCH = 256
random = np.random.default_rng(0)


def chains(name: str, primitives: int) -> np.ndarray:
    code = FIRST_PRIMITIVE + random.integers(
        len(executor.get_language(name).places), size=(BATCH, 2 * primitives - 1)
    )
    code[:, 2::2] = random.choice([1, 1, 2, 3, 3], (BATCH, primitives - 1))
    return code.astype(np.int32)


def programs(name: str, args: Any) -> None:
    language, code, index = executor.get_language(name), chains(name, 4), np.arange(BATCH)
    words = executor.top_words(language, chains(name, 1))[:, 0]
    sizes, targets, grids = (
        executor.volumes(words),
        unpack(words, language.shape),
        csg_dense.bank(name),
    )
    actions = [language.actions(row)[:-1] for row in code]

    def dense() -> list[float]:
        return [
            csg_dense.iou(csg_dense.run(grids, a), t) for a, t in zip(actions, targets, strict=True)
        ]

    def packed() -> np.ndarray:
        return executor.ious(language, code, words, sizes, index)

    assert dense() == packed().tolist()
    peer, ours = (
        {"dense NumPy": timing.timed(dense, BATCH)},
        {"seqenvs": timing.timed(packed, BATCH)},
    )
    timing.compare(f"Programs with IoU, {name}", "programs/s", peer, ours, args)


def episodes(envs: Any) -> timing.Job:
    language = executor.get_language("csgnet")
    actions = np.array([language.actions(row) for row in chains("csgnet", 3)]).T.copy()
    actions = to_device(actions, getattr(envs, "device", None))
    envs.reset(seed=0)

    def play() -> None:
        for action in actions:
            terminated = envs.step(action)[2]
        assert terminated.all()
        envs.step(actions[0])

    return timing.timed(play, actions.shape[0] * BATCH)


def memory() -> None:
    play = episodes(gymnasium.make_vec("seqenvs/CSG-v0", BATCH))
    for _ in range(50):
        play()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    print(f"Peak memory of a process that steps {BATCH} envs: {peak / 1e6:.0f} MB", flush=True)


def search(name: str, words: np.ndarray, primitives: int) -> None:
    language, is_flat = executor.get_language(name), name == "csgnet2d"
    Search(language, words[0], is_flat).best(primitives)
    began, scores = time.perf_counter(), []
    for target in words:
        searching = Search(language, target, is_flat)
        scores.append(searching.scores(searching.best(primitives, USUAL_ROUNDS[name])[None])[0])
    each, metric = (time.perf_counter() - began) / len(words), "chamfer" if is_flat else "IoU"
    print(
        f"Search, {name}, {len(words):,} shapes: {metric} {abs(np.mean(scores)):.4f}, "
        f"{1000 * each:.1f} ms a shape"
    )


def main() -> None:
    parser = timing.parser(__doc__, seconds=0.5, rounds=5)
    parser.add_argument(
        "--silhouettes", help="CSGNet's CAD set; its first 500 test images are searched"
    )
    timing.device_flag(parser, None)
    args = parser.parse_args()
    print(timing.processor(args.device))
    process = multiprocessing.get_context("spawn").Process(target=memory)
    process.start()
    process.join()
    for name in ("csgnet", "csgnet2d"):
        programs(name, args)
    peer = {
        "dense, SyncVectorEnv": episodes(
            gymnasium.vector.SyncVectorEnv([csg_dense.DenseCSG] * BATCH)
        )
    }
    tuned = gymnasium.vector.SyncVectorEnv([lambda: csg_dense.DenseCSG(tuned=True)] * BATCH)
    make = partial(gymnasium.make_vec, "seqenvs/CSG-v0", BATCH, device=args.device)
    ours = {
        "dense, with tuned pooling": episodes(tuned),
        "seqenvs": episodes(make()),
        "seqenvs, copy=False": episodes(make(copy=False)),
    }
    timing.compare(f"CSG-v0, batch {BATCH}", "steps/s", peer, ours, args)
    search("csgnet", CSG().results(standard_code("short")).words, 3)
    if args.silhouettes:
        shapes = read_shapes(args.silhouettes, executor.get_language("csgnet2d"))
        search("csgnet2d", shapes.words[shapes.is_test][:500], 7)


if __name__ == "__main__":
    main()

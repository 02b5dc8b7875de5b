"""Steps a second of the knowledge-graph envs, against envs that work as the papers' do.

    OMP_NUM_THREADS=1 python -m benchmarks.kg_steps --umls FOLDER --movielens FOLDER

Actions are uniform over those allowed, and choosing them is not timed. Our envs are stepped through
`gymnasium.make_vec` with its defaults; their autoreset steps are timed, but not counted.
"""

import time
import warnings
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from benchmarks import timing
from benchmarks.kg_baselines import MinervaStyle, PgprStyle
from seqenvs import InputWarning
from seqenvs.arrays import to_device, to_numpy
from seqenvs.jit import kernel
from seqenvs.kg.embeddings import load_embeddings
from seqenvs.kg.loading import load_interactions, load_triples

BATCH = 512

random = np.random.default_rng(0)


@kernel
def _pick(mask: np.ndarray, draws: np.ndarray) -> np.ndarray:
    actions = np.zeros(len(mask), np.int64)
    for row in range(len(mask)):
        skip = int(draws[row] * mask[row].sum())
        while skip or not mask[row, actions[row]]:
            skip -= mask[row, actions[row]]
            actions[row] += 1
    return actions


def choose(mask: np.ndarray) -> np.ndarray:
    """Draw an allowed action for each row."""
    return _pick(mask, random.random(len(mask)))


def ours(env_id: str, **keywords: Any) -> timing.Job:
    envs: Any = gymnasium.make_vec(env_id, num_envs=BATCH, **keywords)
    observation, _ = envs.reset(seed=0)

    def play() -> tuple[float, float]:
        nonlocal observation
        spent = 0.0
        for _ in range(envs.problem.horizon + 1):
            actions = to_device(choose(to_numpy(observation["action_mask"])), envs.device)
            began = time.perf_counter()
            observation = envs.step(actions)[0]
            timing.wait_for_device()
            spent += time.perf_counter() - began
        return envs.problem.horizon * BATCH, spent

    return play


def theirs(env: MinervaStyle | PgprStyle) -> tuple[float, float]:
    began = time.perf_counter()
    env.reset(random, BATCH)
    spent = time.perf_counter() - began
    for _ in range(env.hops):
        actions = choose(env.mask())
        began = time.perf_counter()
        env.step(actions)
        spent += time.perf_counter() - began
    return env.hops * BATCH, spent


def main() -> None:
    parser = timing.parser(__doc__, seconds=0.5, rounds=7)
    parser.add_argument("--umls", help="the folder of UMLS, or 'umls' to download it")
    parser.add_argument("--movielens", help="the folder of RecBole's ml-100k.inter, .kg and .link")
    timing.device_flag(parser, None)
    args = parser.parse_args()
    if not (args.umls or args.movielens):
        parser.error("give --umls, --movielens or both")
    warnings.simplefilter("ignore", InputWarning)
    if args.umls:
        triples = load_triples(args.umls)
        peer = {"MINERVA-style": partial(theirs, MinervaStyle(triples, hops=2))}
        contenders = {
            "MINERVA-style, tuned": partial(theirs, MinervaStyle(triples, hops=2, tuned=True)),
            "KGPath": ours("seqenvs/KGPath-v0", device=args.device, graph=triples, hops=2),
            "KGPath, 200 slots": ours(
                "seqenvs/KGPath-v0", device=args.device, graph=triples, hops=2, max_actions=199
            ),
        }
        timing.compare(f"UMLS, 2 hops, batch {BATCH}", "steps/s", peer, contenders, args)
    if args.movielens:
        data = load_interactions(args.movielens).merged
        # Speed does not depend on what the vectors have learnt. PGPR's have 100 dimensions.
        arrays = [
            random.normal(size=(rows, 100)) for rows in (data.num_entities, len(data.relations))
        ]
        vectors = load_embeddings(arrays, data)
        recommend = partial(ours, "seqenvs/KGRecommend-v0", graph=data, device=args.device)
        peer = {"PGPR-style": partial(theirs, PgprStyle(data, vectors))}
        contenders = {
            "KGRecommend, embedding": recommend(reward="embedding", embeddings=vectors),
            "KGRecommend, held-out": recommend(),
        }
        timing.compare(f"MovieLens-100k, batch {BATCH}", "steps/s", peer, contenders, args)


if __name__ == "__main__":
    main()

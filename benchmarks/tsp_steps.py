"""Steps a second of TSP-v0 on one thread, beside RL4CO and a plain env in SyncVectorEnv.

    .venv-peers/bin/python -m benchmarks.tsp_steps [--peer jumanji]

Every contender makes new instances, plays the same random tours and measures them. Our autoreset
step is timed, but not counted. RL4CO checks each tour by default, as we check each action; the
"unchecked" row turns that off and runs in torch's inference mode. With --device, both make their
instances on the host and step on the device. `tsp_jumanji.py` describes the other peer.
"""

import argparse
import math
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from rl4co.envs import TSPEnv

from benchmarks import timing
from seqenvs.arrays import to_device


class PlainTSP(gymnasium.Env):
    """TSP as one would first write it."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.action_space = spaces.Discrete(size)
        self.observation_space = spaces.Dict(
            action_mask=spaces.Box(0, 1, (size,), bool),
            coords=spaces.Box(0, 1, (size, 2), np.float32),
            current=spaces.Box(-1, size - 1, (1,), np.int32),
            first=spaces.Box(-1, size - 1, (1,), np.int32),
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.coords = self.np_random.random((self.size, 2), np.float32)
        self.points, self.mask, self.tour = self.coords.tolist(), np.ones(self.size, bool), []
        return self._observe(-1, -1), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict]:
        tour, points = self.tour, self.points
        leg = math.dist(points[tour[-1]], points[action]) if tour else 0.0
        tour.append(action)
        self.mask[action] = False
        done = len(tour) == self.size
        leg += math.dist(points[action], points[tour[0]]) if done else 0.0
        return self._observe(tour[0], action), -leg, done, False, {}

    def _observe(self, first: int, current: int) -> dict[str, Any]:
        return {
            "action_mask": self.mask,
            "coords": self.coords,
            "current": [current],
            "first": [first],
        }


def gymnasium_job(envs: gymnasium.vector.VectorEnv, tours: np.ndarray) -> timing.Job:
    envs.reset(seed=0)
    actions = [*np.ascontiguousarray(tours.T), tours[:, 0].copy()]
    actions = [to_device(action, getattr(envs, "device", None)) for action in actions]

    def play() -> None:
        for action in actions:
            _held = envs.step(action)  # As in a real loop, a result lives until the next is made.

    return timing.timed(play, tours.size)


def rl4co_job(tours: np.ndarray, tuned: bool, device: str | None) -> timing.Job:
    batch, size = tours.shape
    env = TSPEnv(generator_params={"num_loc": size}, check_solution=not tuned)
    env, actions = env.to(device or "cpu"), torch.from_numpy(tours).to(device)
    steps = actions.T.contiguous().unbind()

    def play() -> None:
        with torch.inference_mode(tuned):
            state = (
                env.reset(env.generator(batch).to(device))
                if device
                else env.reset(batch_size=[batch])
            )
            for action in steps:
                state.set("action", action)
                state = env.step(state)["next"]
            env.get_reward(state, actions)

    return timing.timed(play, tours.size)


def compare(batch: int, args: argparse.Namespace) -> None:
    tours = np.random.default_rng(0).random((batch, args.cities)).argsort(axis=1)
    if args.peer == "jumanji":
        from benchmarks.tsp_jumanji import UNROLLS, jumanji_job

        peers = {f"Jumanji, unroll={count}": jumanji_job(tours, count) for count in UNROLLS}
        others = {}
    else:
        peers = {"RL4CO": rl4co_job(tours, False, args.device)}
        plain = gymnasium.vector.SyncVectorEnv([lambda: PlainTSP(args.cities)] * batch)
        others = {"SyncVectorEnv": gymnasium_job(plain, tours)}
        others["RL4CO, unchecked"] = rl4co_job(tours, True, args.device)
    for name, copy in (("seqenvs", True), ("seqenvs, copy=False", False)):
        envs = gymnasium.make_vec(
            "seqenvs/TSP-v0", batch, num_cities=args.cities, copy=copy, device=args.device
        )
        others[name] = gymnasium_job(envs, tours)
    timing.compare(f"TSP{args.cities}, batch {batch}", "steps/s", peers, others, args)


def main() -> None:
    parser = timing.parser(__doc__, seconds=0.2, rounds=7)
    parser.add_argument("--cities", type=int, default=50)
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 64, 1024])
    parser.add_argument("--peer", choices=["rl4co", "jumanji"], default="rl4co")
    timing.device_flag(parser, None)
    args = parser.parse_args()
    if args.device and args.peer == "jumanji":
        parser.error("Jumanji runs on the CPU here, beside our kernels. Leave --device out.")
    torch.set_num_threads(1)
    print(timing.processor(args.device))
    for batch in args.batches:
        compare(batch, args)


if __name__ == "__main__":
    main()

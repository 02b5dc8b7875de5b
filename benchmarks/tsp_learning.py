"""The single gap on TSP20 against training time, beside RL4CO's POMO, on one thread.

    .venv-peers/bin/python -m benchmarks.tsp_learning --plot docs/images/gap-and-time.png

Ours is the preset `tsp`, trained afresh for each budget. RL4CO's POMO is its default one, with Adam
and batches of 64. It first tries each learning rate for a while; the one that is best on validation
instances trains on. Both are scored on the first 1,000 test instances, off the clock. The time to
2% is read off between two points, on log scales.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from rl4co.envs import TSPEnv
from tensordict import TensorDict

from benchmarks import timing, tsp_training
from seqenvs.agents.allocator import keep_freed_memory
from seqenvs.agents.catalog import PRESETS
from seqenvs.agents.tsp.evaluation import search_tours
from seqenvs.tsp import TSP
from seqenvs.tsp.standard import reference_lengths, standard_cities

CITIES, INSTANCES, GOAL = 20, 1000, 2.0
Curve = list[tuple[float, float]]


def gap(lengths: np.ndarray) -> float:
    return float(100 * (lengths.mean() / reference_lengths(CITIES, INSTANCES).mean() - 1))


def our_gap(seconds: float, seed: int) -> float:
    model = replace(PRESETS["tsp"], seed=seed, device="cpu").task(None).new_model()
    deadline = time.perf_counter() + seconds
    model.budget = lambda: (deadline - time.perf_counter()) / seconds
    model.learn(2**62, lambda *_: model.budget() > 0, log_interval=None)
    test = TSP(instances=standard_cities(CITIES, "test", INSTANCES))
    return gap(search_tours(model, test, symmetries=1)[0])


class Peer:
    """RL4CO's POMO in training, at one learning rate."""

    def __init__(self, rate: float) -> None:
        torch.manual_seed(0)
        model = tsp_training.MODELS["POMO"]
        self.policy, self.seconds = tsp_training.their_policy(model), 0.0
        dtype = tsp_training.dtypes("cpu")[-1]
        self.update = tsp_training.their_job(model, CITIES, dtype, "cpu", self.policy, rate)

    def train_until(self, seconds: float) -> None:
        while self.seconds < seconds:
            self.seconds += self.update()[1]

    @torch.no_grad()
    def lengths(self, split: str, count: int) -> np.ndarray:
        env, found = TSPEnv(generator_params={"num_loc": CITIES}), []
        for points in torch.tensor(standard_cities(CITIES, split, count)).float().split(100):
            state = env.reset(TensorDict({"locs": points}, batch_size=[len(points)]))
            out = self.policy(state, env, num_starts=CITIES, decode_type="multistart_greedy")
            found.append(-out["reward"].numpy())
        return np.concatenate(found)


def their_curve(rates: list[float], trial: float, seconds: float) -> Curve:
    peers, lengths = {rate: Peer(rate) for rate in rates}, {}
    for rate, peer in peers.items():
        peer.train_until(trial)
        lengths[rate] = peer.lengths("validation", 200).mean()
        print(f"RL4CO at rate {rate:g}: validation length {lengths[rate]:.4f}", flush=True)
    peer = peers[min(lengths, key=lengths.__getitem__)]

    def point(budget: float) -> tuple[float, float]:
        peer.train_until(budget)
        return peer.seconds, gap(peer.lengths("test", INSTANCES))

    return traced("RL4CO", point, np.geomspace(trial, seconds, 6).tolist())


def traced(name: str, point: Callable[[float], tuple[float, float]], budgets: list[float]) -> Curve:
    curve = []
    for budget in budgets:
        curve.append(point(budget))
        print(f"{name:8}{curve[-1][0]:7.0f} s  gap_single {curve[-1][1]:.2f}", flush=True)
    return curve


def time_to_goal(curve: Curve) -> float | None:
    """Return None if the curve never gets there."""
    seconds, gaps = np.log(curve).T
    reached = np.flatnonzero(gaps <= np.log(GOAL))
    if not len(reached):
        return None
    pair = [reached[0], max(reached[0] - 1, 0)]
    return float(np.exp(np.interp(np.log(GOAL), gaps[pair], seconds[pair])))


def plot(path: Path, curves: dict[str, Curve]) -> None:
    figure = Figure((6.4, 4), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log", title="TSP20, on one CPU thread")
    for name, curve in curves.items():
        axes.plot(*zip(*curve, strict=True), "o-", label=name)
    axes.axhline(GOAL, color="grey", linestyle=":")
    axes.set(xlabel="Training time, seconds", ylabel="Gap of one greedy tour, percent")
    for axis, ticks in ((axes.xaxis, (10, 30, 100, 300, 1000)), (axes.yaxis, (1, 2, 3, 5, 10))):
        axis.set_ticks(ticks, map(str, ticks))
        axis.set_minor_formatter(NullFormatter())
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    flags = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    flags.add_argument("--budgets", type=float, nargs="+", default=[5, 10, 20, 40, 80])
    flags.add_argument("--rates", type=float, nargs="+", default=[1e-4, 3e-4, 1e-3])
    flags.add_argument("--trial", type=float, default=45, help="seconds for each of RL4CO's rates")
    flags.add_argument(
        "--times", type=float, default=35, help="our time to 2%%, for the best of those"
    )
    flags.add_argument("--seed", type=int, default=0)
    flags.add_argument("--plot", type=Path)
    args = flags.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.set_float32_matmul_precision("highest")
    keep_freed_memory()
    print(timing.processor())
    our_gap(0.1, args.seed)  # Compiles the kernels.
    ours = traced("seqenvs", lambda budget: (budget, our_gap(budget, args.seed)), args.budgets)
    if (own := time_to_goal(ours)) is None:
        raise SystemExit(f"seqenvs did not reach {GOAL:g}%. Give larger --budgets.")
    theirs = their_curve(args.rates, args.trial, args.times * own)
    peer = time_to_goal(theirs)
    ratio = f"{peer / own:.0f}" if peer else f"more than {theirs[-1][0] / own:.0f}"
    print(f"seqenvs reached {GOAL:g}% in {own:.1f} s, {ratio} times sooner than RL4CO")
    if args.plot:
        plot(args.plot, {"seqenvs train tsp": ours, "RL4CO's POMO, at its best rate": theirs})


if __name__ == "__main__":
    main()

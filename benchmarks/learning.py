"""What each algorithm learns on each id in a fixed number of steps, beside a random legal policy.

    python -m benchmarks.learning [--only TSP-v0 KGPath-v0] [--algorithms ppo] [--seeds 0 1 2]

Each cell is the last weights of a preset under `--algorithm`, as shipped, but for CSG without its
imitation. The score is the mean return of greedy episodes on new instances or the test split.
KGRecommend-v0 walks to its first recommendation, and with PGPR's embedding reward is scored on the
users that it trained on. TokenGen-v0 samples. A policy's standard error is over training seeds, and
the random policy's over instances.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch

from seqenvs import Problem
from seqenvs.agents import MaskedPolicy, search
from seqenvs.agents.catalog import PRESETS
from seqenvs.agents.kg.beams import Reach
from seqenvs.agents.runs import Alternatives, Preset, ReinforcePreset, Task, with_algorithm
from seqenvs.arrays import take
from seqenvs.episodes import NumpyEpisodes
from seqenvs.kg import KGPath
from seqenvs.kg.data import INTERACTS
from seqenvs.registry import make_problem
from seqenvs.seeding import instance_range, listed_instances

from .timing import processor

_TEST_SEED = 2**32 + 99  # Above every seed that a run accepts.
_CHUNK = 128

Arena = tuple[Any, Problem[Any, Any]]
"""What plays, and the problem that it is scored on."""


class _TokenTask(Task):
    validate = test = draw = None  # Only the return is measured.

    def __init__(self, preset: Preset) -> None:
        super().__init__(preset)
        self.problem = make_problem("seqenvs/TokenGen-v0")

    def policy(self) -> tuple[Any, dict[str, Any]]:
        return MaskedPolicy, {}


class _Tokens(Preset):
    def task(self, folder: Any) -> Task:
        return _TokenTask(self)


@dataclass(frozen=True, kw_only=True)
class _TokenPreset(_Tokens, ReinforcePreset):
    """The text presets train their own scorer, so the id's frozen one gets the plain defaults."""

    alternatives: ClassVar[Alternatives] = {"ppo": {}}


def _own_problem(task: Task, model: Any) -> Arena:
    return model, task.problem


def _test_queries(task: Any, model: Any) -> Arena:
    keywords = {"hops": task.problem.hops, "max_actions": task.preset.max_actions}
    return model, KGPath(task.data, split="test", **keywords)


def _test_users(task: Any, model: Any) -> Arena:
    walker = task.walker(model)
    return (task, walker), walker.problem


def _greedy(player: Any, problem: Problem[Any, Any], instances: Any) -> np.ndarray:
    return search.greedy(player, problem, instances).returns


def _sampled(player: Any, problem: Problem[Any, Any], instances: Any) -> np.ndarray:
    return search.sample(player, problem, instances, 1).returns


def _first_recommendation(player: Any, problem: Any, users: Any) -> np.ndarray:
    """Pay the walk to the item that `seqenvs solve recommend` would put first."""
    task, walker = player
    item = task.proposals(users, Reach(walker, users), 1)
    return (item >= 0) & problem.wanted.contains(users.source[:, None], INTERACTS, item.clip(0))


@dataclass(frozen=True)
class Case:
    """An id's preset, each algorithm's budget of steps, and how the result is scored."""

    preset: Preset
    steps: dict[str, int]
    arena: Callable[[Any, Any], Arena] = _own_problem
    play: Callable[[Any, Any, Any], np.ndarray] = _greedy
    episodes: int = 512


CASES = {
    "TSP-v0": Case(PRESETS["tsp"], {"reinforce": 5_000_000, "ppo": 30_000, "dqn": 25_000}),
    "MatrixTSP-v0": Case(
        replace(PRESETS["tsp"], matrix=True), {"reinforce": 5_000_000, "ppo": 30_000}
    ),
    "KGPath-v0": Case(
        PRESETS["kg"], {"reinforce": 400_000, "ppo": 40_000, "dqn": 30_000}, _test_queries
    ),
    "KGRecommend-v0": Case(
        PRESETS["recommend"],
        {"reinforce": 600_000, "ppo": 40_000, "dqn": 30_000},
        _test_users,
        _first_recommendation,
    ),
    "KGRecommend-v0:embedding": Case(
        PRESETS["recommend-pgpr"], {"reinforce": 25_000, "ppo": 12_000, "dqn": 12_000}
    ),
    "CSG-v0": Case(PRESETS["csg"], {"reinforce": 8000, "ppo": 2000}, episodes=128),
    "CSG2D-v0": Case(PRESETS["csg2d"], {"reinforce": 15_000, "ppo": 5000}, episodes=256),
    "TokenGen-v0": Case(_TokenPreset(), {"reinforce": 300_000, "ppo": 70_000}, play=_sampled),
}


def held_out(problem: Problem[Any, Any], count: int) -> Any:
    """Return all of a finite set of instances, or `count` new ones."""
    if problem.num_instances is None:
        return instance_range(problem, _TEST_SEED, 0, count)
    return listed_instances(problem, np.arange(problem.num_instances))


def random_returns(problem: Problem[Any, Any], instances: Any, passes: int = 8) -> np.ndarray:
    """Play each instance several times by uniform legal actions; return its mean return."""
    random, totals = np.random.default_rng(0), np.zeros(len(instances[0]))
    for _ in range(passes):
        episodes = NumpyEpisodes(problem, instances)
        while not episodes.done.all():
            mask = episodes.observe(False)["action_mask"]
            totals += episodes.advance((random.random(mask.shape) * mask).argmax(1))
    return totals / passes


def mean_return(case: Case, task: Task, model: Any) -> float:
    """Score the policy on the case's instances."""
    player, problem = case.arena(task, model)
    instances = held_out(problem, case.episodes)
    chunks = (take(instances, slice(at, at + _CHUNK)) for at in range(0, len(instances[0]), _CHUNK))
    return np.concatenate([case.play(player, problem, each) for each in chunks]).mean()


def prepare(case: Case, algorithm: str, seed: int, **settings: Any) -> tuple[Task, Any]:
    """Build the task and the untrained model, as `seqenvs train` does."""
    preset = with_algorithm(case.preset, algorithm)
    if getattr(preset, "imitation", 0) != 0:  # What is measured is learning from the reward.
        settings = {"imitation": 0.0} | settings
    task = replace(preset, seed=seed, device="cpu", **settings).task(None)
    return task, task.new_model()


def with_error(values: Sequence[float] | np.ndarray) -> str:
    """Format a mean and its standard error."""
    values = [float(value) for value in values]
    if len(values) == 1:
        return f"{values[0]:.3f}"
    return f"{statistics.fmean(values):.3f} ± {statistics.stdev(values) / len(values) ** 0.5:.3f}"


def row(id: str, algorithm: str, seeds: Sequence[int]) -> list[str]:
    """Train one cell on each seed."""
    case, before, after, seconds = CASES[id], [], [], []
    for seed in seeds:
        task, model = prepare(case, algorithm, seed)
        before.append(mean_return(case, task, model))
        began = time.process_time()
        model.learn(case.steps[algorithm])
        seconds.append(time.process_time() - began)
        after.append(mean_return(case, task, model))
    _, problem = case.arena(task, model)
    random = random_returns(problem, held_out(problem, case.episodes))
    scores = map(with_error, (random, before, after))
    return [id, algorithm, f"{case.steps[algorithm]:,}", *scores, f"{np.median(seconds):.0f}"]


def main() -> None:
    algorithms = ["reinforce", "ppo", "dqn"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--algorithms", nargs="+", choices=algorithms, default=algorithms)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    print(f"{processor()}, one thread, seeds {args.seeds}\n")
    print("| Id | Algorithm | Steps | Random legal | Untrained | Trained | CPU s a run |")
    print("|---" * 7 + "|")
    for id in args.only:
        for algorithm in filter(CASES[id].steps.__contains__, args.algorithms):
            print("|", " | ".join(row(id, algorithm, args.seeds)), "|", flush=True)


if __name__ == "__main__":
    main()

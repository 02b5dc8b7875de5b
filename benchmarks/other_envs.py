"""Our algorithms, with their default settings, on other people's envs.

    OMP_NUM_THREADS=1 python -m benchmarks.other_envs

Budgets are in steps, so the figures do not depend on the machine's speed. Each is a mean return
over the same fresh episodes.
"""

import argparse
import statistics
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.evaluation import evaluate_policy

from seqenvs.agents import MaskedDQN, Reinforce, make_vec_env

CARTPOLE = "CartPole-v1"
TAXI = max(id for id in gymnasium.registry if id.startswith("Taxi-"))
EPISODES, TEST_SEED = 100, 10**6


def score(model: Any, env: Any, deterministic: bool = True) -> float:
    env.seed(TEST_SEED)
    return float(evaluate_policy(model, env, EPISODES, deterministic)[0])


def cartpole(n_envs: int, steps: int, seed: int) -> dict[str, float]:
    env = CARTPOLE if n_envs == 1 else make_vec_env(CARTPOLE, n_envs)
    model = Reinforce("MlpPolicy", env, seed=seed, device="cpu").learn(steps)
    test = make_vec_env(CARTPOLE, EPISODES)
    return {"greedy": score(model, test), "sampled": score(model, test, deterministic=False)}


def taxi(steps: int, seed: int) -> dict[str, float]:
    model = MaskedDQN("MlpPolicy", TAXI, seed=seed, device="cpu").learn(steps)
    test = MaskedDQN.wrap_env(make_vec_env(TAXI, EPISODES))
    greedy, model.exploration_rate = score(model, test), 1.0
    at_random = score(model, test, deterministic=False)
    return {"greedy": greedy, "random allowed": at_random, "optimum": taxi_optimum()}


def taxi_optimum() -> float:
    """Solve Taxi by value iteration, and average over the test episodes' starts."""
    env: Any = gymnasium.make(TAXI).unwrapped
    table = np.array([[outcomes[0] for outcomes in row.values()] for row in env.P.values()])
    _, following, rewards, ends = table.transpose(2, 0, 1)
    values = np.zeros(len(table))
    for _ in range(len(table)):
        values = (rewards + (1 - ends) * values[following.astype(int)]).max(axis=1)
    return statistics.fmean(values[env.reset(seed=TEST_SEED + row)[0]] for row in range(EPISODES))


def main() -> None:
    runs = {
        "cartpole": lambda seed: cartpole(1, args.cartpole_steps, seed),
        "cartpole-8-envs": lambda seed: cartpole(8, args.cartpole_steps, seed),
        "taxi": lambda seed: taxi(args.taxi_steps, seed),
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", nargs="+", choices=runs, default=list(runs))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--cartpole-steps", type=int, default=300_000)
    parser.add_argument("--taxi-steps", type=int, default=100_000)
    args = parser.parse_args()
    for name in args.runs:
        for seed in args.seeds:
            figures = ", ".join(f"{key} {value:.2f}" for key, value in runs[name](seed).items())
            print(f"{name}, seed {seed}: {figures}", flush=True)


if __name__ == "__main__":
    main()

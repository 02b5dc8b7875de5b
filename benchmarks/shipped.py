"""The mean return of each id's trained model over 1,000 episodes, beside random allowed actions."""

from typing import Any

import gymnasium
import numpy as np

from seqenvs.agents import load_model

EPISODES, BATCH = 1000, 100
GAMES: dict[str, tuple[str, dict[str, Any]]] = {
    "tsp20": ("TSP-v0", {}),
    "tsp-matrix": ("MatrixTSP-v0", {}),
    "kg": ("KGPath-v0", {"split": "test"}),
    "recommend": ("KGRecommend-v0", {"split": "test", "mask_known": True}),
    "csg": ("CSG-v0", {}),
    "csg2d": ("CSG2D-v0", {}),
    "text": ("TokenGen-v0", {}),
}


def returns(name: str, model: Any) -> np.ndarray:
    """Play greedily; or sample, where there is only one instance."""
    id, keywords = GAMES[name]
    envs = gymnasium.make_vec(f"seqenvs/{id}", BATCH, autoreset_mode="disabled", **keywords)
    dice, totals = np.random.default_rng(0), np.zeros((EPISODES // BATCH, BATCH))
    for batch, total in enumerate(totals):
        (observation, _), done = envs.reset(seed=2**40 + batch * BATCH), np.zeros(1, bool)
        while not done.all():
            mask = observation["action_mask"]
            actions = (mask + dice.random(mask.shape)).argmax(1)
            if model is not None:
                actions, _ = model.predict(observation, deterministic=name != "text")
            observation, rewards, done, _, _ = envs.step(actions)
            total += rewards
    return totals.ravel()


def main() -> None:
    for name in GAMES:
        model = load_model(name, "cpu")
        model.set_random_seed(0)
        found = (returns(name, player) for player in (None, model))
        shown = (f"{each.mean():.3f} ± {each.std() / EPISODES**0.5:.3f}" for each in found)
        print(f"{name:12}", *shown, sep="   ", flush=True)


if __name__ == "__main__":
    main()

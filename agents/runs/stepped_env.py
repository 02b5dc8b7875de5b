"""The env of a run whose algorithm steps it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn


class SteppedEnv(VecEnvWrapper):
    """Scales rewards, but not `info["episode"]`, and keeps the runs of nearby seeds apart."""

    def __init__(self, venv: VecEnv, scale: float) -> None:
        super().__init__(venv)
        self.scale = np.float32(scale)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        # Env i is seeded seed + i, so seeds 0 and 1 would share nearly all their instances. The
        # shift keeps them all below 2**32, where the seeds of validation and test data begin.
        return self.venv.seed(int(np.random.SeedSequence(seed).generate_state(1)[0]) >> 1)

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, dones, infos = self.venv.step_wait()
        return observation, rewards * self.scale, dones, infos

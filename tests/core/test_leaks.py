import gc
import tracemalloc

import gymnasium
import numpy as np
import pytest

from tests.tasks import IDS


def growth(step, calls=300):
    """Return the bytes that stay allocated over so many calls, numba's arrays included."""
    tracemalloc.start()
    try:
        sizes = []
        for _ in range(2):
            for _ in range(calls):
                step()
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    return sizes[1] - sizes[0]


@pytest.mark.parametrize("id", IDS)
def test_stepping_keeps_no_memory(id):
    envs, dice = gymnasium.make_vec(id, 2, autoreset_mode="same-step"), np.random.default_rng(0)
    envs.reset(seed=0)

    def step():
        masks = envs.action_masks()
        envs.step((masks + 1.1 * dice.random(masks.shape)).argmax(1))  # Some are masked.

    for _ in range(100):
        step()
    assert growth(step) < 3000


def test_the_measure_sees_one_small_array_kept_in_ten_calls():
    kept = []
    assert growth(lambda: kept.append(np.zeros(1) if len(kept) % 10 == 0 else None)) > 3000

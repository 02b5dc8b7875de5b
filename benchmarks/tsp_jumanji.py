"""Jumanji's TSP on one thread, as a peer for `tsp_steps`.

One compiled call resets the batch, plays it inside `lax.scan` and returns the rewards. It returns
no observation, so XLA may leave those out, and it computes in float32 where we use float64. Its
sparse reward, its `rbg` keys and a `lax.map` over parts of the batch are no quicker.
"""

import os
from typing import Any

import jax
import numpy as np
from jumanji.environments import TSP
from jumanji.environments.routing.tsp.generator import UniformGenerator

from benchmarks import timing

UNROLLS = (1, 2, 5)

# XLA reads these when it first computes.
os.environ.update(PJRT_NPROC="1", XLA_FLAGS="--xla_cpu_multi_thread_eigen=false")
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_cpu_enable_async_dispatch", False)


def jumanji_job(tours: np.ndarray, unroll: int) -> timing.Job:
    batch, size = tours.shape
    env, actions = TSP(UniformGenerator(size)), jax.numpy.asarray(tours.T, "int32")

    def step(state: Any, action: jax.Array) -> tuple[Any, jax.Array]:
        state, timestep = jax.vmap(env.step)(state, action)
        return state, timestep.reward

    @jax.jit
    def episodes(key: jax.Array, actions: jax.Array) -> tuple[jax.Array, jax.Array]:
        keys = jax.random.split(key, batch + 1)
        state, _ = jax.vmap(env.reset)(keys[1:])
        return keys[0], jax.lax.scan(step, state, actions, unroll=unroll)[1]

    key = jax.random.key(0)

    def play() -> None:
        nonlocal key
        key, rewards = episodes(key, actions)
        rewards.block_until_ready()

    return timing.timed(play, tours.size)

"""Five algorithms on every id, with the default policy and with the problem's own."""

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, PPO

from seqenvs.agents import MaskedDQN, MaskedPolicy, Reinforce, make_vec_env, search
from seqenvs.agents.catalog import POLICIES
from seqenvs.registry import registered_ids
from seqenvs.seeding import instance_range
from tests.toys import Pick

OWN = {"TSP": "PointerPolicy", "KG": "PathPolicy", "CSG": "ProgramPolicy", "Token": "TokenPolicy"}
ENVS, STEPS = 2, 8
BRIEF = {
    PPO: {"n_steps": STEPS, "batch_size": ENVS * STEPS, "n_epochs": 1},
    MaskablePPO: {"n_steps": STEPS, "batch_size": ENVS * STEPS, "n_epochs": 1},
    A2C: {"n_steps": STEPS},
    MaskedDQN: {"buffer_size": 64, "learning_starts": 4, "batch_size": 4},
    Reinforce: {"rollouts": 4},
}


@pytest.fixture(scope="module", params=[id for id in registered_ids() if id.startswith("seqenvs/")])
def env(request):
    """A masked action raises here."""
    return request.param, make_vec_env(request.param, ENVS, invalid_action="raise")


@pytest.mark.parametrize("is_own", [False, True], ids=["MaskedPolicy", "own"])
@pytest.mark.parametrize("algorithm", BRIEF, ids=lambda algorithm: algorithm.__name__)
def test_it_trains_and_plays_with_no_masked_action(env, algorithm, is_own):
    id, venv = env
    own = next(name for part, name in OWN.items() if part in id)
    policy = POLICIES[own] if is_own else MaskedPolicy
    keywords = BRIEF[algorithm] | ({"ent_coef": 0.01} if algorithm is not MaskedDQN else {})
    model = algorithm(policy, venv, seed=0, device="cpu", **keywords)
    before = torch.nn.utils.parameters_to_vector(model.policy.parameters())
    model.learn(ENVS * STEPS)
    after = torch.nn.utils.parameters_to_vector(model.policy.parameters())
    assert after.isfinite().all()
    assert not torch.equal(before, after)
    observation = venv.reset()
    for step in range(STEPS):
        actions, _ = model.predict(observation, deterministic=step % 2 == 0)
        assert observation["action_mask"][np.arange(ENVS), actions].all()
        observation, *_ = venv.step(actions)


LEARNING = {
    PPO: (8192, {"n_steps": 8, "batch_size": 128, "n_epochs": 2, "gamma": 1}),
    MaskablePPO: (8192, {"n_steps": 8, "batch_size": 128, "n_epochs": 2, "gamma": 1}),
    A2C: (8192, {"n_steps": 4, "use_rms_prop": False, "normalize_advantage": True}),
    MaskedDQN: (
        8192,
        {
            "buffer_size": 8192,
            "batch_size": 64,
            "train_freq": 1,
            "target_update_interval": 256,
            "exploration_fraction": 0.8,
        },
    ),
    Reinforce: (20_000, {"rollouts": 4}),
}


@pytest.mark.parametrize("algorithm", LEARNING, ids=lambda algorithm: algorithm.__name__)
def test_it_learns_which_picks_pay(algorithm):
    steps, keywords = LEARNING[algorithm]
    env = make_vec_env(Pick(), 64, invalid_action="raise")
    model = algorithm(MaskedPolicy, env, 5e-3, seed=0, device="cpu", **keywords)

    def mean_return():
        return search.greedy(model, env.problem, instances).returns.mean()

    instances = instance_range(env.problem, 10**6, 0, 1000)
    assert mean_return() < 3.2  # Random picks earn about 2.5.
    model.learn(steps)
    assert mean_return() > 3.8

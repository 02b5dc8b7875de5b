import gymnasium
import pytest
import torch
from torchrl.envs import GymWrapper
from torchrl.envs.utils import check_env_specs

from examples.task import greedy_return, ten_cities
from examples.torchrl_ppo import make_envs, train
from tests.tasks import IDS, LEARNT, assert_replays, assert_trains, contrary_task


def choose(tensordict):
    weights = tensordict["action_mask"].float()
    return tensordict.set("action", torch.multinomial(weights, 1).squeeze(-1))


def test_ppo_learns():
    task = ten_cities()
    before = greedy_return(task)
    train(task)
    assert before < LEARNT < greedy_return(task)


@pytest.mark.parametrize("id", IDS)
def test_ppo_trains_on_every_id_within_the_mask(id):
    assert_trains(contrary_task(id), train, rounds=2, num_envs=3)


@pytest.mark.parametrize("id", IDS)
def test_a_rollout_holds_the_single_envs_episodes_with_their_final_observations(id):
    envs = make_envs(contrary_task(id), 3)
    envs.set_seed(7)  # This resets the env, and so does the rollout.
    rollout = envs.rollout(3 * envs.problem.horizon, choose, break_when_any_done=False)
    assert rollout["action_mask"].dtype == torch.bool
    for row, steps in enumerate(rollout):
        seen = [
            (s, s["action"], s["next", "reward"], s["next", "terminated"], s["next"]) for s in steps
        ]
        assert_replays(id, 7 + row, seen, skipped=1)


@pytest.mark.parametrize("id", IDS)
def test_a_single_env_passes_torchrls_check(id):
    env = GymWrapper(gymnasium.make(id), categorical_action_encoding=True)
    check_env_specs(env, seed=0)
    assert env.observation_spec["action_mask"].shape == (env.action_spec.n,)


def test_next_step_mode_is_seen_and_refused():
    with pytest.raises(RuntimeError, match="autoreset_mode"):
        GymWrapper(gymnasium.make_vec("seqenvs/TSP-v0", 2))


def test_same_step_mode_loses_final_observations_as_the_manual_warns():
    envs = gymnasium.make_vec("seqenvs/TSP-v0", 2, num_cities=4, autoreset_mode="same-step")
    rollout = GymWrapper(envs, categorical_action_encoding=True).rollout(4, choose)
    assert rollout["next", "terminated"][:, -1].all()
    assert not rollout["next", "coords"][:, -1].equal(rollout["coords"][:, -1])

import re

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

from seqenvs import InputError
from seqenvs.agents import MaskedDQN, make_vec_env
from seqenvs.registry import registered_ids
from tests.toys import Pick, PickNetwork, every_episode

TABLE = np.random.default_rng(0).random((3, 4), np.float32)


def make(problem=None, n_envs=8, **keywords):
    env = make_vec_env(problem or Pick(), n_envs, invalid_action="raise")
    return MaskedDQN("MultiInputPolicy", env, seed=0, device="cpu", **keywords)


@pytest.mark.parametrize("id", registered_ids())
def test_it_runs_with_its_defaults_and_never_picks_a_masked_action(id):
    model = make(id).learn(320)
    assert isinstance(model, DQN)
    assert model._n_updates > 0


def test_it_finds_the_best_episode():
    model = make(Pick(TABLE), learning_rate=3e-3, train_freq=1, target_update_interval=200, gamma=1)
    best = max(sum(rewards) for _, rewards, *_ in every_episode(PickNetwork(None), TABLE))
    assert evaluate_policy(model.learn(8000), model.env, 8)[0] == pytest.approx(best)


@pytest.mark.parametrize("double_q", [True, False])
def test_targets_take_the_maximum_over_allowed_actions(double_q):
    model = make(double_q=double_q, gamma=0.9, learning_rate=0.01).learn(600)
    for network in (model.q_net, model.q_net_target):
        network.q_net[-1].bias.data[1] += 100  # Action 1 looks best, and is often masked.
    model.q_net.q_net[-1].bias.data[2] += 50  # The two networks differ on the next best.
    batch = model.replay_buffer.sample(200)
    after, expected, masked_wins = batch.next_observations, [], 0
    online, target = (network(after).tolist() for network in (model.q_net, model.q_net_target))
    for row in range(200):
        judge = (online if double_q else target)[row]
        action = max(np.flatnonzero(after["action_mask"][row]), key=judge.__getitem__)
        masked_wins += action != np.argmax(judge)
        expected.append(batch.rewards[row] + 0.9 * (1 - batch.dones[row]) * target[row][action])
    assert masked_wins > 10
    torch.testing.assert_close(model.targets(batch), torch.stack(expected))


def test_each_env_flips_its_own_coin_and_explores_evenly():
    model = make(Pick(TABLE), n_envs=6000, target_update_interval=6000)
    model.env.reset()
    observation, *_ = model.env.step(np.ones(6000, int))
    model.exploration_rate = 0.3
    expected = np.array([0.1, 0, 0.1, 0.1])
    expected[model.predict(observation, deterministic=True)[0][0]] += 0.7
    shares = np.bincount(model.predict(observation)[0], minlength=4) / 6000
    np.testing.assert_allclose(shares, expected, atol=0.02)
    single = {key: value[0] for key, value in observation.items()}
    assert model.predict(single)[0].shape == ()


def test_a_buffer_that_cannot_fit_is_refused_with_a_size_that_can():
    with pytest.raises(InputError, match="Try buffer_size") as refusal:
        make("seqenvs/KGPath-v0", buffer_size=10**12)
    size = int(re.search(r"buffer_size=(\d+)", str(refusal.value))[1])
    assert make("seqenvs/KGPath-v0", buffer_size=size).buffer_size == size


def test_a_loaded_model_keeps_its_settings_and_refills_its_buffer_first(tmp_path):
    model = make(learning_starts=400, double_q=False, train_freq=(1, "step")).learn(800)
    model.save(tmp_path / "dqn")
    loaded = MaskedDQN.load(tmp_path / "dqn", device="cpu")
    assert (loaded.double_q, loaded.exploration_rate) == (False, model.exploration_rate)
    loaded.set_env(model.env)
    assert loaded.learn(300, reset_num_timesteps=False)._n_updates == model._n_updates
    assert loaded.learn(300, reset_num_timesteps=False)._n_updates > model._n_updates


def test_an_env_without_a_usable_mask_is_refused():
    with pytest.raises(InputError, match="'action_mask'"):
        MaskedDQN("MlpPolicy", gymnasium.make("CartPole-v1")).learn(1)
    with pytest.raises(InputError, match="norm_obs_keys"):
        MaskedDQN("MultiInputPolicy", VecNormalize(make_vec_env(Pick()))).learn(1)

"""MaskedDQN on envs whose mask is in the info, or comes from a method."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable import evaluation as maskable
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

from seqenvs import InputError, InputWarning
from seqenvs.agents import MaskedDQN

TAXI = next(id for id in gymnasium.registry if id.startswith("Taxi-"))
RULE = gymnasium.make(TAXI).unwrapped.action_mask


class Strict(gymnasium.Wrapper):
    """Taxi with short episodes, in which a masked action fails the test."""

    def __init__(self):
        super().__init__(gymnasium.make(TAXI, max_episode_steps=5))

    def step(self, action):
        assert RULE(self.unwrapped.s)[action]
        return self.env.step(action)


class ByMethod(Strict):
    def reset(self, **keywords):
        return super().reset(**keywords)[0], {}

    def step(self, action):
        return *super().step(action)[:4], {}

    def action_masks(self):
        return RULE(self.unwrapped.s).tolist()


def make(env, policy="MlpPolicy", **keywords):
    return MaskedDQN(policy, env, **{"buffer_size": 9000, "seed": 0, "device": "cpu"} | keywords)


def stored(model, which):
    buffer = model.replay_buffer
    seen = getattr(buffer, which)
    return seen["observation"][: buffer.pos].ravel(), seen["action_mask"][: buffer.pos].reshape(
        -1, 6
    )


@pytest.mark.parametrize(
    "build",
    [
        lambda: TAXI,
        Strict,
        ByMethod,
        lambda: VecMonitor(DummyVecEnv([Strict] * 2)),
        lambda: gymnasium.vector.SyncVectorEnv([Strict] * 2),
    ],
    ids=["id", "info", "method", "VecEnv", "VectorEnv"],
)
def test_every_stored_state_has_its_own_mask_and_an_allowed_action(build):
    model = make(build(), exploration_final_eps=0.5).learn(220)
    assert model.replay_buffer.timeouts.any()
    for which in ("next_observations", "observations"):
        states, masks = stored(model, which)
        np.testing.assert_equal(masks, [RULE(state) for state in states])
    assert masks[np.arange(220), model.replay_buffer.actions.ravel()[:220]].all()


def test_a_transition_whose_next_mask_is_unknown_teaches_nothing():
    env = DummyVecEnv([lambda: gymnasium.wrappers.TimeLimit(ByMethod(), 1)])
    model = make(env, learning_starts=8, learning_rate=0.1)
    before = torch.nn.utils.parameters_to_vector(model.q_net.parameters())
    with pytest.warns(InputWarning, match="truncated"):
        assert model.learn(40)._n_updates > 0
    assert torch.equal(torch.nn.utils.parameters_to_vector(model.q_net.parameters()), before)


class Corridor(gymnasium.Env):
    """Action a moves a + 1 cells and costs 1. The mask keeps it out of three pits."""

    action_space, observation_space = spaces.Discrete(3), spaces.Discrete(13)

    def reset(self, *, seed=None, options=None):
        self.cell = 0
        return 0, {}

    def step(self, action):
        assert self.action_masks()[action]
        self.cell += int(action) + 1
        return min(self.cell, 12), -1.0, self.cell >= 12, False, {}

    def action_masks(self):
        return [self.cell + move not in (4, 5, 9) for move in (1, 2, 3)]


def test_it_learns_the_shortest_allowed_way():
    model = make(Corridor(), learning_rate=3e-3, target_update_interval=100, train_freq=2)
    shortest = -5  # 0, 3, 6, 7, 10, 13: the pit at 9 spoils the way of four steps.
    assert evaluate_policy(model, model.get_env(), 1)[0] < shortest
    assert evaluate_policy(model.learn(1500), model.get_env(), 1)[0] == shortest


def test_the_mask_holds_in_a_loaded_model_and_is_never_dropped(tmp_path):
    model = make(TAXI, policy_kwargs={"net_arch": [8]}).learn(120)
    model.save(tmp_path / "taxi")
    loaded = MaskedDQN.load(tmp_path / "taxi", device="cpu")
    states = np.arange(500)
    masks = np.array([RULE(state) for state in states])
    seen = {"observation": states, "action_mask": masks}
    values = model.q_net(model.policy.obs_to_tensor(seen)[0]).detach().numpy()
    expected = np.where(masks, values, -np.inf).argmax(1)
    assert (expected != values.argmax(1)).any()
    for actions, _ in (
        loaded.predict(states, deterministic=True, action_masks=masks),
        loaded.predict(seen, deterministic=True, action_masks=np.ones((500, 6))),
        loaded.policy.predict(seen),
    ):
        np.testing.assert_equal(actions, expected)
    assert loaded.predict(7, deterministic=True, action_masks=RULE(7))[0] == expected[7]
    assert evaluate_policy(loaded, MaskedDQN.wrap_env(Strict()), 3)[0] >= -5
    assert maskable.evaluate_policy(loaded, Monitor(ByMethod()), 3)[0] >= -5
    with pytest.raises(InputError, match="wrap_env"):
        evaluate_policy(loaded, Monitor(Strict()))
    with pytest.raises(InputError, match="allows nothing"):
        loaded.predict(7, action_masks=np.zeros(6))
    loaded.set_env(Strict())
    for again in (loaded, MaskedDQN.load(tmp_path / "taxi", ByMethod(), device="cpu")):
        assert again.learn(120, reset_num_timesteps=False)._n_updates > model._n_updates


def shown_as(space, show):
    return gymnasium.wrappers.TransformObservation(Corridor(), show, space)


def test_images_dicts_and_vec_normalize_work():
    image = shown_as(
        spaces.Box(0, 255, (36, 36, 1), np.uint8), lambda cell: np.full((36, 36, 1), cell, np.uint8)
    )
    named = shown_as(spaces.Dict(cell=spaces.Discrete(13)), lambda cell: {"cell": cell})
    box = shown_as(spaces.Box(0, 12, (1,)), lambda cell: np.float32([cell]))
    scaled = VecNormalize(MaskedDQN.wrap_env(box), norm_obs_keys=["observation"])
    for policy, env in (("CnnPolicy", image), ("MultiInputPolicy", named), ("MlpPolicy", scaled)):
        assert make(env, policy, learning_starts=20).learn(32)._n_updates > 0
    with pytest.raises(InputError, match="'MultiInputPolicy'"):
        make(named)
    with pytest.raises(InputError, match="wrap_env"):
        make(VecNormalize(DummyVecEnv([lambda: box])))


@pytest.mark.parametrize(("mask", "message"), [([1, 1], "each of its 3"), ([0] * 3, "nothing")])
def test_a_bad_mask_is_named(mask, message):
    env = Corridor()
    env.action_masks = lambda: mask
    with pytest.raises(InputError, match=message):
        make(env).learn(1)


def test_actions_that_are_not_discrete_are_refused():
    with pytest.raises(InputError, match="needs Discrete"):
        make("Pendulum-v1")

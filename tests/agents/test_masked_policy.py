import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict

from seqenvs import InputError
from seqenvs.agents import MaskedDQN, MaskedPolicy, Reinforce, make_vec_env, search
from seqenvs.agents.policies.masked import MaskedNetwork
from seqenvs.registry import make_problem, registered_ids
from seqenvs.seeding import instance_range
from tests.toys import Pick

IDS = registered_ids()


def space(actions, **boxes):
    return Dict({"action_mask": Box(0, 1, (actions,), bool), **boxes})


def logits(network, observation):
    tensors = {key: torch.as_tensor(value)[None] for key, value in observation.items()}
    return network.step(network.encode(tensors), None, {})[0][0, 0]


@pytest.mark.parametrize("id", [*IDS, "a user's"])
def test_encoding_once_equals_reading_each_observation_afresh(id):
    problem = make_problem(id) if id in IDS else Pick()
    env = make_vec_env(problem, 1, seed=3)
    model = Reinforce("MaskedPolicy", env, seed=3, device="cpu")
    assert sum(part.numel() for part in model.policy.parameters()) < 10**6
    observation, stepped, done = env.reset(), [], False
    while not done:
        action, _ = model.predict(observation, deterministic=True)
        observation, _, (done,), _ = env.step(action)
        stepped += action.tolist()
    found = search.greedy(model, problem, instance_range(problem, 3, 0, 1))
    assert found.actions[0, 0, : len(stepped)].tolist() == stepped


def test_candidates_score_alike_in_any_slot():
    boxes = space(6, ids=Box(0, 40, (6,), np.int32), sizes=Box(0, np.inf, (6, 2), np.float32))
    boxes.seed(0)
    network, order = MaskedNetwork(boxes), np.array([3, 1, 5, 0, 2, 4])
    observation = boxes.sample() | {"action_mask": np.arange(6) != 2}
    scores = logits(network, observation)
    shuffled = logits(network, {key: value[order] for key, value in observation.items()})
    assert len(scores.unique()) == 6
    torch.testing.assert_close(shuffled, scores[order])


def test_any_bounds_shapes_and_names_give_finite_scores():
    boxes = space(
        5,
        **{"a.b": Box(-(2**31), 2**31 - 1, (3,), np.int32)},
        keys=Box(-np.inf, np.inf, (1,), np.float64),
        picture=Box(0, 255, (3, 50, 70), np.uint8),
        film=Box(0, 1, (2, 3, 20, 20, 20), bool),
        tiles=Box(0, 9, (40, 40), np.int64),
    )
    boxes.seed(0)
    scores = logits(MaskedNetwork(boxes), boxes.sample() | {"keys": np.array([1e30])})
    assert scores.shape == (5,)
    assert scores.isfinite().all()


def test_action_keys_overrule_a_misleading_shape():
    boxes = space(4, history=Box(-1, 3, (4,), np.int32), step=Box(0, 4, (1,), np.int32))
    assert MaskedNetwork(boxes).rows == ["history"]
    assert MaskedNetwork(boxes, action_keys=[]).rows == []
    with pytest.raises(InputError, match="is 'step', but must be one of 'history'"):
        MaskedNetwork(boxes, action_keys=["step"])


def test_dueling_values_peak_at_the_critics_and_survive_a_checkpoint(tmp_path):
    env = make_vec_env("seqenvs/TSP-v0", 3, num_cities=5)
    keywords = {"policy_kwargs": {"dueling": True}, "buffer_size": 30, "device": "cpu"}
    MaskedDQN(MaskedPolicy, env, **keywords).save(tmp_path / "dqn")
    model = MaskedDQN.load(tmp_path / "dqn", device="cpu")
    env.reset()
    observation, _ = model.policy.obs_to_tensor(env.step(np.arange(3))[0])
    values = model.q_net(observation).where(observation["action_mask"], -torch.inf)
    critic = model.q_net.policy.predict_values(observation)
    torch.testing.assert_close(values.amax(1, keepdim=True), critic)

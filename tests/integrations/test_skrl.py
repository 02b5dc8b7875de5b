import gymnasium
import pytest
import torch
from skrl.utils import set_seed
from skrl.utils.spaces.torch import unflatten_tensorized_space

from examples.skrl_ppo import make_envs, train
from examples.task import greedy_return, ten_cities
from tests.tasks import IDS, LEARNT, assert_replays, assert_trains, contrary_task


def test_ppo_learns():
    task = ten_cities()
    before = greedy_return(task)
    train(task)
    assert before < LEARNT < greedy_return(task)


@pytest.mark.parametrize("id", IDS)
def test_ppo_trains_on_every_id_within_the_mask(id):
    assert_trains(contrary_task(id), train, rounds=2, num_envs=3)


@pytest.mark.parametrize("id", IDS)
def test_the_wrapper_plays_the_single_envs_episodes_with_no_idle_step(id):
    set_seed(7)
    envs, rows = make_envs(contrary_task(id), 3), [[], [], []]
    flat, _ = envs.reset()
    for _ in range(3 * gymnasium.make(id).problem.horizon):
        observation = unflatten_tensorized_space(envs.observation_space, flat.cpu())
        actions = torch.multinomial(observation["action_mask"], 1)
        flat, rewards, terminated, _, _ = envs.step(actions)
        for row, steps in enumerate(rows):
            seen = {key: value[row] for key, value in observation.items()}
            steps.append((seen, actions[row], rewards[row], terminated[row], None))
    for row, steps in enumerate(rows):
        assert_replays(id, 7 + row, steps)


def test_the_wrapper_renders_every_row():
    task = ten_cities()
    task.keywords["render_mode"] = "rgb_array"
    envs = make_envs(task, 2)
    envs.reset()
    assert [frame.shape for frame in envs.render()] == [(512, 512, 3)] * 2

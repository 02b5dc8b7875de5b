import gymnasium
import minari
import numpy as np
import pytest

from examples.minari_cloning import record, train
from examples.task import greedy_return, ten_cities
from tests.tasks import IDS, LEARNT, assert_observes, assert_replays, contrary_task

pytestmark = pytest.mark.filterwarnings("ignore:`.*` is set to None")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


def observed(episode, step):
    return {key: value[step] for key, value in episode.observations.items()}


def test_a_clone_earns_what_the_recorded_teacher_did():
    task = ten_cities()
    before = greedy_return(task)
    train(task)
    taught = np.mean([e.rewards.sum() for e in minari.load_dataset("seqenvs/nearest-city-v0")])
    assert before < LEARNT < greedy_return(task) == pytest.approx(taught, abs=0.15)


@pytest.mark.parametrize("id", IDS)
def test_every_id_is_read_back_as_it_was_played(id):
    random = np.random.default_rng(0)

    def any_allowed(observation):
        return random.choice(np.flatnonzero(observation["action_mask"]))

    record(contrary_task(id), any_allowed, "random-v0", episodes=3, seed=7)
    dataset = minari.load_dataset("random-v0")
    assert dataset.total_episodes == 3
    assert dataset.observation_space == gymnasium.make(id).observation_space
    for number, episode in enumerate(dataset):
        outcomes = zip(episode.actions, episode.rewards, episode.terminations, strict=True)
        steps = [
            (observed(episode, step), *outcome, observed(episode, step + 1))
            for step, outcome in enumerate(outcomes)
        ]
        assert_replays(id, 7 + number, steps)
        assert episode.infos["invalid_action"].tolist() == [0] * (len(episode) + 1)
    assert_observes(dataset.recover_environment().reset(seed=7)[0], observed(dataset[0], 0))


def test_minaris_own_reset_option_keeps_the_envs_stream():
    recorded = minari.DataCollector(gymnasium.make("seqenvs/TSP-v0"))
    plain = gymnasium.make("seqenvs/TSP-v0")
    for env in (recorded, plain):
        env.reset(seed=0)
    assert_observes(recorded.reset(options={"minari_autoseed": False})[0], plain.reset()[0])
    recorded.close()

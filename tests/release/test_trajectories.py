import json

import pytest

from seqenvs.registry import registered_ids
from tests.release.trajectories import CASES, FILE, play

RECORDED = json.loads(FILE.read_text())


@pytest.mark.filterwarnings("ignore::seqenvs.InputWarning")
@pytest.mark.parametrize("case", RECORDED)
def test_an_env_plays_as_it_did_when_released(case):
    found, expected = play(case), RECORDED[case]

    for ours, recorded in zip(found.pop("episodes"), expected["episodes"], strict=True):
        actions, rewards, checksum, mean = recorded
        assert ours == [actions, near(rewards), checksum, near(mean)], "a change needs a new -vN"
    assert found == {key: expected[key] for key in ("spaces", "instances")}


def near(value):
    return pytest.approx(value, rel=1e-6, abs=1e-7)


def test_every_id_and_case_is_recorded():
    ours = {id.removeprefix("seqenvs/") for id in registered_ids() if id.startswith("seqenvs/")}
    assert ours <= CASES.keys() <= RECORDED.keys(), "run: python -m tests.release.record"

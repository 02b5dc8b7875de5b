import json
import shutil

import pytest

from tests import cli
from tests.pictures import unrendered_pictures  # noqa: F401
from tests.release.stored import FOLDER, RUNS, scores

pytestmark = pytest.mark.filterwarnings("ignore::seqenvs.InputWarning")

# These depend on the stored data alone.
DATA_ONLY = "farthest", "popularity", "tail_frequency", "_search", "references", "instances"


@pytest.mark.parametrize("name", RUNS)
def test_a_run_of_format_1_computes_what_it_did_and_can_be_finished(name, tmp_path):
    expected = json.loads((FOLDER / f"{name}.json").read_text())
    folder = shutil.copytree(FOLDER / name, tmp_path / name)

    assert scores(folder) == pytest.approx(expected["scores"], rel=1e-3, abs=1e-4)

    cli.output("train", "--resume", folder)
    result = json.loads((folder / "result.json").read_text())
    assert result.keys() >= expected["result"].keys() - {"curve_gain"}
    fixed = {k: v for k, v in expected["result"].items() if any(word in k for word in DATA_ONLY)}
    assert fixed
    assert {key: result[key] for key in fixed} == pytest.approx(fixed)

import tomllib
from pathlib import Path

import gymnasium


def test_gymnasium_is_the_oldest_that_we_support():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert f"gymnasium>={gymnasium.__version__}" in project["dependencies"]

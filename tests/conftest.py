import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run in parallel processes on small arrays, where threads only get in each other's way.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("There is no CUDA device")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    folder = os.environ.get("SEQENVS_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SEQENVS_DATA does not name the folder of public data (see docs/data.md)")
    return Path(folder).resolve()

import sys

import pytest

if sys.platform != "linux":
    pytest.skip("The memory cap needs Linux", allow_module_level=True)

from seqenvs import InputError
from tests.limits import CASES, memory_cap


@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit_is_refused_within_a_memory_cap(case, tmp_path):
    prepare, message = CASES[case]
    attempt = prepare(tmp_path)
    with memory_cap(), pytest.raises(InputError, match=message):
        attempt()
    assert not (tmp_path / "run").exists()


def test_the_cap_holds():
    with memory_cap(), pytest.raises(MemoryError):
        bytearray(1 << 30)

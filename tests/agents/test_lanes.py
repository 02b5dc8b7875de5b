import numba
import numpy as np

from seqenvs.agents.lanes import LANES, exp, load, store


@numba.njit(fastmath=True)
def exponentiate(numbers):
    for at in range(0, len(numbers), LANES):
        store(numbers, (at,), exp(load(numbers, (at,))))
    return numbers


def test_exp_is_accurate_even_where_sums_may_be_reordered():
    numbers = np.linspace(-40, 40, 100 * LANES, dtype=np.float32)
    np.testing.assert_allclose(exponentiate(numbers.copy()), np.exp(numbers.astype(float)), 3e-6)
    assert not exponentiate(np.full(LANES, -1e30, np.float32)).any()

import numba
import numpy as np
import pytest

from seqenvs.agents.matmul import multiply


@numba.njit
def product(left, right, out, adding):
    multiply(left, right, out, adding)


@pytest.mark.parametrize("adding", [False, True])
def test_any_shapes_and_strides_give_numpys_product(adding):
    random = np.random.default_rng(0)

    def matrix(rows, columns):
        whole = random.normal(size=(300, 300)).astype(np.float32)
        return (whole.T if random.random() < 0.5 else whole)[1 : rows + 1, 1 : columns + 1]

    for _ in range(60):
        rows, depth, columns = random.choice([2, 5, 6, 7, 16, 17, 128, 129, 290], 3)
        left, right = matrix(rows, depth), matrix(depth, columns)
        out = np.ones((rows + 1, 320), np.float32)
        product(left, right, out[:rows], adding)
        np.testing.assert_allclose(out[:rows, :columns], left @ right + adding, atol=1e-3)
        assert (out[rows] == 1).all()
        assert (out[:, -(-columns // 16) * 16 :] == 1).all()

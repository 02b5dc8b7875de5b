import itertools

import numpy as np
import pytest
from scipy import stats

from seqenvs import InputError
from seqenvs.text.oracle import Oracle
from tests.oracles.text import oracle_nll


def test_the_check_values_of_seqgans_oracle_are_reproduced(data):
    oracle = Oracle.read(data / "text/seqgan_oracle.npz")
    fixed = [range(20), range(0, 5000, 250), [0] * 20]
    np.testing.assert_allclose(oracle.nll(fixed), [11.612237, 12.235016, 13.974231], atol=2e-5)
    uniform = np.random.default_rng(0).integers(5000, size=(2000, 20))
    for rows, expected in ((oracle.sample(2000), 5.754), (uniform, 11.435)):
        nll = oracle.nll(rows)
        assert abs(nll.mean() - expected) < 3 * np.hypot(stats.sem(nll), 0.006) < 0.05


def test_samples_follow_the_equations():
    oracle = Oracle.random(seed=3, size=70, width=2)  # More than one block of tokens.
    pairs = list(itertools.product(range(70), repeat=2))
    chances = np.exp([-2 * oracle_nll(oracle.arrays, pair) for pair in pairs])
    np.testing.assert_allclose(np.exp(-2 * oracle.nll(pairs)), chances, rtol=1e-4)
    counts = np.bincount(oracle.sample(100_000, length=2) @ [70, 1], minlength=len(pairs))
    common = chances > 1e-4
    pooled = [[*part[common], part[~common].sum()] for part in (counts, chances * 100_000)]
    assert stats.chisquare(*pooled).pvalue > 1e-3


def test_bad_arrays_and_tokens_are_refused(tmp_path):
    oracle = Oracle.random(size=5, width=2)
    np.savez(tmp_path / "oracle.npz", **oracle.arrays | {"U_f": np.zeros((3, 3))})
    with pytest.raises(InputError, match=r"oracle.npz: .*'U_f'.*\(2, 2\)"):
        Oracle.read(tmp_path / "oracle.npz")
    with pytest.raises(InputError, match="from 0 to 4"):
        oracle.nll([[0, -1]])

import numpy as np
import pytest
import torch

from seqenvs.agents import threads


@pytest.fixture(params=["OpenMP", "pool"], autouse=True)
def three_threads(request, monkeypatch):
    if request.param == "pool":
        monkeypatch.setattr(threads, "_openmp_parallel", lambda: None)
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(1)


def test_every_row_is_dealt_once_and_sums_are_joined():
    rows, total, sizes = torch.arange(10.0), torch.ones(1), []

    def kernel(own, factor, summed):
        own *= factor
        summed += own.sum()
        sizes.append(len(own))

    threads.in_parallel(kernel, [rows], [2], 8, [total])
    assert (rows.tolist(), total.item()) == (list(range(0, 20, 2)), 91)
    assert sorted(sizes) == [3, 3, 4]


def test_an_error_in_any_thread_is_raised():
    def kernel(own):
        if np.any(own == 9):
            raise MemoryError

    with pytest.raises(MemoryError):
        threads.in_parallel(kernel, [torch.arange(10)], [], 8)

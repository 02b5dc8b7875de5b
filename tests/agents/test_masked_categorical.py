import numpy as np
import pytest
import torch
from scipy import special, stats

from seqenvs.agents.distributions import MaskedCategorical


def example(seed=0, rows=3, actions=6):
    random = torch.Generator().manual_seed(seed)
    mask = torch.tensor([[1, 0, 1, 1, 0, 1], [0, 0, 0, 1, 0, 0], [0, 1, 1, 1, 1, 0]]).bool()
    return torch.randn(rows, actions, generator=random, dtype=torch.float64), mask


def test_it_is_the_softmax_of_the_allowed_logits():
    (logits, mask), (other, _) = example(), example(1)
    p, q = (special.softmax(np.where(mask, each, -np.inf), axis=1) for each in (logits, other))
    ours = MaskedCategorical(logits, mask)
    np.testing.assert_allclose(ours.probs, p)
    np.testing.assert_allclose(ours.entropy(), stats.entropy(p, axis=1), atol=1e-12)
    kl = ours.kl(MaskedCategorical(other, mask))
    np.testing.assert_allclose(kl, stats.entropy(p, q, axis=1), atol=1e-12)
    np.testing.assert_allclose(ours.log_prob(torch.full((3,), 3)), np.log(p[:, 3]), atol=1e-12)
    np.testing.assert_allclose(ours.mean(), p @ np.arange(6))
    np.testing.assert_allclose(ours[1:].probs, p[1:])
    assert ours.mode().tolist() == p.argmax(axis=1).tolist()


def test_samples_follow_the_probabilities_and_the_mask():
    torch.manual_seed(0)
    logits, mask = example()
    ours = MaskedCategorical(logits.float(), mask)
    for samples, probs, allowed in zip(ours.sample_many(100_000), ours.probs, mask, strict=True):
        counts, expected = samples.bincount(minlength=6), probs[allowed].double()
        assert not counts[~allowed].any()
        if allowed.sum() > 1:
            assert stats.chisquare(counts[allowed], 1e5 * expected / expected.sum()).pvalue > 0.001


def test_first_and_second_derivatives_are_right_at_zero_probability():
    (logits, mask), (other, _) = example(), example(1)

    def figures(logits, other):
        ours = MaskedCategorical(logits, mask)
        kl = ours.kl(MaskedCategorical(other, mask))
        return ours.entropy(), ours.log_prob(torch.full((3,), 3)), kl

    inputs = logits.requires_grad_(), other.requires_grad_()
    assert torch.autograd.gradcheck(figures, inputs)
    assert torch.autograd.gradgradcheck(figures, inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_fifty_thousand_actions_in_any_precision(dtype):
    torch.manual_seed(0)
    mask = torch.arange(50_000) % 5 == 2
    ours = MaskedCategorical(torch.zeros(50_000, dtype=dtype), mask)
    assert ours.entropy().item() == pytest.approx(np.log(10_000), 1e-4)
    assert mask[ours.sample_many(10_000)].all()

"""Each fast path against its plain twin, or against something plainer still."""

import numpy as np
import pytest
import torch
from scipy import stats

from seqenvs.agents.text.appraisal import appraise
from seqenvs.agents.text.discriminator import FILTERS, Discriminator
from seqenvs.agents.text.likelihood import plain_log_probs, token_log_probs
from seqenvs.agents.text.oracles import as_network
from seqenvs.agents.text.sampling import Sampler
from seqenvs.text import Vocabulary
from seqenvs.text.discriminator import FrozenDiscriminator
from seqenvs.text.oracle import Oracle
from seqenvs.text.vocabulary import Sequences
from tests.oracles.text import discriminator_logit, oracle_nll


@pytest.fixture(autouse=True, params=[1, 2], ids=["one-thread", "two-threads"])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(
    ("tokens", "width", "spread"), [(3, 2, 1.0), (150, 7, 1.0), (1000, 32, 0.5), (70, 4, 60.0)]
)
def test_the_sampler_draws_from_the_softmax(tokens, width, spread):
    weight, bias, hidden = (
        torch.randn(tokens, width) * spread,
        torch.randn(tokens),
        torch.randn(19, width),
    )
    masks = torch.ones(2, tokens, dtype=torch.bool)
    masks[1, bias.argmax()] = False
    draws = 100_000  # Enough to show the 4% by which the rough exponentials are off.
    drawn = Sampler(weight, bias, masks)(hidden, 1, draws)
    logits = (hidden.double() @ weight.double().T + bias).masked_fill(~masks[1], -torch.inf)
    expected = logits.softmax(1).numpy() * draws
    counts = np.array([np.bincount(row, minlength=tokens) for row in drawn.numpy()])
    assert not counts[expected < 1e-6].any()
    common = expected > 10
    statistic = ((counts - expected)[common] ** 2 / expected[common]).sum()
    assert stats.chi2.sf(statistic, common.sum()) > 1e-3


def test_rows_are_drawn_independently_and_by_torchs_seed():
    sampler = Sampler(
        torch.zeros(4000, 8), torch.zeros(4000), torch.ones(1, 4000, dtype=torch.bool)
    )
    state = torch.get_rng_state()
    drawn = sampler(torch.zeros(20_000, 8), 0)[:, 0]
    torch.set_rng_state(state)
    assert torch.equal(drawn, sampler(torch.zeros(20_000, 8), 0)[:, 0])
    pairs = np.bincount(drawn[::2] % 8 * 8 + drawn[1::2] % 8)
    assert stats.chisquare(pairs).pvalue > 1e-3


@pytest.mark.parametrize(("rows", "tokens"), [(5, 3), (900, 5000)])
def test_fused_log_probs_and_their_gradient_equal_the_plain_ones(rows, tokens):
    inputs = [
        torch.randn(shape, requires_grad=True) for shape in ((rows, 6), (tokens, 6), (tokens,))
    ]
    masks = torch.arange(tokens) != torch.tensor([[0], [-1]])
    rest = masks, torch.randint(2, (rows,)), torch.randint(1, tokens, (rows,))
    upstream, results = torch.randn(rows), []
    for function in (token_log_probs, plain_log_probs):
        log_probs, entropies = function(*inputs, *rest)
        results.append([log_probs, entropies, *torch.autograd.grad(log_probs @ upstream, inputs)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("width", [5, 32])
def test_the_oracle_as_a_network_follows_the_equations(width):
    oracle = Oracle.random(size=30, width=width)
    network, tokens = as_network(oracle), torch.from_numpy(oracle.sample(4, length=6)).long()
    expected = [oracle_nll(oracle.arrays, row) for row in tokens.tolist()]
    with torch.no_grad():
        context = network.blank(4)
        whole = network.teach(context, tokens)
        inputs = torch.cat([context.last[:, None], tokens[:, :-1]], dim=1)
        stepwise = network.read(inputs, None, inputs >= 0)[0]
    for hidden in (whole, stepwise):
        np.testing.assert_allclose(-network.chances(hidden, tokens)[0].mean(1), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("filters", "has_end"),
    [(FILTERS["paper"], False), (FILTERS["small"], True), ({1: 3, 9: 34}, True)],
)
def test_all_three_discriminators_equal_plain_convolutions(filters, has_end, tmp_path):
    vocabulary = Vocabulary([*map(str, range(40)), *["<end>"] * has_end])
    module, random = Discriminator(vocabulary, filters), np.random.default_rng(0)
    with torch.no_grad():
        module.output.weight *= 10
        module.highway.bias.normal_()
    lengths = random.integers(1, 21, 530) if has_end else [20] * 530
    rows = [random.integers(40, size=length).tolist() for length in lengths]
    tokens, lengths = Sequences.of(rows)
    checked = slice(None, None, 48)
    logits = torch.tensor([discriminator_logit(module, row) for row in rows[checked]])
    module.output.bias.data -= logits.mean()
    expected = (logits - logits.mean()).sigmoid()
    assert expected.std() > 0.01
    module.frozen(20).write(tmp_path / "frozen")
    frozen = FrozenDiscriminator.read(tmp_path / "frozen")
    tensors = torch.from_numpy(tokens), torch.from_numpy(lengths)
    few = [part[checked] for part in tensors]
    np.testing.assert_allclose(module(*few).detach().sigmoid(), expected, atol=1e-5)
    np.testing.assert_allclose(frozen(tokens[checked], lengths[checked]), expected, atol=1e-5)
    np.testing.assert_allclose(frozen.to("cpu")(*few), expected, atol=1e-5)
    np.testing.assert_allclose(appraise(module, *tensors).sigmoid()[checked], expected, atol=1e-3)

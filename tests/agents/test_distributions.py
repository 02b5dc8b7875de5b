"""The whole family of distributions, against SciPy, statistics and finite differences."""

import itertools

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from scipy import integrate, special, stats
from stable_baselines3 import PPO
from stable_baselines3.common.distributions import kl_divergence
from stable_baselines3.common.policies import ActorCriticPolicy

from seqenvs import InputError
from seqenvs.agents.distributions import Bernoulli, Categorical, make_distribution

SPACES = {
    "masked": spaces.Discrete(5),
    "categorical": spaces.Discrete(5),
    "multi": spaces.MultiDiscrete([3, 1, 4]),
    "gaussian": spaces.Box(-1, 1, (3,)),
    "bernoulli": spaces.MultiBinary(3),
}
MASK = torch.tensor([True, False, True, True, False])
SAMPLES = 100_000
every_kind = pytest.mark.parametrize("kind", SPACES)


def standard(kind):
    return make_distribution(SPACES[kind], masked=kind == "masked")


def parameters(kind, seed, *batch):
    random = torch.Generator().manual_seed(seed)
    size = standard(kind).flat_size
    return 0.7 * torch.randn(*batch, size, generator=random, dtype=torch.float64)


def build(kind, flat):
    distribution = standard(kind).from_flat(flat)
    if kind == "masked":
        distribution.apply_masking(MASK)
    return distribution


def scipy_factors(kind, flat):
    """One SciPy distribution for each independent part of the action."""
    flat = flat.numpy()
    if kind == "gaussian":
        return [stats.norm(flat[part], np.exp(flat[3 + part])) for part in range(3)]
    if kind == "bernoulli":
        return [stats.bernoulli(special.expit(logit)) for logit in flat]
    flat = np.where(MASK, flat, -np.inf) if kind == "masked" else flat
    parts = np.split(flat, [3, 4]) if kind == "multi" else [flat]
    return [stats.rv_discrete(values=(range(len(part)), special.softmax(part))) for part in parts]


def scipy_kl(kind, p, q):
    if kind == "gaussian":
        return integrate.quad(lambda x: p.pdf(x) * (p.logpdf(x) - q.logpdf(x)), -40, 40)[0]
    return stats.entropy(p.pmf(range(5)), q.pmf(range(5)))


@every_kind
def test_it_equals_scipy(kind):
    torch.manual_seed(0)
    flat, other = parameters(kind, 0), parameters(kind, 1)
    ours, factors = build(kind, flat), scipy_factors(kind, flat)
    for action in (ours.sample() for _ in range(5)):
        pairs = zip(factors, action.reshape(-1).tolist(), strict=True)
        expected = sum(p.logpdf(x) if kind == "gaussian" else p.logpmf(x) for p, x in pairs)
        assert ours.log_prob(action).item() == pytest.approx(expected)
    assert ours.entropy().item() == pytest.approx(sum(p.entropy() for p in factors))
    assert ours.mean().reshape(-1).tolist() == pytest.approx([p.mean() for p in factors])
    modes = [p.median() if kind == "gaussian" else p.pmf(range(5)).argmax() for p in factors]
    assert ours.mode().reshape(-1).tolist() == pytest.approx(modes)
    pairs = zip(factors, scipy_factors(kind, other), strict=True)
    expected = sum(scipy_kl(kind, p, q) for p, q in pairs)
    assert ours.kl(build(kind, other)).item() == pytest.approx(expected)


@every_kind
def test_samples_agree_with_entropy_kl_and_mean_within_three_standard_errors(kind):
    torch.manual_seed(0)
    flat = parameters(kind, 0).float()
    p, q = build(kind, flat), build(kind, parameters(kind, 1).float())
    samples = build(kind, flat.expand(SAMPLES, -1)).sample()
    for draws, exact in (
        (-p.log_prob(samples), p.entropy()),
        (-p.entropy() - q.log_prob(samples), p.kl(q)),
        (samples.double(), p.mean()),
    ):
        assert ((draws.mean(0) - exact).abs() <= 3 * draws.std(0) / SAMPLES**0.5).all()


@every_kind
def test_first_and_second_derivatives_equal_finite_differences(kind):
    torch.manual_seed(0)
    inputs = parameters(kind, 0, 2).requires_grad_(), parameters(kind, 1, 2).requires_grad_()
    actions = build(kind, inputs[0]).sample()
    assert not actions.requires_grad

    def figures(flat, other):
        ours = build(kind, flat)
        return ours.log_prob(actions), ours.entropy(), ours.kl(build(kind, other)), ours.mean()

    assert torch.autograd.gradcheck(figures, inputs)
    assert torch.autograd.gradgradcheck(figures, inputs)


@every_kind
@pytest.mark.parametrize(
    "index", [1, (0, 2), slice(1, None), (..., 1), torch.tensor([False, True])], ids=str
)
def test_indexing_and_flat_parameters_keep_the_distribution(kind, index):
    torch.manual_seed(0)
    whole = build(kind, parameters(kind, 0, 2, 3))
    actions = whole.sample()
    chosen = actions.flatten(0, 1)[torch.arange(6).view(2, 3)[index]]
    for part in (whole[index], standard(kind).from_flat(whole.flat())[index]):
        assert type(part) is type(whole)
        torch.testing.assert_close(part.entropy(), whole.entropy()[index])
        torch.testing.assert_close(part.log_prob(chosen), whole.log_prob(actions)[index])
    with pytest.raises(IndexError):
        whole[0, 0, 0]


@every_kind
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_computed_in_float32(kind, dtype):
    flat = (8 * parameters(kind, 0, 4)).to(dtype)
    half, full = build(kind, flat), build(kind, flat.float())
    actions, other = half.sample(), standard(kind)
    for figure in (lambda p: p.log_prob(actions), lambda p: p.entropy(), lambda p: p.kl(other)):
        assert figure(half).isfinite().all()
        assert torch.equal(figure(half), figure(full))


@every_kind
def test_it_stays_on_its_device_and_never_waits_for_it(kind):
    ours = build(kind, parameters(kind, 0, 4).to("meta"))
    figures = ours.log_prob(ours.sample()), ours.entropy(), ours.kl(ours), ours.mode(), ours.mean()
    assert all(figure.is_meta for figure in figures)


@every_kind
def test_a_head_learns_a_distribution_for_each_latent_vector(kind):
    torch.manual_seed(0)
    flat = parameters(kind, 0, 2).float()
    if kind == "gaussian":
        flat[1, 3:] = flat[0, 3:]  # As in SB3, deviations do not depend on the latent vector.
    target, head = build(kind, flat), standard(kind).head(2)
    inputs = (torch.eye(2), MASK) if kind == "masked" else (torch.eye(2),)
    optimizer = torch.optim.Adam(head.parameters(), 0.05)
    first = head(*inputs)
    for _ in range(120):
        optimizer.zero_grad()
        head(*inputs).kl(target).sum().backward()
        optimizer.step()
    assert head(*inputs).kl(target).max() < 1e-3 < first.kl(target).min()


@pytest.mark.parametrize(
    ("kind", "logits"),
    [(Categorical, [-np.inf, 3, -np.inf]), (Bernoulli, [-np.inf, np.inf, 200, -200])],
)
def test_a_certain_action_has_no_entropy_and_finite_gradients(kind, logits):
    logits = torch.tensor(logits, requires_grad=True)
    ours = kind(logits)
    assert torch.equal(ours.sample(), ours.mode())
    figures = torch.stack([ours.entropy(), ours.kl(ours), ours.log_prob(ours.mode())])
    assert not figures.any()
    assert torch.autograd.grad(figures.sum(), logits)[0].isfinite().all()


def test_bernoullis_kl_is_finite_where_a_probability_rounds_to_one():
    kl = Bernoulli(torch.zeros(1)).kl(Bernoulli(torch.tensor([30.0])))
    assert kl.item() == pytest.approx(15 - np.log(2))


def test_fifty_thousand_unmasked_actions():
    torch.manual_seed(0)
    logits = torch.randn(50_000)
    ours, probs = Categorical(logits), special.softmax(logits.double().numpy())
    assert ours.entropy().item() == pytest.approx(stats.entropy(probs), 1e-5)
    counts = (ours.sample_many(SAMPLES) // 1000).bincount()
    assert stats.chisquare(counts, SAMPLES * probs.reshape(50, -1).sum(1)).pvalue > 0.001


class Guess(gymnasium.Env):
    """One step, which pays more the nearer the action is to all ones."""

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, action_space):
        self.action_space = action_space

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.last = action
        return np.ones(1, np.float32), -float(np.abs(action - 1).sum()), True, False, {}

    def action_masks(self):
        return MASK.numpy()


class Ours:
    def _build(self, lr_schedule):
        masked = isinstance(self, MaskableActorCriticPolicy)
        self.action_dist = make_distribution(self.action_space, masked=masked)
        super()._build(lr_schedule)


class Policy(Ours, ActorCriticPolicy):
    pass


class MaskablePolicy(Ours, MaskableActorCriticPolicy):
    pass


@every_kind
def test_a_stock_sb3_policy_learns_with_it_and_agrees_with_sb3s_own(kind):
    masked = kind == "masked"
    algorithm, policy = (MaskablePPO, MaskablePolicy) if masked else (PPO, Policy)
    settings = {"n_steps": 64, "n_epochs": 5, "learning_rate": 0.02, "seed": 0, "device": "cpu"}
    settings["policy_kwargs"] = {"net_arch": []}
    ours = algorithm(policy, Guess(SPACES[kind]), **settings).learn(384).policy
    theirs = algorithm("MlpPolicy", Guess(SPACES[kind]), **settings).policy
    theirs.load_state_dict(ours.state_dict())
    seen, masks = torch.ones(2000, 1), [MASK.repeat(2000, 1)] * masked
    actions, _, log_probs = ours(seen, False, *masks)
    learnt = ours.get_distribution(seen, *masks)
    assert type(learnt) is type(standard(kind))
    _, *expected = theirs.evaluate_actions(seen, actions, *masks)
    torch.testing.assert_close([log_probs, learnt.entropy()], expected)
    untrained = build(kind, torch.zeros(2000, learnt.flat_size))
    torch.testing.assert_close(
        kl_divergence(learnt, untrained).reshape(2000, -1).sum(1), learnt.kl(untrained)
    )
    misses = [(each - 1.0).abs().mean() for each in (actions, untrained.sample())]
    assert misses[0] < 0.85 * misses[1]
    assert not masked or MASK[actions].all()


def test_spaces_with_several_axes_are_flattened():
    grids = (
        spaces.Box(0, 1, (2, 3)),
        spaces.MultiBinary((2, 3)),
        spaces.MultiDiscrete([[2] * 3] * 2),
    )
    assert [make_distribution(space).sample().shape for space in grids] == [(6,)] * 3


def test_the_probabilities_of_all_joint_actions_add_up_to_one():
    actions = torch.tensor(list(itertools.product(range(3), range(1), range(4))))
    total = build("multi", parameters("multi", 0)).log_prob(actions).exp().sum()
    assert total.item() == pytest.approx(1)


@pytest.mark.parametrize(
    ("space", "masked", "message"),
    [
        (spaces.Discrete(3, start=1), False, "count from 0"),
        (spaces.Box(0, 5, (2,), int), False, "Box of floats"),
        (spaces.Tuple([spaces.Discrete(2)]), False, "no distribution"),
        (spaces.MultiBinary(2), True, "Only Discrete"),
    ],
)
def test_a_space_without_a_distribution_is_refused(space, masked, message):
    with pytest.raises(InputError, match=message):
        make_distribution(space, masked=masked)


@every_kind
def test_parameters_of_the_wrong_size_are_refused(kind):
    with pytest.raises(InputError, match=r"shape \(4, 7\)"):
        standard(kind).from_flat(torch.zeros(4, 7))

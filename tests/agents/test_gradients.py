"""The estimators against the exact gradient, by enumeration, and the rest against formulas."""

import numpy as np
import pytest
import torch
from scipy import stats

from seqenvs.agents import Reinforce, make_vec_env
from seqenvs.agents.algorithms import baselines, losses
from seqenvs.agents.algorithms.experience import play
from seqenvs.agents.algorithms.objective import objective
from seqenvs.agents.batch import Simulator
from seqenvs.seeding import instance_range
from tests.toys import Pick, PickPolicy, every_episode

TABLE = np.random.default_rng(0).random((3, 4), np.float32)
BATCHES = 20


class RankedPick(Pick):
    """Only the last action pays, and it is the answer."""

    num_outcomes = 3

    def final_outcomes(self, instances, state):
        return np.tile(np.arange(4), (len(state.last), 1))

    def final_rewards(self, instances, state):
        return instances.table[state.instance, -1]


def make(episodes=2000, **settings):
    env = make_vec_env(Pick(TABLE), episodes // settings.get("rollouts", 1))
    return Reinforce(PickPolicy, env, seed=1, device="cpu", **settings)


def experience_of(model):
    problem = model.env.problem
    instances = instance_range(problem, 0, 0, model.n_envs)
    simulator = Simulator(problem, model.device)
    reference = model.reference and model.reference.network
    return play(model.policy.network, simulator, instances, model.settings, reference=reference)


def gradient(model, value):
    network = model.policy.network
    parts = torch.autograd.grad(value, [network.logits, network.read.bias])
    return torch.cat([part.flatten() for part in parts]).numpy()


def assert_estimates(model, exact):
    """Hold the mean over batches to within five standard errors, and those to be small."""
    steps = [
        -gradient(model, objective(experience_of(model), model.baseline, model.settings)[0])
        for _ in range(BATCHES)
    ]
    error = stats.sem(steps)
    assert (np.abs(np.mean(steps, axis=0) - exact) <= 5 * error + 1e-5).all()
    assert np.linalg.norm(error) < 0.05 * np.linalg.norm(exact)


@pytest.mark.parametrize(
    "settings",
    [
        {"baseline": "none"},
        {"baseline": "moving-average"},
        {"baseline": "critic"},
        {"baseline": "greedy-rollout"},
        {"baseline": "leave-one-out", "rollouts": 2},
        {"baseline": "none", "credit": "step", "gamma": 1},
        {"baseline": "critic", "credit": "step", "gamma": 1},
        {"baseline": "leave-one-out", "rollouts": 4, "credit": "step", "gamma": 1},
        {"baseline": "none", "exact_last_step": True},
        {"baseline": "leave-one-out", "rollouts": 4, "exact_last_step": True},
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_unbiased_settings_give_the_exact_gradient(settings):
    model = make(**settings)
    episodes = every_episode(model.policy.network, TABLE)
    expected = sum(sum(log_probs).exp() * sum(rewards) for _, rewards, log_probs, _ in episodes)
    assert_estimates(model, gradient(model, expected))


@pytest.mark.parametrize(
    "settings",
    [
        {"baseline": "leave-one-out", "rollouts": 4},
        {"baseline": "critic", "credit": "step", "gamma": 1},
        {"baseline": "leave-one-out", "rollouts": 4, "exact_last_step": True},
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_the_kl_term_gives_the_exact_gradient(settings):
    model = make(kl_coef=1.5, **settings)
    model.reference = Reinforce(PickPolicy, model.env, seed=2, device="cpu").policy
    pairs = zip(
        every_episode(model.policy.network, TABLE),
        every_episode(model.reference.network, TABLE),
        strict=True,
    )
    expected = sum(
        sum(own).exp() * (sum(rewards) - 1.5 * (sum(own) - sum(other).detach()))
        for (_, rewards, own, _), (_, _, other, _) in pairs
    )
    assert_estimates(model, gradient(model, expected))


def test_supplied_values_replace_the_returns():
    def doubled_actions(experience):
        return 2.0 * experience.actions

    model = make(baseline="none", step_values=doubled_actions, optimizer="sgd", max_grad_norm=None)
    surrogate = sum(
        sum(log_probs).exp().item() * log_prob * 2 * action
        for actions, _, log_probs, _ in every_episode(model.policy.network, TABLE)
        for action, log_prob in zip(actions, log_probs, strict=True)
    )
    exact, network = gradient(model, surrogate), model.policy.network
    model.learn(1)
    found = -torch.cat([network.logits.grad.flatten(), network.read.bias.grad]).numpy()
    assert np.linalg.norm(found - exact) < 0.2 * np.linalg.norm(exact)


def test_a_share_of_steps_is_greedy():
    model = make(20_000, baseline="none", greedy_share=0.3)
    chances = np.zeros(4)
    for actions, _, log_probs, _ in every_episode(model.policy.network, TABLE):
        chances[actions[0]] = log_probs[0].exp().item()
    counts = np.bincount(experience_of(model).actions[..., 0].flatten(), minlength=4)
    expected = 0.7 * chances + 0.3 * np.eye(4)[chances.argmax()]
    assert stats.chisquare(counts, expected / expected.sum() * 20_000).pvalue > 1e-3


def test_the_group_mean_shrinks_the_gradient_by_one_rollout():
    model = make(baseline="group-mean", rollouts=2)
    episodes = every_episode(model.policy.network, TABLE)
    expected = sum(sum(log_probs).exp() * sum(rewards) for _, rewards, log_probs, _ in episodes)
    assert_estimates(model, gradient(model, expected / 2))


def test_discounted_credit_and_entropy_follow_their_formula():
    model, surrogate = make(baseline="none", credit="step", gamma=0.5, ent_coef=2.0), 0
    for _, rewards, log_probs, entropies in every_episode(model.policy.network, TABLE):
        for step, log_prob in enumerate(log_probs):
            to_come = sum(reward * 0.5**wait for wait, reward in enumerate(rewards[step:]))
            surrogate += sum(log_probs).exp().item() * (log_prob * to_come + 2 * entropies[step])
    assert_estimates(model, gradient(model, surrogate))


def test_sharpness_gives_the_gradient_of_the_ranking_objective():
    table = TABLE * np.float32([[0], [0], [1]])
    model = Reinforce(
        PickPolicy, make_vec_env(RankedPick(table), 1), seed=1, device="cpu",
        exact_last_step=True, sharpness=3, scale_floor=0.1, rollouts=20_000,
    )  # fmt: skip
    chances = torch.zeros(4)
    for actions, _, log_probs, _ in every_episode(model.policy.network, table):
        if len(actions) == 3:
            chances = chances + torch.eye(4)[actions[-1]] * sum(log_probs).exp()
    chances, worth = chances[1:], torch.tensor(table[2, 1:])
    value = (chances**3 @ worth) / (chances**3).sum()
    assert_estimates(model, gradient(model, (value * chances.sum() ** 0.25 + 0.1).log()))


def test_dividing_by_length_follows_its_formula():
    model = make(10_000, baseline="none", divide_by_length=True)
    episodes = every_episode(model.policy.network, TABLE)
    expected = sum(sum(logs).exp() * np.mean(rewards) for _, rewards, logs, _ in episodes)
    assert_estimates(model, gradient(model, expected))


def test_a_forced_start_is_not_credited():
    model = make(multi_start=True, rollouts=4)
    experience = experience_of(model)
    assert (experience.actions[..., 0].sort().values == torch.arange(4)).all()
    assert not experience.chosen[..., 0].any()


def test_dropped_actions_raise_the_recorded_probabilities():
    experience = experience_of(make(baseline="none", action_dropout=0.999))
    assert (experience.actions[..., 0] == 0).float().mean() > 0.99
    assert experience.log_probs[..., 0].median() == 0


def test_temperature_divides_the_logits():
    experience = experience_of(make(baseline="none", temperature=1e4))
    np.testing.assert_allclose(experience.log_probs[..., 0].detach(), -np.log(4), atol=1e-3)


def test_ranks_equal_scipys_with_ties():
    returns = torch.tensor([[3.0, 1.0, 3.0 + 1e-13, 7.0, -2.0]], dtype=torch.float64)
    expected = (stats.rankdata([3, 1, 3, 7, -2]) - 3) / 2
    np.testing.assert_allclose(losses.rank_advantages(returns[..., None])[0, :, 0], expected)


def test_padding_never_counts():
    live, values = (
        torch.tensor([[[True, False], [True, True]]]),
        torch.tensor([[[1, np.nan], [2, 6]]]),
    )
    assert losses.episode_mean(values, live) == 4.5
    assert losses.step_mean(values, live) == 3


def test_the_t_test_is_scipys():
    samples = np.random.default_rng(0).normal(0.3, 1, (200, 30))
    expected = stats.ttest_1samp(samples, 0, axis=1, alternative="greater").pvalue < 0.05
    assert 0.2 < expected.mean() < 0.8
    assert [baselines.is_improvement(gains) for gains in samples] == expected.tolist()

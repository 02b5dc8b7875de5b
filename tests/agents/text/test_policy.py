import copy
from collections import Counter

import numpy as np
import pytest
import torch
from scipy import stats

from seqenvs.agents import Reinforce, TokenPolicy, make_vec_env, search
from seqenvs.agents.algorithms import ReinforceSettings
from seqenvs.agents.algorithms.experience import play
from seqenvs.agents.batch import Simulator
from seqenvs.agents.text.rollouts import lag_behind, prefix_values
from seqenvs.seeding import listed_instances
from seqenvs.text import TokenGen
from tests.oracles.text import every_sequence

LENGTH, PROMPTS = 4, [[1, 0], [-1, 1]]
NETWORKS = [
    {"width": 16},
    {"width": 10, "embedding": 4, "layers": 2, "tied": True},
    {"architecture": "transformer", "width": 64, "layers": 2},
]


def score_of(tokens):
    return np.sin(sum((token + 1) * (place + 1) ** 2 for place, token in enumerate(tokens))) ** 2


def scorer(tokens, lengths):
    codes = (tokens + 1) * (1 + np.arange(tokens.shape[1])) ** 2
    return np.sin((codes * (np.arange(tokens.shape[1]) < lengths[:, None])).sum(1)) ** 2


class Case:
    """A random policy on three tokens, and every sequence that it can write after each prompt."""

    def __init__(self, keywords, end, seed=0):
        prompts = [[token for token in prompt if token >= 0] for prompt in PROMPTS]
        self.problem = TokenGen(scorer, ["a", "b", "<end>" if end else "c"], LENGTH, prompts)
        env = make_vec_env(self.problem, 2)
        self.model = Reinforce(TokenPolicy, env, policy_kwargs=keywords, seed=seed, device="cpu")
        self.network, self.instances = (
            self.model.policy.network,
            listed_instances(self.problem, [0, 1]),
        )
        with torch.no_grad():
            self.network.embedding *= 8
            self.network.temperature.fill_(0.8)
        self.chances = [every_sequence(self.model.policy, 3, LENGTH, end, each) for each in PROMPTS]
        self.scores = [
            {actions: score_of([*prompt, *(a for a in actions if a != end)]) for actions in chances}
            for prompt, chances in zip(prompts, self.chances, strict=True)
        ]


@pytest.fixture(scope="module", params=[(n, end) for n in NETWORKS for end in (None, 2)], ids=str)
def case(request):
    return Case(*request.param)


def trimmed(actions):
    return tuple(action for action in actions.tolist() if action >= 0)


def test_a_wide_beam_with_forked_memory_equals_enumeration(case):
    found = search.beam_search(case.model, case.problem, case.instances, 100)
    for row, chances in enumerate(case.chances):
        sequences = list(map(trimmed, found.actions[row]))
        assert sorted(sequences) == sorted(chances)
        np.testing.assert_allclose(
            np.exp(found.log_probs[row]), [*map(chances.get, sequences)], 1e-3
        )
        np.testing.assert_allclose(found.returns[row], [*map(case.scores[row].get, sequences)])


@pytest.mark.parametrize("ent_coef", [0, 0.1], ids=["fused", "stepwise"])
def test_training_samples_and_scores_the_policys_own_distribution(case, ent_coef):
    other = Case(case.model.policy_kwargs, case.problem.end, seed=1)
    settings = ReinforceSettings(baseline="none", rollouts=3000, ent_coef=ent_coef)
    simulator = Simulator(case.problem, torch.device("cpu"))
    played = play(case.network, simulator, case.instances, settings, reference=other.network)
    for row, chances in enumerate(case.chances):
        sequences = list(map(trimmed, played.actions.where(played.live, -1)[row]))
        for log_probs, exact in (
            (played.log_probs, chances),
            (played.reference_log_probs, other.chances[row]),
        ):
            whole = (log_probs * played.live)[row].sum(-1).exp().detach()
            np.testing.assert_allclose(whole, [*map(exact.get, sequences)], rtol=1e-3)
        np.testing.assert_allclose(
            played.rewards[row].sum(-1), [*map(case.scores[row].get, sequences)]
        )
        counts = Counter(sequences)
        common = [key for key in chances if chances[key] > 0.002]
        statistic = sum(
            (counts[key] - 3000 * chances[key]) ** 2 / (3000 * chances[key]) for key in common
        )
        assert stats.chi2.sf(statistic, len(common)) > 1e-4


def test_rollout_values_converge_to_the_exact_expectation(case):
    picks = [
        (row, actions) for row in (0, 1) for actions in sorted(case.chances[row], key=len)[::9]
    ]
    actions = torch.tensor([[*each, *[-1] * (LENGTH - len(each))] for _, each in picks])
    prompts = torch.tensor([PROMPTS[row] for row, _ in picks])

    def exact(row, prefix):
        ways = [key for key in case.chances[row] if key[: len(prefix)] == prefix]
        return np.average(
            [*map(case.scores[row].get, ways)], weights=[*map(case.chances[row].get, ways)]
        )

    expected = np.array(
        [[exact(row, each[: step + 1]) for step in range(LENGTH)] for row, each in picks]
    )
    errors = {
        count: prefix_values(case.network, case.problem, actions, count, prompts=prompts).numpy()
        - expected
        for count in (20, 2000)
    }
    assert abs(errors[2000]).max() < 4 * 0.5 / 2000**0.5  # A score's deviation is at most a half.
    assert errors[2000].std() < errors[20].std() / 5
    is_over = np.arange(1, LENGTH + 1) >= (actions >= 0).sum(1, keepdim=True).numpy()
    assert abs(errors[20][is_over]).max() < 1e-12


def test_the_rollout_policy_lags_and_leaves_the_generator_unchanged():
    generator, rollout = (Case(NETWORKS[0], None, seed).network for seed in (0, 1))
    before = [copy.deepcopy(each.state_dict()) for each in (generator, rollout)]
    lag_behind(rollout, generator, 0.8)
    for name, weight in generator.state_dict().items():
        assert torch.equal(weight, before[0][name])
        torch.testing.assert_close(rollout.state_dict()[name], 0.8 * before[1][name] + 0.2 * weight)


@pytest.mark.parametrize("architecture", ["lstm", "transformer"])
def test_reinforce_learns_to_repeat_its_prompt_backwards(architecture):
    def mirrored(tokens, lengths):
        return (tokens[:, :2] == tokens[:, :1:-1]).mean(1)

    problem = TokenGen(mirrored, 4, 2, [[a, b] for a in range(4) for b in range(4)])
    keywords = {"architecture": architecture, "width": 32}
    model = Reinforce(
        "TokenPolicy",
        make_vec_env(problem, 16),
        3e-3,
        policy_kwargs=keywords,
        seed=0,
        ent_coef=0.15,
    )

    def accuracy():
        return search.greedy(model, problem, listed_instances(problem, range(16))).returns.mean()

    assert accuracy() < 0.5
    model.learn(50_000)
    assert accuracy() > 0.9

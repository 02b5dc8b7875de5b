import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

from seqenvs import InputError, InputWarning
from seqenvs.agents import make_vec_env
from seqenvs.testing import check_problem
from seqenvs.text import TokenGen, Vocabulary, discriminator, generators, scorers
from seqenvs.text.vocabulary import Sequences

ID = "seqenvs/TokenGen-v0"
WORDS = ["a", "b", "<end>", "<unknown>", "$c^"]


def weighted(tokens, lengths):
    return (tokens * (1 + np.arange(tokens.shape[1]))).sum(1) + 0.5 * lengths


class Recorder:
    minimum = -3.0

    def __init__(self):
        self.calls = []

    def __call__(self, tokens, lengths):
        self.calls.append(Sequences(tokens, lengths).lists())
        return -lengths / 10


@pytest.mark.parametrize(
    "keywords",
    [
        {"vocabulary": 4, "max_length": 1},
        {"vocabulary": WORDS, "max_length": 4, "prompts": ["a b", [], [4], ["b", "zebra", "a"]]},
    ],
)
def test_other_forms_keep_every_promise(keywords):
    check_problem(TokenGen, scorer=weighted, **keywords)


@pytest.mark.parametrize("device", [None, "cpu"])
def test_the_scorer_sees_just_the_finished_rows_in_one_batch(device):
    scorer = Recorder()
    env = gymnasium.make_vec(
        ID, 4, scorer=scorer, vocabulary=WORDS, max_length=3, prompts=[[1, 1], [4]],
        autoreset_mode="disabled", device=device,
    )  # fmt: skip
    env.reset(options={"instance": [0, 1, 0, 1]})
    steps = [env.step(np.array(row)) for row in ([0, 1, 4, 2], [2, 2, 0, 0], [0, 0, 1, 0], [0] * 4)]
    assert scorer.calls == [[[1, 1, 0], [4, 1]], [[1, 1, 4, 0, 1]]]
    rewards = [step[1].tolist() for step in steps]
    assert rewards == [[0, 0, 0, -3], [-0.3, -0.2, 0, 0], [0, 0, -0.5, 0], [0] * 4]


def test_the_observation_holds_prompt_and_tokens():
    env = gymnasium.make(ID, scorer=weighted, vocabulary=WORDS, max_length=3, prompts=["a b", "b"])
    observation, _ = env.reset(options={"instance": 1})
    assert observation["action_mask"].tolist() == [True, True, False, False, True]
    observation = {key: value.tolist() for key, value in env.step(4)[0].items()}
    mask = [True, True, True, False, True]
    assert observation == {
        "action_mask": mask,
        "length": [1],
        "prompt": [-1, 1],
        "tokens": [4, -1, -1],
    }


def finish(scorer, device=None):
    env = gymnasium.make_vec(
        ID, 2, scorer=scorer, vocabulary=["a", "<end>"], max_length=1, device=device
    )
    env.reset()
    return env.step(np.zeros(2, np.int64))[1].tolist()


@pytest.mark.parametrize("device", [None, "cpu"])
@pytest.mark.parametrize(
    ("scores", "cause"),
    [
        ([0.5, np.nan], r"returned NaN for the tokens \[0\]"),
        (torch.tensor([np.inf, 0]), "returned inf"),
        (np.zeros((2, 1)), r"shape \(2, 1\) for 2 sequences"),
        (0.5, r"shape \(\) for 2"),
        ([1, 2, 3], r"shape \(3,\)"),
        (None, "returned None"),
        (["1", "2"], "one number a sequence"),
        ([[1], [1, 2]], "one number a sequence"),
    ],
)
def test_bad_scores_are_refused(scores, cause, device):
    with pytest.raises(InputError, match=cause):
        finish(lambda tokens, lengths: scores, device)


def test_a_score_below_the_declared_minimum_gives_a_notice():
    with pytest.warns(InputWarning, match="Set scorer.minimum"):
        assert finish(lambda tokens, lengths: -lengths) == [-1, -1]


@pytest.mark.parametrize("device", [None, "cpu"])
def test_a_torch_module_gets_tensors(device):
    class Bag(torch.nn.Embedding):
        def forward(self, tokens, lengths):
            return super().forward(tokens).sum((1, 2))

    assert finish(Bag(2, 1, _weight=torch.tensor([[3.0], [4.0]])), device) == [3, 3]


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"scorer": "discriminatr"}, "must be 'discriminator'"),
        ({"scorer": 3}, "function of tokens and lengths"),
        ({"scorer": __file__}, "the discriminator is truncated or damaged"),
        ({"vocabulary": 5}, "knows only its own"),
        ({"vocabulary": "abc"}, "separator=''"),
        ({"vocabulary": ["a", "a"]}, "'a' twice"),
        ({"vocabulary": ["<end>"]}, "needs a token besides"),
        ({"vocabulary": [1, 2]}, "Give strings"),
        ({"max_length": 0}, "max_length is 0"),
        ({"prompts": []}, "prompts is empty"),
        ({"prompts": "the cat"}, "no such file"),
        ({"prompts": ["the", "the zebra"]}, r"prompts\[1\]: 'zebra' is not in"),
        ({"prompts": [[0, 999]]}, "999 is not a token's id"),
        ({"prompts": [3]}, "A prompt is a text"),
        ({"prompts": ["the " * 1025]}, "too long"),
    ],
)
def test_bad_keywords_are_refused(keywords, cause):
    with pytest.raises(InputError, match=cause):
        gymnasium.make(ID, **keywords)


def test_the_shipped_discriminator_is_small_and_knows_its_grammar():
    assert Path(scorers.__file__).with_name("discriminator.safetensors").stat().st_size < 1e6
    problem, random = TokenGen(), np.random.default_rng(0)
    assert problem.vocabulary.tokens == generators.vocabulary().tokens
    real = [problem.vocabulary.encode(row) for row in generators.sentences(300, seed=9)]
    shuffled = [random.permutation(row).tolist() for row in real]
    scores = [problem.scorer(*Sequences.of(rows)) for rows in (real, shuffled)]
    assert (scores[0] > scores[1]).mean() > 0.98
    assert scores[0].mean() > 0.5 > 3 * scores[1].mean()


def test_the_default_env_runs_without_torch():
    script = (
        "import sys, gymnasium, seqenvs; sys.modules['torch'] = None;"
        f"env = gymnasium.make('{ID}'); env.reset(); env.step(5); print(env.step(0)[1])"
    )
    assert 0 < float(subprocess.check_output([sys.executable, "-c", script])) < 1


def test_stock_maskable_ppo_improves_on_the_default():
    env = make_vec_env(ID, 64, seed=0)
    model = MaskablePPO("MultiInputPolicy", env, 2e-3, 16, 256, 4, seed=0, device="cpu")

    def reward():
        return np.mean([episode["r"] for episode in model.ep_info_buffer])

    model.learn(1024)
    before = reward()
    model.learn(40_000)
    assert reward() > 2 * before


def test_any_token_can_be_drawn():
    tokens = Vocabulary(["$\\frac{", "漢", "\x1b[0m", " ", "w" * 500], separator="")
    env = gymnasium.make(
        ID, scorer=weighted, vocabulary=tokens, max_length=200, render_mode="rgb_array"
    )
    env.reset()
    before = env.render()
    for action in range(5):
        env.step(action)
    assert (env.render() != before).any()


def test_tabulated_filters_equal_the_plain_ones_and_refuse_an_unknown_id(monkeypatch):
    path = Path(discriminator.__file__).with_name(discriminator.FILE)
    tabulated, plain = (discriminator.FrozenDiscriminator.read(path) for _ in range(2))
    tokens = np.random.default_rng(0).integers(len(plain.vocabulary), size=(13, 12))
    got = tabulated(tokens, np.arange(13))
    monkeypatch.setattr(discriminator, "_MOST_ENTRIES", 0)
    np.testing.assert_allclose(got, plain(tokens, np.arange(13)), rtol=1e-10)
    assert tabulated._tables
    assert not plain._tables
    with pytest.raises(IndexError):
        tabulated(tokens + 1000, np.arange(13))

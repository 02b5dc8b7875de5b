import copy
import math

import numpy as np
import pytest
import torch

from seqenvs import InputError
from seqenvs.agents import Mimic, Reinforce, SeqGAN, make_vec_env
from seqenvs.agents.text import evaluation
from seqenvs.agents.text.oracles import as_network
from seqenvs.agents.text.pretraining import mean_nll
from seqenvs.agents.text.sharpening import fitted_temperature, samples
from seqenvs.text import Vocabulary, self_bleu
from seqenvs.text.oracle import Oracle
from tests.oracles.text import every_sequence

LETTERS = Vocabulary(["a", "b", "<end>"], separator="")
CORPUS = ["ab"] * 5 + ["b"] * 2 + ["bba"]
TRUTH = {(0, 1, 2): 5 / 8, (1, 2): 2 / 8, (1, 1, 0, 2): 1 / 8}
SMALL = {"policy_kwargs": {"width": 16}, "seed": 0, "device": "cpu", "dropout": 0.0}


def make(held_out=(), **settings):
    env = make_vec_env(Mimic(LETTERS, CORPUS, held_out), 32)
    return SeqGAN("TokenPolicy", env, **SMALL | settings)


def distance(model):
    chances = every_sequence(model.policy, 3, 4, end=2)
    return sum(abs(chance - TRUTH.get(key, 0)) for key, chance in chances.items()) / 2


def test_maximum_likelihood_finds_the_corpus_distribution():
    model = make(fewest_updates=150, pretraining_rate=0.03, rounds=0, discriminator_warmup=0)
    assert distance(model) > 0.7
    model.learn(10**9)
    assert (model._n_updates, model.share_done()) == (150, 1)
    assert distance(model) < 0.02
    entropy = -sum(p * math.log(p) for p in TRUTH.values()) / sum(
        p * len(k) for k, p in TRUTH.items()
    )
    problem = model.env.problem
    assert mean_nll(model.policy.network, problem, problem.examples) == [
        pytest.approx(entropy, abs=0.01)
    ]


def test_pretraining_goes_back_to_the_weights_that_fit_held_out_data_best():
    def nll(held_out):
        model = make(held_out, fewest_updates=100, rounds=0, discriminator_warmup=0).learn(10**9)
        unlike = Mimic(LETTERS, ["aaa"])
        return mean_nll(model.policy.network, unlike, unlike.examples)[0]

    assert nll(["aaa"]) < nll(()) / 2


@pytest.mark.parametrize("completions", [0, 4])
def test_the_discriminator_alone_teaches_the_corpus_and_a_constant_does_not(completions):
    model = make(
        epochs=0, discriminator_warmup=10, discriminator_steps=1, rounds=80, learning_rate=0.01,
        completions=completions, rollouts=2, payment="logit", ent_coef=1.0, rollout_rate=0.5,
    )  # fmt: skip
    before = distance(model)
    model.learn(10**9)
    assert distance(model) < before / 2
    model.policy.network = model.control()
    assert distance(model) > 0.7


def test_a_round_moves_the_rollout_policy_and_leaves_the_env_alone():
    model = make(epochs=0, discriminator_warmup=0, rounds=1, learning_rate=0.1, rollout_rate=0.75)
    before, scorer = copy.deepcopy(model.policy.network.output), model.env.problem.scorer
    after = model.learn(10**9).policy.network.output
    assert (after - before).abs().max() > 0.09
    torch.testing.assert_close(model.rollout_network.output, 0.75 * before + 0.25 * after)
    assert torch.equal(model.reference.network.output, before)
    assert model.env.problem.scorer is scorer


@pytest.mark.parametrize("stop", [3, 11, 14])
def test_a_checkpoint_from_any_stage_continues_identically(stop, tmp_path):
    settings = {"fewest_updates": 10, "epochs": 1, "discriminator_warmup": 30, "rounds": 4}
    settings |= {"dropout": 0.2, "noise": 0.3, "kl_coef": 0.1, "sample_temperature": 0.9}
    whole, first = make(["ab"], **settings).learn(10**9), make(["ab"], **settings)
    callback = first._setup_learn(10**9, None)[1]
    first._prepare_for_env()
    for _ in range(stop):
        first._update(callback)
    first.save(tmp_path / "part.zip")
    second = SeqGAN.load(tmp_path / "part.zip", first.env, "cpu")
    second.learn(10**9, reset_num_timesteps=False)
    for part in ("policy", "adversary"):
        states = (getattr(model, part).state_dict() for model in (second, whole))
        torch.testing.assert_close(*states, rtol=0, atol=0)
    assert distance(Reinforce.load(tmp_path / "part.zip", device="cpu")) == distance(first)


def test_a_short_budget_still_reaches_every_stage():
    model = make(pretraining=0.5, sample_temperature=0.5).learn(12_000)
    assert all(model.counts)
    assert model.policy.network.temperature == 0.5


@pytest.mark.parametrize("margin", [0.05, 0.1])
def test_a_fitted_temperature_puts_self_bleu_at_the_corpus_own_plus_the_margin(margin):
    oracle = Oracle.random(size=30, width=4)
    corpus = oracle.sample(2000, length=6)
    problem, network = Mimic(Vocabulary(30), corpus), as_network(oracle)
    heat = fitted_temperature(network, problem, margin)
    found = self_bleu(samples(network, problem, 2000, heat, seed=5).lists())
    assert found - self_bleu(corpus) == pytest.approx(margin, abs=0.02)


def test_only_a_gain_at_equal_diversity_beats_the_curve():
    scale = evaluation.ORACLE_SCALE
    curve = {heat: {"test_nll": 9 - heat, "oracle_nll": 4 + 4 * heat} for heat in (0.5, 0.8, 1.0)}

    def judged(test_nll, oracle_nll):
        gain = evaluation.curve_gain({"test_nll": test_nll, "oracle_nll": oracle_nll}, curve, scale)
        return gain and round(gain, 2), evaluation.verdict(gain, scale, 10_000).split()[0]

    assert judged(8.3, 6.6) == (0.2, "beats")
    assert judged(8.3, 6.79) == (0.01, "does")
    assert judged(8.3, 7.0) == (-0.2, "does")
    assert judged(7.9, 8.1) == (-0.1, "does")
    assert judged(8.6, 1.0) == (None, "less")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: SeqGAN("TokenPolicy", "seqenvs/TokenGen-v0").learn(1), "needs a corpus"),
        (lambda: SeqGAN("MaskedPolicy", "seqenvs/TokenGen-v0"), "trains a TokenPolicy"),
        (lambda: Reinforce("TokenPolicy", "seqenvs/TSP-v0"), "needs TokenGen-v0"),
        (lambda: Reinforce("TokenPolicy", make().env).learn(1), "no discriminator yet"),
        (lambda: make(rollout_rate=2), "rollout_rate is 2"),
        (lambda: Mimic(LETTERS, ["a", ""]), "none of them may be empty"),
        (lambda: Mimic(Vocabulary(2), [[0], [0, 1]]), "needs '<end>'"),
        (lambda: Mimic(Vocabulary(2), np.array([[0, 2]])), "outside 0 to 1"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()

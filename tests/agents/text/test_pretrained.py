"""The real models, by name, and a tiny model of another family from a folder."""

import itertools

import gymnasium
import huggingface_hub
import numpy as np
import pytest
import torch
import transformers

from seqenvs import InputError
from seqenvs.agents import PretrainedPolicy, Reinforce, make_vec_env, search
from seqenvs.agents.algorithms.experience import play
from seqenvs.agents.batch import Simulator
from seqenvs.agents.checkpoint import read_checkpoint
from seqenvs.agents.modules import frozen_copy
from seqenvs.agents.text.presets import SentimentPreset
from seqenvs.seeding import listed_instances
from seqenvs.text import Classifier, Vocabulary
from tests.agents.text.models import WORDS
from tests.cli import answer, refusal, train

ID, PRESET = "seqenvs/TokenGen-v0", SentimentPreset()
PROMPTS = ["The movie was", "I", "What can I say about it? It"]


def fetched(name):
    try:
        huggingface_hub.hf_hub_download(name, "config.json")
    except Exception as error:
        pytest.skip(f"The Hugging Face hub is out of reach: {type(error).__name__}")
    return name


def lengths_of(tokens, lengths):
    return lengths


@pytest.mark.parametrize("real", [False, True], ids=["tiny", "distilgpt2"])
def test_cached_padded_batches_equal_the_model_on_one_plain_text(real, tiny):
    name = fetched(PRESET.generator) if real else tiny[0]
    env = make_vec_env(
        ID, 3, scorer=lengths_of, vocabulary=f"hf:{name}", max_length=4, prompts=PROMPTS
    )
    model = Reinforce(
        PretrainedPolicy, env, policy_kwargs={"model": name}, rollouts=2, seed=0, device="cpu"
    )
    plain = transformers.AutoModelForCausalLM.from_pretrained(name)
    tokenizer, problem = transformers.AutoTokenizer.from_pretrained(name), env.problem
    instances = listed_instances(problem, range(3))

    def log_prob(row, actions):
        prompt, actions = tokenizer.encode(PROMPTS[row]), [a for a in actions.tolist() if a >= 0]
        logits = plain(torch.tensor([prompt + actions])).logits[
            0, len(prompt) - 1 : -1, : len(tokenizer)
        ]
        logits[0, tokenizer.eos_token_id] = -torch.inf
        return logits.log_softmax(-1)[range(len(actions)), actions].sum().item()

    beams = search.beam_search(model, problem, instances, 2)
    played = play(model.policy.network, Simulator(problem, model.device), instances, model.settings)
    scored = (played.log_probs * played.live).sum(-1).detach()
    for actions, found in (
        (beams.actions, beams.log_probs),
        (played.actions.where(played.live, -1), scored),
    ):
        expected = [[log_prob(row, each) for each in actions[row]] for row in range(3)]
        np.testing.assert_allclose(found, expected, atol=2e-3)
    env.set_options([{"instance": row} for row in range(3)])
    observation = env.reset()
    for step in range(2):
        actions = model.predict(observation, deterministic=True)[0]
        assert (
            actions.tolist()
            == search.greedy(model, problem, instances).actions[:, 0, step].clip(0).tolist()
        )
        observation = env.step(actions)[0]


def test_the_fused_gradient_is_the_plain_one_on_average(tiny):
    keywords = {"vocabulary": f"hf:{tiny[0]}", "max_length": 3, "prompts": PROMPTS}
    env = make_vec_env(ID, 3, scorer=lengths_of, **keywords)
    model = Reinforce(
        PretrainedPolicy,
        env,
        policy_kwargs={"model": tiny[0]},
        rollouts=50,
        temperature=0.8,
        seed=0,
    )
    network, simulator = model.policy.network, Simulator(env.problem, model.device)
    arguments = network, simulator, listed_instances(env.problem, range(3)), model.settings
    assert network.can_reuse
    fused = play(*arguments, reference=frozen_copy(network))
    torch.testing.assert_close(fused.reference_log_probs, fused.log_probs, atol=1e-4, rtol=0)
    gradients = []
    for played in (fused, play(*arguments, script=fused.actions)):
        total = (played.log_probs * played.live * (played.actions > 4)).sum()
        gradients.append(
            torch.cat([g.flatten() for g in torch.autograd.grad(total, network.tuned)])
        )
    assert (gradients[0] - gradients[1]).norm() < 0.1 * gradients[1].norm()


def test_a_model_that_scales_its_logits_takes_the_plain_path(tiny, tmp_path):
    config = transformers.GraniteConfig(
        vocab_size=9, hidden_size=8, intermediate_size=8, num_hidden_layers=2,
        num_attention_heads=2, logits_scaling=0.1, bos_token_id=0, eos_token_id=1,
    )  # fmt: skip
    transformers.GraniteForCausalLM(config).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(tiny[0]).save_pretrained(tmp_path)
    env = make_vec_env(ID, 2, scorer=lengths_of, vocabulary=f"hf:{tmp_path}", max_length=3)
    keywords = {"model": str(tmp_path)}
    model = Reinforce(PretrainedPolicy, env, policy_kwargs=keywords, kl_coef=0.1, seed=0).learn(1)
    assert not model.policy.network.can_reuse
    assert model.logger.name_to_value["train/kl"] == pytest.approx(0, abs=1e-5)


def test_the_real_classifier_scores_as_its_pipeline_does():
    name, words = fetched(PRESET.classifier), ["<end>", "a", "great", "dull", "film"]
    env = gymnasium.make_vec(
        ID, 2, scorer=f"hf:{name}", vocabulary=words, max_length=3, autoreset_mode="disabled"
    )
    env.reset()
    rewards = sum(env.step(np.array(row))[1] for row in ([1, 3], [2, 4], [4, 0]))
    judged = transformers.pipeline("text-classification", name, top_k=None)(
        ["a great film", "dull film"]
    )
    expected = [
        next(part["score"] for part in each if part["label"] == "POSITIVE") for each in judged
    ]
    np.testing.assert_allclose(rewards, expected, atol=1e-4)
    assert rewards[0] > 0.9 > 0.1 > rewards[1]


def test_tuning_raises_the_score_and_the_result_loads_with_from_pretrained(tiny, tmp_path):
    prompts = map(" ".join, itertools.product(WORDS[3:], repeat=3))
    (tmp_path / "prompts.txt").write_text("\n".join(prompts))
    flags = ["--generator", tiny[0], "--classifier", tiny[1], "--data", tmp_path / "prompts.txt"]
    flags += [
        "--steps",
        3000,
        "--max-length",
        3,
        "--learning-rate",
        0.03,
        "--label",
        "meh",
        "--kl-coef",
        0,
        "--validations",
        1,
    ]
    result = train("text-sentiment", tmp_path / "run", *flags)
    assert result["positive"] > result["positive_untuned"] + 0.1
    assert result["kl"] > 0.3
    assert read_checkpoint(tmp_path / "run")["notes"]["rows"][-1]["validation_kl"] > 0.3
    words = "solve", "text", "--model", tmp_path / "run", "--prompt"
    assert "reads 32 tokens at most" in refusal(*words, "good " * 30)
    assert result["prompts"] == result["prompts_unseen"] == 21
    assert answer("eval", tmp_path / "run") == result

    before, after = (
        transformers.AutoModelForCausalLM.from_pretrained(folder).state_dict()
        for folder in (tiny[0], tmp_path / "run/model")
    )
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert changed == [name for name in before if ".layers.1." in name]
    tuned = Reinforce.load(tmp_path / "run", device="cpu").policy.network.model.state_dict()
    torch.testing.assert_close(tuned, after, rtol=0, atol=0)
    samples = answer(
        "solve", "text", "--model", tmp_path / "run", "--count", 3, "--prompt", "I was"
    )
    assert [sample[:5] for sample in samples["samples"]] == ["I was"] * 3


def test_unfit_models_and_lengths_are_refused(tiny, tmp_path):
    words = ["train", "text-sentiment", "--out", tmp_path / "run", "--generator", tiny[0]]
    assert "has no weights for score.weight" in refusal(*words, "--classifier", tiny[0])
    assert "There is no folder" in refusal(*words, "--classifier", tmp_path / "none")
    words += ["--classifier", tiny[1]]
    assert "one of 'meh', 'positive'" in refusal(*words, "--label", "joy")
    assert "reads 32 tokens at most" in refusal(*words, "--max-length", 30)
    with pytest.raises(InputError, match="reads 32 tokens at most, but a sequence has 41"):
        Classifier(tiny[1], Vocabulary(WORDS)).judge(["good " * 40])
    with pytest.raises(InputError, match="vocabulary='hf:"):
        Reinforce(PretrainedPolicy, ID, policy_kwargs={"model": tiny[0]})

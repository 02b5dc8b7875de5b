"""Everything on a device. `pytest -m cuda` runs the tests that need a real one.

Without one, the same bodies run on the CPU's torch path. On the meta device, reading a value
raises, so whatever runs there never waits for a GPU.
"""

import numpy as np
import pytest
import torch
from scipy import stats
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from seqenvs.agents import MaskedPolicy, Reinforce, make_vec_env, search
from seqenvs.agents.algorithms import load_model
from seqenvs.agents.algorithms.experience import play
from seqenvs.agents.algorithms.objective import objective
from seqenvs.agents.batch import Simulator
from seqenvs.agents.catalog import PRESETS
from seqenvs.agents.distributions import MaskedCategorical
from seqenvs.agents.modules import frozen_copy
from seqenvs.agents.text.discriminator import FILTERS, Discriminator
from seqenvs.registry import make_problem, registered_ids
from seqenvs.seeding import instance_range
from seqenvs.testing import check_problem
from tests import cli
from tests.presets import QUICK

IDS = [id for id in registered_ids() if id.startswith("seqenvs/")]
OWN = {"TSP": "PointerPolicy", "KG": "PathPolicy", "CSG": "ProgramPolicy", "Token": "TokenPolicy"}
CUDA = pytest.param("cuda", marks=pytest.mark.cuda)


class OneDevice(TorchDispatchMode):
    """Refuses any operation but a copy on tensors of two devices, which meta alone lets pass."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tensors = [part for part in tree_leaves((args, kwargs)) if torch.is_tensor(part)]
        devices = {part.device.type for part in tensors if part.ndim}
        assert len(devices) < 2 or "copy" in str(function), f"{function} mixes {devices}"
        return function(*args, **kwargs or {})


def own_policy(id):
    return next(name for part, name in OWN.items() if part in id)


def torch_rules(problem, device):
    """A simulator that takes the array rules even on the CPU."""
    simulator = Simulator(problem, torch.device(device))
    simulator._moved = problem.to(device)
    return simulator


def update_on_meta(model):
    problem = model.env.problem
    simulator, instances = Simulator(problem, model.device), instance_range(problem, 0, 0, 2)
    network = model.policy.network
    reference = frozen_copy(network) if model.settings.kl_coef else None
    with OneDevice():
        played = play(network, simulator, instances, model.settings, reference=reference)
        objective(played, model.baseline, model.settings)[0].backward()
        model.policy.optimizer.step()
    assert played.rewards.is_meta
    assert any(weight.grad is not None for weight in network.parameters())


def test_the_guard_catches_a_tensor_that_was_left_on_the_host():
    with pytest.raises(AssertionError, match="mixes"), OneDevice():
        torch.zeros(3, device="meta")[torch.arange(2)]


@pytest.mark.parametrize("id", IDS)
def test_the_default_policy_stays_on_its_device(id):
    update_on_meta(
        Reinforce(MaskedPolicy, make_vec_env(id, 2), device="meta", rollouts=2, kl_coef=1.0)
    )


@pytest.mark.parametrize("name", ["tsp", "tsp-critic", "kg", "recommend", "csg", "csg2d"])
def test_a_presets_update_stays_on_its_device(name):
    preset = PRESETS[name]
    task = preset.task(None)
    policy, keywords = task.policy()
    settings = preset.algorithm_keywords()
    update_on_meta(Reinforce(policy, task.env(), policy_kwargs=keywords, device="meta", **settings))


@pytest.mark.parametrize("architecture", ["lstm", "transformer"])
def test_text_networks_stay_on_their_device(architecture):
    env, keywords = make_vec_env("seqenvs/TokenGen-v0", 2), {"architecture": architecture}
    model = Reinforce("TokenPolicy", env, policy_kwargs=keywords, device="meta", kl_coef=0.1)
    update_on_meta(model)
    network, tokens = model.policy.network, torch.zeros(4, 5, dtype=torch.int64, device="meta")
    discriminator = Discriminator(env.problem.vocabulary, FILTERS["small"]).to("meta")
    with OneDevice():
        network.chances(network.teach(network.blank(4), tokens, 0.1), tokens)[0].sum().backward()
        discriminator(tokens, tokens[:, 0], 0.1).sum().backward()
    assert discriminator.embedding.grad.is_meta


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("id", IDS)
def test_a_checkpoint_plays_on_torch_rules_as_it_does_on_the_kernels(id, device, tmp_path):
    env = make_vec_env(id, 2)
    model = Reinforce(own_policy(id), env, seed=0, device="cpu", rollouts=2)
    model.save(tmp_path / "host.zip")
    moved = Reinforce.load(tmp_path / "host.zip", env, device)
    instances = instance_range(env.problem, 1, 0, 2)
    found = search.beam_search(moved, torch_rules(env.problem, device), instances, 2)
    # Near ties may fall either way, so the host follows the device's choices.
    script = torch.as_tensor(found.actions).clamp(min=0)
    script = torch.nn.functional.pad(script, (0, env.problem.horizon - script.shape[-1]))
    host, network = Simulator(env.problem, model.device), model.policy.network.eval()
    with torch.no_grad():
        played = play(network, host, instances, model.settings, script)
    np.testing.assert_allclose(found.returns, played.rewards.sum(-1), atol=1e-5)
    np.testing.assert_allclose(found.log_probs, (played.log_probs * played.live).sum(-1), atol=0.02)


@pytest.mark.parametrize("device", ["meta", CUDA])
def test_a_checkpoint_moves_with_its_optimiser_and_reference(device, tmp_path):
    env = make_vec_env("seqenvs/TSP-v0", 4, num_cities=5)
    model = Reinforce("PointerPolicy", env, device="cpu", kl_coef=0.1, baseline="greedy-rollout")
    model.learn(1).save(tmp_path / "host.zip")
    with pytest.warns(match="meta") if device == "meta" else torch.device("cpu"):
        moved = Reinforce.load(tmp_path / "host.zip", env, device)
    moments = [state["exp_avg"] for state in moved.policy.optimizer.state.values()]
    modules = moved.policy, moved.reference, moved.baseline.frozen
    assert moments
    for part in (*moments, *(weight for module in modules for weight in module.parameters())):
        assert part.device.type == device
    if device == "cuda":
        moved.learn(1, reset_num_timesteps=False).save(tmp_path / "device.zip")
        back = Reinforce.load(tmp_path / "device.zip", env, "cpu")
        states = back.policy.state_dict(), moved.policy.state_dict()
        torch.testing.assert_close(*states, rtol=0, atol=0, check_device=False)
        assert back.learn(1, reset_num_timesteps=False)._n_updates == 3


def test_every_preset_has_quick_flags():
    assert set(QUICK) == set(PRESETS)


@pytest.mark.cuda
@pytest.mark.parametrize("name", QUICK)
def test_a_preset_trains_on_cuda_and_evaluates_on_the_cpu(name, tmp_path):
    cli.output("train", name, *QUICK[name], "--device", "cuda", "--out", tmp_path / "run")
    assert load_model(tmp_path / "run", "cuda").policy.device.type == "cuda"
    results = [cli.answer("eval", tmp_path / "run", "--device", each) for each in ("cuda", "cpu")]
    assert len(results[0].keys() ^ results[1].keys()) <= 1  # A text run's curve_gain may be absent.


@pytest.mark.cuda
@pytest.mark.parametrize("id", IDS)
def test_an_env_keeps_every_promise_on_cuda(id):
    check_problem(id, device="cuda")


@pytest.mark.cuda
def test_the_decode_loop_does_not_wait_for_cuda():
    problem = make_problem("seqenvs/TSP-v0", num_cities=8)
    model = Reinforce("PointerPolicy", make_vec_env(problem, 4), device="cuda")
    network, batch = (
        model.policy.network,
        Simulator(problem, model.device).start(instance_range(problem, 0, 0, 4)),
    )
    cache = network.encode(batch.constants())
    torch.cuda.set_sync_debug_mode("error")
    try:
        trajectory = search.roll_out(network, cache, batch, search.Decoding(rollouts=4))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert (trajectory.actions.sort().values == torch.arange(8, device="cuda")).all()


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_masked_samples_follow_their_probabilities(device):
    torch.manual_seed(0)
    logits, mask = torch.randn(6, device=device), torch.arange(6, device=device) != 2
    distribution = MaskedCategorical(logits, mask)
    counts = distribution.sample_many(100_000).bincount(minlength=6)
    expected = logits[mask].double().softmax(0).cpu() * 100_000
    assert counts[2] == 0
    assert stats.chisquare(counts[mask].cpu(), expected).pvalue > 1e-3

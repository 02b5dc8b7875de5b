import numpy as np
import pytest
import torch

from seqenvs import InputError
from seqenvs.agents import PointerPolicy, Reinforce, search
from seqenvs.agents.algorithms.precision import linear_precision
from seqenvs.agents.batch import Simulator
from seqenvs.agents.distributions import MaskedCategorical
from seqenvs.agents.rollout import Decoding, play_at_once, roll_out
from seqenvs.agents.tsp import fused, glimpse, tally_kernels
from seqenvs.agents.tsp.policy import PointerNetwork
from seqenvs.seeding import instance_range
from seqenvs.tsp import TSP, MatrixTSP
from seqenvs.tsp.rules import Places

PAPER = {"distance_bias": False, "graph_context": True, "norm": "instance"}
TALLY = {"decoder": "tally"}
CASES = [
    (TSP(7), {}),
    (TSP(2, dim=1), {}),
    (TSP(21, dim=3), {"width": 16, "heads": 8}),
    (TSP(17), PAPER),
    (MatrixTSP(9), {}),
    (TSP(2, dim=1), TALLY),
    (TSP(35), TALLY | {"heads": 2, "hidden": 144}),
    (MatrixTSP(17), TALLY),
]
each_case = pytest.mark.parametrize(("problem", "keywords"), CASES)


def begin(problem, keywords, count=3):
    torch.manual_seed(0)
    network = PointerNetwork(problem.observation_space(), **keywords)
    instances = instance_range(problem, 0, 0, count)
    return network, Simulator(problem, torch.device("cpu")).start(instances), instances


def stepwise_log_probs(network, cache, batch, actions):
    batch, log_probs = batch.fork(torch.zeros_like(actions[..., 0])), []
    for action in actions.unbind(-1):
        observation = batch.observe()
        logits, _ = network.step(cache, None, observation)
        log_probs.append(MaskedCategorical(logits, observation["action_mask"]).log_prob(action))
        batch.advance(action.contiguous())
    return torch.stack(log_probs, -1)


@each_case
def test_score_equals_the_steps(problem, keywords, monkeypatch):
    network, batch, _ = begin(problem, keywords)
    cache = network.encode(batch.constants())
    trajectory = roll_out(network, cache, batch, Decoding(rollouts=4), record=True)
    monkeypatch.setattr(glimpse, "_SCORES_AT_ONCE", 1)
    whole = MaskedCategorical(network.score(cache, trajectory), trajectory.observed("action_mask"))
    steps = trajectory.stack([step.probs for step in trajectory.distributions])
    torch.testing.assert_close(whole.probs, steps, atol=1e-5, rtol=1e-4)


@each_case
@pytest.mark.parametrize("multi_start", [False, True])
def test_the_fused_kernel_equals_autograd(problem, keywords, multi_start, monkeypatch):
    monkeypatch.setattr(fused, "GRAIN", 0.0)
    network, batch, _ = begin(problem, keywords)
    cache = network.encode(batch.constants())
    _, played = play_at_once(network, cache, batch, Decoding(5, multi_start=multi_start))
    network.kernels = False
    plain = stepwise_log_probs(network, network.encode(batch.constants()), batch, played.actions)
    chosen = slice(int(multi_start), None)
    torch.testing.assert_close(played.log_probs[..., chosen], plain[..., chosen], atol=1e-4, rtol=0)
    weights = torch.randn_like(plain)
    ours, expected = (
        torch.autograd.grad(
            (log_probs * weights)[..., chosen].sum(),
            list(network.parameters()),
            retain_graph=True,
            materialize_grads=True,
        )
        for log_probs in (played.log_probs, plain)
    )
    torch.testing.assert_close(ours, expected, atol=1e-3, rtol=1e-3)


def test_the_tally_kernels_rounded_gradient_has_the_exact_mean():
    network, batch, _ = begin(TSP(30), TALLY, count=1)
    cache = network.encode(batch.constants())
    tours, log_probs, _ = play_at_once(network, cache, batch, Decoding(4))[1]
    parts = cache.vectors, cache.slopes, cache.legs, cache.pairs, cache.nearness
    given = [part.detach().numpy() for part in (*parts, tours, log_probs, torch.randn(1, 4, 30))]

    def gradient(offset, grain):
        found = [np.zeros_like(given[index]) for index in (0, 1, 3, 4)]
        tally_kernels.pull_back(*given, np.full((1, 4), offset, np.float32), *found, grain)
        return np.concatenate([part.ravel() for part in found])

    exact = gradient(0, 0.0)
    errors = np.stack([gradient(offset, fused.GRAIN) for offset in np.arange(500) / 500]) - exact
    assert 0.01 < np.linalg.norm(errors, axis=1).mean() / np.linalg.norm(exact) < 0.2
    assert np.linalg.norm(errors.mean(0)) / np.linalg.norm(exact) < 0.001


@pytest.mark.parametrize("keywords", [{}, TALLY])
def test_the_fused_kernel_samples_the_policy(keywords):
    problem = TSP(4)
    network, _, instances = begin(problem, keywords, count=1)
    every = search.beam_search(network, problem, instances, 24)
    drawn = search.sample(network, problem, instances, 100_000).actions[0]
    shares = (drawn[:, None] == every.actions[0]).all(-1).mean(0)
    np.testing.assert_allclose(shares, np.exp(every.log_probs[0]), atol=0.005)


@each_case
def test_greedy_tours_are_the_same_without_the_kernel(problem, keywords):
    network, _, instances = begin(problem, keywords)
    fast = search.multi_start(network, problem, instances)
    network.kernels = False
    plain = search.multi_start(network, problem, instances)
    assert (fast.actions == plain.actions).all()
    assert (fast.returns == plain.returns).all()


@pytest.mark.parametrize("keywords", [{}, TALLY])
def test_threads_do_not_change_the_kernels_tours_or_gradient(keywords):
    tours, gradients = [], []
    network, batch, _ = begin(TSP(20), keywords, count=40)
    try:
        for threads in (3, 1):
            torch.set_num_threads(threads)
            torch.manual_seed(0)
            played = play_at_once(network, network.encode(batch.constants()), batch, Decoding(20))[
                1
            ]
            tours.append(played.actions)
            weights = list(network.layers.parameters())
            parts = torch.autograd.grad(played.log_probs.mean(), weights)
            gradients.append(torch.cat([part.flatten() for part in parts]))
    finally:
        torch.set_num_threads(1)
    # torch's own sums may round otherwise, and turn a tour.
    assert (tours[0] == tours[1]).all(-1).float().mean() > 0.99
    assert torch.cosine_similarity(*gradients, dim=0) > 0.99


@pytest.mark.parametrize("keywords", [{}, TALLY])
@pytest.mark.parametrize("kind", [TSP, MatrixTSP])
def test_the_order_and_number_of_cities_are_free(kind, keywords):
    network, _, _ = begin(kind(5), keywords)
    problem = kind(12)
    places, order = instance_range(problem, 0, 0, 2).exact, np.random.default_rng(0).permutation(12)
    moved = np.ascontiguousarray(
        places[:, order][:, :, order] if kind is MatrixTSP else places[:, order]
    )
    tours, others = (search.multi_start(network, problem, Places(x, x)) for x in (places, moved))
    assert (order[others.actions] == tours.actions[:, order]).all()


def test_predict_plays_the_searchs_greedy_tour():
    model = Reinforce(PointerPolicy, "seqenvs/TSP-v0", seed=0, device="cpu")
    observation, tour = model.env.reset(), []
    places = Places(observation["coords"], observation["coords"])
    for _ in range(20):
        tour.append(model.predict(observation, deterministic=True)[0])
        observation, *_ = model.env.step(tour[-1])
    assert (np.transpose(tour) == search.greedy(model, TSP(), places).actions[:, 0]).all()


def test_bfloat16_stays_close_to_float32():
    network, batch, _ = begin(TSP(20), {"width": 128}, count=64)
    exact = network.encode(batch.constants()).cities
    with linear_precision("bfloat16", torch.device("cpu")):
        lowered = network.encode(batch.constants()).cities
    assert lowered.dtype == torch.float32
    assert 0 < (lowered - exact).norm() / exact.norm() < 0.01


def test_other_kinds_of_instance_are_refused():
    network, _, _ = begin(TSP(5), {})
    for problem in (TSP(5, dim=3), MatrixTSP(5)):
        with pytest.raises(InputError, match="reads 2-dimensional coordinates"):
            search.greedy(network, problem, instance_range(problem, 0, 0, 1))

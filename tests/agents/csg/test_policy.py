import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from scipy import ndimage

from seqenvs import InputError
from seqenvs.agents import ProgramPolicy, Reinforce, make_vec_env, search
from seqenvs.agents.algorithms.experience import play
from seqenvs.agents.algorithms.objective import objective
from seqenvs.agents.batch import Simulator
from seqenvs.agents.csg import evidence
from seqenvs.agents.csg.bank import Bank, sharpen
from seqenvs.csg import executor
from seqenvs.csg.baselines import Search
from seqenvs.csg.rules import problem_for
from seqenvs.seeding import instance_range
from tests.csg.helpers import LANGUAGES
from tests.oracles import csg as oracle


def make(name, n_envs=4, device="cpu", instances=None, **settings):
    env = make_vec_env(problem_for(name, max_primitives=3, instances=instances), n_envs)
    return Reinforce(ProgramPolicy, env, seed=0, device=device, **settings)


def greedy_iou(model, problem=None):
    problem = problem or model.env.problem
    return search.greedy(model, problem, instance_range(problem, 99, 0, 40)).returns.mean()


@pytest.mark.parametrize("name", LANGUAGES[:2])
def test_the_bank_equals_plain_products(name):
    language, bank = executor.get_language(name), Bank(name)
    grid = torch.rand(executor.pooled_shape(language), generator=torch.Generator().manual_seed(0))
    np.testing.assert_allclose(
        sharpen(grid, grid.ndim), -ndimage.laplace(grid, mode="constant"), atol=1e-5
    )
    overlaps = bank.overlaps(grid[None, None])[0, 0]
    for number in range(0, len(language.places), 53):
        pooled = oracle.pooled(oracle.execute(language.tokens[number], name), language.pool)
        assert overlaps[number].item() == pytest.approx((pooled * grid.numpy()).sum(), 1e-5)
        assert bank.fills[number].tolist() == pooled.ravel()[bank.cells[number]].tolist()


@pytest.mark.parametrize("name", LANGUAGES[:2])
def test_the_evidence_kernels_equal_their_twins(name, monkeypatch):
    problem, bank = problem_for(name, max_primitives=4), Bank(name)
    grids = torch.from_numpy(make_vec_env(problem, 90, seed=0).reset()["target"])
    grids[-1] = 1  # It reaches every face of the grid.
    target, stack = evidence.read_target(bank, grids[:30]), grids[30:].unflatten(0, (30, 2))

    def everything():
        found = evidence.primitives(bank, target, stack[:, 1])
        return evidence.moves(target.grid, target.sharp, stack), *found

    fast = everything()
    monkeypatch.setattr(evidence, "_uses_kernels", lambda _: False)
    torch.testing.assert_close(fast, everything(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", LANGUAGES)
def test_predict_plays_the_searchs_greedy_program(name):
    model = make(name, imitation=1.0, imitation_rate=5e-3).learn(400)
    env = make_vec_env(model.env.problem, seed=7, invalid_action="raise")
    alone = (instance_range(env.problem, 7, first, 1) for first in range(4))  # Sums round alike.
    expected = np.concatenate(
        [search.greedy(model, env.problem, one).actions[0, 0] for one in alone]
    )
    observation, actions = env.reset(), []
    for _ in expected:
        actions.append(model.predict(observation, deterministic=True)[0])
        observation, *_ = env.step(actions[-1])
    assert np.ravel(actions).tolist() == expected.tolist()


@pytest.mark.parametrize("name", LANGUAGES)
def test_maskable_ppo_trains_it(name):
    env = make_vec_env(problem_for(name, max_primitives=2), 4, invalid_action="raise")
    model = MaskablePPO(ProgramPolicy, env, n_steps=16, n_epochs=1, seed=0, device="cpu")
    before = model.policy.network.inner.read.weight.clone()
    assert not torch.equal(model.learn(64).policy.network.inner.read.weight, before)


@pytest.mark.parametrize("name", LANGUAGES)
def test_an_update_stays_on_its_device_and_never_waits_for_it(name):
    model = make(name, device="meta", rollouts=2)
    problem = model.env.problem
    experience = play(
        model.policy.network,
        Simulator(problem, model.device),
        instance_range(problem, 0, 0, 2),
        model.settings,
    )
    objective(experience, model.baseline, model.settings)[0].backward()
    assert model.policy.network.inner.read.weight.grad.is_meta


@pytest.mark.parametrize("name", LANGUAGES[:2])
def test_imitation_learns(name):
    model = make(name, 8, imitation=1.0, imitation_rate=1e-2)
    before = greedy_iou(model)
    assert greedy_iou(model.learn(5000)) > max(0.8, before + 0.2)


def test_self_training_keeps_each_shapes_best_program_and_learns_it(tmp_path):
    shapes = np.array(
        [
            oracle.execute(text, "csgnet2d")
            for text in ["c(32,32,24)s(32,32,12)-", "t(24,24,16)c(40,40,12)+"]
        ]
    )
    model = make(
        "csgnet2d", 2, instances=shapes, self_training=True, rollouts=64, learning_rate=3e-3
    )
    before, records = greedy_iou(model), []
    for _ in range(60):
        records.append(model.learn(1, reset_num_timesteps=False).imitation.best["returns"].copy())
    assert (np.diff(records, axis=0) >= 0).all()
    language, best = model.env.problem.language, model.imitation.best
    for actions, value, shape in zip(best["actions"], best["returns"], shapes, strict=True):
        assert oracle.iou(oracle.execute(language.spell(actions), "csgnet2d"), shape) == value
    assert greedy_iou(model) > max(0.8, before + 0.2)
    model.save(tmp_path / "model")
    np.testing.assert_equal(Reinforce.load(tmp_path / "model").imitation.best, best)


def test_other_observations_and_problems_are_refused():
    with pytest.raises(InputError, match="observation='pooled'"):
        Reinforce(ProgramPolicy, make_vec_env("seqenvs/CSG2D-v0", observation="dense"))
    with pytest.raises(InputError, match="imitation needs demonstrate"):
        Reinforce("PointerPolicy", "seqenvs/TSP-v0", imitation=0.5)


def test_a_plad_policy_finds_a_thin_shape_and_learns_to_beat_one_primitive():
    model = make("plad", 8, learning_rate=1e-2, advantage_scale="std").learn(40_000)
    problem = model.env.problem
    plate = problem.results(problem.language.parse("cube 9 20 14 5 2 9")[None])
    assert search.greedy(model, problem, plate).returns.item() > 0.5
    words = instance_range(problem, 99, 0, 40).words
    single = [
        (each := Search(problem.language, row)).scores(each.best(1, 2)[None]) for row in words
    ]
    assert greedy_iou(model) > np.mean(single)

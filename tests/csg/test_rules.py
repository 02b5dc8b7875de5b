import re
from collections import Counter

import gymnasium
import numpy as np
import pytest

from seqenvs import InputError
from seqenvs.csg import CSG, CSG2D, execute
from seqenvs.csg.language import FIRST_PRIMITIVE, unpack
from seqenvs.csg.rules import problem_for
from seqenvs.csg.standard import standard_code
from seqenvs.episodes import NumpyEpisodes
from seqenvs.seeding import instance_range
from seqenvs.testing import check_problem
from tests.csg.helpers import LANGUAGES, random_play
from tests.oracles import csg as oracle


@pytest.mark.parametrize(
    ("id", "keywords"),
    [
        (
            "CSG",
            {"language": "plad", "max_primitives": 2, "reward": "dense", "observation": "packed"},
        ),
        ("CSG", {"max_primitives": 1, "observation": "dense"}),
        ("CSG2D", {"max_primitives": 3, "metric": "chamfer", "reward": "dense"}),
        ("CSG2D", {"max_primitives": 2, "metric": "chamfer"}),
        ("CSG2D", {"max_primitives": 2, "instances": np.random.default_rng(0).random((3, 64, 64))}),
    ],
)
def test_promises_hold_with_other_keywords(id, keywords):
    check_problem(f"seqenvs/{id}-v0", **keywords)


@pytest.mark.parametrize("name", LANGUAGES)
def test_dense_and_sparse_rewards_have_equal_sums(name):
    np.testing.assert_allclose(
        random_play(name, reward="dense")[2], random_play(name)[2], atol=1e-12
    )


@pytest.mark.parametrize("name", LANGUAGES)
def test_every_tree_is_reachable_and_no_larger_one(name):
    shapes = {
        tuple(row[row > 0] >= FIRST_PRIMITIVE) for row in random_play(name, 600, 4)[0].state.code
    }
    assert Counter(map(sum, shapes)) == {1: 1, 2: 1, 3: 2, 4: 5}  # Catalan's numbers.


@pytest.mark.parametrize("observation", ["pooled", "dense", "packed"])
def test_the_observation_shows_target_stack_and_program(observation):
    tokens = ["sp(32,32,32,16)", "cu(24,32,32,28)", "cy(40,32,24,8,32)", "-", "+", "$"]
    target = oracle.execute("".join(tokens), "csgnet")
    env = gymnasium.make("seqenvs/CSG-v0", instances=target, observation=observation)
    view = {
        "pooled": lambda grid: oracle.pooled(grid, 4),
        "dense": np.asarray,
        "packed": lambda grid: np.packbits(grid, axis=-1, bitorder="little"),
    }[observation]
    actions = [env.unwrapped.problem.language.tokens.index(token) for token in tokens]
    env.reset()
    for count, action in enumerate(actions, 1):
        seen, reward, terminated, *_ = env.step(action)
        stack = [np.zeros_like(target), *oracle.postfix_stack("".join(tokens[:count]))]
        assert (seen["stack"] == [view(stack[-1]), view(stack[-2])]).all()
        assert (seen["target"] == view(target)).all()
        assert seen["program"].tolist() == actions[:count] + [-1] * (6 - count)
        assert (seen["depth"], reward, terminated) == (len(stack) - 1, count == 6, count == 6)


@pytest.mark.parametrize("name", LANGUAGES)
def test_a_demonstration_solves_its_target_and_stays_out_of_the_observation(name):
    problem = problem_for(name, max_primitives=4)
    targets, actions = problem.demonstrate(np.arange(20, dtype=np.uint64))
    np.testing.assert_equal(problem.hindsight(actions), targets)
    labelled, plain = (
        NumpyEpisodes(problem, each) for each in (targets, problem.targets(targets.words))
    )
    total = 0
    for action in actions.clip(0).T.copy():
        np.testing.assert_equal(*(each.observe() | each.constants for each in (labelled, plain)))
        total += labelled.step(action, strict=True)[0] + plain.step(action)[0]
    assert (total == 2).all()


@pytest.mark.parametrize("name", LANGUAGES)
def test_every_generated_primitive_matters(name):
    problem = problem_for(name, max_primitives=4)
    for code in instance_range(problem, 0, 0, 40).code:
        shape = oracle.execute(problem.language.text(code[:1]), name)
        for end in range(3, np.count_nonzero(code) + 1, 2):
            primitive = oracle.execute(problem.language.text(code[end - 2 : end - 1]), name)
            new = oracle.execute(problem.language.text(code[:end]), name)
            assert (shape & primitive).any()
            assert min((new ^ shape).sum(), new.sum()) >= 0.1 * shape.sum()
            assert new.mean() >= 0.001
            assert code[end - 1] == 3 or (new ^ primitive).sum() >= 0.1 * primitive.sum()
            shape = new


def test_generated_programs_are_like_the_standard_test_set():
    problem = CSG()
    ours, standard = instance_range(problem, 0, 0, 3000), problem.results(standard_code("short"))

    def traits(targets):
        operators, text = targets.code[:, 2::2], "".join(map(problem.language.text, targets.code))
        kinds = Counter(re.findall("[a-z]+", text))
        shares = np.bincount(operators[operators > 0])[1:] / np.count_nonzero(operators)
        return [
            *shares,
            (operators[:, 1] > 0).mean(),
            kinds["sp"] / kinds.total(),
            np.log(targets.volume).mean() / 4,
        ]

    np.testing.assert_allclose(traits(ours)[:4], [0.4, 0.2, 0.4, 0.5], atol=0.03)
    np.testing.assert_allclose(traits(ours), traits(standard), atol=0.05)
    assert (len(standard.code), standard_code("long").shape) == (500, (500, 13))


def test_a_chamfer_reward_follows_the_distance():
    episodes, texts, returns = random_play("csgnet2d", 10, metric="chamfer")
    targets = unpack(episodes.instances.words, (64, 64))
    distances = [
        oracle.chamfer(execute(t, "csgnet2d"), g) for t, g in zip(texts, targets, strict=True)
    ]
    np.testing.assert_allclose(returns, np.maximum(1 - np.array(distances) / 16, 0), atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "keywords", "message"),
    [
        (CSG, {"language": "csgnet2d"}, "'csgnet', 'plad'"),
        (CSG, {"max_primitives": 65}, "from 1 to 64"),
        (CSG, {"reward_power": 0}, "above 0"),
        (CSG, {"instances": np.ones((64, 64))}, "3 axes"),
        (CSG2D, {"instances": np.zeros((2, 64, 64))}, r"instances\[0\]: the shape fills no cell"),
        (CSG2D, {"instances": -np.ones((64, 64))}, "signed distances"),
        (CSG2D, {"instances": []}, "holds no shapes"),
    ],
)
def test_a_bad_keyword_is_named(kind, keywords, message):
    with pytest.raises(InputError, match=message):
        kind(**keywords)

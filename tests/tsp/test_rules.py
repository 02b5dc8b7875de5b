import csv
import itertools
import tracemalloc

import gymnasium
import numpy as np
import pytest

from seqenvs import InputError
from seqenvs.seeding import uniform
from seqenvs.testing import check_problem
from seqenvs.tsp import Cities, MatrixTSP, read_cities, read_tour
from seqenvs.tsp.metrics import METRICS
from tests.oracles import tsp as oracle

TSP, MATRIX = "seqenvs/TSP-v0", "seqenvs/MatrixTSP-v0"
OF_POINTS = sorted(set(METRICS) - {"EXPLICIT"})


def play(env, tour, **reset):
    env.reset(**reset)
    steps = [env.step(city) for city in tour]
    assert [step[2] for step in steps] == [False] * (len(tour) - 1) + [True]
    return [step[1] for step in steps]


def cities_in(metric, count=3, size=6):
    shape = count, size, 3 if metric.endswith("3D") else 2
    points = np.random.default_rng(0).uniform(-80, 80, shape).round(2)
    return Cities(tuple(map(str, range(count))), metric, points)


def test_all_17_optimal_tours_return_exactly_minus_their_optimum(data):
    folder = data / "tsplib"
    with open(folder / "optima.csv") as file:
        optima = {row["name"]: int(row["optimum"]) for row in csv.DictReader(file)}
    names = [path.name.removesuffix(".opt.tour") for path in folder.glob("*.opt.tour")]
    assert len(names) == 17
    for name, reward in itertools.product(names, ("dense", "sparse")):
        cities, tour = read_cities(folder / f"{name}.tsp"), read_tour(folder / f"{name}.opt.tour")
        ids = [MATRIX] * (len(tour) < 300) + [TSP] * (cities.points is not None)
        for id in ids:
            env = gymnasium.make(id, instances=folder / f"{name}.tsp", reward=reward)
            assert sum(play(env, tour)) == -optima[name], (name, id)


@pytest.mark.parametrize("metric", OF_POINTS)
def test_each_leg_is_paid_in_the_instances_own_metric(metric):
    cities, tour = cities_in(metric), [4, 0, 5, 2, 1, 3]
    points = cities.points[1].tolist()
    legs = [oracle.leg(metric, points[a], points[b]) for a, b in itertools.pairwise([*tour, 4])]
    dense, sparse = (
        play(gymnasium.make(TSP, instances=cities, reward=reward), tour, options={"instance": 1})
        for reward in ("dense", "sparse")
    )
    assert dense == pytest.approx([0, *(-leg for leg in legs[:-2]), -legs[-2] - legs[-1]], 1e-12)
    assert sparse == pytest.approx([0] * 5 + [-sum(legs)], 1e-12)


@pytest.mark.parametrize("metric", ["EUC_2D", "CEIL_2D", "ATT", "GEO", "GREAT_CIRCLE", "MAN_3D"])
def test_promises_hold_on_given_cities(metric):
    check_problem(TSP, instances=cities_in(metric))


@pytest.mark.parametrize(
    ("id", "keywords"),
    [
        (TSP, {"num_cities": 2, "dim": 1}),
        (TSP, {"num_cities": 5, "dim": 7, "reward": "sparse"}),
        (MATRIX, {"num_cities": 5, "reward": "sparse"}),
        (MATRIX, {"instances": np.random.default_rng(0).integers(1, 99, (4, 5, 5))}),
        (MATRIX, {"instances": cities_in("GEO")}),
    ],
)
def test_promises_hold_with_other_keywords(id, keywords):
    check_problem(id, **keywords)


def test_random_matrices_are_asymmetric_and_closed_under_shortest_paths():
    env = gymnasium.make(MATRIX, num_cities=8)
    d = env.reset(seed=0)[0]["distances"].astype(float)
    assert not np.allclose(d, d.T)
    assert not d.diagonal().any()
    assert (d <= (d[:, :, None] + d[None]).min(axis=1) + 1e-7).all()
    assert sum(play(env, range(8), seed=0)) == pytest.approx(-oracle.matrix_length(d, range(8)))


@pytest.mark.parametrize("size", [2, 9, 70])
def test_random_matrices_equal_plain_floyd_warshall_to_the_last_bit(size):
    keys = np.arange(3, dtype=np.uint64)
    expected = uniform(keys, (size, size)) * ~np.eye(size, dtype=bool)
    for via in range(size):
        expected = np.minimum(expected, expected[:, :, via, None] + expected[:, None, via])
    np.testing.assert_array_equal(MatrixTSP(size).generate(keys).exact, expected, strict=True)


def test_ten_thousand_cities_need_no_square_array():
    size = 10_000
    play(gymnasium.make(TSP, num_cities=3), [0, 1, 1])  # Loading kernels takes memory too.
    tracemalloc.start()
    try:
        env = gymnasium.make(TSP, num_cities=size)
        points = env.reset(seed=0)[0]["coords"].astype(float)
        total = sum(env.step(city)[1] for city in range(size))
        forfeited = play(env, [0, 0])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < size * size / 20
    assert total == pytest.approx(-np.linalg.norm(points - np.roll(points, 1, 0), axis=1).sum())
    assert forfeited[-1] < -size


def test_the_observation_is_scaled_without_changing_the_shape():
    points = np.array([[1000, 5000], [3000, 5000], [1000, 5500]])
    coords = gymnasium.make(TSP, instances=points).reset()[0]["coords"]
    assert coords.min() >= 0
    assert coords.max() == 1
    np.testing.assert_allclose(coords - coords[0], (points - points[0]) / 2000)


@pytest.mark.parametrize("reward", ["dense", "sparse"])
def test_a_masked_action_is_worse_than_every_tour(reward):
    env = gymnasium.make(TSP, num_cities=5, reward=reward)
    worst = min(sum(play(env, tour, seed=0)) for tour in itertools.permutations(range(5)))
    for visited in range(1, 5):
        assert sum(play(env, [*range(visited), 0], seed=0)) <= worst


def test_a_size_that_contradicts_the_instances_is_refused():
    with pytest.raises(InputError, match="num_cities is 9, but the instances have 6"):
        gymnasium.make(TSP, instances=cities_in("ATT"), num_cities=9)


def test_distances_are_sent_to_the_matrix_env():
    with pytest.raises(InputError, match="MatrixTSP-v0"):
        gymnasium.make(TSP, instances=read_cities(1 - np.eye(4), arrays_are="distances"))

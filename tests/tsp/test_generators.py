import numpy as np
import pytest

from seqenvs import InputError
from seqenvs.seeding import instance_range
from seqenvs.tsp import TSP


def gaps(layout):
    """The Clark-Evans ratio: the mean way to a nearest neighbour, over an even spread's."""
    points = instance_range(TSP(100, layout=layout), 0, 0, 300).exact
    lengths = np.linalg.norm(points[:, :, None] - points[:, None], axis=-1) + 9 * np.eye(100)
    return lengths.min(2).mean(1) / (0.5 / 100**0.5)


def test_clustered_cities_crowd_and_mixed_ones_sometimes_do():
    assert gaps("uniform").mean() == pytest.approx(1.04, abs=0.02)  # Donnelly's edge correction.
    assert np.quantile(gaps("clustered"), 0.9) < 0.75
    low, high = np.quantile(gaps("mixed"), [0.1, 0.9])
    assert low < 0.6 < 1 < high


@pytest.mark.parametrize("layout", ["clustered", "mixed"])
@pytest.mark.parametrize(("size", "dim"), [(2, 1), (30, 2), (9, 5)])
def test_an_instance_fits_the_cube_and_depends_on_its_number_alone(layout, size, dim):
    problem = TSP(size, dim, layout=layout)
    points = instance_range(problem, 5, 0, 200).scaled
    assert (points.shape, points.dtype) == ((200, size, dim), np.float32)
    assert (points.min(), points.max()) == (0, 1)
    assert (instance_range(problem, 5, 7, 1).scaled == points[7]).all()


def test_a_layout_is_refused_beside_instances():
    with pytest.raises(InputError, match="layout is for random cities"):
        TSP(instances=np.random.default_rng(0).random((5, 2)), layout="mixed")

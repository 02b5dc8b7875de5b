"""Random cities that are not spread evenly, as real ones seldom are."""

import numpy as np

from seqenvs.seeding import uniform
from seqenvs.tsp.projection import fit_unit_cube

LAYOUTS = ("uniform", "clustered", "mixed")
_MOST_CLUSTERS = 8


def uneven_cities(keys: np.ndarray, count: int, dim: int, layout: str) -> np.ndarray:
    """Return float32 `[len(keys), count, dim]`, scaled to fit the unit cube.

    A clustered instance has 3 to 8 Gaussian clusters, with deviations from 0.02 to 0.1. A mixed one
    is uniform, clustered or partly both, a third of the time each. Half of those are then squeezed
    along each axis by up to 3 times, and a fifth are moved to a grid, like the holes of a board.
    """
    draws = uniform(keys, (count + _MOST_CLUSTERS + 3, 2 * dim + 4)).astype(np.float64)
    cities, clusters, own = draws[:, :count], draws[:, count:-3], draws[:, -3:, None]
    number, share, squeezed, gridded = (own[:, 0, :, at : at + 1] for at in range(4))
    home = (cities[..., -1:] * np.floor(3 + number * (_MOST_CLUSTERS - 2))).astype(np.int64)
    homes = np.take_along_axis(clusters, home, axis=1)
    even, turns = cities[..., :dim], cities[..., dim : 2 * dim]
    normal = np.sqrt(-2 * np.log1p(-even)) * np.cos(2 * np.pi * turns)
    points = homes[..., :dim] + normal * (0.02 + 0.08 * homes[..., -1:])
    if layout == "mixed":
        points = np.where(cities[..., -2:-1] < 3 * share - 1, points, even)
        points = points * np.where(squeezed < 0.5, 3.0 ** -own[:, 1, :, :dim], 1.0)
        lines = np.ceil(count ** (1 / dim) * (2 + 4 * own[:, 2, :, :1]))
        points = np.where(gridded < 0.2, np.round(fit_unit_cube(points) * lines), points)
    return fit_unit_cube(points).astype(np.float32)

"""A policy's tours of given cities, and their lengths beside the classical baselines'."""

from collections.abc import Iterator
from itertools import islice, permutations, product
from typing import Any

import numpy as np

from seqenvs.errors import InputError
from seqenvs.seeding import listed_instances
from seqenvs.tsp import TSP, Cities, MatrixTSP, baselines
from seqenvs.tsp.rules import Places

from ..runs import Metrics
from ..search import multi_start

MOST_CITIES = 2000
"""The network holds dozens of n-by-n tables."""

_SYMMETRIES = 8
_PAIRS_AT_ONCE = 50_000  # Pairs of cities in one pass, which keeps the tables in cache.
_WORK_PER_INSTANCE = 1e8  # Starts times symmetries times n^2: all starts up to 232 cities.


def require_size(num_cities: int) -> None:
    """Refuse more cities than a policy takes."""
    if num_cities > MOST_CITIES:
        raise InputError(
            f"{num_cities:,} cities are past the limit of {MOST_CITIES:,} for a policy. "
            "Split the instance; `seqenvs solve tsp` also takes up to 10,000 without --model."
        )


def problem_for(model: Any, cities: Cities) -> TSP | MatrixTSP:
    """Present the cities in the form that the model reads."""
    require_size(cities.num_cities)
    dim = model.policy.network.dim
    if dim is None:
        return MatrixTSP(instances=cities)
    if cities.points is None or cities.points.shape[2] != dim:
        found = "distances" if cities.points is None else f"{cities.points.shape[2]} coordinates"
        raise InputError(
            f"The model reads {dim} coordinates a city, but {cities.names[0]} gives {found}. "
            "Train one with `seqenvs train tsp --data FILE`, or with --matrix for any file."
        )
    return TSP(instances=cities)


def count_starts(num_cities: int) -> int:
    """Return how many first cities a search tries: all of them, unless that would take too long."""
    return max(1, min(num_cities, int(_WORK_PER_INSTANCE / _SYMMETRIES / num_cities**2)))


def search_tours(
    model: Any, problem: TSP | MatrixTSP, symmetries: int = _SYMMETRIES, keep: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Decode greedily from each start, in each mirror image of the cities.

    Returns:
        All lengths `[instances, symmetries, starts]` in the cities' own metric, the unchanged
        cities first; and up to `keep` tours of different lengths, `[instances, keep, n]`, the
        shortest first. A matrix has one image.
    """
    assert problem.num_instances is not None
    size, starts = problem.num_cities, count_starts(problem.num_cities)
    chunk, lengths, tours = max(1, _PAIRS_AT_ONCE // size**2), [], []
    for low in range(0, problem.num_instances, chunk):
        places = listed_instances(problem, np.arange(low, min(low + chunk, problem.num_instances)))
        images = _mirror_images(places) if isinstance(problem, TSP) else iter([places])
        found = [multi_start(model, problem, image, starts) for image in islice(images, symmetries)]
        lengths.append(-np.stack([solutions.returns for solutions in found], axis=1))
        actions = np.concatenate([solutions.actions for solutions in found], axis=1)
        best = _shortest_distinct(lengths[-1].reshape(len(actions), -1), keep)
        tours.append(np.take_along_axis(actions, best[..., None], axis=1))
    return np.concatenate(lengths), np.concatenate(tours)


def _shortest_distinct(lengths: np.ndarray, count: int) -> np.ndarray:
    """Index each row's shortest. Many starts find the same tour, so repeats are put last."""
    order = lengths.argsort(axis=1, kind="stable")
    ranked = np.take_along_axis(lengths, order, axis=1)
    repeats = np.diff(ranked, prepend=-np.inf) <= 1e-9 * ranked
    return np.take_along_axis(order, repeats.argsort(axis=1, kind="stable")[:, :count], axis=1)


def _mirror_images(places: Places) -> Iterator[Places]:
    """Yield the symmetries of the unit cube, the identity first. Only the observation changes."""
    dim = places.scaled.shape[2]
    for order in permutations(range(dim)):
        for flips in product((False, True), repeat=dim):
            turned = places.scaled[..., order]
            yield Places(places.exact, np.ascontiguousarray(np.where(flips, 1 - turned, turned)))


def score(model: Any, cities: Cities, reference: np.ndarray | None) -> Metrics:
    """Report mean lengths, and gaps in percent where there are reference lengths."""
    lengths, _ = search_tours(model, problem_for(model, cities))
    means = {"single": lengths[:, 0].mean(), "multistart": lengths[:, 0].min(1).mean()}
    if lengths.shape[1] > 1:
        means[f"x{lengths.shape[1]}"] = lengths.min((1, 2)).mean()
    means |= _baseline_means(cities)
    result: Metrics = {}
    if reference is not None:
        result |= {
            f"gap_{name}": float(100 * (mean / reference.mean() - 1))
            for name, mean in means.items()
        }
        means["reference"] = reference.mean()
    result |= {f"length_{name}": float(mean) for name, mean in means.items()}
    return result | {
        "instances": len(cities),
        "num_cities": cities.num_cities,
        "starts": lengths.shape[2],
    }


def _baseline_means(cities: Cities) -> dict[str, Any]:
    rows = []
    for index in range(len(cities)):
        distances = cities.distances(index)[None]
        nearest = baselines.nearest_neighbour(distances)
        tours = (
            nearest,
            baselines.farthest_insertion(distances),
            baselines.two_opt(distances, nearest),
        )
        rows.append([baselines.tour_lengths(distances, tour)[0] for tour in tours])
    names = ("nearest_neighbour", "farthest_insertion", "two_opt")
    return dict(zip(names, np.mean(rows, axis=0), strict=True))

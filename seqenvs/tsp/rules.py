"""The rules of `TSP-v0` and `MatrixTSP-v0`: visit every city once, and pay for each leg."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box

from seqenvs.arrays import Array, namespace
from seqenvs.checks import one_of, whole_number
from seqenvs.errors import InputError
from seqenvs.problem import Problem
from seqenvs.seeding import uniform
from seqenvs.tsp import kernels
from seqenvs.tsp.cities import MAX_CITIES, MAX_MATRIX_CITIES, Cities
from seqenvs.tsp.generators import LAYOUTS, uneven_cities
from seqenvs.tsp.metrics import distance, longest_leg
from seqenvs.tsp.reading import read_cities

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_DIM, MAX_COORDINATES = 10_000, 10_000_000


class Places(NamedTuple):
    """One instance a row, as coordinates `[batch, n, dim]` or distances `[batch, n, n]`."""

    exact: Array  # In the source's own units, for the reward.
    scaled: Array  # float32 in [0, 1], for the observation.


class Tour(NamedTuple):
    """A tour under way. City numbers are -1 until they are chosen."""

    instance: Array
    action_mask: Array
    cities: Array  # int32 [rows, n], in the order visited
    visited: Array  # int64 [rows]
    first: Array  # int32 [rows, 1]
    current: Array  # int32 [rows, 1]
    length: Array  # float64 [rows]


class _TourProblem(Problem[Places, Tour]):
    """What both forms share: everything but how a leg is measured."""

    def __init__(self, num_cities: int, reward: str, key: str, columns: int) -> None:
        self.num_cities = self.num_actions = self.horizon = num_cities
        self.dense = one_of("reward", reward, ("dense", "sparse")) == "dense"
        self.key = key
        city = Box(-1, num_cities - 1, (1,), np.int32)
        places = Box(0.0, 1.0, (num_cities, columns), np.float32)
        self.observation_boxes = {key: places, "current": city, "first": city}

    rounding: int | None
    """How the kernel measures a leg, or None for a metric that it lacks."""

    @abstractmethod
    def leg(self, places: Places, instance: Array, origin: Array, city: Array) -> Array:
        """Measure the way from `origin` to `city` in each row, as float64."""

    @abstractmethod
    def longest_leg(self, exact: Array) -> Array:
        """Bound every leg of each instance from above, as float64."""

    def start(self, instances: Places, instance: Array) -> Tour:
        xp, rows, device = namespace(instance), len(instance), instance.device
        nowhere = xp.full((rows, 1), -1, dtype=xp.int32, device=device)
        return Tour(
            instance=instance,
            action_mask=xp.ones((rows, self.num_cities), dtype=xp.bool, device=device),
            # Column by column in memory, as a step writes one column.
            cities=xp.full((self.num_cities, rows), -1, dtype=xp.int32, device=device).T,
            visited=xp.zeros(rows, dtype=xp.int64, device=device),
            first=nowhere,
            current=nowhere,
            length=xp.zeros(rows, dtype=xp.float64, device=device),
        )

    def step(self, instances: Places, state: Tour, action: Array) -> tuple[Tour, Array, Array]:
        xp = namespace(action)
        opening, done = state.visited == 0, state.visited == self.num_cities - 1
        first = xp.where(opening, action, xp.astype(state.first[:, 0], xp.int64))
        origin = xp.where(opening, action, xp.astype(state.current[:, 0], xp.int64))
        # Some metrics put a city at distance 1 from itself, so the opening move is zeroed.
        leg = xp.where(opening, 0.0, self.leg(instances, state.instance, origin, action))
        leg = leg + xp.where(done, self.leg(instances, state.instance, action, first), 0.0)
        numbers = xp.arange(self.num_cities, device=action.device)
        city = xp.astype(action, xp.int32)[:, None]
        stepped = Tour(
            instance=state.instance,
            action_mask=state.action_mask & (numbers != action[:, None]),
            cities=xp.where(numbers == state.visited[:, None], city, state.cities),
            visited=state.visited + 1,
            first=xp.astype(first, xp.int32)[:, None],
            current=city,
            length=state.length + leg,
        )
        return stepped, 0.0 - (leg if self.dense else xp.where(done, stepped.length, 0.0)), done

    def forfeit(self, instances: Places, state: Tour) -> Array:
        """Charge each leg still to go as the longest there could be."""
        xp = namespace(state.visited)
        legs = xp.clip(self.num_cities + 1 - state.visited, max=self.num_cities)
        rest = xp.astype(legs, xp.float64) * self.longest_leg(instances.exact[state.instance])
        return -rest if self.dense else -(state.length + rest)

    def observe_instances(self, instances: Places) -> dict[str, Array]:
        return {self.key: instances.scaled}

    def observe(self, instances: Places, state: Tour) -> dict[str, Array]:
        return {"current": state.current, "first": state.first}

    def step_in_place(
        self,
        instances: Places,
        state: Tour,
        action: np.ndarray,
        live: np.ndarray,
        reward: np.ndarray,
        done: np.ndarray,
    ) -> None:
        if self.rounding is None:
            return super().step_in_place(instances, state, action, live, reward, done)
        kernels.visit(
            instances.exact, *state, action, live, reward, done, self.rounding, self.dense
        )
        return None

    def start_in_place(self, instances: Places, state: Tour, rows: np.ndarray) -> None:
        kernels.clear(*state[1:], rows)

    def _draw(self, axes: Axes, coords: np.ndarray, state: Tour, directed: bool) -> None:
        from seqenvs.tsp.drawing import draw_tour

        visited, length = int(state.visited[0]), float(state.length[0])
        shown = f"{length:,.0f}" if length.is_integer() else f"{length:,.3f}"
        title = f"{visited} of {self.num_cities} cities, length {shown}"
        closed = visited == self.num_cities
        tour = state.cities[0, :visited]
        draw_tour(axes, coords, tour, closed=closed, title=title, directed=directed)


class TSP(_TourProblem):
    """Find a short tour of cities given by coordinates.

    Args:
        num_cities: 20 by default, or the size of `instances`.
        dim: The number of coordinates: 2 by default, or that of `instances`.
        reward: `"dense"` pays each leg as it is travelled, `"sparse"` the whole tour at the end.
        instances: A file, a folder or an array, in place of random cities in the unit cube.
        layout: Of the random cities: `"uniform"`, `"clustered"`, or `"mixed"` for many kinds.
    """

    def __init__(
        self,
        num_cities: int | None = None,
        dim: int | None = None,
        reward: str = "dense",
        instances: Any = None,
        layout: str = "uniform",
    ) -> None:
        self.layout = one_of("layout", layout, LAYOUTS)
        if instances is not None and layout != "uniform":
            raise InputError("layout is for random cities, but instances are given. Leave it out.")
        self.cities: Cities | None = None
        self.metric = "EUCLIDEAN"
        found_cities = found_dim = None
        if instances is not None:
            self.cities = _read(instances, "coordinates")
            if self.cities.points is None:
                raise InputError(
                    f"{self.cities.names[0]} gives distances, not coordinates. "
                    "Use it with 'seqenvs/MatrixTSP-v0'."
                )
            self.metric, self.num_instances = self.cities.metric, len(self.cities)
            self._set = Places(self.cities.points, self.cities.unit_coords())
            _, found_cities, found_dim = self.cities.points.shape
        self.dim = _size("dim", dim, found_dim, default=2, low=1, high=MAX_DIM)
        count = _size("num_cities", num_cities, found_cities, default=20, low=2, high=MAX_CITIES)
        whole_number("num_cities times dim", count * self.dim, 2, MAX_COORDINATES)
        super().__init__(count, reward, "coords", self.dim)
        self.rounding = kernels.ROUNDINGS.get(self.metric)

    def generate(self, keys: np.ndarray) -> Places:
        shape = self.num_cities, self.dim
        is_even = self.layout == "uniform"
        coords = uniform(keys, shape) if is_even else uneven_cities(keys, *shape, self.layout)
        return Places(coords, coords)

    def select(self, indices: np.ndarray, keys: np.ndarray) -> Places:
        return Places(self._set.exact[indices], self._set.scaled[indices])

    def leg(self, places: Places, instance: Array, origin: Array, city: Array) -> Array:
        xp = namespace(instance)
        ends = (xp.astype(places.exact[instance, end], xp.float64) for end in (origin, city))
        return distance(self.metric, *ends)

    def longest_leg(self, exact: Array) -> Array:
        xp = namespace(exact)
        return longest_leg(self.metric, xp.astype(exact, xp.float64))

    def draw(self, axes: Axes, instances: Places, state: Tour) -> None:
        self._draw(axes, instances.scaled[0], state, directed=False)


class MatrixTSP(_TourProblem):
    """Find a short tour of cities given by a matrix of distances, which may be asymmetric.

    Args:
        num_cities: 20 by default, or the size of `instances`.
        reward: `"dense"` pays each leg as it is travelled, `"sparse"` the whole tour at the end.
        instances: A file, a folder or an array of matrices, in place of uniform asymmetric
            matrices closed under shortest paths (Kwon et al., 2021).
    """

    rounding = kernels.MATRIX

    def __init__(
        self, num_cities: int | None = None, reward: str = "dense", instances: Any = None
    ) -> None:
        self.cities: Cities | None = None
        found = None
        if instances is not None:
            self.cities = _read(instances, "distances")
            self.num_instances, found = len(self.cities), self.cities.num_cities
        count = _size("num_cities", num_cities, found, default=20, low=2, high=MAX_MATRIX_CITIES)
        super().__init__(count, reward, "distances", count)

    def generate(self, keys: np.ndarray) -> Places:
        distances = uniform(keys, (self.num_cities, self.num_cities))
        kernels.close_under_shortest_paths(distances)
        return Places(distances, distances)

    def select(self, indices: np.ndarray, keys: np.ndarray) -> Places:
        assert self.cities is not None
        distinct, repeats = np.unique(indices, return_inverse=True)
        exact = np.stack([self.cities.distances(index) for index in distinct])[repeats]
        longest = exact.max(axis=(1, 2), keepdims=True)
        return Places(exact, (exact / np.where(longest > 0, longest, 1.0)).astype(np.float32))

    def leg(self, places: Places, instance: Array, origin: Array, city: Array) -> Array:
        xp = namespace(instance)
        return xp.astype(places.exact[instance, origin, city], xp.float64)

    def longest_leg(self, exact: Array) -> Array:
        xp = namespace(exact)
        return xp.astype(xp.max(exact, axis=(1, 2)), xp.float64)

    def draw(self, axes: Axes, instances: Places, state: Tour) -> None:
        distances = instances.exact.astype(np.float64)
        coords = read_cities(distances, arrays_are="distances").unit_coords()[0]
        self._draw(axes, coords, state, directed=not np.array_equal(distances, distances.mT))


def _read(instances: Any, kind: Any) -> Cities:
    """Take an array for the kind that the env expects, and a file for what it looks like."""
    return read_cities(instances, arrays_are=kind if hasattr(instances, "shape") else "auto")


def _size(name: str, asked: Any, found: int | None, *, default: int, low: int, high: int) -> int:
    if found is None:
        return whole_number(name, default if asked is None else asked, low, high)
    if asked is not None and asked != found:
        raise InputError(
            f"{name} is {asked!r}, but the instances have {found}. Leave it out: they set it."
        )
    return whole_number(f"The instances' {name}", found, low, high)

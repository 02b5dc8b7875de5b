"""The data of a TSP run: what it trains on, validates on and reports on."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seqenvs.errors import InputError
from seqenvs.files.arrays import read_arrays, write_arrays
from seqenvs.files.damage import reporting_damage
from seqenvs.seeding import instance_range
from seqenvs.tsp import TSP, Cities, MatrixTSP, read_cities
from seqenvs.tsp.drawing import draw_tour
from seqenvs.tsp.reading import from_metric_array
from seqenvs.tsp.standard import reference_lengths, standard_cities

from ..runs import Metrics, Task
from ..runs.plots import panels
from ..runs.task import FEWEST_TO_SPLIT, HELD_OUT_SEEDS, split_rows, warn_of_overlap
from . import evaluation
from .policy import PointerPolicy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .presets import TourPreset

_STORED = "cities.npz"
_TEST_INSTANCES = 1000
_VALIDATION_CITIES = 6400  # 320 instances of 20 cities, 128 of 50.


class TSPTask(Task):
    """Generated cities, or the user's own, of which a tenth each is held out to validate and test.

    Fewer than 20 instances are not split: the policy is then fitted to exactly those.
    """

    criterion, maximise = "length_single", False
    preset: TourPreset
    problem: TSP | MatrixTSP

    def __init__(self, preset: TourPreset, folder: Path | None) -> None:
        super().__init__(preset)
        self.own: Cities | None = None
        if preset.data is not None:
            self.own = read_cities(preset.data) if folder is None else _load(folder / _STORED)
        training = None if self.own is None else self._cities("train")
        sizes = getattr(preset, "other_sizes", ())
        for size in (training.num_cities if training else preset.num_cities or 2, *sizes):
            evaluation.require_size(size)
        self.problem = self._rules(preset.num_cities, training)
        if sizes and self.own is not None:
            raise InputError("--other-sizes is for generated cities. Leave it out, or --data.")
        self._variants = [self._rules(size, None) for size in sizes]
        self._is_uniform = preset.layout == "uniform"
        self._validation: TSP | MatrixTSP | None = None
        # A good tour of n cities is about sqrt(n) mean legs long, in whatever unit the data has.
        leg = np.abs(self._cities("validation", 1).distances(0)).mean()
        self.reward_unit = float(leg * self.problem.num_cities**0.5) or 1.0

    def policy(self) -> tuple[Any, dict[str, Any]]:
        names = ("width", "layers", "heads", "hidden", "norm", "distance_bias", "decoder")
        return PointerPolicy, {name: getattr(self.preset, name) for name in names}

    def new_model(self) -> Any:
        return self._with_variants(super().new_model())

    def saved_model(self, path: Path) -> Any:
        return self._with_variants(super().saved_model(path))

    def store(self, folder: Path) -> None:
        if self.own is not None:
            numbers = self.own.matrices if self.own.points is None else self.own.points
            write_arrays(folder / _STORED, {self.own.metric: numbers})

    def validate(self, model: Any) -> Metrics:
        if self._validation is None:
            count = max(4, _VALIDATION_CITIES // self.problem.num_cities)
            self._validation = evaluation.problem_for(model, self._cities("validation", count))
        lengths = evaluation.search_tours(model, self._validation, symmetries=1)[0][:, 0]
        return {"length_single": lengths.mean(), "length_multistart": lengths.min(1).mean()}

    def test(self, model: Any, data: str | None = None) -> Metrics:
        if data is not None:
            cities = read_cities(data)
            trained = set() if self.own is None else _as_bytes(self._cities("train"))
            warn_of_overlap(sum(row in trained for row in _as_bytes(cities)), "instances", data)
            return evaluation.score(model, cities, None)
        size = self.problem.num_cities
        if self.own is not None:
            held_out = len(self.own) >= FEWEST_TO_SPLIT
            result = evaluation.score(model, self._cities("test"), None)
            return result | {
                "tested_on": "held-out instances" if held_out else "training instances"
            }
        # Past 100 cities there is no reference, and each instance costs n^3.
        count = max(4, min(_TEST_INSTANCES, _TEST_INSTANCES * 100**3 // size**3))
        is_planar = self._is_uniform and getattr(self.problem, "dim", None) == 2
        reference = reference_lengths(size, count) if is_planar else None
        return evaluation.score(model, self._cities("test", count), reference)

    def draw(self, figure: Figure, model: Any) -> None:
        cities = self._cities("test", 6)
        lengths, tours = evaluation.search_tours(model, evaluation.problem_for(model, cities))
        figure.suptitle("The policy's best tours, unpolished")
        places = zip(panels(figure, len(cities), 4, 4.2), cities.unit_coords(), strict=True)
        for index, (axes, coords) in enumerate(places):
            title = f"length {lengths[index].min():,.6g}"
            draw_tour(
                axes,
                coords,
                tours[index, 0],
                closed=True,
                title=title,
                directed=cities.points is None,
            )

    def _rules(self, size: int | None, instances: Cities | None) -> TSP | MatrixTSP:
        preset = self.preset
        if not (preset.matrix or (instances is not None and instances.points is None)):
            return TSP(size, preset.dim, instances=instances, layout=preset.layout)
        if preset.dim is not None or preset.layout != "uniform":
            raise InputError("A distance matrix has no coordinates. Leave out --dim and --layout.")
        return MatrixTSP(size, instances=instances)

    def _with_variants(self, model: Any) -> Any:
        model.variants = self._variants
        return model

    def _cities(self, split: Any, count: int | None = None) -> Cities:
        """Return up to `count` instances of "train", "validation" or "test"."""
        if self.own is not None:
            return _subset(self.own, split_rows(np.arange(len(self.own)))[split][:count])
        assert count is not None
        if isinstance(self.problem, MatrixTSP):
            matrices = instance_range(self.problem, HELD_OUT_SEEDS[split], 0, count).exact
            return read_cities(matrices, arrays_are="distances")
        if self._is_uniform:
            points = standard_cities(self.problem.num_cities, split, count, self.problem.dim)
        else:
            points = instance_range(self.problem, HELD_OUT_SEEDS[split], 0, count).exact
        return read_cities(points, arrays_are="coordinates")


def _as_bytes(cities: Cities) -> set[bytes]:
    numbers: Any = cities.matrices if cities.points is None else cities.points
    return {instance.tobytes() for instance in numbers}


def _subset(cities: Cities, order: np.ndarray) -> Cities:
    points, matrices = (
        None if part is None else part[order] for part in (cities.points, cities.matrices)
    )
    return Cities(tuple(cities.names[index] for index in order), cities.metric, points, matrices)


def _load(path: Path) -> Cities:
    metric, numbers = next(iter(read_arrays(path, max_bytes=1 << 36).items()))
    with reporting_damage(path, "Restore it."):
        return from_metric_array(metric, numbers, "instance")

"""The shapes of a CSG run: what it trains on, validates on and reports on."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seqenvs.csg import CSG, executor
from seqenvs.csg.drawing import draw_program
from seqenvs.csg.language import unpack
from seqenvs.csg.reading import ShapeSet, read_shapes
from seqenvs.csg.rules import problem_for
from seqenvs.csg.standard import standard_code
from seqenvs.errors import InputError
from seqenvs.files.arrays import read_arrays, write_arrays
from seqenvs.seeding import instance_range

from ..runs import Metrics, Task
from ..runs.plots import panels
from ..runs.task import HELD_OUT_SEEDS, split_rows
from . import evaluation
from .policy import ProgramPolicy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .presets import ShapePreset

_STORED = "shapes.npz"
_LONG_PRIMITIVES, _LONG_SHAPES = 7, 60  # All 500 of that set would take minutes.


class CSGTask(Task):
    """Generated shapes, or the user's own, of which a tenth each is held out to validate and test.

    Shapes from an array or subfolder named "test" are the test set instead. Fewer than 20 others
    are not split: the policy is then fitted to exactly those.
    """

    preset: ShapePreset
    problem: CSG

    def __init__(self, preset: ShapePreset, folder: Path | None) -> None:
        super().__init__(preset)
        self.language, self.own = executor.get_language(preset.language), None
        self.by_chamfer = preset.reward == "chamfer"
        self.criterion, self.maximise = preset.reward, not self.by_chamfer
        training = None
        if preset.data is not None:
            self.own = (
                read_shapes(preset.data, self.language) if folder is None else self._load(folder)
            )
            self._splits = _split(self.own.is_test)
            training = ShapeSet(*(field[self._splits["train"]] for field in self.own))
        self.problem = self.rules(preset.max_primitives, training)

    def rules(self, max_primitives: int, instances: ShapeSet | None = None) -> CSG:
        """Build the run's kind of problem."""
        keywords = {"metric": "chamfer"} if self.by_chamfer else {}
        return problem_for(
            self.language.name, max_primitives=max_primitives, instances=instances, **keywords
        )

    def policy(self) -> tuple[Any, dict[str, Any]]:
        return ProgramPolicy, {"width": self.preset.width}

    def store(self, folder: Path) -> None:
        if self.own is not None:
            write_arrays(folder / _STORED, self.own._asdict(), compress=True)

    def validate(self, model: Any) -> Metrics:
        words = self._shapes("validation", self.preset.validation_shapes)
        programs = evaluation.policy_programs(model, self.problem, words)
        means = _means(evaluation.figures(self.language, programs, words))
        return means | {
            self.criterion: np.mean([means[f"{self.criterion}_{name}"] for name in programs])
        }

    def test(self, model: Any, data: str | None = None) -> Metrics:
        if data is not None:
            shapes = read_shapes(data, self.language)
            words = shapes.words[shapes.is_test] if shapes.is_test.any() else shapes.words
        else:
            words = self._shapes(
                "test", None if self.own else 500 if self.language.places.size else 100
            )
        figures = self._figures(model, self.problem, words)
        result: Metrics = {**_means(figures), "shapes": len(words)}
        if self.own is not None:
            trained = {row.tobytes() for row in self.problem.shapes.words}
            trained |= (
                {row.tobytes() for row in self.own.words[~self.own.is_test]}
                if self.own.is_test.any()
                else set()
            )
            is_new = np.array([row.tobytes() not in trained for row in words])
            result["shapes_unseen"] = int(is_new.sum())
            if 0 < is_new.sum() < len(words):
                result |= _means(
                    {f"{name}_unseen": values[is_new] for name, values in figures.items()}
                )
        elif data is None and self.language.name == "csgnet":
            long = self.problem.results(standard_code("long")[:_LONG_SHAPES]).words
            figures = self._figures(model, self.rules(_LONG_PRIMITIVES), long)
            result |= _means({f"{name}_long": values for name, values in figures.items()})
            result["shapes_long"] = len(long)
        return result

    def draw(self, figure: Figure, model: Any) -> None:
        words = self._shapes("test", 6)
        code = evaluation.decode(model, self.problem, words, evaluation.BEAM)
        results = executor.top_words(self.language, code)[:, 0]
        figure.suptitle("The best programs of the policy's beam, unrefined")
        for row, axes in enumerate(panels(figure, len(words), 4.6, 4.3)):
            target, result = (unpack(each[row], self.language.shape) for each in (words, results))
            draw_program(axes, target, result, self.language.text(code[row]))

    def _figures(self, model: Any, problem: CSG, words: np.ndarray) -> dict[str, np.ndarray]:
        distinct, repeats = np.unique(words, axis=0, return_inverse=True)
        programs = evaluation.policy_programs(model, problem, distinct)
        programs |= evaluation.searched_programs(problem, distinct, self.by_chamfer)
        figures = evaluation.figures(self.language, programs, distinct)
        return {name: values[repeats.ravel()] for name, values in figures.items()}

    def _shapes(self, split: str, count: int | None) -> np.ndarray:
        """Return the words of up to `count` shapes, spread over "validation" or "test"."""
        if self.own is not None:
            rows = self._splits[split]
            return self.own.words[rows[:: -(-len(rows) // (count or len(rows)))]]
        assert count is not None
        if (split, self.language.name) == ("test", "csgnet"):
            return self.problem.results(standard_code("short")[:count]).words
        return instance_range(self.problem, HELD_OUT_SEEDS[split], 0, count).words

    def _load(self, folder: Path) -> ShapeSet:
        arrays = read_arrays(folder / _STORED, max_bytes=1 << 36)
        words, is_test = (arrays.get(name, np.empty(0)) for name in ShapeSet._fields)
        if words.dtype != np.int64 or words.shape != (len(is_test), self.language.words):
            raise InputError(f"{folder / _STORED} is not the file that the run wrote. Restore it.")
        return ShapeSet(words, is_test)


def _split(is_test: np.ndarray) -> dict[str, np.ndarray]:
    stated, rest = np.flatnonzero(is_test), np.flatnonzero(~is_test)
    return (
        split_rows(rest, stated) if len(stated) and len(rest) else split_rows(np.r_[rest, stated])
    )


def _means(figures: dict[str, np.ndarray]) -> dict[str, Any]:
    return {name: float(values.mean()) for name, values in figures.items()}

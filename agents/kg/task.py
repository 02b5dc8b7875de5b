"""What the runs on both knowledge-graph problems share."""

from __future__ import annotations

import time
from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

import numpy as np
import safetensors.numpy

from seqenvs.files.writing import write_atomically
from seqenvs.kg.data import Dataset, NamedTriple
from seqenvs.kg.embeddings import Embeddings, load_embeddings
from seqenvs.kg.loading import RUN_GRAPH
from seqenvs.kg.metrics import means
from seqenvs.kg.rules import Data, Queries, WalkProblem
from seqenvs.kg.storage import read_saved, save_graph
from seqenvs.kg.triples import scramble
from seqenvs.rendering import draw_row

from ..runs import Task
from ..runs.plots import panels
from .beams import Reach, Walker

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Figures = dict[str, np.ndarray]
"""Each metric's value for every query or user."""

VALIDATION_WORK, TEST_WORK = 1e8, 4e9
"""In array cells; the first is about a second on one core."""

_EMBEDDINGS = "embeddings.safetensors"
_FEWEST_ROWS, _PICTURES = 200, 6
_EMBEDDING_SHARE = 1 / 3
_EMBEDDING_EDGES = 5_000_000


class WalkTask(Task, Generic[Data]):
    """A run's data set and embeddings, which its folder carries."""

    data: Data
    problem: WalkProblem[Data]
    embeddings: Embeddings | None = None

    def __init__(self, preset: Any, folder: Path | None) -> None:
        super().__init__(preset)
        self._folder = folder
        saved: Any = None if folder is None else read_saved(folder / RUN_GRAPH)
        self.data = self.read() if saved is None else saved

    @abstractmethod
    def read(self) -> Data:
        """Read `preset.data`, with all three splits."""

    @abstractmethod
    def showcase(self, model: Any, count: int) -> tuple[Walker, Queries]:
        """Return a walker on the test split, and up to `count` of its instances."""

    @abstractmethod
    def proposals(self, queries: Queries, reach: Reach, count: int) -> np.ndarray:
        """Return the best new entities for each query, then -1s: `[queries, count]`."""

    def embed(self, train: Callable[..., Embeddings], dim: int, epochs: int) -> Embeddings:
        """Train the run's embeddings, in at most a third of its time; or read them back."""
        preset, began = self.preset, time.monotonic()
        if self._folder is not None:
            self.embeddings = load_embeddings(self._folder / _EMBEDDINGS, self.data)
            return self.embeddings
        epochs = max(1, min(epochs, _EMBEDDING_EDGES // len(self.data.graph_triples)))
        options = {"seed": preset.seed, "device": preset.device}
        self.embeddings = train(
            self.data, dim, epochs, seconds=_EMBEDDING_SHARE * preset.seconds, **options
        )
        self.seconds_spent = time.monotonic() - began
        return self.embeddings

    def store(self, folder: Path) -> None:
        save_graph(self.data, folder / RUN_GRAPH)
        if self.embeddings is not None:
            content = safetensors.numpy.save(self.embeddings._asdict())
            write_atomically(folder / _EMBEDDINGS, content)

    def draw(self, figure: Figure, model: Any) -> None:
        walker, queries = self.showcase(model, _PICTURES)
        reach = Reach(walker, queries)
        first = self.proposals(queries, reach, 1)
        episodes = reach.explain(np.where(first < 0, reach.best().argmax(1)[:, None], first))
        figure.suptitle("The likeliest path to the first answer, on test data")
        for row, axes in enumerate(panels(figure, len(first), 4.6, 3.8)):
            draw_row(axes, walker.problem, episodes, row)


def named_test_rows(data: Dataset, path: str) -> list[NamedTriple]:
    """Return what `eval --data` tests on: a folder's test split, or else all that was read."""
    has_own = len(data.test) and not Path(path).is_file()
    rows = data.test if has_own else np.concatenate([data.train, data.valid, data.test])
    return [data.name_triple(*row) for row in rows.tolist()]


def sample(size: int, count: float) -> np.ndarray:
    """Return up to `count` of `range(size)`, sorted: the same ones for every run and seed."""
    return np.sort(np.argsort(scramble(np.arange(size)))[: int(count)])


def affordable(size: int, walker: Walker, work: float) -> np.ndarray:
    """Return all of `range(size)`, or a `sample` if searching them all is more than `work`."""
    return sample(size, max(_FEWEST_ROWS, work / walker.work))


def averaged(figures: dict[str, Figures]) -> dict[str, float]:
    """Flatten each ranker's means to `METRIC_RANKER`, or to `METRIC` for the ranker named ""."""
    return {
        f"{metric}_{ranker}".removesuffix("_"): mean
        for ranker, metrics in figures.items()
        for metric, mean in means(metrics).items()
    }

"""The task of preset `kg`: complete triples."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from seqenvs.errors import InputError
from seqenvs.kg import KGPath, baselines
from seqenvs.kg.data import TripleData
from seqenvs.kg.embeddings import Embeddings
from seqenvs.kg.loading import load_triples
from seqenvs.kg.metrics import query_metrics, ranks_from_scores
from seqenvs.kg.rules import Queries
from seqenvs.kg.splits import SPLITS

from ..runs import Metrics
from .beams import Reach, Walker
from .embeddings import rotate, train_complex
from .policy import PathPolicy
from .shaping import ShapedKGPath
from .task import (
    TEST_WORK,
    VALIDATION_WORK,
    Figures,
    WalkTask,
    affordable,
    averaged,
    named_test_rows,
    sample,
)

if TYPE_CHECKING:
    from .presets import QueryPreset

_NEAR_SHARE = 0.9
_TRIPLES_PER_VECTOR = 5
_MOST_VECTORS = 50_000
_TEACHER_NUMBERS = 10_000_000


class QueryTask(WalkTask[TripleData]):
    """Only the training split is ever walked."""

    criterion = "mrr"
    preset: QueryPreset
    problem: KGPath

    def __init__(self, preset: QueryPreset, folder: Path | None) -> None:
        super().__init__(preset, folder)
        data = self.data
        keywords: Any = {
            "hops": preset.hops or needed_hops(data),
            "max_actions": preset.max_actions,
        }
        if preset.teacher == "complex":
            dim = max(8, min(preset.teacher_dim, _TEACHER_NUMBERS // data.num_entities))
            self.embed(train_complex, dim, preset.teacher_epochs)
        if self.embeddings is not None and preset.shaping:
            self.problem = ShapedKGPath(self.embeddings, preset.shaping, graph=data, **keywords)
        else:
            self.problem = KGPath(data, **keywords)

    def read(self) -> TripleData:
        data = load_triples(self.preset.data, columns=self.preset.columns).with_all_splits()
        if not (len(data.valid) and len(data.test)):
            raise InputError(
                f"{self.preset.data} is too small or too sparse to hold out triples for validation "
                "and testing: nearly each is the only one about some entity. Add more triples."
            )
        return data

    def policy(self) -> tuple[Any, dict[str, Any]]:
        preset, seen = self.preset, int(np.count_nonzero(self.data.graph.degrees))
        is_dense = seen <= _MOST_VECTORS and len(self.data.train) >= _TRIPLES_PER_VECTOR * seen
        uses_vectors = {"auto": is_dense, "on": True, "off": False}[preset.entity_vectors]
        keywords: dict[str, Any] = {
            name: getattr(preset, name) for name in ("width", "dim", "dropout")
        }
        keywords["vectors"] = seen * uses_vectors
        if self.embeddings is not None:
            keywords |= {"teacher": tuple(self.embeddings), "teacher_weight": preset.teacher_weight}
        return PathPolicy, keywords

    def walker(self, model: Any) -> Walker:
        """Return the model's search over the training graph."""
        return Walker.of(model, self.problem, self.preset)

    def validate(self, model: Any) -> Metrics:
        walker, triples = self.walker(model), self.data.valid
        triples = triples[affordable(len(triples), walker, VALIDATION_WORK)]
        return {**averaged(self._rank(walker, self.data, triples, {"": Reach.summed}))}

    def test(self, model: Any, data: str | None = None) -> Metrics:
        walker, (known, total) = self.walker(model), self._test_data(data)
        triples = known.test[affordable(len(known.test), walker, TEST_WORK)]
        figures = self._rank(walker, known, triples, {"": Reach.summed, "best_path": Reach.best})
        figures |= baselines.query_baselines(known, hops=self.problem.hops, triples=triples)
        if self.embeddings is not None:
            scorer = complex_scorer(self.embeddings)
            figures["teacher"] = baselines.score_queries(known, triples, scorer)
        share = len(known.test) / total  # A triple with an unknown name scores 0.
        result: Metrics = {name: share * mean for name, mean in averaged(figures).items()}
        head, relation, tail = triples.T
        return result | {
            "reverse_in_training": float(
                known.triple_set("train").contains(tail, relation, head).mean()
            ),
            "queries": total - len(known.test) + len(triples),
            "test_triples": total,
            "hops": self.problem.hops,
            "ranking": "filtered, tails only",
        }

    def showcase(self, model: Any, count: int) -> tuple[Walker, Queries]:
        head, relation, tail = self.data.test[sample(len(self.data.test), count)].T.copy()
        return self.walker(model), self.problem.queries(head, relation)._replace(answer=tail)

    def proposals(self, queries: Queries, reach: Reach, count: int) -> np.ndarray:
        """A labelled query is filtered as in the metrics: by its other answers in any split."""
        scores = reach.summed()
        splits = SPLITS if (queries.answer >= 0).all() else ("train",)
        row, tail = self.data.triple_set(*splits).tails(queries.source, queries.relation)
        is_other = tail != queries.answer[row]
        scores[row[is_other], tail[is_other]] = -np.inf
        best = np.argsort(-scores, axis=1, kind="stable")[:, :count]
        return np.where(np.take_along_axis(scores, best, 1) > -np.inf, best, -1)

    def _rank(
        self, walker: Walker, data: TripleData, triples: np.ndarray, rankers: dict[str, Any]
    ) -> dict[str, Figures]:
        ranks = {name: np.empty(len(triples)) for name in rankers}
        for rows, reach in walker.chunks(self.problem.queries(triples[:, 0], triples[:, 1])):
            for name, scores in rankers.items():
                ranks[name][rows] = ranks_from_scores(data, triples[rows], scores(reach))
        return {name: query_metrics(ranks[name]) for name in rankers}

    def _test_data(self, path: str | None) -> tuple[TripleData, int]:
        """Return a data set with the triples to test, and their number with the unknown ones."""
        own = self.data
        if path is None:
            return own, len(own.test)
        listed = named_test_rows(load_triples(path, columns=self.preset.columns), path)
        triples = [
            (own.entities.index(head), own.relation_id(relation), own.entities.index(tail))
            for head, relation, tail in listed
            if head in own.entities and relation in own.relations and tail in own.entities
        ]
        if not triples:
            raise InputError(f"No triple of {path} is about the run's graph. Train a run on it.")
        test = np.array(triples, np.int32)
        if trained := own.triple_set("train").contains(*test.T).sum():
            raise InputError(
                f"{trained:,} of the triples of {path} are in the run's training split, so their "
                "answers are known. Give only new triples, or leave --data out."
            )
        return replace(own, valid=np.concatenate([own.valid, own.test]), test=test), len(listed)


def needed_hops(data: TripleData) -> int:
    """Return 2 if nine training triples in ten have another path that short, and else 3."""
    graph, near = data.graph, []
    for head, _, tail in data.train[sample(len(data.train), 300)].tolist():
        first, second = (
            graph.targets[graph.offsets[end] : graph.offsets[end + 1]] for end in (head, tail)
        )
        between = np.setdiff1d(np.intersect1d(first, second), [head, tail])
        near.append(len(between) > 0 or np.count_nonzero(first == tail) > 1)
    return 2 if sum(near) >= _NEAR_SHARE * len(near) else 3


def complex_scorer(embeddings: Embeddings) -> baselines.Scorer:
    """Rank tails by ComplEx alone."""
    entities, relations = map(torch.from_numpy, embeddings)
    return lambda rows: (rotate(entities[rows[:, 0]], relations[rows[:, 1]]) @ entities.T).numpy()

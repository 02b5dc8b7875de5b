"""The tasks of the `recommend` presets."""

from __future__ import annotations

import copy
import math
import warnings
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from seqenvs.errors import InputError, InputWarning
from seqenvs.kg import KGRecommend, baselines, read_interactions
from seqenvs.kg.building import known_interactions
from seqenvs.kg.data import INTERACTS, InteractionData
from seqenvs.kg.loading import load_interactions
from seqenvs.kg.metrics import paired_difference, top_items, user_metrics
from seqenvs.kg.rules import Queries
from seqenvs.kg.triples import STAY

from ..runs import Metrics
from .beams import Reach, Walker
from .embeddings import train_transe
from .pgpr import PGPRPolicy
from .policy import PathPolicy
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

_OFF_THE_WALK = -6.0
_JUDGES_EVERY = 3


class RecommendTask(WalkTask[InteractionData]):
    """Training and validation walk the training split. Testing walks validation's edges too.

    Attributes:
        judges: The users whose validation items choose the best checkpoint.
        keywords: Of every env.
    """

    criterion = "ndcg_at_10"
    problem: KGRecommend

    def __init__(self, preset: Any, folder: Path | None) -> None:
        super().__init__(preset, folder)
        items = self.data.facts[:, ::2] < self.data.num_users + self.data.num_items
        if preset.hops < (2 if items.all(axis=1).any() else 3):
            raise InputError(f"No walk of {preset.hops} hops reaches a new item. Use --hops 3.")
        self.judges = self.data.users_in("valid")
        self.keywords = {"hops": preset.hops, "max_actions": preset.max_actions, "mask_known": True}

    def read(self) -> InteractionData:
        preset = self.preset
        if preset.triples is None and preset.links is None:
            data = load_interactions(preset.data, columns=preset.columns)
        elif preset.data is None:
            raise InputError("--triples and --links describe the items of --data. Give that too.")
        else:
            files = {"triples": preset.triples, "links": preset.links}
            data = read_interactions(preset.data, columns=preset.columns, **files)
        data = data.with_all_splits()
        if not (len(data.valid) and len(data.test)):
            raise InputError(
                "No user has the three interactions that it takes to train, validate and test. "
                "Add more interactions."
            )
        return data

    @cached_property
    def _test_problem(self) -> KGRecommend:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", InputWarning)  # The training graph has given them.
            return KGRecommend(self.data.merged, "test", **self.keywords)

    def walker(self, model: Any) -> Walker:
        """Return the model's search over all edges but the test split's."""
        return Walker.of(model, self._test_problem, self.preset)

    def validate(self, model: Any) -> Metrics:
        walker, users = Walker.of(model, self.problem, self.preset), self.judges
        users = users[affordable(len(users), walker, 3 * VALIDATION_WORK)]
        return {**averaged(self._rank(walker, self.data, "valid", users, {"": Reach.summed}))}

    def test(self, model: Any, data: str | None = None) -> Metrics:
        walker = self.walker(model)
        known = self.data.merged if data is None else self._with_test(data)
        everyone = known.users_in("test")
        users = everyone[affordable(len(everyone), walker, TEST_WORK)]
        rankers = {"": Reach.summed, "best_path": Reach.best}
        figures = self._rank(walker, known, "test", users, rankers)
        figures |= baselines.recommendation_baselines(known, "test", users)
        result: Metrics = {**averaged(figures)}
        gain = paired_difference(
            *(figures[name][self.criterion] for name in ("", "untrained_walk"))
        )
        for suffix, value in zip(("", "_low", "_high"), gain, strict=True):
            if math.isfinite(value):
                result[f"ndcg_gain_over_walk{suffix}"] = value
        return result | {"users": len(users), "test_users": len(everyone)}

    def showcase(self, model: Any, count: int) -> tuple[Walker, Queries]:
        users = self.data.users_in("test")
        return self.walker(model), self.problem.queries(users[sample(len(users), count)])

    def proposals(
        self, queries: Queries, reach: Reach, count: int, split: str | None = "test"
    ) -> np.ndarray:
        """With None for `split`, the test split's items are not new either."""
        return top_items(self.data, split, queries.source, self._of_items(reach.summed()), count)

    def _of_items(self, scores: np.ndarray) -> np.ndarray:
        return scores[:, self.data.num_users :][:, : self.data.num_items]

    def _rank(
        self,
        walker: Walker,
        data: InteractionData,
        split: str,
        users: np.ndarray,
        rankers: dict[str, Any],
    ) -> dict[str, Figures]:
        tops: dict[str, list[np.ndarray]] = {name: [] for name in rankers}
        for rows, reach in walker.chunks(self.problem.queries(users)):
            for name, scores in rankers.items():
                tops[name].append(
                    top_items(data, split, users[rows], self._of_items(scores(reach)))
                )
        return {name: user_metrics(data, split, users, np.concatenate(tops[name])) for name in tops}

    def _with_test(self, path: str) -> InteractionData:
        """Return the walked data with another file's new interactions as its test split."""
        own = self.data.merged
        listed = named_test_rows(load_interactions(path, columns=self.preset.columns), path)
        test = known_interactions((row[::2] for row in listed), own.users, own.items)
        test = test[~own.triple_set("train").contains(*test.T)]
        if not len(test):
            raise InputError(
                f"{path} has no new interaction between the run's users and items. Train on it."
            )
        if len(test) < len(listed):
            warnings.warn(
                f"{len(listed) - len(test):,} of the {len(listed):,} interactions of {path} are "
                "left out: the run was trained on them, or does not know their user or item.",
                InputWarning,
                stacklevel=2,
            )
        return replace(own, test=test)


class RankingTask(RecommendTask):
    """The policy learns to reach the validation items of two users in three; the third judges.

    Hiding a random training item instead would teach it to fill gaps where the data asks for what
    comes next, and the degrees that it reads would give the hidden item away.
    """

    def __init__(self, preset: Any, folder: Path | None) -> None:
        super().__init__(preset, folder)
        labels = self.data.valid
        if len(self.judges) >= _JUDGES_EVERY:
            self.judges = self.judges[sample(len(self.judges), len(self.judges) / _JUDGES_EVERY)]
            labels = labels[~np.isin(labels[:, 0], self.judges)]
        self.problem = KGRecommend(replace(self.data, valid=labels), "valid", **self.keywords)

    def policy(self) -> tuple[Any, dict[str, Any]]:
        # The untrained walk: to an item, to a user, to an item. Staying stands in for its return
        # to the user, which the rules mask.
        prior = np.full((self.preset.hops, self.data.num_relation_ids), _OFF_THE_WALK, np.float32)
        prior[0:3:2, INTERACTS] = prior[1, [STAY, INTERACTS + 1]] = prior[3:, STAY] = 0
        keywords = {"width": self.preset.width, "vectors": 0, "prior": prior}
        return PathPolicy, keywords | {"interactions": self.data.train[:, ::2]}

    def walker(self, model: Any) -> Walker:
        network = copy.deepcopy(model.policy.network)
        network.standing.read(self.data.merged.train[:, ::2])
        return replace(super().walker(model), model=network)


class PGPRTask(RecommendTask):
    """PGPR's reward and network, on TransE vectors that are trained first."""

    def __init__(self, preset: Any, folder: Path | None) -> None:
        super().__init__(preset, folder)
        vectors = self.embed(train_transe, preset.embedding_dim, preset.embedding_epochs)
        self.keywords |= {"reward": "embedding", "embeddings": vectors}
        self.keywords |= {"state_history": preset.state_history}
        self.problem = KGRecommend(self.data, **self.keywords)
        self.epoch = self.problem.num_instances

    def policy(self) -> tuple[Any, dict[str, Any]]:
        assert self.embeddings is not None
        keywords = {"hidden": self.preset.hidden, "dropout": self.preset.dropout}
        return PGPRPolicy, keywords | {"embeddings": tuple(self.embeddings)}

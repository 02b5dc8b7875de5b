"""The task of the preset `text-sentiment`: tune a language model to please a classifier."""

from __future__ import annotations

import json
import os
import shutil
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seqenvs.errors import InputWarning
from seqenvs.files.damage import reporting_damage
from seqenvs.files.text import read_text
from seqenvs.files.writing import WriteError, unfinished_path, write_atomically
from seqenvs.seeding import listed_instances
from seqenvs.text import Classifier, TokenGen
from seqenvs.text.metrics import distinct
from seqenvs.text.pretrained import PretrainedVocabulary
from seqenvs.text.reading import read_texts

from ..algorithms import ReinforceSettings
from ..algorithms.experience import play
from ..batch import Simulator
from ..modules import evaluating, seeded
from ..runs import Metrics, Task
from . import plots
from .data import column_of
from .openings import openings
from .pretrained import PretrainedNetwork, PretrainedPolicy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .presets import SentimentPreset

MODEL = "model"

_PROMPTS = "prompts.json"
_SPLITS = ("train", "validation", "test")
_FEWEST_TO_SPLIT, _MOST_VALIDATION, _MOST_TEST = 20, 32, 128
_TEST_SAMPLES, _ROWS = 4, 32


class SentimentTask(Task):
    """Prompts to train, validate and test on, and a classifier that pays for one label."""

    preset: SentimentPreset
    problem: TokenGen
    criterion, keeps_last = "positive", True

    def __init__(self, preset: SentimentPreset, folder: Path | None) -> None:
        super().__init__(preset)
        self.prompts = _prompts(preset) if folder is None else _load(folder / _PROMPTS)
        self.vocabulary = PretrainedVocabulary(preset.generator)
        self.classifier = Classifier(preset.classifier, self.vocabulary, preset.label)
        self.problem = self._rules(self.prompts["train"])
        self._published: PretrainedNetwork | None = None
        self._shown: list[list[str]] = []

    def policy(self) -> tuple[Any, dict[str, Any]]:
        return PretrainedPolicy, {
            "model": self.preset.generator,
            "tuned_blocks": self.preset.tuned_blocks,
        }

    def store(self, folder: Path) -> None:
        write_atomically(folder / _PROMPTS, json.dumps(self.prompts, indent=1).encode())

    def export(self, folder: Path, model: Any) -> None:
        scratch = unfinished_path(folder)
        try:
            model.policy.network.save_pretrained(scratch)
            shutil.rmtree(folder / MODEL, ignore_errors=True)
            os.replace(scratch, folder / MODEL)
        except Exception as error:  # safetensors reports a full disk in a kind of its own.
            shutil.rmtree(scratch, ignore_errors=True)
            raise WriteError(f"Cannot write {folder / MODEL}: {error}. Fix that.") from None

    def validate(self, model: Any) -> Metrics:
        untuned = self._untuned(model)
        return self._figures(model.policy.network, untuned, self.prompts["validation"], 1)[0]

    def test(self, model: Any, data: str | None = None) -> Metrics:
        prompts, untuned = self.prompts["test"], self._untuned(model)
        if data is not None:
            prompts = _read(data, column_of(data, self.preset.column, self.preset.data))
        result, tuned_texts = self._figures(model.policy.network, untuned, prompts, _TEST_SAMPLES)
        before, untuned_texts = self._figures(untuned, None, prompts, 1)
        self._shown = [untuned_texts, tuned_texts]
        unseen = len(set(prompts) - set(self.prompts["train"]))
        result |= {f"{name}_untuned": value for name, value in before.items()}
        return result | {"prompts": len(prompts), "prompts_unseen": unseen}

    def draw(self, figure: Figure, model: Any) -> None:
        if not self._shown:
            self.test(model)
        figure.set_size_inches(12, 5.2)
        for place, title in enumerate(("Before tuning", "After tuning")):
            plots.list_samples(figure.add_subplot(1, 2, place + 1), title, self._shown[place])

    def encode(self, prompt: str) -> list[int]:
        """Return the ids of a prompt for `solve`."""
        return self.vocabulary.encode(prompt)

    def new_model(self) -> Any:
        model: Any = super().new_model()
        for prompts in self.prompts.values():
            model.policy.network.require_room(
                self._rules(prompts).observation_boxes["prompt"].shape[0]
            )
        return model

    def _untuned(self, model: Any) -> PretrainedNetwork:
        """Load the generator afresh, so that `kl` is from it whatever the run has done."""
        if self._published is None:
            self._published = PretrainedNetwork(model.observation_space, self.preset.generator)
        return self._published.to(model.device)

    def _rules(self, prompts: list[str]) -> TokenGen:
        return TokenGen(self.classifier, self.vocabulary, self.preset.max_length, prompts)

    def _figures(
        self, network: Any, untuned: Any, prompts: list[str], count: int
    ) -> tuple[Metrics, list[str]]:
        """Continue each prompt `count` times. Return the means, and one text a prompt."""
        problem, device = self._rules(prompts), network.critic.weight.device
        simulator = Simulator(problem, device)
        settings = ReinforceSettings(baseline="none", rollouts=count, precision="float32")
        scores, drift, continued = [], [], []
        with evaluating(network), seeded(0, device):
            for rows in np.array_split(range(len(prompts)), -(-len(prompts) * count // _ROWS)):
                played = play(
                    network, simulator, listed_instances(problem, rows), settings, reference=untuned
                )
                scores += played.rewards.sum(-1).flatten().tolist()
                if played.reference_log_probs is not None:
                    ratios = (played.log_probs - played.reference_log_probs) * played.live
                    drift += ratios.sum(-1).flatten().tolist()
                continued += problem.sequences(
                    played.actions.where(played.live, -1).flatten(0, 1)
                ).lists()
        figures: Metrics = {
            "positive": float(np.mean(scores)),
            **({"kl": float(np.mean(drift))} if drift else {}),
            "distinct_2": float(np.mean([distinct(continued[at::count]) for at in range(count)])),
        }
        texts = zip(prompts, continued[::count], strict=True)
        return figures, [prompt + self.vocabulary.decode(ids) for prompt, ids in texts]


def _prompts(preset: SentimentPreset) -> dict[str, list[str]]:
    if preset.data is None:
        return dict(zip(_SPLITS, openings(), strict=True))
    prompts = _read(preset.data, preset.column)
    if len(prompts) < _FEWEST_TO_SPLIT:
        message = f"With {len(prompts)} prompts none is held out, so the scores flatter the model."
        warnings.warn(message, InputWarning, stacklevel=2)
        return dict.fromkeys(_SPLITS, prompts)
    validation, test = (min(len(prompts) // 10, most) for most in (_MOST_VALIDATION, _MOST_TEST))
    parts = np.split(
        np.random.default_rng(0).permutation(len(prompts)), [validation, validation + test]
    )
    return {
        name: [prompts[row] for row in parts[at]]
        for name, at in zip(_SPLITS, (2, 0, 1), strict=True)
    }


def _read(path: str, column: str | None) -> list[str]:
    return list(dict.fromkeys(text for _, text in read_texts(path, column)))


def _load(path: Path) -> dict[str, list[str]]:
    with reporting_damage(path, "Restore it."):
        stored = json.loads(read_text(path))
        return {split: list(stored[split]) for split in _SPLITS}

"""The tasks of the presets `text` and `text-seqgan`: write sequences like those of a corpus."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seqenvs.errors import InputError, excerpt
from seqenvs.seeding import instance_range
from seqenvs.text.discriminator import FILE, FrozenDiscriminator
from seqenvs.text.metrics import copied
from seqenvs.text.oracle import Oracle
from seqenvs.text.reading import splitter
from seqenvs.text.scorers import DEFAULT, find_scorer
from seqenvs.text.vocabulary import Sequences

from .. import search
from ..runs import Metrics, Task
from ..runs.task import warn_of_overlap
from . import evaluation, plots
from .data import TextData, read_like
from .mimic import Mimic, encoded
from .policy import TokenPolicy
from .sharpening import samples
from .writing import write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .presets import CorpusPreset

_VALIDATION_SAMPLES, _SHOWN_SAMPLES = 500, 26
_NETWORK = ("architecture", "width", "embedding", "layers", "tied")


class CorpusTask(Task):
    """The data and the generator that both tasks share."""

    preset: CorpusPreset
    problem: Mimic

    def __init__(self, preset: CorpusPreset, folder: Path | None, scorer: Any) -> None:
        if folder is not None:
            data = TextData.read(folder)
        elif preset.data is not None:
            data = TextData.from_file(preset)
        elif preset.draws_oracle:
            data = TextData.from_oracle(Oracle.random(), preset.oracle_sequences)
        else:
            data = TextData.built_in()
        kind = "oracle" if data.oracle else "words" if data.vocabulary.separator else "characters"
        super().__init__(preset.tuned_for(kind if preset.data or data.oracle else "built-in"))
        if (
            isinstance(scorer, FrozenDiscriminator)
            and scorer.vocabulary.tokens != data.vocabulary.tokens
        ):
            raise InputError(
                f"{preset.scorer} was trained on other tokens. Give the --data and the flags for "
                "reading it that made that run."
            )
        self.data, self.problem = data, Mimic(data.vocabulary, data.train, data.validation, scorer)

    def policy(self) -> tuple[Any, dict[str, Any]]:
        return TokenPolicy, {name: getattr(self.preset, name) for name in _NETWORK}

    def store(self, folder: Path) -> None:
        self.data.write(folder)

    def encode(self, prompt: str) -> list[int]:
        """Return the ids of a prompt for `solve`, split as the corpus was."""
        vocabulary, tokens = self.data.vocabulary, prompt.split()
        if prompt and self.preset.data is not None and self.data.oracle is None:
            kind: Any = "words" if vocabulary.separator else "characters"
            tokens = splitter(kind, self.preset.keep_case)(prompt)
        for token in tokens:
            if token not in vocabulary.ids:
                raise InputError(f"The corpus has no {excerpt(token)}. Reword the prompt.")
        return vocabulary.encode(tokens)

    def references(self, path: str | None) -> Sequences:
        """Return the test set, or the sequences of another file."""
        if path is None:
            return self.data.test
        if self.data.oracle is not None:
            raise InputError("An oracle generates its own test data. Leave out --data.")
        found = encoded(self.data.vocabulary, read_like(self.preset, self.data.vocabulary, path))
        seen = copied(found.lists(), self.data.train.lists()) * len(found.lengths)
        warn_of_overlap(round(seen), "sequences", path)
        return found

    def list_samples(self, axes: Any, model: Any) -> None:
        """Print some of the model's sequences."""
        plots.list_samples(axes, "Samples", write(model, self.problem, _SHOWN_SAMPLES, [], 1.0, 0))


class AdversarialTask(CorpusTask):
    """No one number ranks generators, so the last checkpoint counts, shown beside its controls."""

    criterion, maximise, keeps_last = "nll", False, True

    def __init__(self, preset: CorpusPreset, folder: Path | None) -> None:
        is_finished = folder is not None and (folder / FILE).is_file()
        super().__init__(preset, folder, folder if is_finished else None)
        validation = self.data.validation
        self._judge = evaluation.Judge(self.data, self.problem, validation, _VALIDATION_SAMPLES)
        self._shown: Any = None

    def export(self, folder: Path, model: Any) -> None:
        model.adversary.discriminator.frozen(self.problem.max_length).write(folder / FILE)

    def validate(self, model: Any) -> Metrics:
        (figures,) = self._judge(model.policy.network)
        return {"nll": figures.pop("test_nll"), **figures}

    def test(self, model: Any, data: str | None = None) -> Metrics:
        references = self.references(data)
        judge = evaluation.Judge(self.data, self.problem, references, self.preset.samples)
        if model.env is None:
            model.set_env(self.env())
        pretrained = (model.reference or model.policy).network
        curve = judge.curve(pretrained)
        (trained,), (control,) = judge(model.policy.network), judge(model.control())
        self._shown = judge.scale, curve, {"Trained": trained, "Constant reward": control}
        gain = evaluation.curve_gain(trained, curve, judge.scale)
        result: Metrics = {**trained, "verdict": evaluation.verdict(gain, judge.scale, judge.count)}
        if gain is not None:
            result["curve_gain"] = gain
        mle = curve[round(pretrained.temperature.item(), 6)]
        for suffix, figures in (("mle", mle), ("control", control)):
            result |= {f"{name}_{suffix}": value for name, value in figures.items()}
        for temperature, figures in curve.items():
            result |= {f"{name}_at_{temperature:g}": figures[name] for name in judge.scale[:2]}
        if (unknown := self.data.vocabulary.unknown) is not None:
            result["unknown"] = float(
                (references.tokens == unknown).sum() / references.lengths.sum()
            )
        result["references_in_training"] = copied(references.lists(), self.data.train.lists())
        counts = {"samples": judge.count, "references": len(references.lengths)}
        return result | counts | {"rounds": model.counts[-1]}

    def draw(self, figure: Figure, model: Any) -> None:
        if self._shown is None:
            self.test(model)
        figure.set_size_inches(12, 5.2)
        plots.plot_trade_off(figure.add_subplot(1, 2, 1), *self._shown)
        self.list_samples(figure.add_subplot(1, 2, 2), model)


class FrozenTask(CorpusTask):
    """Please a discriminator that another run trained, from scratch."""

    criterion = "reward"

    def __init__(self, preset: CorpusPreset, folder: Path | None) -> None:
        if preset.data is not None and preset.scorer is None:
            raise InputError(
                f"--algorithm {preset.algorithm} trains no discriminator. Train one on this data "
                "with the default algorithm, and name that run as --scorer."
            )
        self.scorer = find_scorer(folder or preset.scorer or DEFAULT, None)
        if not isinstance(self.scorer, FrozenDiscriminator):
            raise InputError(f"--scorer is {preset.scorer}, but must be the folder of a text run.")
        super().__init__(preset, folder, self.scorer)
        # DQN's outputs are values, not log-probabilities, so only its best sequence means anything.
        self.criterion = "reward_greedy" if preset.algorithm == "dqn" else "reward"

    def store(self, folder: Path) -> None:
        super().store(folder)
        self.scorer.write(folder / FILE)  # type: ignore[attr-defined]

    def validate(self, model: Any) -> Metrics:
        return self._rewards(model, _VALIDATION_SAMPLES)

    def test(self, model: Any, data: str | None = None) -> Metrics:
        references, network, count = (
            self.references(data),
            model.policy.network,
            self.preset.samples,
        )
        result = self._rewards(model, count)
        result["reward_random"] = self._mean(samples(network, self.problem, count, np.inf))
        result["reward_real"] = self._mean(references)
        if "reward" in result:
            result |= evaluation.Judge(self.data, self.problem, references, count)(network)[0]
        return result

    def draw(self, figure: Figure, model: Any) -> None:
        figure.set_size_inches(6, 5.2)
        self.list_samples(figure.add_subplot(), model)

    def _rewards(self, model: Any, count: int) -> Metrics:
        best = search.greedy(model, self.problem, instance_range(self.problem, 0, 0, 1))
        rewards: Metrics = {"reward_greedy": best.returns.item()}
        if self.criterion == "reward":
            rewards["reward"] = self._mean(samples(model.policy.network, self.problem, count))
        return rewards

    def _mean(self, sequences: Sequences) -> float:
        return float(self.problem.scorer(*sequences).mean())

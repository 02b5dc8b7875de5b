"""The task of the presets `text` and `text-seqgan`: write sequences like those of a corpus."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seqenvs.errors import InputError
from seqenvs.files.text import excerpt
from seqenvs.text import Oracle
from seqenvs.text.corpus import splitter
from seqenvs.text.discriminator import FILE

from ..runs import Metrics, Task
from . import evaluation, plots
from .data import TextData, read_like
from .mimic import Mimic, encoded
from .policy import TokenPolicy
from .seqgan import SeqGAN
from .writing import write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .presets import TextPreset

_VALIDATION_SAMPLES = 500
_NETWORK = ("architecture", "width", "embedding", "layers", "tied")


class TextTask(Task):
    """No one number ranks generators, so the last checkpoint counts, shown beside its controls."""

    preset: TextPreset
    problem: Mimic
    keeps_last = True

    def __init__(self, preset: TextPreset, folder: Path | None) -> None:
        if folder is not None:
            data = TextData.read(folder)
        elif preset.data is not None:
            data = TextData.from_file(preset)
        elif preset.draws_oracle:
            data = TextData.from_oracle(Oracle.random(), preset.oracle_sequences)
        else:
            data = TextData.built_in()
        kind = "oracle" if data.oracle else "words" if data.vocabulary.separator else "characters"
        super().__init__(
            preset.tuned_for("built-in" if kind == "words" and not preset.data else kind)
        )
        self.data = data
        scorer = str(folder) if folder is not None and (folder / FILE).is_file() else None
        self.problem = Mimic(data.vocabulary, data.train, data.validation, scorer)
        self._judge = evaluation.Judge(data, self.problem, data.validation, _VALIDATION_SAMPLES)
        self.criterion, self.maximise = "nll", False

    def policy(self) -> tuple[Any, dict[str, Any]]:
        return TokenPolicy, {name: getattr(self.preset, name) for name in _NETWORK}

    def store(self, folder: Path) -> None:
        self.data.write(folder)

    def export(self, folder: Path, model: Any) -> None:
        if isinstance(model, SeqGAN) and model.adversary is not None:
            model.adversary.discriminator.frozen(self.problem.max_length).write(folder / FILE)

    def validate(self, model: Any) -> Metrics:
        (figures,) = self._judge(model.policy.network)
        return {"nll": figures.pop("test_nll"), **figures}

    def test(self, model: Any, data: str | None = None) -> Metrics:
        references, vocabulary = self.data.test, self.data.vocabulary
        if data is not None:
            if self.data.oracle is not None:
                raise InputError("An oracle generates its own test data. Leave out --data.")
            references = encoded(vocabulary, read_like(self.preset, vocabulary, data))
        judge = evaluation.Judge(self.data, self.problem, references, self.preset.samples)
        if model.env is None:
            model.set_env(self.env())
        pretrained = (model.reference or model.policy).network
        curve = judge.curve(pretrained)
        mle = curve[round(pretrained.temperature.item(), 6)]
        points = {
            "Trained": judge(model.policy.network)[0],
            "Constant reward": judge(model.control())[0],
        }
        self._shown = judge.scale, curve, points
        gain = evaluation.curve_gain(points["Trained"], curve, judge.scale)
        result: Metrics = {
            **points["Trained"],
            "verdict": evaluation.verdict(gain, judge.scale, judge.count),
        }
        if gain is not None:
            result["curve_gain"] = gain
        for suffix, figures in (("mle", mle), ("control", points["Constant reward"])):
            result |= {f"{name}_{suffix}": value for name, value in figures.items()}
        for temperature, figures in curve.items():
            result |= {f"{name}_at_{temperature:g}": figures[name] for name in judge.scale[:2]}
        if vocabulary.unknown is not None:
            unknown = np.count_nonzero(references.tokens == vocabulary.unknown)
            result["unknown"] = unknown / int(references.lengths.sum())
        return result | {
            "samples": judge.count,
            "references": len(references.lengths),
            "rounds": model.counts[-1],
        }

    def draw(self, figure: Figure, model: Any) -> None:
        if not hasattr(self, "_shown"):
            self.test(model)
        figure.set_size_inches(12, 5.2)
        plots.plot_trade_off(figure.add_subplot(1, 2, 1), *self._shown)
        texts = write(model, self.problem, 26, [], 1.0, 0)
        plots.list_samples(figure.add_subplot(1, 2, 2), "Samples", texts)

    def encode(self, prompt: str) -> list[int]:
        """Return the ids of a prompt for `solve`, split as the corpus was."""
        vocabulary = self.data.vocabulary
        tokens = prompt.split() if self.preset.data is None or self.data.oracle else None
        if tokens is None:
            kind: Any = "words" if vocabulary.separator else "characters"
            tokens = splitter(kind, self.preset.keep_case)(prompt) if prompt else []
        for token in tokens:
            if token not in vocabulary.ids:
                raise InputError(f"The corpus has no {excerpt(token)}. Reword the prompt.")
        return vocabulary.encode(tokens)

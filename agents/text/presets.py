"""The presets `text`, `text-seqgan` and `text-sentiment`."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from seqenvs.errors import InputError
from seqenvs.text.reading import TokenKind

from ..algorithms.settings import BaselineName, ScheduleName
from ..runs import Alternatives, Preset, ReinforcePreset
from .data import ORACLE_SEQUENCES
from .pretrained import GENERATOR
from .sentiment import SentimentTask
from .seqgan import SeqGAN
from .settings import DiscriminatorName, SeqGANSettings
from .task import AdversarialTask, CorpusTask, FrozenTask

_OF_A_CORPUS = ("column", "tokens", "keep_case", "test_data", "max_vocabulary")
_BY_KIND: dict[str, dict[str, Any]] = {
    kind: dict(zip(("width", "embedding", "tied"), network, strict=True))
    | dict(
        zip(("epochs", "pretraining_rate", "pretraining_decay", "dropout"), lessons, strict=True)
    )
    | {"sample_temperature": temperature}
    for kind, network, lessons, temperature in (
        ("built-in", (64, None, False), (30, 0.01, 0.1, 0.0), 1.0),
        ("words", (128, None, True), (12, 0.01, 0.4, 0.35), None),
        ("characters", (256, 32, False), (40, 0.01, 0.1, 0.1), 0.9),
        ("oracle", (32, None, False), (25, 0.02, 0.1, 0.15), 0.665),
    )
}


@dataclass(frozen=True, kw_only=True)
class CorpusPreset(Preset):
    """Sequences like those of a corpus.

    A setting that is unset is chosen by the kind of data: words, characters, or an oracle.
    """

    column: str | None = None
    """The column of a table that holds the sequences."""
    tokens: TokenKind = "auto"
    """auto takes characters if most lines have no space."""
    keep_case: bool = False
    """Leave words in their own letter case."""
    test_data: str | None = None
    """The references to test against. By default a tenth of the corpus is held out."""
    max_vocabulary: int = 20_000
    """Rarer tokens than this many count as unknown."""
    oracle_sequences: int = ORACLE_SEQUENCES
    """How many an oracle gives to train on, and to test on."""
    samples: int = 9984
    """Sequences behind each test figure."""

    architecture: Literal["lstm", "transformer"] = "lstm"
    """Of the generator."""
    width: int | None = None
    """The size of its hidden state."""
    embedding: int | None = None
    """The size of a token's embedding."""
    layers: int = 1
    """How many it has."""
    tied: bool | None = None
    """Use the embeddings as the output layer too."""
    scorer: str | None = None
    """For ppo and dqn: the run whose discriminator pays. Without --data, the shipped one."""

    validations: int = 5

    default_minutes: ClassVar[float] = 1.3
    draws_oracle: ClassVar[bool] = False
    """Whether a random oracle stands in for missing `data`, and not the built-in corpus."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole(1, "max_vocabulary", "oracle_sequences", "embedding", "layers")
        self._whole(2, "samples", "width")

    def tuned_for(self, kind: str) -> Self:
        """Fill in the settings that are unset, and refuse those that this kind of data ignores."""
        idle = [] if kind in ("words", "characters") else [*_OF_A_CORPUS]
        for name in idle + ["oracle_sequences"] * (kind != "oracle"):
            if getattr(self, name) != getattr(type(self), name):
                need = "a text file or a table" if name in _OF_A_CORPUS else "an oracle"
                raise InputError(
                    f"--{name.replace('_', '-')} needs {need} as --data. Leave it out."
                )
        tuned = {
            key: value for key, value in _BY_KIND[kind].items() if getattr(self, key, 0) is None
        }
        if self.width and tuned.get("embedding"):
            tuned["embedding"] = min(tuned["embedding"], self.width)
        return replace(self, **tuned)

    def task(self, folder: Path | None) -> CorpusTask:
        return (AdversarialTask if self.algorithm == "reinforce" else FrozenTask)(self, folder)


@dataclass(frozen=True, kw_only=True)
class TextPreset(CorpusPreset, SeqGANSettings, ReinforcePreset):
    """Sequences like a corpus: maximum likelihood, then a small discriminator, under a KL term."""

    epochs: int | None = None  # type: ignore[assignment]
    """Passes of maximum likelihood over the corpus, at most."""
    pretraining_rate: float | None = None  # type: ignore[assignment]
    """AdamW's highest rate there."""
    pretraining_decay: float | None = None  # type: ignore[assignment]
    """AdamW's weight decay there."""
    dropout: float | None = None  # type: ignore[assignment]
    """On the generator's embeddings and hidden states there."""
    sample_temperature: float | None = None
    """Divides the generator's logits at the end. For words, it is fitted to the margin below."""

    completions: int = 0
    baseline: BaselineName = "leave-one-out"
    rollouts: int | None = 2
    kl_coef: float = 0.1
    learning_rate: float = 1e-4

    algorithm_class = SeqGAN
    alternatives: ClassVar[Alternatives] = {
        "ppo": {"ent_coef": 0.02},
        "dqn": {"gamma": 1.0, "target_update_interval": 1000},
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scorer is not None:
            raise InputError("--scorer is for --algorithm ppo or dqn. SeqGAN trains its own.")

    def algorithm_keywords(self) -> dict[str, Any]:
        return super().algorithm_keywords() | self.part(SeqGANSettings)


@dataclass(frozen=True, kw_only=True)
class SeqGANPreset(TextPreset):
    """SeqGAN's own set-up on an oracle: 16 completions, the large discriminator, no baseline."""

    width: int | None = 32
    embedding: int | None = None
    tied: bool | None = False
    pretraining: float = 0.2
    epochs: int | None = 21
    fewest_updates: int = 0
    pretraining_rate: float | None = 0.01
    pretraining_schedule: Literal["one-cycle", "constant"] = "constant"
    pretraining_decay: float | None = 0.0
    dropout: float | None = 0.0
    sample_temperature: float | None = 1.0
    discriminator: DiscriminatorName = "paper"
    discriminator_rate: float = 1e-4
    discriminator_decay: float = 0.2
    discriminator_warmup: int = 1200
    discriminator_steps: int = 1
    rounds: int = 200
    completions: int = 16

    validations: int = 20
    baseline: BaselineName = "none"
    rollouts: int | None = 1
    kl_coef: float = 0.0
    learning_rate: float = 0.01
    max_grad_norm: float | None = 5.0

    default_minutes: ClassVar[float] = 13
    draws_oracle: ClassVar[bool] = True
    alternatives: ClassVar[Alternatives] = dict.fromkeys(("ppo", "dqn"), "The preset text does.")


@dataclass(frozen=True, kw_only=True)
class SentimentPreset(ReinforcePreset):
    """Tune a Hugging Face language model to continue prompts as a classifier likes them."""

    generator: str = GENERATOR
    """A causal language model: its name on the hub, or its folder."""
    classifier: str = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    """A sequence classifier, likewise. It reads the prompt with its continuation."""
    label: str | None = None
    """The label whose probability pays; by default "positive", or the only one."""
    column: str | None = None
    """The column that holds the prompts, if --data is a table. Else it has one a line."""
    max_length: int = 16
    """New tokens after a prompt."""
    tuned_blocks: int = 1
    """How many of the generator's last blocks to train."""

    batch_size: int = 8
    validations: int = 5
    baseline: BaselineName = "leave-one-out"
    rollouts: int | None = 4
    kl_coef: float = 0.018
    learning_rate: float = 6e-4
    warmup: float = 0.05
    schedule: ScheduleName = "linear"

    default_minutes: ClassVar[float] = 11
    alternatives: ClassVar[Alternatives] = dict.fromkeys(("ppo", "dqn"), "It has no KL term.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole(1, "max_length", "tuned_blocks")
        if self.column is not None and self.data is None:
            raise InputError("--column needs a table of prompts as --data. Leave it out.")
        for name in ("generator", "classifier"):  # So that the run opens from any directory.
            if os.path.isdir(source := getattr(self, name)):
                object.__setattr__(self, name, os.path.abspath(source))

    def task(self, folder: Path | None) -> SentimentTask:
        return SentimentTask(self, folder)

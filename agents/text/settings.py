"""The settings that `SeqGAN` adds to those of `Reinforce`."""

from dataclasses import dataclass
from typing import Literal

from ..algorithms.settings import Settings

DiscriminatorName = Literal["small", "medium", "paper"]


@dataclass(frozen=True, kw_only=True)
class SeqGANSettings(Settings):
    """Each stage ends at its count, or sooner if its share of the budget runs out."""

    pretraining: float = 0.85
    """The share of the budget that maximum likelihood may take."""
    epochs: int = 40
    """Its passes over the corpus."""
    fewest_updates: int = 400
    """It makes at least this many updates, however small the corpus."""
    pretraining_rate: float = 0.01
    """AdamW's highest rate there."""
    pretraining_schedule: Literal["one-cycle", "constant"] = "one-cycle"
    """one-cycle rises over the first tenth, falls to 0, and keeps the best held-out weights."""
    pretraining_decay: float = 0.1
    """AdamW's weight decay there."""
    dropout: float = 0.1
    """On the generator's embeddings and hidden states there."""
    sample_temperature: float | None = 1.0
    """Divides the generator's logits once all stages are over. Below 1, it trades diversity for
    quality. None fits it to the margin below."""
    self_bleu_margin: float = 0.08
    """How far a fitted temperature may raise Self-BLEU above the corpus's own."""

    discriminator: DiscriminatorName = "small"
    """Its filters: small has widths 2 and 3, medium 1 to 6, and paper 1 to 20."""
    discriminator_rate: float = 1e-3
    """Its Adam's rate."""
    discriminator_dropout: float = 0.25
    """Before its output layer."""
    discriminator_decay: float = 0.0
    """The weight of half its output layer's squared norm."""
    discriminator_warmup: int = 200
    """Its steps before the first round, in at most 0.3 of the budget that is left for the two."""
    discriminator_steps: int = 2
    """Its steps in each round, on a batch that is half real."""
    noise: float = 0.0
    """The share of its fakes that are damaged at random, so that it can rank nonsense too."""
    logit_penalty: float = 0.0
    """The weight of its squared logits, which keeps its scores off 0 and 1."""

    rounds: int = 100
    """Rounds of one policy gradient update and then the discriminator's steps."""
    completions: int = 4
    """Monte-Carlo completions of each prefix, at a cost that grows with the length squared. With 0,
    each token gets the whole score."""
    rollout_rate: float = 0.8
    """The share of itself that the policy behind the completions keeps in each round."""
    payment: Literal["probability", "logit"] = "probability"
    """What of the discriminator's verdict the generator is paid."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole(0, "fewest_updates", "discriminator_warmup", "discriminator_steps", "rounds")
        self._whole(0, "completions", "epochs")
        self._within("[0, 1]", "pretraining", "rollout_rate", "noise", "self_bleu_margin")
        self._within("[0, 1)", "dropout", "discriminator_dropout")
        self._within("[0, inf)", "pretraining_decay", "discriminator_decay", "logit_penalty")
        self._within("(0, inf)", "pretraining_rate", "discriminator_rate", "sample_temperature")

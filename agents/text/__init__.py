"""Networks, adversarial training, presets and evaluation for token generation."""

from ..catalog import PRESETS, SOLVERS
from ..shipped import SHIPPED, Shipped
from .mimic import Mimic
from .policy import TokenPolicy
from .presets import SentimentPreset, SeqGANPreset, TextPreset
from .pretrained import PretrainedPolicy
from .seqgan import SeqGAN
from .solve import solve, solve_text

__all__ = ["Mimic", "PretrainedPolicy", "SeqGAN", "TokenPolicy", "solve_text"]

PRESETS.update(
    {"text": TextPreset(), "text-seqgan": SeqGANPreset(), "text-sentiment": SentimentPreset()}
)
SOLVERS["text"] = solve
SHIPPED["text"] = Shipped("seqenvs/TokenGen-v0", "bleu_4")

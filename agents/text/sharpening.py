"""Sample a generator, and find how sharp it can be while nearly as varied as its corpus."""

import numpy as np
import torch

from seqenvs.arrays import take
from seqenvs.text import TokenGen, self_bleu
from seqenvs.text.vocabulary import Sequences

from ..modules import seeded
from .mimic import Mimic
from .policy import TokenNetwork

_ROWS, _MOST_SAMPLES = 2048, 10_000
_COLDEST, _TRIED = 0.7, (0.95, 0.88)


def samples(
    network: TokenNetwork, problem: TokenGen, count: int, temperature: float = 1.0, seed: int = 0
) -> Sequences:
    """Draw NumPy sequences with no prompt, leaving torch's generator as it was."""
    with torch.no_grad(), seeded(seed, network.bias.device):
        sizes = np.diff([*range(0, count, _ROWS), count]).tolist()
        parts = [network.write(network.blank(size), problem, temperature) for size in sizes]
    return problem.sequences(torch.cat(parts).cpu().numpy())


def fitted_temperature(network: TokenNetwork, problem: Mimic, margin: float) -> float:
    """Return the temperature, from 0.7 to 1, at which Self-BLEU is the examples' plus the margin.

    It is nearly linear there, so two trials suffice.
    """
    examples = take(problem.examples, slice(_MOST_SAMPLES)).lists()
    if len(examples) < 2:
        return 1.0
    warm, cool = (
        self_bleu(samples(network, problem, len(examples), heat, seed=1).lists()) for heat in _TRIED
    )
    share = (self_bleu(examples) + margin - warm) / max(cool - warm, 1e-9)
    return round(float(np.clip(_TRIED[0] + share * (_TRIED[1] - _TRIED[0]), _COLDEST, 1)), 3)

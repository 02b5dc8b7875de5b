"""Judge a generator by quality and diversity together, against what a lower temperature gives.

Either alone proves nothing: sharpening any model raises its quality (Caccia et al., 2020).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from seqenvs.text import bleu, self_bleu
from seqenvs.text.metrics import copied
from seqenvs.text.vocabulary import Sequences

from .data import TextData
from .mimic import Mimic
from .oracles import as_network
from .policy import TokenNetwork
from .pretraining import mean_nll
from .sharpening import samples

TEMPERATURES = (1.0, 0.9, 0.8, 0.7, 0.5)

Figures = dict[str, float]


class Scale(NamedTuple):
    """The two figures that are traded. Of `diversity`, lower is always more diverse."""

    quality: str
    diversity: str
    sign: int  # 1 if more `quality` is better.
    margin: float  # A gain below this is within the noise of 10,000 samples and the interpolation.


ORACLE_SCALE, TEXT_SCALE = (
    Scale("oracle_nll", "test_nll", -1, 0.03),
    Scale("bleu_4", "self_bleu_4", 1, 0.01),
)


class Judge:
    """Measures generators against one set of references."""

    def __init__(self, data: TextData, problem: Mimic, references: Sequences, count: int) -> None:
        self.problem, self.references, self.count = problem, references, count
        self.oracle = None if data.oracle is None else as_network(data.oracle)
        self.scale = TEXT_SCALE if self.oracle is None else ORACLE_SCALE
        self._training, self._references = data.train.lists(), references.lists()

    def __call__(
        self, network: TokenNetwork, temperatures: Sequence[float] = (1.0,)
    ) -> list[Figures]:
        """Return the figures at each of these multiples of the network's own temperature."""
        found = []
        nlls = mean_nll(network, self.problem, self.references, temperatures)
        for temperature, nll in zip(temperatures, nlls, strict=True):
            drawn = samples(network, self.problem, self.count, temperature)
            rows = drawn.lists()
            if self.oracle is None:
                figures = {"bleu_4": bleu(rows, self._references), "self_bleu_4": self_bleu(rows)}
            else:
                figures = {
                    "oracle_nll": mean_nll(
                        self.oracle.to(network.bias.device), self.problem, drawn
                    )[0]
                }
            found.append(figures | {"test_nll": nll, "copied": copied(rows, self._training)})
        return found

    def curve(self, network: TokenNetwork) -> dict[float, Figures]:
        """Return the figures at `TEMPERATURES` and at the network's own, hottest first."""
        own = round(network.temperature.item(), 6)
        temperatures = sorted({own, *TEMPERATURES}, reverse=True)
        multiples = [temperature / own for temperature in temperatures]
        return dict(zip(temperatures, self(network, multiples), strict=True))


def smooth(curve: dict[float, Figures], scale: Scale) -> tuple[np.ndarray, np.ndarray]:
    """Return diversity and quality at many temperatures between the curve's."""
    known = sorted(curve)
    points = [[curve[heat][name] for name in (scale.diversity, scale.quality)] for heat in known]
    diversity, quality = PchipInterpolator(known, points)(np.linspace(known[0], known[-1], 2001)).T
    return diversity, quality


def curve_gain(figures: Figures, curve: dict[float, Figures], scale: Scale) -> float | None:
    """Return how far quality is above the best on the curve that is at least as diverse.

    None means that the generator is less diverse than all of the curve, so nothing can be said.
    """
    diversity, quality = smooth(curve, scale)
    if figures[scale.diversity] > diversity.max() + 1e-9:
        return None
    rivals = diversity <= max(figures[scale.diversity] + 1e-9, diversity.min())
    return float(scale.sign * figures[scale.quality] - (scale.sign * quality[rivals]).max())


def verdict(gain: float | None, scale: Scale, count: int) -> str:
    """Say in words what `curve_gain` means for this many samples."""
    if gain is None:
        return "less diverse than the whole temperature curve"
    beats = gain > scale.margin * max(1, (10_000 / count) ** 0.5)
    return f"{'beats' if beats else 'does not beat'} the temperature curve"

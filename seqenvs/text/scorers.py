"""Find a scorer by name, and call any scorer with checks on what it returns."""

from __future__ import annotations

import copy
import math
import sys
import warnings
from collections.abc import Callable
from functools import cache
from numbers import Real
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from seqenvs.arrays import Array, namespace, to_device, to_numpy
from seqenvs.errors import InputError, InputWarning
from seqenvs.text import pretrained
from seqenvs.text.discriminator import FILE, FrozenDiscriminator
from seqenvs.text.vocabulary import Vocabulary

Scorer: TypeAlias = Callable[[Array, Array], Any]
DEFAULT = "discriminator"


@cache
def _shipped() -> FrozenDiscriminator:
    return FrozenDiscriminator.read(Path(__file__).with_name(FILE))


def find_scorer(source: Scorer | str | PathLike[str], vocabulary: Vocabulary | None) -> Scorer:
    """Return a callable as it is, or load the one that a name or a run folder stands for."""
    if callable(source):
        return source
    name = fspath(source) if isinstance(source, PathLike) else source
    if source == DEFAULT:
        return _shipped()
    if isinstance(name, str) and name.startswith(pretrained.PREFIX):
        words = _shipped().vocabulary if vocabulary is None else vocabulary
        return pretrained.Classifier(name.removeprefix(pretrained.PREFIX), words)
    for path in (Path(name), Path(name, FILE)) if isinstance(name, str) else ():
        if path.is_file():
            return FrozenDiscriminator.read(path)
    raise InputError(
        f"scorer is {source!r}, but must be {DEFAULT!r}, '{pretrained.PREFIX}MODEL', the folder of "
        f"a finished text run (with its {FILE}), or a function of tokens and lengths."
    )


class CheckedScorer:
    """Hands a scorer the arrays that it can read, and refuses scores that would corrupt training.

    A torch module gets tensors on its own device. Anything else with `to(device)` follows the env's
    device. All other scorers get NumPy arrays.
    """

    def __init__(self, scorer: Scorer, can_forfeit: bool) -> None:
        self.scorer, self._warns, self._has_moved = scorer, can_forfeit, False
        self.minimum = getattr(scorer, "minimum", 0.0)
        if not isinstance(self.minimum, Real) or not math.isfinite(self.minimum):
            raise InputError(f"The scorer's minimum is {self.minimum!r}. Make it a finite number.")

    def to(self, device: Any) -> CheckedScorer:
        """Return the scorer for an env on a torch device."""
        if _is_module(self.scorer) or not hasattr(self.scorer, "to"):
            return self
        moved = copy.copy(self)
        moved.scorer, moved._has_moved = self.scorer.to(device), True
        return moved

    def __call__(self, tokens: Array, lengths: Array) -> Array:
        """Return float64 `[rows]`, where the tokens are."""
        scores = self._call(tokens, lengths)
        device = None if isinstance(tokens, np.ndarray) else tokens.device
        if device is not None and hasattr(scores, "detach"):
            scores = scores.detach().to(device).double()
        else:
            scores = to_device(_numbers(scores), device)
        if tuple(scores.shape) != (len(tokens),):
            raise InputError(
                f"The scorer returned shape {tuple(scores.shape)} for {len(tokens)} sequences. It "
                f"must return one number each: shape ({len(tokens)},)."
            )
        is_fine = namespace(scores).isfinite(scores) & (scores >= self.minimum)
        if getattr(device, "type", None) != "meta" and not is_fine.all():
            self._object(to_numpy(scores), tokens, lengths)
        return scores

    def _call(self, tokens: Array, lengths: Array) -> Any:
        if self._has_moved:
            return self.scorer(tokens, lengths)
        if not _is_module(self.scorer):
            return self.scorer(to_numpy(tokens), to_numpy(lengths))
        torch, module = sys.modules["torch"], self.scorer
        device = next(module.parameters(), torch.empty(0)).device  # type: ignore[attr-defined]
        with torch.no_grad():
            return module(*(torch.as_tensor(part, device=device) for part in (tokens, lengths)))

    def _object(self, scores: np.ndarray, tokens: Array, lengths: Array) -> None:
        for row in np.flatnonzero(~np.isfinite(scores))[:1].tolist():
            value = "NaN" if np.isnan(scores[row]) else scores[row]
            ids = tokens[row, : lengths[row]].tolist()
            raise InputError(
                f"The scorer returned {value} for the tokens {ids}. It must return a finite number "
                "for every sequence."
            )
        if self._warns:
            self._warns = False
            warnings.warn(
                f"The scorer returned {scores.min():g}, but its minimum is taken to be "
                f"{self.minimum:g}, which is what a masked action earns. Set scorer.minimum.",
                InputWarning,
                stacklevel=2,
            )


def _is_module(scorer: Scorer) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(scorer, torch.nn.Module)


def _numbers(scores: Any) -> np.ndarray:
    try:
        array = to_numpy(scores.double() if hasattr(scores, "detach") else scores)
    except ValueError:  # A ragged list.
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"The scorer returned {scores!r:.60}, but must return one number a sequence."
        )
    return array.astype(np.float64)

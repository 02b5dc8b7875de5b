"""Find a chain of primitives for a shape, with no learning."""

import itertools
import math
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from seqenvs.csg import executor, overlaps
from seqenvs.csg.annealing import anneal
from seqenvs.csg.chamfer import chamfers
from seqenvs.csg.language import FIRST_PRIMITIVE, Language

USUAL_ROUNDS = {"csgnet": 4, "csgnet2d": 1, "plad": 1}
"""What the reported searches use: some tens of milliseconds a shape."""

_WIDTHS = {2: 100, 3: 4}  # The first beam's, by dimension.
_FINALISTS, _CHAMFER_TRIALS = 3, 12
_ROUNDS = 100  # Of the first annealing, for each primitive.
_CHAINS = 8  # That begin a long annealing.
_GROWTH, _MOST_EFFORT = 6, 256  # The widest beam's scores take a few hundred megabytes.


@cache
def _extents(name: str) -> np.ndarray:
    language = executor.get_language(name)
    return overlaps.extents(language.places, language.stamps, language.words)


class Search:
    """Beam search and refinement over a finite vocabulary, or annealing in `plad`.

    Args:
        language: Of the programs.
        target: The shape's words.
        by_chamfer: In 2D, choose among the programs that IoU proposes by chamfer distance.
        threads: In `plad`, how many annealings run side by side.
    """

    def __init__(
        self, language: Language, target: np.ndarray, by_chamfer: bool = False, threads: int = 1
    ) -> None:
        self.language, self.target, self.by_chamfer = language, target, by_chamfer
        self._volume, self._perfect = executor.volumes(target[None]), 0.0 if by_chamfer else 1.0
        self.threads, self._is_finite = threads, len(language.places) > 0
        self._bank = language.places, language.stamps, _extents(language.name)

    def best(self, max_primitives: int, rounds: int = 1, seconds: float = 0.0) -> np.ndarray:
        """Return the best code of so many rounds, each twice as thorough as the last.

        Larger rounds follow while they fit in `seconds`. A perfect program ends the search.
        """
        attempt = self._beam_and_refine if self._is_finite else self._anneal
        if seconds:  # Loading the kernels would otherwise eat the time, and skew the estimate.
            self.scores(executor.padded(attempt(min(max_primitives, 2), 1)))
        found, deadline, effort = [], time.monotonic() + seconds, 1
        for turn in itertools.count(1):
            began = time.monotonic()
            found += attempt(max_primitives, effort)
            scores, now = self.scores(executor.padded(found)), time.monotonic()
            found = [found[scores.argmax()]]
            affordable = int(0.85 * effort * (deadline - now) / max(now - began, 1e-4))
            more = 2 * effort if turn < rounds else min(_GROWTH * effort, affordable, _MOST_EFFORT)
            is_exhaustive = self._is_finite and max_primitives == 1
            if more <= effort or scores.max() == self._perfect or is_exhaustive:
                break
            effort = more
        return self.shorten(found[0])

    def scores(self, code: np.ndarray) -> np.ndarray:
        """Return each row's IoU, or minus its chamfer distance."""
        first, targets = np.zeros(len(code), np.int64), self.target[None]
        if self.by_chamfer:
            return -chamfers(executor.top_words(self.language, code)[:, 0], targets, first)
        return executor.ious(self.language, code, targets, self._volume, first)

    def refine(self, code: np.ndarray) -> np.ndarray:
        """Re-pick each primitive, the others fixed, until none changes. `plad` is left as is."""
        slots = np.flatnonzero(code >= FIRST_PRIMITIVE)
        score, turn, settled = self.scores(code[None])[0], 0, 0
        while settled < len(slots) and score < self._perfect and self._is_finite:
            slot, turn, settled = slots[turn % len(slots)], turn + 1, settled + 1
            ious = overlaps.alternatives(code, slot, *self._bank, self.target)
            choices = _distinct_best(ious, _CHAMFER_TRIALS) if self.by_chamfer else [ious.argmax()]
            trials = np.tile(code, (len(choices), 1))
            trials[:, slot] = np.add(FIRST_PRIMITIVE, choices)
            scores = self.scores(trials)
            if scores.max(initial=-math.inf) > score:
                code, score, settled = trials[scores.argmax()], scores.max(), 1
        return code

    def shorten(self, code: np.ndarray) -> np.ndarray:
        """Drop each link of a chain that does not help."""
        code = code[code > 0]
        for slot in range(len(code) - 2, 0, -2):
            shorter = np.delete(code, [slot, slot + 1])
            before, after = self.scores(executor.padded([code, shorter]))
            code = shorter if after >= before else code
        return code

    def _anneal(self, max_primitives: int, effort: int) -> list[np.ndarray]:
        # A shorter program wins a tie, and annealing a long one seldom finds it.
        shorter = range(1, min(max_primitives, 4)) if effort == 1 else []
        lengths = [*shorter, *[max_primitives] * self.threads]
        chains = min(_CHAINS, 1 << (effort.bit_length() - 1) * 3 // 4)

        def job(length: int, seed: int) -> np.ndarray:
            return anneal(self.target, length, _ROUNDS * length * effort, chains, seed)

        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(job, lengths, itertools.count(64 * effort)))

    def _beam_and_refine(self, max_primitives: int, effort: int) -> list[np.ndarray]:
        chains = self._beam(max_primitives, _WIDTHS[len(self.language.shape)] * effort)
        refined = []
        for row in np.argsort(-self.scores(chains), kind="stable")[: _FINALISTS * effort]:
            refined.append(self.refine(chains[row]))
            if self.scores(refined[-1][None])[0] == self._perfect:
                break
        return refined

    def _beam(self, max_primitives: int, width: int) -> np.ndarray:
        """Return the best few chains of each length, and the whole last beam."""
        volume, own = self._volume[0], self._bank[2][:, 0]
        hits = overlaps.sweep(*self._bank, self.target, self.target)[0]
        ious = hits / (own + volume - hits)
        # What will be cut down to the target must first cover it.
        starts = np.union1d(
            *(_distinct_best(x, -(-width // 2)) for x in (ious, ious * (hits / volume) ** 8))
        )
        starts = (
            starts[np.argsort(-ious[starts], kind="stable")] if len(starts) else np.zeros(1, int)
        )
        code = np.zeros((len(starts), 2 * max_primitives - 1), np.int32)
        code[:, 0], best, shorter = FIRST_PRIMITIVE + starts, ious.max(), []
        for slot in range(1, code.shape[1], 2):
            if best == 1:
                break
            scores = overlaps.extensions(code, *self._bank, self.target, hits)
            chosen = _distinct_best(scores.ravel(), width)
            if not len(chosen):
                break
            parent, operator, primitive = np.unravel_index(chosen, scores.shape)
            shorter.append(code[:1])
            code, best = code[parent], scores.flat[chosen[0]]
            code[:, slot], code[:, slot + 1] = FIRST_PRIMITIVE + primitive, 1 + operator
        return np.concatenate([*shorter, code])


def _distinct_best(scores: np.ndarray, count: int) -> np.ndarray:
    """Index the highest positive scores, best first. Equal ones are nearly always one shape."""
    blocks = scores[: len(scores) // 32 * 32].reshape(32, -1).max(axis=0)
    floor = np.partition(blocks, -4 * count)[-4 * count] if len(blocks) > 4 * count else 0
    near = np.flatnonzero(scores >= floor if floor > 0 else scores > 0)
    return near[np.unique(-scores[near], return_index=True)[1][:count]]

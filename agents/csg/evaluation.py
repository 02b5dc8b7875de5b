"""A policy's programs for given shapes, scored beside the search's."""

from typing import Any

import numpy as np
from tqdm import tqdm

from seqenvs.arrays import to_numpy
from seqenvs.csg import CSG, executor
from seqenvs.csg.baselines import USUAL_ROUNDS, Search
from seqenvs.csg.chamfer import chamfers
from seqenvs.csg.language import Language

from ..search import beam_search

BEAM = 10
_ROWS_AT_ONCE = 160


def measure(language: Language, code: np.ndarray, words: np.ndarray) -> dict[str, np.ndarray]:
    """Measure code `[shapes, count, columns]`: its `iou`, and in 2D its `chamfer` distance."""
    flat, index = code.reshape(-1, code.shape[2]), np.arange(len(code)).repeat(code.shape[1])
    figures = {"iou": executor.ious(language, flat, words, executor.volumes(words), index)}
    if len(language.shape) == 2:
        figures["chamfer"] = chamfers(executor.top_words(language, flat)[:, 0], words, index)
    return {name: values.reshape(code.shape[:2]) for name, values in figures.items()}


def decode(model: Any, problem: CSG, words: np.ndarray, width: int) -> np.ndarray:
    """Return, for each shape, the code of its beam that the problem pays best."""
    size, best = max(1, _ROWS_AT_ONCE // width), []
    for first in range(0, len(words), size):
        found = beam_search(model, problem, problem.targets(words[first : first + size]), width)
        code = to_numpy(found.episodes.state.code).reshape(*found.returns.shape, -1)
        best.append(code[np.arange(len(code)), found.returns.argmax(1)])
    return np.concatenate(best)


def policy_programs(model: Any, problem: CSG, words: np.ndarray) -> dict[str, np.ndarray]:
    """Decode greedily, and with a beam."""
    return {
        "greedy": decode(model, problem, words, 1),
        f"best_of_{BEAM}": decode(model, problem, words, BEAM),
    }


def searched_programs(problem: CSG, words: np.ndarray, by_chamfer: bool) -> dict[str, np.ndarray]:
    """Search without learning, and for the best single primitive."""
    language, found, single = problem.language, [], []
    rounds = min(USUAL_ROUNDS[language.name], 4 if problem.max_primitives <= 3 else 2)
    for target in tqdm(words, "Searching", leave=False, disable=None):
        search = Search(language, target, by_chamfer)
        found.append(search.best(problem.max_primitives, rounds))
        single.append(search.best(1, rounds=4))
    return {"search": executor.padded(found), "single_primitive": executor.padded(single)}


def figures(
    language: Language, programs: dict[str, np.ndarray], words: np.ndarray
) -> dict[str, np.ndarray]:
    """Return `METRIC_METHOD` for each shape."""
    measured = {
        method: measure(language, code[:, None], words) for method, code in programs.items()
    }
    metrics = reversed(next(iter(measured.values())))
    return {
        f"{metric}_{method}": measured[method][metric][:, 0]
        for metric in metrics
        for method in measured
    }

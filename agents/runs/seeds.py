"""One run a seed, and the mean of their results."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from scipy.special import stdtrit

from seqenvs.errors import InputError

from .folder import RunFolder, require_free
from .preset import Preset
from .task import Metrics
from .trainer import Prepared, begin, prepare, resume

MARGIN = "_margin"
"""The suffix of half the width of a mean's 95% interval."""


def train_seeds(
    name: str, preset: Preset, seeds: Sequence[int], out: Path | None = None
) -> tuple[RunFolder, Metrics]:
    """Train a run for each seed, one after another, in `seed-N` under one new folder."""
    if len(seeds) < 2 or len(set(seeds)) < len(seeds):
        raise InputError(
            f"seeds is {' '.join(map(str, seeds))}, but an interval needs two or more that all "
            "differ. For one run, use --seed."
        )
    first, *_ = (replace(preset, seed=seed) for seed in seeds)
    require_free(out)
    prepared = [prepare(first)]
    with RunFolder.claimed(out, name) as folder:
        folder.write_config(name, first, seeds)
        return folder, _finish(folder, preset.device, prepared)


def resume_seeds(path: Path, device: str | None = None) -> tuple[RunFolder, Metrics]:
    """Keep the finished seeds' runs, continue the one that was stopped, and train the rest."""
    folder = RunFolder(path)
    with folder.locked():
        return folder, _finish(folder, device, [])


def summarise(results: Sequence[Metrics]) -> Metrics:
    """Average the metrics that all runs have. Those that vary get a margin, by Student's t."""
    count, summary = len(results), {}
    for name, first in results[0].items():
        values = [result[name] for result in results if name in result]
        if values == [first] * count:
            summary[name] = first
        elif len(values) == count and not isinstance(first, str):
            numbers = [float(value) for value in values]
            error = statistics.stdev(numbers) / math.sqrt(count)
            summary[name] = statistics.fmean(numbers)
            summary[name + MARGIN] = float(stdtrit(count - 1, 0.975) * error)
    return summary | {"seeds": count}


def _finish(folder: RunFolder, device: str | None, prepared: list[Prepared]) -> Metrics:
    """`prepared` may hold the first seed's task and model, which are let go once used."""
    name, preset, seeds = folder.read_recipe()
    preset, results = replace(preset, device=device or preset.device), []
    try:
        for seed in seeds:
            run = folder.of_seed(seed)
            if run.result.exists():
                results.append(run.read_result())
            elif run.config.exists():
                results.append(resume(run.path, device)[1])
            else:
                task, model = prepared.pop() if prepared else prepare(replace(preset, seed=seed))
                results.append(begin(name, task, model, run.path)[1])
                del task, model
    except KeyboardInterrupt:
        raise KeyboardInterrupt(folder.path) from None
    summary = summarise(results)
    folder.write_result(summary)
    return summary

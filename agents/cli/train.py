"""`seqenvs train`. Its flags are the fields of the preset, under the chosen algorithm."""

import argparse
import os
from dataclasses import dataclass, fields, make_dataclass
from pathlib import Path
from typing import Any, Literal

import tyro

from seqenvs.checks import one_of
from seqenvs.errors import InputError

from .. import runs
from ..catalog import PRESETS
from ..runs.seeds import MARGIN
from ..team import TeamError, launched
from ..terminal import print_metrics, print_table, printable
from .commands import parsed, summary

Outcome = tuple[runs.RunFolder, runs.Metrics]


@dataclass(frozen=True)
class _Run:
    algorithm: Literal["reinforce", "ppo", "dqn"]
    """Each has its own settings, which --help shows when it is given with this flag."""
    out: Path | None = None
    """The run folder, which must be new or empty; runs/PRESET-N by default."""
    seeds: tuple[int, ...] = ()
    """Train a run for each, in OUT/seed-N, and report their means with 95% intervals."""


def train_command(words: list[str]) -> None:
    """Train a preset with any of its settings changed, or resume a run."""
    with launched() as team:
        if team.rank:  # Rank 0 reads the words, and reports any mistake or failure, once.
            try:
                return runs.follow(team)
            except TeamError:
                raise SystemExit(1) from None
        if words and not words[0].startswith("-"):
            folder, result = _start(one_of("The preset", words[0], PRESETS), words[1:])
        else:
            folder, result = parsed(_resume, "train")(words)
        team.announce()
    if seeds := folder.read_recipe()[2]:
        _print_means(result)
        names = ", ".join(folder.of_seed(seed).path.name for seed in seeds)
        print(printable(f"Run folders: {names}, in {folder.path}"))
    else:
        print_metrics(result)
        print(printable(f"Run folder: {folder.path}"))
        print(printable(f"Pictures: {folder.solutions}, {folder.curves}"))


def _start(name: str, words: list[str]) -> Outcome:
    # The algorithm decides which other flags there are, and tyro keeps only the last --log.
    early = argparse.ArgumentParser(f"seqenvs train {name}", add_help=False, allow_abbrev=False)
    early.add_argument("--algorithm", default=PRESETS[name].algorithm)
    early.add_argument("--log", action="extend", nargs="+", default=[])
    known, words = early.parse_known_args(words)
    preset: Any = runs.with_algorithm(PRESETS[name], known.algorithm)
    given = {word[2:].partition("=")[0].replace("_", "-") for word in words if word[:2] == "--"}
    _refuse_other_algorithms_flags(given, PRESETS[name], preset)
    if {"seed", "seeds"} <= given:
        raise InputError("Both --seed and --seeds are given. Drop either.")
    # Naming the two parts gives --help its headings.
    flags: Any = make_dataclass("Flags", [("run", _Run), ("training", type(preset))])
    chosen = tyro.cli(
        flags,
        default=flags(_Run(known.algorithm), preset),
        args=[*words, "--log", *dict.fromkeys(known.log)] if known.log else words,
        prog=early.prog,
        description=summary(preset),
        config=(tyro.conf.OmitArgPrefixes,),
    )
    is_restart = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0") != "0"
    if is_restart and chosen.run.out and runs.RunFolder(chosen.run.out).config.exists():
        return _resume(chosen.run.out)
    if "seeds" in given:
        return runs.train_seeds(name, chosen.training, chosen.run.seeds, chosen.run.out)
    return runs.train(name, chosen.training, chosen.run.out)


def _refuse_other_algorithms_flags(given: set[str], shipped: runs.Preset, own: runs.Preset) -> None:
    for flag in sorted(given - _flags(own)):
        owners = [
            algorithm
            for algorithm in runs.offered_algorithms(shipped)
            if flag in _flags(runs.with_algorithm(shipped, algorithm))
        ]
        if owners:
            raise InputError(
                f"--{flag} is a setting of {' and '.join(owners)}, but the algorithm is "
                f"{own.algorithm}. Leave it out, or use --algorithm {owners[0]}."
            )


def _flags(preset: runs.Preset) -> set[str]:
    names = {field.name: getattr(preset, field.name) for field in fields(preset)}
    negated = (f"no_{name}" for name, value in names.items() if isinstance(value, bool))
    return {name.replace("_", "-") for name in (*names, *negated)}


def _resume(resume: Path | None = None, device: str | None = None) -> Outcome:
    """Continue a run. To start one, use `seqenvs train PRESET`; `seqenvs list` shows the presets.

    Args:
        resume: The run folder. It goes on from its last checkpoint, with the budget that is left.
        device: Another device than the run's own.
    """
    if resume is None:
        raise InputError(f"Name a preset ({', '.join(PRESETS)}), or give --resume DIR.")
    _, _, seeds = runs.RunFolder(resume).read_recipe()
    return (runs.resume_seeds if seeds else runs.resume)(resume, device)


def _print_means(result: dict[str, Any]) -> None:
    margins = {name: result[name + MARGIN] for name in result if name + MARGIN in result}
    print_table(
        ("metric", "mean", "95% interval"),
        (
            (name, value, f"± {margins[name]:,.4f}" if name in margins else "")
            for name, value in result.items()
            if name not in [each + MARGIN for each in margins]
        ),
    )

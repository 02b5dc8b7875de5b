"""`seqenvs list`, `eval` and `solve`. A function's parameters are its flags."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tyro

from seqenvs.checks import one_of
from seqenvs.registry import problem_class, registered_ids

from .. import runs
from ..catalog import PRESETS, SOLVERS
from ..shipped import FOLDER, SHIPPED
from ..terminal import print_json, print_metrics, print_table


def parsed(function: Callable[..., Any], name: str) -> Callable[[list[str]], Any]:
    """Return a command that reads the function's arguments from words."""
    options = (tyro.conf.FlagCreatePairsOff,)
    return lambda words: tyro.cli(function, args=words, prog=f"seqenvs {name}", config=options)


def list_contents() -> None:
    """Show the environments, the training presets and the trained models."""
    print_table(
        ("environment", "what it is"), ((id, summary(problem_class(id))) for id in registered_ids())
    )
    print_table(
        ("preset", "what it trains", "--algorithm"),
        (
            (name, summary(preset), " ".join(runs.offered_algorithms(preset)))
            for name, preset in PRESETS.items()
        ),
    )
    rows = []
    for name, (env, metric) in SHIPPED.items():
        folder = runs.RunFolder(FOLDER / name)
        rows.append((name, env, f"{metric} {folder.read_result()[metric]:.3f}", folder.command()))
    print_table(("trained model", "plays", "test score"), (row[:3] for row in rows))
    print("They were trained by:", *(f"  {row[0]}: {row[3]}" for row in rows), sep="\n")


def evaluate(
    model: Path, /, data: str | None = None, json: bool = False, device: str = "auto"
) -> None:
    """Score a run's best checkpoint on test data, beside the baselines.

    Args:
        model: A run folder, a checkpoint inside one, or a model in `seqenvs list`.
        data: Your own file or folder to test on.
        json: Print JSON only.
        device: cpu, cuda, or auto for CUDA where there is one.
    """
    (print_json if json else print_metrics)(runs.evaluate(model, data, device=device))


def solve_command(words: list[str]) -> None:
    """Hand over to the problem's own solver."""
    if words[:1] in (["-h"], ["--help"]):
        print_table(("seqenvs solve", "what it does"), ((n, summary(SOLVERS[n])) for n in SOLVERS))
        return
    name = one_of("The problem to solve", words[0] if words else "", SOLVERS)
    parsed(SOLVERS[name], f"solve {name}")(words[1:])


def summary(thing: Any) -> str:
    """Return the first line of a docstring."""
    return (thing.__doc__ or "").partition("\n")[0]

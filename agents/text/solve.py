"""`solve_text`, and the command `seqenvs solve text`."""

from pathlib import Path

from seqenvs.checks import whole_number
from seqenvs.errors import InputError

from ..runs import open_run
from ..terminal import print_json, printable
from .sentiment import SentimentTask
from .task import CorpusTask
from .writing import write

MAX_COUNT = 10_000_000


def solve_text(
    model: str | Path,
    *,
    count: int = 10,
    prompt: str = "",
    temperature: float = 1.0,
    seed: int = 0,
    device: str = "auto",
) -> dict[str, list[str]]:
    """Sample from a text run. Return what `seqenvs solve text --json` prints: `samples`."""
    whole_number("count", count, 1, MAX_COUNT)
    whole_number("seed", seed, 0, 2**32 - 1)
    if not 0 < temperature < float("inf"):
        raise InputError(f"temperature is {temperature}, but must be above 0. 0.01 is near greedy.")
    if not isinstance(prompt, str):
        raise InputError(f"prompt is {prompt!r:.50}, but must be text. Leave it out for none.")
    task, trained = open_run(model, device)
    if not isinstance(task, CorpusTask | SentimentTask):
        raise InputError(f"{model} is not a text run. Train one with `seqenvs train text`.")
    return {"samples": write(trained, task.problem, count, task.encode(prompt), temperature, seed)}


def solve(
    model: Path,
    count: int = 10,
    prompt: str = "",
    temperature: float = 1.0,
    seed: int = 0,
    json: bool = False,
    device: str = "auto",
) -> None:
    """Sample sequences from a trained generator, one a line.

    Args:
        model: A text run's folder.
        count: How many.
        prompt: What they begin with.
        temperature: Multiplies the run's own. Lower is safer and less varied.
        seed: The same seed gives the same samples.
        json: Print JSON only.
        device: cpu, cuda, or auto for CUDA where there is one.
    """
    found = solve_text(
        model, count=count, prompt=prompt, temperature=temperature, seed=seed, device=device
    )
    if json:
        print_json(found)
    else:
        print("\n".join(map(printable, found["samples"])))

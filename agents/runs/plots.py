"""Learning curves, and the saving of figures."""

import io
from collections.abc import Callable
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from seqenvs.errors import InputError
from seqenvs.files.writing import write_atomically

_TRAINING_CURVES = (
    "reward",
    "ep_rew_mean",
    "entropy",
    "entropy_loss",
    "critic_loss",
    "value_loss",
    "imitation_loss",
    "loss",
    "learning_rate",
)
_COLUMNS = 3


def save_figure(path: Path, draw: Callable[[Figure], None]) -> None:
    """Have `draw` fill a new figure, and write it in the format that the suffix names."""
    figure, buffer = Figure(layout="constrained"), io.BytesIO()
    kind = path.suffix.removeprefix(".").lower()
    if kind not in figure.canvas.get_supported_filetypes():
        raise InputError(f"Cannot write a picture named {path}. End it in .png, .svg or .pdf.")
    draw(figure)
    figure.savefig(buffer, format=kind, dpi=110)
    write_atomically(path, buffer.getvalue())


def panels(figure: Figure, count: int, width: float, height: float) -> list[Axes]:
    """Size a figure for so many panels of these inches, three a line, and return them."""
    columns = min(_COLUMNS, count)
    lines = -(-count // columns)
    figure.set_size_inches(width * columns, height * lines)
    return [figure.add_subplot(lines, columns, place + 1) for place in range(count)]


def plot_curves(figure: Figure, rows: list[dict[str, float]]) -> None:
    """Plot the validation metrics and the main training figures against training time."""
    logged = dict.fromkeys(key for row in rows for key in row)
    if "reward" in logged:
        logged.pop("ep_rew_mean", None)  # The same, over fewer episodes.
    names = [name for name in logged if name.startswith("validation_")]
    names += [name for name in _TRAINING_CURVES if name in logged]
    for axes, name in zip(panels(figure, len(names), 4, 3), names, strict=True):
        minutes, values = zip(
            *((row["seconds"] / 60, row[name]) for row in rows if name in row), strict=True
        )
        axes.plot(minutes, values, marker="o" if name.startswith("validation_") else None, ms=3)
        axes.set(title=name.replace("_", " "), xlabel="minutes")
        axes.grid(alpha=0.3)

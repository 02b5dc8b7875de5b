"""Learning curves, and the saving of figures."""

import io
from collections.abc import Callable
from pathlib import Path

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


def plot_curves(figure: Figure, rows: list[dict[str, float]]) -> None:
    """Plot the validation metrics and the main training figures against training time."""
    logged = dict.fromkeys(key for row in rows for key in row)
    if "reward" in logged:
        logged.pop("ep_rew_mean", None)  # The same, over fewer episodes.
    names = [name for name in logged if name.startswith("validation_")]
    names += [name for name in _TRAINING_CURVES if name in logged]
    lines = -(-len(names) // _COLUMNS)
    figure.set_size_inches(4 * _COLUMNS, 3 * lines)
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(lines, _COLUMNS, place)
        minutes, values = zip(
            *((row["seconds"] / 60, row[name]) for row in rows if name in row), strict=True
        )
        axes.plot(minutes, values, marker="o" if name.startswith("validation_") else None, ms=3)
        axes.set(title=name.replace("_", " "), xlabel="minutes")
        axes.grid(alpha=0.3)

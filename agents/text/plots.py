"""The pictures of a text run."""

import textwrap

from matplotlib.axes import Axes

from seqenvs.labels import columns, plain, shorten

from .evaluation import Figures, Scale, smooth

_LABELS = {
    "oracle_nll": "Oracle NLL (lower is better)",
    "test_nll": "Test NLL (lower is more diverse)",
    "bleu_4": "BLEU-4 (higher is better)",
    "self_bleu_4": "Self-BLEU-4 (lower is more diverse)",
}
_MARKS = {"Trained": ("*", "tab:red", 15), "Constant reward": ("X", "black", 8)}
_COLUMNS, _LINES = 66, 26


def plot_trade_off(
    axes: Axes, scale: Scale, curve: dict[float, Figures], points: dict[str, Figures]
) -> None:
    """Plot quality against diversity: the temperature curve, and the points named in `_MARKS`."""
    axes.plot(*smooth(curve, scale), color="tab:blue", label="Maximum likelihood, by temperature")
    for temperature, figures in curve.items():
        place = figures[scale.diversity], figures[scale.quality]
        axes.plot(*place, "o", color="tab:blue", ms=4)
        axes.annotate(
            f"{temperature:g}", place, (7, -11), textcoords="offset points", color="tab:blue"
        )
    for name, figures in points.items():
        marker, colour, size = _MARKS[name]
        label = f"{name} ({figures['copied']:.1%} copied)"
        axes.plot(
            figures[scale.diversity],
            figures[scale.quality],
            marker,
            color=colour,
            ms=size,
            label=label,
        )
    axes.set(xlabel=_LABELS[scale.diversity], ylabel=_LABELS[scale.quality])
    axes.yaxis.set_inverted(scale.sign < 0)  # So that up and to the left is always better.
    axes.margins(0.08)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")


def list_samples(axes: Axes, title: str, texts: list[str]) -> None:
    """Print as many texts as fit."""
    lines: list[str] = []
    for text in texts:
        text = shorten(text, 4 * _COLUMNS) or " "
        more = textwrap.wrap(text, _COLUMNS * len(text) // columns(text), subsequent_indent="    ")
        if len(lines) + len(more) > _LINES:
            break
        lines += more
    axes.set_axis_off()
    axes.set_title(title, loc="left")
    axes.text(0, 0.98, "\n".join(lines), size=9, va="top", linespacing=1.4, **plain(monospace=True))

"""Draw a sequence as a row of tiles, one a token."""

from matplotlib.axes import Axes

from seqenvs.labels import columns, plain, shorten

_PROMPT, _TOKEN, _NEWEST, _FREE = "#dee2e6", "#cfe5ff", "#ffd8a8", "#f6f7f8"
_LETTER, _LINE = 0.602, 2.1  # In font sizes.
_LONGEST = 24


def draw_tokens(
    axes: Axes, prompt: list[str], emitted: list[str], free: int, is_over: bool, title: str
) -> None:
    """Draw the prompt in grey, the emitted tokens in blue, and a blank for each one to come."""
    tiles = [(piece, _PROMPT) for piece in prompt] + [(piece, _TOKEN) for piece in emitted]
    if emitted and not is_over:
        tiles[-1] = (emitted[-1], _NEWEST)
    tiles += [("   ", _FREE)] * (0 if is_over else free)
    labels = [shorten(piece.strip() or piece, _LONGEST) for piece, _ in tiles]
    axes.set_axis_off()
    axes.set_title(title)
    box = axes.get_window_extent()
    width, height = (72 * side / axes.figure.dpi for side in (box.width, box.height))
    size = 22.0
    while size > 3 and (_lay_out(labels, width / size)[-1][1] + 1) * _LINE * size > height:
        size *= 0.9
    size = min(size, width / _LETTER / (max(map(columns, labels)) + 2))
    for label, (_, colour), (x, line) in zip(
        labels, tiles, _lay_out(labels, width / size), strict=True
    ):
        axes.text(
            (x + 0.4) * size / width, 1 - (line + 0.8) * _LINE * size / height, label,
            size=size, transform=axes.transAxes, va="baseline", **plain(monospace=True),
            bbox={"boxstyle": "round,pad=0.25", "facecolor": colour, "linewidth": 0},
        )  # fmt: skip


def _lay_out(labels: list[str], width: float) -> list[tuple[float, int]]:
    """Return each tile's offset in font sizes, and its line."""
    places, x, line = [], 0.0, 0
    for label in labels:
        span = _LETTER * columns(label) + 0.8
        if x and x + span > width:
            x, line = 0.0, line + 1
        places.append((x, line))
        x += span
    return places

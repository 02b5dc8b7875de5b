"""Draw a walk with its names: the hops from top to bottom, and the choices that come next."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from seqenvs.kg.data import Dataset
from seqenvs.kg.triples import PAD, STAY, is_inverse
from seqenvs.labels import plain, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from seqenvs.kg.rules import Queries, Walk, WalkProblem

_INK, _FAINT, _PAST, _HERE = "#1f2937", "#6b7280", "#dbeafe", "#fde68a"
_PAID, _UNPAID, _CHOICE = "#bbf7d0", "#fecaca", "#f3f4f6"
_MAX_HOPS_SHOWN, _MAX_CHOICES_SHOWN = 4, 7
_PATH_X, _CHOICE_X = 0.22, 0.58


def draw_walk(
    axes: Axes, problem: WalkProblem[Any], queries: Queries, state: Walk, title: str
) -> None:
    """Draw the one walk in `state`. Arrows point from head to tail, as the file has them."""
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()
    axes.set_title(title, fontsize=11, color=_INK, **plain())
    data, hop, done = problem.data, int(state.hop[0]), state.hop[0] == problem.hops
    relations = [r for r in state.path_relations[0].tolist() if r != PAD][-_MAX_HOPS_SHOWN:]
    entities = [*state.path_entities[0].tolist(), int(state.entity[0])][-len(relations) - 1 :]
    heights = np.linspace(0.92, 0.14, min(problem.hops, _MAX_HOPS_SHOWN) + 1)
    caption, colour = f"hop {hop} of {problem.hops}", _HERE
    if done:
        walked, end = state.path_relations, state.entity[:, None]
        reward = float(
            problem.pay(queries, state.instance, walked[:, :-1], walked[:, -1:], end)[0, 0]
        )
        caption, colour = f"reward {reward:.3g}", _PAID if reward > 0 else _UNPAID
        if not reward and queries.answer[0] >= 0:
            caption += f"; the answer was {shorten(data.entity_label(queries.answer[0]), 32)}"
    x, length = (0.5, 44) if done else (_PATH_X, 22)
    for index, entity in enumerate(entities):
        fill = colour if index == len(relations) else _PAST
        name = shorten(data.entity_label(entity), length)
        _write(axes, x, heights[index], name, size=10, ha="center", bbox=_box(fill, _INK))
    for index, relation in enumerate(relations):
        upper, lower = heights[index] - 0.035, heights[index + 1] + 0.035
        style = "-" if relation == STAY else "<|-" if is_inverse(relation) else "-|>"
        line = {"arrowstyle": style, "color": _INK, "ls": ":" if relation == STAY else "-"}
        axes.annotate("", (x, lower), (x, upper), arrowprops=line)
        name = shorten(data.relation_label(relation - is_inverse(relation)), length + 4)
        blank = {"fc": "white", "ec": "none", "pad": 1}
        _write(axes, x, (upper + lower) / 2, name, size=9, ha="center", style="italic", bbox=blank)
    if not done:
        allowed = np.flatnonzero(state.action_mask[0, 1:]) + 1
        choices = np.stack(problem.candidates(state), axis=-1)[0, allowed]
        _draw_choices(axes, data, choices, heights[len(relations)])
        caption += f", edges to choose from: {len(allowed)}"
    _write(axes, 0.5, 0.02, caption, size=10, ha="center")


def _draw_choices(axes: Axes, data: Dataset, choices: np.ndarray, origin: float) -> None:
    """Fan out an even sample of the (relation, entity) rows that may be walked."""
    count = min(len(choices), _MAX_CHOICES_SHOWN)
    sample = choices[np.linspace(0, len(choices) - 1, count).astype(int)].tolist()
    top = min(max(origin + 0.06 * (count - 1), 0.14 + 0.12 * (count - 1)), 0.9)
    for index, (relation, entity) in enumerate(sample):
        y = top - 0.12 * index
        bend = _CHOICE_X - 0.13
        axes.plot([_PATH_X, bend, _CHOICE_X], [origin, origin, y], color="#d1d5db", lw=1, zorder=0)
        label = shorten(data.relation_label(relation), 32)
        _write(axes, _CHOICE_X, y + 0.045, label, size=8, style="italic", color=_FAINT)
        name = shorten(data.entity_label(entity), 26)
        _write(axes, _CHOICE_X, y, name, size=9, bbox=_box(_CHOICE, "#d1d5db"))


def _box(fill: str, edge: str) -> dict[str, str]:
    return {"boxstyle": "round,pad=0.35", "fc": fill, "ec": edge}


def _write(axes: Axes, x: float, y: float, text: str, color: str = _INK, **style: Any) -> None:
    axes.text(x, y, text, va="center", color=color, **plain(), **style)

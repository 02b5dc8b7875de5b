"""Draw cities and a tour, whole or under way."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from seqenvs.arrays import to_numpy
from seqenvs.errors import InputError
from seqenvs.labels import columns, plain, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEG, _VISITED, _UNVISITED = "#3b7dd8", "#1d3557", "#9aa5b1"
_START, _CURRENT = "#2a9d5c", "#e8590c"
_MAX_LABELS, _MAX_LABEL_CHARACTERS, _MAX_ARROWS = 60, 24, 100


def draw_tour(
    axes: Axes,
    coords: Any,
    tour: Any,
    *,
    closed: bool,
    title: str = "",
    labels: Sequence[str] | None = None,
    directed: bool = False,
) -> None:
    """Draw a tour. A green square marks its start, and an orange dot the end of an open one.

    Args:
        axes: Where to draw.
        coords: The cities, `[n, dim]`. On a line, legs are arcs: rightwards above it, leftwards
            below. Beyond two dimensions, the picture shows the two principal axes.
        tour: The cities visited so far, in order; may be empty.
        closed: Whether to draw the way home.
        title: Text above the picture.
        labels: One name a city, shown for up to 60 cities.
        directed: Whether to put arrows on the legs (on 100 of them at most).
    """
    points, stops = to_numpy(coords).astype(np.float64), to_numpy(tour).astype(np.int64)
    _check(points, stops, labels)
    n, plane = len(points), _to_plane(points)
    # Marks shrink as cities crowd, and with the room that the axes have.
    room = min(axes.bbox.width, axes.bbox.height) * 72 / axes.figure.dpi
    diameter = float(np.clip(0.14 * room / np.sqrt(n), 2.0, 0.025 * room))
    route = np.append(stops, stops[:1]) if closed else stops
    legs = _legs(plane[route], as_arcs=points.shape[1] == 1)

    axes.plot(*legs.reshape(-1, 2).T, color=_LEG, linewidth=max(0.6, diameter / 4), zorder=1)
    if directed and len(legs):
        _draw_arrows(axes, legs[:: -(-len(legs) // _MAX_ARROWS)], diameter)
    waiting = np.setdiff1d(np.arange(n), stops)
    for (x, y), colour in ((plane[waiting].T, _UNVISITED), (plane[stops].T, _VISITED)):
        axes.scatter(x, y, s=diameter**2, color=colour, linewidths=0, zorder=2)
    mark: dict[str, Any] = {"s": max(1.6 * diameter, 6) ** 2, "edgecolors": "white", "zorder": 4}
    if len(stops):
        axes.scatter(*plane[stops[0]], marker="s", color=_START, label="start", **mark)
    if len(stops) > 1 and not closed:
        axes.scatter(*plane[stops[-1]], color=_CURRENT, label="current", **mark)
    if labels is not None and n <= _MAX_LABELS:
        _draw_labels(axes, plane, labels, diameter)

    # The frame depends on the cities alone, so that it holds still through an episode.
    centre = (plane.min(axis=0) + plane.max(axis=0)) / 2
    reach = 0.56 * (np.ptp(plane, axis=0).max() or 1.0)
    axes.set_xlim(centre[0] - reach, centre[0] + reach)
    axes.set_ylim(centre[1] - reach, centre[1] + reach)
    axes.set_aspect("equal")
    axes.set_axis_off()
    axes.set_title(shorten(title, 80), fontsize=10, **plain())


def _check(points: np.ndarray, stops: np.ndarray, labels: Sequence[str] | None) -> None:
    if points.ndim != 2 or not points.size or not np.isfinite(points).all():
        raise InputError(f"coords must be finite, of shape [n, dim]. Its shape is {points.shape}.")
    if stops.ndim != 1 or ((stops < 0) | (stops >= len(points))).any():
        raise InputError(f"tour must be a flat sequence of indices from 0 to {len(points) - 1}.")
    if labels is not None and len(labels) != len(points):
        raise InputError(f"There are {len(labels)} labels, but {len(points)} cities.")


def _to_plane(points: np.ndarray) -> np.ndarray:
    if points.shape[1] > 2:
        centred = points - points.mean(axis=0)
        points = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    return np.pad(points, ((0, 0), (0, 2 - points.shape[1])))


def _legs(route: np.ndarray, *, as_arcs: bool) -> np.ndarray:
    """Return an odd number of points along each leg, `[legs, points, 2]`."""
    start, offset = route[:-1, None], np.diff(route, axis=0)[:, None]
    if not as_arcs:
        return start + offset * np.array([[0.0], [0.5], [1.0]])
    angle = np.linspace(0, np.pi, 33)
    return start + offset[..., :1] * np.stack([1 - np.cos(angle), 0.8 * np.sin(angle)], 1) / 2


def _draw_arrows(axes: Axes, legs: np.ndarray, diameter: float) -> None:
    middle = legs.shape[1] // 2
    for leg in legs:
        east, north = leg[middle + 1] - leg[middle - 1]
        if east or north:
            angle = np.degrees(np.arctan2(-east, north))
            shape: Any = (3, 0, angle)  # A triangle, turned from pointing north.
            size = max(1.2 * diameter, 4)
            axes.plot(*leg[middle], marker=shape, markersize=size, color=_LEG, zorder=1)


def _draw_labels(axes: Axes, plane: np.ndarray, labels: Sequence[str], diameter: float) -> None:
    """A name that would cover an earlier one is left out."""
    points = min(axes.bbox.width, axes.bbox.height) * 72 / axes.figure.dpi
    scale = points / (1.12 * (np.ptp(plane, axis=0).max() or 1.0))
    taken: list[tuple[float, float, float]] = []
    for (x, y), label in zip(plane, labels, strict=True):
        text = shorten(str(label), _MAX_LABEL_CHARACTERS)
        reach = 2.0 * columns(text)  # Half its width, in points.
        if any(abs(x - u) * scale < reach + r and abs(y - v) * scale < 7 for u, v, r in taken):
            continue
        taken.append((x, y, reach))
        axes.annotate(
            text,
            (x, y),
            xytext=(0, 0.8 * diameter + 1),
            textcoords="offset points",
            horizontalalignment="center",
            verticalalignment="bottom",
            fontsize=7,
            color=_VISITED,
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 0.5},
            zorder=3.5,
            **plain(),
        )

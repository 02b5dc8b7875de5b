"""`solve_tsp`, and the command `seqenvs solve tsp`."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from seqenvs.errors import InputError
from seqenvs.files.opening import unpacked_name
from seqenvs.files.writing import refuse_overwriting
from seqenvs.tsp import Cities, baselines, read_cities, write_tour
from seqenvs.tsp.drawing import draw_tour
from seqenvs.tsp.projection import embed_matrix

from ..algorithms import load_model
from ..runs.plots import save_figure
from ..shipped import FOLDER
from ..terminal import print_json, printable
from . import evaluation
from .policy import PointerNetwork

Found = list[tuple[np.ndarray, str]]
"""Tours, each with how it was made."""

_POLISHED = 16  # The shortest tour is often not the one that polishes best.


def solve_tsp(
    cities: Any, model: Any = None, *, polish: bool = True, device: str = "auto"
) -> dict[str, Any]:
    """Find a short tour. Return what `seqenvs solve tsp --json` prints: `tour`, `length` and more.

    Args:
        cities: One instance, in any form that `read_cities` takes.
        model: A model, a run folder, a checkpoint or a trained model's name. By default, ours.
        polish: Apply 2-opt and Or-opt.
        device: `"auto"`, `"cpu"` or `"cuda"`.
    """
    cities = read_cities(cities)
    if len(cities) > 1:
        name = cities.names[0].partition("[")[0]
        raise InputError(
            f"{name} holds {len(cities)} instances, and solve takes one. Give a single instance, "
            "or score them all with `seqenvs eval MODEL --data PATH`."
        )
    found = _shipped_tours(cities, device) if model is None else _tours(model, cities, device)
    tour, method = min(found, key=lambda each: cities.tour_length(0, each[0]))
    unpolished = cities.tour_length(0, tour)
    if polish:
        distances = cities.distances(0)[None]
        polished = (baselines.polish(distances, each[None])[0] for each, _ in found)
        tour = min(polished, key=lambda each: cities.tour_length(0, each))
    tour = np.roll(tour, -int(tour.argmin()))
    length = cities.tour_length(0, tour)
    answer: dict[str, Any] = {
        "tour": tour.tolist(),
        "length": _number(length),
        "metric": cities.metric,
        "method": method,
        "unpolished_length": _number(unpolished),
        "polished": polish,
    }
    if cities.labels is not None:
        answer["names"] = [cities.labels[0][city] for city in tour]
    return answer


def solve(
    file: Path,
    /,
    model: Path | None = None,
    no_polish: bool = False,
    json: bool = False,
    picture: Path | None = None,
    tour_file: Path | None = None,
    device: str = "auto",
) -> None:
    """Find a short tour of the cities in a file, and measure it in the file's own metric.

    Args:
        file: TSPLIB, a table of coordinates or distances, .npy or .npz.
        model: A run folder, a checkpoint or a model in `seqenvs list`, whose best tour over starts
            and symmetries is taken. By default, the shipped models that can read the file.
        no_polish: Leave out 2-opt and Or-opt.
        json: Print JSON only, and draw nothing unless --picture is given.
        picture: Where to draw the tour; NAME-tour.png by default.
        tour_file: Also write the tour here, in TSPLIB's format.
        device: cpu, cuda, or auto for CUDA where there is one.
    """
    refuse_overwriting(file, picture, tour_file)
    cities = read_cities(file)
    answer = solve_tsp(cities, model, polish=not no_polish, device=device)
    if picture is None and not json:
        picture = Path(f"{unpacked_name(file).stem}-tour.png")
    # The answer comes first, so that it is not lost if a file cannot be written.
    (print_json if json else _print_answer)(answer)
    if tour_file is not None:
        write_tour(tour_file, answer["tour"], name=cities.names[0])
    if picture is not None:
        save_figure(picture, lambda figure: _draw(figure, cities, answer))
        if not json:
            print(printable(f"Picture: {picture}"))


def _shipped_tours(cities: Cities, device: str) -> Found:
    if cities.num_cities > evaluation.MOST_CITIES:
        return [(baselines.farthest_insertion(cities.distances(0)[None])[0], "farthest insertion")]
    if cities.points is not None and cities.points.shape[2] == 2:
        return _tours(FOLDER / "tsp-mixed", cities, device, "tsp-mixed")
    # A table of road lengths nearly fits on a map, which the model for the plane reads better.
    drawn = read_cities(embed_matrix(cities.distances(0))[None], arrays_are="coordinates")
    return [
        *_tours(FOLDER / "tsp-matrix", cities, device, "tsp-matrix"),
        *_tours(FOLDER / "tsp-mixed", drawn, device, "tsp-mixed on a map"),
    ]


def _tours(model: Any, cities: Cities, device: str, name: str = "policy") -> Found:
    trained = model if hasattr(model, "policy") else load_model(model, device)
    if not isinstance(getattr(trained.policy, "network", None), PointerNetwork):
        raise InputError(f"{model} is not a TSP model. Train one with `seqenvs train tsp`.")
    problem = evaluation.problem_for(trained, cities)
    lengths, tours = evaluation.search_tours(trained, problem, keep=_POLISHED)
    _, images, starts = lengths.shape
    method = f"{name}, best of {starts} starts" + f" and {images} symmetries" * (images > 1)
    return [(tour, method) for tour in tours[0]]


def _print_answer(answer: dict[str, Any]) -> None:
    print("Tour (cities count from 0):", *answer["tour"])
    if "names" in answer:
        print(printable("By name: " + " > ".join(answer["names"])))
    print(f"Length: {answer['length']:.10g}{_unit(answer)} ({answer['metric']})")
    if answer["polished"]:
        print(f"Before 2-opt and Or-opt: {answer['unpolished_length']:.10g} ({answer['method']})")
    else:
        print(f"Unpolished: {answer['method']}")


def _draw(figure: Figure, cities: Cities, answer: dict[str, Any]) -> None:
    figure.set_size_inches(7, 7)
    directed = cities.matrices is not None and not np.array_equal(
        cities.matrices, cities.matrices.mT
    )
    draw_tour(
        figure.add_subplot(),
        cities.unit_coords()[0],
        answer["tour"],
        closed=True,
        title=f"{cities.names[0]}: length {answer['length']:,.8g}{_unit(answer)}",
        labels=None if cities.labels is None else cities.labels[0],
        directed=directed,
    )


def _unit(answer: dict[str, Any]) -> str:
    return " km" if answer["metric"] == "GREAT_CIRCLE" else ""


def _number(length: float) -> float | int:
    return int(length) if length.is_integer() else length

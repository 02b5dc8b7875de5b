"""`solve_csg`, and the command `seqenvs solve csg`."""

import math
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from matplotlib.figure import Figure

from seqenvs.checks import whole_number
from seqenvs.csg import execute, executor, to_openscad, to_stl
from seqenvs.csg.baselines import Search
from seqenvs.csg.drawing import draw_program
from seqenvs.csg.language import MAX_PRIMITIVES, Language, pack
from seqenvs.csg.reading import conform, read_placed
from seqenvs.csg.rules import problem_for
from seqenvs.csg.voxels import resampled_frame
from seqenvs.errors import InputError
from seqenvs.files.opening import unpacked_name
from seqenvs.files.writing import refuse_overwriting, write_atomically

from ..algorithms import load_model
from ..runs.plots import save_figure
from ..terminal import print_json, printable
from . import evaluation
from .policy import ProgramNetwork


def solve_csg(
    shape: Any,
    model: Any = None,
    *,
    language: str | None = None,
    max_primitives: int = 8,
    seconds: float = 2.0,
    device: str = "auto",
) -> dict[str, Any]:
    """Find a short program. Return what `seqenvs solve csg --json` prints.

    That is `program`, `language` and `iou`, and the `origin` and `cell` with which `to_openscad`
    and `to_stl` put it where the shape lay.

    Args:
        shape: A file, or a bool grid.
        model: A model, a run folder, a checkpoint or a name, to compete with the search.
        language: The model's; or else `"plad"` in 3D and `"csgnet2d"` in 2D.
        max_primitives: The most that the program may have.
        seconds: How long to search.
        device: `"auto"`, `"cpu"` or `"cuda"`.
    """
    return _solve(shape, model, language, max_primitives, seconds, device)[0]


def solve(
    file: Path,
    /,
    model: Path | None = None,
    language: Literal["plad", "csgnet", "csgnet2d"] | None = None,
    max_primitives: int = 8,
    seconds: float = 2.0,
    json: bool = False,
    scad: Path | None = None,
    stl: Path | None = None,
    picture: Path | None = None,
    device: str = "auto",
) -> None:
    """Find a short program for the shape in a file.

    Args:
        file: A mesh, .binvox, .vox, .npy, .npz or a picture of a silhouette.
        model: A run folder or checkpoint. Its program and the search's compete.
        language: The model's; or else plad for a 3D file and csgnet2d for a picture.
        max_primitives: The most that the program may have.
        seconds: How long to search.
        json: Print JSON only, and write no file that is not asked for.
        scad: Where to write OpenSCAD source; NAME-csg.scad by default, numbered if that exists.
        stl: Also write a watertight mesh here, in the input's own units.
        picture: Where to draw target and result; NAME-csg.png by default.
        device: cpu, cuda, or auto for CUDA where there is one.
    """
    refuse_overwriting(file, scad, stl, picture)
    answer, target = _solve(file, model, language, max_primitives, seconds, device)

    # The answer comes first, so that it is not lost if a file cannot be written.
    (print_json if json else _print_answer)(answer)
    if not json:
        stem = unpacked_name(file).stem
        picture = picture or Path(f"{stem}-csg.png")
        scad = scad or _unused(Path(f"{stem}-csg.scad"))
    program, frame = (answer["program"], answer["language"]), (answer["origin"], answer["cell"])

    def draw(figure: Figure) -> None:
        figure.set_size_inches(6, 5.8)
        draw_program(figure.add_subplot(), target, execute(*program), program[0])

    if scad is not None:
        write_atomically(scad, to_openscad(*program, *frame).encode())
    if stl is not None:
        write_atomically(stl, to_stl(*program, *frame))
    if picture is not None:
        save_figure(picture, draw)
    for label, path in (("OpenSCAD", scad), ("Mesh", stl), ("Picture", picture)):
        if path is not None and not json:
            print(printable(f"{label}: {path}"))


def _solve(
    shape: Any, model: Any, language: str | None, max_primitives: int, seconds: float, device: str
) -> tuple[dict[str, Any], np.ndarray]:
    """Return the answer, and the target's grid."""
    whole_number("max_primitives", max_primitives, 1, MAX_PRIMITIVES)
    if not 0 <= seconds < math.inf:
        raise InputError(f"seconds is {seconds}, but must be a number from 0 up.")
    trained = None if model is None else _load(model, language, device)
    name = language if trained is None else trained.policy.network.language
    grid, frame = read_placed(shape, executor.get_language(name or "plad").shape[0])
    rules = executor.get_language(name or ("plad" if grid.ndim == 3 else "csgnet2d"))
    target = conform("The array" if hasattr(shape, "shape") else shape, grid, rules)
    answer = _compete(rules, pack(target, target.ndim), trained, max_primitives, seconds)
    origin, cell = resampled_frame(frame, grid.shape, rules.shape[0])
    return answer | {"grid": list(rules.shape), "origin": list(origin), "cell": cell}, target


def _load(model: Any, language: str | None, device: str) -> Any:
    trained = model if hasattr(model, "policy") else load_model(model, device)
    network = getattr(trained.policy, "network", None)
    if not isinstance(network, ProgramNetwork):
        raise InputError(f"{model} is not a CSG model. Train one with `seqenvs train csg`.")
    if language not in (None, own := network.language):
        raise InputError(f"{model} writes {own}, not {language}. Leave out --language or --model.")
    return trained


def _compete(
    language: Language, words: np.ndarray, model: Any, max_primitives: int, seconds: float
) -> dict[str, Any]:
    search = Search(language, words, threads=min(torch.get_num_threads(), 16))
    programs = {"search": search.best(max_primitives, seconds=seconds)}
    if model is not None:
        problem = problem_for(language.name, max_primitives=max_primitives)
        programs["policy"] = evaluation.decode(model, problem, words[None], evaluation.BEAM)[0]
        programs["policy_refined"] = search.refine(programs["policy"])
    scores = dict(
        zip(programs, search.scores(executor.padded([*programs.values()])).tolist(), strict=True)
    )
    method = max(scores, key=scores.__getitem__)
    answer = {"program": language.text(programs[method]), "language": language.name}
    return (
        answer
        | {"iou": scores[method], "method": method}
        | {f"iou_{name}": scores[name] for name in scores}
    )


def _print_answer(answer: dict[str, Any]) -> None:
    print(f"Program ({answer['language']}): {answer['program']}")
    method, grid = answer["method"].replace("_", ", "), " x ".join(map(str, answer["grid"]))
    print(f"IoU: {answer['iou']:.4f} on a grid of {grid} ({method})")
    if "iou_policy" in answer:
        print(
            f"Search {answer['iou_search']:.4f}; policy, best of {evaluation.BEAM}, "
            f"{answer['iou_policy']:.4f}; that refined {answer['iou_policy_refined']:.4f}"
        )


def _unused(path: Path) -> Path:
    """People edit OpenSCAD files, so one that exists is replaced only on request."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(each for each in chain([path], numbered) if not each.exists())

"""`solve_kg` and `solve_recommend`, and their commands."""

from pathlib import Path
from typing import Any

import numpy as np

from seqenvs.checks import whole_number
from seqenvs.errors import InputError
from seqenvs.kg.data import NamedTriple

from ..runs import open_run
from ..terminal import print_json, printable
from .answering import QueryTask
from .beams import Reach, Walker
from .recommending import RecommendTask


def solve_kg(
    model: str | Path, head: str, relation: str, *, count: int = 10, device: str = "auto"
) -> dict[str, Any]:
    """Rank answers to (head, relation, ?) with a run of the preset `kg`, by their names.

    Returns what `seqenvs solve kg --json` prints: `answers` with their paths, and `known`.
    """
    return _ask(model, head, relation, count, device, labels=False)


def solve_recommend(
    model: str | Path, user: str, *, count: int = 10, device: str = "auto"
) -> dict[str, Any]:
    """Rank items that are new to a user, with a run of one of the `recommend` presets.

    Returns what `seqenvs solve recommend --json` prints: `answers` with their paths.
    """
    return _recommend(model, user, count, device, labels=False)


def solve_query(
    model: Path, head: str, relation: str, count: int = 10, json: bool = False, device: str = "auto"
) -> None:
    """Rank answers to (head, relation, ?) that training lacks, each with the likeliest path to it.

    Args:
        model: A run folder of preset kg.
        head: An entity's name.
        relation: A relation's name.
        count: The most answers to give.
        json: Print JSON only.
        device: cpu, cuda, or auto for CUDA where there is one.
    """
    found = _ask(model, head, relation, count, device, labels=not json)
    if json:
        return print_json(found)
    if found["known"]:
        print(printable(f"Stated in the training graph: {', '.join(found['known'])}"))
    return _print(f"({head}, {relation}, ?)", found["answers"])


def solve_user(
    model: Path, user: str, count: int = 10, json: bool = False, device: str = "auto"
) -> None:
    """Rank items that are new to a user, each with the likeliest path to it.

    Args:
        model: A run folder of one of the recommend presets.
        user: The user's name or id, as the data has it.
        count: The most items to give.
        json: Print JSON only.
        device: cpu, cuda, or auto for CUDA where there is one.
    """
    found = _recommend(model, user, count, device, labels=not json)
    return print_json(found) if json else _print(f"user {user}", found["answers"])


def _ask(
    model: str | Path, head: str, relation: str, count: int, device: str, labels: bool
) -> dict[str, Any]:
    task, walker = _open(model, device, count, QueryTask, "kg")
    data, queries = task.data, task.problem.queries(str(head), str(relation))
    reach = Reach(walker, queries)

    def stated(*splits: str) -> list[str]:
        _, tails = data.triple_set(*splits).tails(queries.source, queries.relation)
        return [data.entity_label(tail) for tail in tails]

    # The source is reached by staying, which explains nothing, so one more is asked for.
    entities = task.proposals(queries, reach, min(count + 1, data.num_entities))
    answers = _answers(walker, reach, entities, data.entity_label, labels)[:count]
    held_out = set(stated("valid", "test"))
    answers = [answer | {"held_out": answer["entity"] in held_out} for answer in answers]
    return {"answers": answers, "known": stated("train")}


def _recommend(
    model: str | Path, user: str, count: int, device: str, labels: bool
) -> dict[str, Any]:
    task, walker = _open(model, device, count, RecommendTask, "recommend")
    queries = task.problem.queries(str(user))
    reach = Reach(walker, queries)
    entities = task.proposals(queries, reach, min(count, task.data.num_items), split=None)
    return {"answers": _answers(walker, reach, entities, task.data.entity_name, labels)}


def _open(
    model: str | Path, device: str, count: int, kind: type, preset: str
) -> tuple[Any, Walker]:
    whole_number("count", count, 1)
    task: Any
    task, trained = open_run(model, device)
    if not isinstance(task, kind):
        raise InputError(
            f"{model} is another kind of run. Train one with `seqenvs train {preset}`."
        )
    return task, task.walker(trained)  # type: ignore[attr-defined]


def _answers(
    walker: Walker, reach: Reach, entities: np.ndarray, name: Any, labels: bool
) -> list[dict[str, Any]]:
    reached = entities[entities >= 0]
    if not len(reached):
        return []
    scores, state = reach.summed()[0], reach.explain(reached[None]).state
    paths = (walker.problem.path(state, row, labels=labels) for row in range(len(reached)))
    return [
        {"entity": name(entity), "score": min(float(scores[entity]), 1.0), "path": path}
        for entity, path in zip(reached.tolist(), paths, strict=True)
        if path
    ]


def _print(question: str, answers: list[dict[str, Any]]) -> None:
    if not answers:
        print(printable(f"No walk reaches a new answer for {question}."))
        return
    print(printable(f"New answers for {question}, with the chance that a walk ends there:"))
    for place, answer in enumerate(answers, 1):
        mark = "  (in your data, but held out from training)" * answer.get("held_out", False)
        print(printable(f"{place:3}. {answer['entity']}  {answer['score']:.3g}{mark}"))
        path: list[NamedTriple] = answer["path"]
        for head, relation, tail in path:
            print(printable(f"       {head} --{relation}--> {tail}"))

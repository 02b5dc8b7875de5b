"""The public names with their parameters, and the command line's flags, as lists of strings."""

import importlib
import inspect
import re
from dataclasses import fields
from pathlib import Path
from pkgutil import resolve_name
from typing import Literal, get_args, get_origin

from seqenvs.agents import SequencePolicy, runs
from seqenvs.agents.catalog import PRESETS, SOLVERS
from seqenvs.agents.cli import commands, train
from seqenvs.agents.cli.render import render
from seqenvs.agents.shipped import SHIPPED

FILE = Path(__file__).with_name("surface.json")
PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
MODULES = re.findall(r"^## `(.+)`$", PAGE, re.M)
HANDED = {
    "Dataset": "train valid test",
    "Language": "tokens",
    "Experience": "actions rewards live log_probs",
    "Solutions": "actions returns log_probs",
}
"""Classes that users never construct, with the attributes that they may read."""


def exported():
    """Return the full name of all that the public modules list, but for public modules."""
    names = {f"{m}.{name}" for m in MODULES for name in importlib.import_module(m).__all__}
    return names - set(MODULES)


def documented():
    """Return the full name of every object on the API page, with the members that it lists."""
    found = re.findall(r"\.\. auto\w+:: ([\w.]+)\n(?: +:members: (.+)\n)?", PAGE)
    return {name: members.replace(",", " ").split() for name, members in found}


def surface():
    """Describe all that a user's program may rely on."""
    found = {}
    for name, members in documented().items():
        thing = resolve_name(name)
        found[name] = _parameters(thing)
        if kept := HANDED.get(name.rpartition(".")[2]):
            found[name] = ["*", *(key for key in kept.split() if key in thing.__annotations__)]
        found |= {
            f"{name}.{member}": _parameters(getattr(thing, member, None)) for member in members
        }
        if (
            isinstance(thing, type)
            and issubclass(thing, SequencePolicy)
            and thing is not SequencePolicy
        ):
            found[f"{name} policy_kwargs"] = ["*", *_parameters(thing.network_class)[1:]]

    functions = {"eval": commands.evaluate, "render": render, "train": train._resume}
    for name, function in (functions | {f"solve {n}": f for n, f in SOLVERS.items()}).items():
        parameters = inspect.signature(function).parameters.values()
        flags = (p for p in parameters if p.kind is not p.POSITIONAL_ONLY)
        found[f"$ seqenvs {name}"] = [f for p in flags for f in _flag(p.name, p.annotation)]
    for name, preset in PRESETS.items():
        for algorithm in runs.offered_algorithms(preset):
            settings = (*fields(train._Run), *fields(runs.with_algorithm(preset, algorithm)))
            flags = [flag for field in settings for flag in _flag(field.name, field.type)]
            found[f"$ seqenvs train {name} --algorithm {algorithm}"] = sorted(flags)
    return found | {"$ seqenvs list": list(SHIPPED)}


def breaks(name, old, new):
    """Say how a call that `old` took would now fail, or do something else."""
    if new is None:
        return [f"{name} is gone"]
    faults = [f"{name} has lost or changed {each}" for each in old if each not in new]
    if name.startswith("$"):
        return faults
    ordered = old[: old.index("*")] if "*" in old else [p for p in old if p[0] != "*"]
    if not faults and new[: len(ordered)] != ordered:
        faults.append(f"{name} has moved a positional parameter")
    required = (each for each in new if each not in old and "=" not in each and each[0] != "*")
    return faults + [f"{name} now requires {each}" for each in required]


def _parameters(thing):
    is_plain_error = isinstance(thing, type) and not inspect.isfunction(thing.__init__)
    if not callable(thing) or is_plain_error:
        return []
    listed = []
    for each in inspect.signature(thing).parameters.values():
        if each.kind in (each.KEYWORD_ONLY, each.VAR_POSITIONAL) and "*" not in listed:
            listed.append("*")
        if each.kind is each.VAR_KEYWORD:
            listed.append("**")
        elif each.kind is not each.VAR_POSITIONAL and each.name != "self" and each.name[0] != "_":
            default = getattr(each.default, "__name__", getattr(each.default, "name", None))
            default = default or repr(each.default)
            listed.append(each.name + ("" if each.default is each.empty else f"={default}"))
    return listed


def _flag(name, kind):
    """Return a flag with its choices, such as "--norm", "--norm=batch" and so on."""
    literal = next((k for k in (kind, *get_args(kind)) if get_origin(k) is Literal), None)
    flag = f"--{name.replace('_', '-')}"
    return [flag, *(f"{flag}={choice}" for choice in get_args(literal))]

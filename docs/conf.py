"""Sphinx's settings."""

import inspect
from typing import Any

import seqenvs
from seqenvs.agents import SequencePolicy

project, release = "seqenvs", seqenvs.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", f"seqenvs {release}", False
myst_heading_anchors = 3
default_role = "literal"  # Docstrings mark code as Markdown does.
autodoc_member_order, autodoc_typehints = "bysource", "none"
napoleon_use_ivar = True


def _network(thing: Any) -> Any:
    is_policy = isinstance(thing, type) and issubclass(thing, SequencePolicy)
    return getattr(thing, "network_class", None) if is_policy else None


def _describe(app: Any, what: str, name: str, thing: Any, options: Any, lines: list[str]) -> None:
    """Describe a policy by its network, whose arguments are its `policy_kwargs`."""
    if network := _network(thing):
        keywords = ", ".join(
            f"{each.name}" + ("" if each.default is each.empty else f"={each.default!r}")
            for each in list(inspect.signature(network).parameters.values())[1:]
        )
        lines[:] = [f"Its `policy_kwargs` are `{keywords}`.", ""]
        lines += inspect.cleandoc(network.__doc__).split("\n")
    # reStructuredText needs a gap between code and a plural's ending.
    lines[:] = [line.replace("`es", "`\\ es").replace("`s ", "`\\ s ") for line in lines]


def _sign(app: Any, what: str, name: str, thing: Any, *_: Any) -> tuple[str, None] | None:
    """Leave out the arguments of classes that SB3 or seqenvs itself constructs."""
    is_handed = name.endswith(("Dataset", "Experience", "Solutions", "Network"))
    return ("", None) if is_handed or _network(thing) else None


def setup(app: Any) -> None:
    app.connect("autodoc-process-docstring", _describe, priority=100)
    app.connect("autodoc-process-signature", _sign)

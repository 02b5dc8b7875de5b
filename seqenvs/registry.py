"""Register a problem with Gymnasium by name, so that nothing is imported until it is made."""

import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import gymnasium
from gymnasium.envs.registration import load_env_creator

from seqenvs.checks import one_of
from seqenvs.errors import InputError
from seqenvs.problem import Problem

ProblemSource: TypeAlias = Problem[Any, Any] | Callable[..., Problem[Any, Any]] | str

_ENTRY_POINT = "seqenvs.env:ProblemEnv"


def register(id: str, problem: Callable[..., Problem[Any, Any]] | str, **defaults: Any) -> None:
    """Make a problem available to `gymnasium.make`, `make_vec` and `agents.make_vec_env`.

    Args:
        id: A Gymnasium id, such as `"mine/Knapsack-v0"`.
        problem: The `Problem` class, or `"module:Class"` to import it on first use.
        **defaults: Keywords for the problem.
    """
    if inspect.isclass(problem):
        module, name = problem.__module__, problem.__qualname__
        if getattr(sys.modules.get(module), name, None) is problem:
            problem = f"{module}:{name}"  # Unlike a class, a name survives the spec's JSON.
    gymnasium.register(
        id,
        entry_point=_ENTRY_POINT,
        vector_entry_point="seqenvs.vector:ProblemVectorEnv",
        kwargs={"problem": problem, **defaults},
        # The env checks its own input, and a wrapper would hide `action_masks`.
        order_enforce=False,
        disable_env_checker=True,
    )


def registered_ids() -> list[str]:
    """List the ids that `register` has added."""
    return [id for id, spec in gymnasium.registry.items() if spec.entry_point == _ENTRY_POINT]


def problem_class(id: str) -> Any:
    """Return what builds the rules behind a registered id."""
    return _creator(gymnasium.spec(id).kwargs["problem"])


def make_problem(id: str, **keywords: Any) -> Problem[Any, Any]:
    """Build the rules behind a registered id, without an env around them."""
    keywords = gymnasium.spec(one_of("The env id", id, registered_ids())).kwargs | keywords
    return build_problem(keywords.pop("problem"), keywords)


def build_problem(source: ProblemSource, keywords: dict[str, Any]) -> Problem[Any, Any]:
    """Return `source` if it is a problem already, or else call it with the keywords."""
    if isinstance(source, Problem):
        if keywords:
            raise InputError(
                f"The problem is built already, so {', '.join(keywords)} cannot apply. "
                f"Pass them to {type(source).__name__}(...) instead."
            )
        return source
    return _creator(source)(**keywords)


def _creator(source: Any) -> Any:
    return load_env_creator(source) if isinstance(source, str) else source

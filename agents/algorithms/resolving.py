"""Fit `Reinforce`'s settings to its env: replace each "auto", and refuse what cannot be done."""

from dataclasses import replace
from typing import Any, NamedTuple

from seqenvs.errors import InputError
from seqenvs.problem import Problem

from .settings import GROUP_BASELINES, ReinforceSettings

_DEFAULT_ROLLOUTS = 8


class Situation(NamedTuple):
    """What the settings must suit."""

    is_native: bool  # Whether episodes are played without stepping the env.
    problem: Problem[Any, Any] | None
    action_space: Any
    has_step_values: bool


def resolve(asked: ReinforceSettings, situation: Situation) -> ReinforceSettings:
    """Return the settings that training will use."""
    native = situation.is_native
    automatic = {
        "baseline": "leave-one-out" if native and asked.rollouts != 1 else "critic",
        "credit": "episode" if native and not situation.has_step_values else "step",
        "advantage_scale": "none" if native else "std",
    }
    chosen: Any = {key: value for key, value in automatic.items() if getattr(asked, key) == "auto"}
    settings = replace(asked, **chosen)
    if settings.rollouts is None:
        rollouts = _DEFAULT_ROLLOUTS if settings.baseline in GROUP_BASELINES else 1
        if settings.multi_start and native:
            rollouts = int(situation.action_space.n)
        settings = replace(settings, rollouts=rollouts)
    if not native:
        _refuse_native_settings(settings)
    elif situation.problem is not None:
        _require_hooks(settings, situation.problem)
    if situation.has_step_values and (settings.credit != "step" or settings.exact_last_step):
        raise InputError("step_values gives the credit: leave out credit and exact_last_step.")
    if settings.baseline == "greedy-rollout" and settings.credit == "step":
        raise InputError("The greedy-rollout baseline scores whole episodes: use credit='episode'.")
    return settings


def _refuse_native_settings(settings: ReinforceSettings) -> None:
    unusable = {
        "baseline": settings.baseline in (*GROUP_BASELINES, "greedy-rollout"),
        "rollouts": settings.rollouts != 1,
        "multi_start": settings.multi_start,
        "exact_last_step": settings.exact_last_step,
        "temperature": settings.temperature != 1,
        "action_dropout": settings.action_dropout > 0,
        "imitation": settings.imitation > 0,
        "self_training": settings.self_training,
    }
    for name in filter(unusable.__getitem__, unusable):
        raise InputError(
            f"{name}={getattr(settings, name)!r} needs a seqenvs policy on an unwrapped env "
            "from make_vec_env. Any other env is stepped, one episode at a time: leave it out."
        )


def _require_hooks(settings: ReinforceSettings, problem: Problem[Any, Any]) -> None:
    hooks = {
        "exact_last_step": "final_rewards",
        "sharpness": "final_outcomes",
        "imitation": "demonstrate",
        "self_training": "hindsight",
    }
    for name, hook in hooks.items():
        if getattr(settings, name) and not problem.offers(hook):
            raise InputError(
                f"{name} needs {hook}(), which {type(problem).__name__} does not define. "
                "Leave it out."
            )

"""Every setting of `Reinforce`. Presets inherit them as command-line flags."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import numpy as np

from seqenvs.checks import one_of, whole_number
from seqenvs.errors import InputError

BaselineName = Literal[
    "auto", "none", "moving-average", "critic", "greedy-rollout",
    "group-mean", "leave-one-out", "rank",
]  # fmt: skip
CreditName = Literal["auto", "episode", "step"]
ScaleName = Literal["auto", "none", "std", "group-mean"]
OptimizerName = Literal["adam", "sgd", "muon"]
ScheduleName = Literal["constant", "linear", "exponential"]

GROUP_BASELINES = ("group-mean", "leave-one-out", "rank")


_KINDS: dict[type, tuple[Any, str]] = {
    bool: (bool | np.bool_, "true or false"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "text"),
    tuple: (tuple, "a list"),
}


def _require_kind(name: str, value: Any, kinds: tuple[Any, ...]) -> None:
    if kinds[0] in _KINDS and not (value is None and NoneType in kinds):
        kind, words = _KINDS[kinds[0]]
        if not isinstance(value, kind):
            raise InputError(f"{name} is {value!r:.50}, but must be {words}.")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A dataclass whose choices and ranges are checked when it is made."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value, kinds = getattr(self, field.name), get_args(field.type) or (field.type,)
            if get_origin(field.type) is Literal:
                one_of(field.name, value, kinds)
            elif get_origin(field.type) is tuple:
                _require_kind(field.name, value, (tuple,))
            else:
                _require_kind(field.name, value, kinds)

    def _whole(self, low: int, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            for number in value if isinstance(value, tuple) else [value] * (value is not None):
                whole_number(name, number, low)

    def _within(self, span: str, *names: str) -> None:
        """Check numbers against an interval written like "(0, 1]"."""
        low, high = map(float, span[1:-1].split(","))
        for name in names:
            value = getattr(self, name)
            if value is None:
                continue
            fits = math.isfinite(value) and low <= value <= high
            if not fits or (span[0], value) == ("(", low) or (span[-1], value) == (")", high):
                raise InputError(f"{name} is {value!r}, but must be a number in {span}.")

    def part(self, kind: type) -> dict[str, Any]:
        """Return the settings that the dataclass `kind` defines."""
        return {field.name: getattr(self, field.name) for field in fields(kind)}


@dataclass(frozen=True, kw_only=True)
class ReinforceSettings(Settings):
    """The keywords of `Reinforce`."""

    baseline: BaselineName = "auto"
    """What returns are compared with. auto is leave-one-out, or the critic on a stepped env."""
    rollouts: int | None = None
    """Episodes on each instance. Unset: one a first action with multi_start, else 8 for the group
    baselines and 1 for the others."""
    multi_start: bool = False
    """Force a different first action on each rollout, as POMO does."""
    baseline_decay: float = 0.8
    """The share of the moving average that each batch keeps."""
    baseline_interval: int = 100
    """Updates between the t-tests that may replace the greedy-rollout baseline."""
    baseline_instances: int = 1024
    """Instances in each of those t-tests."""

    credit: CreditName = "auto"
    """Credit each action with its whole episode's return, or with the discounted return from its
    step on. auto is episode, or step on a stepped env."""
    gamma: float = 0.99
    """The discount of step credit."""
    exact_last_step: bool = False
    """Take the exact expectation over the last action, where the problem offers it."""
    sharpness: float | None = None
    """With exact_last_step, train the ranking of answers by their summed probability, as if one
    were picked in proportion to this power of it. It needs many rollouts."""
    advantage_scale: ScaleName = "auto"
    """Divide advantages by their standard deviation, or by their instance's mean absolute return.
    auto is none, or std on a stepped env."""
    scale_floor: float = 1e-3
    """Added to that divisor, and to the expected reward under sharpness before its log."""

    divide_by_length: bool = False
    """Divide log-probabilities by their episode's length."""
    ent_coef: float = 0.0
    """The weight of the bonus for entropy, summed over an episode's steps."""
    kl_coef: float = 0.0
    """The weight of an episode's KL divergence from the policy as it was before the first policy
    gradient step."""
    vf_coef: float = 0.5
    """The weight of the critic's squared error."""
    temperature: float = 1.0
    """Logits are divided by this in training."""
    greedy_share: float = 0.0
    """The chance that a step takes the likeliest action in training. It biases the gradient."""
    action_dropout: float = 0.0
    """The chance that an allowed action is masked in training; the first one is spared."""

    imitation: float = 0.0
    """The share of the run, at its start, that imitates the problem's demonstrations."""
    imitation_rate: float = 1e-3
    """Adam's first rate there, from which it falls to a tenth."""
    self_training: bool = False
    """In place of the policy gradient, imitate each instance's best episode so far, on the instance
    that it solves perfectly, as PLAD does."""

    optimizer: OptimizerName = "adam"
    """muon orthogonalises the updates of hidden matrices, and leaves the rest to Adam."""
    learning_rate: float = 1e-3
    """The highest rate."""
    schedule: ScheduleName = "constant"
    """How the rate falls over the run: linear ends at 0, exponential at final_rate_share."""
    final_rate_share: float = 0.1
    """The share of the rate that is left at the end of the exponential schedule."""
    warmup: float = 0.0
    """The share of the run over which the rate first rises."""
    momentum: float = 0.9
    """The momentum of sgd and muon, and Adam's first beta."""
    weight_decay: float = 0.0
    """Each update shrinks weights by this times the rate."""
    accumulate: int = 1
    """Batches whose gradients are averaged into one update."""
    max_grad_norm: float | None = 1.0
    """Gradients are clipped to this norm."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of the encoder's large linear layers in training. auto is bfloat16 where it is native."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole(1, "rollouts", "baseline_interval", "accumulate")
        self._whole(2, "baseline_instances")
        self._within("[0, 1)", "baseline_decay", "action_dropout", "warmup", "momentum")
        self._within("(0, 1]", "gamma", "final_rate_share")
        self._within(
            "[0, inf)", "ent_coef", "vf_coef", "weight_decay", "learning_rate", "imitation_rate"
        )
        self._within("[0, 1]", "imitation", "greedy_share")
        self._within("[0, inf)", "kl_coef")
        self._within("(0, inf)", "temperature", "scale_floor", "max_grad_norm")
        self._within("[1, inf)", "sharpness")
        if self.sharpness is not None and not self.exact_last_step:
            raise InputError("sharpness ranks what the last step may answer: set exact_last_step.")
        if self.baseline in GROUP_BASELINES and self.rollouts == 1:
            raise InputError(
                f"The {self.baseline} baseline compares rollouts of one instance, so rollouts "
                "must be at least 2."
            )

    def is_imitating(self, remaining: float) -> bool:
        """Tell whether imitation is still on when this share of the run is left."""
        return self.imitation == 1 or 1 - min(remaining, 1.0) < self.imitation

    def rate(self, remaining: float) -> float:
        """Return the learning rate when this share of the run is left."""
        remaining = min(max(remaining, 0.0), 1.0)
        if self.is_imitating(remaining):
            return self.imitation_rate * (1 - 0.9 * (1 - remaining) / self.imitation)
        remaining /= 1 - self.imitation
        done = 1 - remaining
        shares = {"constant": 1.0, "linear": remaining, "exponential": self.final_rate_share**done}
        rise = min(1.0, 0.05 + done / self.warmup) if self.warmup else 1.0
        return self.learning_rate * shares[self.schedule] * rise

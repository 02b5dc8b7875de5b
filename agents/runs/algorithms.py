"""Each algorithm's settings as a preset, and the change from one algorithm to another."""

import inspect
from dataclasses import dataclass, make_dataclass
from functools import cache
from typing import Any, Literal

import torch

from seqenvs.checks import one_of
from seqenvs.errors import InputError
from seqenvs.problem import Problem

from ..algorithms import MaskedDQN, MaskedPPO, Reinforce, ReinforceSettings
from .preset import Preset
from .stepped_env import SteppedEnv


@dataclass(frozen=True, kw_only=True)
class ReinforcePreset(ReinforceSettings, Preset):
    """A preset that trains with `Reinforce`, and has all its settings as flags."""

    algorithm = "reinforce"
    algorithm_class = Reinforce

    def algorithm_keywords(self) -> dict[str, Any]:
        return self.part(ReinforceSettings)


@dataclass(frozen=True, kw_only=True)
class _SteppedPreset(Preset):
    """What the algorithms that step their envs and fit values share."""

    learning_rate: float = 1e-3
    """Adam's rate."""
    weight_decay: float = 0.0
    """Each update shrinks weights by this times the rate."""
    gamma: float = 0.99
    """The discount."""
    reward_scale: float = 1.0
    """Values are learnt on rewards times this. Logs and results show them unscaled."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._within("(0, inf)", "learning_rate", "reward_scale")
        self._within("[0, inf)", "weight_decay")
        self._within("(0, 1]", "gamma")

    def policy_keywords(self) -> dict[str, Any]:
        keywords = {"weight_decay": self.weight_decay, "fused": True}
        return {"optimizer_class": torch.optim.AdamW, "optimizer_kwargs": keywords}

    def env(self, problem: Problem[Any, Any], reward_unit: float) -> Any:
        return SteppedEnv(super().env(problem, reward_unit), self.reward_scale / reward_unit)

    def _own(self, kind: type) -> dict[str, Any]:
        """Return those settings of `kind` that go to the algorithm's constructor."""
        others = {*self.part(Preset), "weight_decay", "reward_scale"}
        return {name: value for name, value in self.part(kind).items() if name not in others}


@dataclass(frozen=True, kw_only=True)
class PPOPreset(_SteppedPreset):
    """A preset that trains with `MaskedPPO`. A batch is `n_steps` steps of each of its envs."""

    learning_rate: float = 3e-3
    gamma: float = 1.0
    n_steps: int = 16
    """Steps of each env in a batch."""
    n_epochs: int = 1
    """Passes over a batch."""
    minibatches: int = 4
    """Updates in a pass."""
    schedule: Literal["constant", "linear"] = "linear"
    """How the rate falls over the run: linear ends at 0."""
    gae_lambda: float = 0.95
    """Advantages lean on the critic at 0, and on the rewards at 1."""
    clip_range: float = 0.2
    """How far an action's probability may move, as a ratio, before its gradient stops."""
    ent_coef: float = 0.0
    """The weight of the bonus for each step's entropy."""
    vf_coef: float = 0.5
    """The weight of the critic's squared error."""
    max_grad_norm: float = 0.5
    """Gradients are clipped to this norm."""

    algorithm = "ppo"
    algorithm_class = MaskedPPO

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole(2, "n_steps")
        self._whole(1, "n_epochs", "minibatches")
        self._within("[0, 1]", "gae_lambda")
        self._within("[0, inf)", "ent_coef", "vf_coef")
        self._within("(0, inf)", "clip_range", "max_grad_norm")

    def algorithm_keywords(self) -> dict[str, Any]:
        own, steps = self._own(PPOPreset), self.n_steps * self.batch_size
        size = -(-steps // own.pop("minibatches"))
        while 1 in (size, steps % size):  # One step alone has no spread to normalise by.
            size += 1
        return {"batch_size": size, **own}


@dataclass(frozen=True, kw_only=True)
class DQNPreset(_SteppedPreset):
    """A preset that trains with `MaskedDQN`. A batch is one step of each of its envs."""

    buffer_size: int = 100_000
    """Transitions to keep."""
    learning_starts: int = 2000
    """Transitions to collect before the first update."""
    replay_batch: int = 128
    """Transitions in an update."""
    gradient_steps: int = 1
    """Updates after each step of the envs."""
    target_update_interval: int = 5000
    """Steps, over all envs, between copies to the target network."""
    exploration_fraction: float = 0.3
    """The share of the run over which the chance of a random action falls from 1."""
    exploration_final_eps: float = 0.1
    """What it falls to."""
    double_q: bool = True
    """Choose the target's action by the online network."""
    dueling: bool = False
    """Let the critic give a state's value, and the logits only each action's loss against it."""

    algorithm = "dqn"
    algorithm_class = MaskedDQN

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole(1, "buffer_size", "replay_batch", "gradient_steps", "target_update_interval")
        self._whole(0, "learning_starts")
        self._within("(0, 1]", "exploration_fraction")
        self._within("[0, 1]", "exploration_final_eps")

    def algorithm_keywords(self) -> dict[str, Any]:
        own = self._own(DQNPreset)
        del own["dueling"]
        return {"batch_size": own.pop("replay_batch"), "train_freq": 1, **own}

    def policy_keywords(self) -> dict[str, Any]:
        return super().policy_keywords() | {"dueling": self.dueling}


ALGORITHMS: dict[str, type[Preset]] = {
    kind.algorithm: kind for kind in (ReinforcePreset, PPOPreset, DQNPreset)
}


def offered_algorithms(preset: Preset) -> list[str]:
    """Name the algorithms that a preset takes, its own first."""
    others = (name for name, entry in preset.alternatives.items() if not isinstance(entry, str))
    return [preset.algorithm, *others]


def with_algorithm(preset: Preset, algorithm: str) -> Preset:
    """Keep the problem's settings, and take the algorithm's from `preset.alternatives`."""
    if one_of("The algorithm", algorithm, ALGORITHMS) == preset.algorithm:
        return preset
    settings = preset.alternatives.get(algorithm, "")
    if isinstance(settings, str):
        choices = " or ".join(offered_algorithms(preset))
        sentences = f"This preset does not train with {algorithm}.", settings, f"Use {choices}."
        raise InputError(" ".join(filter(None, sentences)))
    problem = _problem_part(type(preset))
    return _joined(problem, ALGORITHMS[algorithm])(**preset.part(problem) | dict(settings))


def _problem_part(kind: type[Preset]) -> type[Preset]:
    """Find the nearest base class that has the task, and no algorithm's settings."""
    for base in kind.__mro__:
        is_bare = issubclass(base, Preset) and not hasattr(base, "algorithm")
        if is_bare and "task" not in getattr(base, "__abstractmethods__", ()):
            return base
    raise TypeError(
        f"{kind.__name__} lists alternatives, so define its task() and its problem's settings in "
        "a base class that derives from Preset alone."
    )


@cache
def _joined(problem: type[Preset], algorithm: type[Preset]) -> type[Preset]:
    summary = (inspect.getdoc(problem) or "").partition("\n")[0]
    return make_dataclass(
        f"{problem.__name__}_{algorithm.algorithm}",
        [],
        bases=(problem, algorithm),
        namespace={"__doc__": f"{summary} {algorithm.algorithm_class.__name__} trains it."},
        frozen=True,
        kw_only=True,
    )

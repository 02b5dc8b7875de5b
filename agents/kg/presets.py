"""The presets `kg`, `recommend`, `recommend-pgpr` and `recommend-dqn`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar, Literal

from seqenvs.errors import InputError

from ..algorithms.settings import BaselineName, CreditName, ScaleName, ScheduleName
from ..runs import Alternatives, DQNPreset, Preset, ReinforcePreset
from .answering import QueryTask
from .recommending import PGPRTask, RankingTask

_BY_PPO = {"batch_size": 256, "n_steps": 6, "n_epochs": 2, "learning_rate": 1e-2}
# The beam reads Q-values as logits, so these presets also scale rewards up, which sharpens it.
_BY_DQN = {
    "batch_size": 128,
    "replay_batch": 256,
    "learning_rate": 1e-2,
    "target_update_interval": 1000,
}
_PGPR_BY_PPO = {**_BY_PPO, "batch_size": 128, "learning_rate": 1e-3, "dropout": 0.0}


@dataclass(frozen=True, kw_only=True)
class WalkPreset(Preset):
    """The settings of every walk."""

    columns: str | None = None
    """The columns of a file with no header, such as htr or user,item,time; or their titles, such as
    user=Buyer,item=Code,time=Ordered."""
    hops: int | None = 3
    """The length of a walk. Unset: 2 where that reaches nine answers in ten, and else 3."""
    max_actions: int = 512
    """An entity with more edges keeps the best."""
    beam: int = 128
    """Paths that evaluation keeps before the last hop."""
    branching: tuple[int, ...] = ()
    """If given, the most children that a path has at each hop of evaluation."""

    validations: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole(1, "hops", "max_actions", "beam", "branching")


@dataclass(frozen=True, kw_only=True)
class _ByPathPolicy(WalkPreset):
    width: int = 128
    """The size of the hidden layer that scores relations."""


@dataclass(frozen=True, kw_only=True)
class _ExactLastHop(ReinforcePreset):
    baseline: BaselineName = "leave-one-out"
    exact_last_step: bool = True
    schedule: ScheduleName = "linear"


@dataclass(frozen=True, kw_only=True)
class QueryPreset(_ByPathPolicy):
    """Answer (head, relation, ?) with a path as the reason."""

    entity_vectors: Literal["auto", "on", "off"] = "auto"
    """Learn a vector for each entity. auto is on at five or more triples an entity."""
    dim: int = 64
    """Complex numbers in an entity's vector."""
    dropout: float = 0.5
    """On the head's vector."""
    teacher: Literal["none", "complex"] = "none"
    """First train ComplEx, and add its score to the last hop's logits."""
    teacher_dim: int = 200
    """Complex numbers in the teacher's vectors; fewer on a large graph."""
    teacher_epochs: int = 40
    """The teacher's passes over the graph; fewer on a large graph."""
    teacher_weight: float = 1.0
    """The factor on the teacher's score."""
    shaping: float = 0.0
    """A miss pays this times the teacher's probability of it, as in MultiHopKG."""

    hops: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._within("[0, 1)", "dropout")
        self._within("[0, inf)", "teacher_weight")
        self._within("[0, 1]", "shaping")
        if self.shaping and self.teacher == "none":
            raise InputError("shaping pays by the teacher's score, so add --teacher complex.")

    def task(self, folder: Path | None) -> QueryTask:
        return QueryTask(self, folder)


@dataclass(frozen=True, kw_only=True)
class KGPreset(QueryPreset, _ExactLastHop):
    """Answer (head, relation, ?) with a path as the reason."""

    batch_size: int = 64
    rollouts: int | None = 16
    advantage_scale: ScaleName = "group-mean"
    learning_rate: float = 1e-2
    weight_decay: float = 0.7
    ent_coef: float = 0.1

    alternatives: ClassVar[Alternatives] = {
        "ppo": {**_BY_PPO, "ent_coef": 0.05, "weight_decay": 0.7},
        "dqn": {**_BY_DQN, "reward_scale": 5.0, "weight_decay": 0.1},
    }


@dataclass(frozen=True, kw_only=True)
class _Items(WalkPreset):
    triples: str | None = None
    """A file of facts about the items, if --data is a single file of interactions."""
    links: str | None = None
    """A table of item and entity, if those facts name the items otherwise."""
    hops: int = 3
    """The length of a walk."""


@dataclass(frozen=True, kw_only=True)
class _Ranking(_Items, _ByPathPolicy):
    """Recommend items with a path as the reason, beginning from the untrained walk."""

    validations: int = 3
    width: int = 16
    beam: int = 1024

    def task(self, folder: Path | None) -> RankingTask:
        return RankingTask(self, folder)


@dataclass(frozen=True, kw_only=True)
class RecommendPreset(_Ranking, _ExactLastHop):
    """Recommend items with a path as the reason, beginning from the untrained walk."""

    batch_size: int = 16
    rollouts: int | None = 128
    sharpness: float | None = 3.0
    scale_floor: float = 0.02
    learning_rate: float = 2e-2

    alternatives: ClassVar[Alternatives] = {
        "ppo": {**_BY_PPO, "ent_coef": 0.02},
        "dqn": {**_BY_DQN, "reward_scale": 30.0},
    }


@dataclass(frozen=True, kw_only=True)
class _OnTransE(_Items):
    """PGPR's task and network."""

    embedding_dim: int = 100
    """The size of a TransE vector."""
    embedding_epochs: int = 10
    """TransE's passes over the graph; fewer on a large graph."""
    hidden: tuple[int, ...] = (512, 256)
    """The sizes of the network's layers."""
    dropout: float = 0.0
    """After each of them."""
    state_history: int = 1
    """How many of the latest hops the network reads."""

    max_actions: int = 250
    beam: int = 125
    branching: tuple[int, ...] = (25, 5, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._within("[0, 1)", "dropout")

    def task(self, folder: Path | None) -> PGPRTask:
        return PGPRTask(self, folder)


@dataclass(frozen=True, kw_only=True)
class PGPRPreset(_OnTransE, ReinforcePreset):
    """PGPR: an actor-critic that is paid by TransE's score of the item that it reaches."""

    dropout: float = 0.5
    batch_size: int = 64
    baseline: BaselineName = "critic"
    credit: CreditName = "step"
    learning_rate: float = 1e-4
    schedule: ScheduleName = "linear"
    ent_coef: float = 1e-3
    action_dropout: float = 0.5

    alternatives: ClassVar[Alternatives] = {"ppo": _PGPR_BY_PPO, "dqn": {"dropout": 0.0}}


@dataclass(frozen=True, kw_only=True)
class RecommendDQNPreset(_OnTransE, DQNPreset):
    """PGPR's task and network, learnt by masked double Q-learning."""

    alternatives: ClassVar[Alternatives] = {"reinforce": asdict(PGPRPreset()), "ppo": _PGPR_BY_PPO}

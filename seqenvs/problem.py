"""The contract between a problem's rules and everything that is written once for all problems."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
from gymnasium import spaces

from seqenvs.arrays import Array, take, with_arrays_on

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Instances = TypeVar("Instances", bound=tuple[Any, ...])
State = TypeVar("State", bound=tuple[Any, ...])


def digest(names: Iterable[str]) -> str:
    """Condense names, in their order, into a `fingerprint`."""
    return hashlib.sha256("\0".join(names).encode(errors="replace")).hexdigest()[:16]


class Problem(ABC, Generic[Instances, State]):
    """Batched rules for "emit a sequence, get scored".

    Three objects have three lifetimes. The problem holds what never changes. `Instances` is a
    `NamedTuple` of arrays with one task a row. `State` is a `NamedTuple` of arrays with one episode
    a row, and must have two fields: `instance` (int64 `[rows]`, the row of `Instances` that the
    episode works on) and `action_mask` (bool `[rows, num_actions]`, true where allowed).

    Rules are array code that runs on NumPy and on torch (through `array_api_compat`) and never
    modifies its arguments. They may assume that every action is allowed by its mask: finished
    episodes, invalid actions and an empty final mask are the stepper's job.

    Attributes:
        num_actions: Size of the `Discrete` action space.
        horizon: No episode has more steps than this.
        observation_boxes: The space of every observation key but `action_mask`.
        num_instances: The size of a finite set of instances, or None if they are generated.
        num_outcomes: How many things `final_outcomes` can name, if it is defined.
    """

    num_actions: int
    horizon: int
    observation_boxes: dict[str, spaces.Box]
    num_instances: int | None = None
    num_outcomes: int | None = None

    def generate(self, keys: np.ndarray) -> Instances:
        """Make one NumPy instance from each uint64 key, using `seqenvs.seeding.uniform`.

        A row may depend on its own key alone. Needed unless `num_instances` is set.
        """
        raise NotImplementedError(f"{type(self).__name__} must define generate().")

    def select(self, indices: np.ndarray, keys: np.ndarray) -> Instances:
        """Return new NumPy arrays with these rows of the finite set. Needed if there is one.

        `keys` is as in `generate`, for anything that is drawn afresh in each episode.
        """
        raise NotImplementedError(f"{type(self).__name__} must define select().")

    @abstractmethod
    def start(self, instances: Instances, instance: Array) -> State:
        """Begin one episode on each row of `instances` that `instance` (int64 `[rows]`) names."""

    @abstractmethod
    def step(self, instances: Instances, state: State, action: Array) -> tuple[State, Array, Array]:
        """Apply int64 `[rows]` actions; return the state, float64 rewards and bool ends."""

    @abstractmethod
    def observe_instances(self, instances: Instances) -> dict[str, Array]:
        """Return the observation keys that stay constant in an episode, one row an instance."""

    @abstractmethod
    def observe(self, instances: Instances, state: State) -> dict[str, Array]:
        """Return the other keys, but for `action_mask`.

        The stepper copies those that are the state's own arrays, and hands fresh ones on as is.
        """

    @abstractmethod
    def forfeit(self, instances: Instances, state: State) -> Array:
        """Return the float64 reward of a masked action: at most what any completion would earn."""

    @abstractmethod
    def draw(self, axes: Axes, instances: Instances, state: State) -> None:
        """Draw the one episode in `state`. All arrays are NumPy."""

    def appraise(self, instances: Instances, state: State) -> Array:
        """Score finished episodes; the float64 result is added to their last step's reward.

        Optional, for a costly judge such as a model. An env calls it once a step, on the rows that
        have just finished. Training and search call it once, when a whole batch is over.
        """
        raise NotImplementedError

    def final_rewards(self, instances: Instances, state: State) -> Array:
        """Training hook: the reward of every last action, float32 `[rows, num_actions]`.

        Optional. It is called on the state before step number `horizon`, and lets `Reinforce` take
        the exact expectation over that step. Entries of masked actions are ignored.
        """
        raise NotImplementedError

    def final_outcomes(self, instances: Instances, state: State) -> Array:
        """Training hook: what every last action would answer, int `[rows, num_actions]`.

        Optional, beside `final_rewards`, where many sequences give one answer and answers are
        ranked by their summed probability. Answers count from 1 to `num_outcomes`; 0 is none.
        """
        raise NotImplementedError

    def demonstrate(self, keys: np.ndarray) -> tuple[Instances, np.ndarray]:
        """Training hook: a NumPy instance for each key, and an episode to imitate on it.

        Optional. Actions are int64 `[len(keys), horizon]`, with -1 after an episode's end.
        """
        raise NotImplementedError

    def hindsight(self, actions: np.ndarray) -> Instances:
        """Training hook: for each such episode, a NumPy instance that it solves perfectly.

        Optional. It lets `Reinforce` train on its own best episodes.
        """
        raise NotImplementedError

    def step_in_place(
        self,
        instances: Instances,
        state: State,
        action: np.ndarray,
        live: np.ndarray,
        reward: np.ndarray,
        done: np.ndarray,
    ) -> None:
        """Do `step` on NumPy for the rows where `live` holds, writing into the other arguments.

        `reward` comes filled with zeros. Override this with a kernel for speed; `check_problem`
        holds it equal to `step`.
        """
        rows = np.flatnonzero(live)
        stepped, reward[rows], done[rows] = self.step(instances, take(state, rows), action[rows])
        for field, new in zip(state, stepped, strict=True):
            field[rows] = new

    def start_in_place(self, instances: Instances, state: State, rows: np.ndarray) -> None:
        """Do `start` on NumPy for these distinct int64 rows of `state`, which keep `instance`.

        Override this with a kernel for speed; `check_problem` holds it equal to `start`.
        """
        started = self.start(instances, state.instance[rows])  # type: ignore[attr-defined]
        for field, new in zip(state, started, strict=True):
            field[rows] = new

    def fingerprint(self) -> str | None:
        """Return text that changes with what the ids stand for, if they stand for names.

        A model warns when it meets another than it was trained with.
        """
        return None

    def offers(self, method: str) -> bool:
        """Tell whether this problem defines an optional method."""
        return getattr(type(self), method) is not getattr(Problem, method)

    def to(self, device: Any) -> Self:
        """Return a copy whose rules run on torch tensors on `device`.

        NumPy attributes are moved. Instances are still made by the original, on the host.
        """
        return with_arrays_on(self, device)

    def observation_space(self) -> spaces.Dict:
        """Build the flat, sorted observation space of one episode."""
        mask = spaces.Box(0, 1, (self.num_actions,), np.bool_)  # type: ignore[arg-type]
        return spaces.Dict(sorted({**self.observation_boxes, "action_mask": mask}.items()))

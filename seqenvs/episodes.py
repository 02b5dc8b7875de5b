"""A batch of episodes under a problem's rules. Ends and invalid actions are handled here, once."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from typing import Any, NoReturn, Self

import numpy as np

from seqenvs.arrays import Array, namespace, rebuild, take, to_device, to_numpy, where
from seqenvs.errors import InvalidActionError
from seqenvs.jit import lean_kernel
from seqenvs.problem import Problem

_FLAG = np.dtype(np.int8)  # NumPy takes a dtype more quickly than a type.


class Episodes(ABC):
    """Independent rows. A finished row freezes, earns 0 and keeps a non-empty mask.

    Attributes:
        problem: The rules, on the same device as the arrays.
        instances: The tasks, which any number of rows may share.
        constants: The observation keys that stay constant, one row an instance.
        state: The problem's state, one row an episode.
        done: bool `[rows]`.
        idle_rows: The numbers of the rows that the latest `step` found finished, or None.
        appraising: Whether a step includes the problem's `appraise` of the rows that it finishes.
    """

    device: Any = None

    def __init__(
        self, problem: Problem[Any, Any], instances: Any, instance: np.ndarray | None = None
    ) -> None:
        """Start one episode on each NumPy instance, or on the rows that `instance` names."""
        if instance is None:
            instance = np.arange(len(instances[0]))
        self.problem, self.appraising = problem, problem.offers("appraise")
        self.idle_rows: np.ndarray | None = None
        self.instances = self._place(instances)
        self.constants = problem.observe_instances(self.instances)
        state = problem.start(self.instances, to_device(instance, self.device))
        # Fields are written in place, so no two may share memory.
        self.state: Any = rebuild(state, map(self._own, state))
        self.done: Array = to_device(np.zeros(len(instance), bool), self.device)

    @staticmethod
    @abstractmethod
    def copy(array: Array) -> Array:
        """Return a contiguous copy."""

    @abstractmethod
    def advance(self, action: Array) -> Array:
        """Apply int64 actions that are known to be allowed, and return float64 rewards."""

    @abstractmethod
    def step(self, action: Array, strict: bool = False) -> tuple[Array, np.ndarray]:
        """Apply any int64 actions; return rewards, and int8 flags of the masked ones.

        A masked action forfeits its episode, or raises if `strict`. An error moves no row.
        """

    @abstractmethod
    def observe(self, fresh: bool = True) -> dict[str, Array]:
        """Return the keys that change. Unless `fresh`, later steps may overwrite them."""

    @abstractmethod
    def _start(self, rows: Array) -> None: ...

    def observes_in_place(self) -> bool:
        """Tell whether the arrays of `observe(fresh=False)` stay up to date by themselves."""
        return False

    def finished_rows(self) -> np.ndarray | None:
        """Return the numbers of the finished rows, or None if there are none."""
        return _rows_of(to_numpy(self.done))

    def restart(self, rows: np.ndarray, instances: Any) -> None:
        """Start these sorted rows on new NumPy instances. Each row must own its instance."""
        instances, index = self._place(instances), to_device(rows, self.device)
        constants = self.problem.observe_instances(instances)
        if len(rows) == len(self.done):
            self.instances, self.constants = instances, constants
        else:
            for field, new in zip(self.instances, instances, strict=True):
                field[index] = new
            for key, new in constants.items():
                self.constants[key][index] = new
        self._start(index)
        self.done[index] = False

    def take(self, rows: Array) -> Self:
        """Gather rows into a new batch that shares the instances, as beams and rollouts need."""
        taken = copy.copy(self)
        taken.state, taken.done = take(self.state, rows), self.done[rows]
        return taken

    def _appraise(self, reward: Array, finished: Array) -> None:
        if finished.any():
            reward[finished] += self.problem.appraise(self.instances, take(self.state, finished))

    def _own(self, field: Array) -> Array:
        return self.copy(field)

    def _place(self, instances: Any) -> Any:
        if self.device is None:
            return instances
        return rebuild(instances, (to_device(field, self.device) for field in instances))

    def _changing(self) -> dict[str, Array]:
        observation = self.problem.observe(self.instances, self.state)
        observation["action_mask"] = self.state.action_mask
        return observation

    def _refuse(self, action: Array, row: int) -> NoReturn:
        chosen, count = int(action[row]), self.problem.num_actions
        place = f" in row {row}" if len(self.done) > 1 else ""
        if not 0 <= chosen < count:
            raise InvalidActionError(
                f"Action {chosen}{place} is out of range. Actions run from 0 to {count - 1}."
            )
        raise InvalidActionError(
            f"Action {chosen}{place} is masked. Choose one where observation['action_mask'] is "
            "true, or pass invalid_action='terminate' to end the episode instead."
        )


def _rows_of(flags: np.ndarray) -> np.ndarray | None:
    return flags.nonzero()[0] if 1 in flags.tobytes() else None


@lean_kernel
def _screen(
    action: np.ndarray, mask: np.ndarray, done: np.ndarray, live: np.ndarray, invalid: np.ndarray
) -> int:
    """Fill `live` and `invalid`. Return how many are invalid, or `~row` of one out of range."""
    count = 0
    for row in range(len(action)):
        if not 0 <= action[row] < mask.shape[1]:
            return ~row
        allowed = mask[row, np.uint64(action[row])]
        live[row] = allowed and not done[row]
        if not (allowed or done[row]):
            invalid[row] = 1
            count += 1
    return count


@lean_kernel
def _keep_one_action(mask: np.ndarray, done: np.ndarray) -> None:
    for row in range(len(done)):
        if done[row] and not mask[row, 0]:
            has_action = np.uint8(0)
            for action in range(mask.shape[1]):  # No early exit, so that it vectorises.
                has_action |= np.uint8(mask[row, action])
            mask[row, 0] = not has_action


class NumpyEpisodes(Episodes):
    """Episodes on NumPy, stepped in place by the problem's kernels."""

    copy: Any = staticmethod(np.ndarray.copy)
    _shared_keys: tuple[str, ...] | None = None

    def advance(self, action: np.ndarray) -> np.ndarray:
        return self._move(action, ~self.done)

    def step(self, action: np.ndarray, strict: bool = False) -> tuple[np.ndarray, np.ndarray]:
        done = self.done
        live, invalid = done.copy(), np.zeros(len(done), _FLAG)
        outcome = _screen(action, self.state.action_mask, done, live, invalid)
        self.idle_rows = idle = _rows_of(done)
        if outcome == 0:
            if idle is not None and len(idle) == len(done):
                return np.zeros(len(done)), invalid
            return self._move(action, live), invalid
        if outcome < 0 or strict:
            self._refuse(action, ~outcome if outcome < 0 else int(invalid.argmax()))
        rows = np.flatnonzero(invalid)
        reward = self._move(action, live)
        reward[rows] = self.problem.forfeit(self.instances, take(self.state, rows))
        self.done[rows] = True
        return reward, invalid

    def observe(self, fresh: bool = True) -> dict[str, np.ndarray]:
        observation = self._changing()
        if fresh:
            if self._shared_keys is None:  # What two calls share is storage, not a fresh result.
                again = self._changing()
                shared = (key for key in again if np.may_share_memory(again[key], observation[key]))
                self._shared_keys = tuple(shared)
            for key in self._shared_keys:
                observation[key] = observation[key].copy()
        return observation

    def observes_in_place(self) -> bool:
        fields = set(map(id, self.state))
        return all(id(value) in fields for value in self._changing().values())

    def _move(self, action: np.ndarray, live: np.ndarray) -> np.ndarray:
        reward = np.zeros(len(action))
        self.problem.step_in_place(self.instances, self.state, action, live, reward, self.done)
        if 1 in self.done.tobytes():  # Several times quicker than NumPy's any().
            _keep_one_action(self.state.action_mask, self.done)
            if self.appraising:
                self._appraise(reward, live & self.done)
        return reward

    def _own(self, field: np.ndarray) -> np.ndarray:
        return field.copy("A")  # A problem may lay a field out by columns for its kernels.

    def _start(self, rows: np.ndarray) -> None:
        self.problem.start_in_place(self.instances, self.state, rows)


class TorchEpisodes(Episodes):
    """Episodes on a torch device, stepped by the array rules.

    Unless they are `appraising`, `advance` never waits for the device, and a `step` of allowed
    actions waits once.
    """

    def __init__(
        self,
        problem: Problem[Any, Any],
        instances: Any,
        instance: np.ndarray | None = None,
        *,
        device: Any,
    ) -> None:
        """Start as `Episodes` does, with a problem that `to(device)` has moved."""
        self.device = device
        super().__init__(problem, instances, instance)
        # Dropping finished rows would need the host. They play an opening move instead, which is
        # thrown away, so that the rules still see legal positions only.
        self._opening = rebuild(self.state, map(self.copy, self.state))

    @staticmethod
    def copy(array: Array) -> Array:
        return array.contiguous().clone()

    def advance(self, action: Array) -> Array:
        xp, idle = namespace(action), self.done
        opening_move = xp.argmax(xp.astype(self._opening.action_mask, xp.uint8), axis=1)
        stepped, reward, done = self.problem.step(
            self.instances,
            self._choose(idle, self._opening, self.state),
            xp.where(idle, opening_move, action),
        )
        state = self._choose(idle, self.state, stepped)
        return self._settle(state, xp.where(idle, 0.0, reward), done & ~idle)

    def step(self, action: Array, strict: bool = False) -> tuple[Array, np.ndarray]:
        inside = action.clamp(0, self.problem.num_actions - 1)
        allowed = self.state.action_mask.gather(1, inside[:, None])[:, 0]
        flags = namespace(action).stack([inside != action, allowed, self.done])
        outside, is_allowed, idle = to_numpy(flags)
        if outside.any():
            self._refuse(action, int(outside.argmax()))
        invalid, self.idle_rows = (~(is_allowed | idle)).astype(_FLAG), _rows_of(idle)
        if not invalid.any():
            if self.idle_rows is None:
                return self._advance_all(action), invalid
            if len(self.idle_rows) == len(idle):
                return to_device(np.zeros(len(idle)), self.device), invalid
            return self.advance(action), invalid
        if strict:
            self._refuse(action, int(invalid.argmax()))
        masked = ~(allowed | self.done)
        self.done = self.done | masked
        reward = self.advance(action)
        reward[masked] = self.problem.forfeit(self.instances, take(self.state, masked))
        return reward, invalid

    def observe(self, fresh: bool = True) -> dict[str, Array]:
        observation = self._changing()
        return (
            {key: self.copy(value) for key, value in observation.items()} if fresh else observation
        )

    def take(self, rows: Array) -> Self:
        taken = super().take(rows)
        taken._opening = take(self._opening, rows)
        return taken

    def _advance_all(self, action: Array) -> Array:
        """Do `advance` where no row is finished, which spares it the choice of rows."""
        stepped, reward, done = self.problem.step(self.instances, self.state, action)
        return self._settle(rebuild(stepped, map(self.copy, stepped)), self.copy(reward), done)

    def _settle(self, state: Any, reward: Array, finished: Array) -> Array:
        self.state, self.done = state, self.done | finished
        state.action_mask[:, 0].logical_or_(self.done & ~state.action_mask.any(1))
        if self.appraising:
            self._appraise(reward, finished)
        return reward

    def _start(self, rows: Array) -> None:
        started = self.problem.start(self.instances, rows)
        for field, opening, new in zip(self.state, self._opening, started, strict=True):
            field[rows] = opening[rows] = new

    @staticmethod
    def _choose(condition: Array, chosen: Any, other: Any) -> Any:
        return rebuild(
            chosen, (where(condition, *pair) for pair in zip(chosen, other, strict=True))
        )

"""The rules of `CSG-v0` and `CSG2D-v0`: write a program whose result matches a target."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from gymnasium.spaces import Box

from seqenvs.arrays import Array, namespace
from seqenvs.checks import one_of, whole_number
from seqenvs.csg import executor, postfix_kernels
from seqenvs.csg.chamfer import BLANK, chamfers
from seqenvs.csg.generators import random_code
from seqenvs.csg.language import MAX_PRIMITIVES, Draft, unpack
from seqenvs.csg.postfix import Postfix
from seqenvs.csg.reading import read_shapes
from seqenvs.errors import InputError
from seqenvs.problem import Problem

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STACK_LEVELS = 2


class Targets(NamedTuple):
    """One shape a row."""

    words: Array  # int64 [batch, words]
    volume: Array  # int64 [batch]
    code: Array  # int32: the program that made it, or zeros. A policy never sees it.


class CSG(Problem[Targets, Draft]):
    """Rebuild a solid from spheres, boxes and cylinders, as in CSGNet (Sharma et al., 2018).

    Args:
        language: `"csgnet"` or `"plad"`.
        max_primitives: The most that a program may have.
        instances: Files, a folder or an array, in place of the results of random programs.
        observation: Grids as `"pooled"` shares, `"dense"` bools, or `"packed"` bytes.
        reward: `"sparse"` pays at the end; `"dense"` pays each change in the top grid's score.
        reward_power: The score is the IoU to this power.

    Attributes:
        language: Turns actions into a program's text.
    """

    languages: tuple[str, ...] = ("csgnet", "plad")

    def __init__(
        self,
        language: str = "csgnet",
        max_primitives: int = 3,
        instances: Any = None,
        observation: str = "pooled",
        reward: str = "sparse",
        reward_power: float = 1.0,
    ) -> None:
        self.language = executor.get_language(one_of("language", language, self.languages))
        self.max_primitives = whole_number("max_primitives", max_primitives, 1, MAX_PRIMITIVES)
        self.observation = one_of("observation", observation, ("pooled", "dense", "packed"))
        self.dense = one_of("reward", reward, ("sparse", "dense")) == "dense"
        if not (isinstance(reward_power, int | float) and 0 < reward_power < math.inf):
            raise InputError(f"reward_power is {reward_power!r}, but must be a number above 0.")
        self.reward_power, self.num_actions = reward_power, len(self.language.tokens)
        self.horizon, *self._widths = self.language.sizes(self.max_primitives)
        if instances is not None:
            self.shapes = read_shapes(instances, self.language)
            self.num_instances = len(self.shapes.words)
        shape = self.language.shape
        high, shape, dtype = {
            "pooled": (1, executor.pooled_shape(self.language), np.float32),
            "dense": (1, shape, np.bool_),
            "packed": (255, (*shape[:-1], shape[-1] // 8), np.uint8),
        }[self.observation]
        self.observation_boxes = {
            "target": Box(0, high, shape, dtype),
            "stack": Box(0, high, (STACK_LEVELS, *shape), dtype),
            "program": Box(-1, self.num_actions - 1, (self.horizon,), np.int32),
            "depth": Box(0, self.max_primitives, (1,), np.int32),
            "budget": Box(0, self.max_primitives, (1,), np.int32),
        }
        for key, width, high in zip(("operators", "primitive"), self._widths, (6, 31), strict=True):
            if width:
                self.observation_boxes[key] = Box(0, high, (width,), np.int32)

    def targets(self, words: np.ndarray) -> Targets:
        """Make instances of packed shapes, whose programs are unknown."""
        code = np.zeros((len(words), 2 * self.max_primitives - 1), np.int32)
        return Targets(words, executor.volumes(words), code)

    def results(self, code: np.ndarray) -> Targets:
        """Make instances of what programs fill."""
        words = executor.top_words(self.language, code)[:, 0]
        return Targets(words, executor.volumes(words), code)

    def generate(self, keys: np.ndarray) -> Targets:
        return self.results(random_code(self.language, keys, self.max_primitives))

    def select(self, indices: np.ndarray, keys: np.ndarray) -> Targets:
        return self.targets(self.shapes.words[indices])

    def demonstrate(self, keys: np.ndarray) -> tuple[Targets, np.ndarray]:
        targets, actions = self.generate(keys), np.full((len(keys), self.horizon), -1)
        for row, code in zip(actions, targets.code, strict=True):
            written = self.language.actions(code)
            row[: len(written)] = written
        return targets, actions

    def hindsight(self, actions: np.ndarray) -> Targets:
        codes = [self.language.parse(self.language.spell(row)) for row in actions]
        return self.results(executor.padded(codes, 2 * self.max_primitives - 1))

    def start(self, instances: Targets, instance: Array) -> Draft:
        xp, zeros = namespace(instance), 0 * instance

        def table(columns: int, value: int = 0) -> Array:
            return xp.full((len(instance), columns), value, dtype=xp.int32, device=instance.device)

        draft = Draft(
            instance=instance,
            action_mask=None,
            tokens=table(self.horizon, -1),
            length=zeros,
            code=table(2 * self.max_primitives - 1),
            depth=zeros,
            budget=zeros + (self.max_primitives - 1),
            operators=table(self._widths[0]),
            primitive=table(self._widths[1]),
            paid=xp.astype(zeros, xp.float64),
        )
        return draft._replace(action_mask=self.language.allowed(draft))

    def step(self, instances: Targets, state: Draft, action: Array) -> tuple[Draft, Array, Array]:
        xp = namespace(action)
        draft, done = self.language.read(state, action)
        here = xp.arange(self.horizon, device=action.device) == state.length[:, None]
        due = draft.code if self.dense else draft.code * done[:, None]  # No code runs for nothing.
        draft = draft._replace(
            tokens=xp.where(here, xp.astype(action, xp.int32)[:, None], state.tokens),
            length=state.length + 1,
            paid=self.score(instances, state.instance, due),
        )
        return (
            draft._replace(action_mask=self.language.allowed(draft)),
            draft.paid - state.paid,
            done,
        )

    def step_in_place(
        self,
        instances: Targets,
        state: Draft,
        action: np.ndarray,
        live: np.ndarray,
        reward: np.ndarray,
        done: np.ndarray,
    ) -> None:
        language = self.language
        if not isinstance(language, Postfix):
            return super().step_in_place(instances, state, action, live, reward, done)
        text = state.action_mask, state.tokens, state.length
        stack = state.code, state.depth, state.budget
        postfix_kernels.read(
            language.instructions, language.masks, *text, *stack, action, live, done
        )
        due = (live if self.dense else live & done).nonzero()[0]
        if len(due):
            paid = self.score(instances, state.instance[due], state.code[due])
            reward[due], state.paid[due] = paid - state.paid[due], paid
        return None

    def score(self, targets: Targets, instance: Array, code: Array) -> Array:
        """Return the float64 worth of each row's top grid, from 0 to 1; 0 for no code."""
        ious = executor.ious(self.language, code, targets.words, targets.volume, instance)
        return ious**self.reward_power

    def forfeit(self, instances: Targets, state: Draft) -> Array:
        return 0.0 - state.paid

    def observe_instances(self, instances: Targets) -> dict[str, Array]:
        return {"target": self._shown(instances.words)}

    def observe(self, instances: Targets, state: Draft) -> dict[str, Array]:
        xp = namespace(state.code)
        if self.observation == "pooled":
            stack = executor.top_pooled(self.language, state.code, STACK_LEVELS)
        else:
            stack = self._shown(executor.top_words(self.language, state.code, STACK_LEVELS))
        observation = {"stack": stack, "program": state.tokens}
        for key in ("depth", "budget"):
            observation[key] = xp.astype(getattr(state, key), xp.int32)[:, None]
        if self._widths[0]:
            observation |= {"operators": state.operators, "primitive": state.primitive}
        return observation

    def _shown(self, words: Array) -> Array:
        xp, shape = namespace(words), self.language.shape
        if self.observation == "pooled":
            return executor.pooled(self.language, words)
        if self.observation == "dense":
            return unpack(words, shape)
        rows = xp.reshape(words, (*words.shape[:-1], *shape[:-1], 1)).view(xp.uint8)
        return rows[..., : shape[-1] // 8] + 0

    def to(self, device: Any) -> Self:
        moved = super().to(device)
        moved.language = self.language.to(device)
        return moved

    def draw(self, axes: Axes, instances: Targets, state: Draft) -> None:
        from seqenvs.csg.drawing import draw_program

        result = executor.top_words(self.language, state.code)[0, 0]
        target, result = unpack(np.stack([instances.words[0], result]), self.language.shape)
        draw_program(axes, target, result, self.language.spell(state.tokens[0]))


class CSG2D(CSG):
    """Rebuild a silhouette from circles, squares and triangles.

    Args:
        language: `"csgnet2d"`.
        max_primitives: The most that a program may have.
        metric: `"iou"`, or `"chamfer"` for 1 - distance / 16.
        **keywords: The others of `CSG`.
    """

    languages = ("csgnet2d",)

    def __init__(
        self,
        language: str = "csgnet2d",
        max_primitives: int = 7,
        metric: str = "iou",
        **keywords: Any,
    ) -> None:
        super().__init__(language, max_primitives, **keywords)
        self.metric = one_of("metric", metric, ("iou", "chamfer"))

    def score(self, targets: Targets, instance: Array, code: Array) -> Array:
        if self.metric == "iou":
            return super().score(targets, instance, code)
        parts = executor.top_words(self.language, code)[:, 0], targets.words, instance
        measure: Any = chamfers
        if not isinstance(code, np.ndarray):
            from seqenvs.csg import chamfer_tensors

            measure = chamfer_tensors.chamfers
        return (1 - measure(*parts) / BLANK).clip(min=0) ** self.reward_power


def problem_for(language: str, **keywords: Any) -> CSG:
    """Build whichever of the two problems has this language."""
    is_flat = len(executor.get_language(language).shape) == 2
    return (CSG2D if is_flat else CSG)(language, **keywords)

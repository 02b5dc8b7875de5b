"""What the three CSG languages share.

Whatever its text, a program runs as **code**: int32 instructions in postfix order, padded with 0.
A grid is **words**: one int64 for each row along its last axis, with cell k in bit k.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from seqenvs.arrays import Array, namespace, with_arrays_on
from seqenvs.errors import InputError

UNION, INTERSECTION, DIFFERENCE, FIRST_PRIMITIVE = 1, 2, 3, 4
MAX_PRIMITIVES = 64
"""In an episode or a search."""
MAX_TEXT_PRIMITIVES = 1000


class Primitive(NamedTuple):
    """A kind, as its language spells it, and its numbers."""

    kind: str
    numbers: tuple[int, ...]


class Draft(NamedTuple):
    """A program under way. It holds no grid: running the code again is quicker than storing one."""

    instance: Array
    action_mask: Array
    tokens: Array  # int32 [rows, horizon], then -1
    length: Array  # int64 [rows]
    code: Array  # int32 [rows, 2 * max_primitives - 1]
    depth: Array  # int64 [rows], of the stack that the code leaves
    budget: Array  # int64 [rows], how many more primitives the program may take on
    operators: Array  # int32; in a prefix language, those still open, innermost first
    primitive: Array  # int32; in a prefix language, the kind and numbers so far of the next one
    paid: Array  # float64 [rows]


class Language(ABC):
    """Tokens, grammar and primitives.

    Attributes:
        name: As the keyword `language` takes it.
        shape: Of a grid.
        pool: The side of the block of cells that a pooled observation averages.
        tokens: The text of each action.
        places: For each primitive of a finite vocabulary, int64: where its words begin in `stamps`
            and in the grid, how many there are, and how far they shift left. Empty otherwise.
        stamps: The int64 words of those primitives' shapes.
    """

    name: str
    shape: tuple[int, ...]
    pool: int
    tokens: tuple[str, ...]
    places: Array
    stamps: Array

    @property
    def words(self) -> int:
        """How many words a grid has."""
        return math.prod(self.shape[:-1])

    @abstractmethod
    def parse(self, text: str) -> np.ndarray:
        """Return a program's code, or raise an `InputError` that points at the token."""

    @abstractmethod
    def actions(self, code: np.ndarray) -> list[int]:
        """Return the episode that writes this whole program."""

    @abstractmethod
    def spell(self, actions: Any) -> str:
        """Return the text of some actions. Negative ones are padding."""

    @abstractmethod
    def primitive(self, instruction: int) -> Primitive:
        """Describe an instruction from `FIRST_PRIMITIVE` on."""

    @abstractmethod
    def render(self, instructions: Array) -> Array:
        """Return the words of int64 `[rows]` primitives, in array code."""

    @abstractmethod
    def sizes(self, max_primitives: int) -> tuple[int, int, int]:
        """Return the horizon, and the columns of a draft's `operators` and `primitive`."""

    @abstractmethod
    def allowed(self, draft: Draft) -> Array:
        """Return the action mask, whatever the draft's own holds."""

    @abstractmethod
    def read(self, draft: Draft, action: Array) -> tuple[Draft, Array]:
        """Update `code` to `primitive` by an allowed action, and tell which programs are whole."""

    def text(self, code: np.ndarray) -> str:
        """Return the text of a whole program."""
        return self.spell(self.actions(code))

    def to(self, device: Any) -> Self:
        """Return a copy whose array code takes tensors on `device`."""
        return with_arrays_on(self, device)

    def refuse(self, text: str, at: int, cause: str) -> NoReturn:
        """Raise an error that points at a character of a program."""
        start = max(0, at - 30)
        shown = "".join(" " if letter.isspace() else letter for letter in text[start : at + 30])
        pointer = " " * (at - start) + "^"
        raise InputError(
            f"Bad {self.name} program at character {at + 1}: {cause}\n{shown}\n{pointer}"
        )

    def require_short(self, text: str, at: int, instructions: int) -> None:
        """Refuse a text that has given more instructions than the limit allows."""
        if instructions >= 2 * MAX_TEXT_PRIMITIVES:
            self.refuse(text, at, f"the limit is {MAX_TEXT_PRIMITIVES:,} primitives. Split it.")


def emit(code: Array, instruction: Array, where: Array) -> Array:
    """Append each row's instruction, where the bool `[rows]` holds."""
    xp = namespace(code)
    end = xp.arange(code.shape[1], device=code.device) == xp.sum(code > 0, axis=1, keepdims=True)
    return xp.where(end & where[:, None], xp.astype(instruction, xp.int32)[:, None], code)


def pack(grids: np.ndarray, dim: int) -> np.ndarray:
    """Turn bool grids of `dim` axes into int64 words `[..., words]`."""
    rows = np.zeros((*grids.shape[:-1], 8), np.uint8)
    rows[..., : grids.shape[-1] // 8] = np.packbits(grids, axis=-1, bitorder="little")
    return rows.view("<i8").reshape(*grids.shape[:-dim], -1)


def unpack(words: Array, shape: tuple[int, ...]) -> Array:
    """Turn words `[..., words]` into bool grids `[..., *shape]`."""
    if isinstance(words, np.ndarray):
        rows = np.ascontiguousarray(words)[..., None].view(np.uint8)[..., : shape[-1] // 8]
        cells = np.unpackbits(rows, axis=-1, bitorder="little").view(np.bool_)
    else:
        cells = words[..., None] >> namespace(words).arange(shape[-1], device=words.device) & 1 == 1
    return cells.reshape(*words.shape[:-1], *shape)

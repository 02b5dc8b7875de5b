"""Run programs: by the kernels on NumPy, and by their array twin on torch."""

import math
import re
from functools import cache

import numpy as np

from seqenvs.arrays import Array, namespace
from seqenvs.checks import one_of
from seqenvs.csg import kernels, vocabularies
from seqenvs.csg.language import FIRST_PRIMITIVE, INTERSECTION, UNION, Language, unpack
from seqenvs.csg.postfix import Postfix
from seqenvs.csg.prefix import Prefix
from seqenvs.errors import InputError

_LANGUAGES = {
    "csgnet": lambda: Postfix("csgnet", 3, 4, vocabularies.solids()),
    "csgnet2d": lambda: Postfix("csgnet2d", 2, 2, vocabularies.figures()),
    "plad": Prefix,
}


@cache
def get_language(name: str) -> Language:
    """Return `"csgnet"`, `"csgnet2d"` or `"plad"`."""
    return _LANGUAGES[one_of("language", name, _LANGUAGES)]()


def language_of(text: str, name: str | None) -> Language:
    """Return the language of this name, or with none the one whose words the program has."""
    if not isinstance(text, str):
        raise InputError(f"A program is text, not {type(text).__name__}.")
    if name is None:
        name = "csgnet" if re.match(r"\s*(sp|cu|cy)\s*\(", text) else "csgnet2d"
        name = name if "(" in text else "plad"
    return get_language(name)


def execute(text: str, language: str | None = None) -> np.ndarray:
    """Return the bool grid that a program fills: `[x, y, z]`, or in 2D `[row, column]`.

    Args:
        text: The program.
        language: `"csgnet"`, `"csgnet2d"` or `"plad"`. By default, its words tell.

    Raises:
        InputError: The program is malformed. The message points at the token.
    """
    rules = language_of(text, language)
    return unpack(top_words(rules, rules.parse(text)[None])[0, 0], rules.shape)


def padded(codes: list[np.ndarray], columns: int = 0) -> np.ndarray:
    """Stack programs of any lengths into rows of at least so many columns."""
    rows = np.zeros((len(codes), max(columns, *map(len, codes))), np.int32)
    for row, code in zip(rows, codes, strict=True):
        row[: len(code)] = code
    return rows


def top_words(language: Language, code: Array, levels: int = 1) -> Array:
    """Return the top grids of each row's stack, the top first: int64 `[rows, levels, words]`."""
    if isinstance(code, np.ndarray):
        return kernels.grids(code, language.places, language.stamps, language.words, levels)
    xp, device = namespace(code), code.device
    # The lowest `levels` places stay empty, and the highest takes what idle rows write.
    places = levels + code.shape[1] // 2 + 2
    stack = xp.zeros((len(code), places, language.words), dtype=xp.int64, device=device)
    rows = xp.arange(len(code), device=device)
    top = xp.full_like(rows, levels - 1)
    for column in range(code.shape[1]):
        instruction = xp.astype(code[:, column], xp.int64)
        is_primitive, kind = instruction >= FIRST_PRIMITIVE, instruction[:, None]
        under, over = stack[rows, top - 1], stack[rows, top]
        joined = xp.where(
            kind == UNION, under | over, under & xp.where(kind == INTERSECTION, over, ~over)
        )
        drawn = language.render(xp.clip(instruction, min=FIRST_PRIMITIVE))
        top = top + xp.where(is_primitive, 1, -1 * (instruction > 0))
        stack[rows, xp.where(instruction > 0, top, places - 1)] = xp.where(
            is_primitive[:, None], drawn, joined
        )
    return stack[rows[:, None], top[:, None] - xp.arange(levels, device=device)]


def volumes(words: Array) -> Array:
    """Count the cells of each grid, over the last axis."""
    if isinstance(words, np.ndarray):
        return np.bitwise_count(words.view(np.uint64)).sum(axis=-1, dtype=np.int64)
    for shift, evens in ((1, 0x5555555555555555), (2, 0x3333333333333333), (4, 0x0F0F0F0F0F0F0F0F)):
        words = (words & evens) + (words >> shift & evens)
    return words.contiguous().view(namespace(words).uint8).sum(-1)


def ious(language: Language, code: Array, targets: Array, sizes: Array, index: Array) -> Array:
    """Return the float64 IoU of each row's top grid with `targets[index]`, of `volumes` `sizes`."""
    if isinstance(code, np.ndarray):
        return kernels.ious(code, language.places, language.stamps, targets, sizes, index)
    xp, words = namespace(code), top_words(language, code)[:, 0]
    shared = volumes(words & targets[index])
    return xp.astype(shared, xp.float64) / xp.clip(volumes(words) + sizes[index] - shared, min=1)


def pooled_shape(language: Language) -> tuple[int, ...]:
    """Return the shape of a pooled grid."""
    return tuple(side // language.pool for side in language.shape)


def pooled(language: Language, words: Array) -> Array:
    """Return the filled share of each block of cells: float32 `[..., *pooled_shape]`."""
    shape, leading = pooled_shape(language), words.shape[:-1]
    if isinstance(words, np.ndarray):
        out = np.zeros((math.prod(leading), math.prod(shape)), np.float32)
        flat = np.ascontiguousarray(words).reshape(len(out), language.words)
        kernels.pooled_words(flat, language.shape[0], len(shape), language.pool, out)
        return out.reshape(*leading, *shape)
    blocks = [size for side in shape for size in (side, language.pool)]
    cells = unpack(words, language.shape).reshape(*leading, *blocks)
    return cells.sum(tuple(range(-1, -len(blocks), -2))) / language.pool ** len(shape)


def top_pooled(language: Language, code: Array, levels: int) -> Array:
    """Do `top_words`, then `pooled`."""
    if not isinstance(code, np.ndarray):
        return pooled(language, top_words(language, code, levels))
    shape = pooled_shape(language)
    out = np.empty((len(code), levels, math.prod(shape)), np.float32)
    sizes = language.shape[0], len(shape), language.pool
    kernels.pooled_grids(code, language.places, language.stamps, *sizes, out)
    return out.reshape(len(code), levels, *shape)

"""The rules of `TokenGen-v0`: emit tokens until the end token or the limit, and get scored."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from gymnasium.spaces import Box

from seqenvs.arrays import Array, namespace, take
from seqenvs.checks import whole_number
from seqenvs.errors import InputError
from seqenvs.problem import Problem, digest
from seqenvs.text import generators, kernels, pretrained
from seqenvs.text.discriminator import FrozenDiscriminator
from seqenvs.text.prompts import Prompts, PromptSource, read_prompts
from seqenvs.text.scorers import DEFAULT, CheckedScorer, Scorer, find_scorer
from seqenvs.text.vocabulary import END, Sequences, Vocabulary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_LENGTH = 4096

_DEFAULT_LENGTH = 20


class Draft(NamedTuple):
    """A sequence under way."""

    instance: Array
    action_mask: Array
    tokens: Array  # int32 [rows, max_length]: the actions so far, any end token included, then -1
    length: Array  # int32 [rows, 1]: how many


class TokenGen(Problem[Prompts, Draft]):
    """Write a sequence of tokens that a scorer rates highly.

    Args:
        scorer: "discriminator", a text run's folder, "hf:MODEL", or a function of int32 tokens
            `[rows, width]` and their lengths that returns a number a row. Its attribute `minimum`,
            or else 0, is what a masked action earns.
        vocabulary: A `Vocabulary`, its tokens or their number, a text run's folder, or "hf:MODEL".
            By default, the scorer's own, or else that of the built-in corpus.
        max_length: The most tokens to emit, the end token included. By default the scorer's, or 20.
        prompts: Texts or lists of ids to continue, or a file with one text a line.

    Attributes:
        vocabulary: Turns actions into text.
    """

    def __init__(
        self,
        scorer: Scorer | str | PathLike[str] = DEFAULT,
        vocabulary: Vocabulary | Sequence[str] | int | str | None = None,
        max_length: int | None = None,
        prompts: PromptSource | None = None,
    ) -> None:
        asked = _vocabulary(vocabulary)
        found = find_scorer(scorer, asked)
        own = getattr(found, "vocabulary", None)
        own = own if isinstance(own, Vocabulary) else None
        if asked is not None and own is not None and asked.tokens != own.tokens:
            raise InputError(
                f"The scorer knows only its own {len(own):,} tokens, not this vocabulary. Leave "
                "vocabulary out, or pass a scorer for it."
            )
        self.vocabulary = asked or own or generators.vocabulary()
        if max_length is None:
            is_ours = isinstance(found, FrozenDiscriminator)
            max_length = found.max_length if is_ours else _DEFAULT_LENGTH  # type: ignore[attr-defined]
        self.horizon = self.max_length = whole_number("max_length", max_length, 1, MAX_LENGTH)
        self.num_actions, self.end = len(self.vocabulary), self.vocabulary.end
        # What is allowed at the first step, and afterwards.
        self.masks = np.ones((2, self.num_actions), bool)
        if self.end is not None:
            self.masks[0, self.end] = False
        if self.vocabulary.unknown is not None:
            self.masks[:, self.vocabulary.unknown] = False
        self.scorer = CheckedScorer(found, can_forfeit=not self.masks.all())
        self.prompts = None if prompts is None else read_prompts(prompts, self.vocabulary)
        if self.prompts is not None:
            self.num_instances = len(self.prompts.tokens)
        last, width = self.num_actions - 1, self.prompts.tokens.shape[1] if self.prompts else 1
        self.observation_boxes = {
            "length": Box(0, self.max_length, (1,), np.int32),
            "prompt": Box(-1, last, (width,), np.int32),
            "tokens": Box(-1, last, (self.max_length,), np.int32),
        }

    def with_scorer(self, scorer: Scorer) -> Self:
        """Return the same rules under another scorer."""
        swapped = copy.copy(self)
        swapped.scorer = CheckedScorer(scorer, can_forfeit=not self.masks.all())
        return swapped

    def fingerprint(self) -> str:
        return digest(map(str, self.vocabulary.tokens))

    def to(self, device: Any) -> Self:
        moved = super().to(device)
        moved.scorer = self.scorer.to(device)
        return moved

    def generate(self, keys: np.ndarray) -> Prompts:
        return Prompts(np.full((len(keys), 1), -1, np.int32))

    def select(self, indices: np.ndarray, keys: np.ndarray) -> Prompts:
        assert self.prompts is not None
        return take(self.prompts, indices)

    def start(self, instances: Prompts, instance: Array) -> Draft:
        xp, rows, device = namespace(instance), len(instance), instance.device
        return Draft(
            instance=instance,
            action_mask=self.masks[xp.zeros_like(instance)],
            tokens=xp.full((rows, self.max_length), -1, dtype=xp.int32, device=device),
            length=xp.zeros((rows, 1), dtype=xp.int32, device=device),
        )

    def step(self, instances: Prompts, state: Draft, action: Array) -> tuple[Draft, Array, Array]:
        xp = namespace(action)
        is_next = xp.arange(self.max_length, device=action.device) == state.length
        tokens = xp.where(is_next, xp.astype(action, xp.int32)[:, None], state.tokens)
        stepped = Draft(state.instance, self.masks[xp.ones_like(action)], tokens, state.length + 1)
        done = (stepped.length[:, 0] == self.max_length) | (action == self._end_or_none)
        return stepped, xp.zeros_like(action, dtype=xp.float64), done

    def step_in_place(
        self,
        instances: Prompts,
        state: Draft,
        action: np.ndarray,
        live: np.ndarray,
        reward: np.ndarray,
        done: np.ndarray,
    ) -> None:
        kernels.emit(*state[1:], action, live, done, self._end_or_none)

    def start_in_place(self, instances: Prompts, state: Draft, rows: np.ndarray) -> None:
        state.action_mask[rows], state.tokens[rows], state.length[rows] = self.masks[0], -1, 0

    def appraise(self, instances: Prompts, state: Draft) -> Array:
        return self.scorer(*self.sequences(state.tokens, instances.tokens[state.instance]))

    def sequences(self, actions: Array, prompts: Array | None = None) -> Sequences:
        """Return what the scorer sees of episodes' actions, which are -1 after an episode's end.

        That is any prompt and then the tokens, without the end token.
        """
        xp = namespace(actions)
        is_text = (actions >= 0) & (actions != self._end_or_none)
        tokens = xp.astype(xp.where(is_text, actions, 0), xp.int32)
        lengths = xp.astype(xp.sum(is_text, axis=1), xp.int64)
        if prompts is None or self.prompts is None:
            return Sequences(tokens, lengths)
        joined = xp.concat([xp.clip(prompts, min=0), tokens], axis=1)
        skipped, width = xp.sum(prompts < 0, axis=1), joined.shape[1]
        # Turning each row carries its prompt's padding round to the end.
        places = (xp.arange(width, device=actions.device) + skipped[:, None]) % width
        rows = xp.arange(len(joined), device=actions.device)[:, None]
        return Sequences(joined[rows, places], lengths + prompts.shape[1] - skipped)

    def forfeit(self, instances: Prompts, state: Draft) -> Array:
        xp = namespace(state.instance)
        return xp.full_like(state.instance, self.scorer.minimum, dtype=xp.float64)

    def observe_instances(self, instances: Prompts) -> dict[str, Array]:
        return {"prompt": instances.tokens}

    def observe(self, instances: Prompts, state: Draft) -> dict[str, Array]:
        return {"length": state.length, "tokens": state.tokens}

    def draw(self, axes: Axes, instances: Prompts, state: Draft) -> None:
        from seqenvs.text.drawing import draw_tokens

        prompt, emitted = (
            [id for id in row[0] if id >= 0] for row in (instances.tokens, state.tokens)
        )
        is_over = len(emitted) == self.max_length or emitted[-1:] == [self.end]
        title = f"{len(emitted)} of at most {self.max_length} tokens"
        if is_over:
            title = f"Score {self.appraise(instances, state)[0]:.3g}, after {title}"
        given, own = (
            [END if id == self.end else self.vocabulary.decode([id]) for id in ids]
            for ids in (prompt, emitted)
        )
        draw_tokens(axes, given, own, self.max_length - len(emitted), is_over, title)

    @property
    def _end_or_none(self) -> int:
        return -1 if self.end is None else self.end


def _vocabulary(source: Vocabulary | Sequence[str] | int | str | None) -> Vocabulary | None:
    if source is None or isinstance(source, Vocabulary):
        return source
    if isinstance(source, str | PathLike) and os.path.isdir(source):
        return Vocabulary.of_run(source)
    if not isinstance(source, str):
        return Vocabulary(source)
    if source.startswith(pretrained.PREFIX):
        return pretrained.PretrainedVocabulary(source.removeprefix(pretrained.PREFIX))
    raise InputError(
        f"vocabulary is {source!r}, but must be a list of tokens, their number, or "
        f"'{pretrained.PREFIX}MODEL'. For characters, pass Vocabulary({source!r}, separator='')."
    )

"""Sampled text from any policy for `TokenGen-v0`."""

from typing import Any

import numpy as np

from seqenvs.seeding import listed_instances
from seqenvs.text import TokenGen

from .. import search
from ..algorithms import MaskedDQN
from ..modules import seeded

_LOGITS = 2**22
_NEARLY_GREEDY = 0.01


def constant(tokens: Any, lengths: Any) -> Any:
    """A scorer that says nothing."""
    return 0.5 + 0 * lengths


def write(
    model: Any, like: TokenGen, count: int, prompt: list[int], temperature: float, seed: int
) -> list[str]:
    """Return `count` texts that begin with the prompt, in the vocabulary and length of `like`."""
    problem = TokenGen(constant, like.vocabulary, like.max_length, [prompt])
    instance, texts = listed_instances(problem, np.zeros(1)), list[str]()
    if isinstance(model, MaskedDQN):  # Its logits are values, of which only the best is learnt.
        temperature *= _NEARLY_GREEDY
    with seeded(seed, model.device):
        while len(texts) < count:
            size = min(count - len(texts), max(1, _LOGITS // max(problem.num_actions, 4096)))
            actions = search.sample(model, problem, instance, size, temperature).actions[0]
            texts += problem.vocabulary.texts(
                *problem.sequences(actions, instance.tokens.repeat(size, 0))
            )
    return texts

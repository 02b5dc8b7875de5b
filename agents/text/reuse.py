"""Run a model's frozen blocks once, while it samples, and spare every later pass their cost."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import torch
from torch import Tensor, nn


class FrozenOutputs:
    """What the last frozen block gave for one batch of tokens. Copies of a network share it."""

    def __init__(self) -> None:
        self.tokens: Tensor | None = None
        self.parts: list[Tensor] = []
        self._extras: tuple[Any, ...] | None = None  # Some blocks return a tuple.

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @contextmanager
    def recording(self, blocks: Sequence[nn.Module]) -> Iterator[None]:
        """Collect the output of each call in `parts`. The caller then sets `tokens`."""
        self.tokens, self.parts = None, []
        hooks = [block.register_forward_hook(self._record) for block in blocks[-1:]]
        try:
            yield
        finally:
            for hook in hooks:
                hook.remove()

    @contextmanager
    def replaying(self, blocks: Sequence[nn.Module], tokens: Tensor) -> Iterator[None]:
        """Have the blocks return what was recorded, if it was for these tokens."""
        if not self.parts or self.tokens is None or not torch.equal(self.tokens, tokens):
            yield
            return
        rows = len(tokens)  # A prompt was read once for all its rollouts.
        hidden = torch.cat([part.repeat_interleave(rows // len(part), 0) for part in self.parts], 1)
        output = hidden if self._extras is None else (hidden, *self._extras)
        for block in blocks:
            block.__dict__["forward"] = lambda *_, **__: output
        try:
            yield
        finally:
            for block in blocks:
                del block.__dict__["forward"]

    def _record(self, _block: nn.Module, _inputs: Any, output: Any) -> None:
        is_tuple = isinstance(output, tuple)
        self._extras = (None,) * (len(output) - 1) if is_tuple else None
        self.parts.append(output[0] if is_tuple else output)

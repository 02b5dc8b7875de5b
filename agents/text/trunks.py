"""The two ways to read a sequence of embedded tokens: an LSTM, and a small transformer.

Both take `inputs` `[rows, steps, size]`, the memory of what came before or None, optionally
`present` (bool `[rows, steps]`, false on padding to skip), and a rate of dropout. They return a
hidden state for each step, and a new memory: a tuple of tensors that is forked by indexing rows.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from seqenvs.errors import InputError

from ..lanes import LANES
from . import kernels

Memory = tuple[Tensor, ...]

_HEAD_WIDTH = 32


def drop(signal: Tensor, rate: float) -> Tensor:
    """Dropout. On a CPU, uniform numbers are several times quicker than torch's Bernoulli draws."""
    return signal * ((torch.rand_like(signal) >= rate) / (1 - rate)) if rate else signal


class Recurrent(nn.Module):
    """An LSTM. Its memory is each layer's hidden state and cell."""

    def __init__(self, size: int, width: int, layers: int) -> None:
        super().__init__()
        self.width = width
        self.layers = nn.ModuleList(
            nn.LSTM(width if layer else size, width, batch_first=True) for layer in range(layers)
        )

    def forward(
        self, inputs: Tensor, memory: Memory | None, present: Tensor | None, dropout: float
    ) -> tuple[Tensor, Memory]:
        if memory is None:
            memory = (inputs.new_zeros(len(inputs), self.width),) * (2 * len(self.layers))
        remembered: Memory = ()
        for layer, lstm in enumerate(self.layers):
            inputs = drop(inputs, dropout) if layer else inputs
            inputs, state = _run(lstm, inputs, memory[2 * layer : 2 * layer + 2], present)
            remembered += state
        return inputs, remembered


def _run(lstm: Any, inputs: Tensor, state: Memory, present: Tensor | None) -> tuple[Tensor, Memory]:
    if present is None and inputs.shape[1] > 1:
        outputs, (hidden, cell) = lstm(inputs, (state[0][None], state[1][None]))
        return outputs, (hidden[0], cell[0])
    steps = []
    for step, signal in enumerate(inputs.unbind(1)):
        new = _cell(signal, state, lstm.all_weights[0])
        if present is not None:
            keeps = ~present[:, step, None]
            new = (torch.where(keeps, state[0], new[0]), torch.where(keeps, state[1], new[1]))
        state = new
        steps.append(state[0])
    return torch.stack(steps, 1) if len(steps) > 1 else steps[0][:, None], state


def _cell(signal: Tensor, state: Memory, weights: list[Tensor]) -> Memory:
    is_plain = signal.device.type != "cpu" or signal.dtype != torch.float32
    if is_plain or torch.is_grad_enabled() or state[0].shape[1] % LANES:
        return torch.lstm_cell(signal, state, *weights)
    gates = torch.addmm(weights[2] + weights[3], signal, weights[0].T).addmm_(
        state[0], weights[1].T
    )
    hidden, cell = (signal.new_empty(state[0].shape) for _ in range(2))
    kernels.lstm_step(
        *(part.detach().contiguous().numpy() for part in (gates, state[1], hidden, cell))
    )
    return hidden, cell


class Transformer(nn.Module):
    """Causal attention with sinusoidal positions. Its memory is the keys and values so far."""

    def __init__(self, size: int, width: int, layers: int) -> None:
        super().__init__()
        heads = max(1, width // _HEAD_WIDTH)
        if width % (2 * heads):
            raise InputError(
                f"width is {width}. For a transformer, use a multiple of {_HEAD_WIDTH}."
            )
        self.enter = nn.Sequential(nn.Linear(size, width), nn.LayerNorm(width))
        self.blocks = nn.ModuleList(_Block(width, heads) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(
        self, inputs: Tensor, memory: Memory | None, present: Tensor | None, dropout: float
    ) -> tuple[Tensor, Memory]:
        steps, device = inputs.shape[1], inputs.device
        if present is None:
            present = torch.ones(inputs.shape[:2], dtype=torch.bool, device=device)
        if memory is not None:
            present = torch.cat([memory[0], present], dim=1)
        signal = self.enter(inputs)
        rates = 1000 ** -torch.linspace(0, 1, signal.shape[-1] // 2, device=device)
        angles = present.cumsum(1)[:, -steps:, None] * rates
        signal = signal + torch.cat([angles.sin(), angles.cos()], dim=-1)
        places = torch.arange(present.shape[1], device=device)
        own = places[-steps:, None]
        # Padding sees itself, so that no row of the softmax is empty.
        visible = (((places <= own) & present[:, None]) | (places == own))[:, None]
        remembered = [present]
        for layer, block in enumerate(self.blocks, 1):
            signal, seen = block(signal, memory and memory[layer], visible, dropout)
            remembered.append(seen)
        return self.norm(signal), tuple(remembered)


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.ask = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.think = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(
        self, signal: Tensor, earlier: Tensor | None, visible: Tensor, dropout: float
    ) -> tuple[Tensor, Tensor]:
        parts = self.ask(signal).unflatten(-1, (3, self.heads, -1)).permute(0, 2, 3, 1, 4)
        seen = parts[:, 1:] if earlier is None else torch.cat([earlier, parts[:, 1:]], dim=3)
        heard = functional.scaled_dot_product_attention(
            parts[:, 0], seen[:, 0], seen[:, 1], visible
        )
        signal = signal + drop(self.mix(heard.transpose(1, 2).flatten(2)), dropout)
        return signal + drop(self.think(signal), dropout), seen


TRUNKS = {"lstm": Recurrent, "transformer": Transformer}

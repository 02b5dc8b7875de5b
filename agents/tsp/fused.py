"""Whole tours and their gradient from the numba kernels, as one autograd operation."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from seqenvs.problem import Problem
from seqenvs.tsp import TSP, MatrixTSP

from ..lanes import LANES
from ..rollout import Decoding, Played
from ..threads import in_parallel
from . import kernels
from .decoder import Tables

_MOST_CITIES = 256  # The kernels' work grows faster with n than that of `decoder.point`.
_SMALLEST_SHARED_JOB = 100_000  # In cities scored; below it, starting a thread costs more.


def suits(tables: Tables, problem: Problem[Any, Any], decoding: Decoding) -> bool:
    """Tell whether the kernels apply. A subclass of our problems may mask otherwise, so is out."""
    return (
        type(problem) in (TSP, MatrixTSP)
        and problem.num_actions <= _MOST_CITIES
        and (tables.cities.device.type, tables.cities.dtype) == ("cpu", torch.float32)
        and decoding.temperature == 1
    )


def play(tables: Tables, decoding: Decoding, starts: Tensor | None) -> Played:
    """Choose `decoding.rollouts` tours of each instance, with differentiable log-probabilities."""
    batch, count, _ = tables.cities.shape
    shape = (batch, decoding.rollouts, count)
    uniforms = torch.full(shape, -1.0) if decoding.greedy else torch.rand(shape)
    starts = torch.full(shape[:2], -1) if starts is None else starts.contiguous()
    pairs, nearness = (
        torch.zeros(batch, count + 1, count) if part is None else part
        for part in (tables.pairs, tables.nearness)
    )
    votes = tables.values @ tables.keys.mT if tables.votes is None else tables.votes
    first, current = tables.from_first.transpose(1, 2), tables.from_current.transpose(1, 2)
    parts = first, current, votes, pairs, nearness
    return Played(*_Tours.apply(starts, uniforms, torch.is_grad_enabled(), *parts))


class _Tours(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, starts: Tensor, uniforms: Tensor, record: bool, *parts: Tensor) -> Any:
        batch, rollouts, count = uniforms.shape
        tables = [_padded(part) for part in parts]
        tours = torch.empty(uniforms.shape, dtype=torch.int64)
        log_probs, entropies = torch.empty_like(uniforms), torch.empty_like(uniforms)
        tape = torch.empty(batch, count * record, rollouts, 2, tables[0].shape[-1])
        arguments = (*tables, starts, uniforms, tours, log_probs, entropies, tape)
        in_parallel(
            kernels.sample_tours, arguments, (), tours.numel() * count // _SMALLEST_SHARED_JOB
        )
        ctx.save_for_backward(tours, tape, *tables)
        ctx.mark_non_differentiable(tours, entropies)
        return tours, log_probs, entropies

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, _tours: Any, upstream: Tensor, _entropies: Any) -> Any:
        tours, tape, *tables = ctx.saved_tensors
        count, (first, current, votes) = tours.shape[-1], tables[:3]
        gradients = [torch.zeros_like(table) for table in tables]
        transposed = _padded(votes[..., :count].mT)
        arguments = (first, current, transposed, tours, tape, upstream.contiguous(), *gradients)
        in_parallel(kernels.pull_back, arguments, (), tours.numel() * count // _SMALLEST_SHARED_JOB)
        return None, None, None, *(gradient[..., :count] for gradient in gradients)


def _padded(table: Tensor) -> Tensor:
    return pad(table, (0, -table.shape[-1] % LANES)).contiguous()

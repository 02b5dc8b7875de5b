"""The numba kernels as autograd operations: an encoder layer, and whole tours."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from seqenvs.problem import Problem
from seqenvs.tsp import TSP, MatrixTSP

from ..algorithms.precision import is_lowered
from ..distributions import MaskedCategorical
from ..lanes import LANES
from ..rollout import Decoding, Played
from ..threads import in_parallel
from . import glimpse_kernels, layer_kernels, tally_kernels
from .glimpse import Tables
from .tally import Tallies

GRAIN = 0.02
"""See `tally_kernels.pull_back`. It adds about this share to the variance of a policy gradient."""

_SMALLEST_SHARED_JOB = 50_000  # In cities scored; below it, another thread costs more.
_NUMBERS_A_THREAD = 4096
_WIDE = 128  # From here on, torch's layers get to use bfloat16, which the kernels cannot.


def suits_layer(layer: Any, cities: Tensor) -> bool:
    """Tell whether `encode` applies: each head and the MLP must fill whole lanes."""
    if cities.shape[2] >= _WIDE and is_lowered():
        return False
    sizes = cities.shape[2] // layer.heads, layer.up.out_features
    return _is_plain(cities) and layer.norm != "batch" and not any(size % LANES for size in sizes)


def encode(layers: Iterable[Any], cities: Tensor, legs: Tensor | None) -> Tensor:
    """Pass the cities through these `EncoderLayer`s."""
    batch, count, _ = cities.shape
    legs = _padded(torch.empty(batch, 0, count, count) if legs is None else legs)
    for layer in layers:
        parts = (layer.qkv, layer.out, layer.up, layer.down, layer.norms, layer.bias)
        weights = [each.view(-1) for part in parts if part for each in part.parameters()]
        cities = _Layer.apply(cities.contiguous(), legs, torch.cat(weights), layer)
    return cities


def suits(cache: Tables | Tallies, problem: Problem[Any, Any], decoding: Decoding) -> bool:
    """Tell whether `play` applies. A subclass of our problems may mask otherwise, so is out."""
    return (
        type(problem) in (TSP, MatrixTSP) and _is_plain(cache.cities) and decoding.temperature == 1
    )


def play(cache: Tables | Tallies, decoding: Decoding, starts: Tensor | None) -> Played:
    """Choose `decoding.rollouts` tours of each instance, with differentiable log-probabilities."""
    batch, count, _ = cache.cities.shape
    shape = (batch, decoding.rollouts, count)
    uniforms = torch.full(shape, -1.0) if decoding.greedy else torch.rand(shape)
    if isinstance(cache, Tallies):
        return _play_tallies(cache, decoding, starts, uniforms)
    return _play_glimpses(cache, starts, uniforms)


def _play_tallies(
    cache: Tallies, decoding: Decoding, starts: Tensor | None, uniforms: Tensor
) -> Played:
    logits = cache.openings[:, None].expand_as(uniforms)
    opening = MaskedCategorical(logits, torch.ones_like(logits, dtype=torch.bool))
    if starts is None:
        starts = opening.mode() if decoding.greedy else opening.sample()
    parts = cache.vectors, cache.slopes, cache.legs, cache.pairs, cache.nearness
    tours, log_probs, entropies = _TallyTours.apply(starts, uniforms, *parts)
    entropies[..., 0] = opening.entropy().detach()
    first = opening.log_prob(starts)[..., None]
    return Played(tours, torch.cat([first, log_probs[..., 1:]], dim=-1), entropies)


def _play_glimpses(tables: Tables, starts: Tensor | None, uniforms: Tensor) -> Played:
    batch, rollouts, count = uniforms.shape
    starts = torch.full((batch, rollouts), -1) if starts is None else starts.contiguous()
    pairs, nearness = (
        torch.zeros(batch, count + 1, count) if part is None else part
        for part in (tables.pairs, tables.nearness)
    )
    values, keys = (
        _padded(part).transpose(1, 2).flatten(2) for part in (tables.values, tables.keys)
    )
    parts = tables.from_first, tables.from_current, values, keys.mT, pairs, nearness
    return Played(*_GlimpseTours.apply(starts, uniforms, torch.is_grad_enabled(), *parts))


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, cities: Tensor, legs: Tensor, weights: Tensor, layer: Any) -> Tensor:
        batch, count, width = cities.shape
        vectors = (count, width)
        shapes: Any = (vectors, vectors, (2, max(vectors)), vectors, vectors, (count, 3 * width))
        shapes += (layer.heads, *legs.shape[2:]), vectors, (count, layer.up.out_features)
        kept, out = [torch.empty(batch, *shape) for shape in shapes], torch.empty_like(cities)
        ctx.norm_first, ctx.threads = layer.norm == "layer", cities.numel() // _NUMBERS_A_THREAD
        split, shared = (cities, legs, out, *kept), (weights, ctx.norm_first)
        in_parallel(layer_kernels.forward, split, shared, ctx.threads)
        ctx.save_for_backward(weights, legs, *kept)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> Any:
        weights, *kept = ctx.saved_tensors
        d_cities = upstream.clone(memory_format=torch.contiguous_format)
        d_weights, shared = torch.zeros_like(weights), (weights, ctx.norm_first)
        in_parallel(layer_kernels.backward, (d_cities, *kept), shared, ctx.threads, [d_weights])
        return d_cities, None, d_weights, None


class _TallyTours(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, starts: Tensor, uniforms: Tensor, *parts: Tensor) -> Any:
        parts = tuple(part.contiguous() for part in parts)
        tours = starts[..., None].expand_as(uniforms).clone(memory_format=torch.contiguous_format)
        log_probs, entropies = torch.zeros_like(uniforms), torch.zeros_like(uniforms)
        arguments = (*parts, uniforms, tours, log_probs, entropies)
        in_parallel(tally_kernels.walk, arguments, (), _threads_for(tours))
        ctx.save_for_backward(*parts, tours, log_probs)
        ctx.offsets = uniforms[..., 0].contiguous()  # The first step uses none.
        ctx.mark_non_differentiable(tours, entropies)
        return tours, log_probs, entropies

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, _tours: Any, upstream: Tensor, _entropies: Any) -> Any:
        vectors, slopes, _, pairs, nearness, tours, _ = saved = ctx.saved_tensors
        gradients = [torch.zeros_like(part) for part in (vectors, slopes, pairs, nearness)]
        arguments = (*saved, upstream.contiguous(), ctx.offsets, *gradients)
        in_parallel(tally_kernels.pull_back, arguments, [GRAIN], _threads_for(tours))
        return None, None, *gradients[:2], None, *gradients[2:]


class _GlimpseTours(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, starts: Tensor, uniforms: Tensor, record: bool, *parts: Tensor) -> Any:
        batch, rollouts, count = uniforms.shape
        tables = [_padded(part) for part in parts]
        tours = torch.empty(uniforms.shape, dtype=torch.int64)
        log_probs, entropies = torch.empty_like(uniforms), torch.empty_like(uniforms)
        tape = torch.empty(batch, rollouts, count * record, 2, tables[0].shape[-1])
        arguments = (*tables, starts, uniforms, tours, log_probs, entropies, tape)
        in_parallel(glimpse_kernels.sample_tours, arguments, (), _threads_for(tours))
        ctx.save_for_backward(tours, tape, *tables)
        ctx.mark_non_differentiable(tours, entropies)
        return tours, log_probs, entropies

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, _tours: Any, upstream: Tensor, _entropies: Any) -> Any:
        tours, tape, *tables = ctx.saved_tensors
        count, (first, current, values, keys) = tours.shape[-1], tables[:4]
        gradients = [torch.zeros_like(table) for table in tables]
        turned = _padded(values.mT), keys[..., :count].mT.contiguous()
        arguments = (
            first,
            current,
            values,
            *turned,
            tours,
            tape,
            upstream.contiguous(),
            *gradients,
        )
        in_parallel(glimpse_kernels.pull_back, arguments, (), _threads_for(tours))
        sizes = count, count, None, count, count, count
        return (
            None,
            None,
            None,
            *(part[..., :size] for part, size in zip(gradients, sizes, strict=True)),
        )


def _is_plain(cities: Tensor) -> bool:
    return (cities.device.type, cities.dtype) == ("cpu", torch.float32)


def _threads_for(tours: Tensor) -> int:
    return tours.numel() * tours.shape[2] // _SMALLEST_SHARED_JOB


def _padded(table: Tensor) -> Tensor:
    missing = -table.shape[-1] % LANES
    return (pad(table, (0, missing)) if missing else table).contiguous()

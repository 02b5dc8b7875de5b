"""What the pooled target and stack say about each move. Nothing here is learnt.

Grids are `[rows, ...]`. "Sharp" is `bank.sharpen`: the product of a sharp grid with a primitive
measures how much surface the two share, and is negative where the primitive was cut away.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..threads import in_parallel
from . import kernels
from .bank import Bank, outline, sharpen

MOVE_FEATURES = 38
PRIMITIVE_FEATURES = {2: 39, 3: 31}
_PICKS = {2: 10, 3: 20}  # By each of the criteria in `primitives`.


class Target(NamedTuple):
    """What is computed once an episode."""

    grid: Tensor
    sharp: Tensor
    overlaps: Tensor  # [rows, 3, n]: of each primitive with the grid, once and twice sharpened
    remoteness: Tensor  # In 2D, how far each cell is from the outline; in 3D it has no cells.


def read_target(bank: Bank, grid: Tensor) -> Target:
    """Match the bank against the target."""
    dim = grid.ndim - 1
    sharp = sharpen(grid, dim)
    overlaps = bank.overlaps(torch.stack([grid, sharp, sharpen(sharp, dim)], 1))
    return Target(grid, sharp, overlaps, _remoteness(grid) if dim == 2 else grid[:, :0])


def _remoteness(images: Tensor) -> Tensor:
    """Return 0 on the outline, rising to 1 at four cells from it."""
    near = outline(images, 2).float()
    total = near.clone()
    for _ in range(3):
        padded = functional.pad(near, (1, 1, 1, 1))
        near = torch.maximum(padded[:, :-2], padded[:, 2:]).maximum(padded[:, 1:-1])
        near = torch.maximum(near[..., :-2], near[..., 2:]).maximum(near[..., 1:-1])
        total += near
    return 1 - total / 4


def _stretched(shares: Tensor) -> Tensor:
    """Spread small shares out, as a logarithm does."""
    return (50 * shares).asinh() / 2


def moves(grid: Tensor, sharp: Tensor, stack: Tensor) -> Tensor:
    """Describe the top two grids and their three combinations: `[rows, MOVE_FEATURES]`."""
    own, hit, agreement, own_energy = _move_sums(grid, sharp, stack).unbind(1)
    volume = grid.flatten(1).sum(1, keepdim=True).clamp(min=1e-3)
    energy = sharp.flatten(1).square().sum(1, keepdim=True).clamp(min=1e-3)
    iou = hit / (own + volume - hit)
    parts = [
        4 * iou - 2,
        _stretched(1 - hit / volume),
        _stretched((own - hit) / volume),
        2 * agreement / (own_energy + 1e-3),
        2 * agreement / energy,
        _stretched((energy + own_energy - 2 * agreement) / energy),
        _stretched(iou - iou[:, 1:2]),
        (volume / grid[0].numel()).log() / 2 + 2,
        (energy / volume).log(),
        _stretched(1 - iou[:, :1]),
    ]
    return torch.cat(parts, 1)


def _uses_kernels(grid: Tensor) -> bool:
    return grid.device.type == "cpu" and grid.dtype == torch.float32


def _move_sums(grid: Tensor, sharp: Tensor, stack: Tensor) -> Tensor:
    """Return `[rows, 4, 5]`: each result's volume and surface, alone and shared with the target."""
    dim = grid.ndim - 1
    if _uses_kernels(grid):
        out = grid.new_empty(len(grid), 4, 5)
        solids = [(x if dim == 3 else x.unsqueeze(-3)).contiguous() for x in (grid, sharp, stack)]
        in_parallel(kernels.move_sums, [*solids, out], [dim == 3], grid.numel() >> 15)
        return out
    top, under = stack.unbind(1)
    results = [top, under, top.maximum(under), top.minimum(under), under.minimum(1 - top)]
    shapes = torch.stack(results, 1)
    edges = sharpen(shapes, dim)
    terms = shapes, shapes.minimum(grid[:, None]), edges * sharp[:, None], edges.square()
    return torch.stack([term.flatten(2).sum(2) for term in terms], 1)


def primitives(bank: Bank, target: Target, shape: Tensor | None) -> tuple[Tensor, Tensor]:
    """Shortlist primitives to join to `shape`, or to begin with.

    Returns:
        Their sorted numbers `[rows, picks]`, with repeats, and `[rows, picks, features]`.
    """
    grid, dim = target.grid, target.grid.ndim - 1
    if shape is None:
        shape, with_shape = torch.zeros_like(grid), grid.new_zeros(len(grid), 4, len(bank.kinds))
    else:
        sharp = sharpen(shape, dim)
        with_shape = bank.overlaps(
            torch.stack([shape, sharp, sharpen(sharp, dim), shape.minimum(grid)], 1)
        )
    volume, own, hit = (
        x.flatten(1).sum(1, keepdim=True) for x in (grid, shape, shape.minimum(grid))
    )
    volume = volume.clamp(min=1e-3)

    def outcomes(size: Tensor, on_target: Tensor, inside: Tensor, on_hit: Tensor) -> list[Tensor]:
        results = (
            (own + size - inside, hit + on_target - on_hit),
            (inside, on_hit),
            (own - inside, hit - on_hit),
        )
        return [right / (cells + volume - right) for cells, right in results]

    # Shortlist by the IoU of each operator, by surface that is still unexplained (either way round,
    # in all and as a share of the primitive's own), and by enclosing the target.
    on_target, unexplained = target.overlaps[:, 0], target.overlaps[:, 2] - with_shape[:, 2]
    seen, cover = unexplained / bank.sizes[2], on_target / volume
    matched = unexplained * bank.sizes[2].rsqrt()
    enclosing = matched / matched.amax(1, keepdim=True).clamp(min=1e-6) + 4 * cover
    criteria = outcomes(bank.sizes[0], on_target, with_shape[:, 0], with_shape[:, 3])
    criteria += [matched, -matched, seen, -seen, enclosing]
    picks = (
        torch.stack(criteria, 1).topk(_PICKS[dim], sorted=False).indices.flatten(1).sort().values
    )

    def picked(table: Tensor) -> tuple[Tensor, ...]:
        return table.gather(2, picks[:, None].expand(-1, table.shape[1], -1)).unbind(1)

    size, surface, energy = bank.sizes[:, picks]
    (on_target, *of_target), (inside, *of_shape, on_hit) = (
        picked(target.overlaps),
        picked(with_shape),
    )
    ious, now = outcomes(size, on_target, inside, on_hit), hit / (own + volume - hit)
    missed, extra = (volume - hit).clamp(min=1e-3), (own - hit).clamp(min=1e-3)
    mended, cut = on_target - on_hit, inside - on_hit
    features = [_stretched(iou - now) for iou in ious] + [_stretched(1 - iou) for iou in ious]
    features += [_stretched(1 - on_target / volume), 2 * on_target / size, (size / volume).log()]
    features += [2 * mended / missed, 2 * cut / extra, _stretched(on_hit / volume)]
    features += [_stretched((size - inside - mended) / volume), 2 * inside / size]
    for norm, there, here in zip((surface, energy), of_target, of_shape, strict=True):
        features += [3 * there / norm, 3 * here / norm]
    target_energy = target.sharp.square().flatten(1).sum(1, keepdim=True)
    cosine = (of_target[1] - of_shape[1]) / (energy * target_energy).sqrt().clamp(min=1e-3)
    features.append(4 * cosine)
    features += _along_outline(bank, picks, grid, shape)
    if dim == 2:
        features += _edge_costs(bank, picks, target, shape)
    kinds = bank.kinds[picks][..., None] == torch.arange(3, device=picks.device)
    return picks, torch.cat([torch.stack(features, -1), kinds], -1)


def _sampled(cells: Tensor, grid: Tensor) -> Tensor:
    return grid.flatten(1).gather(1, cells.flatten(1)).view(cells.shape)


def _along_outline(bank: Bank, picks: Tensor, grid: Tensor, shape: Tensor) -> list[Tensor]:
    """Where a primitive's surface is the target's, cells are filled alike or just oppositely."""
    shares = _outline_shares(bank, picks, grid, shape)
    unexplained = shares[:, 1:2] - shares[:, 2:3] - shares[:, 4:5]
    rare = _stretched(torch.cat([shares[:, 4:], unexplained], 1))
    return [*(3 * shares[:, :4]).unbind(1), *rare.unbind(1)]


def _outline_shares(bank: Bank, picks: Tensor, grid: Tensor, shape: Tensor) -> Tensor:
    """Return means over each pick's outline: `[rows, 8, picks]`."""
    if _uses_kernels(grid):
        out = grid.new_empty(len(grid), 8, picks.shape[1])
        rows = [picks, *(x.flatten(1).contiguous() for x in (grid, shape)), out]
        in_parallel(kernels.outline_shares, rows, [bank.cells, bank.fills], picks.numel() >> 10)
        return out
    cells, fills = torch.embedding(bank.cells, picks), torch.embedding(bank.fills, picks)
    there, here = _sampled(cells, grid), _sampled(cells, shape)
    is_part, is_wrong = (fills > 0) & (fills < 1), there != here
    alike, opposite = (
        (1 - 32 * (there - side).abs()).relu() * is_part for side in (fills, 1 - fills)
    )
    common = there, there.ceil(), there.floor(), here
    rare = alike, opposite, alike * is_wrong, opposite * is_wrong
    return torch.stack([share.mean(-1) for share in (*common, *rare)], 1)


def _edge_costs(bank: Bank, picks: Tensor, target: Target, shape: Tensor) -> list[Tensor]:
    """Estimate the terms of the chamfer distance: the edges that a primitive draws and hides."""
    edges, far = outline(shape, 2).float(), target.remoteness
    wanted = outline(target.grid, 2).flatten(1).sum(1)[:, None, None].clamp(min=1)
    hidden = bank.overlaps(torch.stack([edges * far, edges * (1 - far)], 1))
    drawn = _edge_shares(bank, picks, shape, far, _remoteness(shape) * (1 - far) ** 2)
    lengths = drawn * bank.sizes[1][picks][:, None]
    hidden = hidden.gather(2, picks[:, None].expand(-1, 2, -1))
    return list(_stretched(torch.cat([lengths, hidden], 1) / wanted).unbind(1))


def _edge_shares(bank: Bank, picks: Tensor, shape: Tensor, far: Tensor, lacking: Tensor) -> Tensor:
    """Return three mean costs of each pick's outline, within the shape and without."""
    if _uses_kernels(shape):
        out = shape.new_empty(len(shape), 6, picks.shape[1])
        rows = [picks, *(x.flatten(1).contiguous() for x in (shape, far, lacking)), out]
        in_parallel(kernels.edge_shares, rows, [bank.cells], picks.numel() >> 11)
        return out
    cells = torch.embedding(bank.cells, picks)
    here, far, lacking = (_sampled(cells, image) for image in (shape, far, lacking))
    costs = far, lacking, far == 0
    return torch.stack([(cost * side).mean(-1) for cost in costs for side in (here, 1 - here)], 1)

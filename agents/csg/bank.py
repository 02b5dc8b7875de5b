"""A finite vocabulary's primitives at the pooled size, arranged for matching with many grids."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seqenvs.csg import executor
from seqenvs.csg.language import FIRST_PRIMITIVE

_SAMPLES = {2: 32, 3: 96}  # Cells of each primitive's outline, by dimension.


def sharpen(grids: Tensor, dim: int) -> Tensor:
    """Apply minus the Laplacian over the last axes: it is 0 wherever there is no surface."""
    out = grids * (2 * dim)
    for axis in range(-dim, 0):
        size = grids.shape[axis] - 1
        out.narrow(axis, 1, size).sub_(grids.narrow(axis, 0, size))
        out.narrow(axis, 0, size).sub_(grids.narrow(axis, 1, size))
    return out


def outline(grids: Tensor, dim: int) -> Tensor:
    """Tell which cells are partly filled, or full and beside one that is not."""
    return (grids > 0) & ((grids < 1) | (sharpen(grids, dim) > 0))


class Bank(nn.Module):
    """Fixed tables with a row for each primitive.

    Attributes:
        sizes: `[3, n]`: its volume, and its products with its once and twice sharpened self.
        cells: `[n, samples]`: some cells of its outline.
        fills: How much of each of those it fills.
        kinds: The number of its kind.
        whole: The pooled grids of the first primitives: all that are not prisms.
        bases: The distinct ground plans of the prisms.
        heights: For each prism, how much of each layer over its base it fills.
    """

    sizes: Tensor
    cells: Tensor
    fills: Tensor
    kinds: Tensor

    def __init__(self, language: str) -> None:
        super().__init__()
        tables = dict(_tables(language))
        self.whole, self.bases, self.heights = (
            _Sparse(tables.pop(name)) for name in ("whole", "bases", "heights")
        )
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)

    def overlaps(self, grids: Tensor) -> Tensor:
        """Multiply `[rows, channels, ...]` with every primitive: `[rows, channels, n]`."""
        by_cell = grids.flatten(0, 1).flatten(1).T.contiguous()
        products = [self.whole(by_cell)]
        if len(self.heights.offsets):  # A prism is a base times a height, and many share a base.
            layers = self.bases(by_cell.view(-1, grids.shape[-1] * by_cell.shape[1]))
            products.append(self.heights(layers.view(-1, by_cell.shape[1])))
        return torch.cat(products).T.contiguous().unflatten(0, grids.shape[:2])


class _Sparse(nn.Module):
    """Multiplies by a fixed matrix that is mostly zeros."""

    columns: Tensor
    offsets: Tensor
    values: Tensor

    def __init__(self, matrix: Tensor) -> None:
        super().__init__()
        (rows, columns), values = matrix.indices(), matrix.values()
        offsets = torch.searchsorted(rows, torch.arange(len(matrix)))
        for name, part in {"columns": columns, "offsets": offsets, "values": values}.items():
            self.register_buffer(name, part, persistent=False)

    def forward(self, right: Tensor) -> Tensor:
        return nn.functional.embedding_bag(
            self.columns, right, self.offsets, mode="sum", per_sample_weights=self.values
        )


@cache
def _tables(name: str) -> dict[str, Tensor]:
    language = executor.get_language(name)
    dim, code = (
        len(language.shape),
        FIRST_PRIMITIVE + np.arange(len(language.places), dtype=np.int32),
    )
    kinds = np.array([language.primitive(instruction).kind for instruction in code.tolist()])
    is_prism: Any = np.isin(kinds, ["cu", "cy"])  # They come last.
    rows: dict[str, list[Tensor]] = {
        key: [] for key in ("sizes", "cells", "fills", "whole", "bases", "heights")
    }
    for chunk in np.array_split(np.arange(len(code)), len(code) // 64):
        grids = torch.from_numpy(executor.top_pooled(language, code[chunk, None], 1)[:, 0])
        sharp, flat = sharpen(grids, dim).flatten(1), grids.flatten(1)
        rows["sizes"].append(
            torch.stack([flat.sum(1), (flat * sharp).sum(1), sharp.square().sum(1)], 1)
        )
        passed = outline(grids, dim).flatten(1).cumsum(1)
        spread = (torch.arange(_SAMPLES[dim]) + 0.5) / _SAMPLES[dim]
        rows["cells"].append(torch.searchsorted(passed, (spread * passed[:, -1:]).long() + 1))
        rows["fills"].append(flat.gather(1, rows["cells"][-1]))
        prisms = grids[is_prism[chunk]].reshape(
            -1, flat.shape[1] // grids.shape[-1], grids.shape[-1]
        )
        rows["whole"].append(flat[~is_prism[chunk]])
        rows["bases"].append(prisms.amax(2))
        rows["heights"].append(prisms.amax(1))
    tables = {key: torch.cat(parts) for key, parts in rows.items()}
    bases, numbers = np.unique(tables["bases"].numpy(), axis=0, return_inverse=True)
    heights = tables["heights"]
    (prism, layer), layers = heights.nonzero().T, heights.shape[1]
    places = torch.stack([prism, torch.from_numpy(numbers.ravel())[prism] * layers + layer])
    shape = len(heights), len(bases) * layers
    heights = torch.sparse_coo_tensor(places, heights[prism, layer], shape, check_invariants=True)
    return tables | {
        "sizes": tables["sizes"].T.contiguous(),
        "whole": tables["whole"].to_sparse(),
        "bases": torch.from_numpy(bases).to_sparse(),
        "heights": heights.coalesce(),
        "kinds": torch.from_numpy(np.unique(kinds, return_inverse=True)[1]),
    }

"""The layouts in which the kernels read matrices."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..lanes import LANES

SHORT = 32_767


def padded(matrix: Tensor, rows: int, columns: int = 1, value: float = 0) -> Tensor:
    """Fill a matrix up to whole multiples of these sizes."""
    missing = (0, -matrix.shape[1] % columns, 0, -len(matrix) % rows)
    return pad(matrix, missing, value=value) if any(missing) else matrix


def panels(matrix: Tensor) -> Tensor:
    """Lay `[rows, columns]` out as `[rows / 16, columns, 16]`."""
    return padded(matrix, LANES).unflatten(0, (-1, LANES)).mT.contiguous()


def paired(matrix: Tensor) -> Tensor:
    """Round to int16, and lay that out as int32 panels `[rows / 16, columns / 2, 16]`."""
    shorts = padded(matrix, 1, 2).round().to(torch.int16).contiguous()
    return panels(shorts.view(torch.int32))

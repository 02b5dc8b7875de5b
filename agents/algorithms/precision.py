"""bfloat16 where it pays: in large linear layers, on hardware that has it.

torch's autocast also lowers small batched products, which then run several times slower on a CPU.
"""

from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_FEWEST_FEATURES = 32  # Narrow layers read raw inputs or give values, and need every digit.
_FEWEST_PRODUCTS = 2**21  # Below this the casts cost more than they save.
_LOWERED = ContextVar("lowered", default=False)


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Tell whether the device multiplies bfloat16 natively."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    # torch has no public test for this, so a release that drops the private one gets float32.
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def linear_precision(precision: str, device: torch.device) -> AbstractContextManager[Any]:
    """Return a context in which large linear layers compute in this precision."""
    lowered = precision == "bfloat16" or (precision == "auto" and has_bfloat16(device))
    return _Bfloat16Linears() if lowered else nullcontext()


def is_lowered() -> bool:
    """Tell whether this code runs in such a context, with bfloat16."""
    return _LOWERED.get()


class _Bfloat16Linears(TorchFunctionMode):
    def __enter__(self) -> Any:
        self._token = _LOWERED.set(True)
        return super().__enter__()

    def __exit__(self, *details: Any) -> None:
        _LOWERED.reset(self._token)
        super().__exit__(*details)

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is functional.linear and not kwargs and _is_large(*args[:2]):
            lowered: Any = [None if part is None else part.bfloat16() for part in args]
            return function(*lowered).float()
        return function(*args, **(kwargs or {}))


def _is_large(inputs: Tensor, weight: Tensor) -> bool:
    return (
        inputs.dtype == torch.float32
        and min(weight.shape) >= _FEWEST_FEATURES
        and inputs.numel() * len(weight) >= _FEWEST_PRODUCTS
    )

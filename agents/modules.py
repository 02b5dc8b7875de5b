"""Small helpers for torch modules: frozen copies, evaluation mode and seeded randomness."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import nn

Module = TypeVar("Module", bound=nn.Module)


def frozen_copy(module: Module) -> Module:
    """Copy a network or a policy for inference. Weights that are frozen already are shared."""
    frozen = (part for part in module.parameters() if not part.requires_grad)
    kept: dict[int, Any] = {id(part): part for part in frozen}
    if hasattr(module, "optimizer"):
        kept[id(module.optimizer)] = None
    if hasattr(module, "action_dist"):  # SB3 keeps the last distribution there, with its graph.
        kept[id(module.action_dist)] = copy.copy(module.action_dist)
    return copy.deepcopy(module, kept).eval().requires_grad_(False)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Turn dropout and autograd off for a while."""
    was_training = module.training
    module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        module.train(was_training)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's global generators for a while: the host's, and the device's."""
    generators = [torch.default_generator]
    if device.type == "cuda":
        index = torch.cuda.current_device() if device.index is None else device.index
        generators.append(torch.cuda.default_generators[index])
    states = [generator.get_state() for generator in generators]
    for generator in generators:
        generator.manual_seed(seed)
    try:
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)

"""The oracle as a `TokenNetwork`, whose kernels score samples several times faster."""

from typing import Any

import numpy as np
import torch

from seqenvs.text import TokenGen
from seqenvs.text.oracle import Oracle

from .policy import TokenNetwork


def as_network(oracle: Oracle) -> TokenNetwork:
    """Build the network that gives every sequence the oracle's probability."""
    arrays = {name: torch.from_numpy(array) for name, array in oracle.arrays.items()}
    space = TokenGen(np.add, oracle.size).observation_space()
    with torch.random.fork_rng(devices=[]):
        network: Any = TokenNetwork(space, width=len(arrays["b_i"])).requires_grad_(False)
    inputs, recurrent, bias = (
        torch.cat([arrays[f"{kind}_{gate}"] for gate in "ifco"], dim=-1) for kind in "WUb"
    )
    embedding = torch.cat([arrays["embedding"], arrays["embedding"][:1]])  # Token 0 starts.
    own = [network.embedding, *network.trunk.layers[0].all_weights[0], network.output, network.bias]
    given = [embedding, inputs.T, recurrent.T, bias, 0 * bias, arrays["W_out"].T, arrays["b_out"]]
    for weight, values in zip(own, given, strict=True):
        weight.copy_(values)
    return network

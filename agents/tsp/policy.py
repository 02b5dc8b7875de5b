"""The pointer network: encode the cities once, then point at one after another."""

from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, nn

from seqenvs.checks import one_of, whole_number
from seqenvs.errors import InputError
from seqenvs.problem import Problem

from ..catalog import register_policy
from ..policies import Network, Observation, SequencePolicy
from ..rollout import Decoding, Played, Trajectory
from . import encoder, fused
from .glimpse import GlimpseDecoder, Tables
from .tally import Tallies, TallyDecoder

Cache = Tables | Tallies


class PointerNetwork(Network):
    """The Attention Model (Kool et al., 2019), by default small and aware of distances.

    It reads `coords` of any dimension or `distances`, and its weights suit any number of cities.

    Args:
        observation_space: That of `TSP-v0` or `MatrixTSP-v0`.
        width: The size of a city's vector.
        layers: Encoder layers.
        heads: Attention heads, which must divide `width`.
        hidden: The size of each MLP; twice `width` by default.
        norm: `"layer"`, `"batch"` (the Attention Model's) or `"instance"` (POMO's).
        distance_bias: Bias attention and logits by distance, and add a logit for each pair of
            cities. Distance matrices need it.
        decoder: `"glimpse"` is the Attention Model's. `"tally"` learns more from an instance, and
            under `Reinforce` on a CPU it is several times faster; elsewhere it is slower.
        graph_context: Add the mean of all cities to each query, as the Attention Model does.
        kernels: On the CPU, decode whole tours in one fused kernel wherever the settings allow.
    """

    fixed_keys = ("coords",)

    def __init__(
        self,
        observation_space: spaces.Dict,
        width: int = 64,
        layers: int = 3,
        heads: int = 4,
        hidden: int | None = None,
        norm: str = "layer",
        distance_bias: bool = True,
        decoder: str = "glimpse",
        graph_context: bool = False,
        kernels: bool = True,
    ) -> None:
        super().__init__()
        self.dim = _coordinate_count(observation_space)
        if whole_number("width", width, 1) % whole_number("heads", heads, 1):
            raise InputError(f"heads is {heads}, but must divide width, which is {width}.")
        if self.dim is None and not distance_bias:
            raise InputError("A distance matrix is read through the bias: keep distance_bias on.")
        is_tally = one_of("decoder", decoder, ("glimpse", "tally")) == "tally"
        if is_tally and (graph_context or not distance_bias):
            raise InputError(
                "The tally decoder needs distance_bias, and has no graph_context. "
                "Use the glimpse decoder."
            )
        hidden = 2 * width if hidden is None else whole_number("hidden", hidden, 1)
        legs = distance_bias * (1 if self.dim else encoder.MATRIX_LEG_FEATURES)
        self.distance_bias, self.kernels = distance_bias, kernels
        self.embed = nn.Linear(self.dim or encoder.MATRIX_CITY_FEATURES, width)
        self.layers = nn.ModuleList(
            encoder.EncoderLayer(width, heads, hidden, one_of("norm", norm, encoder.NORMS), legs)
            for _ in range(whole_number("layers", layers, 1))
        )
        self.norm = nn.LayerNorm(width) if norm == "layer" else nn.Identity()
        self.decoder: Any = (
            TallyDecoder(width, legs)
            if is_tally
            else GlimpseDecoder(width, heads, legs, graph_context)
        )
        self.critic = nn.Sequential(nn.Linear(3 * width + 1, width), nn.ReLU(), nn.Linear(width, 1))

    def encode(self, observation: Observation) -> Cache:
        cities, legs = self._read(observation)
        cities = self.embed(cities)
        if self.kernels and fused.suits_layer(self.layers[0], cities):
            cities = fused.encode(self.layers, cities, legs)
        else:
            for layer in self.layers:
                cities = layer(cities, legs)
        return self.decoder(self.norm(cities), legs)

    def step(self, cache: Cache, memory: Any, observation: Observation) -> tuple[Tensor, None]:
        mask = observation["action_mask"]
        return self.decoder.point(cache, observation["first"], observation["current"], mask), None

    def score(self, cache: Cache, trajectory: Trajectory) -> Tensor:
        # There is no memory, so the steps of a rollout are as good as more rollouts.
        keys = ("first", "current", "action_mask")
        logits = self.decoder.point(
            cache, *(trajectory.observed(key).flatten(1, 2) for key in keys)
        )
        return logits.unflatten(1, trajectory.actions.shape[1:])

    def play(
        self, cache: Cache, problem: Problem[Any, Any], decoding: Decoding, starts: Tensor | None
    ) -> Played | None:
        usable = self.kernels and fused.suits(cache, problem, decoding)
        return fused.play(cache, decoding, starts) if usable else None

    def value(self, cache: Cache, memory: Any, observation: Observation) -> Tensor:
        left, cities = observation["action_mask"].float(), cache.cities
        count = left.sum(-1, keepdim=True)
        ends = torch.cat([observation["first"], observation["current"]], dim=-1).long()
        rows = torch.arange(len(cities), device=cities.device)[:, None, None]
        at_ends = cities[rows, ends] * (ends >= 0)[..., None]
        summary = torch.cat([left @ cities / count, at_ends.flatten(2), count / left.shape[-1]], -1)
        # A tour of n cities is about sqrt(n) long, so the head's output stays near 1.
        return (self.critic(summary) * (count + 1) / left.shape[-1] ** 0.5).squeeze(-1)

    def _read(self, observation: Observation) -> tuple[Tensor, Tensor | None]:
        key = "coords" if self.dim else "distances"
        if key not in observation or (self.dim and observation[key].shape[-1] != self.dim):
            kind = f"{self.dim}-dimensional coordinates" if self.dim else "distance matrices"
            raise InputError(f"This policy reads {kind}. Train one on instances like yours.")
        if not self.dim:
            return encoder.matrix_graph(observation[key])
        if not self.distance_bias:
            return observation[key], None
        coords, legs = encoder.coordinate_graph(observation[key])
        return 4 * (coords - 0.5), legs


@register_policy
class PointerPolicy(SequencePolicy):
    """`PointerNetwork` as an SB3 policy. Its arguments are given as `policy_kwargs`."""

    network_class = PointerNetwork


def _coordinate_count(space: spaces.Dict) -> int | None:
    """Return the dimension of the env's cities, or None if it gives distances."""
    if not {"coords", "distances"} & set(space.spaces):
        raise InputError(
            f"PointerPolicy reads 'coords' or 'distances', but this env has {list(space.spaces)}. "
            "Use it on TSP-v0 or MatrixTSP-v0."
        )
    return (space["coords"].shape or (0,))[-1] if "coords" in space.spaces else None

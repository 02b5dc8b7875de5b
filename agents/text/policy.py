"""A language model of our own as a policy for `TokenGen-v0`."""

from typing import Any, NamedTuple

import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.nn import functional

from seqenvs.checks import one_of, whole_number
from seqenvs.errors import InputError
from seqenvs.problem import Problem
from seqenvs.text import TokenGen

from ..catalog import register_policy
from ..policies import Network, Observation, SequencePolicy
from ..rollout import Decoding, Played, Trajectory
from .likelihood import plain_log_probs, token_log_probs
from .sampling import Sampler
from .trunks import TRUNKS, Memory, drop


class Context(NamedTuple):
    """Where each row stands: the memory of all but its last token, and that token."""

    memory: Memory
    last: Tensor

    def rows(self, index: Tensor) -> "Context":
        """Gather rows."""
        return Context(tuple(part[index] for part in self.memory), self.last[index])

    def repeated(self, count: int) -> "Context":
        """Put this many copies of each row side by side."""
        index = torch.arange(len(self.last) * count, device=self.last.device) // count
        return self if count == 1 else self.rows(index)


def vocabulary_size(space: spaces.Dict, policy: str) -> int:
    """Return the number of tokens, or refuse an env that is not `TokenGen-v0`."""
    if not {"prompt", "tokens", "length"} <= set(space.spaces):
        raise InputError(f"{policy} needs TokenGen-v0, but this env has {list(space.spaces)}.")
    return (space["action_mask"].shape or (0,))[0]


def has_plain_rules(problem: Problem[Any, Any], decoding: Decoding, starts: Tensor | None) -> bool:
    """Tell whether this is free sampling under `TokenGen`'s masks, which a subclass may change."""
    is_ours = isinstance(problem, TokenGen) and type(problem).step is TokenGen.step
    return is_ours and not decoding.greedy and starts is None


def right_aligned(*parts: Tensor) -> Tensor:
    """Join rows of ids, and move their -1s to the front."""
    tokens = torch.cat([part.long() for part in parts], dim=-1)
    return tokens.gather(-1, (tokens >= 0).byte().argsort(dim=-1, stable=True))


class TokenNetwork(Network):
    """Reads a start symbol, any prompt and its own tokens, and predicts the next one.

    Args:
        observation_space: That of `TokenGen-v0`.
        architecture: "lstm" or "transformer".
        width: The size of the hidden state.
        embedding: The size of a token's embedding, at most and by default the width.
        layers: How many.
        tied: Use the embeddings as the output layer too, which suits a small corpus of words.

    Attributes:
        temperature: Divides the logits. It is saved with the weights.
    """

    fixed_keys = ("action_mask",)
    temperature: Tensor

    def __init__(
        self,
        observation_space: spaces.Dict,
        architecture: str = "lstm",
        width: int = 64,
        embedding: int | None = None,
        layers: int = 1,
        tied: bool = False,
    ) -> None:
        super().__init__()
        self.size = vocabulary_size(observation_space, "TokenPolicy")
        whole_number("width", width, 2)
        size = width if embedding is None else whole_number("embedding", embedding, 1, width)
        self.embedding = nn.Parameter(0.1 * torch.randn(self.size + 1, size))  # The last starts.
        trunk = TRUNKS[one_of("architecture", architecture, TRUNKS)]
        self.trunk = trunk(size, width, whole_number("layers", layers, 1))
        self.narrow = nn.Linear(width, size, bias=False) if size < width else nn.Identity()
        self.output = None if tied else nn.Parameter(0.1 * torch.randn(self.size, size))
        self.bias = nn.Parameter(torch.zeros(self.size))
        self.critic = nn.Sequential(nn.Linear(size, 64), nn.Tanh(), nn.Linear(64, 1))
        self.register_buffer("temperature", torch.ones(()))

    def encode(self, observation: Observation) -> Context:
        return self.context(observation["prompt"])

    def recall(self, cache: Context, observation: Observation) -> Memory:
        context = self.context(observation["prompt"][:, 0], observation["tokens"][:, 0])
        return tuple(part[:, None] for part in context.memory)

    def step(self, cache: Context, memory: Any, observation: Observation) -> tuple[Tensor, Memory]:
        hidden, memory = self._advance(cache, memory, observation)
        return functional.linear(hidden, *self.head()), memory

    def value(self, cache: Context, memory: Any, observation: Observation) -> Tensor:
        return self.critic(self._advance(cache, memory, observation)[0]).squeeze(-1)

    def score(self, cache: Context, trajectory: Trajectory) -> Tensor:
        actions = trajectory.actions
        hidden = self.teach(cache.repeated(actions.shape[1]), actions.flatten(0, 1))
        return functional.linear(hidden, *self.head()).unflatten(0, actions.shape[:2])

    def play(
        self, cache: Context, problem: Problem[Any, Any], decoding: Decoding, starts: Tensor | None
    ) -> Played | None:
        if not has_plain_rules(problem, decoding, starts) or self.bias.device.type != "cpu":
            return None
        assert isinstance(problem, TokenGen)
        actions = self.write(cache.repeated(decoding.rollouts), problem, decoding.temperature)
        actions = actions[:, : int((actions >= 0).sum(1).max())].clamp(min=0)
        return self.follow(cache, problem, decoding, actions.unflatten(0, (len(cache.last), -1)))

    def follow(self, cache: Context, problem: Any, decoding: Decoding, actions: Tensor) -> Played:
        rows = actions.flatten(0, 1)
        ends = (rows == (-1 if problem.end is None else problem.end)).long()
        rows = torch.where(ends.cumsum(1) > ends, -1, rows)
        hidden = self.teach(cache.repeated(actions.shape[1]), rows)
        scored = self.chances(hidden, rows, decoding.temperature, problem.masks)
        return Played(actions, *(part.view(actions.shape) for part in scored))

    def head(self, temperature: float = 1.0) -> tuple[Tensor, Tensor]:
        """Return the weight `[tokens, size]` and the bias that make logits of hidden states."""
        weight = self.embedding[:-1] if self.output is None else self.output
        scale = 1 / (self.temperature * temperature)
        return weight * scale, self.bias * scale

    def sampler(self, problem: TokenGen, temperature: float = 1.0) -> Sampler:
        """Prepare to draw tokens under these rules: of kind 0 at the first step, then of kind 1."""
        masks = torch.as_tensor(problem.masks, device=self.bias.device)
        return Sampler(*self.head(temperature), masks)

    def read(
        self,
        tokens: Tensor,
        memory: Memory | None,
        present: Tensor | None = None,
        dropout: float = 0,
    ) -> tuple[Tensor, Memory]:
        """Return the hidden state after each of the tokens `[rows, steps]`, and the new memory."""
        inputs = drop(functional.embedding(tokens, self.embedding), dropout)
        hidden, memory = self.trunk(inputs, memory, present, dropout)
        return self.narrow(drop(hidden, dropout)), memory

    def context(self, *parts: Tensor) -> Context:
        """Read the start symbol and then these rows of ids, skipping -1s."""
        tokens = right_aligned(torch.full_like(parts[0][:, :1], self.size), *parts)
        earlier = tokens[:, :-1]
        return Context(self.read(earlier.clamp(min=0), None, earlier >= 0)[1], tokens[:, -1])

    def blank(self, rows: int) -> Context:
        """Return the context of rows that have no prompt."""
        return self.context(torch.full((1, 1), -1, device=self.bias.device)).repeated(rows)

    def teach(self, context: Context, actions: Tensor, dropout: float = 0) -> Tensor:
        """Return the hidden state before each of the actions `[rows, steps]`, in one pass."""
        inputs = torch.cat([context.last[:, None], actions[:, :-1].clamp(min=0)], dim=1)
        return self.read(inputs, context.memory, None, dropout)[0]

    def chances(
        self, hidden: Tensor, actions: Tensor, temperature: float = 1.0, masks: Any = None
    ) -> tuple[Tensor, Tensor]:
        """Return each action's log-probability and entropy; 0 where the action is -1.

        `masks` are the rules' two. Without them every token is allowed.
        """
        device, live = actions.device, actions >= 0
        if masks is None:
            masks = torch.ones(2, self.size, dtype=torch.bool)
        kinds = (torch.arange(actions.shape[1], device=device) > 0).long().expand_as(actions)
        head = *self.head(temperature), torch.as_tensor(masks, device=device)
        if device.type != "cpu":  # Leaving out the padding would wait for the device.
            every = plain_log_probs(
                hidden.flatten(0, 1), *head, kinds.flatten(), actions.clamp(min=0).flatten()
            )
            return every[0].view_as(live) * live, every[1].view_as(live) * live
        found = token_log_probs(hidden[live], *head, kinds[live], actions[live])
        empty = hidden.new_zeros(actions.shape)
        return empty.masked_scatter(live, found[0]), empty.masked_scatter(live, found[1])

    @torch.no_grad()
    def write(self, context: Context, problem: TokenGen, temperature: float = 1.0) -> Tensor:
        """Sample each row's actions, `[rows, max_length]` with -1 after the end."""
        draw, rows = (
            self.sampler(problem, temperature),
            torch.arange(len(context.last), device=context.last.device),
        )
        actions = context.last.new_full((len(rows), problem.max_length), -1)
        for step in range(problem.max_length):
            hidden, memory = self.read(context.last[:, None], context.memory)
            context = Context(memory, draw(hidden[:, 0], min(step, 1))[:, 0])
            actions[rows, step] = context.last
            if problem.end is not None:
                going = (context.last != problem.end).nonzero()[:, 0]
                if not len(going):
                    break
                context, rows = context.rows(going), rows[going]
        return actions

    def _advance(
        self, cache: Context, memory: Any, observation: Observation
    ) -> tuple[Tensor, Memory]:
        length = observation["length"].long()
        shape = length.shape[:2]
        emitted = observation["tokens"].gather(-1, (length - 1).clamp(min=0))
        last = torch.where(length > 0, emitted, cache.last[:, None, None]).flatten(0, 1)
        if memory is None:
            memory = cache.repeated(shape[1]).memory
        else:
            memory = tuple(part.flatten(0, 1) for part in memory)
        hidden, memory = self.read(last, memory)
        return hidden[:, 0].unflatten(0, shape), tuple(part.unflatten(0, shape) for part in memory)


@register_policy
class TokenPolicy(SequencePolicy):
    """`TokenNetwork` as an SB3 policy. Its arguments are given as `policy_kwargs`."""

    network_class = TokenNetwork

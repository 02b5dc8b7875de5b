"""SeqGAN's Monte-Carlo values: what a prefix is worth, on average, once a policy completes it."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad

from seqenvs.text import TokenGen

from .policy import Context, TokenNetwork
from .sampling import Sampler

_TOKENS_AT_ONCE = 2**20  # In the completions that are scored together.
_MOST_ROWS = 4096  # Completions under way at once. More gain nothing, and leave the cache.


@torch.no_grad()
def prefix_values(
    network: TokenNetwork,
    problem: TokenGen,
    actions: Tensor,
    count: int,
    scorer: Callable[[Tensor, Tensor], Tensor] | None = None,
    prompts: Tensor | None = None,
) -> Tensor:
    """Estimate the return after each action, from `count` completions of every prefix.

    Args:
        network: The rollout policy.
        problem: The rules.
        actions: int64 `[rows, steps]` of finished episodes, with -1 after their end.
        count: Completions of each prefix.
        scorer: Scores tensors of tokens and lengths. By default, the problem's own.
        prompts: The episodes' own, `[rows, width]`.

    Returns:
        float64 `[rows, steps]`. From an episode's last action on, its real score.
    """
    rows, steps = actions.shape
    if prompts is None:
        prompts = actions.new_full((rows, 1), -1)
    size = max(1, _TOKENS_AT_ONCE // (count * steps * problem.max_length))
    if rows > size:
        parts = zip(actions.split(size), prompts.split(size), strict=True)
        return torch.cat([prefix_values(network, problem, a, count, scorer, p) for a, p in parts])
    whole = pad(actions, (0, problem.max_length - steps), value=-1)
    is_open = pad(actions[:, 1:] >= 0, (0, 1))  # Whether an action follows this one.
    draw, size = network.sampler(problem), max(1, _MOST_ROWS // (count * steps))
    sequences = [whole]
    for group, own in zip(whole.split(size), prompts.split(size), strict=True):
        sequences.append(_complete(network, draw, network.context(own), group, count, problem.end))
    owners = is_open.nonzero()[:, 0].repeat_interleave(count)
    contexts = torch.cat([prompts, prompts[owners]])
    scores = (scorer or problem.scorer)(*problem.sequences(torch.cat(sequences), contexts))
    values = scores[:rows, None].double().repeat(1, steps)
    values[is_open] = scores[rows:].double().view(-1, count).mean(1)
    return values


def _complete(
    network: TokenNetwork,
    draw: Sampler,
    main: Context,
    actions: Tensor,
    count: int,
    end: int | None,
) -> Tensor:
    """Return the completions of every unfinished prefix, in order of row and then length.

    All go on in step with the episodes themselves, from whose memory they branch off.
    """
    horizon, device = actions.shape[1], actions.device
    is_open = actions[:, 1:] >= 0
    rows, cuts = is_open.nonzero().T
    is_kept = torch.arange(horizon, device=device) <= cuts[:, None]
    completed = torch.where(is_kept, actions[rows], -1).repeat_interleave(count, dim=0)
    numbers = torch.arange(len(completed), device=device).view(-1, count)
    going, places = None, numbers[:0, 0]
    for step in range(horizon):
        hidden, memory = network.read(main.last[:, None], main.memory)
        main = Context(memory, actions[:, step].clamp(min=0))
        parts = []
        if going is not None:
            states, memory = network.read(going.last[:, None], going.memory)
            parts.append(Context(memory, draw(states[:, 0], 1)[:, 0]))
        if len(branching := (cuts == step - 1).nonzero()[:, 0]):
            source = rows[branching]
            forked = main.rows(source.repeat_interleave(count)).memory
            parts.append(Context(forked, draw(hidden[source, 0], 1, count).flatten()))
            places = torch.cat([places, numbers[branching].flatten()])
        if not parts:
            if step:
                break
            continue
        memories = zip(*(part.memory for part in parts), strict=True)
        going = Context(tuple(map(torch.cat, memories)), torch.cat([part.last for part in parts]))
        completed[places, step] = going.last
        if end is not None:
            unfinished = (going.last != end).nonzero()[:, 0]
            going, places = going.rows(unfinished) if len(unfinished) else None, places[unfinished]
    return completed


@torch.no_grad()
def lag_behind(rollout: TokenNetwork, generator: TokenNetwork, rate: float) -> None:
    """Make the rollout policy `rate` of itself and the rest generator, which stays as it is."""
    for own, leading in zip(rollout.parameters(), generator.parameters(), strict=True):
        own.lerp_(leading, 1 - rate)

"""The decode loop: play whole episodes from one encoding of each instance."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .batch import Batch, fork_memory
from .distributions import MaskedCategorical
from .policies import Network, Observation


@dataclass(frozen=True)
class Decoding:
    """How actions are chosen.

    Attributes:
        rollouts: Episodes on each instance.
        greedy: Take the likeliest action instead of sampling.
        multi_start: Force a different first action on each rollout (Kwon et al., 2020).
        temperature: Logits are divided by this.
        greedy_share: The chance that a step takes the likeliest action after all.
        action_dropout: The chance that an allowed action is masked; the first one is spared.
    """

    rollouts: int = 1
    greedy: bool = False
    multi_start: bool = False
    temperature: float = 1.0
    greedy_share: float = 0.0
    action_dropout: float = 0.0

    @property
    def is_plain(self) -> bool:
        """Whether actions come from the policy's distribution under the rules' own masks."""
        return not (self.greedy_share or self.action_dropout)

    def distribution(self, logits: Tensor, mask: Tensor) -> MaskedCategorical:
        """Return the distribution that actions are drawn from."""
        return MaskedCategorical(
            logits if self.temperature == 1 else logits / self.temperature, mask
        )


class Played(NamedTuple):
    """What `Network.play` returns, each `[instances, rollouts, steps]`."""

    actions: Tensor
    log_probs: Tensor
    entropies: Tensor  # For the log alone: they carry no gradient.


@dataclass
class Trajectory:
    """Finished episodes. The tensors are `[instances, rollouts, steps]`.

    The lists have an entry a step, and are filled only for training. Rollouts of one instance
    begin alike, so the first entry may hold a single rollout.

    Attributes:
        actions: int64; arbitrary after an episode's end.
        rewards: float64; 0 after an episode's end.
        live: bool; false after an episode's end.
        batch: The episodes in their final state.
        observations: The keys that change, before each action.
        memories: What the network's `step` was given.
        distributions: What each action was drawn from, with the mask it was drawn under.
        endings: What `foresee` returned, if the horizon's last step was reached.
    """

    actions: Tensor
    rewards: Tensor
    live: Tensor
    batch: Batch
    observations: list[Observation] = field(default_factory=list)
    memories: list[Any] = field(default_factory=list)
    distributions: list[MaskedCategorical] = field(default_factory=list)
    endings: Any = None

    @property
    def returns(self) -> Tensor:
        """Each episode's total reward, `[instances, rollouts]`."""
        return self.rewards.sum(-1)

    def stack(self, steps: list[Tensor]) -> Tensor:
        """Join one tensor a step into `[instances, rollouts, steps, ...]`."""
        leading = self.actions.shape[:2]
        return torch.stack([step.expand(*leading, *step.shape[2:]) for step in steps], dim=2)

    def observed(self, key: str) -> Tensor:
        """Return one observation key at every step, `[instances, rollouts, steps, ...]`."""
        return self.stack([observation[key] for observation in self.observations])


def roll_out(
    network: Network,
    cache: Any,
    batch: Batch,
    decoding: Decoding,
    *,
    record: bool = False,
    foresee: Callable[[Batch], Any] | None = None,
    script: Tensor | None = None,
) -> Trajectory:
    """Play a new `batch`, of one episode an instance, to the end.

    Args:
        network: Chooses the actions. Autograd follows the caller's mode.
        cache: What `network.encode` made of the batch's constants.
        batch: From `Simulator.start`.
        decoding: How to choose.
        record: Keep what training needs.
        foresee: Called on the episodes before the horizon's last step.
        script: Allowed actions `[instances, rollouts, horizon]`, to take instead of choosing.
    """
    actions: list[Tensor] = []
    memories: list[Any] = []
    rewards, live, observations, distributions = [], [], [], []
    memory = endings = None
    while not actions or not batch.is_over(len(actions)):
        observation = batch.observe()
        logits, next_memory = network.step(cache, memory, observation)
        mask = observation["action_mask"]
        if decoding.action_dropout:
            mask = _drop_actions(mask.expand(-1, decoding.rollouts, -1), decoding.action_dropout)
        distribution = decoding.distribution(logits, mask)
        if script is not None:
            action = script[..., len(actions)].contiguous()
        elif not actions and decoding.multi_start:
            action = _distinct_starts(observation["action_mask"][:, 0], decoding)
        elif decoding.greedy:
            action = distribution.mode().expand(-1, decoding.rollouts)
        else:
            action = distribution.sample_many(decoding.rollouts // mask.shape[1]).flatten(1)
            if decoding.greedy_share:
                exploits = torch.rand(action.shape, device=action.device) < decoding.greedy_share
                action = torch.where(exploits, distribution.mode(), action)
        if record:
            observations.append(observation)
            memories.append(memory)
            distributions.append(distribution)
        memory = next_memory
        if not actions and decoding.rollouts > 1:  # The first step was computed once an instance.
            parents = torch.zeros_like(action)
            batch, memory = batch.fork(parents), fork_memory(memory, parents)
        if foresee and len(actions) == batch.episodes.problem.horizon - 1:
            endings = foresee(batch)
        live.append(batch.live())
        rewards.append(batch.advance(action))
        actions.append(action)
    running = torch.stack(live, dim=-1)
    return Trajectory(
        actions=torch.stack(actions, dim=-1),
        rewards=batch.settle(torch.stack(rewards, dim=-1), running),
        live=running,
        batch=batch,
        observations=observations,
        memories=memories,
        distributions=distributions,
        endings=endings,
    )


def play_at_once(
    network: Network, cache: Any, batch: Batch, decoding: Decoding
) -> tuple[Trajectory, Played] | None:
    """Do `roll_out` by the network's fused pass, if it has one for this case."""
    if not (network.offers("play") and decoding.is_plain):
        return None
    starts = None
    if decoding.multi_start:
        starts = _distinct_starts(batch.observe()["action_mask"][:, 0], decoding)
    played = network.play(cache, batch.episodes.problem, decoding, starts)
    if played is None:
        return None
    batch = batch.fork(torch.zeros_like(played.actions[..., 0]))
    rewards, live = batch.replay(played.actions)
    return Trajectory(played.actions, rewards, live, batch), played


def _drop_actions(mask: Tensor, share: float) -> Tensor:
    kept = mask & (torch.rand(mask.shape, device=mask.device) >= share)
    return kept.scatter(-1, mask.byte().argmax(-1, keepdim=True), True)


def _distinct_starts(mask: Tensor, decoding: Decoding) -> Tensor:
    """Deal out each row's allowed actions, in order if greedy, and again if they run out."""
    keys = mask.float()
    if not decoding.greedy:
        keys = keys + 0.5 * torch.rand(mask.shape, device=mask.device)
    order = keys.argsort(dim=-1, descending=True, stable=True)
    turns = torch.arange(decoding.rollouts, device=mask.device)
    return order.gather(-1, turns % mask.sum(-1, keepdim=True))

"""Finished episodes with their differentiable terms, and the encode-once way to get them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..batch import Batch, Simulator, fork_memory
from ..distributions import MaskedCategorical
from ..policies import Network
from ..rollout import Decoding, Trajectory, play_at_once, roll_out
from ..team import Team
from .losses import ranking_rewards, step_mean
from .precision import linear_precision
from .settings import ReinforceSettings


@dataclass
class Experience:
    """Tensors are `[instances, rollouts, steps]`.

    Attributes:
        actions: What was played.
        rewards: float64; 0 on padding.
        live: False on padding.
        chosen: `live`, less any action that was forced on the policy.
        log_probs: Of the actions played.
        entropies: Of the distributions they came from.
        values: The critic's estimates, if it is the baseline; for episode credit, the first step's.
        expected_last: The last step's expected reward `[instances, rollouts]`, if it is exact.
        reference_log_probs: Of the same actions under the reference policy, if there is a KL term.
        supplied: The caller's estimates of the return from each action on, if it gives any.
        team: The processes whose batches count as one with this.
        simulator: With `instances`, where the episodes came from; None on a stepped env.
    """

    actions: Tensor
    rewards: Tensor
    live: Tensor
    chosen: Tensor
    log_probs: Tensor
    entropies: Tensor
    values: Tensor | None = None
    expected_last: Tensor | None = None
    reference_log_probs: Tensor | None = None
    supplied: Tensor | None = None
    team: Team = field(default_factory=Team)
    simulator: Simulator | None = None
    instances: Any = None

    def step_mean(self, values: Tensor, live: Tensor) -> Tensor:
        """Average over the steps of the whole team. Its gradient is this rank's share, so scaled
        that the ranks' mean gradient is the whole."""
        own = step_mean(values, live)
        if self.team.size == 1:
            return own
        own = own * (live.sum() / self.team.mean(live.sum()).clamp(min=1e-9))
        return own + (self.team.mean(own) - own.detach())


def play(
    network: Network,
    simulator: Simulator,
    instances: Any,
    settings: ReinforceSettings,
    script: Tensor | None = None,
    reference: Network | None = None,
) -> Experience:
    """Encode each instance once, sample its rollouts or follow a script, and score them."""
    assert settings.rollouts is not None
    decoding = Decoding(
        rollouts=settings.rollouts,
        multi_start=settings.multi_start,
        temperature=settings.temperature,
        greedy_share=settings.greedy_share,
        action_dropout=settings.action_dropout,
    )
    batch = simulator.start(instances)
    with linear_precision(settings.precision, simulator.device):
        cache = network.encode(batch.constants())
    needs_steps = settings.ent_coef or settings.exact_last_step or settings.baseline == "critic"
    needs_steps = needs_steps or (reference is not None and not reference.offers("follow"))
    if (
        script is None
        and not needs_steps
        and (fused := play_at_once(network, cache, batch, decoding))
    ):
        trajectory, (_, log_probs, entropies) = fused
    else:
        with torch.set_grad_enabled(not network.offers("score")):
            foresee = partial(_endings, settings) if settings.exact_last_step else None
            trajectory = roll_out(
                network, cache, batch, decoding, record=True, foresee=foresee, script=script
            )
        log_probs, entropy, last = _score(network, cache, trajectory, decoding)
        with torch.set_grad_enabled(settings.ent_coef > 0):
            entropies = entropy()
    experience = Experience(
        actions=trajectory.actions,
        rewards=trajectory.rewards,
        live=trajectory.live,
        chosen=trajectory.live.clone(),
        log_probs=log_probs,
        entropies=entropies,
        simulator=simulator,
        instances=instances,
    )
    if reference is not None:
        experience.reference_log_probs = _under(reference, batch, trajectory, decoding)
    if settings.multi_start:
        experience.chosen[..., 0] = False
    if settings.baseline == "critic":
        steps = zip(trajectory.memories, trajectory.observations, strict=True)
        counted = list(steps)[: 1 if settings.credit == "episode" else None]
        experience.values = trajectory.stack([network.value(cache, *step) for step in counted])
    if trajectory.endings is not None:
        rewards, outcomes = trajectory.endings
        rewards = torch.where(last.mask, rewards, 0.0)  # type: ignore[arg-type]
        chances = last.probs * trajectory.live[..., -1:]
        if settings.sharpness is not None:
            sizes: Any = simulator.problem.num_outcomes, settings.sharpness, settings.scale_floor
            rewards = ranking_rewards(chances.detach(), rewards, outcomes, *sizes)
        experience.expected_last = (chances * rewards).sum(-1)
    return experience


@torch.no_grad()
def _under(network: Network, start: Batch, trajectory: Trajectory, decoding: Decoding) -> Tensor:
    """Return the log-probabilities that another network gives to a trajectory's actions."""
    cache = network.encode(start.constants())
    if not trajectory.observations:
        return network.follow(cache, start.episodes.problem, decoding, trajectory.actions).log_probs
    if not network.offers("score"):
        memory = None
        steps: list[MaskedCategorical] = []
        for observation, own in zip(trajectory.observations, trajectory.distributions, strict=True):
            logits, memory = network.step(cache, memory, observation)
            if not steps:
                memory = fork_memory(memory, torch.zeros_like(trajectory.actions[..., 0]))
            steps.append(decoding.distribution(logits, own.mask))  # type: ignore[arg-type]
        trajectory = replace(trajectory, distributions=steps)
    return _score(network, cache, trajectory, decoding)[0]


def _endings(settings: ReinforceSettings, batch: Batch) -> tuple[Tensor, Tensor | None]:
    return batch.final_rewards(), None if settings.sharpness is None else batch.final_outcomes()


def _score(
    network: Network, cache: Any, trajectory: Trajectory, decoding: Decoding
) -> tuple[Tensor, Callable[[], Tensor], MaskedCategorical]:
    """Return log-probabilities, a function for the entropies, and the last step's distribution."""
    steps = trajectory.distributions
    if network.offers("score"):
        masks = trajectory.stack([step.mask for step in steps])  # type: ignore[misc]
        whole = decoding.distribution(network.score(cache, trajectory), masks)
        return whole.log_prob(trajectory.actions), whole.entropy, whole[:, :, -1]
    actions = trajectory.actions.unbind(-1)
    log_probs = trajectory.stack([step.log_prob(a) for step, a in zip(steps, actions, strict=True)])
    return log_probs, lambda: trajectory.stack([step.entropy() for step in steps]), steps[-1]

"""From a batch of experience to the loss that `Reinforce` descends."""

import torch
from torch import Tensor

from . import losses
from .baselines import Baseline
from .experience import Experience
from .settings import ReinforceSettings


def objective(
    experience: Experience, baseline: Baseline, settings: ReinforceSettings
) -> tuple[Tensor, dict[str, Tensor]]:
    """Return the loss, and the figures to log."""
    rewards, sampled, expected = experience.rewards, experience.chosen, experience.expected_last
    if expected is not None:  # The expectation stands in for the last reward and its sampling.
        rewards, sampled = rewards.clone(), sampled.clone()
        rewards[..., -1], sampled[..., -1] = expected.detach(), False
    drift = None
    if experience.reference_log_probs is not None:
        drift = losses.log_ratios(
            experience.log_probs, experience.reference_log_probs, experience.chosen
        )
    returns = _returns(rewards, drift, experience.supplied, settings)
    counted = experience.live[..., : returns.shape[-1]]
    advantages = baseline.advantages(returns, experience)
    scale = _scale(experience, advantages, returns, settings)
    if settings.divide_by_length:
        scale = scale * experience.live.sum(-1, keepdim=True)

    actor = losses.policy_gradient_loss(experience.log_probs, advantages / scale, sampled)
    if expected is not None:
        actor = actor - (expected[..., None] / scale.to(expected.dtype)).mean()
        if drift is not None:  # The expectation leaves out the last step's share of the KL term.
            last = experience.chosen & ~sampled
            penalty = -settings.kl_coef * drift / scale
            actor = actor + losses.policy_gradient_loss(experience.log_probs, penalty, last)
    loss = actor
    if settings.ent_coef:
        loss = loss - settings.ent_coef * losses.episode_mean(
            experience.entropies, experience.chosen
        )
    figures = {
        "reward": experience.rewards.sum(-1).mean(),
        "actor_loss": actor,
        "entropy": losses.step_mean(experience.entropies, experience.chosen),
    }
    if drift is not None:
        figures["kl"] = drift.sum(-1).mean()
    if settings.baseline == "critic":
        assert experience.values is not None
        values = experience.values[..., : returns.shape[-1]]
        figures["critic_loss"] = experience.step_mean(
            losses.critic_errors(values, returns), counted
        )
        loss = loss + settings.vf_coef * figures["critic_loss"]
    return loss, figures


def imitation_objective(experience: Experience) -> tuple[Tensor, dict[str, Tensor]]:
    """Return the negative log-likelihood of an episode, and the figures to log."""
    loss = -losses.episode_mean(experience.log_probs, experience.live)
    return loss, {"imitation_loss": loss}


def _returns(
    rewards: Tensor, drift: Tensor | None, supplied: Tensor | None, settings: ReinforceSettings
) -> Tensor:
    """Return what each action is credited with, less the KL term's price for any drift."""
    price = torch.zeros_like(rewards) if drift is None else settings.kl_coef * drift
    if supplied is not None:
        return supplied - losses.discounted_returns(price, 1.0)
    if settings.credit == "episode":
        return (rewards - price).sum(-1, keepdim=True)
    return losses.discounted_returns(rewards - price, settings.gamma)


def _scale(
    experience: Experience, advantages: Tensor, returns: Tensor, settings: ReinforceSettings
) -> Tensor:
    if settings.advantage_scale == "std":
        live = experience.live[..., : returns.shape[-1]]
        return experience.step_mean(advantages.square(), live).sqrt() + settings.scale_floor
    if settings.advantage_scale == "group-mean":
        # For rewards of 0 and 1, this is the gradient of the log of the chance of success.
        return returns[..., :1].abs().mean(1, keepdim=True) + settings.scale_floor
    return torch.ones((), dtype=advantages.dtype, device=advantages.device)

"""The pure functions behind `Reinforce`.

Tensors are `[instances, rollouts, steps]`, or broadcast to it. `live` is false on padding, which
never counts. Losses are means over episodes.
"""

import torch
from torch import Tensor


def discounted_returns(rewards: Tensor, gamma: float) -> Tensor:
    """Return, for each step, the discounted sum of its own and all later rewards."""
    returns = rewards.clone()
    for step in range(rewards.shape[-1] - 2, -1, -1):
        returns[..., step] += gamma * returns[..., step + 1]
    return returns


def log_ratios(log_probs: Tensor, reference: Tensor, live: Tensor) -> Tensor:
    """Return each action's log(p / reference), whose sum over an episode estimates the KL.

    Charged as a cost, it gives an unbiased gradient of that KL (Ziegler et al., 2019).
    """
    return torch.where(live, log_probs.detach() - reference, 0.0).double()


def group_mean_advantages(returns: Tensor) -> Tensor:
    """Compare with the mean over an instance's rollouts (Kwon et al., 2020)."""
    return returns - returns.mean(1, keepdim=True)


def leave_one_out_advantages(returns: Tensor) -> Tensor:
    """Compare with the mean of an instance's other rollouts: unbiased (Kool et al., 2019)."""
    count = returns.shape[1]
    return group_mean_advantages(returns) * (count / (count - 1))


def rank_advantages(returns: Tensor) -> Tensor:
    """Return the share of an instance's other rollouts that each beats, less those it loses to.

    Returns within a billionth of each other tie: a tour summed from two starts rounds two ways.
    """
    gaps = returns[:, :, None] - returns[:, None, :]
    decided = gaps.abs() > 1e-9 * returns.abs().amax(1, keepdim=True)[:, None]
    return (gaps.sign() * decided).sum(2) / (returns.shape[1] - 1)


def ranking_rewards(
    chances: Tensor, rewards: Tensor, outcomes: Tensor, count: int, sharpness: float, floor: float
) -> Tensor:
    """Return last-step rewards whose policy gradient lifts good answers above their rivals.

    Let p be an answer's chance over an instance's rollouts, and v the mean reward of an answer that
    is picked in proportion to p ** sharpness. The result is the derivative by p of
    log(v * sum(p) ** 0.25 + floor). Without the sum, most rollouts come to end on no answer at all.

    Args:
        chances: Of each last action, `[instances, rollouts, actions]`.
        rewards: Of the same shape. Actions with one answer must have one reward.
        outcomes: Their answers, from 1 to `count`; 0 is none.
        count: How many answers there are.
        sharpness: At least 1.
        floor: Above 0. The higher, the less an answer far down the ranking counts.
    """
    index, empty = outcomes.flatten(1).long(), chances.new_zeros(len(chances), count + 1)
    p = empty.scatter_add(1, index, chances.flatten(1)) / chances.shape[1]
    paid = empty.scatter_add(1, index, (chances * rewards).flatten(1)) / chances.shape[1]
    p[:, 0] = paid[:, 0] = 0
    with torch.enable_grad():
        worth, p = paid / p.clamp(min=1e-20), p.requires_grad_()
        weights = (p / p.detach().amax(1, keepdim=True).clamp(min=1e-12)) ** sharpness
        picks = weights / weights.sum(1, keepdim=True).clamp(min=0.5)
        expected = (p.sum(1) + 1e-12) ** 0.25 * (picks * worth).sum(1)
        (slopes,) = torch.autograd.grad((expected + floor).log().sum(), p)
    slopes[:, 0] = 0
    return slopes.gather(1, index).view_as(chances)


def episode_mean(values: Tensor, live: Tensor) -> Tensor:
    """Sum over each episode's steps, and average over episodes."""
    return torch.where(live, values, 0.0).sum(-1).mean()


def step_mean(values: Tensor, live: Tensor) -> Tensor:
    """Average over all steps."""
    return torch.where(live, values, 0.0).sum() / live.sum().clamp(min=1)


def policy_gradient_loss(log_probs: Tensor, advantages: Tensor, live: Tensor) -> Tensor:
    """Return the surrogate whose gradient is minus the REINFORCE estimate (Williams, 1992)."""
    return -episode_mean(log_probs * advantages.detach().to(log_probs.dtype), live)


def critic_errors(values: Tensor, returns: Tensor) -> Tensor:
    """Return the squared error of each of a critic's estimates."""
    return (values - returns.detach().to(values.dtype)).square()

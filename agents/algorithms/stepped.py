"""Experience from stepping an SB3 `VecEnv`: any Gymnasium env, or one of ours under a wrapper."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import obs_as_tensor

from .experience import Experience


def step_episodes(model: Any, callback: BaseCallback) -> Experience | None:
    """Play one whole episode in each env. Return None if a callback stops the training.

    Keeping whatever has finished by some deadline would favour short episodes, so envs that finish
    early play on unrecorded until the last is done, and then all are reset.
    """
    env, policy = model.env, model.policy
    running = np.ones(env.num_envs, bool)
    steps: list[tuple[Any, ...]] = []
    while running.any():
        policy.set_training_mode(False)  # A callback may have changed it.
        observation = _copied(model._last_obs)
        with torch.no_grad():
            tensors = obs_as_tensor(observation, model.device)
            actions = _choose(policy.get_distribution(tensors), model.settings.greedy_share)
        new_obs, rewards, dones, infos = env.step(_within_bounds(actions, env.action_space))
        steps.append((observation, actions, np.where(running, rewards, 0.0), running))
        model._last_obs, running = new_obs, running & ~dones
        model.num_timesteps += env.num_envs
        model._update_info_buffer(infos, dones)
        callback.update_locals(locals())
        if not callback.on_step():
            model._last_obs = None  # The next call to learn() must begin with whole episodes.
            return None
    if not dones.all():
        model._last_obs = env.reset()
    return _score(model, *zip(*steps, strict=True))


def _choose(distribution: Any, greedy_share: float) -> np.ndarray:
    actions = distribution.get_actions()
    if greedy_share:
        exploits = torch.rand(len(actions), device=actions.device) < greedy_share
        actions[exploits] = distribution.mode()[exploits]
    return actions.cpu().numpy()


def _score(model: Any, observations: Any, actions: Any, rewards: Any, live: Any) -> Experience:
    def by_episode(steps: Any) -> torch.Tensor:
        return torch.as_tensor(np.stack(steps, axis=1)[:, None], device=model.device)

    counted = by_episode(live)

    def spread(values: torch.Tensor) -> torch.Tensor:
        return values.new_zeros(counted.shape).masked_scatter(counted, values.flatten())

    if isinstance(observations[0], dict):
        seen: Any = {
            key: by_episode([step[key] for step in observations])[counted]
            for key in observations[0]
        }
    else:
        seen = by_episode(observations)[counted]
    played = by_episode(actions)
    model.policy.set_training_mode(True)
    distribution = model.policy.get_distribution(seen)
    log_probs, entropies = distribution.log_prob(played[counted]), distribution.entropy()
    has_critic = model.settings.baseline == "critic"
    reference = None
    if model.settings.kl_coef:
        with torch.no_grad():
            reference = spread(model.reference.get_distribution(seen).log_prob(played[counted]))
    return Experience(
        actions=played,
        rewards=by_episode(rewards).double(),
        live=counted,
        chosen=counted,
        log_probs=spread(log_probs),
        entropies=spread(-log_probs if entropies is None else entropies),
        values=spread(model.policy.predict_values(seen)) if has_critic else None,
        reference_log_probs=reference,
    )


def _copied(observation: Any) -> Any:
    """Copy an observation, since someone else's env may reuse its buffers."""
    if isinstance(observation, dict):
        return {key: np.array(value) for key, value in observation.items()}
    return np.array(observation)


def _within_bounds(actions: np.ndarray, space: spaces.Space) -> np.ndarray:
    if isinstance(space, spaces.Box):
        return np.clip(actions.reshape(-1, *space.shape), space.low, space.high)
    return actions

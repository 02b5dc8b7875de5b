"""SB3's DQN, with an action mask that holds everywhere."""

import inspect
from functools import partial
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from stable_baselines3 import DQN
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize
from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor
from torch.nn import functional

from seqenvs.arrays import resolve_device, to_numpy
from seqenvs.checks import one_of, whole_number
from seqenvs.errors import InputError
from seqenvs.memory import memory_bytes
from seqenvs.registry import registered_ids
from seqenvs.stepper import row_bytes

from ..policies import SequencePolicy
from ..policies.values import CandidateQPolicy, best_allowed, masking
from ..vec_env import make_vec_env
from ..vec_masks import MASK, MaskInInfo, VecMaskInObservation, shows_mask, with_mask
from .base import Algorithm, DivergenceError

_DEFAULT_TRANSITIONS, _DEFAULT_BYTES = 1_000_000, 2**30
_SHARE_OF_MEMORY = 0.8
# SB3's defaults, like its rate of 1e-4, are Atari's: they suit runs of millions of steps.
_DEFAULTS = {"batch_size": 128, "target_update_interval": 1000, "exploration_fraction": 0.5}


class MaskedDQN(Algorithm, DQN):
    """Deep Q-learning that keeps to an action mask.

    The mask is `observation["action_mask"]`. An env that has it in its info, or has an
    `action_masks()` method, goes through `wrap_env`. The mask holds in warm-up, in exploration (one
    coin for each env), in the greedy choice and in the target's maximum. A checkpoint holds no
    replay buffer, so a loaded model first refills it.

    Args:
        policy: One of SB3's for DQN, or a seqenvs policy, whose logits become Q-values.
        env: An env, a `VecEnv`, a `VectorEnv` or an id.
        learning_rate: A rate, or a function of the share of the run that is left.
        buffer_size: Transitions to keep: by default a million, or as many as fit in 1 GiB.
        double_q: Choose the next action by the online network (van Hasselt et al., 2016).
        device: `"auto"`, `"cpu"` or `"cuda"`.
        **keywords: Any other of `stable_baselines3.DQN`. Here `batch_size` defaults to 128,
            `target_update_interval` to 1,000 and `exploration_fraction` to 0.5.
    """

    policy: Any

    def __init__(
        self,
        policy: Any,
        env: GymEnv | VectorEnv | str | None,
        learning_rate: float | Schedule = 1e-3,
        buffer_size: int | None = None,
        *,
        double_q: bool = True,
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
        **keywords: Any,
    ) -> None:
        for name in keywords:
            one_of("A keyword", name, [*inspect.signature(DQN).parameters, "double_q"])
        if isinstance(policy, str):  # SB3 refuses the name "MlpPolicy" beside any Dict.
            policy = self._get_policy_from_name(policy)
        env = None if env is None else self.wrap_env(env)
        self.double_q, keywords = double_q, _DEFAULTS | keywords
        self._asked = keywords | {"buffer_size": buffer_size, "double_q": double_q}
        self._asked.pop("tensorboard_log", None)
        keywords |= {"device": resolve_device(device), "_init_setup_model": _init_setup_model}
        super().__init__(policy, env, learning_rate, **keywords)  # type: ignore[arg-type]

    @staticmethod
    def wrap_env(env: Any) -> VecEnv:
        """Return a `VecEnv` with the mask in its observations, as for `evaluate_policy`.

        It takes an env, a `VecEnv`, a `VectorEnv` or an id. An observation that is no dict becomes
        `{"observation": ..., "action_mask": ...}`.
        """
        if isinstance(env, str) and env in gymnasium.registry.keys() - registered_ids():
            env = gymnasium.make(env)
        elif isinstance(env, str | VectorEnv):
            env = make_vec_env(env)
        if not isinstance(env.action_space, spaces.Discrete) or env.action_space.start:
            raise InputError(
                f"MaskedDQN needs Discrete actions that count from 0, not {env.action_space}. "
                "Convert them in a wrapper, or use Reinforce."
            )
        if shows_mask(env.observation_space):
            return DQN._wrap_env(env)
        if isinstance(env, gymnasium.Env):
            env = MaskInInfo(env)
        elif unwrap_vec_normalize(env) is not None:
            raise InputError(
                "The replay buffer takes VecNormalize's raw observations, which lack the mask. "
                "Use VecNormalize(MaskedDQN.wrap_env(env), norm_obs_keys=[...]), naming "
                "'observation' or the env's own keys."
            )
        return VecMaskInObservation(DQN._wrap_env(env))

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        super().set_env(self.wrap_env(env), force_reset)

    def _setup_model(self) -> None:
        self.buffer_size = self.n_envs if self.env is None else self._fitting_buffer()
        asked = self.policy_class
        if issubclass(asked, SequencePolicy):
            self.policy_class = partial(CandidateQPolicy, asked)  # type: ignore[assignment]
        elif issubclass(asked, DQNPolicy):
            self.policy_class = masking(asked)
        super()._setup_model()
        self.policy_class = asked

    def _setup_learn(self, *arguments: Any, **keywords: Any) -> Any:
        if self.env is None:
            raise InputError("This model has no env. Pass env= to load(), or call set_env().")
        scaling = self._vec_normalize_env
        if (
            scaling is not None
            and scaling.norm_obs
            and "action_mask" in (scaling.norm_obs_keys or ())
        ):
            raise InputError("VecNormalize would rescale the mask. Give norm_obs_keys without it.")
        if self.buffer_size == self.n_envs:  # It was loaded with no env, to predict.
            kind: Any = self.replay_buffer_class
            self.buffer_size = self._fitting_buffer()
            sizes = self.buffer_size, self.observation_space, self.action_space, self.device
            self.replay_buffer = kind(*sizes, self.n_envs, **self.replay_buffer_kwargs)
        return super()._setup_learn(*arguments, **keywords)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, Any]:
        """Take the best allowed action or, unless `deterministic`, at times any allowed one.

        An observation without a mask needs `action_masks`. With both, an action must pass both.
        """
        if self.policy.training:  # Setting the mode costs more than a small network's answer.
            self.policy.set_training_mode(False)
        tensors, is_batch = self.policy.obs_to_tensor(_masked(observation, action_masks))
        with torch.no_grad():
            actions = to_numpy(best_allowed(self.q_net(tensors), tensors[MASK]))[:, 0]
        if not deterministic:
            explores = torch.rand(len(actions)).numpy() < self.exploration_rate
            actions = np.where(explores, _any_allowed(tensors[MASK]), actions)
        return actions if is_batch else actions.squeeze(0), state

    def _sample_action(self, learning_starts: int, *_: Any, **__: Any) -> Any:
        observation: Any = self._last_obs
        if self.num_timesteps < learning_starts:
            actions = _any_allowed(torch.as_tensor(observation[MASK]))
        else:
            actions, _state = self.predict(observation)
        return actions, actions

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        """Descend on sampled transitions, once the buffer holds `learning_starts` of them."""
        buffer: Any = self.replay_buffer
        if not buffer.full and buffer.size() * self.n_envs < self.learning_starts:
            return
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        for _ in range(gradient_steps):
            batch = buffer.sample(batch_size, env=self._vec_normalize_env)
            values = self.q_net(batch.observations).gather(1, batch.actions.long())
            # An empty mask in a state that is not final is an unknown one: see the env's wrapper.
            known = (batch.dones != 0) | (batch.next_observations[MASK] != 0).any(1, keepdim=True)
            errors = functional.smooth_l1_loss(values, self.targets(batch), reduction="none")
            loss = (errors * known).mean()
            self.policy.optimizer.zero_grad()
            loss.backward()
            norm = torch.nn.utils.clip_grad_norm_(self.q_net.parameters(), self.max_grad_norm)
            if not (loss + norm).isfinite():
                raise DivergenceError(
                    f"The loss or its gradient is not finite at update {self._n_updates + 1}, so "
                    "training stopped before it. Lower the learning rate, and check the rewards."
                )
            self.policy.optimizer.step()
            self._n_updates += 1
            self.logger.record_mean("train/loss", loss.item())
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")

    @torch.no_grad()
    def targets(self, batch: Any) -> Tensor:
        """Return what a sample of the replay buffer should be worth, `[batch, 1]`."""
        after = batch.next_observations
        values = choosing = self.q_net_target(after)
        if self.double_q:
            was_training = self.q_net.training
            choosing = self.q_net.eval()(after)
            self.q_net.train(was_training)
        discounts = self.gamma if batch.discounts is None else batch.discounts
        best = values.gather(1, best_allowed(choosing, after[MASK]))
        return batch.rewards + (1 - batch.dones) * discounts * best

    def _fitting_buffer(self) -> int:
        each = 20 + 2 * row_bytes(self.observation_space)
        if self._asked["buffer_size"] is None:
            return max(2 * self.n_envs, min(_DEFAULT_TRANSITIONS, _DEFAULT_BYTES // each))
        size, memory = whole_number("buffer_size", self._asked["buffer_size"], 1), memory_bytes()
        if size * each > _SHARE_OF_MEMORY * memory:
            raise InputError(
                f"A replay buffer of {size:,} transitions takes {size * each / 1e9:,.1f} GB, and "
                f"there are {memory / 1e9:,.1f} GB. Try buffer_size={int(memory / 2 / each)}."
            )
        return size

    def _keywords(self) -> dict[str, Any]:
        return self._asked | super()._keywords()

    def _progress(self) -> dict[str, Any]:
        return {"calls": self._n_calls, "exploration_rate": self.exploration_rate}

    def _restore_progress(self, progress: dict[str, Any]) -> None:
        self._n_calls, self.exploration_rate = progress["calls"], progress["exploration_rate"]


def _masked(observation: Any, masks: Any) -> Any:
    has_mask = isinstance(observation, dict) and MASK in observation
    if masks is None:
        if not has_mask:
            raise InputError(
                "The observation holds no action mask. Call predict(observation, "
                "action_masks=info['action_mask']), or give evaluate_policy and EvalCallback "
                "MaskedDQN.wrap_env(env)."
            )
        return observation
    masks = to_numpy(masks).astype(bool)
    if has_mask:
        own = to_numpy(observation[MASK]).astype(bool)
        masks = own & masks.reshape(own.shape)
    if not masks.any(axis=-1).all():
        raise InputError("action_masks allows nothing. True or 1 must mark an allowed action.")
    return with_mask(observation, masks)


def _any_allowed(mask: Tensor) -> np.ndarray:
    return to_numpy(best_allowed(torch.rand(mask.shape, device=mask.device), mask))[:, 0]

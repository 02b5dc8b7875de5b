"""REINFORCE as an SB3 algorithm."""

import hashlib
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields
from typing import Any, ClassVar, Self

import numpy as np
import torch
from stable_baselines3.common import policies
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback, Schedule
from stable_baselines3.common.utils import safe_mean

from seqenvs.arrays import resolve_device
from seqenvs.checks import one_of
from seqenvs.errors import InputError
from seqenvs.problem import Problem
from seqenvs.registry import registered_ids
from seqenvs.seeding import instance_range

from ..batch import Simulator
from ..modules import frozen_copy, seeded
from ..policies import SequencePolicy
from ..team import Team
from ..vec_env import ProblemVecEnv, make_vec_env
from .base import Algorithm, DivergenceError
from .baselines import make_baseline
from .experience import Experience, play
from .imitation import Imitation
from .objective import imitation_objective, objective
from .optimizers import make_optimizer
from .reporting import StepProgressBar, report_steps
from .resolving import Situation, resolve
from .settings import ReinforceSettings
from .stepped import step_episodes

_DEFAULT_ENVS = 64


class Reinforce(Algorithm):
    """The policy gradient of whole episodes (Williams, 1992), with a choice of baselines.

    With a `SequencePolicy` on an env from `make_vec_env`, a batch is `n_envs` instances: each is
    encoded once, and its rollouts are played on the policy's device. On any other env, and under
    any wrapper, it steps the `VecEnv`, one episode an env.

    Args:
        policy: A policy class, or its name.
        env: An env, a `VecEnv` or an id. One of our ids gives 64 native envs.
        learning_rate: The highest rate, or a function of the share of the run that is left.
        policy_kwargs: For the policy. An `optimizer_class` here replaces the `optimizer` setting.
        step_values: Given an `Experience`, returns the value to credit each action with, shaped
            like its `rewards`, in place of the sampled return. A checkpoint does not hold it.
        stats_window_size: Episodes behind `rollout/ep_rew_mean`.
        tensorboard_log: A folder for TensorBoard's logs.
        verbose: 1 prints the logs.
        seed: Seeds weights, instances and sampling. Unset, the env's seed serves for the last two.
        device: `"auto"`, `"cpu"` or `"cuda"`.
        **settings: Any of `ReinforceSettings`.

    Attributes:
        reference: The frozen policy of the KL term. Assign another before `learn`, or else it is a
            copy of the policy from before its first policy gradient step.
        variants: Other problems that the network can read, such as other sizes. Batches take turns
            among the env's and these. A checkpoint does not hold them.
        team: Processes that begin with the same weights and seed, and train as one. They take turns
            at the stream of instances, and average their gradients.
    """

    policy_aliases: ClassVar[dict[str, Any]] = {
        "MlpPolicy": policies.ActorCriticPolicy,
        "CnnPolicy": policies.ActorCriticCnnPolicy,
        "MultiInputPolicy": policies.MultiInputActorCriticPolicy,
    }
    policy: Any
    can_spread = True

    def __init__(
        self,
        policy: str | type[policies.BasePolicy],
        env: GymEnv | str | None,
        learning_rate: float | Schedule = ReinforceSettings.learning_rate,
        *,
        policy_kwargs: dict[str, Any] | None = None,
        step_values: Callable[[Experience], Any] | None = None,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
        **settings: Any,
    ) -> None:
        for name in settings:
            one_of("A keyword", name, [field.name for field in fields(ReinforceSettings)])
        if not callable(learning_rate):
            settings["learning_rate"] = learning_rate
        self._asked = self.settings = ReinforceSettings(**settings)
        self.step_values = step_values
        self.reference: Any = None
        self.variants: Sequence[Problem[Any, Any]] = ()
        self.team = Team()
        if isinstance(env, str) and env in registered_ids():
            env = make_vec_env(env, _DEFAULT_ENVS)
        super().__init__(
            policy,
            env,
            learning_rate,
            policy_kwargs=policy_kwargs,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            device=resolve_device(device),
            support_multi_env=True,
            seed=seed,
        )
        self._simulator: Simulator | None = None
        self._stream: int | None = None
        self._instances_used = 0
        if _init_setup_model:
            self._setup_model()

    def _setup_model(self) -> None:
        self._setup_lr_schedule()
        self.set_random_seed(self.seed)
        self.policy = self.policy_class(
            self.observation_space, self.action_space, self.lr_schedule, **self.policy_kwargs
        ).to(self.device)
        if "optimizer_class" not in self.policy_kwargs:
            self.policy.optimizer = make_optimizer(self.policy, self._asked)
        self.settings = self._resolve_settings()
        self.baseline = make_baseline(self.settings, self.policy)
        self.imitation = Imitation(self.policy)

    def _setup_lr_schedule(self) -> None:
        self.lr_schedule = self.learning_rate if callable(self.learning_rate) else self._asked.rate

    def set_random_seed(self, seed: int | None = None) -> None:
        super().set_random_seed(seed)
        if seed is not None:
            self._stream, self._instances_used = seed, 0

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = 10,
        tb_log_name: str = "Reinforce",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Train for this many steps, counted over all rollouts, logging every so many updates.

        Raises:
            DivergenceError: If a loss or gradient is not finite. The weights are left as they were.
        """
        if self.env is None:
            raise InputError("This model has no env. Pass env= to load(), or call set_env().")
        self._prepare_for_env()
        total_timesteps, callback = self._setup_learn(
            total_timesteps, callback, reset_num_timesteps, tb_log_name
        )
        if progress_bar:
            callback = self._init_callback(CallbackList([callback, StepProgressBar()]))
        self._episodes_at_start = self._episode_num
        callback.on_training_start(locals(), globals())
        while self.num_timesteps < total_timesteps and self._update(callback):
            if log_interval and self._n_updates % log_interval == 0:
                self.dump_logs()
        callback.on_training_end()
        return self

    def dump_logs(self) -> None:
        """Write the means since the last call."""
        seconds = max((time.time_ns() - self.start_time) / 1e9, 1e-9)
        record = self.logger.record
        if self.ep_info_buffer:
            record("rollout/ep_rew_mean", safe_mean([info["r"] for info in self.ep_info_buffer]))
            record("rollout/ep_len_mean", safe_mean([info["l"] for info in self.ep_info_buffer]))
        record("time/episodes_per_second", (self._episode_num - self._episodes_at_start) / seconds)
        record("time/fps", int((self.num_timesteps - self._num_timesteps_at_start) / seconds))
        record("time/time_elapsed", int(seconds), exclude="tensorboard")
        record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.dump(step=self.num_timesteps)

    def _update(self, callback: BaseCallback) -> bool:
        """Make one update, unless a callback stops the training first."""
        settings = self.settings
        self._update_current_progress_remaining(self.num_timesteps, self._total_timesteps)
        callback.on_rollout_start()
        imitating = self._is_imitating()
        if settings.kl_coef and self.reference is None and not imitating:
            self.reference = frozen_copy(self.policy)
        optimizer = self.imitation.optimizer if imitating else self.policy.optimizer
        batches = 1 if imitating else settings.accumulate
        optimizer.zero_grad()
        counted, total = (
            (self.num_timesteps, self._episode_num),
            torch.zeros((), device=self.device),
        )
        for _ in range(batches):
            experience = self._collect(callback, imitating)
            if experience is None:
                return False
            experience.team = self.team
            self._episode_num += experience.live.shape[0] * experience.live.shape[1]
            if imitating or settings.self_training:
                loss, figures = imitation_objective(experience)
            else:
                if self.step_values is not None:
                    experience.supplied = self._supplied_values(experience)
                loss, figures = objective(experience, self.baseline, settings)
            (loss / batches).backward()
            for name, figure in figures.items():
                self.logger.record_mean(f"train/{name}", figure.item())
            total += loss.detach()
        if self.team.size > 1:
            self._pool(total, *counted)
        self._require_finite("loss", total)
        callback.on_rollout_end()
        limit = settings.max_grad_norm or np.inf
        norm = torch.nn.utils.clip_grad_norm_(self.policy.parameters(), limit, foreach=True)
        self._require_finite("gradient", norm)
        self._update_learning_rate(optimizer)
        optimizer.step()
        self._n_updates += 1
        if self._simulator is not None and not imitating:
            self.baseline.after_update(self._n_updates, self._simulator, self._derive_seed("test"))
        return True

    def _pool(self, loss: torch.Tensor, steps: int, episodes: int) -> None:
        """Average this update over the team, and count the others' steps since these counts."""
        weights = [weight for weight in self.policy.parameters() if weight.requires_grad]
        counts = [self.num_timesteps - steps, self._episode_num - episodes]
        counts += [weight.grad is not None for weight in weights]
        grads = [torch.zeros_like(each) if each.grad is None else each.grad for each in weights]
        norms = (part for part in self.policy.modules() if hasattr(part, "running_mean"))
        statistics = [part for norm in norms for part in norm.buffers() if part.is_floating_point()]
        sums = self.team.pool([loss, *grads, *statistics], counts)
        self.num_timesteps, self._episode_num = steps + sums[0], episodes + sums[1]
        for weight, grad, users in zip(weights, grads, sums[2:], strict=True):
            weight.grad = grad if users else None

    def _is_imitating(self) -> bool:
        return self.settings.is_imitating(self._current_progress_remaining)

    def _supplied_values(self, experience: Experience) -> torch.Tensor:
        assert self.step_values is not None
        rewards = experience.rewards
        with torch.no_grad(), seeded(self._derive_seed("values"), self.device):
            values = torch.as_tensor(self.step_values(experience)).to(rewards)
        if values.shape != rewards.shape:
            raise InputError(
                f"step_values returned shape {tuple(values.shape)}, but must give one value for "
                f"each instance, rollout and step: {tuple(rewards.shape)}."
            )
        return values

    def _collect(self, callback: BaseCallback, imitating: bool) -> Experience | None:
        if self._simulator is None:
            return step_episodes(self, callback)
        assert self._stream is not None
        network, simulator, settings = self.policy.network, self._simulator, self.settings
        if (
            turn := self._instances_used
            // (self.team.size * self.n_envs)
            % (len(self.variants) + 1)
        ):
            simulator = Simulator(self.variants[turn - 1], self.device)
        first = self._instances_used + self.team.rank * self.n_envs
        stream = self._stream, first, self.n_envs
        if not network.training:
            self.policy.set_training_mode(True)
        with seeded(self._derive_seed("play", first), self.device):
            if imitating:
                experience = self.imitation.demonstration(network, simulator, settings, *stream)
            elif settings.self_training:
                experience, steps = self.imitation.own_best(network, simulator, settings, *stream)
                self.num_timesteps += steps
            else:
                instances = instance_range(simulator.problem, *stream)
                reference = self.reference.network if settings.kl_coef else None
                experience = play(network, simulator, instances, settings, reference=reference)
        self._instances_used += self.team.size * self.n_envs
        return experience if report_steps(self, callback, experience) else None

    def _derive_seed(self, purpose: str, position: int | None = None) -> int:
        """Hash the position in the stream, so that a resumed run draws what it would have."""
        position = self._instances_used if position is None else position
        text = f"{self._stream} {position} {purpose}".encode()
        return int.from_bytes(hashlib.blake2b(text, digest_size=7).digest())

    def _require_finite(self, name: str, value: torch.Tensor) -> None:
        if not value.isfinite():
            raise DivergenceError(
                f"The {name} is {value.item()} at update {self._n_updates + 1}, so training "
                "stopped before it. Lower the learning rate, and check that rewards are finite."
            )

    def _is_native(self) -> bool:
        """Tell whether episodes can be played without stepping the env. With no env, assume so."""
        is_bare = self.env is None or type(self.env) is ProblemVecEnv
        return is_bare and isinstance(self.policy, SequencePolicy)

    def _prepare_for_env(self) -> None:
        """Fit settings, baseline and simulator to the env, which `set_env` may have replaced."""
        earlier, self.settings = self.settings, self._resolve_settings()
        if self.settings.baseline != earlier.baseline:
            self.baseline = make_baseline(self.settings, self.policy)
        if not self._is_native():
            if self.team.size > 1:
                raise InputError("A team needs a seqenvs policy on an env from make_vec_env.")
            self._simulator = None
            return
        env: Any = self.env
        if self._simulator is None or self._simulator.problem is not env.problem:
            self._simulator = Simulator(env.problem, self.device)
        if self._stream is None:
            self._stream = secrets.randbits(63) if env.first_seed is None else env.first_seed

    def _resolve_settings(self) -> ReinforceSettings:
        problem = getattr(self.env, "problem", None) if self._is_native() else None
        situation = Situation(
            self._is_native(), problem, self.action_space, self.step_values is not None
        )
        return resolve(self._asked, situation)

    def _keywords(self) -> dict[str, Any]:
        return asdict(self._asked) | super()._keywords()

    def _progress(self) -> dict[str, Any]:
        return {
            "stream": self._stream,
            "instances_used": self._instances_used,
            "baseline": {self.settings.baseline: self.baseline.state()},
            "imitation": self.imitation.state(),
            "reference": None if self.reference is None else self.reference.state_dict(),
        }

    def _restore_progress(self, progress: dict[str, Any]) -> None:
        self._stream, self._instances_used = progress["stream"], progress["instances_used"]
        self.imitation.restore(progress["imitation"])
        if progress["reference"] is not None:
            self.reference = frozen_copy(self.policy)
            self.reference.load_state_dict(progress["reference"])
        if self.settings.baseline in progress["baseline"]:
            self.baseline.restore(progress["baseline"][self.settings.baseline])

"""SeqGAN (Yu et al., 2017) on `Reinforce`: maximum likelihood, then a game with a discriminator."""

import copy
from dataclasses import asdict, fields
from typing import Any, Self

import torch
from stable_baselines3.common.callbacks import BaseCallback

from seqenvs.errors import InputError

from ..algorithms import Reinforce
from ..algorithms.experience import Experience
from ..batch import Simulator
from ..modules import frozen_copy, seeded
from .adversary import Adversary
from .mimic import Mimic
from .policy import TokenPolicy
from .pretraining import Likelihood
from .rollouts import lag_behind, prefix_values
from .settings import SeqGANSettings
from .sharpening import fitted_temperature
from .writing import constant

_PRETRAINING, _WARMUP, _ROUNDS, _OVER = range(4)
_WARMUP_SHARE, _WARMUP_TURN = 0.3, 20
_LAST_SHARE = 0.99  # The stages end just before the budget does, so that the last one is closed.


class SeqGAN(Reinforce):
    """Trains a `TokenPolicy` on a `Mimic`, in three stages, and stops once they are done.

    First it imitates the examples. Then a discriminator learns to tell them from its samples. In
    each round after that, the generator takes a policy gradient step on the discriminator's score,
    and the discriminator catches up. The scorer is swapped in a copy of the rules, not in the env.

    It takes the arguments of `Reinforce`, and any of `SeqGANSettings`. `Reinforce.load` reads its
    checkpoints too.

    Attributes:
        reference: The generator as maximum likelihood left it, at the same temperature.
        adversary: The discriminator, from the first call to `learn` on.
    """

    imitation: Likelihood
    can_spread = False

    def __init__(self, policy: Any, env: Any, *arguments: Any, **keywords: Any) -> None:
        own = [field.name for field in fields(SeqGANSettings) if field.name in keywords]
        self._given = {name: keywords.pop(name) for name in own}
        self.plan = SeqGANSettings(**self._given)
        self.adversary: Adversary | None = None
        self.stage, self.counts = _PRETRAINING, [0, 0, 0]  # Updates, discriminator steps, rounds.
        self._saved: dict[str, Any] | None = None
        super().__init__(policy, env, *arguments, step_values=self._values, **keywords)

    def share_done(self) -> float:
        if self.stage == _OVER:
            return 1.0
        low, high = self._bounds()
        planned = self._planned() if self.env is not None else 0
        # Only the next update can close a stage, so the plan is not done until it has.
        return min(low + (high - low) * self.counts[self.stage] / max(planned, 1), 1 - 1e-9)

    def learn(self, *arguments: Any, **keywords: Any) -> Self:
        super().learn(*arguments, **keywords)
        if self.num_timesteps >= self._total_timesteps:
            self._close_stages()
        return self

    def control(self) -> Any:
        """Replay the rounds so far from the pre-trained generator, with a constant for a score.

        Whatever this network gains, the discriminator had no part in.
        """
        settings: Any = asdict(self.settings) | {
            "credit": "auto",
            "learning_rate": self.learning_rate,
        }
        twin = Reinforce(
            self.policy_class, self.env, policy_kwargs=self.policy_kwargs, device=self.device,
            step_values=lambda experience: torch.full_like(experience.rewards, 0.5), **settings,
        )  # fmt: skip
        twin.policy.load_state_dict((self.reference or self.policy).state_dict())
        twin.policy.network.temperature.fill_(1.0)
        twin._stream, rounds = self._stream, self.counts[_ROUNDS]
        twin.budget = lambda: 1 - twin._n_updates / rounds
        twin._simulator = Simulator(self._problem.with_scorer(constant), self.device)
        callback = twin._setup_learn(1, None)[1]
        while twin._n_updates < rounds:
            twin._update(callback)
        twin.policy.network.temperature.copy_(self.policy.network.temperature)
        return twin.policy.network

    @property
    def _problem(self) -> Mimic:
        return self.env.problem  # type: ignore[union-attr]

    def _setup_model(self) -> None:
        super()._setup_model()
        if not isinstance(self.policy, TokenPolicy):
            raise InputError(f"SeqGAN trains a TokenPolicy, not {type(self.policy).__name__}.")
        self.imitation = Likelihood(self.policy, self.plan)
        self.rollout_network: Any = frozen_copy(self.policy.network)
        self._round_rate = self.lr_schedule
        self.lr_schedule = self._rate

    def _prepare_for_env(self) -> None:
        if not self._is_native() or not isinstance(self._problem, Mimic):
            raise InputError("SeqGAN needs a corpus: give it make_vec_env(Mimic(...)), unwrapped.")
        super()._prepare_for_env()
        if self.adversary is None:
            with seeded(self._derive_seed("adversary"), torch.device("cpu")):
                self.adversary = Adversary(self._problem, self.plan, self.device)
            if self._saved is not None:
                self.adversary.restore(self._saved)
        self._simulator = Simulator(self._problem.with_scorer(self.adversary), self.device)

    def _update(self, callback: BaseCallback) -> bool:
        self._close_stages()
        if self.stage == _OVER:
            callback.on_rollout_start()  # A run's supervisor makes its last report here.
            return False
        if self.stage == _WARMUP:
            callback.on_rollout_start()
            if not callback.on_step():
                return False
            steps = min(_WARMUP_TURN, self._planned() - self.counts[_WARMUP])
            self._practise(steps)
            self.counts[_WARMUP] += steps
            return True
        if not super()._update(callback):
            return False
        self.counts[self.stage] += 1
        if self.stage == _ROUNDS:
            lag_behind(self.rollout_network, self.policy.network, self.plan.rollout_rate)
            self._practise(self.plan.discriminator_steps)
        return True

    def _close_stages(self) -> None:
        """Move on from each stage whose count or share of the budget is used up."""
        self._update_current_progress_remaining(self.num_timesteps, self._total_timesteps)
        while self.stage < _OVER:
            done = self._stage_done(self._current_progress_remaining)
            if self.stage == _PRETRAINING:
                self.imitation.check(self._problem, done)
            if done < 1:
                return
            if self.stage == _PRETRAINING:
                self.reference = frozen_copy(self.policy)
                self.rollout_network = copy.deepcopy(self.reference.network)
            elif self.stage == _ROUNDS:
                self._sharpen()
            self.stage += 1

    def _sharpen(self) -> None:
        """This comes last, since a discriminator would notice it and the rounds would undo it."""
        network, plan = self.policy.network, self.plan
        heat = plan.sample_temperature or fitted_temperature(
            network, self._problem, plan.self_bleu_margin
        )
        for policy in (self.policy, self.reference):
            policy.network.temperature.fill_(heat)

    def _bounds(self) -> tuple[float, float]:
        """Return the shares of the budget between which the present stage lies."""
        plan = self.plan
        first = plan.pretraining if plan.rounds or plan.discriminator_warmup else 1.0
        second = first + _WARMUP_SHARE * (1 - first) if plan.rounds else 1.0
        marks = (0.0, first, second, 1.0)
        return _LAST_SHARE * marks[self.stage], _LAST_SHARE * marks[self.stage + 1]

    def _planned(self) -> int:
        plan = self.plan
        updates = -(-plan.epochs * len(self._problem.examples.lengths) // self.n_envs)
        updates = max(updates, plan.fewest_updates) if plan.epochs else 0
        return (updates, plan.discriminator_warmup, plan.rounds)[self.stage]

    def _stage_done(self, remaining: float) -> float:
        (low, high), planned = self._bounds(), self._planned()
        if not planned or 1 - remaining >= high:
            return 1.0
        return min(
            1.0,
            max(self.counts[self.stage] / planned, (1 - remaining - low) / max(high - low, 1e-9)),
        )

    def _rate(self, remaining: float) -> float:
        done = self._stage_done(remaining)
        return self.imitation.rate(done) if self._is_imitating() else self._round_rate(1 - done)

    def _is_imitating(self) -> bool:
        return self.stage == _PRETRAINING

    def _values(self, experience: Experience) -> torch.Tensor:
        if not self.plan.completions:
            return experience.rewards.sum(-1, keepdim=True).expand_as(experience.rewards)
        actions = torch.where(experience.live, experience.actions, -1).flatten(0, 1)
        values = prefix_values(
            self.rollout_network, self._problem, actions, self.plan.completions, self.adversary
        )
        return values.view_as(experience.rewards)

    def _practise(self, steps: int) -> None:
        if not steps:
            return
        assert self.adversary is not None
        with seeded(self._derive_seed(f"discriminator {self.counts}"), self.device):
            figures, tokens = self.adversary.practise(
                self.policy.network, self._problem, steps, self.n_envs
            )
        self.num_timesteps += tokens
        self._require_finite("discriminator's loss", figures["discriminator_loss"])
        for name, figure in figures.items():
            self.logger.record_mean(f"train/{name}", figure.item())

    def _progress(self) -> dict[str, Any]:
        own = {
            "plan": asdict(self.plan),
            "stage": self.stage,
            "counts": self.counts,
            "rollout": self.rollout_network.state_dict(),
            "adversary": self._saved if self.adversary is None else self.adversary.state(),
        }
        progress = super()._progress()
        return progress | {
            "imitation": {"optimizer": {}, "best": {}},
            "seqgan": own | {"likelihood": progress["imitation"]},
        }

    def _restore_progress(self, progress: dict[str, Any]) -> None:
        own = progress.get("seqgan")
        if own is None:
            raise InputError("SeqGAN did not save this checkpoint. Load it with Reinforce.load.")
        self.plan = SeqGANSettings(**own["plan"] | self._given)
        self.imitation = Likelihood(self.policy, self.plan)
        super()._restore_progress(progress | {"imitation": own["likelihood"]})
        self.stage, self.counts, self._saved = own["stage"], own["counts"], own["adversary"]
        self.rollout_network.load_state_dict(own["rollout"])

"""What our algorithms share on top of SB3: checkpoints without pickle, and budgets in time."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, Self

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.type_aliases import GymEnv

from seqenvs.checks import one_of
from seqenvs.errors import InputError, InputWarning
from seqenvs.problem import Problem

from ..catalog import POLICIES
from ..checkpoint import Place, Unsaved, read_checkpoint, unsaved_in, write_checkpoint


class DivergenceError(ArithmeticError):
    """Training met a loss or gradient that is not finite."""


class Algorithm(BaseAlgorithm):
    """An SB3 algorithm whose files hold JSON and safetensors only.

    Attributes:
        budget: If set, it gives the share of the run that is left, in place of the step count.
        can_spread: Whether it can train as one of a `Team`.
        notes: Anything JSON that should travel with a checkpoint.
    """

    budget: Callable[[], float] | None = None
    can_spread = False
    notes: Any = None
    _fingerprint: str | None = None

    def share_done(self) -> float:
        """Tell how much of the algorithm's own plan is done, if it has one. At 1 a run ends."""
        return 0.0

    def save(
        self,
        path: Place,
        exclude: Iterable[str] | None = None,
        include: Iterable[str] | None = None,
    ) -> None:
        """Write a checkpoint, atomically. A path with no suffix gets `.zip`.

        `exclude=["optimizer"]` makes a smaller file. There is nothing more to `include`.
        """
        if include:
            raise InputError("A checkpoint holds no pickled attributes. Put JSON in model.notes.")
        names = {policy: name for name, policy in self._known_policies().items()}
        optimizer = self.policy.optimizer
        keep_optimizer = "optimizer" not in (exclude or ())
        content = {
            "algorithm": self._family(),
            "policy": names.get(self.policy_class, Unsaved(self.policy_class.__name__)),
            "keywords": self._keywords(),
            "observation_space": self.observation_space,
            "action_space": self.action_space,
            "n_envs": self.n_envs,
            "steps": self.num_timesteps,
            "episodes": self._episode_num,
            "updates": self._n_updates,
            "weights": self.policy.state_dict(),
            "optimizer": {type(optimizer).__name__: optimizer.state_dict()["state"]}
            if keep_optimizer
            else {},
            "progress": self._progress(),
            "notes": self.notes,
            "fingerprint": self._env_fingerprint() or self._fingerprint,
        }
        write_checkpoint(path, content)

    @classmethod
    def load(  # type: ignore[override]
        cls,
        path: Place,
        env: GymEnv | str | None = None,
        device: torch.device | str = "auto",
        custom_objects: dict[str, Any] | None = None,
        *,
        policy: Any = None,
        **keywords: Any,
    ) -> Self:
        """Read a checkpoint. No code in it is run, and training continues its instance stream.

        Args:
            path: The file, a run folder for its best checkpoint, or a trained model's name.
            env: Needed to train on. It may be of another size, if the weights allow.
            device: Any device, whichever the checkpoint came from.
            custom_objects: SB3's way to pass `keywords`.
            policy: The class, if it is your own.
            **keywords: Constructor arguments to replace. A `seed` starts a new instance stream.
        """
        content = read_checkpoint(path)
        if content["algorithm"] != cls._family():
            raise InputError(
                f"{path} is a checkpoint of {content['algorithm']}. Load it with that class."
            )
        keywords = (custom_objects or {}) | keywords
        merged = _fill_unsaved(path, content["keywords"] | keywords)
        policy = policy or content["policy"]
        if isinstance(policy, Unsaved):
            raise InputError(
                f"{path} holds the weights of your own policy, but never code. "
                f"Call load(path, policy={policy.name})."
            )
        model = cls(policy, env, device=device, _init_setup_model=False, **merged)  # type: ignore[call-arg]
        if env is None:
            model.observation_space = content["observation_space"]
            model.action_space, model.n_envs = content["action_space"], content["n_envs"]
        seed, model.seed = model.seed, None  # Reseeding would replay the first episodes.
        with torch.random.fork_rng(devices=[]):
            model._setup_model()
        model.seed = seed
        model._restore(path, content)
        model.set_random_seed(keywords.get("seed"))
        return model

    def set_parameters(
        self, load_path_or_dict: Any, exact_match: bool = True, device: Any = "auto"
    ) -> None:
        """Take weights from a checkpoint, or from what `get_parameters` returned."""
        if not isinstance(load_path_or_dict, dict):
            self._take_weights(load_path_or_dict, read_checkpoint(load_path_or_dict), exact_match)
        else:
            super().set_parameters(load_path_or_dict, exact_match, device)

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        self._fingerprint = self._env_fingerprint() or self._fingerprint
        super().set_env(env, force_reset)
        self.check_ids(self._problem_of_env())

    def check_ids(self, problem: Problem[Any, Any] | None) -> None:
        """Warn if a problem's ids stand for other names than the weights have learnt."""
        learnt = self._fingerprint or self._env_fingerprint()
        if problem is not None and learnt and problem.fingerprint() not in (None, learnt):
            warnings.warn(
                "This model was trained on other entities, relations or tokens, so ids do not mean "
                "what it has learnt. Give the env its run folder, as graph= or vocabulary=.",
                InputWarning,
                stacklevel=2,
            )

    def _problem_of_env(self) -> Problem[Any, Any] | None:
        if self.env is None or not self.env.has_attr("problem"):
            return None
        problem = self.env.get_attr("problem", 0)[0]
        return problem if isinstance(problem, Problem) else None

    def _env_fingerprint(self) -> str | None:
        problem = self._problem_of_env()
        return None if problem is None else problem.fingerprint()

    def _take_weights(self, path: Place, content: dict[str, Any], strict: bool = True) -> None:
        try:
            self.policy.load_state_dict(content["weights"], strict=strict)
        except RuntimeError as error:
            own, theirs = self.policy_kwargs, content["keywords"]["policy_kwargs"] or {}
            differing = [
                f"{key} {value}"
                for key, value in theirs.items()
                if isinstance(value, int | str) and own.get(key, value) != value
            ]
            cause = f"{str(error).splitlines()[1].strip():.200} Use the env of their training."
            if differing:
                cause = f"they need {', '.join(differing)}. Give those settings too."
            raise InputError(f"The weights in {path} do not fit: {cause}") from None
        self._fingerprint = content.get("fingerprint")
        self.check_ids(self._problem_of_env())

    def _restore(self, path: Place, content: dict[str, Any]) -> None:
        self._take_weights(path, content)
        optimizer = self.policy.optimizer
        state = content["optimizer"].get(type(optimizer).__name__, {})
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        self.num_timesteps, self._episode_num = content["steps"], content["episodes"]
        self._n_updates, self.notes = content["updates"], content["notes"]
        self._restore_progress(content["progress"])

    def _keywords(self) -> dict[str, Any]:
        """Return the constructor arguments that rebuild this model."""
        rate = self.learning_rate
        if callable(rate):
            rate = Unsaved("schedule", float(rate(self._current_progress_remaining)))  # type: ignore[assignment]
        return {
            "learning_rate": rate,
            "policy_kwargs": self.policy_kwargs,
            "stats_window_size": self._stats_window_size,
            "verbose": self.verbose,
            "seed": self.seed,
        }

    def _progress(self) -> dict[str, Any]:
        """Return the algorithm's own state, beyond weights and optimiser."""
        return {}

    def _restore_progress(self, progress: dict[str, Any]) -> None:
        """Take back what `_progress` returned."""

    @classmethod
    def _family(cls) -> str:
        """Name our algorithm that this class is, or derives from."""
        return next(base for base in cls.__mro__ if Algorithm in base.__bases__).__name__

    def _known_policies(self) -> dict[str, Any]:
        return POLICIES | self.policy_aliases

    def _get_policy_from_name(self, policy_name: str) -> Any:
        known = self._known_policies()
        return known[one_of("policy", policy_name, known)]

    def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: int) -> None:
        if self.budget is None:
            super()._update_current_progress_remaining(num_timesteps, total_timesteps)
        else:
            self._current_progress_remaining = self.budget()


def _fill_unsaved(path: Place, keywords: dict[str, Any]) -> dict[str, Any]:
    rate = keywords["learning_rate"]
    if isinstance(rate, Unsaved):
        warnings.warn(
            f"{path} was trained with a learning-rate function, which is not stored. Its last "
            f"value, {rate.stand_in:g}, is used; pass learning_rate= to train on with another.",
            InputWarning,
            stacklevel=3,
        )
        keywords = keywords | {"learning_rate": rate.stand_in}
    for name, value in keywords.items():
        for missing in unsaved_in(value):
            raise InputError(
                f"{name} held {missing.name}, which is code and so is not in {path}. "
                f"Pass {name}= to load() again."
            )
    return keywords

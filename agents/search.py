"""Greedy, sampling, multi-start and beam search, for any problem and any `Network`.

Each takes a model (or its policy, or the network), the problem and some instances, and returns
`Solutions`. `instances` holds the numbers of some in the problem's finite set, by default all in
order; or what `instance_range` or the problem's `generate` made. All are searched in one batch.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqenvs.arrays import rebuild, to_numpy
from seqenvs.checks import whole_number
from seqenvs.episodes import Episodes
from seqenvs.errors import InputError
from seqenvs.problem import Problem
from seqenvs.seeding import listed_instances

from .batch import Batch, Simulator, fork_memory
from .modules import evaluating
from .policies import Network, Observation, SequencePolicy
from .rollout import Decoding, play_at_once, roll_out

__all__ = ["Solutions", "beam_search", "greedy", "multi_start", "sample"]


@dataclass(frozen=True)
class Solutions:
    """Finished episodes, the same number for each instance.

    Attributes:
        actions: int64 `[instances, count, steps]`; -1 after an episode's end.
        returns: float64 `[instances, count]`.
        episodes: The final states, in row `instance * count + solution`.
        log_probs: Beam search only: `[instances, count]`, likeliest first. Where an instance has
            fewer sequences than another, the rest repeat one and have -inf here.
    """

    actions: np.ndarray
    returns: np.ndarray
    episodes: Episodes
    log_probs: np.ndarray | None = None

    def best(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each instance's highest-scoring actions, and their return.

        This picks by the reward. Where that reads a label, as on a graph, it is no prediction: take
        a beam's likeliest, `actions[:, 0]`.
        """
        index = (np.arange(len(self.returns)), self.returns.argmax(axis=1))
        return self.actions[index], self.returns[index]

    def states(self) -> Any:
        """Return the final states as NumPy, each field `[instances, count, ...]`."""
        state, shape = self.episodes.state, self.returns.shape
        return rebuild(state, (to_numpy(part).reshape(*shape, *part.shape[1:]) for part in state))


def greedy(model: Any, problem: Problem[Any, Any] | Simulator, instances: Any = None) -> Solutions:
    """Take the likeliest action at every step."""
    return _decode(model, problem, instances, Decoding(greedy=True))


def sample(
    model: Any,
    problem: Problem[Any, Any] | Simulator,
    instances: Any = None,
    count: int = 1,
    temperature: float = 1.0,
) -> Solutions:
    """Draw `count` episodes of each instance, with torch's global random generator."""
    if not temperature > 0:
        raise InputError(f"temperature is {temperature}, but must be above 0. Or use greedy().")
    decoding = Decoding(whole_number("count", count, 1), temperature=temperature)
    return _decode(model, problem, instances, decoding)


def multi_start(
    model: Any,
    problem: Problem[Any, Any] | Simulator,
    instances: Any = None,
    count: int | None = None,
) -> Solutions:
    """Go on greedily from each allowed first action, or from the first `count` of them."""
    rules = problem.problem if isinstance(problem, Simulator) else problem
    count = rules.num_actions if count is None else whole_number("count", count, 1)
    return _decode(model, problem, instances, Decoding(count, greedy=True, multi_start=True))


def beam_search(
    model: Any,
    problem: Problem[Any, Any] | Simulator,
    instances: Any = None,
    width: int = 10,
    branching: Sequence[int] | None = None,
) -> Solutions:
    """Keep the `width` likeliest sequences at every step.

    `branching[t]`, if given, also limits how many children each sequence has at step t.
    """
    with _searching(model, problem, instances) as start:
        beam = _Beam(*start, width, branching)
        while not beam.steps or not beam.batch.is_over(beam.steps):
            beam.advance()
        whole = beam.returns[..., None]
        whole = beam.batch.settle(whole, torch.ones_like(whole, dtype=torch.bool))
    actions, returns, scores = map(to_numpy, (beam.history, whole[..., 0], beam.scores))
    return Solutions(actions, returns, beam.batch.episodes, scores)


def last_choices(
    model: Any,
    problem: Problem[Any, Any] | Simulator,
    instances: Any,
    width: int,
    branching: Sequence[int] | None = None,
) -> tuple[Batch, Observation, Tensor]:
    """Do `beam_search` up to the horizon's last step, and keep every way to take that step.

    Returns:
        The episodes before it, their observation, and the log-probability of each whole sequence,
        `[instances, beam, actions]`; -inf where there is none.
    """
    with _searching(model, problem, instances) as start:
        beam = _Beam(*start, width, branching)
        for _ in range(beam.batch.episodes.problem.horizon - 1):
            beam.advance()
        return beam.batch, *beam.children()


class _Beam:
    """The likeliest sequences so far. Tensors begin `[instances, beam]`."""

    def __init__(
        self,
        network: Network,
        cache: Any,
        batch: Batch,
        width: int,
        branching: Sequence[int] | None,
    ) -> None:
        self.network, self.cache, self.batch = network, cache, batch
        self.width = whole_number("width", width, 1)
        self.limits = [whole_number("Each branching", limit, 1) for limit in branching or ()]
        self.memory: Any = None
        self.steps = 0
        self.scores = torch.zeros_like(batch.live(), dtype=torch.float32)
        self.returns = torch.zeros_like(self.scores, dtype=torch.float64)
        self.history = torch.zeros_like(self.scores, dtype=torch.int64)[..., None][..., :0]

    def children(self) -> tuple[Observation, Tensor]:
        """Score each way on. Masked actions get -inf; a finished sequence has one child, itself."""
        observation, live = self.batch.observe(), self.batch.live()
        logits, self.memory = self.network.step(self.cache, self.memory, observation)
        log_probs = torch.where(observation["action_mask"], logits, -torch.inf).log_softmax(-1)
        if not live.all():
            log_probs[~live] = -torch.inf
            log_probs[..., 0].masked_fill_(~live, 0.0)
        for limit in self.limits[self.steps : self.steps + 1]:
            best, actions = log_probs.topk(min(limit, log_probs.shape[-1]))
            log_probs.fill_(-torch.inf).scatter_(-1, actions, best)
        return observation, log_probs.add_(self.scores[..., None])

    def advance(self) -> None:
        children = self.children()[1]
        scores, index = children.flatten(1).topk(min(self.width, children[0].numel()))
        is_real = scores > -torch.inf
        used = slice(max(1, int(is_real.sum(1).max())))
        index = torch.where(is_real, index, index[:, :1])[:, used]  # Spare slots move legally.
        parents, action = index // children.shape[-1], index % children.shape[-1]
        self.batch, self.scores = self.batch.fork(parents), scores[:, used]
        kept = fork_memory((self.memory, self.returns, self.history), parents)
        played = torch.where(self.batch.live(), action, -1)
        self.memory, self.history = kept[0], torch.cat([kept[2], played[..., None]], -1)
        self.returns, self.steps = kept[1] + self.batch.advance(action), self.steps + 1


def _decode(
    model: Any, problem: Problem[Any, Any] | Simulator, instances: Any, decoding: Decoding
) -> Solutions:
    with _searching(model, problem, instances) as (network, cache, batch):
        fused = play_at_once(network, cache, batch, decoding)
        trajectory = fused[0] if fused else roll_out(network, cache, batch, decoding)
    actions = torch.where(trajectory.live, trajectory.actions, -1)
    return Solutions(to_numpy(actions), to_numpy(trajectory.returns), trajectory.batch.episodes)


@contextmanager
def _searching(
    model: Any, problem: Problem[Any, Any] | Simulator, instances: Any
) -> Iterator[tuple[Network, Any, Batch]]:
    """Start the episodes and encode them, without dropout or autograd."""
    policy = getattr(model, "policy", model)
    network = getattr(policy, "network", policy)
    if not isinstance(network, Network):
        raise InputError(
            f"Search needs a seqenvs policy such as PointerPolicy, not {type(policy).__name__}."
        )
    if not isinstance(problem, Problem | Simulator):
        raise InputError(f"problem is {problem!r:.60}. Give an env's `unwrapped.problem`.")
    if not isinstance(problem, Simulator):
        if hasattr(model, "check_ids"):
            model.check_ids(problem)
        if isinstance(policy, SequencePolicy):
            boxes = problem.observation_space().items()
            policy.require_fit({key: getattr(box, "high", box) for key, box in boxes})
        problem = Simulator(problem, next(network.parameters(), torch.empty(0)).device)
    with evaluating(network):
        batch = problem.start(_as_instances(problem.problem, instances))
        yield network, network.encode(batch.constants()), batch


def _as_instances(problem: Problem[Any, Any], instances: Any) -> Any:
    if hasattr(instances, "_fields"):
        return instances
    if (count := problem.num_instances) is None:
        raise InputError(
            "This problem generates its instances, so pass instance_range(problem, seed, first, "
            "count). For your own, build the problem on them."
        )
    numbers = np.arange(count) if instances is None else np.atleast_1d(np.asarray(instances))
    if numbers.dtype.kind not in "iu" or numbers.ndim > 1 or not numbers.size:
        raise InputError("instances must be numbers of the problem's own. Leave it out for all.")
    for number in (numbers.min(), numbers.max()):
        whole_number("An instance", number, 0, count - 1)
    return listed_instances(problem, numbers)

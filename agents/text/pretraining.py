"""Maximum-likelihood pre-training, as the lessons that `Reinforce` imitates."""

from typing import Any

import numpy as np
import torch

from seqenvs.arrays import take
from seqenvs.seeding import episode_range, shuffled
from seqenvs.text.vocabulary import Sequences

from ..algorithms.experience import Experience
from ..algorithms.imitation import Imitation
from .mimic import Mimic
from .policy import TokenNetwork
from .settings import SeqGANSettings

_CHECKS = 10
_ROWS = 256


class Likelihood(Imitation):
    """Teaches a corpus in shuffled passes, and keeps the weights that fit held-out data best."""

    def __init__(self, policy: Any, settings: SeqGANSettings) -> None:
        super().__init__(policy)
        self.network, self.settings = policy.network, settings
        self.optimizer = torch.optim.AdamW(
            policy.parameters(),
            betas=(0.9, 0.99),
            weight_decay=settings.pretraining_decay,
            fused=policy.device.type != "meta",
        )
        self.best = {"checks": 0, "nll": np.inf, "weights": None}
        self._rare: tuple[Any, np.ndarray] | None = None

    def demonstration(
        self, network: Any, simulator: Any, settings: Any, *stream: int
    ) -> Experience:
        problem: Mimic = simulator.problem
        rows = shuffled(*episode_range(*stream), len(problem.examples.lengths))
        actions = problem.actions(take(problem.examples, rows))
        if problem.vocabulary.unknown is not None:
            # Tokens seen once are about as common as unseen ones will be (Good, 1953).
            hidden = self._seen_once(problem)[actions] & (torch.rand(actions.shape).numpy() < 0.5)
            actions[hidden] = problem.vocabulary.unknown
        targets = torch.as_tensor(actions, device=simulator.device)
        states = network.teach(network.blank(len(targets)), targets, self.settings.dropout)
        log_probs, entropies = network.chances(states, targets)
        live = targets[:, None] >= 0
        return Experience(
            actions=targets[:, None],
            rewards=torch.zeros_like(live, dtype=torch.float64),
            live=live,
            chosen=live,
            log_probs=log_probs[:, None],
            entropies=entropies[:, None],
        )

    def rate(self, done: float) -> float:
        """Return the learning rate when this share of the pre-training is done."""
        is_constant = self.settings.pretraining_schedule == "constant"
        share = 1 if is_constant else min(0.05 + 9.5 * done, (1 - done) / 0.9)
        return self.settings.pretraining_rate * share

    def check(self, problem: Mimic, done: float) -> None:
        """Score held-out data now and then. Once `done` is 1, go back to the best weights."""
        best, due = self.best, int(done * _CHECKS)
        is_watching = self.settings.pretraining_schedule != "constant" and len(
            problem.held_out.lengths
        )
        if not is_watching or due <= best["checks"]:
            return
        best["checks"], (nll,) = due, mean_nll(self.network, problem, problem.held_out)
        if nll < best["nll"]:
            weights = {name: part.clone() for name, part in self.network.state_dict().items()}
            best["nll"], best["weights"] = nll, weights
        if done >= 1 and best["weights"] is not None:
            self.network.load_state_dict(best["weights"])
            best["weights"] = None

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state | {"best": {}})
        self.best = state["best"]

    def _seen_once(self, problem: Mimic) -> np.ndarray:
        """Flag such tokens. One more entry, which is false, serves the padding's -1."""
        if self._rare is None or self._rare[0] is not problem.examples:
            tokens, lengths = problem.examples
            used = tokens[np.arange(tokens.shape[1]) < lengths[:, None]]
            self._rare = problem.examples, np.bincount(used, minlength=problem.num_actions + 1) == 1
        return self._rare[1]


@torch.no_grad()
def mean_nll(
    network: TokenNetwork, problem: Mimic, sequences: Sequences, temperatures: Any = (1.0,)
) -> list[float]:
    """Return the NLL at each temperature, in nats a token. End tokens count."""
    order, totals, count = np.argsort(sequences.lengths), np.zeros(len(temperatures)), 0
    for first in range(0, len(order), _ROWS):
        actions = problem.actions(take(sequences, order[first : first + _ROWS]))
        targets = torch.as_tensor(actions, device=network.bias.device)
        states = network.teach(network.blank(len(targets)), targets)
        totals -= [network.chances(states, targets, heat)[0].sum().item() for heat in temperatures]
        count += int((actions >= 0).sum())
    return (totals / count).tolist()

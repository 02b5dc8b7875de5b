"""The discriminator's side of the game."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from seqenvs.arrays import take
from seqenvs.text.vocabulary import Sequences

from .appraisal import appraise
from .discriminator import FILTERS, Discriminator
from .mimic import Mimic
from .policy import TokenNetwork
from .settings import SeqGANSettings


class Adversary(nn.Module):
    """A discriminator with its optimiser. Calling it scores tokens and lengths."""

    def __init__(self, problem: Mimic, settings: SeqGANSettings, device: torch.device) -> None:
        super().__init__()
        self.settings = settings
        self.minimum = 0.0 if settings.payment == "probability" else -1e9
        self.discriminator = Discriminator(problem.vocabulary, FILTERS[settings.discriminator])
        if settings.discriminator == "paper":
            self.discriminator.initialise_as_published()
        self.to(device)
        fused = device.type != "meta"
        self.optimizer = torch.optim.Adam(
            self.parameters(), settings.discriminator_rate, fused=fused
        )

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        logits = appraise(self.discriminator, tokens, lengths)
        return logits.sigmoid() if self.settings.payment == "probability" else logits

    def practise(
        self, generator: TokenNetwork, problem: Mimic, steps: int, batch: int
    ) -> tuple[dict[str, Tensor], int]:
        """Take steps against fresh samples. Return the figures to log, and the tokens generated."""
        half, device, settings = max(1, batch // 2), generator.bias.device, self.settings
        with torch.no_grad():
            actions = generator.write(generator.blank(steps * half), problem)
        chosen = torch.randint(len(problem.examples.lengths), (steps * half,)).numpy()
        real = problem.sequences(
            torch.as_tensor(problem.actions(take(problem.examples, chosen)), device=device)
        )
        fake = problem.sequences(actions)
        if settings.noise:
            fake = _damaged(fake, problem, settings.noise)
        labels = (torch.arange(2 * half, device=device) < half).float()
        losses, hits = [], []
        for rows in torch.arange(steps * half, device=device).split(half):
            logits = self.discriminator(
                *_joined(take(real, rows), take(fake, rows)), settings.discriminator_dropout
            )
            loss = functional.binary_cross_entropy_with_logits(logits, labels)
            self.optimizer.zero_grad()
            size = sum(part.square().sum() for part in self.discriminator.output.parameters()) / 2
            penalty = settings.logit_penalty * logits.square().mean()
            (loss + penalty + settings.discriminator_decay * size).backward()
            self.optimizer.step()
            losses.append(loss.detach())
            hits.append(((logits > 0) == labels.bool()).float().mean())
        figures = {"discriminator_loss": losses, "discriminator_accuracy": hits}
        return {name: torch.stack(each).mean() for name, each in figures.items()}, int(
            (actions >= 0).sum()
        )

    def state(self) -> dict[str, Any]:
        """Return what a checkpoint must hold."""
        return {"weights": self.state_dict(), "optimizer": self.optimizer.state_dict()["state"]}

    def restore(self, state: dict[str, Any]) -> None:
        """Take back what `state` returned."""
        self.load_state_dict(state["weights"])
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state["optimizer"]})


def _joined(*parts: Sequences) -> Sequences:
    lengths = torch.cat([part.lengths for part in parts])
    width = int(lengths.max())
    tokens = [functional.pad(part.tokens, (0, width - part.tokens.shape[1])) for part in parts]
    return Sequences(torch.cat(tokens), lengths)


def _damaged(sequences: Sequences, problem: Mimic, share: float) -> Sequences:
    """In a share of the rows, replace tokens at a random rate, and at times the length."""
    tokens, lengths = sequences
    device, rows = tokens.device, len(tokens)
    is_hit = torch.rand(rows, device=device) < share
    allowed = torch.as_tensor(problem.masks[0], device=device).nonzero()[:, 0]
    others = allowed[torch.randint(len(allowed), tokens.shape, device=device)].to(tokens.dtype)
    rates = torch.rand(rows, 1, device=device) * is_hit[:, None]
    is_past = torch.arange(tokens.shape[1], device=device) >= lengths[:, None]
    tokens = torch.where(
        (torch.rand(tokens.shape, device=device) < rates) | is_past, others, tokens
    )
    if problem.end is not None:
        resized = is_hit & (torch.rand(rows, device=device) < 0.5)
        lengths = torch.where(resized, torch.randint_like(lengths, tokens.shape[1]) + 1, lengths)
    return Sequences(tokens, lengths)

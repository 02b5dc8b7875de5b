"""The convolutional discriminator of Yu et al. (2017), to train."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from seqenvs.text import Vocabulary
from seqenvs.text.discriminator import FrozenDiscriminator, framed

from .trunks import drop

FILTERS: dict[str, dict[int, int]] = {
    "small": {2: 100, 3: 200},  # Texygen's
    "medium": {1: 32, 2: 64, 3: 64, 4: 32, 6: 32},
    "paper": {1: 100}
    | dict.fromkeys(range(2, 6), 200)
    | dict.fromkeys(range(6, 11), 100)
    | {15: 160, 20: 160},
}
"""How many filters there are of each width."""


class Discriminator(nn.Module):
    """The trainable twin of `FrozenDiscriminator`. Calling it gives logits."""

    def __init__(self, vocabulary: Vocabulary, filters: Mapping[int, int], size: int = 64) -> None:
        super().__init__()
        self.vocabulary, features = vocabulary, sum(filters.values())
        self.embedding = nn.Parameter(torch.empty(len(vocabulary), size).uniform_(-1, 1))
        self.filters = nn.ParameterList(
            torch.randn(width, size, count) / (width * size) ** 0.5
            for width, count in filters.items()
        )
        self.filter_bias = nn.Parameter(torch.zeros(features))
        self.highway, self.output = nn.Linear(features, 2 * features), nn.Linear(features, 1)
        with torch.no_grad():
            self.highway.bias[features:] -= 2  # The gates begin nearly shut.

    def forward(self, tokens: Tensor, lengths: Tensor, dropout: float = 0) -> Tensor:
        tokens, lengths = self.frame(tokens, lengths)
        embedded, peaks = functional.embedding(tokens, self.table()), []
        for filters in self.filters:
            width = len(filters)
            windows = embedded.unfold(1, width, 1).mT.flatten(2)
            responses = windows @ filters.flatten(0, 1)
            starts = torch.arange(responses.shape[1], device=tokens.device)
            is_past = starts > (lengths - width).clamp(min=0)[:, None]
            peaks.append(responses.masked_fill(is_past[..., None], -torch.inf).max(1).values)
        features = (torch.cat(peaks, dim=1) + self.filter_bias).relu()
        changed, gate = self.highway(features).chunk(2, dim=1)
        return self.output(drop(features.lerp(changed.relu(), gate.sigmoid()), dropout))[:, 0]

    def initialise_as_published(self) -> None:
        """Start from the larger weights of SeqGAN's code, which Adam moves more slowly."""
        for weight in (*self.filters, self.output.weight):
            nn.init.trunc_normal_(weight, std=0.1, a=-0.2, b=0.2)
        nn.init.constant_(self.filter_bias, 0.1)

    def frame(self, tokens: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Add the end tokens and the padding that the filters read."""
        widest = max(len(filters) for filters in self.filters)
        return framed(tokens, lengths, self.vocabulary.end, len(self.vocabulary), widest)

    def table(self) -> Tensor:
        """Return the embeddings, with a last row of zeros for the padding."""
        return functional.pad(self.embedding, (0, 0, 0, 1))

    def frozen(self, max_length: int) -> FrozenDiscriminator:
        """Copy the weights into a scorer that needs no torch."""
        weights = self.state_dict() | {"embedding": self.table()}
        arrays = {name: weight.detach().cpu().numpy() for name, weight in weights.items()}
        return FrozenDiscriminator(self.vocabulary, max_length, arrays)

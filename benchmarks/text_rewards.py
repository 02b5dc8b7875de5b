"""One call of SeqGAN's rollout rewards at the paper's sizes, beside the usual loop, on one thread.

A call completes each of the 19 prefixes of 64 sequences 16 times, over 5,000 tokens, and scores all
19,456 completions. The loop does what public SeqGAN code does, without autograd: for each rollout
and prefix it reruns the LSTM from the start, draws with `multinomial`, and calls a Conv1d
discriminator. Both have the same weights. The generator has those of a random oracle, and the
discriminator is first trained a little, so that its scores spread. `error` is the largest
difference between the two discriminators' probabilities over one call's completions.
"""

import argparse
import resource
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.timing import processor
from seqenvs.agents.text.appraisal import appraise
from seqenvs.agents.text.discriminator import FILTERS, Discriminator
from seqenvs.agents.text.oracles import as_network
from seqenvs.agents.text.policy import TokenNetwork
from seqenvs.agents.text.rollouts import prefix_values
from seqenvs.text import TokenGen
from seqenvs.text.oracle import Oracle

BATCH, LENGTH, ROLLOUTS = 64, 20, 16


class ConvDiscriminator(nn.Module):
    """The usual form of the discriminator."""

    def __init__(self, source: Discriminator) -> None:
        super().__init__()
        self.source = source
        self.kernels = [
            filters.detach().permute(2, 1, 0).contiguous() for filters in source.filters
        ]

    def forward(self, tokens: Tensor) -> Tensor:
        source = self.source
        embedded = functional.embedding(tokens, source.embedding).mT.contiguous()
        peaks = [functional.conv1d(embedded, kernel).amax(2) for kernel in self.kernels]
        features = (torch.cat(peaks, dim=1) + source.filter_bias).relu()
        changed, gate = source.highway(features).chunk(2, dim=1)
        gate = gate.sigmoid()
        return source.output(gate * changed.relu() + (1 - gate) * features)[:, 0].sigmoid()


@torch.no_grad()
def loop_values(network: TokenNetwork, judge: ConvDiscriminator, actions: Tensor) -> Tensor:
    """The baseline."""
    weights, head = network.trunk.layers[0].all_weights[0], network.head()
    values = torch.zeros(BATCH, LENGTH)
    for _ in range(ROLLOUTS):
        for given in range(1, LENGTH):
            tokens, last = actions.clone(), torch.full((BATCH,), network.size)
            state = (torch.zeros(BATCH, 32),) * 2
            for step in range(LENGTH):
                state = torch.lstm_cell(network.embedding[last], state, *weights)
                if step >= given:
                    chances = functional.linear(state[0], *head).softmax(-1)
                    tokens[:, step] = torch.multinomial(chances, 1)[:, 0]
                last = tokens[:, step]
            values[:, given - 1] += judge(tokens) / ROLLOUTS
    values[:, -1] = judge(actions)
    return values


def trained(network: TokenNetwork, problem: TokenGen, size: str) -> Discriminator:
    """Teach a discriminator to tell the generator's sharpened samples from its plain ones."""
    discriminator = Discriminator(problem.vocabulary, FILTERS[size])
    optimizer = torch.optim.Adam(discriminator.parameters(), 3e-4 if size == "paper" else 3e-3)
    labels = (torch.arange(BATCH) < BATCH // 2).float()
    for _ in range(60):
        halves = [network.write(network.blank(BATCH // 2), problem, heat) for heat in (0.7, 1.0)]
        logits = discriminator(*problem.sequences(torch.cat(halves)))
        optimizer.zero_grad()
        functional.binary_cross_entropy_with_logits(logits, labels).backward()
        optimizer.step()
    return discriminator


def seconds(work: Callable[[], object]) -> float:
    """Time one call."""
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def measure(size: str, rounds: int) -> None:
    """Print the times, their ratio, the error and the memory for one discriminator."""
    torch.manual_seed(0)
    problem = TokenGen(lambda tokens, lengths: lengths, 5000, LENGTH)
    network = as_network(Oracle.random())
    discriminator = trained(network, problem, size)
    judge, actions = ConvDiscriminator(discriminator), network.write(network.blank(BATCH), problem)
    seen = []

    def scorer(tokens: Tensor, lengths: Tensor) -> Tensor:
        seen[:] = tokens, appraise(discriminator, tokens, lengths).sigmoid()
        return seen[1]

    def ours() -> None:
        prefix_values(network, problem, actions, ROLLOUTS, scorer)

    ours()
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    with torch.no_grad():
        exact = torch.cat([judge(part.long()) for part in seen[0].split(BATCH)])
    error = (exact - seen[1]).abs().max()
    print(f"{size}: error {error:.1e} on scores of sd {exact.std():.2f}; peak {memory:.2f} GB")
    pairs = [
        (
            seconds(lambda: loop_values(network, judge, actions)),
            statistics.median(seconds(ours) for _ in range(3)),
        )
        for _ in range(rounds)
    ]
    loop, own = map(statistics.median, zip(*pairs, strict=True))
    ratios = sorted(slow / fast for slow, fast in pairs)
    print(
        f"  loop {loop:.1f} s, seqenvs {own:.2f} s: {statistics.median(ratios):.1f} times "
        f"({ratios[0]:.1f} to {ratios[-1]:.1f})", flush=True
    )  # fmt: skip


def main() -> None:
    flags = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    flags.add_argument("--rounds", type=int, default=3)
    rounds = flags.parse_args().rounds
    torch.set_num_threads(1)
    print(processor())
    for size in ("small", "paper"):
        measure(size, rounds)


if __name__ == "__main__":
    main()

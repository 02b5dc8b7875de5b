"""Slow, plain references for text."""

import itertools
import math

import numpy as np
import torch


def oracle_nll(arrays, tokens):
    """SeqGAN's oracle, equation by equation, for one sequence."""
    a = {name: np.asarray(array, np.float64) for name, array in arrays.items()}
    h = c = np.zeros(len(a["b_i"]))
    total, previous = 0.0, 0
    for token in tokens:
        x = a["embedding"][previous]
        i, f, o, g = (x @ a[f"W_{k}"] + h @ a[f"U_{k}"] + a[f"b_{k}"] for k in "ifoc")
        c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
        h = np.tanh(c) / (1 + np.exp(-o))
        logits = h @ a["W_out"] + a["b_out"]
        total += math.log(np.exp(logits).sum()) - logits[token]
        previous = token
    return total / len(tokens)


def discriminator_logit(module, sequence):
    """One sequence through torch's Conv1d, with no batching and so no masks."""
    end = module.vocabulary.end
    ids = torch.tensor(sequence if end is None else [end, *sequence, end])
    peaks = []
    for filters in module.filters:
        embedded = module.embedding[ids].T
        embedded = torch.nn.functional.pad(embedded, (0, max(0, len(filters) - len(ids))))
        peaks.append(torch.nn.functional.conv1d(embedded, filters.permute(2, 1, 0)).amax(1))
    x = (torch.cat(peaks) + module.filter_bias).relu()
    changed, gate = module.highway(x).chunk(2)
    return module.output(gate.sigmoid() * changed.relu() + (1 - gate.sigmoid()) * x).item()


def every_sequence(policy, size, length, end=None, prompt=()):
    """Map each whole action sequence to its probability, through SB3's one-step interface."""

    def chances(prefix):
        mask = np.ones(size, bool)
        if end is not None and not prefix:
            mask[end] = False
        observation = {
            "action_mask": mask,
            "length": np.int32([len(prefix)]),
            "prompt": np.int32(prompt or [-1]),
            "tokens": np.int32([*prefix, *[-1] * (length - len(prefix))]),
        }
        with torch.no_grad():
            return policy.get_distribution(policy.obs_to_tensor(observation)[0]).probs[0].tolist()

    found, pending = {}, {(): 1.0}
    for _ in range(length):
        grown = (
            ((*prefix, token), so_far * chance)
            for prefix, so_far in pending.items()
            for token, chance in enumerate(chances(prefix))
            if chance
        )
        pending = dict(grown)
        found |= {key: pending.pop(key) for key in list(pending) if key[-1] == end}
    return dict(itertools.chain(found.items(), pending.items()))

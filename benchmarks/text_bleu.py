"""BLEU-4 and Self-BLEU-4 of Texygen's 9,984 COCO samples, and their time beside NLTK's.

NLTK scores ten sentences against all 10,000 references, and its time is scaled up to the whole set.
"""

import argparse
import time
from pathlib import Path

from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

from benchmarks.timing import processor
from seqenvs.text import bleu, read_corpus, self_bleu

_BY_NLTK = 10


def main() -> None:
    flags = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    flags.add_argument("folder", type=Path, help="holds coco_samples_mle.txt and coco_test.txt")
    folder = flags.parse_args().folder
    rows, references = (
        read_corpus(folder / f"coco_{name}.txt") for name in ("samples_mle", "test")
    )
    print(processor())
    began, smoothing = time.perf_counter(), SmoothingFunction().method1
    theirs = [
        sentence_bleu(references, row, smoothing_function=smoothing) for row in rows[:_BY_NLTK]
    ]
    slow = (time.perf_counter() - began) * len(rows) / _BY_NLTK
    assert abs(sum(theirs) / _BY_NLTK - bleu(rows[:_BY_NLTK], references)) < 1e-9
    for name, score in (
        ("BLEU-4", lambda: bleu(rows, references)),
        ("Self-BLEU-4", lambda: self_bleu(rows)),
    ):
        began, value = time.perf_counter(), score()
        seconds = time.perf_counter() - began
        print(f"{name} {value:.3f} in {seconds:.2f} s; NLTK takes {slow / seconds:,.0f} times that")


if __name__ == "__main__":
    main()

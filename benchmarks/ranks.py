"""Training steps a second of a preset on two one-thread ranks under torchrun, beside one process.

Each contender trains for the same time, with the preset's batch on each rank, validation and
checkpoints included. "Two apart" is two unconnected runs at once: what the machine can give.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import processor
from seqenvs.agents.checkpoint import read_checkpoint

TORCHRUN = ["-m", "torch.distributed.run", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]


def rate(launcher: list[str], copies: int, args: argparse.Namespace) -> float:
    """Run these copies at once, and return their steps a second in all."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(copy)) for copy in range(copies)]
        words = [sys.executable, *launcher, "train.py", args.preset, "--threads", "1"]
        words += ["--minutes", str(args.minutes), "--validations", "1", "--device", args.device]
        jobs = [
            subprocess.Popen([*words, "--out", out], stdout=subprocess.DEVNULL) for out in folders
        ]
        if sum(job.wait() != 0 for job in jobs):
            raise SystemExit("A run failed.")
        rows = [read_checkpoint(folder / "last.zip")["notes"]["rows"] for folder in folders]
    spans = [
        [row for row in run if row["steps"]] for run in rows
    ]  # The first update loads kernels.
    return sum(
        (run[-1]["steps"] - run[0]["steps"]) / (run[-1]["seconds"] - run[0]["seconds"])
        for run in spans
    )


def main() -> None:
    flags = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    flags.add_argument("--preset", default="tsp")
    flags.add_argument("--minutes", type=float, default=0.2)
    flags.add_argument("--rounds", type=int, default=3)
    flags.add_argument("--device", default="cpu")
    args = flags.parse_args()
    contenders = {
        "One process": ([], 1),
        "Two apart": ([], 2),
        "Two ranks": ([*TORCHRUN, "--master-port", "29517"], 1),
    }
    rounds = [
        {name: rate(*way, args) for name, way in contenders.items()} for _ in range(args.rounds)
    ]
    print(processor())
    for name in contenders:
        ratios = sorted(each[name] / each["One process"] for each in rounds)
        print(
            f"{name:12}{statistics.median(each[name] for each in rounds):12,.0f} steps/s"
            f"{statistics.median(ratios):6.2f} times ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        )


if __name__ == "__main__":
    main()

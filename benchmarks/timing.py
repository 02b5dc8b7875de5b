"""Contenders take turns, so that a noisy machine disturbs them alike."""

import argparse
import platform
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from seqenvs import InputError
from seqenvs.arrays import resolve_device

Job = Callable[[], tuple[float, float]]
"""Does some work, and returns how much it did and the seconds that count."""


def timed(work: Callable[[], object], amount: float) -> Job:
    """Make a job of a function whose whole running time counts."""

    def job() -> tuple[float, float]:
        began = time.perf_counter()
        work()
        wait_for_device()
        return amount, time.perf_counter() - began

    return job


def wait_for_device() -> None:
    """Let a GPU finish what it has been given, so that its time counts."""
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        torch.cuda.synchronize()


def device_flag(flags: argparse.ArgumentParser, default: str | None) -> None:
    """Add --device. `cpu` on an env benchmark times the torch rules in place of the kernels."""
    flags.add_argument("--device", default=default, type=_device, help="cpu, cuda or cuda:N")


def _device(name: str) -> str:
    try:
        return str(resolve_device(name))
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def parser(description: str | None, seconds: float, rounds: int) -> argparse.ArgumentParser:
    """Start a command line with the flags that `compare` reads."""
    flags = argparse.ArgumentParser(description=(description or "").splitlines()[0])
    flags.add_argument("--seconds", type=float, default=seconds, help="a contender and round")
    flags.add_argument("--rounds", type=int, default=rounds)
    return flags


def processor(device: str | None = None) -> str:
    """Name the CPU, or the GPU that `device` is."""
    if device is not None and device.startswith("cuda"):
        return sys.modules["torch"].cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor())


def compare(
    title: str, unit: str, peers: dict[str, Job], others: dict[str, Job], args: argparse.Namespace
) -> None:
    """Print median rates, and each of `others`' ratio to the best of `peers` in the same round."""
    contenders = peers | others
    for job in contenders.values():
        job()  # Compiles kernels and fills caches.
    rounds = [
        {name: _rate(job, args.seconds) for name, job in contenders.items()}
        for _ in range(args.rounds)
    ]
    best = max(peers, key=lambda name: statistics.median(rates[name] for rates in rounds))
    print(title)
    for name in contenders:
        line = f"  {name:28}{statistics.median(rates[name] for rates in rounds):14,.0f} {unit}"
        if name in others:
            ratios = [rates[name] / rates[best] for rates in rounds]
            line += f"{statistics.median(ratios):8.2f} times {best}"
            line += f" ({min(ratios):.2f} to {max(ratios):.2f})"
        print(line, flush=True)


def _rate(job: Job, seconds: float) -> float:
    done = spent = 0.0
    while spent < seconds:
        amount, taken = job()
        done, spent = done + amount, spent + taken
    return done / spent

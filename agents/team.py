"""The processes that train one model together, on `torch.distributed`. Alone, all is a no-op."""

import importlib
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import Tensor, distributed

_PATIENCE = timedelta(hours=6)  # The others wait while rank 0 reads data or tests.
_AWAKE_SECONDS = 0.05  # A core that sleeps through a short wait runs slower after it.
_BASE = 4096  # A count travels as two digits, each of which float32 holds exactly.


class TeamError(RuntimeError):
    """Another process of the job has stopped answering."""


class Team:
    """A process's place among `size` of them. Every rank must make the same calls, in order.

    Attributes:
        news: Gives numbers that travel with every `pool`, since each message makes ranks wait.
        heard: Their sums over the ranks, as of the last one.
    """

    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank, self.size = rank, size
        self.news: Callable[[], Sequence[float]] = tuple
        self.heard: list[float] = []

    @classmethod
    def current(cls) -> "Team":
        """Return this process's place in torch's default group, if there is one."""
        if distributed.is_available() and distributed.is_initialized():
            return cls(distributed.get_rank(), distributed.get_world_size())
        return cls()

    def total(self, values: Tensor) -> Tensor:
        """Return the sum over ranks, with no gradient."""
        if self.size == 1:
            return values.detach()
        summed = values.detach().clone()
        with _listening():
            work = distributed.all_reduce(summed, async_op=True)
            if summed.device.type == "cpu" and sys.platform == "linux":
                until = time.perf_counter() + _AWAKE_SECONDS
                while not work.is_completed() and time.perf_counter() < until:
                    os.sched_yield()
            work.wait()
        return summed

    def mean(self, values: Tensor) -> Tensor:
        """Return the mean over ranks, with no gradient."""
        return self.total(values) / self.size if self.size > 1 else values.detach()

    def pool(self, tensors: Sequence[Tensor] = (), counts: Sequence[int] = ()) -> list[int]:
        """In one message, replace each tensor by its mean over ranks, and sum the counts."""
        digits = [digit for count in counts for digit in divmod(count, _BASE)]
        numbers = torch.tensor([*digits, *self.news()], dtype=torch.float32)
        parts = [part.reshape(-1) for part in tensors]
        parts.append(numbers.to(parts[0].device) if parts else numbers)
        *sums, numbers = self.total(torch.cat(parts)).split([len(part) for part in parts])
        for part, total in zip(tensors, sums, strict=True):
            torch.div(total.view_as(part), self.size, out=part)
        self.heard = numbers[len(digits) :].tolist()
        return [
            int(high * _BASE + low) for high, low in numbers[: len(digits)].view(-1, 2).tolist()
        ]

    def announce(self, message: bytes = b"") -> bytes:
        """Return rank 0's message on every rank."""
        if self.size == 1:
            return message
        size = int(self.total(torch.tensor(len(message) * (self.rank == 0))))
        if not size:
            return b""
        buffer = bytearray(message if self.rank == 0 else size)
        with _listening():
            distributed.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), 0)
        return bytes(buffer)


@contextmanager
def launched() -> Iterator[Team]:
    """Join the job that `torchrun` describes in the environment, if any, and leave it after."""
    environment = os.environ
    if int(environment.get("WORLD_SIZE", 1)) < 2 or "MASTER_ADDR" not in environment:
        yield Team()
        return
    if sys.platform == "linux" and environment.get("LOCAL_WORLD_SIZE") == environment["WORLD_SIZE"]:
        environment.setdefault("GLOO_SOCKET_IFNAME", "lo")  # The host's name may not resolve.
    local, backend = int(environment.get("LOCAL_RANK", 0)), "gloo"
    if torch.cuda.is_available() and distributed.is_nccl_available():
        torch.cuda.set_device(local % torch.cuda.device_count())
        backend = "cpu:gloo,cuda:nccl"
    # Optimisers import this, and its default arguments would keep the group alive for good. The
    # group's threads would then run on into the interpreter's shutdown, and now and then abort it.
    importlib.import_module("torch.distributed.nn")
    distributed.init_process_group(backend, timeout=_PATIENCE)
    try:
        yield Team.current()
    finally:
        distributed.destroy_process_group()


@contextmanager
def _listening() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise TeamError("Another process of this job has stopped.") from error

"""The processes that train one model together, on `torch.distributed`. Alone, all is a no-op."""

import importlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import Tensor, distributed

_PATIENCE = timedelta(hours=6)  # The others wait while rank 0 reads data or tests.


class TeamError(RuntimeError):
    """Another process of the job has stopped answering."""


class Team:
    """A process's place among `size` of them. Every rank must make the same calls, in order."""

    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank, self.size = rank, size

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
            distributed.all_reduce(summed)
        return summed

    def mean(self, values: Tensor) -> Tensor:
        """Return the mean over ranks, with no gradient."""
        return self.total(values) / self.size if self.size > 1 else values.detach()

    def average(self, tensors: Iterable[Tensor]) -> None:
        """Replace each tensor by its mean over ranks, in one message."""
        parts = list(tensors)
        if self.size > 1 and parts:
            means = self.mean(torch.cat([part.reshape(-1) for part in parts]))
            for part, mean in zip(parts, means.split([p.numel() for p in parts]), strict=True):
                part.copy_(mean.view_as(part))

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

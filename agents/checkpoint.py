"""The checkpoint format: a zip of `checkpoint.json` and `tensors.safetensors`.

It holds no pickle and no module path. In the JSON, an object with the one key `$kind` stands for
what JSON lacks, and refers to tensors by name.
"""

import io
import json
import math
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import safetensors.torch
import torch
from gymnasium import spaces

from seqenvs.errors import FileFormatError
from seqenvs.files.archives import open_archive
from seqenvs.files.damage import reporting_damage
from seqenvs.files.writing import write_atomically
from seqenvs.memory import require_memory

from .shipped import name_hint, shipped_folder

FORMAT = 1
MAX_BYTES = 1 << 35
BEST, LAST = "best.zip", "last.zip"
Place: TypeAlias = str | PathLike[str] | BinaryIO | io.BufferedIOBase

_JSON, _TENSORS = "checkpoint.json", "tensors.safetensors"
_MAX_PACKING = 100  # Ours are stored plain; one that someone zipped again shrinks far less.

# The only classes that a file can name: torch's activations and optimisers.
_CLASSES = {
    name: getattr(module, name)
    for module, names in (
        (torch.nn, torch.nn.modules.activation.__all__),
        (torch.optim, torch.optim.__all__),
    )
    for name in names
    if isinstance(getattr(module, name), type)
}


@dataclass(frozen=True)
class Unsaved:
    """The place of a value that is code. Whoever loads must pass it again, or use the stand-in."""

    name: str
    stand_in: Any = None


def unsaved_in(value: Any) -> Iterator[Unsaved]:
    """Find every `Unsaved` in nested dicts and lists."""
    if isinstance(value, Unsaved):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from unsaved_in(part)


def write_checkpoint(place: Place, content: dict[str, Any]) -> None:
    """Store nested JSON values, tensors, arrays and Gymnasium spaces."""
    tensors: dict[str, torch.Tensor] = {}
    packed = {"format": FORMAT, "content": _pack(content, "", tensors)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_JSON), json.dumps(packed, indent=1, allow_nan=False))
        archive.writestr(zipfile.ZipInfo(_TENSORS), safetensors.torch.save(tensors))
    if not isinstance(place, str | PathLike):
        place.write(buffer.getvalue())
        return
    path = Path(place)
    with suppress(OSError):  # The write then says what is wrong.
        path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path if path.suffix else path.with_suffix(".zip"), buffer.getvalue())


def read_checkpoint(place: Place, fix: str = "Use another, or copy it again.") -> dict[str, Any]:
    """Return what `write_checkpoint` stored, with tensors on the CPU. `fix` is for damage."""
    source: Any = _find(Path(place)) if isinstance(place, str | PathLike) else place
    try:
        with (
            reporting_damage(source, fix, "the checkpoint"),
            open_archive(source, source, MAX_BYTES) as archive,
        ):
            if _JSON not in archive.namelist():
                raise FileFormatError(
                    source, None, "this is not a seqenvs checkpoint. If one of SB3's own "
                    "algorithms saved it, load it with that algorithm."
                )  # fmt: skip
            packed = json.loads(_member(archive, _JSON))
            if packed["format"] > FORMAT:
                raise FileFormatError(
                    source, None, f"it has checkpoint format {packed['format']}, and this version "
                    f"of seqenvs reads up to {FORMAT}. Upgrade seqenvs."
                )  # fmt: skip
            return dict(
                _unpack(packed["content"], safetensors.torch.load(_member(archive, _TENSORS)))
            )
    except OSError as error:
        raise FileFormatError(source, None, f"cannot be read ({error.strerror}). {fix}") from None


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    if member.file_size > _MAX_PACKING * member.compress_size + (1 << 24):
        raise ValueError("it claims an impossible size")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _find(path: Path) -> Path:
    candidates = (path, path.with_name(f"{path.name}.zip") if path.name else path, path / BEST)
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    if folder := shipped_folder(path):
        return folder / BEST
    raise FileFormatError(path, None, f"there is no checkpoint here. Give its path, {name_hint()}")


def _pack(value: Any, name: str, tensors: dict[str, torch.Tensor]) -> Any:
    def inner(part: Any, key: Any) -> Any:
        return _pack(part, f"{name}/{key}", tensors)

    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, torch.Tensor):
        tensors[name] = value.detach().to("cpu", copy=True).contiguous()
        return {"$tensor": name}
    if isinstance(value, np.ndarray):
        if value.size and (value == value.flat[0]).all():  # The bounds of most boxes.
            return {"$full": [list(value.shape), inner(value.flat[0], 0), value.dtype.name]}
        return {"$array": inner(torch.from_numpy(value.copy()), 0)}
    if isinstance(value, list | tuple):
        parts = [inner(part, index) for index, part in enumerate(value)]
        return parts if isinstance(value, list) else {"$tuple": parts}
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: inner(part, key) for key, part in value.items()}
        return {"$dict": [[inner(key, ""), inner(part, repr(key))] for key, part in value.items()]}
    if isinstance(value, spaces.Space):
        return {"$space": inner(_describe_space(value), "")}
    label = getattr(value, "__name__", type(value).__name__)
    if _CLASSES.get(label) is value:
        return {"$class": label}
    unsaved = value if isinstance(value, Unsaved) else Unsaved(label)
    return {"$unsaved": [unsaved.name, unsaved.stand_in]}


def _unpack(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(value, list):
        return [_unpack(part, tensors) for part in value]
    if not isinstance(value, dict):
        return value
    parts = {key: _unpack(part, tensors) for key, part in value.items()}
    kind, part = next(iter(parts.items()), ("", None))
    if not kind.startswith("$"):
        return parts
    return {
        "$float": float,
        "$tensor": tensors.__getitem__,
        "$full": lambda full: _full(*full),
        "$array": torch.Tensor.numpy,
        "$tuple": tuple,
        "$dict": dict,
        "$space": lambda space: _SPACES[space[0]][0](*space[1:]),
        "$class": _CLASSES.__getitem__,
        "$unsaved": lambda unsaved: Unsaved(*unsaved),
    }[kind](part)  # type: ignore[operator]


def _full(shape: list[int], value: Any, dtype: str) -> np.ndarray:
    require_memory(4 * math.prod(shape) * np.dtype(dtype).itemsize, "its spaces", "")
    return np.broadcast_to(np.array(value, dtype), shape)


_SPACES: dict[str, tuple[Any, tuple[str, ...]]] = {
    "Box": (lambda low, high: spaces.Box(low, high, dtype=low.dtype), ("low", "high")),
    "Discrete": (lambda n, start: spaces.Discrete(n, start=start), ("n", "start")),
    "MultiDiscrete": (lambda n, start: spaces.MultiDiscrete(n, start=start), ("nvec", "start")),
    "MultiBinary": (spaces.MultiBinary, ("n",)),
    "Dict": (lambda parts: spaces.Dict(list(parts.items())), ("spaces",)),
}


def _describe_space(space: spaces.Space) -> list[Any]:
    kind = next(name for name in _SPACES if isinstance(space, getattr(spaces, name)))
    return [kind, *(getattr(space, field) for field in _SPACES[kind][1])]

"""The trained models in the package. Each is a run folder, cut down to what loading needs."""

from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent / "trained"


class Shipped(NamedTuple):
    """What `seqenvs list` says of a model: the env that it plays, and its main test metric."""

    env: str
    metric: str


SHIPPED: dict[str, Shipped] = {}
"""Each problem's folder adds its own on import."""


def shipped_folder(name: Path | str) -> Path | None:
    """Return the folder of the model with this name, if there is one."""
    return FOLDER / name if str(name) in SHIPPED else None


def name_hint() -> str:
    """Return the end of a message about a model that was not found."""
    return f"or the name of a trained model: {', '.join(SHIPPED)}."

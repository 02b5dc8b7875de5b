"""Packages that only an extra installs."""

from importlib import import_module
from typing import Any

from seqenvs.errors import InputError

_EXTRAS = {
    "manifold3d": "mesh",
    "trimesh": "mesh",
    "nltk": "text",
    "transformers": "text",
    "tensorboard": "log",
    "wandb": "log",
}


def import_extra(name: str, purpose: str) -> Any:
    """Import a module, or say which extra has it. `purpose` is the subject of that sentence."""
    try:
        return import_module(name)
    except ImportError:
        package = name.partition(".")[0]
        raise InputError(
            f"{purpose} needs {package}. Run: pip install 'seqenvs[{_EXTRAS[package]}]'"
        ) from None

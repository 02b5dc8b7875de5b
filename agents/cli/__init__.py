"""The `seqenvs` command."""

import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch

from seqenvs import __version__
from seqenvs.checks import one_of
from seqenvs.errors import InputError, InputWarning

from ..algorithms import DivergenceError
from ..allocator import keep_freed_memory
from ..team import TeamError
from ..terminal import printable
from . import commands
from .render import render
from .train import train_command

_USAGE = """\
usage: seqenvs COMMAND [--help]

  list                       Show the environments, presets and trained models.
  train PRESET [settings]    Train a policy into a run folder; or train --resume DIR.
  eval MODEL                 Score a run on test data, beside the baselines.
  solve PROBLEM ...          Solve an instance of your own.
  render ID --out FILE.gif   Draw an episode.\
"""

_COMMANDS: dict[str, Callable[[list[str]], None]] = {
    "list": commands.parsed(commands.list_contents, "list"),
    "train": train_command,
    "eval": commands.parsed(commands.evaluate, "eval"),
    "solve": commands.solve_command,
    "render": commands.parsed(render, "render"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. Exit 2 on a user's mistake, 1 if training diverges, 130 on Ctrl-C."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words[:1] in ([], ["-h"], ["--help"], ["--version"]):
        print(f"seqenvs {__version__}" if words == ["--version"] else _USAGE)
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack letters of a name.
        sys.stdout.reconfigure(errors="backslashreplace")
    # A sure policy's probabilities underflow, and denormal numbers are many times slower.
    torch.set_flush_denormal(True)
    keep_freed_memory()
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            _COMMANDS[one_of("The command", words[0], _COMMANDS)](words[1:])
            sys.stdout.flush()
        except InputError as error:
            return _fail(2, f"error: {error}")
        except DivergenceError as error:
            return _fail(1, f"error: {error} The last good checkpoint is kept.")
        except TeamError as error:
            return _fail(1, f"error: {error}")
        except (MemoryError, RuntimeError) as error:
            if not _is_out_of_memory(error):
                raise
            return _fail(2, "error: out of memory. Use a smaller batch, network or instances.")
        except BrokenPipeError:  # The reader has seen enough, as `head` does.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except OSError as error:
            place = f" ({error.filename})" if error.filename else ""
            return _fail(2, f"error: {error.strerror or error}{place}. Fix that, and try again.")
        except KeyboardInterrupt as stop:
            hint = f" Continue with: seqenvs train --resume {stop.args[0]}" if stop.args else ""
            return _fail(130, f"Stopped.{hint}")
        finally:
            torch.set_flush_denormal(False)
    return 0


def _is_out_of_memory(error: Exception) -> bool:
    """On a CPU, torch has no class for it."""
    is_named = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return is_named or any(words in str(error) for words in ("allocate memory", "bad_alloc"))


def _fail(code: int, message: str) -> int:
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr)
    return code


def _show_warning(message: Any, category: type[Warning], *_: Any, **__: Any) -> None:
    label = "note" if issubclass(category, InputWarning) else category.__name__
    print(printable(f"{label}: {message}"), file=sys.stderr)

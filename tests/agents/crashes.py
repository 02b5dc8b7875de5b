"""Run the command line in a forked process, to kill it or to fill its disk."""

import os
import pickle
import resource
import signal
import traceback
import warnings
from itertools import count

from seqenvs.agents.runs import supervisor
from tests import cli


def forked(words, prepare):
    """Return what `cli.run` does, or None if the process was killed. Kernels stay loaded."""
    reader, writer = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        try:
            prepare()
            outcome = cli.run(*words)
        except BaseException:
            outcome = 1, "", traceback.format_exc()
        with open(writer, "wb") as pipe:
            pickle.dump(outcome, pipe)
        os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        report = pipe.read()
    killed = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    return None if killed else pickle.loads(report)


def watch_moments(act):
    """Call `act` with the number of each moment: just before and after a file takes its place.

    A checkpoint is saved after every update, so these moments cover the whole run.
    """
    moments, replace = count(), os.replace

    def watched(source, target):
        is_ours = str(source).endswith(".tmp")
        is_ours and act(next(moments))
        replace(source, target)
        is_ours and act(next(moments))

    os.replace, supervisor.CHECKPOINT_SECONDS = watched, 0


def kill_at(moment):
    return lambda: watch_moments(lambda now: now == moment and os.kill(os.getpid(), signal.SIGKILL))


def fill_disk_at(moment, size):
    def fill(now):
        if now == moment:
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return lambda: watch_moments(fill)

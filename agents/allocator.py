"""Keep freed memory for the next update, where the C library would hand it back to the system."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for these settings.


def keep_freed_memory() -> None:
    """Spare training the page faults of mapping its large tensors afresh at every update.

    They can take four tenths of its time. This affects the whole process, so only the command line
    calls it. It does nothing but on glibc.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_TRIM_THRESHOLD, 1 << 29)
    if not mallopt(_MMAP_THRESHOLD, 1 << 28):
        mallopt(_MMAP_THRESHOLD, 1 << 25)  # The most that older versions take.

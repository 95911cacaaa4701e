"""Limits on a child process, each to pass as its `preexec_fn`."""

import ctypes
import os
import resource
import signal

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1
LIBC = ctypes.CDLL(None)


def small_files(size):
    """Stands in for a full disk: a write past that size falls short or fails."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return limit


def bound_by_permissions():
    """Gives up root's right to write to read-only files."""
    if os.geteuid() == 0:
        assert LIBC.prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0) == 0

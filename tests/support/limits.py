"""Limits on a child process, each to pass as its `preexec_fn`."""

import ctypes
import os
import resource

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1
LIBC = ctypes.CDLL(None)


def small_files(size):
    """Stands in for a full disk: a write past that size falls short or fails."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def caps(memory_mib):
    """Caps that a loaded machine does not reach sooner. Threads have stacks, so use few cores."""

    def apply():
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        resource.setrlimit(resource.RLIMIT_DATA, (memory_mib << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    return apply


def bound_by_permissions():
    """Gives up root's right to write to read-only files."""
    if os.geteuid() == 0:
        assert LIBC.prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0) == 0


def _unread_output():
    reading, writing = os.pipe()
    os.close(reading)
    os.dup2(writing, 1)


LOST_OUTPUTS = {
    "full": lambda: os.dup2(os.open("/dev/full", os.O_WRONLY), 1),
    "closed": lambda: os.close(1),
    "unread": _unread_output,
}

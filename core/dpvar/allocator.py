"""Settings for the processes that dpvar starts. The Python call leaves its caller's process alone."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def reserve_little() -> None:
    """Call it before Arrow loads. Its allocator and glibc's reserve gigabytes, which count under `ulimit`."""
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "64MiB")
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 4)


def reuse_freed_memory() -> None:
    """Left alone, glibc frees each block's arrays to the system, and faults them in again for the next."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)

"""Settings for the processes that dpvar starts. The Python call leaves its caller's process alone."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_THREAD_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def prepare_for_numerics() -> None:
    """Work is spread over processes, so native libraries get one thread each. Call it before they load."""
    reserve_little()
    reuse_freed_memory()
    for name in _THREAD_POOLS:
        os.environ.setdefault(name, "1")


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

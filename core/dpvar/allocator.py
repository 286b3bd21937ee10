"""Settings for the processes that dpvar starts. The Python call leaves its caller's process alone."""

import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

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


class _WithoutPandas:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("dpvar's own processes do without pandas", name=name)


@contextmanager
def loading() -> Iterator[None]:
    """Prepares a process, and then speeds the imports in the block. Only for one that takes no data frames.

    What they make lasts until the end, so the collector is kept from walking it again and again. Arrow would
    import pandas, if it is installed, just to see that a list is not a frame.
    """
    prepare_for_numerics()
    if _WithoutPandas not in sys.meta_path:
        sys.meta_path.insert(0, _WithoutPandas)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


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

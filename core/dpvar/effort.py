"""How long work lets itself be stopped, and asks before it takes much memory.

A loop that can run long calls `checkpoint` every few milliseconds. A step whose memory is out of proportion
to its input calls `check_memory` first. A server gives both their meaning with `supervised`.
"""

import os
import resource
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from dpvar.errors import LimitError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

_supervision: ContextVar[tuple[Callable[[], None], int] | None] = ContextVar("supervision", default=None)


@contextmanager
def supervised(at_checkpoint: Callable[[], None], memory_bytes: int) -> Iterator[None]:
    token = _supervision.set((at_checkpoint, memory_bytes))
    try:
        yield
    finally:
        _supervision.reset(token)


def checkpoint() -> None:
    """May wait for other work, or raise to stop this. Call it with no lock held, and nothing yet stored."""
    if supervision := _supervision.get():
        supervision[0]()


def check_memory(needed: float, place: str, what: str, remedy: str) -> None:
    supervision = _supervision.get()
    if needed > (allowed := supervision[1] if supervision else available_memory()):
        limit = f"this machine has {_size(allowed)}"
        if supervision:
            limit = f"a request may take {_size(allowed)} (DPVAR_MAX_REQUEST_MEMORY_BYTES)"
        message = f"{what} would take about {_size(needed)} of memory, and {limit}."
        raise LimitError.at(place, f"{message} {remedy}")


@cache
def available_memory() -> int:
    """The machine's, or less where this process or its container is limited."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"

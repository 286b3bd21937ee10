"""How long work lets itself be stopped, and asks before it takes much memory.

A loop that can run long calls `checkpoint` every few milliseconds. A step whose memory is out of proportion
to its input calls `check_memory` first. A server gives both their meaning with `supervised`.
"""

import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Protocol

from dpvar.errors import LimitError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Supervisor(Protocol):
    memory_bytes: int
    """The most that the work may take."""

    def checkpoint(self) -> None: ...

    def claim(self, needed: float) -> None:
        """The work is about to take this much memory, which is within its limit."""


_supervisor: ContextVar[Supervisor | None] = ContextVar("supervisor", default=None)


@contextmanager
def supervised(supervisor: Supervisor) -> Iterator[None]:
    token = _supervisor.set(supervisor)
    try:
        yield
    finally:
        _supervisor.reset(token)


def checkpoint() -> None:
    """May wait for other work, or raise to stop this. Call it with no lock held, and nothing yet stored."""
    if supervisor := _supervisor.get():
        supervisor.checkpoint()


def check_memory(needed: float, place: str, what: str, remedy: str) -> None:
    """`needed` is in bytes. `what` and `remedy` go into the message. It is a checkpoint too."""
    supervisor = _supervisor.get()
    if needed > (allowed := supervisor.memory_bytes if supervisor else available_memory()):
        limit = f"this machine has {_size(allowed)}"
        if supervisor:
            limit = f"a request may take {_size(allowed)} (DPVAR_MAX_REQUEST_MEMORY_BYTES)"
        message = f"{what} would take about {_size(needed)} of memory, and {limit}."
        raise LimitError.at(place, f"{message} {remedy}")
    if supervisor:
        supervisor.checkpoint()
        supervisor.claim(needed)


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

"""Threads for one kind of work, which callers share fairly.

Work starts in a quick lane. Once it has shown itself to be long, it moves to a long lane. If that is full, it
is dropped, and waits there to start again with neither a thread nor memory. So a quick request never waits
for a long one. At each `dpvar.effort.checkpoint`, work stops if its caller has left, and gives way to
requests that have just come, since one interpreter runs them all.

For the same reason, each piece of work has a head start before the next begins. Two threads that make many
short calls to NumPy and Arrow swap the interpreter at each, and together finish less than one would.

anyio's semaphores keep the lines (`lanes.py`). The checkpoints stay, since no library can pause or stop a
thread. A pool of processes could stop work, but only by killing the process that holds the open releases and
their remembered results, and each process would need a copy of those.
"""

import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import anyio
from starlette.requests import ClientDisconnect

from dpvar.effort import supervised
from dpvar.errors import LimitError
from dpvar_service.problems import Kind, ProblemError
from dpvar_service.work.lanes import Lane
from dpvar_service.work.streams import Stream
from dpvar_service.work.visits import LIGHT_SECONDS, Visit, current
from dpvar_store.errors import DiskFullError, is_disk_full
from dpvar_worker.logs import logger

log = logger("dpvar.api")
T = TypeVar("T")
_QUICK_SECONDS = 0.05
_SLIGHT_BYTES = 2**24
_LONGEST_PAUSE_SECONDS = 0.04
_SHORTEST_RUN_SECONDS = 0.01


class _StartAgain(BaseException):
    """Not an `Exception`, so that no reader takes it for a fault in its input."""


class _Abandoned(BaseException):
    pass


class Pool:
    def __init__(
        self,
        work: str,
        long: Lane,
        sending: Lane,
        memory_bytes: int,
        *,
        backlog: int = 256,
        cpu_seconds: float = math.inf,
        all_long: bool = False,
    ) -> None:
        """`backlog` requests may be in hand, a quarter of them from one caller. `sending` is for streams."""
        self.long, self.memory_bytes, self.cpu_seconds = long, memory_bytes, cpu_seconds
        self._quick = long if all_long else Lane(2 * long.places, long.places)
        self.starting = Lane(1, each=1)
        self._work, self._sending, self._backlog = work, sending, backlog
        self._inside = Counter[str]()

    async def run(self, caller: str, function: Callable[[], T]) -> T:
        """Up to its last checkpoint, `function` must be safe to call again. It may return a `Stream`."""
        if self._inside.total() >= self._backlog or self._inside[caller] >= self._backlog // 4:
            detail = f"Too many {self._work} are waiting. Try again in a second."
            raise ProblemError(Kind.RATE_LIMITED, detail, {"Retry-After": "1"})

        def begun() -> T:
            if isinstance(result := function(), Stream):
                result.begin(partial(self._attend, caller), self._sending, caller)
            return result

        self._inside[caller] += 1
        try:
            return await self._attend(caller, begun, may_move=True)
        finally:
            self._inside[caller] -= 1
            if not self._inside[caller]:
                del self._inside[caller]

    async def _attend(self, caller: str, function: Callable[[], T], *, may_move: bool = False) -> T:
        visit = current.get()
        with visit.until_departure():
            with suppress(_StartAgain):
                return await _Turn(self, self._quick, caller, visit, may_move).take(function)
            return await _Turn(self, self.long, caller, visit, may_move).take(function)


class _Turn:
    """One call of a function on a thread, with a place in a lane. Implements `Supervisor`."""

    def __init__(self, pool: Pool, lane: Lane, caller: str, visit: Visit, may_move: bool) -> None:
        self._pool, self._lane, self._caller, self._visit = pool, lane, caller, visit
        self._may_move, self.memory_bytes = may_move, pool.memory_bytes
        self._began = self._resumed = 0.0

    async def take(self, function: Callable[[], T]) -> T:
        self._visit.queued = True
        await self._lane.enter(self._caller)
        try:
            async with self._pool.starting.borrowed(self._caller, LIGHT_SECONDS - self._visit.cpu_seconds):
                self._visit.queued = False
                # Lanes bound the threads. The default limit is left to the routes that do not compute.
                return await anyio.to_thread.run_sync(self._call, function, limiter=anyio.CapacityLimiter(1))
        finally:
            self._lane.leave(self._caller)

    def _call(self, function: Callable[[], T]) -> T:
        self._began = time.thread_time() - self._visit.cpu_seconds
        try:
            with supervised(self):
                return function()
        except _Abandoned:
            raise ClientDisconnect from None
        except MemoryError as error:
            log.error("a request ran out of memory", exc_info=error)
            raise LimitError.at(
                "request", "the server has too little memory for this. Ask for less."
            ) from None
        except Exception as error:
            # Libraries wrap this in errors of their own.
            if is_disk_full(error):
                raise DiskFullError from error
            raise
        finally:
            self._visit.cpu_seconds, self._visit.claimed_bytes = time.thread_time() - self._began, 0

    def claim(self, needed: float) -> None:
        """All requests together may take twice what one may."""
        visit = self._visit
        visit.claimed_bytes = max(visit.claimed_bytes, needed)
        if needed > _SLIGHT_BYTES and visit.claimed_by_all() > 2 * self.memory_bytes:
            detail = "Other large requests are using the server's memory. Try again shortly."
            raise ProblemError(Kind.RATE_LIMITED, detail, {"Retry-After": "2"})

    def checkpoint(self) -> None:
        visit, pool = self._visit, self._pool
        if visit.left:
            raise _Abandoned
        visit.cpu_seconds = used = time.thread_time() - self._began
        if used < LIGHT_SECONDS:
            return
        if self._may_move and used > pool.cpu_seconds:
            message = f"this was stopped after {pool.cpu_seconds:g} s of work. Ask for less, or submit a job."
            raise LimitError.at("request", message)
        must_move = self._may_move and used > _QUICK_SECONDS and self._lane is not pool.long
        if must_move and not anyio.from_thread.run_sync(self._move):
            raise _StartAgain
        if (paused := time.monotonic()) > self._resumed + _SHORTEST_RUN_SECONDS:
            while visit.others_hurry() and time.monotonic() < paused + _LONGEST_PAUSE_SECONDS:
                time.sleep(0.002)
                self._resumed = time.monotonic()

    def _move(self) -> bool:
        if moved := self._pool.long.try_enter(self._caller):
            self._lane.leave(self._caller)
            self._lane = self._pool.long
        return moved

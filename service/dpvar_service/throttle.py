"""Keeps one caller from using up the API. All of this runs on the event loop, so it needs no locks."""

import math
import time
from collections import Counter, OrderedDict
from collections.abc import Callable
from typing import TypeVar

import anyio

from dpvar_service.problems import Kind, ProblemError

T = TypeVar("T")
_BURST_SECONDS = 2
_CALLERS_REMEMBERED = 100_000


class RateLimit:
    """A token bucket for each caller, which holds two seconds' worth of requests."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._capacity = max(1.0, per_second * _BURST_SECONDS)
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def admit(self, caller: str) -> None:
        now = time.monotonic()
        tokens, then = self._buckets.pop(caller, (self._capacity, now))
        tokens = min(self._capacity, tokens + (now - then) * self._per_second)
        self._buckets[caller] = (tokens - 1 if tokens >= 1 else tokens, now)
        if len(self._buckets) > _CALLERS_REMEMBERED:
            self._buckets.popitem(last=False)
        if tokens < 1:
            seconds = math.ceil((1 - tokens) / self._per_second)
            detail = f"A key may make {self._per_second:g} requests a second. Try again in {seconds} s."
            raise ProblemError(Kind.RATE_LIMITED, detail, {"Retry-After": str(seconds)})


class Pool:
    """A few threads for one kind of heavy work, apart from those that answer everything else.

    Only so many requests may wait, and a quarter of them from one caller, so that others still get in.
    """

    def __init__(self, work: str, threads: int, backlog: int) -> None:
        self._work = work
        self._threads = anyio.CapacityLimiter(threads)
        self._backlog = backlog
        self._inside = Counter[str]()

    async def run(self, caller: str, function: Callable[[], T]) -> T:
        if self._inside.total() >= self._backlog or self._inside[caller] >= self._backlog // 4:
            detail = f"Too many {self._work} are waiting. Try again in a second."
            raise ProblemError(Kind.RATE_LIMITED, detail, {"Retry-After": "1"})
        self._inside[caller] += 1
        try:
            return await anyio.to_thread.run_sync(function, limiter=self._threads)
        finally:
            self._inside -= Counter([caller])

"""How often a caller may ask. It runs on the event loop, so it needs no locks."""

import math
import time
from collections import OrderedDict

from dpvar_service.problems import Kind, ProblemError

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

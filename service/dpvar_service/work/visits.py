"""The requests in hand, so that long work can give way to those that have just come."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from anyio import CancelScope
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

LIGHT_SECONDS = 0.02
"""Of CPU. A request that has used more gives way to those that have not."""
_FRESH_SECONDS = 0.05
"""A request that is still in hand after this long is waiting for something else, and is given no way."""
_UNWATCHED_SECONDS = 0.05


@dataclass(eq=False)
class Visit:
    receive: Receive
    in_hand: set["Visit"]
    arrived: float = field(default_factory=time.monotonic)
    cpu_seconds: float = 0
    claimed_bytes: float = 0
    left: bool = False
    queued: bool = False
    """It waits for a place, and so would gain nothing if the work that holds one paused."""

    def others_hurry(self) -> bool:
        since = time.monotonic() - _FRESH_SECONDS
        fresh = (visit for visit in self.in_hand.copy() if visit.arrived > since)
        return any(visit.cpu_seconds < LIGHT_SECONDS and not visit.queued for visit in fresh)

    def claimed_by_all(self) -> float:
        return sum(visit.claimed_bytes for visit in self.in_hand.copy())

    @contextmanager
    def until_departure(self) -> Iterator[None]:
        """Ends the block with `ClientDisconnect` if the caller hangs up. The body must have been read.

        Most requests are answered at once, and are spared the cost of watching.
        """

        async def watch() -> None:
            while (await self.receive())["type"] != "http.disconnect":
                pass
            self.left = True
            scope.cancel()

        def start() -> None:
            watching.callback(loop.create_task(watch()).cancel)

        loop = asyncio.get_running_loop()
        with CancelScope() as scope, ExitStack() as watching:
            if (seconds := self.arrived + _UNWATCHED_SECONDS - time.monotonic()) > 0:
                watching.callback(loop.call_later(seconds, start).cancel)
            else:
                start()
            yield
        if scope.cancelled_caught:
            raise ClientDisconnect


current: ContextVar[Visit] = ContextVar("visit")


class Visits:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._in_hand: set[Visit] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        current.set(visit := Visit(receive, self._in_hand))
        self._in_hand.add(visit)
        try:
            await self._app(scope, receive, send)
        finally:
            self._in_hand.remove(visit)

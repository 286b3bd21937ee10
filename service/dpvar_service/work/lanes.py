"""Places for which callers take turns. All of this runs on the event loop, so it needs no locks."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from anyio import Semaphore


class Lane:
    """A request waits first for its caller's share, and only then in the common line.

    So a caller has at most its share in that line, and its next request joins at the back.
    """

    def __init__(self, places: int, each: int) -> None:
        """One caller may hold `each` of the places."""
        self.places, self._each = places, each
        self._common = Semaphore(places, fast_acquire=True)
        self._shares: dict[str, Semaphore] = {}

    @property
    def waiting(self) -> int:
        return sum(line.statistics().tasks_waiting for line in [self._common, *self._shares.values()])

    def try_enter(self, caller: str) -> bool:
        if free := bool(self._common.value and self._share(caller).value):
            self._share(caller).acquire_nowait()
            self._common.acquire_nowait()
        return free

    async def enter(self, caller: str) -> None:
        share = self._share(caller)
        with ExitStack() as undo:
            undo.callback(self._forget_if_idle, caller)
            await share.acquire()
            undo.callback(share.release)
            await self._common.acquire()
            undo.pop_all()

    @asynccontextmanager
    async def borrowed(self, caller: str, seconds: float) -> AsyncIterator[None]:
        """Holds a place until the block ends or `seconds` have passed, whichever is first."""
        await self.enter(caller)
        with ExitStack() as place:
            place.callback(self.leave, caller)
            place.callback(asyncio.get_running_loop().call_later(seconds, place.close).cancel)
            yield

    def leave(self, caller: str) -> None:
        self._common.release()
        self._shares[caller].release()
        self._forget_if_idle(caller)

    def _share(self, caller: str) -> Semaphore:
        if caller not in self._shares:
            self._shares[caller] = Semaphore(self._each, fast_acquire=True)
        return self._shares[caller]

    def _forget_if_idle(self, caller: str) -> None:
        if self._share(caller).value == self._each:
            del self._shares[caller]

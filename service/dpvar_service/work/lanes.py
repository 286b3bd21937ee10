"""Places for which callers take turns. All of this runs on the event loop, so it needs no locks."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

import anyio


class Lane:
    def __init__(self, places: int, each: int) -> None:
        """One caller may hold `each` of the places."""
        self.places, self._each = places, each
        self._held = Counter[str]()
        self._waiting: list[tuple[str, anyio.Event]] = []

    def try_enter(self, caller: str) -> bool:
        if free := self._held.total() < self.places and self._held[caller] < self._each:
            self._held[caller] += 1
        return free

    async def enter(self, caller: str) -> None:
        if self.try_enter(caller):
            return
        self._waiting.append(waiter := (caller, anyio.Event()))
        try:
            await waiter[1].wait()
        except BaseException:
            if waiter[1].is_set():
                self.leave(caller)
            else:
                self._waiting.remove(waiter)
            raise

    @asynccontextmanager
    async def borrowed(self, caller: str, seconds: float) -> AsyncIterator[None]:
        """Holds a place until the block ends or `seconds` have passed, whichever is first."""
        await self.enter(caller)
        with ExitStack() as place:
            place.callback(self.leave, caller)
            place.callback(asyncio.get_running_loop().call_later(seconds, place.close).cancel)
            yield

    def leave(self, caller: str) -> None:
        """The caller's other requests go to the back of the line."""
        self._held -= Counter([caller])
        self._waiting.sort(key=lambda waiter: waiter[0] == caller)
        for waiter in self._waiting:
            if self.try_enter(waiter[0]):
                self._waiting.remove(waiter)
                waiter[1].set()
                return

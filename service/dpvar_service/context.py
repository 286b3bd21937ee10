"""What the routes of one server share."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool

from dpvar.analysis.pricing import DEFAULT_MAX_WORK
from dpvar.effort import available_memory
from dpvar_service.opened import OpenRecords
from dpvar_service.settings import ServiceSettings
from dpvar_service.submissions import Submissions
from dpvar_service.throttle import RateLimit
from dpvar_service.work.lanes import Lane
from dpvar_service.work.pools import Pool
from dpvar_store.store import Store
from dpvar_worker.dispatch import Dispatcher

T = TypeVar("T")
_QUERY_SECONDS = 20


class Context:
    def __init__(
        self,
        settings: ServiceSettings,
        store: Store,
        dispatcher: Dispatcher,
        wake: Callable[[], None],
        *,
        require_keys: bool,
    ) -> None:
        self.settings = settings
        self.store = store
        self.dispatcher = dispatcher
        query_work = settings.max_query_work or DEFAULT_MAX_WORK
        memory = settings.max_request_memory_bytes or available_memory() // 4
        self.opened = OpenRecords(store, query_work, memory)
        self.submissions = Submissions(store, settings, self.opened, wake)
        self.rate_limit = RateLimit(settings.requests_per_second)
        pool = partial(Pool, sending=Lane(32, each=8), memory_bytes=memory)
        uploads, queries = settings.upload_threads, settings.query_threads
        self.uploads = pool("uploads", Lane(uploads, each=uploads), all_long=True)
        self.plans = pool("jobs", Lane(2, each=1), backlog=1024)
        # Should a query have been priced far too low, it is stopped all the same.
        seconds = _QUERY_SECONDS * max(query_work / DEFAULT_MAX_WORK, 1)
        self.queries = pool("queries", Lane(queries, each=max(queries // 2, 1)), cpu_seconds=seconds)
        self.downloads = pool("downloads", Lane(3, each=2))
        self.draining = False
        self._closed = require_keys

    async def look_up(self, read: Callable[..., T], *arguments: object) -> T:
        """Reads one small row. SQLite's readers wait for no writer, and a thread costs more than the read."""
        if self.store.database.is_sqlite:
            return read(*arguments)
        return await run_in_threadpool(read, *arguments)

    def needs_keys(self) -> bool:
        """True from the moment that the first key is made, with no restart."""
        self._closed = self._closed or self.store.keys.any_created()
        return self._closed


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


ContextDep = Annotated[Context, Depends(_context)]

"""What the routes of one server share."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Request

from dpvar.kept.pricing import DEFAULT_MAX_WORK
from dpvar_service.mapped import MappedFiles
from dpvar_service.settings import ServiceSettings
from dpvar_service.submissions import Submissions
from dpvar_service.throttle import Pool, RateLimit
from dpvar_store.store import Store
from dpvar_worker.dispatch import Dispatcher


class Context:
    def __init__(
        self,
        settings: ServiceSettings,
        store: Store,
        dispatcher: Dispatcher,
        wake: Callable[[], None],
        *,
        loopback: bool,
    ) -> None:
        self.settings = settings
        self.store = store
        self.dispatcher = dispatcher
        self.mapped = MappedFiles(store, settings.max_query_work or DEFAULT_MAX_WORK)
        self.submissions = Submissions(store, settings, self.mapped, wake)
        self.rate_limit = RateLimit(settings.requests_per_second)
        self.uploads = Pool("uploads", settings.upload_threads, backlog=256)
        self.plans = Pool("jobs", 2, backlog=1024)
        self.queries = Pool("queries", settings.query_threads, backlog=256)
        self.downloads = Pool("downloads", 2, backlog=256)
        self.draining = False
        self._closed = not loopback

    def needs_keys(self) -> bool:
        """True from the moment that the first key is made, with no restart."""
        self._closed = self._closed or self.store.keys.any_created()
        return self._closed


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


ContextDep = Annotated[Context, Depends(_context)]

"""The loop that makes the world match the database.

It takes back leases that ran out, and prompts workers while tasks wait. That covers a killed worker, a
flushed broker, a failed publish and a restart alike. Every server and worker runs one; they need no leader.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from dpvar.version import __version__
from dpvar_store.errors import StoreError
from dpvar_store.ids import new_id
from dpvar_store.store import Store
from dpvar_worker.dispatch import Dispatcher, prompt_idle_workers
from dpvar_worker.logs import cause_of, logger
from dpvar_worker.settings import WorkerSettings

_TICK_SECONDS = 0.5
_TIDY_SECONDS = 5
log = logger("dpvar.reconciler")


class Reconciler:
    def __init__(self, store: Store, dispatcher: Dispatcher, settings: WorkerSettings) -> None:
        self._store = store
        self._dispatcher = dispatcher
        self._settings = settings
        self._id = new_id("wrk")
        self._wake = threading.Event()
        self._stop = threading.Event()
        self._failing: set[str] = set()
        self._reported = (0, 0.0)
        self._reclaim_at = 0.0
        # Removing files can be slow, and must not hold up prompts.
        self._threads = [threading.Thread(target=loop, daemon=True) for loop in (self._reconcile, self._tidy)]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def wake(self) -> None:
        """Sends prompts now. The caller does not wait, so a broker that is down delays no request."""
        self._wake.set()

    def stop(self) -> None:
        self._stop.set()
        self._wake.set()
        for thread in self._threads:
            thread.join(5)
        with suppress(StoreError):
            self._store.workers.leave(self._id)

    def _reconcile(self) -> None:
        while not self._stop.is_set():
            self._try("report", self._report)
            if time.monotonic() >= self._reclaim_at and not self._try("reclaim", self._reclaim):
                # Workers could not renew their leases during the outage either. Give them time to.
                self._reclaim_at = time.monotonic() + self._settings.lease_seconds / 2
            self._try("prompt", lambda: prompt_idle_workers(self._store, self._dispatcher))
            self._wake.wait(_TICK_SECONDS)
            self._wake.clear()

    def _report(self) -> None:
        slots, (last_slots, last_at) = self._dispatcher.slots, self._reported
        if slots != last_slots or (slots and time.monotonic() - last_at > self._settings.lease_seconds / 4):
            self._store.workers.report(self._id, __version__, slots, self._settings.lease_seconds)
            self._reported = (slots, time.monotonic())

    def _reclaim(self) -> None:
        for job_id in self._store.tasks.reclaim(self._settings.max_attempts):
            log.warning("a lease ran out", job_id=job_id)
        self._reclaim_at = time.monotonic() + _TICK_SECONDS

    def _tidy(self) -> None:
        while not self._stop.wait(_TIDY_SECONDS):
            self._try("adopt", self._adopt)
            self._try("expire", self._expire)
            self._try("collect", self._store.garbage.collect)
            self._try("tidy", self._store.arrays.tidy)
            self._store.disk.hold_reserve()

    def _adopt(self) -> None:
        # After an outage every worker looks dead until it has reported again.
        if self._dispatcher.slots and not self._failing & {"report", "reclaim"}:
            for job_id in self._store.tasks.adopt(__version__, self._store.workers.versions()):
                log.warning("starting a job again, since no worker of its version is left", job_id=job_id)
            self._store.workers.forget_dead()

    def _expire(self) -> None:
        if (days := self._settings.retention_days) is not None:
            note = partial(log.info, "deleted, since DPVAR_RETENTION_DAYS have passed")
            self._store.jobs.expire(days * 86_400, lambda tenant, id_: note(tenant=tenant, job_id=id_))
            self._store.releases.expire(
                days * 86_400, lambda tenant, id_: note(tenant=tenant, release_id=id_)
            )

    def _try(self, name: str, step: Callable[[], None]) -> bool:
        """The loop must outlive any failure. A run of failures is logged once, and so is its end."""
        try:
            step()
        except Exception as error:
            if name not in self._failing:
                about = {"cause": cause_of(error)} if isinstance(error, StoreError) else {"exc_info": error}
                log.warning("step failing", step=name, **about)
            self._failing.add(name)
            return False
        if name in self._failing:
            self._failing.discard(name)
            log.info("step working again", step=name)
        return True

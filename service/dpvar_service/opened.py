"""Releases and kept replicates that stay open between requests."""

import gc
import sys
import threading
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from cachetools import TTLCache

from dpvar.analysis.job import KeptJob
from dpvar.assembly import open_release
from dpvar.by_name.kept import KeptCensus
from dpvar.by_name.snapshot import from_snapshot
from dpvar.doubts import Doubt
from dpvar.errors import InputError
from dpvar.jobs.cost import release_bytes
from dpvar.release.model import Release
from dpvar.spec.base import parse
from dpvar.spec.by_name import CensusJobSpec
from dpvar.spec.reporting import Reporting
from dpvar_service.visibility import token_view
from dpvar_store.errors import ConflictError
from dpvar_store.records import JobRecord
from dpvar_store.store import Store
from dpvar_worker.kinds import BY_NAME, STUDY

T = TypeVar("T")
_LEAST_BYTES = 2**20
_BYTES_OF_A_JOB = 2**26
"""For its mechanism, and the pools that it remembers."""


class OpenRecords:
    """Keyed by record id, which is safe since records never change. It checks no one's right to them.

    Entries hold memory and no descriptors. The cache is bounded by their size, and they expire.
    """

    def __init__(self, store: Store, max_query_work: int, memory_bytes: int) -> None:
        self._max_query_work = max_query_work
        self._store = store
        self._memory_bytes = memory_bytes
        self._lock = threading.Lock()
        self._open: TTLCache[str, Any] = TTLCache(memory_bytes, ttl=600, getsizeof=itemgetter(1))
        self._views: WeakKeyDictionary[KeptJob, dict[tuple[str, ...], KeptJob]] = WeakKeyDictionary()

    def release(self, release_id: str) -> Release:
        return self._get(release_id, lambda: open_release(self._store.releases.folder(release_id)))

    def kept(self, job: JobRecord) -> KeptJob | KeptCensus:
        def load() -> KeptJob | KeptCensus:
            if job.kind == STUDY:
                raise ConflictError(
                    f"Job {job.id} is a study, and keeps no replicates. Name a job that does."
                )
            folder, stored = self._store.jobs.result(job), self._store.jobs.spec(job.tenant, job.id)
            if job.kind in BY_NAME:
                if not stored.get("keep_replicates"):
                    remedy = "Submit a job whose `release` names the state, with `keep_replicates`."
                    raise ConflictError(f"Job {job.id} keeps no replicates. {remedy}")
                spec = parse(CensusJobSpec, stored)
                return KeptCensus(
                    spec, from_snapshot(folder), self._max_query_work, sys.maxsize, self._memory_bytes
                )
            release = self.release(job.release_id or "")
            own = Reporting(**{name: stored[name] for name in Reporting.model_fields if name in stored})
            try:
                return KeptJob.open(
                    folder, release, max_work=self._max_query_work, reporting=own, doubts=outdated(job)
                )
            except InputError:
                # A job that is being deleted looks like one that kept no replicates.
                self._store.jobs.get(job.tenant, job.id)
                raise

        if job.damaged:
            self.forget(job.id)
        if job.result is not None:
            # Its files are read as they are needed, so a local copy from S3 must stay, or come back.
            self._store.arrays.folder(job.result)
        return self._get(job.id, load)

    def kept_for_token(self, job: JobRecord, columns: tuple[str, ...]) -> KeptJob | KeptCensus:
        """The views go with the job that they share their memory with."""
        if isinstance(whole := self.kept(job), KeptCensus):  # All of it is public.
            return whole
        with self._lock:
            views = self._views.setdefault(whole, {})
            if columns not in views:
                views[columns] = token_view(whole, columns)
            return views[columns]

    def forget(self, *record_ids: str) -> None:
        with self._lock:
            self._open.expire()
            for record_id in record_ids:
                self._open.pop(record_id, None)

    def _size(self, entry: Any) -> int:
        """At most half of the cache, so that the largest release and a job on it still fit."""
        if isinstance(entry, KeptCensus):
            size = _BYTES_OF_A_JOB + entry.held_bytes
        elif isinstance(entry, KeptJob):
            size = _BYTES_OF_A_JOB + release_bytes(entry.release)
        else:
            size = release_bytes(entry)
        return min(max(size, _LEAST_BYTES), self._memory_bytes // 2)

    def _get(self, record_id: str, load: Callable[[], T]) -> T:
        with self._lock:
            known: tuple[T, int] | None = self._open.get(record_id)
        if known:
            return known[0]
        self._weigh(record_id, found := load(), is_new=True)
        if isinstance(found, KeptCensus):
            found.tables.on_opening = partial(self._weigh, record_id, found)
        return found

    def _weigh(self, record_id: str, found: object, *, is_new: bool = False) -> None:
        """Finding the size may open more, which must not hold up other requests."""
        entry = found, self._size(found)
        with self._lock:
            before = {*self._open, record_id}
            if not is_new and record_id not in self._open:
                return
            self._open[record_id] = entry
            has_closed = len(self._open) < len(before)
        if has_closed:
            gc.collect()  # A census holds cycles.


def outdated(job: JobRecord) -> list[Doubt]:
    """The doubt that a migration gave a job whose numbers a later version found wrong."""
    stored = (job.summary or {}).get("doubts", ())
    return [Doubt(one["code"], one["text"]) for one in stored if one["code"] == "outdated"]

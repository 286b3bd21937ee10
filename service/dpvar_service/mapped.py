"""Memory-mapped files that are kept open between requests."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from cachetools import TTLCache

from dpvar.errors import InputError
from dpvar.kept.job import KeptJob
from dpvar.release.model import Release
from dpvar.release.storage import load_release
from dpvar_store.errors import ConflictError
from dpvar_store.records import JobRecord
from dpvar_store.store import Store
from dpvar_worker.kinds import STUDY

T = TypeVar("T")


class MappedFiles:
    """Keyed by record id, which is safe since records never change. It checks no one's right to them.

    The disk does not get a deleted file's space back while it is mapped, so entries expire.
    """

    def __init__(self, store: Store, max_query_work: int) -> None:
        self._max_query_work = max_query_work
        self._store = store
        self._lock = threading.Lock()
        self._open: TTLCache[str, Any] = TTLCache(maxsize=32, ttl=600)

    def release(self, release_id: str) -> Release:
        return self._get(release_id, lambda: load_release(self._store.releases.folder(release_id)))

    def kept(self, job: JobRecord) -> KeptJob:
        def load() -> KeptJob:
            if job.kind == STUDY:
                raise ConflictError(
                    f"Job {job.id} is a study, and keeps no replicates. Name a job that does."
                )
            try:
                return KeptJob(
                    self._store.jobs.result(job), self.release(job.release_id), self._max_query_work
                )
            except InputError:
                # A job that is being deleted looks like one that kept no replicates.
                self._store.jobs.get(job.tenant, job.id)
                raise

        return self._get(job.id, load)

    def forget(self, *record_ids: str) -> None:
        with self._lock:
            self._open.expire()
            for record_id in record_ids:
                self._open.pop(record_id, None)

    def _get(self, record_id: str, load: Callable[[], T]) -> T:
        with self._lock:
            found: T | None = self._open.get(record_id)
        if found is None:
            found = load()
            with self._lock:
                self._open[record_id] = found
        return found

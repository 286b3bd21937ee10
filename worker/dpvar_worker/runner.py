"""Does one task: leases it, runs the chunk or the reduction, and records how it went."""

import shutil
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

from structlog.contextvars import bound_contextvars

from dpvar.assembly import open_release
from dpvar.errors import DamagedError, InputError, MechanismError
from dpvar.jobs.computation import Chunk, Computation, NeedsMore, Pulse
from dpvar.release.model import Release
from dpvar.replicates.kept import REPLICATES_FILE
from dpvar.stored import stored_file
from dpvar.version import __version__
from dpvar_store.errors import (
    DamagedRecordError,
    DiskFullError,
    NotFoundError,
    StoreError,
    UnavailableError,
    is_disk_full,
)
from dpvar_store.layout import chunk_file, chunks_folder
from dpvar_store.records import Failure, JobRecord, Json, Lease
from dpvar_store.store import Store
from dpvar_worker import census
from dpvar_worker.heartbeat import Heartbeat, StoppedError
from dpvar_worker.kinds import BY_NAME, PLANNERS, STUDY
from dpvar_worker.logs import cause_of, logger
from dpvar_worker.settings import WorkerSettings

LONGEST_CHUNK_SECONDS = 4.0
_OUTAGE_DELAY_SECONDS = 3
_BUSY_DELAY_SECONDS = 2
log = logger("dpvar.worker")


class Runner:
    """One for each worker process. It keeps the last releases and computations between tasks."""

    def __init__(self, store: Store, settings: WorkerSettings, holder: str) -> None:
        self.store = store
        self.stopping = threading.Event()
        self._settings = settings
        self._holder = holder
        self._release = lru_cache(2)(self._load_release)
        self._plan = lru_cache(2)(self._load_plan)

    def run_next(self) -> bool:
        """False if there was nothing to do."""
        try:
            lease = self.store.tasks.lease(self._holder, __version__, self._settings.lease_seconds)
        except StoreError as error:
            log.warning("cannot lease a task", cause=cause_of(error))
            return False
        if lease is None:
            return False
        span = {"start": lease.replicates.start, "stop": lease.replicates.stop}
        with bound_contextvars(job_id=lease.job_id, tenant=lease.tenant, task=lease.kind, **span):
            try:
                self._run(lease)
            except Exception as error:
                # If even this cannot be recorded, the lease runs out and the reconciler steps in.
                with suppress(StoreError):
                    self._settle(lease, error)
        return True

    def forget(self) -> None:
        """Frees the memory of the cached releases."""
        self._plan.cache_clear()
        self._release.cache_clear()

    def _run(self, lease: Lease) -> None:
        began = time.monotonic()
        log.debug("task started")
        with (
            Heartbeat(self.store.tasks, lease, self._settings, self.stopping) as heartbeat,
            self.store.arrays.scratch.folder() as scratch,
            self.store.checked.explaining(),
        ):
            if lease.kind == "chunk":
                self._chunk(lease, scratch, heartbeat.pulse, began)
            elif (job := self.store.jobs.get(lease.tenant, lease.job_id)).kind in BY_NAME:
                self._by_name(lease, job, scratch, heartbeat, began)
            else:
                self._reduce(lease, scratch, heartbeat.pulse, began)
        log.info("task ended", seconds=round(time.monotonic() - began, 3))
        if lease.kind == "reduction":
            self.store.garbage.remove_now(chunks_folder(lease.job_id))

    def _chunk(self, lease: Lease, scratch: Path, pulse: Pulse, began: float) -> None:
        job, computation = self._plan(lease.tenant, lease.job_id)
        path = scratch / "chunk"
        diagnostics = self._inherit(lease, job, path)
        if diagnostics is None:
            lease = self._sized(lease)
            diagnostics = asdict(computation.run_chunk(lease.replicates, path, pulse))
        pulse(len(lease.replicates))
        self.store.checked.put_file(path, chunk_file(job.id, lease.engine_version, lease.replicates))
        self.store.tasks.finish_chunk(lease, diagnostics, time.monotonic() - began)

    def _sized(self, lease: Lease) -> Lease:
        """Cuts a chunk that is long at the job's measured pace, so that other jobs get their turn.

        A study's replicates differ too much for one pace, and its chunks follow its trials.
        """
        job = self.store.jobs.get(lease.tenant, lease.job_id)
        each = job.work_seconds / job.finished_replicates if job.finished_replicates else 0
        if (
            job.kind == STUDY
            or len(lease.replicates) == 1
            or each * len(lease.replicates) <= LONGEST_CHUNK_SECONDS
        ):
            return lease
        return self.store.tasks.shorten(lease, max(int(LONGEST_CHUNK_SECONDS / 2 / each), 1))

    def _inherit(self, lease: Lease, job: JobRecord, path: Path) -> Json | None:
        """Copies the chunk from the job that this one extends, if that has it from this version."""
        if job.extends is None:
            return None
        if (diagnostics := self.store.jobs.chunks(job.tenant, job.extends).get(lease.replicates)) is None:
            return None
        try:
            parent = self.store.jobs.get(job.tenant, job.extends)
        except NotFoundError:
            return None
        if parent.engine_version != lease.engine_version:
            return None
        with suppress(FileNotFoundError, DamagedError):
            key = chunk_file(parent.id, lease.engine_version, lease.replicates)
            if (found := self.store.checked.file(key, path)) != path:
                _link_or_copy(found, path)
            return diagnostics
        if lease.replicates == range(parent.total):
            with suppress(FileNotFoundError, DamagedError):
                (kept := stored_file(self.store.jobs.result(parent) / REPLICATES_FILE)).verify()
                path.unlink(missing_ok=True)
                _link_or_copy(kept.path, path)
                return diagnostics
        return None

    def _reduce(self, lease: Lease, scratch: Path, pulse: Pulse, began: float) -> None:
        job, computation = self._plan(lease.tenant, lease.job_id)
        tasks, chunks, missing = self.store.tasks, [], []
        for replicates in tasks.chunks(job.id):
            key = chunk_file(job.id, lease.engine_version, replicates)
            try:
                path = self.store.checked.file(key, scratch / str(replicates.start))
                chunks.append(Chunk(replicates, path))
            except (FileNotFoundError, DamagedError):
                missing.append(replicates)
            pulse(0)
        if missing:
            self.store.check_arrays()
            log.warning("running chunks again whose files are missing or damaged", chunks=len(missing))
            tasks.redo(lease, missing, self._settings.max_attempts)
            return
        if sum(len(chunk.replicates) for chunk in chunks) != len(lease.replicates):
            # Only a job that was ended or restarted meanwhile can lack chunks, and then the lease is gone.
            raise RuntimeError("the finished chunks do not cover the job's replicates")
        (folder := scratch / "result").mkdir()
        outcome = computation.reduce(chunks, folder, pulse)
        if isinstance(outcome, NeedsMore):
            tasks.grow(
                lease,
                computation.chunks(range(lease.replicates.stop, outcome.total)),
                time.monotonic() - began,
            )
            return
        # Kept replicates are a chunk file themselves, so such a job has no more use for the others.
        merged = (folder / REPLICATES_FILE).exists()
        size = None if merged else sum(chunk.path.stat().st_size for chunk in chunks)
        if tasks.succeed(
            lease,
            folder,
            outcome.summary,
            outcome.warnings,
            chunk_bytes=size,
            seconds=time.monotonic() - began,
        ):
            log.info("job succeeded")

    def _by_name(
        self, lease: Lease, job: JobRecord, scratch: Path, heartbeat: Heartbeat, began: float
    ) -> None:
        (folder := scratch / "result").mkdir()
        tasks = self.store.tasks
        try:
            made = census.run(job, self.store, self._settings, folder, heartbeat.report)
        except BlockingIOError:
            log.info("task put off, while another process has its state")
            tasks.give_back(lease, delay=_BUSY_DELAY_SECONDS)
        except InputError as error:
            failure = census.failure_of(error)
            # Any other refusal may quote the caller's counts.
            log.warning("job refused", cause=str(error) if failure.type == "fetch-failed" else failure.type)
            tasks.fail(lease, failure, 1)
        else:
            seconds = time.monotonic() - began
            if tasks.succeed(lease, folder, made.summary, made.warnings, chunk_bytes=None, seconds=seconds):
                log.info("job succeeded")

    def _settle(self, lease: Lease, error: Exception) -> None:
        """Outages cost no attempt, errors that would recur fail the job at once, and the rest are retried."""
        tasks, attempts = self.store.tasks, self._settings.max_attempts
        if isinstance(error, FileNotFoundError):
            try:
                self.store.check_arrays()
            except UnavailableError as outage:
                error = outage
        if isinstance(error, StoppedError | NotFoundError):
            log.info("task stopped")
            tasks.give_back(lease)
        elif isinstance(error, UnavailableError):
            log.warning("task put off", cause=cause_of(error))
            tasks.give_back(lease, delay=_OUTAGE_DELAY_SECONDS)
        else:
            log.error("task failed", exc_info=error)
            if isinstance(error, InputError):
                tasks.fail(lease, Failure("invalid-input", str(error)), 1)
            elif isinstance(error, MechanismError):
                tasks.fail(lease, Failure("mechanism-failed", str(error)), 1)
            elif isinstance(error, DamagedRecordError):
                # The second attempt reads the storage itself, should a local copy be at fault.
                tasks.fail(lease, Failure("damaged", str(error)), 2)
            elif is_disk_full(error):
                tasks.fail(lease, Failure("disk-full", str(DiskFullError())), attempts)
            else:
                detail = (
                    "The job met a fault in dpvar. The server's log has the details, under this job's id."
                )
                tasks.fail(lease, Failure("internal", detail), attempts)

    def _load_release(self, release_id: str) -> Release:
        return open_release(self.store.releases.folder(release_id))

    def _load_plan(self, tenant: str, job_id: str) -> tuple[JobRecord, Computation]:
        job, spec = self.store.jobs.get(tenant, job_id), self.store.jobs.spec(tenant, job_id)
        assert job.release_id is not None
        return job, PLANNERS[job.kind](spec, self._release(job.release_id), self._settings.limits)


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)

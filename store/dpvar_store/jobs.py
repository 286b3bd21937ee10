"""Jobs, as their owners see them."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, bindparam, cast, exists, func, select

from dpvar_store import lifecycle, seals
from dpvar_store.admission import Idempotency, Quota, check_active_jobs, check_storage, replayed
from dpvar_store.checked import CheckedArrays
from dpvar_store.database import Database, Now
from dpvar_store.disk import Disk
from dpvar_store.errors import FAULT, ConflictError, DamagedRecordError, NotFoundError, StoreError
from dpvar_store.garbage import Garbage
from dpvar_store.ids import new_id, searchable
from dpvar_store.layout import input_folder, job_folder, release_folder, result_folder
from dpvar_store.records import NEVER, JobRecord, Json, Status
from dpvar_store.releases import Releases, StagedRelease
from dpvar_store.schema import jobs, keys, publications, releases, tasks

_LEASED = (tasks.c.state == "leased", tasks.c.job_id == jobs.c.id)
_IN_FLIGHT = (
    select(cast(func.coalesce(func.sum(tasks.c.progress), 0), BigInteger)).where(*_LEASED).scalar_subquery()
)
_TOKENS_END_AT = (
    select(func.max(func.coalesce(keys.c.expires_at, NEVER)))
    .where(keys.c.job_id == jobs.c.id, keys.c.revoked_at.is_(None))
    .scalar_subquery()
)
_PUBLISHED = exists().where(publications.c.job_id == jobs.c.id)
_COMPUTED: dict[str, ColumnElement[Any]] = {
    "done": jobs.c.done + _IN_FLIGHT,
    "finished_replicates": jobs.c.done.label("finished_replicates"),
    "leases": select(func.count()).select_from(tasks).where(*_LEASED).scalar_subquery(),
    "read_at": Now(),
    "tokens_end_at": _TOKENS_END_AT,
    "published": _PUBLISHED,
    "step": select(tasks.c.step).where(*_LEASED, tasks.c.kind == "reduction").limit(1).scalar_subquery(),
}
_FIELDS = [field.name for field in fields(JobRecord) if field.name != "damaged"]
_RECORDS = select(*(_COMPUTED[name] if name in _COMPUTED else jobs.c[name] for name in _FIELDS), jobs.c.seal)
_THIS = (jobs.c.id == bindparam("job")) & (jobs.c.tenant == bindparam("owner"))
# Built once, since nearly every request runs it, and building costs more than running.
_ONE = _RECORDS.where(_THIS)


@dataclass(frozen=True)
class NewJob:
    release: str | StagedRelease | None
    """The id of a stored release, one to record along with the job, or none for the census by name."""
    kind: str
    spec: Json
    seed: int | None
    engine_version: str
    input_hash: str
    chunks: Sequence[range]
    cost: Json
    warnings: Sequence[str] = ()
    extends: str | None = None
    upload: Path | None = None
    """A scratch folder of files for its worker."""


class Jobs:
    def __init__(
        self, database: Database, arrays: CheckedArrays, garbage: Garbage, releases: Releases, disk: Disk
    ) -> None:
        self._database = database
        self._arrays = arrays
        self._garbage = garbage
        self._releases = releases
        self._disk = disk

    def add(
        self, tenant: str, job: NewJob, quota: Quota, idempotency: Idempotency | None = None
    ) -> JobRecord:
        """Records the job, its chunks and any inline release or upload, all or none."""
        job_id = new_id("job")
        staged = self._garbage.staged(job.upload, input_folder(job_id)) if job.upload else nullcontext()
        with staged, self._database.write_for(tenant) as connection:
            if earlier := replayed(connection, jobs, tenant, idempotency):
                return self._read(connection, tenant, earlier)
            check_active_jobs(connection, tenant, quota)
            self._insert(connection, tenant, job_id, job, quota, idempotency)
            if job.upload:
                self._garbage.claim(connection, input_folder(job_id))
            lifecycle.add_chunks(connection, job_id, job.chunks)
            return self._read(connection, tenant, job_id)

    def add_finished(
        self,
        tenant: str,
        job: NewJob,
        source: Path,
        summary: Json,
        quota: Quota,
        idempotency: Idempotency | None = None,
    ) -> JobRecord:
        """Records a job whose result is in a scratch folder already."""
        job_id = new_id("job")
        folder = result_folder(job_id, "imported")
        with self._garbage.staged(source, folder), self._database.write_for(tenant) as connection:
            if earlier := replayed(connection, jobs, tenant, idempotency):
                return self._read(connection, tenant, earlier)
            self._insert(connection, tenant, job_id, job, quota, idempotency)
            self._garbage.claim(connection, folder)
            done = {"done": jobs.c.total, "started_at": Now(), "stored_bytes": jobs.c.stored_bytes}
            lifecycle.end(
                connection, self._garbage, job_id, "succeeded", result=folder, summary=summary, **done
            )
            return self._read(connection, tenant, job_id)

    def replay(self, tenant: str, idempotency: Idempotency | None) -> JobRecord | None:
        with self._database.read() as connection:
            earlier = replayed(connection, jobs, tenant, idempotency)
            return self._read(connection, tenant, earlier) if earlier else None

    def get(self, tenant: str, job_id: str) -> JobRecord:
        with self._database.read() as connection:
            return self._read(connection, tenant, job_id)

    def spec(self, tenant: str, job_id: str) -> Json:
        """Kept apart from the record, since it may list every block of a state."""
        if (row := self._sealed(seals.SPEC, tenant, job_id)) is None:
            raise _not_found(job_id)
        return dict(row.spec)

    def chunks(self, tenant: str, job_id: str) -> dict[range, Json]:
        """A succeeded job's chunks in order, each with its diagnostics. Any other job has none."""
        row = self._sealed(seals.CHUNKS, tenant, job_id)
        return {range(start, stop): diagnostics for start, stop, diagnostics in (row and row.chunks) or []}

    def _sealed(self, seal: seals.Seal, tenant: str, job_id: str) -> seals.AnyRow | None:
        with self._database.read() as connection:
            row = connection.execute(seal.rows.where(_THIS), _this(tenant, job_id)).first()
        if row is not None and not seal.holds(row):
            raise DamagedRecordError("job", job_id, FAULT)
        return row

    def page(
        self,
        tenant: str,
        limit: int,
        after: str | None = None,
        *,
        status: Status | None = None,
        kind: str | None = None,
        release_id: str | None = None,
    ) -> list[JobRecord]:
        """Newest first."""
        query = _RECORDS.where(jobs.c.tenant == tenant).order_by(jobs.c.id.desc()).limit(limit)
        if after is not None:
            query = query.where(jobs.c.id < searchable(after))
        if status is not None:
            query = query.where(jobs.c.status == status)
        if kind is not None:
            query = query.where(jobs.c.kind == kind)
        if release_id is not None:
            query = query.where(jobs.c.release_id == searchable(release_id))
        with self._database.read() as connection:
            return [_record(row) for row in connection.execute(query)]

    def result(self, job: JobRecord) -> Path:
        if job.damaged:
            raise DamagedRecordError("job", job.id, FAULT)
        if job.result is None:
            remedy = (
                "Submit it again." if job.finished else f"Wait until GET /v1/jobs/{job.id} says succeeded."
            )
            raise ConflictError(f"Job {job.id} has no results, since its status is {job.status}. {remedy}")
        return self._arrays.folder(job.result)

    def cancel(self, tenant: str, job_id: str) -> JobRecord:
        """Leaves a finished job as it is."""
        with self._database.write_for(tenant) as connection:
            if not (job := self._read(connection, tenant, job_id)).finished:
                lifecycle.end(connection, self._garbage, job_id, "cancelled", done=job.done)
            return self._read(connection, tenant, job_id)

    def pin(self, tenant: str, job_id: str, *, pinned: bool) -> JobRecord:
        def change() -> JobRecord:
            with self._database.write_for(tenant) as connection:
                connection.execute(jobs.update().where(_THIS).values(pinned=pinned), _this(tenant, job_id))
                return self._read(connection, tenant, job_id)

        return change() if pinned else self._disk.making_room(change)

    def delete(self, tenant: str, job_id: str, *, keep_release: bool = False) -> None:
        """Stops the job if it runs. Its tokens go too, and so does an inline release that has no other."""
        self._delete(tenant, job_id, lambda job: True, keep_release)

    def _delete(
        self, tenant: str, job_id: str, is_due: Callable[[JobRecord], bool], keep_release: bool = False
    ) -> bool:
        folders = self._disk.making_room(lambda: self._drop(tenant, job_id, is_due, keep_release))
        # What is left is listed as garbage, and collected later.
        with suppress(StoreError):
            for folder in folders:
                self._garbage.remove_now(folder)
        return bool(folders)

    def _drop(
        self, tenant: str, job_id: str, is_due: Callable[[JobRecord], bool], keep_release: bool
    ) -> list[str]:
        """Returns the folders that are no longer needed."""
        with self._database.write_for(tenant) as connection:
            if not is_due(job := self._read(connection, tenant, job_id)):
                return []
            if name := connection.scalar(select(publications.c.name).where(publications.c.job_id == job_id)):
                raise ConflictError(
                    f"Job {job_id} is published. First put another job at /v1/publications/{name}, "
                    "or delete that publication."
                )
            if job.pinned:
                raise ConflictError(
                    f"Job {job_id} is pinned. Unpin it first, with DELETE /v1/jobs/{job_id}/pin."
                )
            own = select(releases.c.id).join(jobs).where(jobs.c.id == job_id, releases.c.inline)
            inline = None if keep_release else connection.scalar(own.where(releases.c.tenant == tenant))
            connection.execute(jobs.delete().where(jobs.c.id == job_id))
            self._garbage.add(connection, job_folder(job_id))
            if inline is None or connection.scalar(select(exists().where(jobs.c.release_id == inline))):
                return [job_folder(job_id)]
            self._releases.drop(connection, inline)
            return [job_folder(job_id), release_folder(inline)]

    def expire(
        self, seconds: float, report: Callable[[str, str], None] = lambda tenant, job_id: None
    ) -> None:
        """Deletes jobs that ended that long ago, unless pinned, published or with a token that works."""

        def is_due(job: JobRecord) -> bool:
            # Asked again under the lock, since a token may have been made meanwhile.
            return not job.damaged and (job.tokens_end_at or 0) <= job.read_at

        old = select(jobs.c.tenant, jobs.c.id).where(
            jobs.c.finished_at < Now() - seconds,
            ~jobs.c.pinned,
            ~_PUBLISHED,
            func.coalesce(_TOKENS_END_AT, 0) <= Now(),
        )
        with self._database.read() as connection:
            found = connection.execute(old.limit(1000)).all()
        for tenant, job_id in found:
            with suppress(NotFoundError, ConflictError):
                if self._delete(tenant, job_id, is_due):
                    report(tenant, job_id)

    def _insert(
        self,
        connection: Connection,
        tenant: str,
        job_id: str,
        job: NewJob,
        quota: Quota,
        idempotency: Idempotency | None,
    ) -> None:
        reserved = job.cost["disk_bytes"]
        release_id = None
        if isinstance(job.release, StagedRelease):
            release_id = job.release.id
            self._releases.insert(connection, tenant, job.release, inline=True)
        elif job.release is not None:
            release_id = self._releases.read(connection, tenant, job.release).id
        check_storage(connection, tenant, quota, reserved)
        row = {
            "id": job_id,
            "tenant": tenant,
            "release_id": release_id,
            "kind": job.kind,
            "extends": job.extends,
            "status": "queued",
            "engine_version": job.engine_version,
            "input_hash": job.input_hash,
            "seed": job.seed,
            "total": sum(map(len, job.chunks)),
            "pinned": False,
            "stored_bytes": reserved,
            "cost": job.cost,
            "diagnostics": {},
            "warnings": list(job.warnings),
            "spec": job.spec,
            **dict.fromkeys(("served_at", "done", "retries", "work_seconds"), 0),
            **(idempotency.columns if idempotency else {}),
        }
        connection.execute(jobs.insert().values(created_at=Now()), row)
        seals.SPEC.set(connection, job_id)

    def _read(self, connection: Connection, tenant: str, job_id: str) -> JobRecord:
        if (row := connection.execute(_ONE, _this(tenant, job_id)).first()) is None:
            raise _not_found(job_id)
        return _record(row)


def _record(row: seals.AnyRow) -> JobRecord:
    if seals.JOB.holds(row):
        return JobRecord(*row[:-1])
    return JobRecord.in_place_of(str(row.id), row.tenant, pinned=row.pinned)


def _this(tenant: str, job_id: str) -> dict[str, str]:
    """The parameters of `_THIS`. An update would take one that is named as a column for a new value."""
    return {"job": searchable(job_id), "owner": tenant}


def _not_found(job_id: str) -> NotFoundError:
    return NotFoundError(f'There is no job "{job_id[:80]}". List them with GET /v1/jobs.')

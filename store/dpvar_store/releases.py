"""Stored releases. A release never changes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from pathlib import Path

from sqlalchemy import Connection, exists, func, select

from dpvar_store import seals
from dpvar_store.admission import Idempotency, Quota, check_storage, replayed
from dpvar_store.checked import CheckedArrays
from dpvar_store.database import Database, Now
from dpvar_store.disk import Disk
from dpvar_store.errors import FAULT, ConflictError, DamagedRecordError, NotFoundError, StoreError
from dpvar_store.garbage import Garbage
from dpvar_store.ids import new_id, searchable
from dpvar_store.layout import release_folder
from dpvar_store.records import Json, ReleaseRecord
from dpvar_store.schema import jobs, releases
from dpvar_store.scratch import size_of

_RECORDS = select(*(releases.c[field.name] for field in fields(ReleaseRecord)), releases.c.seal)


@dataclass(frozen=True)
class StagedRelease:
    """Files that are stored, and not yet recorded."""

    id: str
    summary: Json
    stored_bytes: int


class Releases:
    def __init__(self, database: Database, arrays: CheckedArrays, garbage: Garbage, disk: Disk) -> None:
        self._database = database
        self._arrays = arrays
        self._garbage = garbage
        self._disk = disk

    @contextmanager
    def staged(self, source: Path, summary: Json) -> Iterator[StagedRelease]:
        """Stores a scratch folder. It stays only if the block records it, alone or with a job."""
        release = StagedRelease(new_id("rel"), summary, size_of(source))
        with self._garbage.staged(source, release_folder(release.id)):
            yield release

    def add(
        self, tenant: str, release: StagedRelease, quota: Quota, idempotency: Idempotency | None = None
    ) -> ReleaseRecord:
        with self._database.write_for(tenant) as connection:
            if earlier := replayed(connection, releases, tenant, idempotency):
                return self.read(connection, tenant, earlier)
            check_storage(connection, tenant, quota, release.stored_bytes)
            self.insert(connection, tenant, release, inline=False, idempotency=idempotency)
            return self.read(connection, tenant, release.id)

    def insert(
        self,
        connection: Connection,
        tenant: str,
        release: StagedRelease,
        *,
        inline: bool,
        idempotency: Idempotency | None = None,
    ) -> None:
        self._garbage.claim(connection, release_folder(release.id))
        row = {**vars(release), **(idempotency.columns if idempotency else {})}
        connection.execute(releases.insert().values(tenant=tenant, created_at=Now(), inline=inline, **row))
        seals.RELEASE.set(connection, release.id)

    def replay(self, tenant: str, idempotency: Idempotency | None) -> ReleaseRecord | None:
        with self._database.read() as connection:
            earlier = replayed(connection, releases, tenant, idempotency)
            return self.read(connection, tenant, earlier) if earlier else None

    def get(self, tenant: str, release_id: str) -> ReleaseRecord:
        with self._database.read() as connection:
            return self.read(connection, tenant, release_id)

    def read(self, connection: Connection, tenant: str, release_id: str) -> ReleaseRecord:
        if not seals.RELEASE.holds(row := self._row(connection, tenant, release_id)):
            raise DamagedRecordError("release", release_id, FAULT)
        return ReleaseRecord(*row[:-1])

    def _row(self, connection: Connection, tenant: str, release_id: str) -> seals.AnyRow:
        this = _RECORDS.where(releases.c.id == searchable(release_id), releases.c.tenant == tenant)
        if (row := connection.execute(this).first()) is None:
            raise NotFoundError(f'There is no release "{release_id[:80]}". List them with GET /v1/releases.')
        return row

    def page(self, tenant: str, limit: int, after: str | None = None) -> list[ReleaseRecord]:
        """Newest first, without those whose records are damaged."""
        query = _RECORDS.where(releases.c.tenant == tenant).order_by(releases.c.id.desc()).limit(limit)
        if after is not None:
            query = query.where(releases.c.id < searchable(after))
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        sound = [ReleaseRecord(*row[:-1]) for row in rows if seals.RELEASE.holds(row)]
        if len(sound) < len(rows) == limit:
            sound += self.page(tenant, limit - len(sound), rows[-1].id)
        return sound

    def folder(self, release_id: str) -> Path:
        return self._arrays.folder(release_folder(release_id))

    def delete(self, tenant: str, release_id: str) -> None:
        self._disk.making_room(lambda: self._drop_unused(tenant, release_id))
        with suppress(StoreError):
            self._garbage.remove_now(release_folder(release_id))

    def _drop_unused(self, tenant: str, release_id: str) -> None:
        with self._database.write_for(tenant) as connection:
            self._row(connection, tenant, release_id)
            if count := connection.scalar(select(func.count()).where(jobs.c.release_id == release_id)):
                raise ConflictError(
                    f"Release {release_id} has {count:,} job(s). Delete them first; "
                    f"GET /v1/jobs?release_id={release_id} lists them."
                )
            self.drop(connection, release_id)

    def drop(self, connection: Connection, release_id: str) -> None:
        connection.execute(releases.delete().where(releases.c.id == release_id))
        self._garbage.add(connection, release_folder(release_id))

    def expire(
        self, seconds: float, report: Callable[[str, str], None] = lambda tenant, release_id: None
    ) -> None:
        """Deletes releases of that age which have no jobs."""
        unused = ~exists().where(jobs.c.release_id == releases.c.id)
        old = select(releases.c.tenant, releases.c.id).where(releases.c.created_at < Now() - seconds, unused)
        with self._database.read() as connection:
            found = connection.execute(old.limit(1000)).all()
        for tenant, release_id in found:
            with suppress(NotFoundError, ConflictError, DamagedRecordError):
                self.delete(tenant, self.get(tenant, release_id).id)
                report(tenant, release_id)

"""Publications: lasting names for jobs, each of which can be turned to another job at once."""

from dataclasses import dataclass, fields
from re import fullmatch

from sqlalchemy import Connection, bindparam, exists, select

from dpvar_store.database import Database, Now
from dpvar_store.disk import Disk
from dpvar_store.errors import NotFoundError
from dpvar_store.ids import new_id, searchable
from dpvar_store.schema import jobs, keys, publications

NAME_PATTERN = r"^[a-z0-9][a-z0-9_.-]{0,62}$"


@dataclass(frozen=True)
class PublicationRecord:
    id: str
    """What its tokens refer to, so that they do not work on a later publication of the same name."""
    name: str
    job_id: str
    created_at: float
    updated_at: float


_RECORDS = select(*(publications.c[field.name] for field in fields(PublicationRecord)))
_ONE = _RECORDS.where(publications.c.tenant == bindparam("tenant"), publications.c.name == bindparam("name"))


class Publications:
    def __init__(self, database: Database, disk: Disk) -> None:
        self._database = database
        self._disk = disk

    def put(self, tenant: str, name: str, job_id: str) -> PublicationRecord:
        with self._database.write_for(tenant) as connection:
            owned = exists().where(jobs.c.id == searchable(job_id), jobs.c.tenant == tenant)
            if not connection.scalar(select(owned)):
                raise NotFoundError(f'There is no job "{job_id[:80]}". List them with GET /v1/jobs.')
            change = {"job_id": job_id, "updated_at": Now()}
            row = self._database.upsert(publications).values(
                id=new_id("pub"), tenant=tenant, name=name, created_at=Now(), **change
            )
            connection.execute(
                row.on_conflict_do_update(
                    index_elements=["tenant", "name"], set_=change, where=publications.c.job_id != job_id
                )
            )
            return _read(connection, tenant, name)

    def get(self, tenant: str, name: str) -> PublicationRecord:
        with self._database.read() as connection:
            return _read(connection, tenant, name)

    def all(self, tenant: str) -> list[PublicationRecord]:
        own = _RECORDS.where(publications.c.tenant == tenant).order_by(publications.c.name)
        with self._database.read() as connection:
            return [PublicationRecord(*row) for row in connection.execute(own)]

    def delete(self, tenant: str, name: str) -> None:
        """Its tokens go too. Its job stays."""

        def drop() -> None:
            with self._database.write_for(tenant) as connection:
                found = _read(connection, tenant, name)
                connection.execute(keys.delete().where(keys.c.publication_id == found.id))
                connection.execute(publications.delete().where(publications.c.id == found.id))

        self._disk.making_room(drop)


def not_found(name: str) -> NotFoundError:
    return NotFoundError(f'There is no publication "{name[:80]}". List them with GET /v1/publications.')


def _read(connection: Connection, tenant: str, name: str) -> PublicationRecord:
    this = {"tenant": tenant, "name": name if fullmatch(NAME_PATTERN, name) else ""}
    if (row := connection.execute(_ONE, this).first()) is None:
        raise not_found(name)
    return PublicationRecord(*row)

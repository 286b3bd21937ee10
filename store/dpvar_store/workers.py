"""Which workers are alive, and how much there is for them to do."""

from dataclasses import dataclass

from sqlalchemy import func, select

from dpvar_store.database import Database, Now
from dpvar_store.schema import jobs, releases, tasks, workers
from dpvar_store.tasks import READY

_ALIVE = workers.c.alive_until > Now()


@dataclass(frozen=True)
class Load:
    """For one engine version."""

    ready: int
    leased: int
    slots: int


@dataclass(frozen=True)
class Totals:
    """Over all tenants."""

    jobs: dict[str, int]
    retries: int
    stored_bytes: int
    longest_wait_seconds: float


class Workers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def report(self, worker_id: str, engine_version: str, slots: int, seconds: float) -> None:
        """Says that a worker can be counted on for that long."""
        values = {"engine_version": engine_version, "slots": slots, "alive_until": Now() + seconds}
        row = self._database.upsert(workers).values(id=worker_id, **values)
        with self._database.write() as connection:
            connection.execute(row.on_conflict_do_update(index_elements=["id"], set_=values))

    def leave(self, worker_id: str) -> None:
        with self._database.write() as connection:
            connection.execute(workers.delete().where(workers.c.id == worker_id))

    def forget_dead(self) -> None:
        with self._database.write() as connection:
            connection.execute(workers.delete().where(~_ALIVE))

    def versions(self) -> list[str]:
        with self._database.read() as connection:
            return list(connection.scalars(select(workers.c.engine_version).where(_ALIVE).distinct()))

    def load(self, engine_version: str) -> Load:
        count = (
            select(func.count()).select_from(tasks.join(jobs)).where(jobs.c.engine_version == engine_version)
        )
        slots = select(func.sum(workers.c.slots)).where(_ALIVE, workers.c.engine_version == engine_version)
        parts = (count.where(READY), count.where(tasks.c.state == "leased"), slots)
        with self._database.read() as connection:
            row = connection.execute(select(*(part.scalar_subquery() for part in parts))).one()
        return Load(*(int(value or 0) for value in row))

    def totals(self) -> Totals:
        sums = (func.count(), func.sum(jobs.c.retries), func.sum(jobs.c.stored_bytes))
        waited = select(Now() - func.min(jobs.c.created_at)).where(jobs.c.status == "queued")
        with self._database.read() as connection:
            rows = connection.execute(select(jobs.c.status, *sums).group_by(jobs.c.status)).all()
            release_bytes = connection.scalar(select(func.sum(releases.c.stored_bytes))) or 0
            return Totals(
                jobs={row[0]: row[1] for row in rows},
                retries=sum(int(row[2]) for row in rows),
                stored_bytes=int(release_bytes) + sum(int(row[3]) for row in rows),
                longest_wait_seconds=connection.scalar(waited) or 0.0,
            )

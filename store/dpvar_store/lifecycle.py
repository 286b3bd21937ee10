"""Changes to a job's state that jobs and tasks share. Each needs the tenant's lock."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, exists, select

from dpvar_store import seals
from dpvar_store.database import Now
from dpvar_store.garbage import Garbage
from dpvar_store.layout import chunks_folder
from dpvar_store.records import Status
from dpvar_store.schema import jobs, tasks
from dpvar_store.webhooks import announce_end

_CLEARED = dict.fromkeys(("lease", "holder", "diagnostics", "step"))
WAITING = {"state": "waiting", "progress": 0, "due_at": 0, **_CLEARED}


def add_chunks(connection: Connection, job_id: str, chunks: Sequence[range]) -> None:
    if chunks:
        rows = [{"start": chunk.start, "stop": chunk.stop} for chunk in chunks]
        connection.execute(tasks.insert().values(job_id=job_id, kind="chunk", attempts=0, **WAITING), rows)
    queue_reduction_if_ready(connection, job_id)


def queue_reduction_if_ready(connection: Connection, job_id: str) -> None:
    busy = exists().where(tasks.c.state.in_(("waiting", "leased")), tasks.c.job_id == job_id)
    if not connection.scalar(select(busy)):
        total = select(jobs.c.total).where(jobs.c.id == job_id).scalar_subquery()
        row = tasks.insert().values(
            job_id=job_id, kind="reduction", start=0, stop=total, attempts=0, **WAITING
        )
        connection.execute(row)


def recount(connection: Connection, job_id: str) -> None:
    """Sets a job's tallies from its finished chunks, after some were put back."""
    finished = select(tasks).where(tasks.c.state == "done", tasks.c.job_id == job_id)
    done, diagnostics = 0, Counter[str]()
    for chunk in connection.execute(finished):
        done += chunk.stop - chunk.start
        diagnostics.update(chunk.diagnostics or {})
    connection.execute(jobs.update().where(jobs.c.id == job_id).values(done=done, diagnostics=diagnostics))


def end(connection: Connection, garbage: Garbage, job_id: str, status: Status, **columns: Any) -> None:
    """Ends a job for good. Its tasks go, which is how the workers that hold them learn to stop.

    The chunks' files of a job that succeeded are left, so that it can be extended.
    """
    values = {"stored_bytes": 0, **columns}
    connection.execute(
        jobs.update().where(jobs.c.id == job_id).values(status=status, finished_at=Now(), **values)
    )
    seals.JOB.set(connection, job_id)
    seals.CHUNKS.set(connection, job_id)
    connection.execute(tasks.delete().where(tasks.c.job_id == job_id))
    announce_end(connection, job_id)
    if status != "succeeded":
        garbage.add(connection, chunks_folder(job_id))

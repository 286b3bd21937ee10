"""The queue of record: which task is next, who holds it, and what becomes of it.

Each change names the lease it was made under, and does nothing if that lease is gone. So a worker that was
paused, or whose job was cancelled, cannot disturb what happened meanwhile.
"""

import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, exists, func, select

from dpvar_store import lifecycle
from dpvar_store.database import Database, Now
from dpvar_store.garbage import Garbage
from dpvar_store.layout import chunks_folder, job_folder, result_folder
from dpvar_store.records import UNFINISHED, Failure, Json, Lease
from dpvar_store.schema import jobs, tasks, tenants
from dpvar_store.scratch import size_of

READY = (tasks.c.state == "waiting") & (tasks.c.due_at <= Now())
_LOST = Failure("worker-lost", "its worker died or stopped answering. It may have run out of memory.")


class Tasks:
    def __init__(self, database: Database, garbage: Garbage) -> None:
        self._database = database
        self._garbage = garbage

    def lease(self, holder: str, engine_version: str, seconds: float) -> Lease | None:
        """Takes the next task, if there is one.

        Tenants take turns, and so do the jobs of a tenant, with those that have not yet had a turn first.
        A job that lacks only its reduction skips the line.
        """
        has_task = exists().where(READY, tasks.c.job_id == jobs.c.id)
        runnable = (jobs.c.status.in_(UNFINISHED), jobs.c.engine_version == engine_version, has_task)
        has_job = exists().where(jobs.c.tenant == tenants.c.name, *runnable)
        next_tenant = select(tenants.c.name).where(has_job).order_by(tenants.c.served_at).limit(1)
        next_job = (
            select(jobs.c.id).order_by(jobs.c.done < jobs.c.total, jobs.c.served_at, jobs.c.id).limit(1)
        )
        while True:
            with self._database.read() as connection:
                if (tenant := connection.scalar(next_tenant)) is None:
                    return None
            with self._database.write_for(tenant) as connection:
                if job_id := connection.scalar(next_job.where(jobs.c.tenant == tenant, *runnable)):
                    first = select(tasks).where(READY, tasks.c.job_id == job_id).order_by(tasks.c.start)
                    task = connection.execute(first.limit(1)).one()
                    replicates = range(task.start, task.stop)
                    lease = Lease(secrets.token_hex(8), tenant, job_id, engine_version, task.kind, replicates)
                    _grant(connection, lease, holder, seconds)
                    return lease

    def renew(self, lease: Lease, seconds: float, progress: int, step: Json | None = None) -> bool:
        """False if the lease is gone, and the work should stop."""
        with self._database.write() as connection:
            news = {"due_at": Now() + seconds, "progress": progress, "step": step}
            renewal = tasks.update().where(_held(lease)).values(**news)
            return bool(connection.execute(renewal).rowcount)

    def shorten(self, lease: Lease, replicates: int) -> Lease:
        """Keeps a chunk's first replicates, and queues the rest as a chunk of their own."""
        kept, rest = lease.replicates[:replicates], lease.replicates[replicates:]
        with self._database.write_for(lease.tenant) as connection:
            if connection.execute(tasks.update().where(_held(lease)).values(stop=kept.stop)).rowcount:
                lifecycle.add_chunks(connection, lease.job_id, [rest])
        return replace(lease, replicates=kept)

    def finish_chunk(self, lease: Lease, diagnostics: Mapping[str, int], seconds: float) -> bool:
        """Call it once the chunk's file is stored."""
        with self._database.write_for(lease.tenant) as connection:
            done = (
                tasks.update().where(_held(lease)).values(state="done", lease=None, diagnostics=diagnostics)
            )
            if not connection.execute(done).rowcount:
                self._disown(connection, lease)
                return False
            tally = Counter(diagnostics)
            tally.update(connection.scalar(select(jobs.c.diagnostics).where(jobs.c.id == lease.job_id)))
            count = jobs.c.done + len(lease.replicates)
            _update_job(
                connection, lease, done=count, diagnostics=tally, work_seconds=jobs.c.work_seconds + seconds
            )
            lifecycle.queue_reduction_if_ready(connection, lease.job_id)
            return True

    def chunks(self, job_id: str) -> list[range]:
        """The finished chunks, in order."""
        with self._database.read() as connection:
            return [range(start, stop) for start, stop, _ in _finished_chunks(connection, job_id)]

    def succeed(
        self,
        lease: Lease,
        source: Path,
        summary: Json,
        warnings: Sequence[str],
        *,
        chunk_bytes: int | None,
        seconds: float,
    ) -> bool:
        """Stores a scratch folder as the job's result, and only then marks the job as succeeded.

        `chunk_bytes` is the size of the chunks' files. None says that the result holds all the replicates
        itself: the files are then dropped, and the job counts as having one chunk.
        """
        folder, size = result_folder(lease.job_id, lease.token), size_of(source)
        with self._garbage.staged(source, folder), self._database.write_for(lease.tenant) as connection:
            if not connection.execute(tasks.delete().where(_held(lease))).rowcount:
                self._disown(connection, lease)
                return False
            self._garbage.claim(connection, folder)
            earlier = connection.execute(
                select(jobs.c.warnings).where(jobs.c.id == lease.job_id)
            ).scalar_one()
            chunks = _finished_chunks(connection, lease.job_id)
            if chunk_bytes is None:
                tally = connection.execute(
                    select(jobs.c.diagnostics).where(jobs.c.id == lease.job_id)
                ).scalar_one()
                chunks = [(0, lease.replicates.stop, tally)]
                self._garbage.add(connection, chunks_folder(lease.job_id))
            lifecycle.end(
                connection,
                self._garbage,
                lease.job_id,
                "succeeded",
                result=folder,
                summary=summary,
                chunks=chunks,
                stored_bytes=size + (chunk_bytes or 0),
                warnings=list(dict.fromkeys([*earlier, *warnings])),
                work_seconds=jobs.c.work_seconds + seconds,
            )
            return True

    def grow(self, lease: Lease, chunks: Sequence[range], seconds: float) -> bool:
        """Ends a reduction that asked for more replicates. Another follows when they are done."""
        with self._database.write_for(lease.tenant) as connection:
            if not connection.execute(tasks.delete().where(_held(lease))).rowcount:
                return False
            _update_job(connection, lease, total=chunks[-1].stop, work_seconds=jobs.c.work_seconds + seconds)
            lifecycle.add_chunks(connection, lease.job_id, chunks)
            return True

    def redo(self, lease: Lease, chunks: Sequence[range], max_attempts: int) -> None:
        """Ends a reduction that found chunks' files missing or damaged, and puts those back."""
        with self._database.write_for(lease.tenant) as connection:
            if not connection.execute(tasks.delete().where(_held(lease))).rowcount:
                return
            failure = Failure(
                "damaged", "their file vanished or changed. Check the storage, and that all workers share it."
            )
            for chunk in chunks:
                this = select(tasks).where(_task(lease.job_id, "chunk", chunk.start))
                if task := connection.execute(this).first():
                    self._charge(connection, task, failure, max_attempts)
            lifecycle.recount(connection, lease.job_id)

    def give_back(self, lease: Lease, *, delay: float = 0) -> None:
        """Returns a task that was interrupted through no fault of its own. That costs it no attempt."""
        with self._database.write_for(lease.tenant) as connection:
            waiting = {**lifecycle.WAITING, "due_at": Now() + delay}
            connection.execute(tasks.update().where(_held(lease)).values(waiting))

    def fail(self, lease: Lease, failure: Failure, max_attempts: int) -> None:
        """Counts an attempt. The last one fails the job, since leaving replicates out would bias it."""
        with self._database.write_for(lease.tenant) as connection:
            if task := connection.execute(select(tasks).where(_held(lease))).first():
                self._charge(connection, task, failure, max_attempts)

    def reclaim(self, max_attempts: int, *, holder: str | None = None) -> list[str]:
        """Takes back the leases that ran out, or those of a holder known to be dead. Returns their jobs."""
        lost = (tasks.c.state == "leased") & (tasks.c.holder == holder if holder else tasks.c.due_at < Now())
        with self._database.read() as connection:
            found = connection.execute(select(jobs.c.tenant, jobs.c.id).join(tasks).where(lost)).all()
        reclaimed = []
        for tenant, job_id in found:
            with self._database.write_for(tenant) as connection:
                one = select(tasks).where(lost, tasks.c.job_id == job_id).limit(1).with_for_update()
                if task := connection.execute(one).first():
                    self._charge(connection, task, _LOST, max_attempts)
                    reclaimed.append(job_id)
        return reclaimed

    def adopt(self, engine_version: str, live_versions: Sequence[str]) -> list[str]:
        """Starts again, under this version, the jobs that no live worker can finish. Returns their ids."""
        stranded = jobs.c.status.in_(UNFINISHED) & jobs.c.engine_version.not_in(
            [engine_version, *live_versions]
        )
        with self._database.read() as connection:
            found = connection.execute(select(jobs.c.tenant, jobs.c.id).where(stranded)).all()
        for tenant, job_id in found:
            with self._database.write_for(tenant) as connection:
                move = (
                    jobs.update().where(stranded, jobs.c.id == job_id).values(engine_version=engine_version)
                )
                if connection.execute(move).rowcount:
                    own = tasks.c.job_id == job_id
                    connection.execute(tasks.delete().where(own, tasks.c.kind == "reduction"))
                    connection.execute(tasks.update().where(own).values(attempts=0, **lifecycle.WAITING))
                    lifecycle.recount(connection, job_id)
                    lifecycle.queue_reduction_if_ready(connection, job_id)
        return [job_id for _, job_id in found]

    def _charge(
        self, connection: Connection, task: Row[*tuple[Any, ...]], failure: Failure, limit: int
    ) -> None:
        attempts = task.attempts + 1
        if attempts >= limit:
            what = (
                "The reduction" if task.kind == "reduction" else f"Replicates {task.start} to {task.stop - 1}"
            )
            times = f" {attempts} times" * (attempts > 1)
            detail = f"{what if task.stop else 'The job'} failed{times}: {failure.detail}"
            # A refusal of the whole job speaks for itself.
            error = {"type": failure.type, "detail": detail if task.stop or times else failure.detail}
            error |= failure.facts
            lifecycle.end(connection, self._garbage, task.job_id, "failed", error=error)
            return
        waiting = {
            **lifecycle.WAITING,
            "attempts": attempts,
            "due_at": Now() + min(2 ** (attempts - 1) - 1, 10),
        }
        connection.execute(tasks.update().where(_task(task.job_id, task.kind, task.start)).values(waiting))
        connection.execute(jobs.update().where(jobs.c.id == task.job_id).values(retries=jobs.c.retries + 1))

    def _disown(self, connection: Connection, lease: Lease) -> None:
        """Lists as garbage what a straggler stored after its job's files were cleared away."""
        status = connection.scalar(select(jobs.c.status).where(jobs.c.id == lease.job_id))
        if status not in (*UNFINISHED, "succeeded"):
            self._garbage.add(connection, (chunks_folder if status else job_folder)(lease.job_id))


def _task(job_id: str, kind: str, start: int) -> ColumnElement[bool]:
    return (tasks.c.job_id == job_id) & (tasks.c.kind == kind) & (tasks.c.start == start)


def _held(lease: Lease) -> ColumnElement[bool]:
    return _task(lease.job_id, lease.kind, lease.replicates.start) & (tasks.c.lease == lease.token)


def _finished_chunks(connection: Connection, job_id: str) -> list[tuple[int, int, Json]]:
    finished = select(tasks).where(tasks.c.state == "done", tasks.c.job_id == job_id).order_by(tasks.c.start)
    return [(task.start, task.stop, task.diagnostics) for task in connection.execute(finished)]


def _update_job(connection: Connection, lease: Lease, **values: Any) -> None:
    connection.execute(jobs.update().where(jobs.c.id == lease.job_id).values(**values))


def _grant(connection: Connection, lease: Lease, holder: str, seconds: float) -> None:
    task = tasks.update().where(_task(lease.job_id, lease.kind, lease.replicates.start))
    connection.execute(task.values(state="leased", lease=lease.token, holder=holder, due_at=Now() + seconds))
    started_at = func.coalesce(jobs.c.started_at, Now())
    _update_job(connection, lease, status="running", served_at=Now(), started_at=started_at)
    connection.execute(tenants.update().where(tenants.c.name == lease.tenant).values(served_at=Now()))

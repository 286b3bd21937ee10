"""`Prefer: wait` (RFC 7240), and the hint that goes with a job which has not ended."""

import re
import time
from typing import Annotated

import anyio
from fastapi import Header, Response
from starlette.concurrency import run_in_threadpool

from dpvar_service.context import Context
from dpvar_service.replies import Job, eta_seconds
from dpvar_store.errors import StoreError
from dpvar_store.records import JobRecord

Prefer = Annotated[
    str | None,
    Header(
        alias="Prefer",
        description="`wait=N` holds the reply until the job ends, for up to N seconds or the server's cap.",
    ),
]
_WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]{1,18})"?\s*(?:$|[,;])', re.IGNORECASE)


async def awaited(context: Context, job: JobRecord, prefer: str | None, response: Response) -> Job:
    """Looks at the database, since any worker may end the job: often at first, and then less and less."""
    if asked := _WAIT.search(prefer or ""):
        seconds = min(int(asked[1]), context.settings.max_wait_seconds)
        response.headers["Preference-Applied"] = f"wait={seconds}"
        began = time.monotonic()
        while not job.finished and not context.draining and (waited := time.monotonic() - began) < seconds:
            await anyio.sleep(min(0.01 + waited / 10, 0.25))
            try:
                job = await run_in_threadpool(context.store.jobs.get, job.tenant, job.id)
            except StoreError:
                # The job was accepted, and its caller must learn its id.
                break
    if not job.finished:
        response.headers["Retry-After"] = str(min(max(round((eta_seconds(job) or 0) / 4), 1), 30))
    return Job.of(job, context.settings.retention_days)

from typing import Annotated, Any

from fastapi import Query, Request, Response
from starlette.concurrency import run_in_threadpool

from dpvar.read.formats.json_text import parse_json
from dpvar.spec.base import parse
from dpvar.spec.by_name import CensusJobSpec
from dpvar.spec.job import Extension, JobSpec
from dpvar_service import examples
from dpvar_service.auth import Reader, Writer
from dpvar_service.bodies import (
    SMALL_BODY_BYTES,
    IdempotencyKey,
    documented_body,
    idempotency,
    json_bytes,
    json_content,
)
from dpvar_service.context import ContextDep
from dpvar_service.problems import documented
from dpvar_service.replies import Job, JobKind, JobList, JobPlan
from dpvar_service.routes import conventions
from dpvar_service.routes.conventions import (
    BODY_ERRORS,
    Cursor,
    JobId,
    Limit,
    checked_cursor,
    paged,
)
from dpvar_service.routes.submitting import ACCEPTED, accepted, planned, submitted
from dpvar_service.routes.waiting import Prefer, awaited
from dpvar_store.records import JobRecord, Status

router = conventions.router("jobs")

_JOB_BODY = documented_body(json_content(JobSpec, examples.JOB, CensusJobSpec))


@router.post("/v1/jobs", status_code=202, responses=ACCEPTED, openapi_extra=_JOB_BODY)
async def create_job(
    request: Request,
    response: Response,
    context: ContextDep,
    caller: Writer,
    key: IdempotencyKey = None,
    prefer: Prefer = None,
) -> Job:
    """Accepts a job. From then on it is not lost, whatever fails. Needs the scope `write`."""
    return await submitted(JobSpec, request, response, context, caller, key, prefer)


@router.post("/v1/job-plans", responses={**BODY_ERRORS, **documented(404)}, openapi_extra=_JOB_BODY)
async def plan_job(request: Request, context: ContextDep, caller: Writer) -> JobPlan:
    """Checks a job and estimates its cost, without running or storing it. Needs the scope `write`."""
    return await planned(JobSpec, request, context, caller)


@router.get("/v1/jobs")
def list_jobs(
    request: Request,
    context: ContextDep,
    caller: Reader,
    status: Annotated[Status | None, Query(description="Only jobs with this status.")] = None,
    kind: Annotated[JobKind | None, Query(description="Only jobs of this kind.")] = None,
    release_id: Annotated[str | None, Query(description="Only jobs on this release.")] = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> JobList:
    """Lists your tenant's jobs, newest first. Needs the scope `read`."""
    found = context.store.jobs.page(
        caller.tenant, limit + 1, checked_cursor(cursor), status=status, kind=kind, release_id=release_id
    )
    records, following = paged(request, found, limit)
    jobs = [Job.of(job, context.settings.retention_days) for job in records]
    return JobList(tenant=caller.tenant, jobs=jobs, next=following)


@router.get("/v1/jobs/{job_id}", responses=documented(404))
async def get_job(
    job_id: JobId, response: Response, context: ContextDep, caller: Reader, prefer: Prefer = None
) -> Job:
    """Shows a job's status and progress. Needs the scope `read`."""
    job = await run_in_threadpool(context.store.jobs.get, caller.tenant, job_id)
    return await awaited(context, job, prefer, response)


@router.delete(
    "/v1/jobs/{job_id}", status_code=204, response_class=Response, responses=documented(404, 409, 507)
)
def delete_job(
    job_id: JobId,
    context: ContextDep,
    caller: Writer,
    keep_release: Annotated[
        bool, Query(description="Keeps a release that came inline, and has no other job.")
    ] = False,
) -> None:
    """Stops and deletes a job that is neither pinned nor published. Needs the scope `write`."""
    job = context.store.jobs.get(caller.tenant, job_id)
    context.store.jobs.delete(caller.tenant, job_id, keep_release=keep_release)
    context.opened.forget(job.id, job.release_id or "")


@router.get("/v1/jobs/{job_id}/spec", responses=documented(404))
def get_job_spec(job_id: JobId, context: ContextDep, caller: Reader) -> dict[str, Any]:
    """The request as it was stored, with its `seed` and `release_id`. Needs the scope `read`."""
    return context.store.jobs.spec(caller.tenant, job_id)


@router.post("/v1/jobs/{job_id}/cancel", responses=documented(404, 507))
def cancel_job(job_id: JobId, context: ContextDep, caller: Writer) -> Job:
    """Stops a job. One that has ended already stays as it is. Needs the scope `write`."""
    return Job.of(context.store.jobs.cancel(caller.tenant, job_id), context.settings.retention_days)


@router.post(
    "/v1/jobs/{job_id}/extend",
    status_code=202,
    responses={**ACCEPTED, **documented(409)},
    openapi_extra=documented_body(json_content(Extension, {"replicates": 400})),
)
async def extend_job(
    job_id: JobId,
    request: Request,
    response: Response,
    context: ContextDep,
    caller: Writer,
    key: IdempotencyKey = None,
    prefer: Prefer = None,
) -> Job:
    """Makes a new job with more replicates, which reuses this one's. Needs the scope `write`."""
    document = parse_json(await json_bytes(request, SMALL_BODY_BYTES), "body", context.settings.limits)
    extension, once = parse(Extension, document), idempotency(key, job_id, document)

    def submit() -> JobRecord:
        earlier = context.store.jobs.replay(caller.tenant, once)
        return earlier or context.submissions.extend(caller.tenant, job_id, extension, once)

    return await accepted(request, response, context, caller, prefer, submit)


@router.put("/v1/jobs/{job_id}/pin", responses=documented(404, 507))
def pin_job(job_id: JobId, context: ContextDep, caller: Writer) -> Job:
    """Spares a job from retention and from deletion. Needs the scope `write`."""
    return Job.of(context.store.jobs.pin(caller.tenant, job_id, pinned=True), context.settings.retention_days)


@router.delete("/v1/jobs/{job_id}/pin", responses=documented(404, 507))
def unpin_job(job_id: JobId, context: ContextDep, caller: Writer) -> Job:
    """Undoes a pin. A job that is older than the server's retention then expires. Needs the scope `write`."""
    return Job.of(
        context.store.jobs.pin(caller.tenant, job_id, pinned=False), context.settings.retention_days
    )

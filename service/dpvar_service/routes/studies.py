import json
from html import escape
from typing import Annotated, Literal

from fastapi import Query, Request, Response
from fastapi.responses import HTMLResponse

from dpvar.census.outdated import RUN_AGAIN
from dpvar.spec.study import StudySpec
from dpvar.stored import stored_file
from dpvar.studies.report import PAGE_FILE, PAGE_POLICY, REPORT_FILE, StudyReport
from dpvar_service import examples
from dpvar_service.auth import Reader, Writer
from dpvar_service.bodies import IdempotencyKey, documented_body, json_content
from dpvar_service.context import ContextDep
from dpvar_service.problems import documented
from dpvar_service.replies import Job, JobPlan
from dpvar_service.routes import conventions
from dpvar_service.routes.conventions import BODY_ERRORS, JobId
from dpvar_service.routes.submitting import ACCEPTED, planned, submitted
from dpvar_service.routes.waiting import Prefer
from dpvar_store.errors import ConflictError
from dpvar_worker.kinds import STUDY

router = conventions.router("studies")

_EXAMPLE = {"release": examples.RELEASE, **examples.QUERIES, "budgets": [0.1, 1], "releases": 2, "seed": 7}
_BODY = documented_body(json_content(StudySpec, _EXAMPLE))


@router.post("/v1/studies", status_code=202, responses=ACCEPTED, openapi_extra=_BODY)
async def create_study(
    request: Request,
    response: Response,
    context: ContextDep,
    caller: Writer,
    key: IdempotencyKey = None,
    prefer: Prefer = None,
) -> Job:
    """Accepts a study of public or test data, as a job of the kind `study`. Needs the scope `write`."""
    return await submitted(StudySpec, request, response, context, caller, key, prefer)


@router.post("/v1/study-plans", responses={**BODY_ERRORS, **documented(404)}, openapi_extra=_BODY)
async def plan_study(request: Request, context: ContextDep, caller: Writer) -> JobPlan:
    """Checks a study and estimates its cost, without running or storing it. Needs the scope `write`."""
    return await planned(StudySpec, request, context, caller)


@router.get(
    "/v1/jobs/{job_id}/report",
    response_model=StudyReport,
    responses={200: {"content": {"text/html": {"schema": {"type": "string"}}}}, **documented(404, 409)},
)
def get_report(
    job_id: JobId,
    context: ContextDep,
    caller: Reader,
    format: Annotated[
        Literal["json", "html"], Query(description="`html` is one self-contained page, with plots.")
    ] = "json",
) -> Response:
    """The report of a study that has succeeded. It is not private. Needs the scope `read`."""
    job = context.store.jobs.get(caller.tenant, job_id)
    if job.kind != STUDY:
        raise ConflictError(
            f"Job {job.id} is not a study, so it has no report. Use /v1/jobs/{job.id}/estimates."
        )
    name = REPORT_FILE if format == "json" else PAGE_FILE
    content = stored_file(context.store.jobs.result(job) / name).read().tobytes()
    if RUN_AGAIN in job.warnings:
        content = _with_notice(content, format)
    if format == "json":
        return Response(content, media_type="application/json")
    return HTMLResponse(content, headers={"Content-Security-Policy": PAGE_POLICY})


def _with_notice(content: bytes, format: str) -> bytes:
    if format == "html":
        return content.replace(b"</h1>", f"</h1><p><strong>{escape(RUN_AGAIN)}</strong></p>".encode(), 1)
    report = json.loads(content)
    return json.dumps(report | {"warnings": [RUN_AGAIN, *report["warnings"]]}).encode()

from pathlib import Path

from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from dpvar.spec.base import parse
from dpvar.spec.study import StudySpec
from dpvar.studies.report import PAGE_FILE, PAGE_POLICY, REPORT_FILE, StudyReport
from dpvar.tables import parse_json
from dpvar_service import examples
from dpvar_service.auth import Caller, Reader, Writer
from dpvar_service.bodies import IdempotencyKey, documented_body, idempotency, json_bytes, json_content
from dpvar_service.context import Context, ContextDep
from dpvar_service.problems import documented
from dpvar_service.replies import Job
from dpvar_service.routes import conventions
from dpvar_service.routes.conventions import JobId
from dpvar_service.routes.jobs import ACCEPTED, accepted
from dpvar_service.routes.waiting import Prefer
from dpvar_store.errors import ConflictError
from dpvar_store.records import JobRecord
from dpvar_worker.kinds import STUDY

router = conventions.router("studies")

_EXAMPLE = {"release": examples.RELEASE, **examples.QUERIES, "budgets": [0.1, 1], "releases": 2, "seed": 7}


@router.post(
    "/v1/studies",
    status_code=202,
    responses=ACCEPTED,
    openapi_extra=documented_body(json_content(StudySpec, _EXAMPLE)),
)
async def create_study(
    request: Request,
    response: Response,
    context: ContextDep,
    caller: Writer,
    key: IdempotencyKey = None,
    prefer: Prefer = None,
) -> Job:
    """Accepts a study of public or test data, as a job of the kind `study`. Needs the scope `write`."""
    limits = context.settings.limits
    body = await json_bytes(
        request, limits.max_document_bytes, "Upload the table first, and give its `release_id`."
    )

    def submit() -> JobRecord:
        document = parse_json(body, "body", limits)
        once = idempotency(key, STUDY, document)
        earlier = context.store.jobs.replay(caller.tenant, once)
        return earlier or context.submissions.add_study(caller.tenant, parse(StudySpec, document), once)

    return await accepted(request, response, context, caller, prefer, submit)


@router.get("/v1/studies/{job_id}/report", response_model=StudyReport, responses=documented(404, 409))
def get_study_report(job_id: JobId, context: ContextDep, caller: Reader) -> Response:
    """The report of a study that has succeeded. It is not private. Needs the scope `read`."""
    return Response(
        (_result(context, caller, job_id) / REPORT_FILE).read_bytes(), media_type="application/json"
    )


@router.get(
    "/v1/studies/{job_id}/report.html",
    response_class=Response,
    responses={200: {"content": {"text/html": {"schema": {"type": "string"}}}}, **documented(404, 409)},
)
def get_study_page(job_id: JobId, context: ContextDep, caller: Reader) -> Response:
    """The same report as one self-contained page, with plots. Needs the scope `read`."""
    page = (_result(context, caller, job_id) / PAGE_FILE).read_bytes()
    return HTMLResponse(page, headers={"Content-Security-Policy": PAGE_POLICY})


def _result(context: Context, caller: Caller, job_id: str) -> Path:
    job = context.store.jobs.get(caller.tenant, job_id)
    if job.kind != STUDY:
        raise ConflictError(
            f"Job {job.id} is not a study, so it has no report. Use /v1/jobs/{job.id}/estimates."
        )
    return context.store.jobs.result(job)

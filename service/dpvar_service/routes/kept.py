"""Questions to a job's kept replicates. The API answers them itself, in a bounded pool."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Query, Request, Response
from pydantic import BaseModel

from dpvar.analysis import comparisons
from dpvar.analysis.job import KeptJob
from dpvar.analysis.replies import ComparisonsReply, CovarianceReply, EstimatesReply
from dpvar.by_name.kept import KeptCensus
from dpvar.read.formats.json_text import parse_json
from dpvar.replicates.export import FORMULA
from dpvar.spec.base import parse
from dpvar.spec.kept import ComparisonsRequest, QueriesRequest, RowsRequest
from dpvar_service import examples
from dpvar_service.auth import Caller, Querier, Reader
from dpvar_service.bodies import documented_body, json_bytes, json_content
from dpvar_service.context import Context, ContextDep
from dpvar_service.opened import outdated
from dpvar_service.problems import documented
from dpvar_service.routes import conventions
from dpvar_service.routes.conventions import BODY_ERRORS, JobId
from dpvar_service.routes.estimates import documented_files, download
from dpvar_service.work.streams import json_reply, table_file
from dpvar_store.errors import ConflictError

router = conventions.router("estimates")

M = TypeVar("M", bound=BaseModel)
Format = Annotated[Literal["csv", "parquet"], Query(description="The file's format.")]

_ERRORS = {**BODY_ERRORS, **documented(404, 409)}
_FILE: dict[int | str, dict[str, Any]] = {
    200: {
        "content": documented_files("csv", "parquet"),
        "headers": conventions.documented_header("X-Formula", "How to get errors from replicates."),
    }
}
_TOKEN_BODY_BYTES = 2**21
_KEY_BODY_BYTES = 2**25


@router.post(
    "/v1/jobs/{job_id}/queries",
    response_model=EstimatesReply,
    responses=_ERRORS,
    openapi_extra=documented_body(json_content(QueriesRequest, examples.QUERIES)),
)
async def query_job(job_id: JobId, request: Request, context: ContextDep, caller: Querier) -> Response:
    """Answers new queries at once, from a job run with `keep_replicates`. Needs `query` or `read`."""
    return await _ask(
        request, context, caller, job_id, QueriesRequest, lambda job, asked: json_reply(job.query(asked))
    )


@router.post(
    "/v1/jobs/{job_id}/comparisons",
    response_model=ComparisonsReply,
    responses=_ERRORS,
    openapi_extra=documented_body(json_content(ComparisonsRequest, examples.COMPARISONS)),
)
async def compare(job_id: JobId, request: Request, context: ContextDep, caller: Querier) -> Response:
    """Says whether one figure is above another: yes, no or unclear. Needs `query` or `read`."""

    def answer(job: KeptJob, asked: ComparisonsRequest) -> Response:
        return json_reply(comparisons.compare(job, asked, lambda other: open_job(context, caller, other)))

    return await _ask(request, context, caller, job_id, ComparisonsRequest, answer)


@router.post(
    "/v1/jobs/{job_id}/covariance",
    response_model=CovarianceReply,
    responses=_ERRORS,
    openapi_extra=documented_body(json_content(QueriesRequest, examples.QUERIES)),
)
async def get_covariance(job_id: JobId, request: Request, context: ContextDep, caller: Querier) -> Response:
    """The covariance matrix of some rows' errors. Needs `query` or `read`."""
    return await _ask(
        request, context, caller, job_id, QueriesRequest, lambda job, asked: json_reply(job.covariance(asked))
    )


@router.post(
    "/v1/jobs/{job_id}/row-replicates",
    response_class=Response,
    responses={**_FILE, **_ERRORS},
    openapi_extra=documented_body(json_content(RowsRequest, examples.QUERIES)),
)
async def export_row_replicates(
    job_id: JobId, request: Request, context: ContextDep, caller: Querier, format: Format = "csv"
) -> Response:
    """Some rows' values in the release and in every replicate. Needs `query` or `read`."""

    def answer(job: KeptJob, asked: RowsRequest) -> Response:
        return table_file(job.row_replicates(asked), format, {"X-Formula": FORMULA})

    return await _ask(request, context, caller, job_id, RowsRequest, answer)


@router.get(
    "/v1/jobs/{job_id}/replicates", response_class=Response, responses={**_FILE, **documented(404, 409)}
)
async def export_replicates(
    job_id: JobId,
    context: ContextDep,
    caller: Reader,
    level: Annotated[str | None, Query(description="The level to export; the lowest if left out.")] = None,
    geography: Annotated[list[str], Query(description="Only what lies within these.")] = [],  # noqa: B006
    format: Format = "csv",
) -> Response:
    """Streams the kept replicates as histograms, with the release as replicate 0. Needs the scope `read`."""

    def answer() -> Response:
        reader = open_job(context, caller, job_id, to_export=True).histograms(level, geography)
        response = download(reader, format, f"{job_id}-replicates")
        response.headers["X-Formula"] = FORMULA
        return response

    return await context.downloads.run(caller.name, answer)


async def _ask(
    request: Request,
    context: Context,
    caller: Caller,
    job_id: str,
    model: type[M],
    answer: Callable[[KeptJob, M], Response],
) -> Response:
    body = await request_body(request, caller)

    def work() -> Response:
        job = open_job(context, caller, job_id, to_export=model is RowsRequest)
        return answer(job, parse(model, parse_json(body, "body", context.settings.limits)))

    return await context.queries.run(caller.name, work)


async def request_body(request: Request, caller: Caller) -> bytes:
    limit = _TOKEN_BODY_BYTES if caller.only_job else _KEY_BODY_BYTES
    return await json_bytes(request, limit, "Ask for less, or submit a job with the same seed.")


def open_job(context: Context, caller: Caller, job_id: str, *, to_export: bool = False) -> KeptJob:
    caller.check_reaches(job_id)
    job = context.store.jobs.get(caller.tenant, job_id)
    for doubt in [] if to_export else outdated(job):
        raise ConflictError(f"Job {job.id} answers no new questions. {doubt.text}")
    kept = (
        context.opened.kept_for_token(job, caller.geography_columns)
        if caller.only_job
        else context.opened.kept(job)
    )
    return kept.first if isinstance(kept, KeptCensus) else kept

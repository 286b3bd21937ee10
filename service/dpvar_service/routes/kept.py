"""Questions to a job's kept replicates. The API answers them itself, in a bounded pool."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Query, Request, Response
from pydantic import BaseModel

from dpvar.analysis import comparisons
from dpvar.analysis.job import KeptJob
from dpvar.analysis.replies import ComparisonsReply, CovarianceReply, EstimatesReply
from dpvar.read.formats.json_text import parse_json
from dpvar.replicates.export import FORMULA
from dpvar.spec.base import parse
from dpvar.spec.kept import ComparisonsRequest, QueriesRequest, RowOperand, RowsRequest
from dpvar_service import examples
from dpvar_service.auth import Caller, Querier, Reader
from dpvar_service.bodies import documented_body, json_bytes, json_content
from dpvar_service.context import Context, ContextDep
from dpvar_service.problems import documented
from dpvar_service.routes import conventions
from dpvar_service.routes.asking import Answering, answered, at_both
from dpvar_service.routes.conventions import BODY_ERRORS, JobId
from dpvar_service.routes.estimates import documented_files, download
from dpvar_service.work.streams import table_file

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


@at_both(
    router,
    "POST",
    "/queries",
    "query_publication",
    response_model=EstimatesReply,
    responses=_ERRORS,
    openapi_extra=documented_body(json_content(QueriesRequest, examples.QUERIES)),
)
async def query_job(request: Request, context: ContextDep, caller: Querier) -> Response:
    """Answers new queries at once, from a job run with `keep_replicates`. Needs `query` or `read`."""

    def answer(source: Answering, asked: QueriesRequest) -> Response:
        return source.json(source.kept().query(asked))

    return await _ask(request, context, caller, QueriesRequest, answer)


@at_both(
    router,
    "POST",
    "/comparisons",
    "compare_in_publication",
    response_model=ComparisonsReply,
    responses={200: {"content": documented_files("csv", "parquet", "xlsx")}, **_ERRORS},
    openapi_extra=documented_body(json_content(ComparisonsRequest, examples.COMPARISONS)),
)
async def compare(
    request: Request,
    context: ContextDep,
    caller: Querier,
    format: Annotated[
        Literal["json", "csv", "parquet", "xlsx"], Query(description="A file has a row for each answer.")
    ] = "json",
) -> Response:
    """Says whether one figure is above another: yes, no or unclear. Needs `query` or `read`."""

    def answer(source: Answering, asked: ComparisonsRequest) -> Response:
        sides = [side for one in asked.comparisons for side in (one.left, one.right)]

        def job(job_id: str | None) -> KeptJob:
            own = [side for side in sides if isinstance(side, RowOperand) and side.job_id == job_id]
            return (source.other(job_id) if job_id else source).job(own)

        reply = comparisons.compare(job(None), asked, job)
        if format == "json":
            return source.json(reply)
        return download(
            comparisons.comparison_rows(reply.model_dump()), format, f"{source.record.id}-comparisons"
        )

    return await _ask(request, context, caller, ComparisonsRequest, answer)


@at_both(
    router,
    "POST",
    "/covariance",
    "get_publication_covariance",
    response_model=CovarianceReply,
    responses=_ERRORS,
    openapi_extra=documented_body(json_content(QueriesRequest, examples.QUERIES)),
)
async def get_covariance(request: Request, context: ContextDep, caller: Querier) -> Response:
    """The covariance matrix of some rows' errors. Needs `query` or `read`."""

    def answer(source: Answering, asked: QueriesRequest) -> Response:
        return source.json(source.job(asked.queries).covariance(asked))

    return await _ask(request, context, caller, QueriesRequest, answer)


@at_both(
    router,
    "POST",
    "/row-replicates",
    "export_publication_row_replicates",
    response_class=Response,
    responses={**_FILE, **_ERRORS},
    openapi_extra=documented_body(json_content(RowsRequest, examples.QUERIES)),
)
async def export_row_replicates(
    request: Request, context: ContextDep, caller: Querier, format: Format = "csv"
) -> Response:
    """Some rows' values in the release and in every replicate. Needs `query` or `read`."""

    def answer(source: Answering, asked: RowsRequest) -> Response:
        rows = source.job(asked.queries, to_export=True).row_replicates(asked)
        return table_file(rows, format, {"X-Formula": FORMULA})

    return await _ask(request, context, caller, RowsRequest, answer)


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
        source = Answering(context, caller, context.store.jobs.get(caller.tenant, job_id))
        reader = source.job(to_export=True).histograms(level, geography)
        response = download(reader, format, f"{job_id}-replicates")
        response.headers["X-Formula"] = FORMULA
        return response

    return await context.downloads.run(caller.name, answer)


async def _ask(
    request: Request,
    context: Context,
    caller: Caller,
    model: type[M],
    answer: Callable[[Answering, M], Response],
) -> Response:
    body = await request_body(request, caller)

    def work(source: Answering) -> Response:
        return answer(source, parse(model, parse_json(body, "body", context.settings.limits)))

    return await answered(request, context, caller, work)


async def request_body(request: Request, caller: Caller) -> bytes:
    limit = _TOKEN_BODY_BYTES if caller.is_token else _KEY_BODY_BYTES
    return await json_bytes(request, limit, "Ask for less, or submit a job with the same seed.")

"""The summary of a districting plan, from a job's kept replicates."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response

from dpvar.analysis import districts
from dpvar.analysis.job import KeptJob
from dpvar.analysis.replies import DistrictsReply
from dpvar.estimates.row_tables import with_warnings
from dpvar.read.formats.json_text import parse_json, read_json
from dpvar.reports.job import render_report
from dpvar.reports.wording import of_districts
from dpvar.spec.base import parse
from dpvar.spec.districts import DistrictFiles, DistrictOptions, DistrictsRequest
from dpvar_service import examples
from dpvar_service.auth import Querier
from dpvar_service.bodies import documented_body, json_content, media_type
from dpvar_service.context import ContextDep
from dpvar_service.problems import Kind, ProblemError, documented
from dpvar_service.routes import conventions
from dpvar_service.routes.asking import Answering, answered, at_both
from dpvar_service.routes.conventions import BODY_ERRORS
from dpvar_service.routes.estimates import documented_files, download
from dpvar_service.routes.imports import BLOCKS
from dpvar_service.routes.kept import request_body
from dpvar_service.routes.reports import HTML_CONTENT, page, record_of
from dpvar_service.uploads import MULTIPART, Part, Upload, multipart_content, received

router = conventions.router("estimates")

_PARTS = {
    "plan": Part(
        "A block assignment file, perhaps with a column for each of many plans; or shapes.", required=True
    ),
    "other_plan": Part("A second plan. The differences are `plan` less this one."),
    "blocks": BLOCKS,
    "spec": Part("What to summarise.", model=DistrictFiles),
}


@at_both(
    router,
    "POST",
    "/districts",
    "summarize_publication_districts",
    response_model=DistrictsReply,
    responses={
        200: {"content": documented_files("csv", "parquet", "xlsx") | HTML_CONTENT},
        **BODY_ERRORS,
        **documented(404, 409, 507),
    },
    openapi_extra=documented_body(
        json_content(DistrictsRequest, examples.DISTRICTS), multipart_content(_PARTS)
    ),
)
async def summarize_districts(
    request: Request,
    context: ContextDep,
    caller: Querier,
    format: Annotated[
        Literal["json", "csv", "parquet", "xlsx", "html"],
        Query(description="`html` is a report that prints well. The other files hold the rows alone."),
    ] = "json",
) -> Response:
    """A plan's populations, deviations, shares and majority districts. Needs `query` or `read`."""
    limits = context.settings.limits

    def answer(
        source: Answering, options: DistrictOptions, summarize: Callable[[KeptJob], dict[str, Any]]
    ) -> Response:
        found = summarize(source.job())
        if format == "json":
            return source.json(found)
        if format != "html":
            rows = with_warnings(found["estimates"].to_reader(), found["doubts"])
            return download(rows, format, f"{source.record.id}-districts")
        record = of_districts(record_of(context, source.record), options)
        majorities = [one.model_dump() for one in found["majorities"]]
        return page(render_report(record, found["estimates"].to_batches(), found["warnings"], majorities))

    def from_json(source: Answering, body: bytes) -> Response:
        asked = parse(DistrictsRequest, parse_json(body, "body", limits))
        return answer(source, asked, lambda job: districts.summarize(job, asked))

    def from_files(source: Answering, upload: Upload) -> Response:
        given, (plan,) = upload.one("spec"), upload.all("plan")
        spec = parse(DistrictFiles, {} if given is None else read_json(given, limits), "spec")
        plans = [plan, upload.one("other_plan")]
        return answer(
            source,
            spec,
            lambda job: districts.summarize_plans(
                job, plans, spec, spec.columns, limits, upload.one("blocks")
            ),
        )

    if media_type(request) != MULTIPART:
        body = await request_body(request, caller)
        return await answered(request, context, caller, lambda source: from_json(source, body))
    if caller.is_token:
        raise ProblemError(
            Kind.FORBIDDEN, "A token cannot upload files. Send the plan as JSON, or use a key."
        )
    async with received(request, context, _PARTS) as upload:
        return await answered(request, context, caller, lambda source: from_files(source, upload))

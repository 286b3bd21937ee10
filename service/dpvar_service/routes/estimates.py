from typing import Annotated, Any, Literal

import pyarrow as pa
from fastapi import Query, Request, Response

from dpvar.analysis.replies import EstimatesReply, rows_reply
from dpvar.doubts import concerning
from dpvar.errors import InputError, LimitError
from dpvar.estimates.row_tables import queries_and_flags, with_warnings
from dpvar.estimates.thresholds import with_answers
from dpvar.jobs import results
from dpvar.write.tables import MEDIA_TYPES, XLSX_MAX_ROWS, TableFormat
from dpvar_service.auth import Reader
from dpvar_service.context import ContextDep
from dpvar_service.problems import documented
from dpvar_service.routes import conventions
from dpvar_service.routes.conventions import Cursor, JobId, checked_cursor
from dpvar_service.routes.thresholds import Above, thresholds_of
from dpvar_service.work.streams import json_reply, table_file
from dpvar_store.errors import ConflictError
from dpvar_store.records import JobRecord
from dpvar_worker.kinds import ANNOTATION, STUDY

router = conventions.router("estimates")


def documented_files(*formats: TableFormat) -> dict[str, Any]:
    file = {"schema": {"type": "string", "format": "binary"}}
    return {MEDIA_TYPES[format].partition(";")[0]: file for format in formats}


@router.get(
    "/v1/jobs/{job_id}/estimates",
    response_model=EstimatesReply,
    responses={200: {"content": documented_files("csv", "parquet", "xlsx")}, **documented(404, 409)},
)
async def get_estimates(
    job_id: JobId,
    request: Request,
    context: ContextDep,
    caller: Reader,
    query: Annotated[list[str], Query(description="Only the rows of these queries.")] = [],  # noqa: B006
    geography: Annotated[list[str], Query(description="Only these ids, geoids or areas.")] = [],  # noqa: B006
    above: Above = [],  # noqa: B006
    format: Annotated[
        Literal["json", "csv", "parquet", "xlsx"],
        Query(
            description="`json` comes in pages. The others hold every row, with a column for each attribute."
        ),
    ] = "json",
    limit: Annotated[int, Query(ge=1, le=100_000, description="The most rows on a page of JSON.")] = 1000,
    cursor: Cursor = None,
) -> Response:
    """The rows of a job that has succeeded. A filter may be repeated. Needs the scope `read`."""

    def answer() -> Response:
        job = context.store.jobs.get(caller.tenant, job_id)
        check_has_rows(job)
        folder, tested = context.store.jobs.result(job), thresholds_of(context, job, above)
        release = context.opened.release(job.release_id) if geography and job.release_id else None
        chosen: dict[str, Any] = {"queries": query, "geographies": geography, "release": release}
        summary = job.summary or {}
        doubts = concerning(results.doubts_in(summary), query)
        if format == "json":
            start = int(checked_cursor(cursor, "[0-9]{1,15}") or 0)
            page = results.read_page(folder, cursor=start, limit=limit, **chosen)
            following = page.next_cursor and str(request.url.include_query_params(cursor=page.next_cursor))
            if not start and not following:  # Otherwise each page has the warnings of them all.
                doubts = concerning(doubts, *queries_and_flags(page.table))
            rows = with_answers(page.table.to_reader(), tested).read_all()
            return json_reply(rows_reply(rows, doubts, next=following or None, footnote=summary["footnote"]))
        if cursor is not None:
            raise InputError.at("cursor", f"a {format} file holds every row, and has no pages. Remove this.")
        if format == "xlsx" and results.count_rows(folder) > XLSX_MAX_ROWS:
            _check_fits_a_sheet(results.stream(folder, **chosen))
        return download(
            with_warnings(with_answers(results.stream(folder, **chosen), tested), doubts),
            format,
            f"{job.id}-estimates",
        )

    return await context.downloads.run(caller.name, answer)


def check_has_rows(job: JobRecord) -> None:
    if job.kind in (STUDY, ANNOTATION):
        what, route = ("a study", "report") if job.kind == STUDY else ("an annotation", "annotation")
        raise ConflictError(f"Job {job.id} is {what}, and has no estimates. Use /v1/jobs/{job.id}/{route}.")


def download(reader: pa.RecordBatchReader, format: TableFormat, name: str) -> Response:
    return table_file(reader, format, {"Content-Disposition": f'attachment; filename="{name}.{format}"'})


def _check_fits_a_sheet(reader: pa.RecordBatchReader) -> None:
    rows = 0
    for batch in reader:
        if (rows := rows + len(batch)) > XLSX_MAX_ROWS:
            message = f"a sheet holds {XLSX_MAX_ROWS:,} rows, and there are more. Filter them, or use csv."
            raise LimitError.at("format", message)

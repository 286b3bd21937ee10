from typing import Annotated, Any, Literal

import pyarrow as pa
from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from dpvar.errors import InputError, LimitError
from dpvar.estimates.row_tables import as_dicts
from dpvar.jobs import results
from dpvar.kept.replies import Estimates
from dpvar.tables import MEDIA_TYPES, XLSX_MAX_ROWS, TableFormat, write_table
from dpvar_service.auth import Reader
from dpvar_service.context import ContextDep
from dpvar_service.problems import documented
from dpvar_service.routes import conventions
from dpvar_service.routes.conventions import Cursor, JobId, checked_cursor
from dpvar_store.errors import ConflictError
from dpvar_store.records import JobRecord
from dpvar_worker.kinds import STUDY

router = conventions.router("estimates")

_ROWS_AT_A_TIME = 1000


def documented_files(*formats: TableFormat) -> dict[str, Any]:
    file = {"schema": {"type": "string", "format": "binary"}}
    return {MEDIA_TYPES[format].partition(";")[0]: file for format in formats}


@router.get(
    "/v1/jobs/{job_id}/estimates",
    response_model=Estimates,
    responses={200: {"content": documented_files("csv", "parquet", "xlsx")}, **documented(404, 409)},
)
async def get_estimates(
    job_id: JobId,
    request: Request,
    context: ContextDep,
    caller: Reader,
    query: Annotated[list[str], Query(description="Only the rows of these queries.")] = [],  # noqa: B006
    geography: Annotated[list[str], Query(description="Only these ids, geoids or areas.")] = [],  # noqa: B006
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
        if job.kind == STUDY:
            raise ConflictError(
                f"Job {job.id} is a study, and has no estimates. Use /v1/jobs/{job.id}/report."
            )
        folder = context.store.jobs.result(job)
        release = context.mapped.release(job.release_id) if geography else None
        chosen: dict[str, Any] = {"queries": query, "geographies": geography, "release": release}
        if format == "json":
            start = int(checked_cursor(cursor, "[0-9]{1,15}") or 0)
            page = results.read_page(folder, cursor=start, limit=limit, **chosen)
            following = page.next_cursor and str(request.url.include_query_params(cursor=page.next_cursor))
            return _page(page.table, job, following or None)
        if cursor is not None:
            raise InputError.at("cursor", f"a {format} file holds every row, and has no pages. Remove this.")
        if format == "xlsx" and results.count_rows(folder) > XLSX_MAX_ROWS:
            _check_fits_a_sheet(results.stream(folder, **chosen))
        return download(results.stream(folder, **chosen), format, f"{job.id}-estimates")

    return await context.downloads.run(caller.name, answer)


def _page(table: pa.Table, job: JobRecord, following: str | None) -> Response:
    """Encodes a few rows at a time, so that a long page does not keep other requests from the interpreter."""
    starts = range(0, len(table), _ROWS_AT_A_TIME)
    rows = b",".join(to_json(as_dicts(table.slice(start, _ROWS_AT_A_TIME)))[1:-1] for start in starts)
    rest = to_json({"next": following, "footnote": (job.summary or {})["footnote"], "warnings": job.warnings})
    return Response(b'{"estimates":[%b],%b' % (rows, rest[1:]), media_type="application/json")


def download(reader: pa.RecordBatchReader, format: TableFormat, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.{format}"'}
    return StreamingResponse(write_table(reader, format), headers=headers, media_type=MEDIA_TYPES[format])


def _check_fits_a_sheet(reader: pa.RecordBatchReader) -> None:
    rows = 0
    for batch in reader:
        if (rows := rows + len(batch)) > XLSX_MAX_ROWS:
            message = f"a sheet holds {XLSX_MAX_ROWS:,} rows, and there are more. Filter them, or use csv."
            raise LimitError.at("format", message)

"""A job's report: a study's findings, or any other job's rows as a page."""

import json
from html import escape
from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import HTMLResponse

from dpvar.by_name import served
from dpvar.by_name.kept import spec_of
from dpvar.doubts import concerning, warnings_of
from dpvar.errors import InputError
from dpvar.estimates.thresholds import with_answers
from dpvar.jobs import results
from dpvar.reports.job import render_report
from dpvar.reports.pages import PAGE_POLICY
from dpvar.reports.record import Record
from dpvar.reports.wording import described
from dpvar.spec.base import parse
from dpvar.spec.job import JobSpec
from dpvar.spec.kept import HistogramImport
from dpvar.stored import stored_file
from dpvar.studies.report import PAGE_FILE, REPORT_FILE, StudyReport
from dpvar.summary import summarize
from dpvar_service.auth import Reader
from dpvar_service.context import Context, ContextDep
from dpvar_service.opened import outdated
from dpvar_service.problems import documented
from dpvar_service.routes import conventions
from dpvar_service.routes.conventions import JobId
from dpvar_service.routes.estimates import check_has_rows
from dpvar_service.routes.thresholds import Above, Rows, chosen, thresholds_of
from dpvar_store.errors import ConflictError
from dpvar_store.records import JobRecord
from dpvar_worker.kinds import CENSUS, IMPORT, STUDY

router = conventions.router("estimates")

HTML_CONTENT = {"text/html": {"schema": {"type": "string"}}}


@router.get(
    "/v1/jobs/{job_id}/report",
    response_model=StudyReport,
    responses={200: {"content": HTML_CONTENT}, **documented(404, 409)},
)
async def get_report(
    job_id: JobId,
    context: ContextDep,
    caller: Reader,
    format: Annotated[
        Literal["json", "html"],
        Query(description="`html` is one self-contained page, with plots. Only a study has `json`."),
    ] = "json",
    query: Annotated[list[str], Query(description="Only the rows of these queries.")] = [],  # noqa: B006
    geography: Annotated[list[str], Query(description="Only these ids, geoids or areas.")] = [],  # noqa: B006
    above: Above = [],  # noqa: B006
    rows: Rows = "",
) -> Response:
    """The report of a job that has succeeded. A study's is not private. Needs the scope `read`."""

    def answer() -> Response:
        job = context.store.jobs.get(caller.tenant, job_id)
        if job.kind == STUDY:
            filters = {"query": query, "geography": geography, "above": above, "rows": rows}
            for place in filter(filters.get, filters):
                raise InputError.at(place, "a study's report cannot be filtered. Remove this.")
            return _of_study(context, job, format)
        check_has_rows(job)
        if format == "json":
            raise ConflictError(
                f"Job {job.id} is not a study, so its report is only a page. Add format=html, or use "
                f"/v1/jobs/{job.id}/estimates."
            )
        folder = context.store.jobs.result(job)
        release = context.opened.release(job.release_id) if job.release_id else None
        every = results.stream(folder, queries=query, geographies=geography, release=release)
        shown = chosen(with_answers(every, thresholds_of(context, job, above)), rows)
        warnings = warnings_of(concerning(results.doubts_in(job.summary or {}), query))
        return page(render_report(record_of(context, job), shown, warnings))

    return await context.downloads.run(caller.name, answer)


def page(html: str | bytes) -> Response:
    return HTMLResponse(html, headers={"Content-Security-Policy": PAGE_POLICY})


def record_of(context: Context, job: JobRecord) -> Record:
    stored, summary = context.store.jobs.spec(job.tenant, job.id), job.summary or {}
    spec: HistogramImport | JobSpec
    if job.kind == CENSUS:
        asked, release = served.parsed(stored), served.summary_in(context.store.jobs.result(job))
        spec = spec_of(asked).model_copy(update={"queries": served.queries_of(asked)})
    else:
        spec = parse(HistogramImport, stored) if job.kind == IMPORT else parse(JobSpec, stored)
        release = summarize(context.opened.release(job.release_id or ""))
    return Record(
        summarize=lambda: release,
        method=spec.method if isinstance(spec, JobSpec) else "import",
        replicates=summary["replicates"],
        seed=job.seed,
        version=job.engine_version,
        footnote=summary["footnote"],
        queries=described(spec.queries),
        grading=spec.grading,
        job_id=job.id,
    )


def _of_study(context: Context, job: JobRecord, format: str) -> Response:
    name = REPORT_FILE if format == "json" else PAGE_FILE
    content = stored_file(context.store.jobs.result(job) / name).read().tobytes()
    for doubt in outdated(job):
        content = _with_notice(content, format, doubt.text)
    return Response(content, media_type="application/json") if format == "json" else page(content)


def _with_notice(content: bytes, format: str, notice: str) -> bytes:
    if format == "html":
        return content.replace(b"</h1>", f"</h1><p><strong>{escape(notice)}</strong></p>".encode(), 1)
    report = json.loads(content)
    return json.dumps(report | {"warnings": [notice, *report["warnings"]]}).encode()

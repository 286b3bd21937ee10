"""The 2020 census by name. Whatever needs the Bureau's files is a job, which a worker does."""

from pathlib import Path
from typing import cast
from urllib.parse import quote

from fastapi import Request, Response

from dpvar.by_name import served
from dpvar.by_name.geographies import SUMMARY_LEVELS
from dpvar.census.geography import STATES
from dpvar.census.states import POSTAL_CODES
from dpvar.checksums import BYTES_AT_ONCE
from dpvar.read.formats.json_text import read_json
from dpvar.spec.base import parse
from dpvar.spec.by_name import AnnotationSpec, CensusQuestion
from dpvar.stored import stored_file
from dpvar.write.tables import MEDIA_TYPES, TableFormat
from dpvar_service import examples
from dpvar_service.auth import Caller, Reader, Writer
from dpvar_service.bodies import IdempotencyKey, documented_body, idempotency, json_content
from dpvar_service.context import Context, ContextDep
from dpvar_service.problems import documented
from dpvar_service.replies import Job, Reply
from dpvar_service.routes import conventions
from dpvar_service.routes.conventions import JobId
from dpvar_service.routes.estimates import documented_files
from dpvar_service.routes.submitting import ACCEPTED, accepted, submitted
from dpvar_service.routes.waiting import Prefer
from dpvar_service.uploads import Part, Upload, multipart_content, received
from dpvar_service.work.streams import Stream
from dpvar_store.errors import ConflictError
from dpvar_store.records import JobRecord
from dpvar_worker.kinds import ANNOTATION

router = conventions.router("census")

_PARTS = {
    "file": Part("Your table of 2020 counts, with GEOIDs.", required=True),
    "spec": Part("How to read it, and how to report.", model=AnnotationSpec),
}


class CensusState(Reply):
    """A state, the District of Columbia or Puerto Rico."""

    code: str
    """Its postal code."""
    fips: str
    """Its FIPS code."""
    name: str
    """Its name."""


class Census(Reply):
    """What can be asked about the 2020 census by name."""

    enabled: bool
    """False if the operator has turned fetching off. Questions and annotations are then a 403."""
    tables: list[served.CensusTable]
    """With their lines."""
    levels: list[str]
    """The kinds of geography that have a name."""
    states: list[CensusState]
    """In the order of their FIPS codes."""


@router.get("/v1/census")
def get_census(context: ContextDep, _: Reader) -> Census:
    """Lists the tables, levels and states, and says if this server fetches them. Needs the scope `read`."""
    return Census(
        enabled=context.settings.census_by_name,
        tables=served.catalog(),
        levels=list(SUMMARY_LEVELS),
        states=[CensusState(code=POSTAL_CODES[fips], fips=fips, name=name) for fips, name in STATES.items()],
    )


@router.post(
    "/v1/census/questions",
    status_code=202,
    responses=ACCEPTED,
    openapi_extra=documented_body(json_content(CensusQuestion, examples.CENSUS_QUESTION)),
)
async def ask_census(
    request: Request,
    response: Response,
    context: ContextDep,
    caller: Writer,
    key: IdempotencyKey = None,
    prefer: Prefer = None,
) -> Job:
    """Accepts a question as a job of the kind `census`. If the name could be several places, the job fails,
    and its `error` has the `candidates`. Needs the scope `write`.
    """
    return await submitted(CensusQuestion, request, response, context, caller, key, prefer)


@router.post(
    "/v1/census/annotations",
    status_code=202,
    responses=ACCEPTED,
    openapi_extra=documented_body(multipart_content(_PARTS)),
)
async def annotate(
    request: Request,
    response: Response,
    context: ContextDep,
    caller: Writer,
    key: IdempotencyKey = None,
    prefer: Prefer = None,
) -> Job:
    """Accepts a table to check against the Bureau's and give back with margins, as a job of the kind
    `annotation`. Needs the scope `write`.
    """

    def submit(upload: Upload) -> JobRecord:
        source, once = upload.one("spec"), idempotency(key, ANNOTATION, upload.digests())
        spec = parse(AnnotationSpec, read_json(source, context.settings.limits) if source else {}, "spec")
        earlier = context.store.jobs.replay(caller.tenant, once)
        return earlier or context.submissions.add_by_name(caller.tenant, spec, once, upload.one("file"))

    context.submissions.check_fetching()
    async with received(request, context, _PARTS) as upload:
        return await accepted(request, response, context, caller, prefer, lambda: submit(upload))


@router.get("/v1/jobs/{job_id}/annotation", responses=documented(404, 409))
def get_annotation(job_id: JobId, context: ContextDep, caller: Reader) -> served.Annotation:
    """What an annotation found, with the values that differ from the Bureau's. Needs the scope `read`."""
    return _opened(context, caller, job_id)[1]


@router.get(
    "/v1/jobs/{job_id}/annotation/file",
    response_class=Response,
    responses={200: {"content": documented_files("csv", "parquet", "xlsx")}, **documented(404, 409)},
)
async def download_annotated(job_id: JobId, context: ContextDep, caller: Reader) -> Response:
    """Your table, with its margins. Needs the scope `read`."""

    def answer() -> Response:
        folder, found = _opened(context, caller, job_id)
        file, kind = stored_file(folder / served.ANNOTATED_FILE), found.file_name.rpartition(".")[2]
        starts = range(0, file.size, BYTES_AT_ONCE)
        pieces = (file.read(at, min(at + BYTES_AT_ONCE, file.size)).tobytes() for at in starts)
        name = f"attachment; filename=\"margins.{kind}\"; filename*=UTF-8''{quote(found.file_name, safe='')}"
        # A CSV file keeps its own encoding.
        media_type = MEDIA_TYPES[cast(TableFormat, kind)].partition(";")[0]
        return Stream(pieces, media_type, {"Content-Disposition": name, "Content-Type": media_type})

    return await context.downloads.run(caller.name, answer)


def _opened(context: Context, caller: Caller, job_id: str) -> tuple[Path, served.Annotation]:
    job = context.store.jobs.get(caller.tenant, job_id)
    if job.kind != ANNOTATION and not job.damaged:
        raise ConflictError(f"Job {job.id} is no annotation. Make one with POST /v1/census/annotations.")
    folder = context.store.jobs.result(job)
    content = stored_file(folder / served.ANNOTATION_FILE).read().tobytes()
    return folder, served.Annotation.model_validate_json(content)

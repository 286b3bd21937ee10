"""Files that were made elsewhere: block assignments and replicates."""

from typing import TypeVar

from fastapi import Request, Response
from pydantic import BaseModel

from dpvar.analysis.district_plans import PlanReader
from dpvar.analysis.imported import import_tabulated
from dpvar.analysis.replies import EstimatesReply
from dpvar.read.assignment import AreasReply
from dpvar.read.formats.json_text import read_json
from dpvar.spec.base import parse
from dpvar.spec.kept import AssignmentSpec, HistogramImport, TabulatedImport
from dpvar_service.auth import Reader, Writer
from dpvar_service.bodies import IdempotencyKey, documented_body, idempotency
from dpvar_service.context import Context, ContextDep
from dpvar_service.problems import documented
from dpvar_service.replies import Job
from dpvar_service.routes import conventions
from dpvar_service.routes.conventions import BODY_ERRORS, ReleaseId, documented_header, location
from dpvar_service.uploads import Part, Upload, multipart_content, received
from dpvar_service.work.streams import json_reply

router = conventions.router("imports")

M = TypeVar("M", bound=BaseModel)

BLOCKS = Part("For a plan of shapes: the blocks' own, as TIGER/Line has them.")
_ASSIGNMENT = {
    "assignment": Part("A block assignment file, or a file of shapes.", required=True),
    "blocks": BLOCKS,
    "spec": Part("Which columns hold what.", model=AssignmentSpec),
}
_HISTOGRAMS = {
    "replicates": Part(
        "Leaf histograms, or microdata such as the Census Bureau's: a file for each replicate, or a "
        "`replicate` column.",
        most=1000,
        required=True,
    ),
    "spec": Part("What to estimate, and how to report it.", model=HistogramImport),
}
_TABULATED = {
    "replicates": Part("Each answer in the release (replicate 0) and in each replicate.", required=True),
    "spec": Part("How to report the errors.", model=TabulatedImport),
}


@router.post(
    "/v1/releases/{release_id}/areas",
    responses={**BODY_ERRORS, **documented(404, 507)},
    openapi_extra=documented_body(multipart_content(_ASSIGNMENT)),
)
async def read_areas(
    release_id: ReleaseId, request: Request, context: ContextDep, caller: Reader
) -> AreasReply:
    """Turns an assignment or shapes into a query's `areas`. It stores nothing. Needs the scope `read`."""

    def read(upload: Upload) -> AreasReply:
        release = context.opened.release(context.store.releases.get(caller.tenant, release_id).id)
        spec = _spec(context, upload, AssignmentSpec)
        reader = PlanReader(release, spec, context.settings.limits, upload.one("blocks"))
        return reader.areas(upload.all("assignment")[0])

    async with received(request, context, _ASSIGNMENT) as upload:
        return await context.uploads.run(caller.name, lambda: read(upload))


@router.post(
    "/v1/releases/{release_id}/imports",
    status_code=201,
    responses={
        201: {"headers": documented_header("Location", "The job's URL.")},
        **BODY_ERRORS,
        **documented(404, 507),
    },
    openapi_extra=documented_body(multipart_content(_HISTOGRAMS)),
)
async def import_replicates(
    release_id: ReleaseId,
    request: Request,
    response: Response,
    context: ContextDep,
    caller: Writer,
    key: IdempotencyKey = None,
) -> Job:
    """Stores replicates of this release as a finished job that can be queried. Needs the scope `write`."""

    def store(upload: Upload) -> Job:
        once = idempotency(key, release_id, upload.digests())
        job = context.store.jobs.replay(caller.tenant, once) or context.submissions.add_imported(
            caller.tenant, release_id, upload.all("replicates"), _spec(context, upload, HistogramImport), once
        )
        return Job.of(job, context.settings.retention_days)

    async with received(request, context, _HISTOGRAMS) as upload:
        reply = await context.uploads.run(caller.name, lambda: store(upload))
    response.headers["Location"] = location(request, f"/v1/jobs/{reply.id}")
    return reply


@router.post(
    "/v1/tabulated-estimates",
    response_model=EstimatesReply,
    responses={**BODY_ERRORS, **documented(507)},
    openapi_extra=documented_body(multipart_content(_TABULATED)),
)
async def estimate_from_tabulated(request: Request, context: ContextDep, caller: Writer) -> Response:
    """Errors from answers tabulated in each replicate. It stores nothing. Needs the scope `write`."""

    def estimate(upload: Upload) -> Response:
        spec = _spec(context, upload, TabulatedImport)
        return json_reply(import_tabulated(upload.all("replicates")[0], spec, context.settings.limits))

    async with received(request, context, _TABULATED) as upload:
        return await context.uploads.run(caller.name, lambda: estimate(upload))


def _spec(context: Context, upload: Upload, model: type[M]) -> M:
    source = upload.one("spec")
    return parse(model, {} if source is None else read_json(source, context.settings.limits), "spec")

from dataclasses import replace
from typing import Annotated, Any

from fastapi import Query, Request, Response

from dpvar.errors import InputError
from dpvar.mechanisms.census.presets import Preset, catalog
from dpvar.read import Inspection, inspect_files, read_release
from dpvar.read.formats.json_text import parse_json, read_json
from dpvar.spec.base import parse
from dpvar.spec.release import ReleaseSpec
from dpvar.summary import summarize
from dpvar_service import examples
from dpvar_service.auth import Reader, Writer
from dpvar_service.bodies import (
    IdempotencyKey,
    documented_body,
    idempotency,
    json_bytes,
    json_content,
    media_type,
)
from dpvar_service.context import ContextDep
from dpvar_service.problems import documented
from dpvar_service.replies import Release, ReleaseList, Reply
from dpvar_service.routes import conventions
from dpvar_service.routes.conventions import (
    BODY_ERRORS,
    Cursor,
    Limit,
    ReleaseId,
    checked_cursor,
    documented_header,
    location,
    paged,
)
from dpvar_service.uploads import MULTIPART, Part, Upload, multipart_content, received

router = conventions.router("releases")

_COUNTS = "The counts, in any format that dpvar reads. Repeat the part for a table that spans several files."
_GEOGRAPHIES = Part("Every leaf, empty ones included. Other columns are kept.")
_RELEASE_PARTS = {
    "spec": Part(
        "The release as JSON, without the rows that come as files.", required=True, model=ReleaseSpec
    ),
    "counts": Part(_COUNTS, most=256),
    "geographies": _GEOGRAPHIES,
}
_INSPECTION_PARTS = {
    "spec": Part("As much of the release's JSON as you know already."),
    "counts": Part(_COUNTS, most=256, required=True),
    "geographies": _GEOGRAPHIES,
}


class PresetList(Reply):
    """The mechanisms that can be named in place of a description."""

    presets: list[Preset]
    """Use one as `{"type": "preset", "name": NAME}`."""


@router.post(
    "/v1/releases",
    status_code=201,
    responses={
        201: {"headers": documented_header("Location", "The release's URL.")},
        **BODY_ERRORS,
        **documented(507),
    },
    openapi_extra=documented_body(
        json_content(ReleaseSpec, examples.RELEASE), multipart_content(_RELEASE_PARTS)
    ),
)
async def create_release(
    request: Request, response: Response, context: ContextDep, caller: Writer, key: IdempotencyKey = None
) -> Release:
    """Stores a privatized histogram with its mechanism, from JSON or from files. Needs the scope `write`."""
    limits, warnings = context.settings.limits, list[str]()

    def store(document: Any, upload: Upload | None = None) -> Release:
        once = idempotency(key, document, upload and {**upload.digests(), "spec": None})
        if earlier := context.store.releases.replay(caller.tenant, once):
            return Release.of(earlier)
        files = (upload.all("counts"), upload.one("geographies")) if upload else ((), None)
        release = read_release(parse(ReleaseSpec, document), *files, limits=limits)
        release = replace(release, warnings=(*warnings, *release.warnings))
        return Release.of(context.submissions.add_release(caller.tenant, release, once))

    if media_type(request) == MULTIPART:
        async with received(request, context, _RELEASE_PARTS) as upload:
            (spec,) = upload.all("spec")
            reply = await context.uploads.run(
                caller.name, lambda: store(read_json(spec, limits, warnings), upload)
            )
    else:
        body = await json_bytes(
            request, limits.max_document_bytes, "Send the rows as files, in a multipart body."
        )
        reply = await context.uploads.run(
            caller.name, lambda: store(parse_json(body, "body", limits, warnings))
        )
    response.headers["Location"] = location(request, f"/v1/releases/{reply.id}")
    return reply


@router.get("/v1/releases")
def list_releases(
    request: Request, context: ContextDep, caller: Reader, limit: Limit = 100, cursor: Cursor = None
) -> ReleaseList:
    """Lists your releases, newest first. Needs the scope `read`."""
    found = context.store.releases.page(caller.tenant, limit + 1, checked_cursor(cursor))
    records, following = paged(request, found, limit)
    return ReleaseList(releases=[Release.of(record) for record in records], next=following)


@router.get("/v1/releases/{release_id}", responses=documented(404))
def get_release(release_id: ReleaseId, context: ContextDep, caller: Reader) -> Release:
    """Shows a release as it was understood. Needs the scope `read`."""
    record = context.store.releases.get(caller.tenant, release_id)
    if record.summary.get("outdated"):
        record = replace(
            record, summary=summarize(context.opened.release(release_id)).model_dump(mode="json")
        )
    return Release.of(record)


@router.delete(
    "/v1/releases/{release_id}", status_code=204, response_class=Response, responses=documented(404, 409, 507)
)
def delete_release(release_id: ReleaseId, context: ContextDep, caller: Writer) -> None:
    """Deletes a release that has no jobs, and frees its disk. Needs the scope `write`."""
    context.store.releases.delete(caller.tenant, release_id)
    context.opened.forget(release_id)


@router.post(
    "/v1/inspections",
    responses={**BODY_ERRORS, **documented(507)},
    openapi_extra=documented_body(multipart_content(_INSPECTION_PARTS)),
)
async def inspect_upload(
    request: Request,
    context: ContextDep,
    caller: Writer,
    year: Annotated[
        int | None, Query(description="The census year of Census files. 2020 puts its preset in the draft.")
    ] = None,
) -> Inspection:
    """A dry run of an upload: what was recognised, the totals and a draft spec. Needs the scope `write`."""
    limits = context.settings.limits

    def inspect(upload: Upload) -> Inspection:
        spec = None if (source := upload.one("spec")) is None else read_json(source, limits)
        if not isinstance(spec, dict | None):
            raise InputError.at(
                "spec", "this must be a JSON object. Send a release's fields, or leave it out."
            )
        return inspect_files(
            upload.all("counts"), upload.one("geographies"), spec=spec, year=year, limits=limits
        )

    async with received(request, context, _INSPECTION_PARTS) as upload:
        return await context.uploads.run(caller.name, lambda: inspect(upload))


@router.get("/v1/presets")
def list_presets(_: Reader) -> PresetList:
    """Lists the Census Bureau's settings that a release can name. Needs the scope `read`."""
    return PresetList(presets=catalog())

import re
from datetime import datetime
from typing import Self

from fastapi import Request, Response

from dpvar.errors import InputError
from dpvar.read.formats.json_text import parse_json
from dpvar.spec.base import Name, Spec, parse
from dpvar_service.auth import Reader, Writer
from dpvar_service.bodies import SMALL_BODY_BYTES, documented_body, json_bytes, json_content
from dpvar_service.context import ContextDep
from dpvar_service.problems import documented
from dpvar_service.replies import Reply, as_time
from dpvar_service.routes import conventions
from dpvar_service.routes.asking import Answering
from dpvar_service.routes.conventions import BODY_ERRORS, PublicationName
from dpvar_service.routes.tokens import check_keeps_replicates
from dpvar_store.publications import NAME_PATTERN, PublicationRecord

router = conventions.router("publications")


class PublicationSpec(Spec):
    """What a publication is to answer from."""

    job_id: Name
    """A job that has succeeded, and kept its replicates."""


class Publication(Reply):
    """A lasting address for whichever job was last put there."""

    name: str
    """Names it in its routes, within your tenant."""
    job_id: str
    """The job that answers now."""
    created_at: datetime
    """When it was made."""
    updated_at: datetime
    """When it got that job."""

    @classmethod
    def of(cls, record: PublicationRecord) -> Self:
        times = {"created_at": as_time(record.created_at), "updated_at": as_time(record.updated_at)}
        return cls(name=record.name, job_id=record.job_id, **times)


class PublicationList(Reply):
    """Your tenant's publications."""

    publications: list[Publication]
    """By name."""


@router.put(
    "/v1/publications/{name}",
    responses={**BODY_ERRORS, **documented(404, 409, 507)},
    openapi_extra=documented_body(json_content(PublicationSpec, {"job_id": "JOB_ID"})),
)
async def put_publication(
    name: PublicationName, request: Request, context: ContextDep, caller: Writer, _: Reader
) -> Publication:
    """Makes a publication, or turns it to another job at once. Its tokens can then read that job, so put it
    only after the embargo. Needs the scopes `read` and `write`.
    """
    body = await json_bytes(request, SMALL_BODY_BYTES)
    spec = parse(PublicationSpec, parse_json(body, "body", context.settings.limits))
    if not re.fullmatch(NAME_PATTERN, name):
        rule = 'use up to 63 of a-z, 0-9, "_", "." and "-", with a letter or a digit first'
        raise InputError.at("name", f'{rule}, but got "{name[:80]}".')

    def put() -> Publication:
        job = context.store.jobs.get(caller.tenant, spec.job_id)
        check_keeps_replicates(context, job)
        Answering(context, caller, job).kept()  # One that cannot be opened must not replace one that can.
        return Publication.of(context.store.publications.put(caller.tenant, name, job.id))

    return await context.plans.run(caller.name, put)


@router.get("/v1/publications")
def list_publications(context: ContextDep, caller: Reader) -> PublicationList:
    """Lists your tenant's publications. Needs the scope `read`."""
    return PublicationList(
        publications=list(map(Publication.of, context.store.publications.all(caller.tenant)))
    )


@router.get("/v1/publications/{name}", responses=documented(404))
def get_publication(name: PublicationName, context: ContextDep, caller: Reader) -> Publication:
    """Shows which job answers. Needs the scope `read`."""
    return Publication.of(context.store.publications.get(caller.tenant, name))


@router.delete(
    "/v1/publications/{name}", status_code=204, response_class=Response, responses=documented(404, 507)
)
def delete_publication(name: PublicationName, context: ContextDep, caller: Writer) -> None:
    """Deletes a publication with its tokens, and leaves its job. Needs the scope `write`."""
    context.store.publications.delete(caller.tenant, name)

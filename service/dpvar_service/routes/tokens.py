from typing import Annotated

from fastapi import Path, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from dpvar.read.formats.json_text import parse_json
from dpvar.spec.base import Name, Positive, Spec, parse
from dpvar_service.auth import Caller, Reader, Writer
from dpvar_service.bodies import SMALL_BODY_BYTES, documented_body, json_bytes, json_content, media_type
from dpvar_service.context import Context, ContextDep
from dpvar_service.problems import documented
from dpvar_service.replies import NewToken, Token, TokenList
from dpvar_service.routes import conventions
from dpvar_service.routes.asking import at_both
from dpvar_service.routes.conventions import BODY_ERRORS
from dpvar_service.visibility import stored_columns
from dpvar_store.errors import ConflictError
from dpvar_store.records import JobRecord, Scope
from dpvar_worker.kinds import IMPORT

router = conventions.router("tokens")


class TokenSpec(Spec):
    """A request for a token."""

    name: Name | None = None
    """A label for people, such as the page that will hold it."""
    days: Annotated[Positive, Field(le=36_500)] | None = None
    """How long it works. If left out, until it is revoked or its job or publication is deleted."""
    columns: Annotated[list[Name], Field(max_length=1000)] = []  # noqa: RUF012
    """Columns of the geography list to make public, value by value. It sees no others but the geographies'
    codes and names, and the Census Bureau's kinds of area."""


@at_both(
    router,
    "POST",
    "/tokens",
    "create_publication_token",
    answers=False,
    status_code=201,
    responses={**BODY_ERRORS, **documented(404, 409, 507)},
    openapi_extra=documented_body(json_content(TokenSpec, {"name": "county profiles"}), required=False),
)
async def create_token(request: Request, context: ContextDep, caller: Writer, _: Reader) -> NewToken:
    """Makes a token for a public page. Whoever has it can read any count of the job's release, and the
    `columns` that you name, so make one only after the embargo. Needs the scopes `read` and `write`.
    """
    body = await json_bytes(request, SMALL_BODY_BYTES) if media_type(request) else b""
    spec = parse(TokenSpec, parse_json(body, "body", context.settings.limits) if body else {})

    def create() -> NewToken:
        store, (owner, job_id) = context.store, _owner(request, context, caller)
        check_keeps_replicates(context, job := store.jobs.get(caller.tenant, job_id))
        release = store.releases.get(caller.tenant, job.release_id) if job.release_id else None
        key, secret = store.keys.create(
            caller.tenant,
            [Scope.QUERY],
            name=spec.name,
            job_id=owner if owner == job.id else None,
            publication_id=None if owner == job.id else owner,
            seconds=spec.days and spec.days * 86_400,
            geography_columns=stored_columns(spec.columns, release.summary["geography_columns"])
            if release
            else (),
        )
        return NewToken.of(key, token=secret)

    return await run_in_threadpool(create)


@at_both(router, "GET", "/tokens", "list_publication_tokens", answers=False, responses=documented(404))
def list_tokens(request: Request, context: ContextDep, caller: Writer) -> TokenList:
    """Lists the tokens, without their text. Needs the scope `write`."""
    keys = context.store.keys.all(of=_owner(request, context, caller)[0])
    return TokenList(tokens=[Token.of(key) for key in keys if key.revoked_at is None])


@at_both(
    router,
    "DELETE",
    "/tokens/{token_id}",
    "revoke_publication_token",
    answers=False,
    status_code=204,
    response_class=Response,
    responses=documented(404, 507),
)
def revoke_token(
    token_id: Annotated[str, Path(description="The token's `id`.")],
    request: Request,
    context: ContextDep,
    caller: Writer,
) -> None:
    """Stops a token from working, at once. Needs the scope `write`."""
    context.store.keys.revoke(token_id, of=_owner(request, context, caller)[0])


def check_keeps_replicates(context: Context, job: JobRecord) -> None:
    if job.kind != IMPORT and not context.store.jobs.spec(job.tenant, job.id).get("keep_replicates"):
        raise ConflictError(
            f"Job {job.id} keeps no replicates, so a page could ask it nothing. "
            "Submit a job with `keep_replicates`."
        )


def _owner(request: Request, context: Context, caller: Caller) -> tuple[str, str]:
    """The id of the job or publication that the route names, and that of the job which answers there."""
    if name := request.path_params.get("name"):
        publication = context.store.publications.get(caller.tenant, name)
        return publication.id, publication.job_id
    job = context.store.jobs.get(caller.tenant, request.path_params["job_id"])
    return job.id, job.id

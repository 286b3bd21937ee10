from typing import Annotated

from fastapi import Path, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from dpvar.read.formats.json_text import parse_json
from dpvar.spec.base import Name, Positive, Spec, parse
from dpvar_service.auth import Reader, Writer
from dpvar_service.bodies import SMALL_BODY_BYTES, documented_body, json_bytes, json_content, media_type
from dpvar_service.context import ContextDep
from dpvar_service.problems import documented
from dpvar_service.replies import NewToken, Token, TokenList
from dpvar_service.routes import conventions
from dpvar_service.routes.conventions import BODY_ERRORS, JobId
from dpvar_service.visibility import stored_columns
from dpvar_store.errors import ConflictError
from dpvar_store.records import Scope
from dpvar_worker.kinds import IMPORT

router = conventions.router("tokens")


class TokenSpec(Spec):
    """A request for a token."""

    name: Name | None = None
    """A label for people, such as the page that will hold it."""
    days: Annotated[Positive, Field(le=36_500)] | None = None
    """How long it works. If left out, until it is revoked or its job is deleted."""
    columns: Annotated[list[Name], Field(max_length=1000)] = []  # noqa: RUF012
    """Columns of the geography list to make public, value by value. It sees no others but the geographies'
    codes and names, and the Census Bureau's kinds of area."""


@router.post(
    "/v1/jobs/{job_id}/tokens",
    status_code=201,
    responses={**BODY_ERRORS, **documented(404, 409, 507)},
    openapi_extra=documented_body(json_content(TokenSpec, {"name": "county profiles"}), required=False),
)
async def create_token(
    job_id: JobId, request: Request, context: ContextDep, caller: Writer, _: Reader
) -> NewToken:
    """Makes a token for a public page. Whoever has it can read any count of the job's release, and the
    `columns` that you name, so make one only after the embargo. Needs the scopes `read` and `write`.
    """
    body = await json_bytes(request, SMALL_BODY_BYTES) if media_type(request) else b""
    spec = parse(TokenSpec, parse_json(body, "body", context.settings.limits) if body else {})

    def create() -> NewToken:
        jobs, seconds = context.store.jobs, spec.days and spec.days * 86_400
        job = jobs.get(caller.tenant, job_id)
        if job.kind != IMPORT and not jobs.spec(caller.tenant, job.id).get("keep_replicates"):
            raise ConflictError(
                f"Job {job.id} keeps no replicates, so a token could ask it nothing. "
                "Submit a job with `keep_replicates`."
            )
        listed = (
            context.store.releases.get(caller.tenant, job.release_id).summary["geography_columns"]
            if job.release_id
            else []
        )
        key, secret = context.store.keys.create(
            caller.tenant,
            [Scope.QUERY],
            name=spec.name,
            job_id=job.id,
            seconds=seconds,
            geography_columns=stored_columns(spec.columns, listed),
        )
        return NewToken.of(key, token=secret)

    return await run_in_threadpool(create)


@router.get("/v1/jobs/{job_id}/tokens", responses=documented(404))
def list_tokens(job_id: JobId, context: ContextDep, caller: Writer) -> TokenList:
    """Lists a job's tokens, without their text. Needs the scope `write`."""
    keys = context.store.keys.all(of=context.store.jobs.get(caller.tenant, job_id).id)
    return TokenList(tokens=[Token.of(key) for key in keys if key.revoked_at is None])


@router.delete(
    "/v1/jobs/{job_id}/tokens/{token_id}",
    status_code=204,
    response_class=Response,
    responses=documented(404, 507),
)
def revoke_token(
    job_id: JobId,
    token_id: Annotated[str, Path(description="The token's `id`.")],
    context: ContextDep,
    caller: Writer,
) -> None:
    """Stops a token from working, at once. Needs the scope `write`."""
    context.store.keys.revoke(token_id, of=context.store.jobs.get(caller.tenant, job_id).id)

"""Who is calling, and whether they may."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Security
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.concurrency import run_in_threadpool
from structlog.contextvars import bind_contextvars

from dpvar_service.context import ContextDep
from dpvar_service.problems import Kind, ProblemError
from dpvar_store.records import DEFAULT_TENANT, Scope

_bearer = HTTPBearer(
    scheme_name="key",
    description="A key from `dpvar keys create`, or a job's token. A server that has no keys needs none.",
    auto_error=False,
)
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


@dataclass(frozen=True)
class Caller:
    tenant: str
    name: str
    """What rate limits and pools count by."""
    only_job: str | None = None
    """Set for a job's token."""
    geography_columns: tuple[str, ...] = ()
    """Those that were named when the token was made."""

    def check_reaches(self, job_id: str | None) -> None:
        if self.only_job is not None and job_id != self.only_job:
            raise ProblemError(Kind.FORBIDDEN, f"This token can only query job {self.only_job}. Use a key.")


def _needing(*scopes: Scope) -> Callable[..., Awaitable[Caller]]:
    """Admits a key that has any of these scopes."""

    async def caller(
        request: Request,
        context: ContextDep,
        credentials: Annotated[HTTPAuthorizationCredentials | None, Security(_bearer)],
    ) -> Caller:
        if credentials is None:
            if await run_in_threadpool(context.needs_keys):
                detail = "This server needs an API key. Send it as the header `Authorization: Bearer KEY`."
                raise ProblemError(Kind.UNAUTHENTICATED, detail, _CHALLENGE)
            return Caller(DEFAULT_TENANT, DEFAULT_TENANT)
        if (key := await run_in_threadpool(context.store.keys.find, credentials.credentials)) is None:
            detail = "This key or token is unknown, revoked or expired. Ask the operator for another."
            raise ProblemError(Kind.UNAUTHENTICATED, detail, _CHALLENGE)
        bind_contextvars(tenant=key.tenant, key_id=key.id)
        # All of a page's visitors share its token, and one of them must not use up the others' allowance.
        name = f"{key.id}@{request.client.host}" if key.job_id and request.client else key.id
        context.rate_limit.admit(name)
        found = Caller(key.tenant, name, key.job_id, tuple(key.geography_columns))
        # A route for queries that names no job checks a token's reach itself.
        if "job_id" in request.path_params or Scope.QUERY not in scopes:
            found.check_reaches(request.path_params.get("job_id"))
        if not set(scopes) & set(key.scopes):
            needed = " or ".join(f"`{scope}`" for scope in scopes)
            detail = (
                f"This needs the scope {needed}, and you have {', '.join(key.scopes)}. Use a key that has it."
            )
            raise ProblemError(Kind.FORBIDDEN, detail)
        return found

    return caller


Reader = Annotated[Caller, Depends(_needing(Scope.READ))]
Writer = Annotated[Caller, Depends(_needing(Scope.WRITE))]
Querier = Annotated[Caller, Depends(_needing(Scope.QUERY, Scope.READ))]

"""Who is calling, and whether they may."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Security
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from structlog.contextvars import bind_contextvars

from dpvar_service.context import ContextDep
from dpvar_service.problems import Kind, ProblemError
from dpvar_store.keys import TOKEN_PREFIX
from dpvar_store.publications import PublicationRecord, not_found
from dpvar_store.records import DEFAULT_TENANT, Scope
from dpvar_store.store import Store

_bearer = HTTPBearer(
    scheme_name="key",
    description="A key from `dpvar keys create`, or a token. A server that has no keys needs none.",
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
    only_publication: str | None = None
    """Set for a publication's token. It is the id, since the name may pass to another publication."""
    geography_columns: tuple[str, ...] = ()
    """Those that were named when the token was made."""

    @property
    def is_token(self) -> bool:
        return bool(self.only_job or self.only_publication)

    def publication(self, store: Store, name: str) -> PublicationRecord:
        """To a token, there is none but its own."""
        found = store.publications.get(self.tenant, name)
        if self.is_token and found.id != self.only_publication:
            raise not_found(name)
        return found

    def check_reaches(self, job_id: str | None) -> None:
        if self.is_token and (job_id is None or job_id != self.only_job):
            own = f"job {self.only_job}" if self.only_job else "its publication"
            raise ProblemError(Kind.FORBIDDEN, f"This token can only query {own}. Use a key.")


def _needing(*scopes: Scope) -> Callable[..., Awaitable[Caller]]:
    """Admits a key that has any of these scopes."""

    async def caller(
        request: Request,
        context: ContextDep,
        credentials: Annotated[HTTPAuthorizationCredentials | None, Security(_bearer)],
    ) -> Caller:
        # A route that does not take this parameter has refused it already.
        if (secret := request.query_params.get("token")) is None:
            secret = credentials.credentials if credentials else None
        elif not secret.startswith(TOKEN_PREFIX):
            detail = (
                f"token: this must start with {TOKEN_PREFIX}. A key goes in a header, and never in a URL."
            )
            raise ProblemError(Kind.UNAUTHENTICATED, detail, _CHALLENGE)
        if secret is None:
            if await context.look_up(context.needs_keys):
                detail = "This server needs an API key. Send it as the header `Authorization: Bearer KEY`."
                raise ProblemError(Kind.UNAUTHENTICATED, detail, _CHALLENGE)
            return Caller(DEFAULT_TENANT, DEFAULT_TENANT)
        if (key := await context.look_up(context.store.keys.find, secret)) is None:
            detail = "This key or token is unknown, revoked or expired. Ask the operator for another."
            raise ProblemError(Kind.UNAUTHENTICATED, detail, _CHALLENGE)
        bind_contextvars(tenant=key.tenant, key_id=key.id)
        # All of a page's visitors share its token, and one of them must not use up the others' allowance.
        is_token = key.job_id or key.publication_id
        name = f"{key.id}@{request.client.host}" if is_token and request.client else key.id
        context.rate_limit.admit(name)
        found = Caller(key.tenant, name, key.job_id, key.publication_id, tuple(key.geography_columns))
        # A route for queries that names no job checks a token's reach itself, as `answered` does.
        if "job_id" in request.path_params or Scope.QUERY not in scopes:
            if is_token and (asked := request.path_params.get("name")):
                await context.look_up(found.publication, context.store, asked)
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

"""What all routes do alike: their errors, their paging and their care about unknown parameters."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Protocol, TypeVar

from fastapi import APIRouter, Depends, Path, Query, Request

from dpvar.errors import InputError, suggestion
from dpvar_service.problems import documented
from dpvar_store.ids import ID_PATTERN

JobId = Annotated[str, Path(description="The job's `id`.")]
ReleaseId = Annotated[str, Path(description="The release's `id`.")]
PublicationName = Annotated[str, Path(description="The publication's name, which you choose.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most records on a page.")]
Cursor = Annotated[str | None, Query(description="Where to go on, as `next` has it. Its form may change.")]

BODY_ERRORS = documented(400, 413, 415)


class _Identified(Protocol):
    @property
    def id(self) -> str: ...


R = TypeVar("R", bound=_Identified)


def router(tag: str) -> APIRouter:
    return APIRouter(
        tags=[tag],
        dependencies=[Depends(_check_parameters)],
        responses=documented(401, 403, 422, 429, 500, 503),
    )


def checked_cursor(cursor: str | None, pattern: str = ID_PATTERN) -> str | None:
    if cursor is not None and not re.fullmatch(pattern, cursor):
        message = f'"{cursor[:60]}" is not from this route. Follow the `next` of a page, or leave it out.'
        raise InputError.at("cursor", message)
    return cursor


def paged(request: Request, records: Sequence[R], limit: int) -> tuple[Sequence[R], str | None]:
    """From up to `limit + 1` records: the page, and the URL of the next."""
    if len(records) <= limit:
        return records, None
    return records[:limit], str(request.url.include_query_params(cursor=records[limit - 1].id))


def location(request: Request, path: str) -> str:
    return f"{request.scope.get('root_path', '')}{path}"


def documented_header(name: str, description: str, kind: str = "string") -> dict[str, Any]:
    return {name: {"description": description, "schema": {"type": kind}}}


async def _check_parameters(request: Request) -> None:
    """A misspelt filter must not pass for no filter."""
    known = [field.alias for field in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            remedy = suggestion(name, known) if known else "Remove it."
            raise InputError.at(name[:100], f"unknown parameter. {remedy}")

"""Listing geographies and finding them by name, in a release or in whichever a job or a publication has."""

from typing import Annotated

from fastapi import Query, Request, Response

from dpvar.by_name.kept import KeptCensus
from dpvar.queries import directory
from dpvar.release.model import Release
from dpvar_service.auth import Querier
from dpvar_service.context import ContextDep
from dpvar_service.problems import documented
from dpvar_service.replies import Reply
from dpvar_service.routes import conventions
from dpvar_service.routes.asking import Answering, answered, at_both
from dpvar_service.routes.conventions import Cursor, Limit, ReleaseId, checked_cursor

router = conventions.router("releases")

Level = Annotated[str | None, Query(description="Only this level; all, from the top, if left out.")]
Within = Annotated[list[str], Query(description="Only those inside these ids or geoids.")]
Search = Annotated[
    str, Query(max_length=200, description="Words of a name, or part of a geoid or id. Best matches first.")
]


class GeographyList(Reply):
    """A page of geographies."""

    geographies: list[directory.Geography]
    """The best matches first, and then by level and code."""
    total: int
    """How many there are on all pages."""
    next: str | None
    """The URL of the next page, or null on the last."""


@router.get("/v1/releases/{release_id}/geographies", responses=documented(404))
async def list_geographies(
    release_id: ReleaseId,
    request: Request,
    context: ContextDep,
    caller: Querier,
    level: Level = None,
    within: Within = [],  # noqa: B006
    search: Search = "",
    limit: Limit = 100,
    cursor: Cursor = None,
) -> GeographyList:
    """Lists a release's geographies, or finds them by name. Needs `query` or `read`."""

    def answer() -> GeographyList:
        if (
            not caller.only_job
            or context.store.jobs.get(caller.tenant, caller.only_job).release_id != release_id
        ):
            caller.check_reaches(None)
        release = context.opened.release(context.store.releases.get(caller.tenant, release_id).id)
        return _page(request, release, level, within, search, limit, cursor)

    return await context.queries.run(caller.name, answer)


@at_both(
    router,
    "GET",
    "/geographies",
    "list_publication_geographies",
    response_model=GeographyList,
    responses=documented(404, 409),
)
async def list_job_geographies(
    request: Request,
    context: ContextDep,
    caller: Querier,
    level: Level = None,
    within: Within = [],  # noqa: B006
    search: Search = "",
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Response:
    """Lists the geographies of kept replicates, or finds them by name. In a census by name, `level` may
    also be such as `place`. Needs `query` or `read`.
    """

    def answer(source: Answering) -> Response:
        kept = source.kept()
        own = kept if isinstance(kept, KeptCensus) else kept.release
        return source.json(_page(request, own, level, within, search, limit, cursor))

    return await answered(request, context, caller, answer)


def _page(
    request: Request,
    source: Release | KeptCensus,
    level: str | None,
    within: list[str],
    search: str,
    limit: int,
    cursor: str | None,
) -> GeographyList:
    start = int(checked_cursor(cursor, "[0-9]{1,15}") or 0)
    asked = level, within, search, slice(start, start + limit)
    found, total = (
        source.geographies(*asked)
        if isinstance(source, KeptCensus)
        else directory.list_geographies(source, *asked)
    )
    following = str(request.url.include_query_params(cursor=start + limit)) if start + limit < total else None
    return GeographyList(geographies=found, total=total, next=following)

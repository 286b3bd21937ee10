"""Queries in a URL, so that a browser or a CDN can keep their answers."""

import hashlib
import json
from typing import Annotated, Any

from fastapi import Header, Query, Request, Response

from dpvar.analysis.replies import EstimatesReply
from dpvar.errors import InputError
from dpvar.read.formats.json_text import parse_json
from dpvar.spec.base import parse
from dpvar.spec.kept import QueriesRequest
from dpvar.version import __version__
from dpvar_service.auth import Querier
from dpvar_service.context import ContextDep
from dpvar_service.problems import documented
from dpvar_service.routes import conventions
from dpvar_service.routes.asking import Answering, answered, at_both
from dpvar_service.routes.conventions import documented_header

router = conventions.router("estimates")

_FRESH_SECONDS = 60
_HEADERS = {
    **documented_header("ETag", "It changes when another job answers."),
    **documented_header("Cache-Control", "`public` only if the request has a `token` in its URL."),
}


@at_both(
    router,
    "GET",
    "/rows",
    "get_publication_rows",
    response_model=EstimatesReply,
    responses={
        200: {"headers": _HEADERS},
        304: {"description": "The rows are those of `If-None-Match`.", "headers": _HEADERS},
        **documented(404, 409),
    },
)
async def get_rows(
    request: Request,
    context: ContextDep,
    caller: Querier,
    level: Annotated[str | None, Query(description="The geographies' level; `root` if left out.")] = None,
    geography: Annotated[list[str], Query(description="Ids or geoids at that level.")] = [],  # noqa: B006
    within: Annotated[list[str], Query(description="Or all of that level inside these.")] = [],  # noqa: B006
    by: Annotated[list[str], Query(description="Attributes to break the count down by.")] = [],  # noqa: B006
    variable: Annotated[list[str], Query(description="Census variables, such as P2_002N.")] = [],  # noqa: B006
    table: Annotated[str | None, Query(description="Every line of a census table, such as P2.")] = None,
    query: Annotated[
        list[str], Query(description="In place of all those: any query, as JSON. Its `name` may be left out.")
    ] = [],  # noqa: B006
    confidence: Annotated[float | None, Query(description="The job's, if left out.")] = None,
    token: Annotated[
        str | None, Query(description="A token, in place of the header. Any cache may then keep the reply.")
    ] = None,
    known: Annotated[
        str, Header(alias="If-None-Match", description="The `ETag` of a copy that you have.")
    ] = "",
) -> Response:
    """A row or a small table from kept replicates, in a reply that can be cached. Needs `query` or `read`."""
    fields = {"level": level, "geographies": geography, "within": within, "by": by}
    fields = {
        name: value
        for name, value in (fields | {"variables": variable, "table": table}).items()
        if value not in (None, [])
    }
    if query and fields:
        raise InputError.at(
            "query", "this says all of what to count, and where. Remove the other parameters."
        )

    def answer(source: Answering) -> Response:
        same = [
            source.record.id,
            __version__,
            caller.is_token,
            caller.geography_columns,
            fields,
            query,
            confidence,
        ]
        tag = f'"{hashlib.sha256(json.dumps(same).encode()).hexdigest()[:32]}"'
        if tag in (one.strip().removeprefix("W/") for one in known.split(",")):
            response = Response(status_code=304)
        else:
            given = [
                parse_json(text.encode(), f"queries[{i}]", context.settings.limits)
                for i, text in enumerate(query)
            ]
            queries = [_named(one, str(i)) for i, one in enumerate(given)] or [_named(fields, "rows")]
            asked = parse(QueriesRequest, {"queries": queries, "confidence": confidence})
            response = source.json(source.kept().query(asked))
        # A shared cache tells callers apart by the URL alone.
        keeping = "private, no-cache" if token is None else f"public, max-age={_FRESH_SECONDS}"
        response.headers.update({"ETag": tag, "Cache-Control": keeping, "Vary": "Origin"})
        return response

    return await answered(request, context, caller, answer)


def _named(query: Any, name: str) -> Any:
    return {"name": name, **query} if isinstance(query, dict) else query

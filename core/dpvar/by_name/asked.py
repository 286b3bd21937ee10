"""Which of the census's lines a request names."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from pydantic import BaseModel

from dpvar.census.variables import Line
from dpvar.errors import InputError
from dpvar.queries.variables import asked_lines, table_lines, variable_line
from dpvar.spec.base import parse
from dpvar.spec.query import Query


def lines_named(table: str | None, variables: Sequence[str] | None) -> list[Line]:
    """The total population, if neither is given."""
    asked = {"table": table} if table else {}
    query = parse(
        Query, {"name": "census", **asked, "variables": variables or (None if table else ["P1_001N"])}
    )
    return asked_lines(query, "")


def _fields_of(request: Any) -> Iterator[tuple[str, Any]]:
    """At any depth, but not within the user's own rows and lists."""
    if isinstance(request, BaseModel):
        request = {field: getattr(request, field) for field in request.model_fields_set}
    if isinstance(request, list | tuple):
        yield from chain.from_iterable(map(_fields_of, request))
    for key, value in request.items() if isinstance(request, Mapping) else ():
        yield key, value
        yield from () if key in ("rows", "areas", "geographies") else _fields_of(value)


def lines_in(request: Any) -> list[Line]:
    """All that a request names, anywhere in it. Wrong names are left for its own checks to refuse."""
    found = []
    for key, value in _fields_of(request):
        with suppress(InputError, TypeError, AttributeError):
            if key == "table":
                found += table_lines(value, "")
            elif key in ("variables", "variable"):
                found += [variable_line(name, "") for name in (value if key == "variables" else [value])]
    return found


def names_only_lines(request: Any) -> bool:
    """Whether it is one query or several, each of variables or a table."""
    queries = request if isinstance(request, list | tuple) else [request]
    fields = (dict(own) if isinstance(own, Mapping | Query) else {} for own in queries)
    return all(own.get("variables") or own.get("table") for own in fields)


def names_zip_areas(request: Any) -> bool:
    return any(key == "areas_from" and value == "zcta" for key, value in _fields_of(request))

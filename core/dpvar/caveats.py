"""Warnings that say which rows they concern."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Caveat:
    """A warning about the rows that meet all of its conditions. With none, it is about every row."""

    text: str
    flag: str | None = None
    """The name of a flag that the row has."""
    levels: tuple[str, ...] | None = None
    """The levels that the row may be at. `area` is one."""
    queries: tuple[str, ...] | None = None
    """The names of the queries that the row may be in."""

    def concerns(self, query: str, level: str, flags: Collection[str]) -> bool:
        """Whether it is about any of one query's rows, which between them have `flags`."""
        return (
            (self.flag is None or self.flag in flags)
            and (self.levels is None or level in self.levels)
            and (self.queries is None or query in self.queries)
        )


class Concerns:
    """Finds which caveats concern which queries, as their rows go by."""

    def __init__(self, caveats: Iterable[Caveat]) -> None:
        self._queries: dict[Caveat, dict[str, None]] = {caveat: {} for caveat in caveats}

    def see(self, query: str, level: str, flags: Collection[str] = ()) -> None:
        for caveat, queries in self._queries.items():
            if caveat.concerns(query, level, flags):
                queries[query] = None

    @property
    def warnings(self) -> tuple[str, ...]:
        """Those that concern any row so far, each once."""
        return tuple(dict.fromkeys(caveat.text for caveat, queries in self._queries.items() if queries))

    @property
    def by_query(self) -> dict[str, list[int]]:
        """For each query that has any: the positions in `warnings` of those that concern its rows."""
        positions, found = {text: i for i, text in enumerate(self.warnings)}, dict[str, set[int]]()
        for caveat, queries in self._queries.items():
            for query in queries:
                found.setdefault(query, set()).add(positions[caveat.text])
        return {query: sorted(own) for query, own in found.items()}

    @property
    def scopes(self) -> list[dict[str, Any]]:
        """As JSON for `concerning`: the caveats that are not about every row."""
        return [
            {"text": caveat.text, "flag": caveat.flag, "queries": list(queries)}
            for caveat, queries in self._queries.items()
            if caveat != Caveat(caveat.text)
        ]


def concerning(
    warnings: Iterable[str],
    summary: Mapping[str, Any],
    queries: Sequence[str] = (),
    flags: Collection[str] | None = None,
) -> list[str]:
    """A finished job's warnings, for the rows of some queries (or all) that have no flags but these (or any).

    A job that was stored with no scopes in its summary gives all of its warnings to every row.
    """
    scopes = summary.get("scopes", ())
    concerned = {
        scope["text"]
        for scope in scopes
        if any(not queries or name in queries for name in scope["queries"])
        and (flags is None or scope["flag"] is None or scope["flag"] in flags)
    }
    unconcerned = {scope["text"] for scope in scopes} - concerned
    return [text for text in warnings if text not in unconcerned]

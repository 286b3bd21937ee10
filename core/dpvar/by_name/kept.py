"""One state's census behind a job, which answers each query from the release that has its tables."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.analysis.job import KeptJob
from dpvar.analysis.pricing import Allowance
from dpvar.analysis.replies import rows_reply
from dpvar.by_name.asked import lines_in
from dpvar.by_name.census import Census, CensusReplicates, run_spec
from dpvar.by_name.geographies import SUMMARY_LEVELS, Listed, at_level, find, matching, within
from dpvar.by_name.state import Fetching, State, open_states, state_of
from dpvar.by_name.tables import home_of, is_redistricting, opened_as
from dpvar.census.geography import STATES
from dpvar.census.variables import NAMED_TABLES, lines_of
from dpvar.doubts import DoubtLog, RaisedDoubt
from dpvar.effort import checkpoint
from dpvar.errors import InputError, LimitError, Problem
from dpvar.estimates.rows import PRIVACY_SHARE
from dpvar.queries import directory
from dpvar.queries.compiled import CompiledQuery, check_rows
from dpvar.queries.variables import asked_lines, table_lines
from dpvar.spec.base import MAX_PROBLEMS
from dpvar.spec.by_name import CensusJobSpec, CensusRuns
from dpvar.spec.job import JobSpec
from dpvar.spec.kept import QueriesRequest
from dpvar.spec.query import Area, Query
from dpvar.spec.reporting import Reporting

_CELLS_IN_A_BLOCK = 6
"""About how many are not zero."""


def spec_of(runs: CensusRuns) -> JobSpec:
    return run_spec(runs.replicates, runs.seed, **{f: getattr(runs, f) for f in Reporting.model_fields})


def tables_of(spec: CensusJobSpec) -> list[str]:
    """Those that it lists, and then any others that its queries name."""
    listed = NAMED_TABLES if spec.release.tables == "all" else spec.release.tables
    asked = (asked_lines(query, f"queries[{i}]") for i, query in enumerate(spec.queries or ()))
    lines = [
        *(table_lines(name, "release.tables")[0] for name in listed),
        *chain(*asked),
        *lines_in(spec.queries),
    ]
    return list(dict.fromkeys(line.table for line in lines))


class _Run(KeptJob):
    """It also takes the levels that are not in the tree, such as `place`, as sums of their blocks."""

    def __init__(self, job: KeptJob, whole: "KeptCensus", **options: Any) -> None:
        super().__init__(job.source, **options)
        self._whole = whole
        self._shared: Allowance | None = None

    def spending(self, allowance: Allowance) -> Self:
        """For one of a request's queries, which all draw on one allowance."""
        view = copy(self)
        view._shared = allowance
        return view

    def allowance(self) -> Allowance:
        return self._shared or super().allowance()

    def compile(self, query: Query, place: str, reporting: Reporting, allowance: Allowance) -> CompiledQuery:
        if query.level is None and query.areas is None and query.areas_from is None:
            query = query.model_copy(update={"level": "state"})  # The root is the nation.
        if self._whole.is_by_name(query):
            listed = self._whole.listed(query, place)
            owners, blocks = listed.blocks()
            if not listed.add_up(owners, blocks).all():
                raise InputError.at(
                    place, "in the Bureau's file, its blocks do not add up to it. Ask for those."
                )
            members = Listed(listed.state, blocks).texts("GEOCODE")
            areas = [
                Area.model_construct(name=geoid, members=members.filter(owners == i).to_pylist())
                for i, geoid in enumerate(listed.texts("GEOCODE").to_pylist())
            ]
            query = query.model_copy(
                update={"areas": areas, "level": None, "geographies": None, "within": None}
            )
        return super().compile(query, place, reporting, allowance)


class KeptCensus:
    """Threads may share it."""

    def __init__(
        self,
        spec: CensusJobSpec,
        fetching: Fetching,
        max_work: int,
        max_rows: int,
        memory_bytes: int | None = None,
    ) -> None:
        [self._state] = open_states([state_of(spec.release.census_2020, "release.census_2020")], fetching)
        self._census = Census([self._state], spec_of(spec), fetching, memory_bytes)
        self.tables = self._census.tables
        self._max_work, self._max_rows = max_work, max_rows
        self._tables = tables_of(spec)
        self._homes = {home_of(line) for table in self._tables for line in lines_of(table)}
        self._homes |= {"quarters"} if "people" in self._homes else set()
        self._level = cache(self._open_level)

    @property
    def held_bytes(self) -> int:
        """By its open tables, and by the first, which it keeps though that is closed."""
        return self._first_bytes + self.tables.held_bytes

    @cached_property
    def _first_bytes(self) -> int:
        _ = self.first
        return self.tables.held_bytes

    @cached_property
    def first(self) -> KeptJob:
        return self._run(self._census.replicates(opened_as(self._tables[0])))

    def rerun_everywhere(self) -> None:
        self._census.rerun_everywhere(self._tables)

    def job_for(self, queries: Sequence[Query]) -> _Run:
        """For what needs the replicates of all its rows side by side."""
        self._check_kept(queries)
        return self._run(self._census.for_request(opened_as(self._tables[0]), list(queries)))

    def query(self, request: QueriesRequest) -> dict[str, Any]:
        """As `KeptJob.query`. A row's `geography` is its GEOID, as in the answer to a question by name."""
        replies, problems, allowance = [], list[Problem](), Allowance(self._max_work)
        for i, query in enumerate(request.queries):
            checkpoint()
            try:
                replies.append(self._answer(query, request, allowance))
                check_rows(sum(len(reply["estimates"]) for reply in replies), self._max_rows, "queries[0]")
            except InputError as error:
                problems += [_of_query(i, problem) for problem in error.problems]
                if isinstance(error, LimitError) or len(problems) >= MAX_PROBLEMS:
                    raise type(error)(*problems[:MAX_PROBLEMS]) from None
        if problems:
            raise InputError(*problems)
        table = pa.concat_tables([reply["estimates"] for reply in replies], promote_options="default")
        # The attributes' columns stand together, whichever query brought each.
        first = replies[0]["estimates"].column_names
        later = [name for name in table.column_names if name not in (*first, PRIVACY_SHARE.name)]
        at = first.index("value")
        table = table.select(
            [*first[:at], *later, *(name for name in table.column_names[at:] if name not in later)]
        )
        table = _with(table, "geography", pc.coalesce(table["geoid"], table["geography"]))
        return rows_reply(table, _merged(request.queries, replies), next=None)

    def geographies(
        self, level: str | None, outer: Sequence[str], search: str, page: slice
    ) -> tuple[list[directory.Geography], int]:
        """As `directory.list_geographies`, at any level that has a name."""
        if not self.is_by_name(Query.model_construct(name="", level=level)):
            return directory.list_geographies(self.first.release, level, outer, search, page)
        found = self._level(level or "")[0]
        if outer:
            found = within(found, self._outer(outer, ""))
        found, state = matching(found, search), self._state.code
        shown = found.where(page)
        return [
            directory.Geography(
                id=geoid, level=level or "", geoid=geoid, name=name, parent=state, parent_name=STATES[state]
            )
            for geoid, name in zip(shown.texts("GEOCODE").to_pylist(), shown.names.to_pylist(), strict=True)
        ], len(found.rows)

    def is_by_name(self, query: Query) -> bool:
        return query.level in SUMMARY_LEVELS and query.level not in self.first.release.tree.levels

    def listed(self, query: Query, place: str) -> Listed:
        """Its geographies, by GEOID or by name."""
        every, rows = self._level(query.level or "state")
        if query.geographies:
            found = [rows.get(name) or self._named(name, query.level, place) for name in query.geographies]
            every = Listed(every.state, np.array(list(dict.fromkeys(found))))
        elif query.within and not len((every := within(every, self._outer(query.within, place))).rows):
            raise InputError.at(f"{place}.within", f"these have no {query.level}. Choose another level.")
        if len(every.blocks()[1]) * self.first.kept.replicates * _CELLS_IN_A_BLOCK > self._max_work:
            message = "these have too many blocks to answer at once. Ask for fewer, or submit a job."
            raise LimitError.at(place, message)
        return every

    def _outer(self, names: Sequence[str], place: str) -> Listed:
        return Listed(self._state, np.array([self._named(name, None, place) for name in names]))

    def _named(self, name: str, level: str | None, place: str) -> int:
        try:
            return int(
                find([part.strip() for part in name.split(",")], [self._listing(level)], level)[0].rows[0]
            )
        except InputError as error:
            raise InputError.at(
                f"{place}.{'geographies' if level else 'within'}".lstrip("."), error.problems[0].message
            ) from None

    def _answer(self, query: Query, request: QueriesRequest, allowance: Allowance) -> dict[str, Any]:
        alone, lines = request.model_copy(update={"queries": [query]}), asked_lines(query, "queries[0]")
        self._check_kept([query])
        is_plain = lines and not (query.base_variable or query.areas or query.areas_from)
        if not (self.is_by_name(query) or (is_plain and len(set(map(home_of, lines))) > 1)):
            return self.job_for([query]).spending(allowance).query(alone)
        listed, log = self.listed(query, "queries[0]"), DoubtLog()
        if not is_plain:
            reply = self.job_for([query]).spending(allowance).query(alone)
            table = reply["estimates"]
            names_of_rows = listed.names.take(pc.index_in(table["geography"], listed.texts("GEOCODE")))
            table = _with(_with(table, "geoid", table["geography"]), "geography_name", names_of_rows)
            return reply | {"estimates": _with(table, "level", pa.repeat(query.level, len(table)))}
        check_rows(rows := len(listed.rows) * len(lines), self._max_rows, "queries[0]")
        allowance.pay_for_lines(rows, self.first.kept.replicates, "queries[0]")
        table = self._census.rows([listed], lines, log, request.over(self._census.spec))
        return rows_reply(_with(table, "query", pa.repeat(query.name, len(table))), log.raised)

    def _check_kept(self, queries: Sequence[Query]) -> None:
        for query in (query for query in queries if not set(map(home_of, lines_in(query))) <= self._homes):
            message = "this job keeps no replicates for that table. List it in the release's `tables`."
            raise InputError.at("table" if query.table else "variables", message)

    def _run(self, replicates: CensusReplicates) -> _Run:
        options = {"max_work": self._max_work, "max_rows": self._max_rows, "reporting": self._census.spec}
        return _Run(replicates.job, self, **options)

    def _listing(self, level: str | None) -> State:
        if level != "zcta":
            return self._state
        if all(map(is_redistricting, self._homes)):
            raise InputError.at(
                "level", "only the DHC lists ZIP areas. Add one of its tables to the release's `tables`."
            )
        return self._census.dhc[0].state

    def _open_level(self, level: str) -> tuple[Listed, dict[str, int]]:
        every = at_level(self._listing(level), level)
        return every, dict(zip(every.texts("GEOCODE").to_pylist(), every.rows.tolist(), strict=True))


def _with(table: pa.Table, name: str, column: pa.Array | pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, column)


def _of_query(number: int, problem: Problem) -> Problem:
    field = problem.place.removeprefix("queries[0]").removeprefix("queries").lstrip(".")
    return replace(problem, place=f"queries[{number}].{field}".rstrip("."))


def _merged(queries: Sequence[Query], replies: Sequence[dict[str, Any]]) -> list[RaisedDoubt]:
    found: dict[tuple[str, str], tuple[RaisedDoubt, list[str]]] = {}
    for query, reply in zip(queries, replies, strict=True):
        for doubt in reply["doubts"]:
            found.setdefault((doubt.code, doubt.text), (doubt, []))[1].append(query.name)
    return [doubt.model_copy(update={"queries": names}) for doubt, names in found.values()]

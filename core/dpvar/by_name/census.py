"""Whole states of the 2020 census as replicates, and their geographies' tables with margins."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.analysis import saved
from dpvar.analysis.job import KeptJob
from dpvar.analysis.local import Replicates, Request
from dpvar.by_name.counties import CensusHistograms, StateReplicates
from dpvar.by_name.geographies import Listed, level_name
from dpvar.by_name.state import Fetching, Report, State, open_states, states_of
from dpvar.census.products import PERSONS_PRESET, UNITS_PRESET
from dpvar.census.variables import Line, parse_variable
from dpvar.census.vocabulary import LEVELS
from dpvar.doubts import Doubt, DoubtLog
from dpvar.errors import InputError
from dpvar.estimates.pools import Pools
from dpvar.estimates.result import answer
from dpvar.jobs.local import Estimates
from dpvar.limits import DEFAULT_LIMITS
from dpvar.mechanisms import build_mechanism
from dpvar.mechanisms.census.frame import COUNTY
from dpvar.mechanisms.census.presets import expanded
from dpvar.mechanisms.interface import Diagnostics
from dpvar.queries.areas import Membership, area_places
from dpvar.queries.compiled import compile_query
from dpvar.queries.places import Places
from dpvar.queries.variables import asked_lines
from dpvar.read.paths import File
from dpvar.release.content import new_release
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.release.tree import Tree
from dpvar.replicates.source import KeptSource
from dpvar.spec.base import parse
from dpvar.spec.job import DEFAULT_REPLICATES, JobSpec
from dpvar.spec.query import Query
from dpvar.version import __version__

DEFAULT_SEED = 2020
TABLES = {"P1": "people", "P2": "people", "P3": "people", "P4": "people", "P5": "quarters", "H1": "homes"}
"""Which of a `State`'s releases has each."""


def run_spec(replicates: int, seed: int, **reporting: Any) -> JobSpec:
    return parse(JobSpec, {"release_id": "census", "replicates": replicates, "seed": seed, **reporting})


def lines_named(table: str | None, variables: Sequence[str] | None) -> list[Line]:
    """The total population, if neither is given."""
    asked = {"table": table} if table else {}
    query = parse(
        Query, {"name": "census", **asked, "variables": variables or (None if table else ["P1_001N"])}
    )
    for name in query.variables or [f"{table}_001N"]:
        if (parsed := parse_variable(name)) and parsed[0] not in TABLES:
            message = f"the census by name has the redistricting file's tables {', '.join(TABLES)}, and not"
            remedy = "For age, sex or tenure, download the table and run `dpvar estimate` on it."
            raise InputError.at("table" if table else "variables", f"{message} {parsed[0]}. {remedy}")
    return asked_lines(query, (PERSONS_PRESET, UNITS_PRESET), "")


def release_for(line: Line) -> str:
    return TABLES[line.name.split("_")[0]]


class _Source(KeptSource):
    @property
    def model_doubts(self) -> Sequence[Doubt]:
        """Its replicates are of the Bureau's whole table, whatever margin of it the release is."""
        return [doubt for doubt in self.mechanism.doubts if doubt.code == "test_data"]


class Census:
    """Some states, in the order of their codes."""

    def __init__(self, states: Sequence[State], spec: JobSpec, fetching: Fetching) -> None:
        self.states, self.spec, self._fetching = sorted(states, key=lambda state: state.code), spec, fetching
        self.replicates = cache(self._replicates)

    def _replicates(self, name: str) -> "CensusReplicates":
        """Of `people`, `quarters` or `homes`."""
        spec, releases = self.spec, [getattr(state, name) for state in self.states]
        assert spec.seed is not None
        assert spec.replicates is not None
        runs = [
            StateReplicates(
                state,
                state.homes if name == "homes" else state.people,
                spec.seed,
                spec.replicates,
                self._fetching,
            )
            for state in self.states
        ]
        release = _joined(releases) if releases[1:] else releases[0]
        mechanism = build_mechanism(release)
        kept, pools = (
            CensusHistograms(release, runs, spec.replicates),
            Pools(release, mechanism, apart=COUNTY),
        )
        job = KeptJob(
            _Source(kept, pools, release, mechanism),
            sys.maxsize,
            reporting=spec,
            max_rows=DEFAULT_LIMITS.max_result_rows,
        )
        return CensusReplicates(self, job, saved.Run(spec, __version__, asdict(Diagnostics())))

    def rows(self, listed: Sequence[Listed], lines: Sequence[Line], log: DoubtLog) -> pa.Table:
        """A row for each geography, and within it each line. `listed` has the same ones in each state."""
        tables, positions = [], []
        for name in dict.fromkeys(map(release_for, lines)):
            own = [i for i, line in enumerate(lines) if release_for(line) == name]
            job, query = (
                self.replicates(name).job,
                Query(name="census", variables=[lines[i].name for i in own]),
            )
            compiled = compile_query(query, job.release, job.mechanism, "")
            result = answer(
                job.source, [replace(compiled, places=self._places(listed, job.release))], self.spec, log
            )
            tables.append(pa.Table.from_batches(result.batches()))
            positions.append(np.add.outer(np.arange(len(listed[0].rows)) * len(lines), own).ravel())
        table = pa.concat_tables(tables).take(np.argsort(np.concatenate(positions)))
        for name, labels in _labels(listed).items():
            column = labels.take(np.repeat(np.arange(len(labels)), len(lines)))
            table = table.set_column(table.column_names.index(name), name, column)
        return table

    def _places(self, listed: Sequence[Listed], release: Release) -> Places:
        """They are all of one summary level."""
        tree, members = release.tree, []
        for some in listed:
            owners, blocks = some.blocks()
            for i in np.flatnonzero(~some.add_up(owners, blocks))[:1].tolist():
                message = (
                    "in the Bureau's file, its blocks do not add up to it, so its error cannot be worked out."
                )
                raise InputError.at(some.names[i].as_py(), f"{message} Ask for its tracts or blocks.")
            first = sum(state.header.blocks for state in self.states if state.code < some.state.code)
            members.append((owners, first + blocks))
        owners, blocks = map(np.concatenate, zip(*members, strict=True))
        if (level := level_name(listed[0].texts("SUMLEV")[0].as_py())) in LEVELS:
            depth, firsts = tree.levels.index(level), np.unique(owners, return_index=True)[1]
            return Places.of_nodes(release, depth, tree.ancestors(tree.leaf_depth, blocks[firsts], depth))
        depths = np.full(len(blocks), tree.leaf_depth)
        return area_places(
            release, listed[0].texts("GEOID"), Membership(owners, depths, blocks, np.ones(len(blocks)))
        )


def _labels(listed: Sequence[Listed]) -> dict[str, pa.StringArray]:
    some, level = listed[0], level_name(listed[0].texts("SUMLEV")[0].as_py())
    geoids, names = some.texts("GEOCODE"), some.names
    if listed[1:]:
        geoids = pc.utf8_slice_codeunits(geoids, 2)
        # A metro area's name lists its states, so all of it is here. A tribal area may have further parts.
        if level != "aian_area":
            names = pc.replace_substring_regex(names, r" ?\(part\)", "")
    return {
        "level": pa.repeat(level, len(names)),
        "geography": geoids,
        "geoid": geoids,
        "geography_name": names,
    }


def _joined(releases: Sequence[Release]) -> Release:
    first = releases[0]
    tree = Tree.from_leaves(pa.concat_tables([release.tree.leaf_codes() for release in releases]))
    columns = pa.concat_tables([release.geographies for release in releases], promote_options="default")
    columns = pa.table([column.fill_null("") for column in columns.columns], columns.column_names)
    leaves = Histograms.stack([release.counts[-1] for release in releases])
    fields = {"name": "The 2020 census", "test_data": any(release.spec.test_data for release in releases)}
    return expanded(
        new_release(
            first.spec.model_copy(update=fields), first.mechanism, first.schema, tree, leaves, columns
        )
    )


class CensusReplicates(Replicates):
    def __init__(self, census: Census, job: KeptJob, run: saved.Run) -> None:
        super().__init__(job, run, DEFAULT_LIMITS)
        self._census, self.job = census, job

    def query(self, queries: Request | Sequence[Request] | None = None, **options: Any) -> Estimates:
        """Queries that name only P5, or only H1, are answered whichever table this was opened for."""
        given = [queries] if isinstance(queries, Mapping) else queries or ()
        named = {_release_named(query) for query in given}
        other = self._census.replicates(name) if len(named) == 1 and (name := named.pop()) else self
        return Replicates.query(other, queries, **options)

    def save(self, folder: File) -> None:
        message = "the census's replicates are kept in the cache, and the same seed always gives them again."
        raise InputError.at(str(folder), f"{message} Call `census_2020` whenever you need them.")

    def estimates(self, table: pa.Table, log: DoubtLog) -> Estimates:
        return self._estimates({"estimates": table, "doubts": log.raised}, self._record())


def _release_named(query: Any) -> str | None:
    names = [query.get("table"), *(query.get("variables") or ())] if isinstance(query, Mapping) else []
    found = {TABLES.get(name.upper().split("_")[0]) for name in names if isinstance(name, str)}
    return found.pop() if len(found) == 1 else None


def census_2020(
    state: str | Sequence[str],
    table: str = "P1",
    *,
    replicates: int = DEFAULT_REPLICATES,
    seed: int = DEFAULT_SEED,
    workers: int = 1,
    progress: Report | None = None,
    test_data: bool = False,
    **reporting: Any,
) -> Replicates:
    """Every block of one state or several. Each is downloaded once, and a county is rerun when asked about.

    P1 to P4 come together, by `voting_age`, `hispanic` and `race`. `table` P5 gives `hhgq` in their place,
    and H1 `occupancy`. `progress(what, done, total)` is called during the long steps.
    """
    spec, [line, *_] = run_spec(replicates, seed, **reporting), lines_named(table, None)
    if not (codes := states_of(state)):
        raise InputError.at("state", 'name a state, such as "IL".')
    fetching = Fetching(test_data=test_data, workers=workers, report=progress or Fetching.report)
    return Census(open_states(codes, fetching), spec, fetching).replicates(release_for(line))

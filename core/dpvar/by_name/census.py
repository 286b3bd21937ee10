"""Whole states of the 2020 census as replicates, and their geographies' tables with margins."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from dpvar.analysis import saved
from dpvar.analysis.job import KeptJob
from dpvar.analysis.local import Replicates, Request
from dpvar.analysis.statistic import OwnStatistic
from dpvar.arrays import Bools, Floats, Ints
from dpvar.by_name.asked import lines_in, lines_named, names_only_lines, names_zip_areas
from dpvar.by_name.counties import StateErrors
from dpvar.by_name.dhc import StateDhc
from dpvar.by_name.geographies import Listed, level_name, rows_of
from dpvar.by_name.histograms import CensusHistograms, Coarse
from dpvar.by_name.inputs import DETAILED
from dpvar.by_name.room import OpenTables, table_bytes
from dpvar.by_name.state import Fetching, Report, State, open_states, states_of
from dpvar.by_name.tables import base_of, home_of, is_redistricting, opened_as, stages_for, widened
from dpvar.census.products import finest_level
from dpvar.census.variables import Line, line_named, lines_of
from dpvar.census.vocabulary import LEVELS
from dpvar.doubts import Doubt, DoubtLog
from dpvar.effort import available_memory
from dpvar.errors import InputError
from dpvar.estimates.pools import Pools
from dpvar.estimates.result import answer
from dpvar.jobs.local import Estimates
from dpvar.limits import DEFAULT_LIMITS
from dpvar.mechanisms.census.completion import Completed
from dpvar.mechanisms.census.frame import COUNTY
from dpvar.mechanisms.census.mechanism import CensusRun
from dpvar.mechanisms.census.pieces import Pieces
from dpvar.mechanisms.census.presets import expanded
from dpvar.mechanisms.census.production import Production, Stage
from dpvar.mechanisms.census.shares import Entries
from dpvar.mechanisms.interface import Diagnostics
from dpvar.queries.areas import Membership, area_places
from dpvar.queries.compiled import CompiledQuery, compile_query
from dpvar.queries.places import Places
from dpvar.queries.variables import line_weights
from dpvar.read.paths import File
from dpvar.release.content import new_release
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.release.tree import Tree
from dpvar.replicates.source import KeptSource
from dpvar.spec.base import parse
from dpvar.spec.job import DEFAULT_REPLICATES, JobSpec
from dpvar.spec.query import Query
from dpvar.spec.reporting import Reporting
from dpvar.version import __version__

DEFAULT_SEED = 2020


def run_spec(replicates: int, seed: int, **reporting: Any) -> JobSpec:
    return parse(JobSpec, {"release_id": "census", "replicates": replicates, "seed": seed, **reporting})


class _Source(KeptSource):
    kept: CensusHistograms

    def prepare(self, queries: Sequence[CompiledQuery]) -> None:
        self.kept.prepare_for(query.tabulation for query in queries)

    @property
    def model_doubts(self) -> Sequence[Doubt]:
        """Its replicates are of the Bureau's whole table, whatever margin of it the release is."""
        return [doubt for doubt in self.mechanism.doubts if doubt.code == "test_data"]


class Census:
    """Some states, in the order of their codes."""

    def __init__(
        self, states: Sequence[State], spec: JobSpec, fetching: Fetching, memory_bytes: int | None = None
    ) -> None:
        self.states, self.spec, self._fetching = sorted(states, key=lambda state: state.code), spec, fetching
        self.dhc = [StateDhc(state, fetching) for state in self.states]
        assert spec.seed is not None
        assert spec.replicates is not None
        self._count = spec.replicates
        self.tables = OpenTables["CensusReplicates"](memory_bytes or available_memory())
        self.runs = {
            counts: [
                StateErrors(state, counts, spec.seed, spec.replicates, fetching, dhc)
                for state, dhc in zip(self.states, self.dhc, strict=True)
            ]
            for counts in DETAILED
        }

    def replicates(self, name: str, lines: Sequence[Line] = (), zips: bool = False) -> "CensusReplicates":
        """Of the release that `opened_as` names, with these lines too, and perhaps each block's ZIP area."""
        return self._opened(name, True, tuple(sorted({line.name for line in lines})), None, zips)

    def home(self, name: str, level: str | None = None) -> "CensusReplicates":
        """Of the release that `home_of` names. A table that blocks lack is for one summary level."""
        lines = () if is_redistricting(name) else tuple(line.name for line in lines_of(name))
        return self._opened(name, False, lines, level if lines and finest_level(name) != "block" else None)

    def _opened(
        self, name: str, is_crossed: bool, variables: tuple[str, ...], level: str | None, zips: bool = False
    ) -> "CensusReplicates":
        return self.tables.get(
            key := (name, is_crossed, variables, level, zips),
            lambda: table_bytes(self.states, name, list(map(line_named, variables))),
            partial(self._open, *key),
        )

    def _open(
        self, name: str, is_crossed: bool, variables: tuple[str, ...], level: str | None, zips: bool
    ) -> "CensusReplicates":
        releases, coarse = [], dict[str, list[tuple[Ints, Bools]]]()
        for state, dhc in zip(self.states, self.dhc, strict=True):
            release, owners = widened(state, dhc, name, is_crossed, list(map(line_named, variables)), level)
            if zips:
                release = replace(release, geographies=release.geographies.append_column("zcta", dhc.zips))
            releases.append(release)
            for finest, own in owners.items():
                coarse.setdefault(finest, []).append(own)
        release = _joined(releases) if releases[1:] else releases[0]
        mechanism = CensusRun(release, "auto")
        for rerun in mechanism.reruns:
            rerun.tables = partial(self._inputs, rerun.production)
        limits = [Coarse.of(finest, own) for finest, own in coarse.items()]
        kept, pools = (
            CensusHistograms(release, self.runs, self._count, limits),
            Pools(release, mechanism, apart=COUNTY),
        )
        source, most = _Source(kept, pools, release, mechanism), DEFAULT_LIMITS.max_result_rows
        job = KeptJob(source, sys.maxsize, reporting=self.spec, max_rows=most)
        return CensusReplicates(self, name, job, saved.Run(self.spec, __version__, asdict(Diagnostics())))

    def _inputs(self, production: Production, stage: Stage) -> list[Completed]:
        """What the states' replicates were made from, in enough detail for a stage of this production."""
        tables, first, number = [], 0, production.stages.index(stage)
        for code, run in enumerate(self.runs[production.counts]):
            table, source = (
                run.input(False).table,
                (DETAILED[production.counts]().stages[number].of_cell if number else None),
            )
            entries = Entries.of(run.input(True).counts) if number else table.entries
            cells = np.zeros(stage.schema.size, np.int64)
            cells[stage.of_cell] = np.arange(len(stage.of_cell))
            own = cells[entries.cells if source is None else source[entries.cells]]
            pieces = replace(table.pieces, leaf=table.pieces.leaf + first, state=table.pieces.state + code)
            tables.append(Completed(pieces, Entries(entries.rows + first, own, entries.values), table.housed))
            first += len(pieces)
        pieces, housed = Pieces.joined([own.pieces for own in tables]), [own.housed for own in tables]
        return [Completed(pieces, Entries.joined([own.entries for own in tables]), np.concatenate(housed))]

    def rerun_everywhere(self, tables: Sequence[str]) -> None:
        """Reads and reruns all that any question about these tables could need."""
        for counts, runs in self.runs.items():
            lines = [own for name in tables if (own := lines_of(name))[0].of_homes == (counts != "people")]
            of_dhc = [own for own in lines if not all(is_redistricting(home_of(line)) for line in own)]
            last = max((stages_for(DETAILED[counts](), own) - 1 for own in of_dhc), default=0)
            for run, dhc in zip(runs, self.dhc, strict=True) if lines else ():
                for own in of_dhc:
                    dhc.values(np.zeros(1, np.int64), own[:1])
                for stage in sorted({0, last}):
                    run.input(stage > 0)
                    run.prepare_all(stage)

    def published(self, listed: Listed, lines: Sequence[Line]) -> Floats:
        """Of shape (geographies, lines), with NaN where the Bureau published none."""
        found, (owners, blocks) = np.zeros((len(listed.rows), len(lines))), listed.blocks()
        members = sparse.csr_array(
            (np.ones(len(blocks)), (owners, blocks)), (len(found), listed.state.header.blocks)
        )
        dhc = self.dhc[[state.code for state in self.states].index(listed.state.code)]
        for name, own in _by_home(lines).items():
            some = [lines[i] for i in own]
            if is_redistricting(name):
                release = base_of(listed.state, name)
                found[:, own] = (
                    members
                    @ release.counts[-1].matrix(release.schema.size)
                    @ line_weights(some, release, "").T
                ).toarray()
                continue
            values, has_row = dhc.values(
                rows_of(dhc.state, listed.texts("SUMLEV"), listed.texts("GEOCODE")), some
            )
            found[:, own] = np.where(has_row[:, None], values.toarray(), np.nan)
            if finest_level(name) == "block":  # Precincts have no rows of their own.
                added = (members @ dhc.at_finest_level(some)[1]).toarray()
                found[:, own] = np.where(has_row[:, None] & (found[:, own] != added), np.nan, added)
        return found

    def rows(
        self,
        listed: Sequence[Listed],
        lines: Sequence[Line],
        log: DoubtLog,
        reporting: Reporting | None = None,
    ) -> pa.Table:
        """A row for each geography, and within it each line. `listed` has the same ones in each state."""
        tables, positions, level = [], [], listed[0].texts("SUMLEV")[0].as_py()
        for name, own in _by_home(lines).items():  # Before anything is rerun.
            for some in () if is_redistricting(name) else listed:
                lacking = np.isnan(self.published(some, [lines[i] for i in own])).any(axis=1)
                for place in some.where(np.flatnonzero(lacking)).names[:1].to_pylist():
                    message = f"the Bureau's file has no usable table {name} for it. It has that for each"
                    raise InputError.at(place, f"{message} {finest_level(name)}. Ask for those.")
        for name, own in _by_home(lines).items():
            job = self.home(name, level).job
            query = Query(name="census", variables=[lines[i].name for i in own])
            compiled = compile_query(query, job.release, job.mechanism, "")
            result = answer(
                job.source,
                [replace(compiled, places=self._places(listed, job.release))],
                reporting or self.spec,
                log,
            )
            tables.append(pa.Table.from_batches(result.batches()))
            positions.append(np.add.outer(np.arange(len(listed[0].rows)) * len(lines), own).ravel())
        table = pa.concat_tables(tables).take(np.argsort(np.concatenate(positions)))
        for name, labels in _labels(listed).items():
            column = labels.take(np.repeat(np.arange(len(labels)), len(lines)))
            table = table.set_column(table.column_names.index(name), name, column)
        return table

    def for_request(self, name: str, request: Any) -> "CensusReplicates":
        """The release that answers a request, where `name` is for whatever in it names no variable."""
        lines = lines_in(request)
        homes = set(map(home_of, lines))
        zips = names_zip_areas(request)
        if len(homes) == 1 and names_only_lines(request) and not zips:
            return self.home(homes.pop())
        return self.replicates(name, lines, zips)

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


def _by_home(lines: Sequence[Line]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for i, line in enumerate(lines):
        found.setdefault(home_of(line), []).append(i)
    return found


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
    """Each question gets a release that has all the variables it names. They share their replicates."""

    def __init__(self, census: Census, name: str, job: KeptJob, run: saved.Run) -> None:
        super().__init__(job, run, DEFAULT_LIMITS)
        self._for, self.job = partial(census.for_request, name), job

    def query(self, queries: Request | Sequence[Request] | None = None, **options: Any) -> Estimates:
        return Replicates.query(self._for(queries), queries, **options)

    def compare(self, comparisons: Request | Sequence[Request], **options: Any) -> Any:
        return Replicates.compare(self._for(comparisons), comparisons, **options)

    def covariance(self, queries: Request | Sequence[Request], **options: Any) -> dict[str, Any]:
        return Replicates.covariance(self._for(queries), queries, **options)

    def values(self, queries: Request | Sequence[Request]) -> Floats:
        return Replicates.values(self._for(queries), queries)

    def statistic(
        self, function: OwnStatistic, columns: Mapping[str, Request] | None = None, **options: Any
    ) -> Estimates:
        return Replicates.statistic(self._for([columns, options]), function, columns, **options)

    def save(self, folder: File) -> None:
        message = "the census's replicates are kept in the cache, and the same seed always gives them again."
        raise InputError.at(str(folder), f"{message} Call `census_2020` whenever you need them.")

    def estimates(self, table: pa.Table, log: DoubtLog) -> Estimates:
        return self._estimates({"estimates": table, "doubts": log.raised}, self._record())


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
    H1 `occupancy`, and one of the DHC's its own attributes, with race and origin if it has iterations. Any
    table's `variables` can be asked for, whichever was opened. `progress(what, done, total)` is called during
    the long steps.
    """
    spec, [line, *_] = run_spec(replicates, seed, **reporting), lines_named(table, None)
    if not (codes := states_of(state)):
        raise InputError.at("state", 'name a state, such as "IL".')
    fetching = Fetching(test_data=test_data, workers=workers, report=progress or Fetching.report)
    return Census(open_states(codes, fetching), spec, fetching).replicates(opened_as(line.table))

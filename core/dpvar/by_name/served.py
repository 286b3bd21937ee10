"""A server's jobs on the census by name: what is refused at once, and what a worker then does."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel, ConfigDict

from dpvar.by_name.annotated import FORMATS, read_sheet, write_annotated
from dpvar.by_name.annotation import annotate_sheet
from dpvar.by_name.asked import lines_in, lines_named
from dpvar.by_name.geographies import SUMMARY_LEVELS, split_name, summary_level
from dpvar.by_name.kept import KeptCensus, spec_of, tables_of
from dpvar.by_name.questions import ask, states_asked
from dpvar.by_name.snapshot import SNAPSHOT_FOLDER, WorkersCache
from dpvar.by_name.state import Fetching, state_of, states_of
from dpvar.by_name.tables import home_of, is_redistricting
from dpvar.census.states import POPULATIONS
from dpvar.census.variables import NAMED_TABLES, Line, lines_of, title_of
from dpvar.doubts import RaisedDoubt
from dpvar.errors import InputError
from dpvar.estimates.rows import FOOTNOTE, footnote_for
from dpvar.jobs import results
from dpvar.jobs.computation import ESTIMATES_FILE, Cost, Finished
from dpvar.limits import Limits
from dpvar.queries.places import AREA
from dpvar.read.formats.source import Source
from dpvar.spec.base import parse
from dpvar.spec.by_name import AnnotationSpec, CensusJobSpec, CensusQuestion
from dpvar.spec.kept import QueriesRequest
from dpvar.spec.query import Query
from dpvar.stored import stored_file
from dpvar.summary import ReleaseSummary, summarize

SUMMARY_FILE, ANNOTATION_FILE, ANNOTATED_FILE, UPLOAD_FILE = (
    "release.json",
    "annotation.json",
    "annotated",
    "file",
)
_MOST_DIFFERING = 1000
_PRICES = {
    (False, False): (0, 4e-7, 0.4),
    (True, False): (0, 4e-7, 0.4),
    (False, True): (10, 3e-6, 15),
    (True, True): (35, 3e-6, 15),
}
"""By whether a run is of homes, and whether it is the DHC's: one replicate's seconds for a state, and its
seconds and bytes for each person. They are right to an order of magnitude."""


class _Reply(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class CensusLine(_Reply):
    """One line of a table."""

    name: str
    """As the Census API has it, such as P2_002N."""
    label: str
    """Whom it counts."""
    is_detail: bool
    """Whether a short form of the table leaves it out."""


class CensusTable(_Reply):
    """A table that can be had by name."""

    name: str
    """Such as P2."""
    title: str
    """Its subject, in plain words."""
    universe: str
    """Whom it counts."""
    lines: list[CensusLine]
    """In the Bureau's order."""


class AnnotatedColumn(_Reply):
    """What a column, or a variable of a long table, was found to be."""

    name: str
    """Its name in your file."""
    variable: str
    """The Bureau's name for it."""
    label: str
    """Whom it counts."""


class Annotation(_Reply):
    """What was found in a table of 2020 counts."""

    checked: int
    """How many values equal the Bureau's. These have margins."""
    columns: list[AnnotatedColumn]
    """Those that have margins."""
    differing: list[str]
    """The first 1,000 values that are not the Bureau's, each with its place. They have no margins."""
    differing_count: int
    """How many differ in all."""
    warnings: list[str]
    """What to know before printing the margins."""
    footnote: str
    """What to print beneath them."""
    file_name: str
    """A name for the file with its margins."""


@cache
def catalog() -> list[CensusTable]:
    def described(name: str) -> CensusTable:
        lines = [CensusLine.model_validate(line, from_attributes=True) for line in lines_named(name, None)]
        return CensusTable(name=name, title=title_of(name), universe=NAMED_TABLES[name].universe, lines=lines)

    return [described(name) for name in NAMED_TABLES]


def parsed(stored: Mapping[str, Any]) -> CensusJobSpec | CensusQuestion:
    return parse(CensusJobSpec, stored) if "release" in stored else parse(CensusQuestion, stored)


def queries_of(spec: CensusJobSpec | CensusQuestion) -> list[Query]:
    if isinstance(spec, CensusJobSpec):
        return spec.queries or [Query(name="county_total", level="county")]
    return [Query(name="census", variables=[line.name for line in lines_named(spec.table, spec.variables)])]


def check(spec: CensusJobSpec | CensusQuestion | AnnotationSpec) -> Cost:
    """Refuses what can be refused with no download.

    The cost is with an empty cache. It leaves out what only the files can tell: the counties of a named
    place, and the states of an annotation.
    """
    if isinstance(spec, CensusJobSpec):
        code, tables = state_of(spec.release.census_2020, "release.census_2020"), tables_of(spec)
        if spec.keep_replicates:
            lines = [line for table in tables for line in lines_of(table)]
            return _cost([code], lines, spec.replicates, is_everywhere=True, is_kept=True)
        queries = queries_of(spec)
        lines = lines_in(queries) or list(lines_of(tables[0]))
        is_everywhere = any(
            query.areas_from or (_is_below_counties(query.level) and not (query.geographies or query.within))
            for query in queries
        )
        return _cost([code], lines, spec.replicates, is_everywhere=is_everywhere)
    codes = states_of(spec.states)
    level = spec.level and summary_level(spec.level)
    if isinstance(spec, AnnotationSpec):
        return Cost(0, 0, 0, 0)
    lines = lines_named(spec.table, spec.variables)
    states_asked(spec.name, spec.states, spec.level, spec.within)
    if place := spec.name or spec.within:
        return _cost(split_name(place, codes)[1], lines, spec.replicates, is_everywhere=False)
    return _cost(codes, lines, spec.replicates, is_everywhere=_is_below_counties(level))


def _is_below_counties(level: str | None) -> bool:
    return SUMMARY_LEVELS.get(level or "state", level) not in (
        "root",
        *map(summary_level, ("state", "county")),
    )


def _cost(
    codes: Sequence[str],
    lines: Sequence[Line],
    replicates: int,
    *,
    is_everywhere: bool,
    is_kept: bool = False,
) -> Cost:
    # A table that is not the redistricting file's is the DHC's, whose run comes after that one.
    runs = {
        (line.of_homes, of_dhc) for line in lines for of_dhc in (False, not is_redistricting(home_of(line)))
    }
    people = sum(POPULATIONS[code] for code in codes) * is_everywhere
    a_state, a_person, stored = np.sum([_PRICES[run] for run in runs], axis=0) * replicates
    return Cost(float(a_state * len(codes) + a_person * people), 0, int(stored * people * is_kept), 0)


def answer(
    spec: CensusJobSpec | CensusQuestion, fetching: Fetching, folder: Path, limits: Limits
) -> Finished:
    """Leaves the rows in `folder`, and a snapshot if the job keeps its replicates."""
    if isinstance(spec, CensusQuestion):
        where = {"states": spec.states, "level": spec.level, "within": spec.within}
        lines, most = lines_named(spec.table, spec.variables), limits.max_result_rows
        found = ask(spec.name, lines, spec_of(spec), fetching, most_rows=most, **where)  # type: ignore[arg-type]
        assert found._record
        return _stored(folder, found.table, found.doubts, spec.replicates, found._record.release)
    if spec.keep_replicates:
        own = WorkersCache(fetching.cache.folder, fetching.cache.most_bytes, folder / SNAPSHOT_FOLDER)
        fetching = replace(fetching, cache=own)
    census = KeptCensus(spec, fetching, sys.maxsize, limits.max_result_rows)
    if spec.keep_replicates:
        census.rerun_everywhere()
    reply = census.query(QueriesRequest(queries=queries_of(spec)))
    return _stored(
        folder, reply["estimates"], reply["doubts"], spec.replicates, summarize(census.first.release)
    )


def _stored(
    folder: Path, rows: pa.Table, doubts: Sequence[RaisedDoubt], replicates: int, release: ReleaseSummary
) -> Finished:
    """With no stored release to look a name up in, rows are filtered by their own names, as areas are."""
    footnote = footnote_for(doubts)
    counted = pc.value_counts(rows["query"]).to_pylist()
    queries = [{"name": one["values"], "level": AREA, "rows": one["counts"]} for one in counted]
    about = json.dumps({"format_version": results.FORMAT_VERSION, "queries": queries})
    rows = rows.replace_schema_metadata({"dpvar": about, "footnote": footnote})
    pq.write_table(rows, folder / ESTIMATES_FILE, 2**15, compression="zstd")
    (folder / SUMMARY_FILE).write_text(release.model_dump_json(), encoding="utf-8")
    return results.with_doubts({"rows": len(rows), "replicates": replicates, "footnote": footnote}, doubts)


def summary_in(folder: Path) -> ReleaseSummary:
    return ReleaseSummary.model_validate_json(stored_file(folder / SUMMARY_FILE).read().tobytes())


def annotate(stored: Mapping[str, Any], upload: Path, fetching: Fetching, folder: Path) -> Finished:
    """`stored` is an `AnnotationSpec` with the upload's `file_name`."""
    name, spec = (
        stored["file_name"],
        parse(AnnotationSpec, {k: stored[k] for k in stored if k != "file_name"}),
    )
    stored_file(upload / UPLOAD_FILE).verify()
    source = Source(name, upload / UPLOAD_FILE, name)
    sheet = read_sheet(source, spec.sheet)
    found = annotate_sheet(sheet, spec_of(spec), fetching, states_of(spec.states), spec.level, spec.tables)
    kind = spec.format or (sheet.format if sheet.format in FORMATS else "csv")
    write_annotated(draft := folder / f"{ANNOTATED_FILE}.{kind}", source, sheet, found, spec.sheet)
    draft.rename(folder / ANNOTATED_FILE)
    columns = [
        AnnotatedColumn(name=own, variable=line.name, label=line.label) for own, line in found.lines.items()
    ]
    reply = Annotation(
        checked=found.checked,
        columns=columns,
        differing=found.differing[:_MOST_DIFFERING],
        differing_count=len(found.differing),
        warnings=[in_fields(text) for text in found.warnings],
        footnote=FOOTNOTE,
        file_name=f"{Path(name).stem}-margins.{kind}",
    )
    (folder / ANNOTATION_FILE).write_text(reply.model_dump_json(), encoding="utf-8")
    differ = f"{reply.differing_count:,} value(s) are not the Bureau's, and have no margin."
    summary = {"rows": sheet.rows, "replicates": spec.replicates, "footnote": FOOTNOTE}
    return Finished(summary, (*reply.warnings, *[differ] * bool(found.differing)))


def in_fields(text: str) -> str:
    """A message that names the command's options, with a request's fields in their place."""
    return text.replace("`--", "`").replace("`dpvar census`", "the census by name")


def refusal_in_fields(error: InputError) -> InputError:
    return type(error)(*(replace(one, message=in_fields(one.message)) for one in error.problems))

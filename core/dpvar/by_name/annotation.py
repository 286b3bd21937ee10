"""Margins for a table of the user's own, each of whose values is first checked against the Bureau's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Bools, Floats, Ints
from dpvar.by_name.census import Census
from dpvar.by_name.dhc import listing as with_level
from dpvar.by_name.geographies import SUMMARY_LEVELS, Listed, rows_of, summary_level
from dpvar.by_name.state import Fetching, State, announce, open_state
from dpvar.census.geography import AREA_KINDS, STATES
from dpvar.census.products import DHC, PL, TABLES
from dpvar.census.variables import NAMED_TABLES, Line, lines_of
from dpvar.doubts import DoubtLog, warnings_of
from dpvar.errors import InputError, Problem
from dpvar.queries.variables import table_lines
from dpvar.read.census import geoid, long
from dpvar.read.census.codes import row_geoids
from dpvar.read.census.columns import variables
from dpvar.read.census.kinds import KINDS
from dpvar.read.tables import Findings, Sheet, as_mask, listing, matches, quoted
from dpvar.read.tables.numbers import read_numbers
from dpvar.spec.job import JobSpec

ENDINGS = ("moe", "lower", "upper")
_BY_NAME = "Ask `dpvar census` for an area that crosses a state line."
_NATIONAL = {"320": "310", "323": "314", "340": "330"}
_SAMPLE = 2_000
_LEAST_EVIDENCE = np.log(10_000)
"""A value v matches some line by chance about 15 times in v, so the matches' product must be far more."""


@dataclass(eq=False)
class _Series:
    """A column of a wide table, or the rows of one variable in a long one."""

    name: str
    column: str
    rows: Ints
    values: Floats
    stated: int | None
    """Which line its name says that it is."""
    line: int | None = None


@dataclass(eq=False)
class Annotation:
    margins: dict[str, Floats] = field(default_factory=dict)
    """By column: its `ENDINGS`, of shape (3, rows), with NaN where there are none."""
    lines: dict[str, Line] = field(default_factory=dict)
    """What each column, or each variable of a long table, was found to be."""
    checked: int = 0
    """How many values equal the Bureau's."""
    differing: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def annotate_sheet(
    sheet: Sheet,
    spec: JobSpec,
    fetching: Fetching,
    states: Sequence[str] = (),
    level: str | None = None,
    tables: Sequence[str] = (),
) -> Annotation:
    """`states` are where to look for areas whose GEOID does not start with their state's code.

    Columns are looked for in the redistricting file, in any DHC table that one is named for, and in `tables`.
    """
    return _Annotator(sheet, spec, fetching, states, level, tables).annotation()


class _Annotator:
    def __init__(
        self,
        sheet: Sheet,
        spec: JobSpec,
        fetching: Fetching,
        states: Sequence[str],
        level: str | None,
        tables: Sequence[str],
    ) -> None:
        self._sheet, self._spec, self._fetching = sheet, spec, fetching
        self._tables = [name for product, name in TABLES if product is PL]
        self._tables += [table_lines(name, "table")[0].table for name in tables]
        self._census = lru_cache(1)(self._open)
        if not sheet.rows:
            raise InputError.at(sheet.name, "the table has a header but no rows. Export it again.")
        if repeated := [name for name, times in Counter(sheet.names).items() if times > 1]:
            message = f"several columns are named {listing(repeated)}. Give each its own name."
            raise InputError.at(sheet.name, message)
        self._place, self._levels, self._codes = _geoids(sheet, level)
        self._series = list(self._candidates())
        self._is_national = is_national = matches(self._levels, "^(250|310|314|330|860)$")
        own = pc.utf8_slice_codeunits(self._codes, 0, 2)
        self._rows_in = {
            code: as_mask(pc.equal(own, code)) & ~is_national for code in pc.unique(own).to_pylist()
        }
        self._rows_in = {
            code: rows
            for code in STATES
            if (rows := self._rows_in.get(code, False) | (is_national & (code in states))).any()
        }
        if not self._rows_in:
            message = (
                "no row is of a geography within one state. For tribal or metro areas, name their `--state`."
            )
            raise InputError.at(sheet.name, message)

    def _candidates(self) -> Iterator[_Series]:
        sheet = self._sheet
        is_long = long.is_long(sheet)
        subject = sheet[long.subject_column(sheet) or ""] if is_long else None
        columns = (
            [long.value_column(sheet) or ""] if is_long else [n for n in sheet.names if n != self._place]
        )
        names = subject.values.to_pylist() if subject else columns
        known = {
            name: own
            for name, own in variables(names).items()
            if own.table in NAMED_TABLES and not own.is_earlier
            if own.product in (None, PL) or (own.product is DHC and (PL, own.table) not in TABLES)
        }
        self._tables = list(dict.fromkeys([*self._tables, *(own.table for own in known.values())]))
        self._lines = [line for table in self._tables for line in lines_of(table)]
        numbers = {line.name: i for i, line in enumerate(self._lines)}
        stated = {name: numbers.get(f"{own.table}_{own.line:03}N") for name, own in known.items()}
        for column in columns:
            if not matches(sheet[column].values, r"^\d").any():
                continue
            values = read_numbers(sheet, column, Findings(), whole=True)
            for number, name in enumerate(names if subject else [column]):
                rows = np.flatnonzero(~np.isnan(values) & (subject.index == number if subject else True))
                yield _Series(name, column, rows, values[rows], stated.get(name))

    def annotation(self) -> Annotation:
        announce(list(self._rows_in), self._fetching)
        self._identify()
        found, series = Annotation(), [one for one in self._series if one.line is not None]
        equal, known = self._compare(series, found)
        found.lines = {one.name: self._lines[one.line or 0] for one in series}
        found.margins = {one.column: np.full((len(ENDINGS), self._sheet.rows), np.nan) for one in series}
        for name in (f"{column}_{ending}" for column in found.margins for ending in ENDINGS):
            if name in self._sheet.names:
                raise InputError.at(self._sheet.name, f"it has a column {quoted(name)} already. Remove that.")
        log = DoubtLog()
        for code in self._rows_in:
            self._add_margins(code, series, equal, found, log)
        if len(unknown := np.flatnonzero(~known)):
            texts = listing(list(dict.fromkeys(self._sheet[self._place][row] for row in unknown[:100])))
            found.warnings.append(
                f"{len(unknown):,} rows are of no 2020 geography within one state: {texts}. "
                f"{_BY_NAME * bool(self._is_national[unknown].any())}".strip()
            )
        if others := [one.name for one in self._series if one.line is None and one.values.any()]:
            found.warnings.append(
                f"These have no margins, since they were not found to be a line of {listing(self._tables)}: "
                f"{listing(others)}. If one is, give it the Bureau's name for that line, such as P12_002N."
            )
        found.warnings += warnings_of(log.raised)
        return found

    def _open(self, code: str) -> tuple[Census, State]:
        """With the state's header that lists the table's geographies."""
        state, has_zips = open_state(code, self._fetching), matches(self._levels, "^(860|871)$").any()
        return Census([state], self._spec, self._fetching), with_level(
            state, self._fetching, "zcta" if has_zips else None
        )

    def _located(self, code: str, rows: Ints) -> tuple[Ints, Listed, Ints]:
        """Those of the rows that are in the state; their distinct geographies; and which each row is."""
        rows, state = rows[self._rows_in[code][rows]], self._census(code)[1]
        at = rows_of(state, self._levels.take(rows), self._codes.take(rows))
        # The state's part of an area is not the area, though their counts may be equal.
        at[self._is_national[rows] & matches(Listed(state, at.clip(0)).names, r"\(part\)")] = -1
        listed = Listed(state, np.unique(at[at >= 0]))
        listed = listed.where(listed.add_up(*listed.blocks())) if len(listed.rows) else listed
        kept = np.isin(at, listed.rows)
        return rows[kept], listed, np.searchsorted(listed.rows, at[kept])

    def _published(self, code: str, rows: Ints, lines: Sequence[int]) -> tuple[Ints, Floats]:
        """Those of the rows that are in the state, and their values in these lines."""
        rows, listed, which = self._located(code, rows)
        if not len(rows):
            return rows, np.zeros((0, len(lines)))
        return rows, self._census(code)[0].published(listed, [self._lines[line] for line in lines])[which]

    def _identify(self) -> None:
        """From a sample of the first states' rows, so that a file of something else is soon refused."""
        sample, parts, every = [], [], range(len(self._lines))
        for code, inside in self._rows_in.items():
            own = [one.rows[inside[one.rows]] for one in self._series]
            spread = [rows[:: max(len(rows) // _SAMPLE, 1)] for rows in own]
            chosen = np.unique(np.concatenate([np.zeros(0, np.int64), *spread]))[: 10 * _SAMPLE]
            rows, values = self._published(code, chosen, every)
            sample.append(rows)
            parts.append(values)
            if len(np.unique(np.concatenate(parts), axis=0)) >= 50:
                break
        rows, published = np.concatenate(sample), np.concatenate(parts)
        if self._series and not len(rows):
            message = "no row is of a 2020 geography that lies in one state. It may be of another year."
            raise InputError.at(self._sheet.name, f"{message} {_BY_NAME}")
        for one in self._series:
            _, mine, theirs = np.intersect1d(one.rows, rows, return_indices=True)
            one.line = _line_of(one.values[mine], published[theirs], one.stated, self._lines)

    def _compare(self, series: Sequence[_Series], found: Annotation) -> tuple[dict[_Series, Bools], Bools]:
        """Which of each series' values equal the Bureau's, and which rows' geographies are known."""
        sheet, lines = self._sheet, sorted({one.line or 0 for one in series})
        published, known = np.full((sheet.rows, len(lines)), np.nan), np.zeros(sheet.rows, bool)
        for code in self._rows_in if series else ():
            rows, values = self._published(code, np.arange(sheet.rows), lines)
            published[rows], known[rows] = values, True
        equal, agreeing, others = {}, 0, 0
        for one in series:
            theirs = published[one.rows, lines.index(one.line or 0)]
            equal[one] = one.values == theirs
            found.checked += int(equal[one].sum())
            agreeing += int((equal[one] & (theirs > 0)).sum())
            others += int((~equal[one]).sum())
            found.differing += [
                f"{sheet.place(one.rows[i], one.column)}: {one.values[i]:,.10g} is not the Bureau's "
                f"{theirs[i]:,.0f}."
                for i in np.flatnonzero(~equal[one] & ~np.isnan(theirs)).tolist()
            ]
        if not series or others > agreeing:
            what = f"{others:,} of its values are not those of the 2020 census, and {agreeing:,} are"
            message = (
                what if series else f"no column holds the 2020 census's counts of {listing(self._tables)}"
            )
            remedy = "It may be a survey, an estimate or another year. Their errors are of another kind."
            remedy += " If it is the census, name each column as the Bureau does, such as P1_001N." * (
                not series
            )
            raise InputError.at(sheet.name, "\n  ".join([f"{message}. {remedy}", *found.differing[:3]]))
        return equal, known

    def _add_margins(
        self,
        code: str,
        series: Sequence[_Series],
        equal: dict[_Series, Bools],
        found: Annotation,
        log: DoubtLog,
    ) -> None:
        census, lines = self._census(code)[0], sorted({one.line or 0 for one in series})
        wanted = np.unique(np.concatenate([one.rows[equal[one]] for one in series]))
        rows, listed, which = self._located(code, wanted)
        margins, levels = (
            np.full((len(ENDINGS), len(listed.rows), len(lines)), np.nan),
            listed.texts("SUMLEV"),
        )
        for level in pc.unique(levels):
            own = as_mask(pc.equal(levels, level))
            # A table that was not published at this level has no value that could have matched.
            has = np.flatnonzero(
                ~np.isnan(census.published(listed.where(own), [self._lines[i] for i in lines])).any(axis=0)
            )
            table = census.rows([listed.where(own)], [self._lines[lines[i]] for i in has], log)
            ends = np.array([table[end].to_numpy() for end in ENDINGS])
            margins[np.ix_(np.arange(len(ENDINGS)), own, has)] = ends.reshape(len(ENDINGS), -1, len(has))
        for one in series:
            here, _, at = np.intersect1d(one.rows[equal[one]], rows, return_indices=True)
            found.margins[one.column][:, here] = margins[:, which[at], lines.index(one.line or 0)]


def _geoids(sheet: Sheet, level: str | None) -> tuple[str, pa.StringArray, pa.StringArray]:
    """The column that says where a row is, and each row's summary level and GEOID."""
    if level and (code := summary_level(level)) in _NATIONAL and (name := geoid.find_column(sheet)):
        codes = pc.replace_substring_regex(sheet[name].text(), r"^\w+US", "")
        return name, pa.repeat(_NATIONAL[code], sheet.rows), codes
    try:
        name, found = row_geoids(sheet, level, Findings())
    except InputError as error:
        hint = Problem("", "With `annotate`, name the kind of geography as in `--level place`.")
        raise InputError(*error.problems, *[hint] * bool(geoid.find_column(sheet))) from None
    known = [
        "010",
        *(
            AREA_KINDS[kind].summary_levels[0] if kind in AREA_KINDS else SUMMARY_LEVELS[kind]
            for kind in KINDS[1:]
        ),
    ]
    prefixes = pc.extract_regex(sheet[name].text(), r"^(?P<level>\d{3})\w\w00US").field("level").fill_null("")
    levels = pc.if_else(
        found.kinds == geoid.OTHER_AREA,
        prefixes,
        pa.array([*known, "", ""]).take(found.kinds % (len(known) + 2)),
    )
    return name, levels, found.digits.text()


def _line_of(values: Floats, published: Floats, stated: int | None, lines: Sequence[Line]) -> int | None:
    """The line that most values equal. Zeros that agree tell nothing, nor does a tie of two lines."""
    equal = (published == values[:, None]) & (published > 0)
    scores = equal.sum(axis=0) - (abs(published - values[:, None]) > 0).sum(axis=0)
    if stated is not None and scores[stated] >= 0:
        return stated
    best: list[int] = np.flatnonzero(scores == scores.max()).tolist()
    is_one = all(lines[line].whom == lines[best[0]].whom for line in best)
    hits, misses = equal[:, best[0]], int((published[:, best[0]] != values).sum())
    # A sum of several lines equals its largest in many rows, but has another error. So a slip or two is all.
    fits = misses <= min(max(hits.sum() / 100, 1), hits.sum() / 9)
    return (
        best[0] if is_one and fits and np.log1p(np.unique(values[hits])).sum() >= _LEAST_EVIDENCE else stated
    )

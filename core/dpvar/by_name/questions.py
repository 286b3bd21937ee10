"""The margins of one place, or of a whole table, asked for in words."""

import re
import sys
from collections.abc import Sequence

import pyarrow as pa

from dpvar.by_name.census import Census, CensusReplicates
from dpvar.by_name.dhc import listing
from dpvar.by_name.geographies import Listed, at_level, find, split_name
from dpvar.by_name.geographies import within as inside
from dpvar.by_name.state import Fetching, announce, open_state, open_states, states_of
from dpvar.by_name.tables import home_of, is_redistricting
from dpvar.census.products import DHC
from dpvar.census.variables import Line
from dpvar.doubts import DoubtLog
from dpvar.errors import InputError
from dpvar.jobs.local import Estimates
from dpvar.queries.compiled import check_rows
from dpvar.spec.job import JobSpec


def ask(
    name: str | None,
    lines: Sequence[Line],
    spec: JobSpec,
    fetching: Fetching,
    *,
    states: Sequence[str] = (),
    level: str | None = None,
    within: str | None = None,
    most_rows: int = sys.maxsize,
) -> Estimates:
    """With a `name`, `level` says what kind of place it is. Without one, the rows are all of that level."""
    codes = states_asked(name, states, level, within)
    log, tables = DoubtLog(), list[pa.Table]()

    def add(listed: Sequence[Listed]) -> CensusReplicates:
        check_rows(sum(map(len, tables)) + len(listed[0].rows) * len(lines), most_rows, "level")
        census = Census([some.state for some in listed], spec, fetching)
        tables.append(census.rows(listed, lines, log))
        return census.home(home_of(lines[0]), listed[0].texts("SUMLEV")[0].as_py())

    if name:
        last = add(_found(name, codes, level, fetching))
    elif within:
        for outer in _found(within, codes, None, fetching):
            if len(
                (some := inside(at_level(listing(outer.state, fetching, level), level or ""), outer)).rows
            ):
                last = add([some])
        if not tables:
            raise InputError.at("within", f'"{within}" has no {level}. Choose another level.')
    else:
        announce(codes, fetching)
        if not all(is_redistricting(home_of(line)) for line in lines):
            announce(codes, fetching, DHC)
        for code in codes:  # One at a time, since the nation would not fit in memory.
            last = add([at_level(listing(open_state(code, fetching), fetching, level), level or "state")])
    return last.estimates(pa.concat_tables(tables), log)


def states_asked(name: str | None, states: Sequence[str], level: str | None, within: str | None) -> list[str]:
    """The codes of `states`. It refuses a question that does not say where to look."""
    codes = states_of(states)
    if name and within:
        raise InputError.at("within", "this is for a whole table. Give `--level` in place of the name.")
    if within and not level:
        raise InputError.at("level", f'say what to list within "{within}", such as tract or place.')
    if not (name or within or codes):
        raise InputError.at("name", 'name a place, such as "Oak Park, IL", or give a state and a level.')
    if place := name or within:
        split_name(place, codes)
    return codes


def _found(name: str, codes: Sequence[str], level: str | None, fetching: Fetching) -> list[Listed]:
    parts, codes = split_name(name, codes)
    # Five digits are a county's GEOID if they start with the state's code, and otherwise a ZIP code.
    is_zip = re.fullmatch(r"(?i)(zcta5? ?|(860|871)\w+US\d{0,2})\d{5}", parts[0])
    is_bare_zip = re.fullmatch(r"\d{5}", parts[0]) and parts[0][:2] not in codes
    kind = level or ("zcta" if is_zip or is_bare_zip else None)
    return find(parts, [listing(state, fetching, kind) for state in open_states(codes, fetching)], level)

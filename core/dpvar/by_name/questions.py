"""The margins of one place, or of a whole table, asked for in words."""

import sys
from collections.abc import Sequence

import pyarrow as pa

from dpvar.by_name.census import Census, release_for
from dpvar.by_name.geographies import Listed, at_level, find, split_name
from dpvar.by_name.geographies import within as inside
from dpvar.by_name.state import Fetching, announce, open_state, open_states, states_of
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

    def add(listed: Sequence[Listed]) -> Census:
        check_rows(sum(map(len, tables)) + len(listed[0].rows) * len(lines), most_rows, "level")
        census = Census([some.state for some in listed], spec, fetching)
        tables.append(census.rows(listed, lines, log))
        return census

    if name:
        census = add(_found(name, codes, level, fetching))
    elif within:
        for outer in _found(within, codes, None, fetching):
            if len((some := inside(at_level(outer.state, level or ""), outer)).rows):
                census = add([some])
        if not tables:
            raise InputError.at("within", f'"{within}" has no {level}. Choose another level.')
    else:
        announce(codes, fetching)
        for code in codes:  # One at a time, since the nation would not fit in memory.
            census = add([at_level(open_state(code, fetching), level or "state")])
    return census.replicates(release_for(lines[0])).estimates(pa.concat_tables(tables), log)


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
    return find(parts, open_states(codes, fetching), level)

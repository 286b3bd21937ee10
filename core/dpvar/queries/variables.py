"""The lines of the Census Bureau's tables, as sums of a release's cells."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dpvar.census.products import DHC, TABLES
from dpvar.census.variables import NAMED_TABLES, Line, lines_of, parse_variable
from dpvar.errors import InputError, suggestion
from dpvar.mechanisms.census.presets import shown_in
from dpvar.release.model import Release
from dpvar.spec.query import Query


def table_lines(table: str, place: str) -> list[Line]:
    if (table := table.strip().upper()) in NAMED_TABLES:
        return lines_of(table)
    if known := TABLES.get((DHC, table)):
        raise InputError.at(place, f"dpvar has no errors for table {table} ({known.subject}). {known.about}")
    raise InputError.at(
        place, f'"{table}" is not a table of the 2020 census. {suggestion(table, NAMED_TABLES)}'
    )


def variable_line(name: str, place: str) -> Line:
    if (parsed := parse_variable(name)) is None:
        raise InputError.at(place, f'"{name}" is not a census variable. Write it like "P2_002N".')
    table, number = parsed
    if not 1 <= number <= len(lines := table_lines(table, place)):
        raise InputError.at(
            place, f"table {table} has the lines 001 to {len(lines):03}. Choose one of those."
        )
    return lines[number - 1]


def asked_lines(query: Query, place: str) -> list[Line]:
    """Those of its rows."""
    if query.table is not None:
        return list(table_lines(query.table, f"{place}.table".lstrip(".")))
    found: dict[str, Line] = {}
    for i, name in enumerate(query.variables or ()):
        line = variable_line(name, field := f"{place}.variables[{i}]".lstrip("."))
        if line.name in found:
            raise InputError.at(field, f'"{name}" is in the list already. List each variable once.')
        found[line.name] = line
    return list(found.values())


def line_weights(lines: Sequence[Line], release: Release, place: str) -> sparse.csr_array:
    """Of shape (lines, cells)."""
    if release.census is None:
        raise InputError.at(place, "this needs a release with a 2020 census preset. Use `by` and `where`.")
    schema = release.schema
    found = {name: [cell] for cell, name in enumerate(schema.variables, schema.count_cells)}
    for shown in shown_in(release):
        found |= shown.cells_of([line for line in lines if line.name not in found])
    for line in (line for line in lines if line.name not in found):
        message = f"this release does not show {line.name} ({line.label})."
        raise InputError.at(place, f"{message} Upload that table too, or list only the `variables` it has.")
    cells, starts = (
        [cell for line in lines for cell in found[line.name]],
        [0, *(len(found[line.name]) for line in lines)],
    )
    return sparse.csr_array((np.ones(len(cells)), cells, np.cumsum(starts)), (len(lines), schema.size))


def are_within(weights: sparse.csr_array, base: sparse.csr_array, release: Release) -> bool:
    """Whether the one row of `base` counts everyone that any of `weights` does."""
    return all(
        not ((weights.sum(axis=0) @ one.members > 0) & (base.sum(axis=0) @ one.members == 0)).any()
        for one in shown_in(release)
    )

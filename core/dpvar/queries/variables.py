"""The lines of the Census Bureau's tables, as sums of a release's cells."""

import numpy as np
from scipy import sparse

from dpvar.census.products import PRESETS
from dpvar.census.variables import Line, parse_variable, tables_of
from dpvar.errors import InputError, suggestion
from dpvar.mechanisms.census.presets import production_of
from dpvar.release.model import Release
from dpvar.release.schema import Attribute
from dpvar.spec.query import Query


def asked_lines(query: Query, presets: tuple[str, ...], place: str) -> list[Line]:
    """Each line that a query names, from the first of these presets that has its table."""
    homes = {table: preset for preset in reversed(presets) for table in tables_of(preset)}

    def lines(table: str, field: str) -> list[Line]:
        if table in homes:
            return tables_of(homes[table])[table]
        if other := next((preset for preset in PRESETS if table in tables_of(preset)), None):
            raise InputError.at(
                field, f'table {table} needs a release of its own, with the preset "{other}".'
            )
        raise InputError.at(
            field, f'"{table}" is not a table that can be had here. {suggestion(table, homes)}'
        )

    if query.table is not None:
        return list(lines(query.table.strip().upper(), f"{place}.table".lstrip(".")))
    found = []
    for i, name in enumerate(query.variables or ()):
        field = f"{place}.variables[{i}]".lstrip(".")
        if (parsed := parse_variable(name)) is None:
            raise InputError.at(field, f'"{name}" is not a census variable. Write it like "P2_002N".')
        table, number = parsed
        if not 1 <= number <= len(own := lines(table, field)):
            raise InputError.at(
                field, f"table {table} has the lines 001 to {len(own):03}. Choose one of those."
            )
        if own[number - 1] in found:
            raise InputError.at(field, f'"{name}" is in the list already. List each variable once.')
        found.append(own[number - 1])
    return found


def variable_weights(query: Query, release: Release, place: str) -> tuple[Attribute, sparse.csr_array]:
    """The rows' axis, and weights of shape (variables, cells)."""
    field = f"{place}.{'table' if query.table else 'variables'}"
    if release.census is None:
        raise InputError.at(field, "this needs a release with a 2020 census preset. Use `by` and `where`.")
    preset, size = release.census.preset, release.schema.size
    production = production_of(preset)
    possible = production.rates.reshape(-1) > 0
    cells = production.cell_map(release.schema, preset.universe or {})[possible] + 1  # 0 is outside it.
    whole = np.bincount(cells, minlength=size + 1)
    lines, rows = asked_lines(query, (preset.name,), place), []
    for line in lines:
        counted = np.any([production.inside(part) for part in line.parts], axis=0)[possible]
        held = np.bincount(cells[counted], minlength=size + 1)
        if held[0] or ((held > 0) & (held < whole)).any():
            message = f"this release does not show {line.name} ({line.label})."
            raise InputError.at(
                field, f"{message} Upload that table too, or list only the `variables` it has."
            )
        rows.append(held[1:] > 0)
    return Attribute("variable", tuple(line.name for line in lines)), sparse.csr_array(np.array(rows, float))

"""Other tables of the Census Bureau, whose columns are variables such as B03002_003E."""

import numpy as np

from dpvar.errors import InputError
from dpvar.read.census.axes import asked_levels, chosen_attributes
from dpvar.read.census.geography import census_geography
from dpvar.read.census.identity import Identity
from dpvar.read.census.lines import census_counts
from dpvar.read.tables.column import Column
from dpvar.read.tables.entries import Entries
from dpvar.read.tables.findings import Findings
from dpvar.read.tables.layouts import check_subtotals
from dpvar.read.tables.sheet import Sheet, listing
from dpvar.spec.release import TableSpec


def read_variables(sheet: Sheet, identity: Identity, spec: TableSpec, findings: Findings) -> Entries:
    """Each variable is a category of one attribute. Only the user knows which ones overlap."""
    geography = census_geography(sheet, asked_levels(spec), findings)
    sheet, axis = geography.places.sheet, spec.attributes[0] if spec.attributes else None
    declared = axis.categories if axis else None
    names = (
        [sheet.require(name) for name in declared] if declared else sorted(identity.variables, key=str.upper)
    )
    labels = declared or [name.upper() for name in names]
    values = np.array([census_counts(sheet, name, findings, spec.reading.decimal) for name in names])
    if not declared:
        _check_exclusive(sheet, identity)
        check_subtotals(sheet, names, values)
        findings.warn(
            f"The variables {listing(labels)} were read as categories that do not overlap. "
            "If one is a subtotal of others, list the rest as the attribute's `categories`."
        )
    name = axis.name if axis else "variable"
    attributes = chosen_attributes(spec, {name: labels})
    column, rows = np.divmod(np.arange(values.size), sheet.rows)
    return Entries(
        str(identity),
        geography.places,
        attributes,
        tuple(Column.of(labels).take(column) for _ in attributes),
        (None,) * len(attributes),
        values.ravel(),
        Column.of(names).take(column),
        rows,
        add_up=True,
        is_census=True,
        lists_leaves=True,
        details=geography.details,
    )


def _check_exclusive(sheet: Sheet, identity: Identity) -> None:
    tables, names = identity.tables, identity.variables
    totals = [name for name, variable in names.items() if variable.line == 1]
    if len(tables) > 1:
        reason = f"the tables {listing(tables)} count the same people"
    elif totals and len(names) > 1:
        reason = f"{totals[0]} is the total of the other variables"
    else:
        return
    remedy = (
        'List variables that do not overlap, as in "attributes": [{"name": "group", "categories": [...]}].'
    )
    raise InputError.at(
        sheet.name, f"this is from {identity}. Here {reason}, so they would be counted twice. {remedy}"
    )

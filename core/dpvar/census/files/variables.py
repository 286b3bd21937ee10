"""Other tables of the Census Bureau, whose columns are variables such as B03002_003E."""

import re
from collections.abc import Sequence

import numpy as np

from dpvar.census.files.axes import asked_levels, chosen_attributes
from dpvar.census.files.details import census_counts
from dpvar.census.files.geography import census_geography
from dpvar.errors import InputError
from dpvar.spec.release import TableSpec
from dpvar.tables.column import Column
from dpvar.tables.entries import Entries
from dpvar.tables.findings import Findings
from dpvar.tables.layouts import check_subtotals
from dpvar.tables.sheet import Sheet, listing

_VARIABLE = re.compile(r"([A-Z]{1,3}\d{1,5}[A-Z]{0,3})_(\d{3})([EN])", re.IGNORECASE)


def variables(names: Sequence[str]) -> list[str]:
    """The columns that hold counts, and not margins of error or annotations, in the order of their lines."""
    return sorted((name for name in names if _VARIABLE.fullmatch(name)), key=str.upper)


def read_variables(sheet: Sheet, spec: TableSpec, findings: Findings) -> Entries:
    """Each variable is a category of one attribute. Only the user knows which ones overlap."""
    geography = census_geography(sheet, asked_levels(spec), findings)
    sheet, axis = geography.places.sheet, spec.attributes[0] if spec.attributes else None
    declared = axis.categories if axis else None
    names = [sheet.require(name) for name in declared] if declared else variables(sheet.names)
    labels = declared or [name.upper() for name in names]
    values = np.array([census_counts(sheet, name, findings, spec.reading.decimal) for name in names])
    if not declared:
        _check_exclusive(sheet, labels)
        check_subtotals(sheet, names, values)
        findings.warn(
            f"The variables {listing(labels)} were read as categories that do not overlap. "
            "If one is a subtotal of others, list the rest as the attribute's `categories`."
        )
    if any(name.upper().endswith("E") for name in names):
        findings.warn(
            "These look like estimates from the American Community Survey. Their error comes from sampling, "
            "which dpvar does not measure: use the margins of error that are published with them."
        )
    name = axis.name if axis else "variable"
    attributes = chosen_attributes(spec, {name: labels})
    column, rows = np.divmod(np.arange(values.size), sheet.rows)
    return Entries(
        "a Census table with a column for each variable",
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


def _check_exclusive(sheet: Sheet, names: list[str]) -> None:
    tables = sorted({name.split("_")[0] for name in names})
    totals = [name for name in names if name.split("_")[1].startswith("001")]
    if len(tables) > 1:
        reason = f"the tables {listing(tables)} count the same people"
    elif totals and len(names) > 1:
        reason = f"{totals[0]} is the total of the other variables"
    else:
        return
    remedy = (
        'List variables that do not overlap, as in "attributes": [{"name": "group", "categories": [...]}].'
    )
    raise InputError.at(sheet.name, f"{reason}, so people would be counted twice. {remedy}")

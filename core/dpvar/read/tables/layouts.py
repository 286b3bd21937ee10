"""Long tables, wide tables and rows of persons."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from dpvar.arrays import Floats
from dpvar.errors import InputError
from dpvar.keys import column_key
from dpvar.read.tables import Column, Findings, Sheet, SheetPlaces, column_for, listing, quoted
from dpvar.read.tables.entries import SheetEntries
from dpvar.read.tables.numbers import decimal_mark, read_numbers
from dpvar.read.tables.places import TOTAL, missing_columns
from dpvar.read.tables.rules import CountRules
from dpvar.spec.release import AttributeSpec, TableSpec

COUNT_NAMES = (
    *("noisy_count", "counts", "n", "value", "freq", "frequency"),
    *("population", "pop", "persons", "people", "estimate", "total"),
)
"""What people call a column of counts. These are for guesses and warnings, and are never read unasked."""
DETAILS = ("name", "housing_units")

_OTHER_LAYOUTS = "For a row for each person, or a column for each category, set `reading.layout`."


def read_layout(
    sheet: Sheet,
    spec: TableSpec,
    read_places: Callable[[], SheetPlaces],
    rules: CountRules,
    findings: Findings,
) -> SheetEntries:
    layout, count = spec.reading.layout, column_for(sheet, spec, "count")
    lacking = [axis for axis in spec.attributes if column_for(sheet, spec, axis.name) is None]
    if layout == "wide" or (layout == "auto" and not count and _category_columns(sheet, lacking)):
        return _wide(read_places(), spec, lacking, rules, findings)
    missing = [axis.name for axis in lacking] + ["count"] * (count is None and layout != "persons")
    if missing:
        raise missing_columns(sheet, spec, missing, _OTHER_LAYOUTS if layout == "auto" and not count else "")
    places, attributes = read_places(), tuple(spec.attributes)
    names = tuple(column_for(sheet, spec, axis.name) or "" for axis in attributes)
    labels = tuple(sheet[name] for name in names)
    if count is not None and layout != "persons":
        values = read_numbers(sheet, count, findings, whole=rules.integer, decimal=spec.reading.decimal)
        return SheetEntries("a row for each cell", places, attributes, labels, names, values, count)
    if count is not None:
        message = f"there is a column {quoted(count)}, which a row for each person would ignore."
        raise InputError.at(sheet.name, f'{message} Remove it, or set `reading.layout` to "long".')
    return SheetEntries("a row for each person", places, attributes, labels, names, None)


def _category_columns(sheet: Sheet, axes: Sequence[AttributeSpec]) -> dict[str, tuple[str, ...]]:
    """The columns that are named after a category of each of `axes`, in order: "white_18_plus"."""
    declared = [axis.categories or [] for axis in axes]
    if not axes or math.prod(map(len, declared)) > 100 * len(sheet.names):
        return {}
    found: dict[str, tuple[str, ...]] = {}
    for cell in itertools.product(*declared):
        if (name := sheet.find("_".join(cell))) is None:
            continue
        # Punctuation may be all that tells two categories apart, as in "<5" and "5".
        exact = [labels for labels in (found.get(name), cell) if labels and "_".join(labels) == name]
        if name in found and len(exact) != 1:
            message = f"the column {quoted(name)} could be {listing(found[name])} or {listing(cell)}."
            raise InputError.at(sheet.name, f"{message} Spell it as the spec does.")
        found[name] = exact[0] if exact else cell
    return found


def _wide(
    places: SheetPlaces, spec: TableSpec, spread: list[AttributeSpec], rules: CountRules, findings: Findings
) -> SheetEntries:
    """`spread` are the attributes that run across the columns."""
    sheet = places.sheet
    own = {axis.name: column_for(sheet, spec, axis.name) for axis in spec.attributes}
    details = {key: name for key in DETAILS if (name := sheet.find(key)) and name not in own.values()}
    taken = {*places.columns, *own.values(), *places.other_columns}
    taken |= {column_for(sheet, spec, level) for level in spec.levels}
    others = [name for name in sheet.names if name not in taken and name not in details.values()]
    cells = _wide_cells(sheet, spread, others, findings)
    inferred = spread[0].categories is None

    joined = Column.join([sheet[name] for name in cells])
    values = _wide_numbers(sheet, list(cells), joined, spec, rules, findings)
    if inferred:
        check_subtotals(sheet, list(cells), values)
    absent = joined.blanks()[joined.index] & rules.presence_matters
    column, rows = np.divmod(np.flatnonzero(~absent), max(1, sheet.rows))
    across = {axis.name: Column.of([cell[i] for cell in cells.values()]) for i, axis in enumerate(spread)}
    labels = [sheet[name].take(rows) if name else across[axis].take(column) for axis, name in own.items()]
    attributes = list(spec.attributes)
    if inferred:
        findings.warn(f"The categories of {spread[0].name} were taken from the columns: {listing([*cells])}.")
        attributes[attributes.index(spread[0])] = AttributeSpec(name=spread[0].name, categories=list(cells))
    return SheetEntries(
        "a column for each category",
        places,
        tuple(attributes),
        tuple(labels),
        tuple(own.values()),
        values[column, rows],
        Column.of(list(cells)).take(column),
        rows,
        details=_constant_details(places, {k: name for k, name in details.items() if name not in cells}),
    )


def _wide_numbers(
    sheet: Sheet, names: list[str], joined: Column, spec: TableSpec, rules: CountRules, findings: Findings
) -> Floats:
    """The counts, of shape (columns, rows). All the columns together decide on the decimal mark."""
    decimal = spec.reading.decimal or decimal_mark(sheet, joined, rules.integer, findings)
    read = partial(read_numbers, whole=rules.integer, decimal=decimal, blanks=rules.presence_matters)
    return np.array([read(sheet, name, findings) for name in names])


def _wide_cells(
    sheet: Sheet, spread: list[AttributeSpec], others: list[str], findings: Findings
) -> dict[str, tuple[str, ...]]:
    """The columns of counts, each with its category of each spread attribute."""
    if len(spread) == 1 and spread[0].categories is None:
        totals = [name for name in others if re.search(rf"{TOTAL}|(^|_)total(_|$)", column_key(name))]
        cells: dict[str, tuple[str, ...]] = {
            own: (own,) for own in others if own not in (*totals, "column_1")
        }
        if not cells:
            raise InputError.at(sheet.name, f"no column is left for {spread[0].name}. Add its categories.")
    elif not spread or any(axis.categories is None for axis in spread):
        raise InputError.at(
            "attributes",
            "a wide table needs an attribute that is not a column of its own, to run across the columns. "
            'Add one; if there are several, list their categories, and name columns as in "white_18_plus".',
        )
    else:
        cells = _category_columns(sheet, spread)
        present = set(cells.values())
        wanted = itertools.product(*(axis.categories or [] for axis in spread))
        if lacking := list(itertools.islice(("_".join(cell) for cell in wanted if cell not in present), 9)):
            message = f"a wide table needs a column for every category, but {sheet.lacks(lacking[0])}"
            raise InputError.at(sheet.name, f"{message} Add {listing(lacking)}, with zeros if need be.")
    if ignored := [name for name in others if name not in cells]:
        findings.warn(f"{sheet.name}: these columns are no categories, and were ignored: {listing(ignored)}.")
    return cells


def check_subtotals(sheet: Sheet, names: list[str], values: Floats) -> None:
    """Refuse two runs of columns, side by side, that have one sum: a total and parts, or sexes and races."""
    sample = values[:200, np.flatnonzero(np.isfinite(values).all(axis=0))[:1000]]
    sums = np.cumsum(np.vstack([np.zeros(sample.shape[1]), sample]), axis=0).round(6)
    end_of = {row.tobytes(): i for i, row in enumerate(sums)}
    for start, middle in itertools.combinations(range(len(sums)), 2):
        end = end_of.get((2 * sums[middle] - sums[start]).round(6).tobytes(), 0)
        # Small numbers in a few rows agree by chance.
        telling = np.count_nonzero(sample[start:end], axis=0) > 2
        if end > middle and (telling.sum() >= 3 or (telling.sum() == 2 and sample[start:end].sum() > 2000)):
            first, second = sorted((names[start:middle], names[middle:end]), key=len)
            message = f"{listing(first)} {'is' if len(first) == 1 else 'make'} the sum of {listing(second)}"
            remedy = "List the `categories` to read, or name one column as the count in `reading.columns`."
            raise InputError.at(sheet.name, f"{message}, so people would be counted twice. {remedy}")


def _constant_details(places: SheetPlaces, columns: dict[str, str]) -> dict[str, Column]:
    """Those of the columns that have one value for each place."""
    found = {key: places.sheet[name] for key, name in columns.items()}
    return {
        key: column.take(places.firsts)
        for key, column in found.items()
        if np.array_equal(column.index[places.firsts][places.of_row], column.index)
    }

"""The columns of sums beside a table's counts."""

from dataclasses import replace

import numpy as np

from dpvar.arrays import Ints
from dpvar.errors import InputError
from dpvar.read.tables import Findings, column_for
from dpvar.read.tables.entries import SheetEntries, leaf_histograms
from dpvar.read.tables.numbers import read_numbers
from dpvar.read.tables.places import missing_columns
from dpvar.release.histograms import Histograms
from dpvar.spec.release import TableSpec

_NEGATIVE = "this is negative, which a `nonnegative` sum cannot be. Correct one of the two."


def with_sums(
    counts: Histograms,
    entries: SheetEntries,
    leaves: Ints,
    cells: Ints,
    size: int,
    spec: TableSpec,
    findings: Findings,
) -> Histograms:
    """The counts, of `size` cells, and then each sum's. A person's own amount is first held to the bounds."""
    sheet, parts = entries.places.sheet, [counts]
    if entries.rows is not None or entries.is_census:
        raise InputError.at(
            "sums", "these need a row for each cell, with a column for its count and for each sum."
        )
    for own in spec.sums:
        if (name := column_for(sheet, spec, own.name)) is None:
            raise missing_columns(sheet, spec, [own.name])
        values = read_numbers(sheet, name, findings, decimal=spec.reading.decimal)
        values = np.clip(values, own.bounds[0], own.bounds[1]) if entries.values is None else values
        if own.nonnegative:
            findings.add_rows(sheet, np.flatnonzero(values < 0), name, lambda _: _NEGATIVE)
        amounts = replace(entries, values=values, value_columns=name)
        parts.append(leaf_histograms(amounts, leaves, cells, (len(counts), size), True, True, findings))
    # A sum of zero beside a count is still a published sum.
    rows = np.concatenate([part.row_of_entries() for part in parts])
    order = np.argsort(rows, kind="stable")
    columns = np.concatenate([part.cells + i * size for i, part in enumerate(parts)])
    values = np.concatenate([part.values for part in parts])
    return Histograms(np.sum([part.starts for part in parts], axis=0), columns[order], values[order])

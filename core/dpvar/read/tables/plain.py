"""A file with one table, other than a release's own."""

from dataclasses import replace

import numpy as np

from dpvar.arrays import Floats
from dpvar.errors import InputError
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.read.formats.header import Expected
from dpvar.read.formats.read import read_sheets
from dpvar.read.formats.source import Source, check_size
from dpvar.read.tables import Findings, Sheet, listing
from dpvar.read.tables.numbers import read_numbers
from dpvar.read.tables.places import plain_digits
from dpvar.read.tables.sheet import keyed_names


def read_table(source: Source, expected: Expected, limits: Limits = DEFAULT_LIMITS) -> Sheet:
    """Columns are named by `column_key`, but for the expected ones, which take that spelling.

    `labels` has the file's own spellings.
    """
    check_size([source], limits)
    sheet, *others = read_sheets([source], expected, limits)
    if others:
        found = listing([table.name for table in (sheet, *others)])
        raise InputError.at(source.name, f"the archive holds several tables: {found}. Send one.")
    columns = tuple(column.replaced(plain_digits(column.values)) for column in sheet.columns)
    spellings = keyed_names(sheet, sheet.names, expected.columns)
    return replace(sheet, names=tuple(spellings), columns=columns, labels=spellings)


def number_column(sheet: Sheet, name: str, *, whole: bool = False) -> Floats:
    """A column's numbers, or an error that lists the first bad ones."""
    numbers = read_numbers(sheet, name, findings := Findings(), whole=whole)
    fractions = np.flatnonzero(whole & (numbers % 1 > 0))
    findings.add_rows(sheet, fractions, name, lambda row: f"{sheet[name][row]} is a fraction. Correct it.")
    findings.check()
    return numbers

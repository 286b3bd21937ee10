"""P1 to P4 with a row for each line, as tidycensus gives them."""

from dataclasses import replace

import numpy as np

from dpvar.census.files.geoid import GEOID_COLUMNS
from dpvar.census.files.lines import table_lines
from dpvar.tables.column import distinct_rows
from dpvar.tables.findings import Findings
from dpvar.tables.sheet import Sheet


def is_long(sheet: Sheet) -> bool:
    variable = sheet.find("variable")
    if not (variable and sheet.find("value") and sheet.find(*GEOID_COLUMNS)):
        return False
    return bool(table_lines(sheet[variable].values[:1000].to_pylist()))


def widened(sheet: Sheet, findings: Findings) -> Sheet:
    """With a row for each geography, and a column for each line."""
    variable, value = sheet.require("variable"), sheet.require("value")
    place, lines = sheet.find(*GEOID_COLUMNS) or "", sheet[variable]
    firsts, geography = distinct_rows([sheet[place]], sheet.rows)
    kept, pair = distinct_rows([sheet[place], lines], sheet.rows)
    repeats = np.flatnonzero(kept[pair] != np.arange(sheet.rows))
    findings.add_rows(
        sheet, repeats, variable, lambda row: f"{lines[row]} is given twice here. Keep one row."
    )
    incomplete = np.sort(firsts[np.bincount(geography[kept]) < len(lines.values)])
    message = "this geography lacks variables that others have. Is the file truncated? Download it again."
    findings.add_rows(sheet, incomplete, place, lambda _: message)
    findings.check()

    rows = np.empty((len(lines.values), len(firsts)), np.int64)
    rows[lines.index, geography] = np.arange(sheet.rows)
    names, described = lines.values.to_pylist(), [n for n in sheet.names if n not in (variable, value)]
    return replace(
        sheet,
        names=(*described, *names),
        columns=(
            *(sheet[name].take(firsts) for name in described),
            *(sheet[value].take(own) for own in rows),
        ),
        origin=sheet.origin.take(firsts),
        lent={name: sheet.origin.take(own) for name, own in zip(names, rows, strict=True)},
    )

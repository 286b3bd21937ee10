"""Tables with a row for each line: tidycensus's, and data.census.gov's view of a table."""

import re
from dataclasses import replace

import numpy as np

from dpvar.census.products import DHC, PL, TABLES
from dpvar.errors import InputError
from dpvar.read.census import geoid
from dpvar.read.census.columns import PERSON_TABLES, Variable, line_of, variables
from dpvar.read.census.kinds import CODE_COLUMNS, filled_column
from dpvar.read.tables import Column, Findings, Sheet, distinct_rows, matches, quoted
from dpvar.read.tables.findings import IS_TOTAL
from dpvar.read.tables.places import TOTAL
from dpvar.read.tables.sheet import Origin

_LABELS = "Label (Grouping)"
SUBJECTS = ("variable", "measure", "indicator")
_USE_THE_ZIP = "Download the table as ZIP instead, and send that."


def subject_column(sheet: Sheet) -> str | None:
    """The column that says which line each row is."""
    firsts = {name: sheet[name][0] for name in sheet.names[:20] if sheet.rows > 1}
    coded = (name for name, first in firsts.items() if re.fullmatch(r"[A-Z]+\d+[A-Z]{0,2}_\d{3}N?", first))
    return sheet.find(*SUBJECTS) or next(coded, None)


def long_variables(sheet: Sheet) -> dict[str, Variable]:
    """The Bureau's variables among a sheet's values."""
    return variables(sheet[name].values[:1000].to_pylist()) if (name := subject_column(sheet)) else {}


def _where(sheet: Sheet) -> list[str]:
    """The columns that say where a row is."""
    codes = [filled_column(sheet, *names) for names in CODE_COLUMNS.values()]
    return [name] if (name := geoid.find_column(sheet)) else list(filter(None, codes))


def value_column(sheet: Sheet) -> str | None:
    """The column of counts: by its name, or else the only one of numbers that is no code or label."""
    if name := sheet.find("value", "estimate", "count"):
        return name
    where, lines = _where(sheet), [subject_column(sheet) or ""]
    numeric = [name for name in sheet.names if matches(sheet[name].values, r"^[\d,]+(\.0)?$").all()]
    numeric = [name for name in numeric if name not in (*where, "column_1", sheet.find("year"))]
    for keys in (where, lines):
        varying = [name for name in numeric if sheet.groups([*keys, name]) > sheet.groups(keys)]
        numeric = varying or numeric
    return numeric[0] if len(numeric) == 1 else None


def is_long(sheet: Sheet) -> bool:
    return bool(subject_column(sheet) and _where(sheet) and value_column(sheet))


def widened(sheet: Sheet, findings: Findings) -> Sheet:
    """With a row for each geography, and a column for each line."""
    variable, value, place = subject_column(sheet) or "", value_column(sheet) or "", _where(sheet)[-1]
    keys, lines = [sheet[name] for name in (*_where(sheet), sheet.find("POPGROUP")) if name], sheet[variable]
    findings.add_values(sheet, place, matches(sheet[place].values, TOTAL), IS_TOTAL)
    findings.check()
    findings.add_values(sheet, variable, lines.blanks(), "names no variable. If it is a total, remove it.")
    findings.check()
    firsts, geography = distinct_rows(keys, sheet.rows)
    kept, pair = distinct_rows([*keys, lines], sheet.rows)
    repeats = np.flatnonzero(kept[pair] != np.arange(sheet.rows))
    findings.add_rows(sheet, repeats, variable, lambda row: f"{lines[row]} is given twice here. Keep one.")
    incomplete = np.sort(firsts[np.bincount(geography[kept], minlength=len(firsts)) < len(lines.values)])
    message = "this geography lacks variables that others have. Is the file truncated? Download it again."
    findings.add_rows(sheet, incomplete, place, lambda _: message)
    findings.check()

    rows = np.empty((len(lines.values), len(firsts)), np.int64)
    rows[lines.index, geography] = np.arange(sheet.rows)
    names = lines.values.to_pylist()
    described = [name for name in sheet.names if name not in (variable, value, *names)]
    columns = (*(sheet[name].take(firsts) for name in described), *(sheet[value].take(own) for own in rows))
    lent = {name: sheet.origin.take(own) for name, own in zip(names, rows, strict=True)}
    origin = sheet.origin.take(firsts)
    return replace(sheet, names=(*described, *names), columns=columns, origin=origin, lent=lent)


def with_summary_line(sheet: Sheet, findings: Findings) -> Sheet:
    """With tidycensus's `summary_value` as the total of the one table that the other lines are from."""
    found = variables(sheet.names).values()
    tables, summary = {variable.table for variable in found}, sheet.find("summary_value")
    if not summary or len(tables) != 1 or any(variable.line == 1 for variable in found):
        return sheet
    # P3's and P4's lines are as often set against everyone as against adults.
    if (table := tables.pop()) not in ("P1", "P2"):
        findings.warn(f"{sheet.name}: {quoted(summary)} was not used. Add {table}_001N to the variables.")
        return sheet
    findings.guess(f"{quoted(summary)} was taken for the total population, {table}_001N.")
    return replace(sheet, names=tuple(f"{table}_001N" if name == summary else name for name in sheet.names))


def is_view(sheet: Sheet) -> bool:
    first = sheet.names[0] if sheet.names and sheet.rows else None
    return bool(sheet.find(_LABELS)) or (first == "Label" and sheet[first][0] == "Total:")


def transposed(sheet: Sheet, findings: Findings) -> Sheet:
    """data.census.gov's view of a table, with a row for each geography. Its lines have only labels."""
    column = sheet.find(_LABELS) or sheet.names[0]
    labels = sheet[column].text().to_pylist()
    places = [name for name in sheet.names if name != column]
    by_origin = any(line_of(label, True) == 2 for label in labels)
    lines = [line_of(label, by_origin) for label in labels]
    named = re.search(r"(DECENNIAL\w+|ACS\w+)\.([A-Z]+\d+[A-Z]*)", sheet.file_name)
    if margin := next((name for name in places if name.endswith("!!Margin of Error")), None):
        return replace(sheet, names=tuple("moe" if name == margin else name for name in sheet.names))
    if named and (named[1][:11] != "DECENNIALPL" or named[2] not in PERSON_TABLES):
        table, lines = named[2], list(range(1, len(labels) + 1))
        known = TABLES.get((PL if named[1][:11] == "DECENNIALPL" else DHC, table))
        # Lines are told by their place, which the Profile's headings and any missing row would shift.
        if table == "DP1" or (known and known.preset and known.lines != len(labels)):
            raise InputError.at(sheet.name, f"this view's rows are not {table}'s lines. {_USE_THE_ZIP}")
    elif not places or len({*lines} - {None}) < len(lines) or (not named and lines[1:2] not in ([], [2])):
        message = "this is data.census.gov's view of a table other than the redistricting P1 to P4."
        remedy = 'Or give the file its own name, such as "DECENNIALDHC2020.P12.csv".'
        raise InputError.at(sheet.name, f"{message} {_USE_THE_ZIP} {remedy}")
    elif named:
        table = named[2]
    else:
        table, adults = ("P2", "P4") if by_origin else ("P1", "P3")
        findings.guess(
            f"{sheet.name} was taken for {table}, of everyone. {adults}, of adults, has the same labels. "
            f'If it is that, give the file its own name: "DECENNIALPL2020.{adults}.csv".'
        )
    names = [f"{table}_{line:03}N" for line in lines]
    file, numbers = sheet.origin.files[0], sheet.origin.number_array()
    return replace(
        sheet,
        names=("NAME", *names),
        columns=(
            Column.of(places),
            *(Column.of([sheet[place][row] for place in places]) for row in range(sheet.rows)),
        ),
        origin=Origin.of(file, np.ones(len(places), np.int64)),
        lent={
            name: Origin.of(file, np.full(len(places), row)) for name, row in zip(names, numbers, strict=True)
        },
        separator=",",  # The Bureau's commas separate thousands, however the file was saved since.
        labels=dict(zip(names, labels, strict=True)),
    )

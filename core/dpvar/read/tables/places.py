"""Which geography each row of a table is about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Bools, Ints
from dpvar.errors import InputError, Problem
from dpvar.keys import loose_key
from dpvar.read.tables.column import Column, distinct_rows, matches
from dpvar.read.tables.findings import IS_TOTAL, Findings
from dpvar.read.tables.sheet import Sheet, quoted
from dpvar.spec.base import MAX_PROBLEMS
from dpvar.spec.release import ROOT, TableSpec

TOTAL = r"(?i)^((grand|sub)[ -]?)?totals?:?$|^(totale|gesamt|insgesamt|summe|totaal)$"
SCIENTIFIC = r"^\d([.,]\d+)?[eE]\+\d+$"
ROUNDED = (
    "is a code that a spreadsheet turned into a number, losing digits. "
    "Open the original with this column as text, or send the original."
)


@dataclass(frozen=True, eq=False)
class SheetPlaces:
    """The distinct geographies of a sheet, sorted by their codes.

    `codes` has a column for each level and a row for each place, and `columns` names where each came from.
    `firsts` is the first row of the sheet for each place, and `of_row` the place of each row.
    """

    sheet: Sheet
    levels: tuple[str, ...]
    columns: tuple[str, ...]
    codes: tuple[Column, ...]
    firsts: Ints
    of_row: Ints
    from_geoids: bool = False
    other_columns: tuple[str, ...] = ()
    """Columns that say where a row is too, and so hold no counts."""

    def __len__(self) -> int:
        return len(self.firsts)

    @classmethod
    def of_columns(cls, sheet: Sheet, levels: Sequence[str], columns: Sequence[str]) -> Self:
        firsts, of_row = distinct_rows([sheet[name] for name in columns], sheet.rows)
        codes = tuple(sheet[name].take(firsts) for name in columns)
        return cls(sheet, tuple(levels), tuple(columns), codes, firsts, of_row)

    def recoded(self, codes: Sequence[Column]) -> Self:
        """With new codes for each place. Places that become equal are merged."""
        kept, merged = distinct_rows(codes, len(self))
        firsts = np.full(len(kept), self.sheet.rows, np.int64)
        np.minimum.at(firsts, merged, self.firsts)
        of_row = self.of_row if np.array_equal(merged, np.arange(len(self))) else merged[self.of_row]
        return replace(self, codes=tuple(code.take(kept) for code in codes), firsts=firsts, of_row=of_row)

    def table(self) -> pa.Table:
        return pa.table({level: code.text() for level, code in zip(self.levels, self.codes, strict=True)})

    def ids(self, depth: int) -> pa.StringArray:
        """The id of each place's ancestor at `depth`."""
        if depth == 0:
            return pa.repeat(ROOT, len(self))
        return pc.binary_join_element_wise(*(code.text() for code in self.codes[:depth]), "/")

    def flag(self, findings: Findings, level: int, chosen: Bools, message: str) -> None:
        """Note the first row of each chosen place. The message follows the code at that level."""
        for row in np.sort(self.firsts[chosen])[:MAX_PROBLEMS].tolist():
            code = quoted(self.codes[level][self.of_row[row]])
            findings.add(self.sheet, row, self.columns[level], f"{code} {message}", message is IS_TOTAL)


def column_for(sheet: Sheet, spec: TableSpec, name: str) -> str | None:
    """The sheet's column for a level, an attribute or the count."""
    return sheet.find(spec.reading.columns.get(name, name)) or sheet.find(name)


def missing_columns(sheet: Sheet, spec: TableSpec, names: Sequence[str], hint: str = "") -> InputError:
    remedy = "Add or rename a column, or say which one it is in `reading.columns`."
    lacking = [sheet.lacks(spec.reading.columns.get(name, name)) for name in names]
    return InputError(*(Problem(sheet.name, f"{lacks} {remedy} {hint}".strip()) for lacks in lacking))


def check_codes(places: SheetPlaces, findings: Findings) -> None:
    """Note codes that cannot be codes: totals, headings, and what a spreadsheet has mangled."""
    for i, code in enumerate(places.codes):
        numeric = matches(code.values, r"^\d+$")
        mostly_numeric = numeric[code.index].mean() > 0.5 if len(code) else False
        heading = re.sub(r"(.)", lambda c: f"{re.escape(c[1])}[ _]?", loose_key(places.columns[i]))
        rules = {
            TOTAL: IS_TOTAL,
            SCIENTIFIC: ROUNDED,
            r"^#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|#+)$": "is a spreadsheet's error. Write the code.",
            "/": "holds a slash, which joins the codes in an id. Use another character.",
        }
        if mostly_numeric:
            rules[r"(?i)^(all|sum|\*)$|\btotals?\b"] = IS_TOTAL
            rules[f"(?i)^{heading}$"] = "is the column's name. Remove the repeated header."
            rules[r"^[(\[].*[)\]]$|(?i)^(sources?|notes?):"] = "is a heading or a note. Remove the row."
        if i == 0 and mostly_numeric and places.codes[-1].blanks().any():
            rules[r"\pL .*\pL"] = "is a heading or a note. Remove the row."
        if i == 0:
            rules[f"^{ROOT}$"] = "is the id of the whole release. Use another code."
            rules["^$"] = "is blank. Give the code, or remove the row if it is a total or a heading."
        for pattern, message in rules.items():
            places.flag(findings, i, matches(code.values, pattern)[code.index], message)


def check_blank_codes(places: SheetPlaces, findings: Findings) -> None:
    """A blank code is its parent's only child, and so can have no siblings."""
    for i, code in enumerate(places.codes):
        if i and code.blanks().any():
            blank, parents = code.blanks()[code.index], distinct_rows(places.codes[:i], len(places))[1]
            message = (
                f"is blank, though its {places.levels[i - 1]} has other rows with a code. "
                "Remove the row if it is a total, or give the code."
            )
            places.flag(findings, i, blank & np.isin(parents, parents[~blank]), message)
            findings.warn(
                f"{places.sheet.place(int(places.firsts[blank].min()), places.columns[i])}: a blank code was "
                f"taken for the only {places.levels[i]} of its {places.levels[i - 1]}."
            )


def plain_digits(texts: pa.StringArray) -> pa.StringArray:
    """Long whole numbers, such as GEOIDs, without the formats that numbers get, if those lost no digit."""
    formatted = r"^(\d{9,}[.,]0+|\d{1,3}(,\d{3}){3,}|\d{1,3}([. ]\d{3}){4,}|\d[.,]\d{9,}[eE]\+\d\d)$"
    if not (chosen := matches(texts, formatted)).any():
        return texts

    def plain(text: str) -> str:
        mantissa, _, exponent = text.upper().partition("E+")
        digits = re.sub(r"\D", "", re.sub(r"^(\d{9,})[.,]0+$", r"\1", mantissa))
        return digits if not exponent or len(digits) == int(exponent) + 1 else text

    plains = pa.array(map(plain, texts.filter(chosen).to_pylist()))
    return pc.replace_with_mask(texts, pa.array(chosen), plains)

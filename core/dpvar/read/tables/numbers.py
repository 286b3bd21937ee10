"""Numbers as people write them, with either decimal mark and with thousands separators."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Bools, Floats
from dpvar.read.tables import Column, Findings, Sheet, matches, quoted

LARGEST = 2.0**53

# The Census Bureau's codes for an estimate or a margin that is missing or withheld.
_SENTINELS = [-float(str(digit) * 9) for digit in (2, 3, 5, 6, 8, 9)]
_PLACEHOLDER = r"(?i)\((x|d|s|na)\)|x|n|n/?a|null|none|--?|\.{1,3}|\*+"


def _grammar(decimal: str, thousands: str) -> str:
    groupings = [rf"[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+" for mark in (thousands, " ", "'", "_")]
    lakhs = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    whole = "|".join([r"\d+", lakhs, *groupings])
    return rf"^[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d{{1,3}})?$"


_DECIMAL, _THOUSANDS = "decimal mark", "thousands separator"
_OTHER = {".": ",", ",": "."}
_GRAMMARS = {mark: _grammar(mark, other) for mark, other in _OTHER.items()}


def read_numbers(
    sheet: Sheet,
    name: str,
    findings: Findings,
    *,
    whole: bool = False,
    decimal: str | None = None,
    blanks: bool = False,
) -> Floats:
    """A column's numbers, of shape (rows,). Where a field has a problem, it is noted and its number is NaN.

    `whole` says that whole numbers are expected, which settles what "1,234" means; it checks nothing.
    With `blanks`, an empty field is NaN but no problem.
    """
    if pc.ascii_is_decimal(values := sheet[name].values).true_count == len(values):
        plain = np.array(values.cast(pa.float64()), dtype=np.float64)
        if (plain < LARGEST).all():
            return plain[sheet[name].index]
    texts, valid, two_ways = _readings(sheet[name])
    mark = decimal or decimal_mark(sheet, sheet[name], whole, findings)
    if mark is None:
        remedy = 'Remove the thousands separators, or set `reading.decimal` to "." or ",".'
        message = f"could hold a decimal mark or a thousands separator. {remedy}"
        findings.add_values(sheet, name, two_ways, message)
    usable = valid[mark] if mark else valid["."] & ~two_ways
    mark = mark or "."
    bare = pc.replace_substring_regex(pc.if_else(usable, texts, "nan"), f"[{_OTHER[mark]} '_]|^\\+", "")
    numbers = np.array(pc.replace_substring(bare, ",", ".").cast(pa.float64()), dtype=np.float64)

    clash = f'does not use "{mark}" as its decimal mark, as the column does. Write its numbers in one way.'
    findings.add_values(sheet, name, valid[_OTHER[mark]] & ~valid[mark], clash)
    is_fine = valid["."] | valid[","] | (sheet[name].blanks() & blanks)
    findings.add_values(sheet, name, ~is_fine, _not_a_number)
    sentinel, huge = np.isin(numbers, _SENTINELS), np.abs(numbers) >= LARGEST
    code = "is the Census Bureau's code for a missing value. Replace it with the count, or remove the row."
    findings.add_values(sheet, name, sentinel, code)
    findings.add_values(sheet, name, huge, "is too large to hold exactly. Use numbers below 2^53.")
    numbers[sentinel | huge] = np.nan
    return numbers[sheet[name].index]


def _readings(column: Column) -> tuple[pa.StringArray, dict[str, Bools], Bools]:
    """The distinct values; which are numbers under each decimal mark; and which differ between the two."""
    texts = _in_ascii(column.values)
    marked = matches(texts, "[.,]")
    with_point = matches(texts, _GRAMMARS["."])
    with_comma = matches(texts, _GRAMMARS[","]) if marked.any() else with_point
    return texts, {".": with_point, ",": with_comma}, with_point & with_comma & marked


def _in_ascii(texts: pa.StringArray) -> pa.StringArray:
    """Full-width digits, no-break spaces, and typeset minus signs and apostrophes as their plain forms."""
    if pc.all(pc.string_is_ascii(texts)).as_py() is not False:
        return texts
    plain = {0x2212: "-", 0x2019: "'"}
    for text in texts.to_pylist():
        for c in text:
            # Not every compatible form: a superscript is a footnote, and no digit of the number.
            if c.isspace() or unicodedata.east_asian_width(c) == "F":
                plain[ord(c)] = unicodedata.normalize("NFKC", c)
    return pa.array([text.translate(plain) for text in texts.to_pylist()], pa.string())


def decimal_mark(sheet: Sheet, column: Column, whole: bool, findings: Findings) -> str | None:
    """The decimal mark of some of a sheet's fields, or None where it matters and cannot be told."""
    if not matches(column.values, "[.,\uff0c\uff0e]").any():
        return "."
    texts, valid, two_ways = _readings(column)
    times = np.bincount(column.index, minlength=len(texts))
    votes = {mark: int(times[valid[mark] & ~valid[_OTHER[mark]]].sum()) for mark in valid}
    if votes[","] > votes["."] and not sheet.separator and (two_ways & matches(texts, r"\.")).any():
        return None  # Text such as "2,5" says nothing of a typed 1.234 beside it.
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if not two_ways.any():
        return "."
    # Every mark has one to three digits before it, and exactly three after it.
    doubtful = texts.filter(two_ways)
    mark, *others = (mark for mark in valid if matches(doubtful, f"[{mark}]").any())
    separator = sheet.separator or ","
    role = None if others else _likely_role(mark, separator, texts, doubtful, whole)
    if role is None:
        return None
    decimal, other = (mark, _OTHER[mark]) if role == _DECIMAL else (_OTHER[mark], mark)
    if (decimal, separator) != (".", ","):
        findings.warn(
            f'{sheet.name}: the "{mark}" in numbers such as {quoted(doubtful[0].as_py())} was read as a '
            f'{role}. If that is wrong, set `reading.decimal` to "{other}".'
        )
    return decimal


def _likely_role(mark: str, separator: str, texts: pa.Array, doubtful: pa.Array, whole: bool) -> str | None:
    """What the mark is where all marked numbers are like 1.234, or None if it could be either."""
    if (mark, separator) == (".", ","):
        return _DECIMAL
    # Files with semicolons come from countries that write decimal commas.
    usual_for_thousands = mark == ("." if separator == ";" else ",")
    # Beside small whole numbers, a mark on the large ones alone separates thousands.
    beside_bare = matches(texts, r"^-?\d{1,3}$").any()
    if matches(texts, r"^-?\d{4,}$").any() and separator != ",":
        return None if usual_for_thousands else _DECIMAL
    if whole:
        padded = matches(doubtful, "000$").all() and separator != ","
        return _THOUSANDS if beside_bare or (usual_for_thousands and not padded) else None
    if beside_bare:
        return _THOUSANDS if separator == "," else None
    return None if usual_for_thousands else _DECIMAL


def _not_a_number(text: str) -> str:
    if not text:
        return "the number is empty. Write 0 if it is zero, or remove the row."
    if re.fullmatch(_PLACEHOLDER, text):
        return f"{quoted(text)} marks a missing or withheld value. Give the number, or remove the row."
    if re.fullmatch(r"\([\d.,]+\)|[\d.,]+-", text):
        return f"{quoted(text)} could be a negative number or a footnote. Write a negative as in -12."
    if text.startswith("#"):
        return f"{quoted(text)} is a spreadsheet's error, not a number. Mend the formula and save again."
    if text.lower().lstrip("+-") in ("nan", "inf", "infinity"):
        return f"{quoted(text)} is not a finite number. Give the number, or remove the row."
    return f"{quoted(text)} is not a number. Correct it, or remove the row if it holds headings or notes."

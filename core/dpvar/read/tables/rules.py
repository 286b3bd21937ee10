"""Counts that cannot be right: those that a mechanism cannot produce, and totals among their parts."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from dpvar.arrays import Bools, Floats
from dpvar.census.geography import STATES
from dpvar.read.tables import Column, Findings, SheetPlaces, distinct_rows, matches, positions
from dpvar.read.tables.entries import SheetEntries
from dpvar.read.tables.findings import IS_TOTAL
from dpvar.spec.base import MAX_PROBLEMS
from dpvar.spec.mechanism import MechanismSpec

# A total that got noise of its own is near the sum of its parts, and seldom equal to it.
_TOLERANCE = 0.005
_LEAST_TOTAL = 1000


@dataclass(frozen=True)
class CountRules:
    nonnegative: bool = False
    integer: bool = False
    threshold: float | None = None
    presence_matters: bool = False
    """Whether an absent cell differs from a zero."""


def count_rules(mechanism: MechanismSpec | None, truth: bool) -> CountRules:
    """With `truth`, the counts are the mechanism's input, so none were withheld."""
    if mechanism is None:
        return CountRules()
    # The mechanism checks one that differs by cell.
    threshold = None if truth or isinstance(mechanism.withheld_below, dict) else mechanism.withheld_below
    return CountRules(mechanism.nonnegative, mechanism.integer, threshold, mechanism.presence_matters)


def check_values(entries: SheetEntries, rules: CountRules, findings: Findings) -> None:
    """Note counts that the mechanism could not have produced."""
    values = entries.values
    if values is None:
        return
    broken = []
    remedy = "Correct it. If the column holds no counts, name the one that does in `reading.columns`."
    if rules.nonnegative:
        rule = "is negative, which a `nonnegative` mechanism cannot produce."
        broken.append((values < 0, f"{rule} {remedy}"))
    if rules.integer:
        rule = "is not a whole number, as those of an `integer` mechanism are."
        broken.append((values > np.floor(values), f"{rule} {remedy}"))
    if rules.threshold is not None:
        rule = f"is below the threshold of {rules.threshold:g}, so it would have been withheld."
        broken.append((values < rules.threshold, f"{rule} Remove it, or correct `threshold`."))
    sheet = entries.places.sheet
    for chosen, message in broken:
        for entry in np.flatnonzero(chosen)[:MAX_PROBLEMS].tolist():
            row, column = entries.row(entry), entries.value_column(entry)
            text = sheet[column][row] if column and not entries.is_census else f"{values[entry]:g}"
            grouped = text[-4:-3] == "." and values[entry] % 1 and not text.startswith("0")
            hint = ' If the point separates thousands, set `reading.decimal` to ",".' if grouped else ""
            findings.add(sheet, row, column, f"the count {text} {message}{hint}")


def check_totals(entries: SheetEntries, findings: Findings, *, is_listed: bool) -> None:
    """Look for a leaf that is as large as all its siblings together.

    With a code such as 000, it is a total. Otherwise it could be a city beside its countryside, so there is
    only a warning, and only if every parent has one.
    """
    places = entries.places
    if entries.values is None or entries.is_census or not places.levels:
        return
    sizes = np.bincount(entries.place_of_entries(), np.nan_to_num(entries.values), len(places))
    if not is_listed and not matches(places.codes[-1].values, r"^\d*$").all():
        message = (
            "is the sum of other rows, as a county is of its towns, so people would be counted twice. "
            "Keep the rows of one level. If it is no sum, list all the rows in `geographies`."
        )
        places.flag(findings, len(places.levels) - 1, _sums_of_others(places, sizes.astype(float)), message)
    parent = distinct_rows(places.codes[:-1], len(places))[1]
    siblings = np.bincount(parent, sizes)[parent] - sizes
    telling = np.bincount(parent, sizes > 0) > 2
    suspect = telling[parent] & (sizes >= _LEAST_TOTAL) & (np.abs(sizes - siblings) <= _TOLERANCE * sizes)
    if not suspect.any():
        return
    code = places.codes[-1]
    zeros = matches(code.values, "^00+$")[code.index]
    message = f"is as large as the rest of its level together, so it {IS_TOTAL}"
    places.flag(findings, len(places.levels) - 1, suspect & zeros, message)
    if np.bincount(parent, suspect)[telling].all():
        findings.warn(
            f"{places.sheet.place(int(places.firsts[suspect].min()))}: this {places.levels[-1]} is as large "
            "as all those beside it together. If it is their total, remove its rows."
        )


def _sums_of_others(places: SheetPlaces, sizes: Floats) -> Bools:
    """Which places hold others of the same column, where several levels are told apart by name alone."""
    code, found = places.codes[-1], np.zeros(len(places), np.bool_)
    # "Ashby town, Alder County" is in "Alder County".
    ends = pc.replace_substring_regex(code.values, r"^[^,;]*([,;]\s*|$)", "").take(code.index)
    holder = positions(ends, code.text())
    held = np.bincount(holder[holder >= 0], sizes[holder >= 0], len(places))
    found |= (held > 0) & (held <= sizes) & matches(code.text(), r"\pL")
    # Each level adds up to the whole, so that the largest row is a half, a third or a quarter of them all.
    top = int(sizes.argmax())
    is_telling = sizes[top] % 100 or found.any() or code[top] in STATES.values()
    if len(places) > 4 and is_telling and sizes[top] >= _LEAST_TOTAL and np.sum(sizes == sizes[top]) == 1:
        found[top] |= sizes.sum() / sizes[top] in (2, 3, 4)
        # Where only one level is whole, its rows end in one word, such as County, or are a state's largest.
        kind = Column.of(pc.replace_substring_regex(code.text(), r"^[^,]* |,.*$", "")).index
        found[top] |= np.any(np.delete(np.bincount(kind, sizes), kind[top]) == sizes[top])
        found[top] |= code[top] in STATES.values() and 2 * sizes[top] in np.cumsum(np.sort(sizes)[::-1])
    # Or all through the file, a subtotal stands above or beneath its parts.
    for order in (np.argsort(places.firsts), np.argsort(-places.firsts)):
        sums, heads, start = np.cumsum(sizes[order]), list[int](), 0
        while start < len(order) and (size := sizes[order[start]]) >= _LEAST_TOTAL:
            end = int(np.searchsorted(sums, sums[start] + size, "right")) - 1
            if end <= start or sums[end] != sums[start] + size:
                break
            heads, start = [*heads, order[start]], end + 1
        found[heads] |= start == len(order) > 2 * len(heads) > 2
    return found

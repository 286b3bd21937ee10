"""Totals rows that only their size gives away."""

import numpy as np

from dpvar.read.tables.column import distinct_rows, matches
from dpvar.read.tables.entries import Entries
from dpvar.read.tables.findings import IS_TOTAL, Findings

# A total that got noise of its own is near the sum of its parts, and seldom equal to it.
_TOLERANCE = 0.005
_LEAST_TOTAL = 1000


def check_totals(entries: Entries, findings: Findings) -> None:
    """Look for a leaf that is as large as all its siblings together.

    With a code such as 000, it is a total. Otherwise it could be a city beside its countryside, so there is
    only a warning, and only if every parent has one.
    """
    places = entries.places
    if entries.values is None or entries.is_census or not places.levels:
        return
    sizes = np.bincount(entries.place_of_entries(), np.nan_to_num(entries.values), len(places))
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

"""Which counts a mechanism could have produced."""

from dataclasses import dataclass

import numpy as np

from dpvar.read.tables.entries import Entries
from dpvar.read.tables.findings import Findings
from dpvar.spec.base import MAX_PROBLEMS
from dpvar.spec.mechanism import MechanismSpec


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
    threshold = None if truth else mechanism.withheld_below
    return CountRules(mechanism.nonnegative, mechanism.integer, threshold, mechanism.presence_matters)


def check_values(entries: Entries, rules: CountRules, findings: Findings) -> None:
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

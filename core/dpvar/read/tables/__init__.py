"""Tables of any origin: their layouts and checks, and the few things that every reader works with."""

from dpvar.read.tables.column import Column, as_mask, distinct_rows, matches, positions
from dpvar.read.tables.findings import Findings
from dpvar.read.tables.places import SheetPlaces, column_for
from dpvar.read.tables.sheet import Sheet, listing, quoted

__all__ = [
    "Column",
    "Findings",
    "Sheet",
    "SheetPlaces",
    "as_mask",
    "column_for",
    "distinct_rows",
    "listing",
    "matches",
    "positions",
    "quoted",
]  # fmt: skip

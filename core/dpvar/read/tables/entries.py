"""What every layout of counts comes down to, and from there to each leaf's histogram."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from dpvar.arrays import Floats, Ints, offsets
from dpvar.read.tables import Column, Findings, SheetPlaces
from dpvar.release.histograms import Histograms
from dpvar.spec.base import MAX_PROBLEMS
from dpvar.spec.release import AttributeSpec


@dataclass(frozen=True, eq=False)
class SheetEntries:
    """Counts, each with a geography and a category for every attribute, and a way back to its field."""

    layout: str
    """What was recognised, for people to read."""
    places: SheetPlaces
    attributes: tuple[AttributeSpec, ...]
    labels: tuple[Column, ...]
    """For each attribute, each entry's category."""
    label_columns: tuple[str | None, ...]
    values: Floats | None
    """Each entry's count, NaN where it has a problem; or None if each entry is one person."""
    value_columns: Column | str | None = None
    """The column of the counts, or that of each one."""
    rows: Ints | None = None
    """Each entry's row in the sheet; None if entries and rows are the same."""
    is_census: bool = False
    details: dict[str, Column] = field(default_factory=dict)
    """Names, housing units and so on, for each place."""
    universe: dict[str, list[str]] = field(default_factory=dict)
    """The categories that the counts are confined to, where the file shows that they are not of everyone."""
    variables: dict[str, sparse.csc_array] = field(default_factory=dict)
    """Other lines of census tables, each of shape (places, 1)."""

    def __len__(self) -> int:
        return self.places.sheet.rows if self.rows is None else len(self.rows)

    @property
    def add_up(self) -> bool:
        """Whether several entries for one cell are in the layout's nature."""
        return self.is_census or self.values is None

    def row(self, entry: int) -> int:
        return entry if self.rows is None else int(self.rows[entry])

    def value_column(self, entry: int) -> str | None:
        return self.value_columns[entry] if isinstance(self.value_columns, Column) else self.value_columns

    def place_of_entries(self) -> Ints:
        return self.places.of_row if self.rows is None else self.places.of_row[self.rows]


def leaf_histograms(
    entries: SheetEntries,
    leaf_of_place: Ints,
    cells: Ints,
    shape: tuple[int, int],
    add_up: bool,
    keep_zeros: bool,
    findings: Findings,
) -> Histograms:
    """`shape` is (leaves, cells). Entries whose leaf or cell is -1 have had their problems noted."""
    leaves, size = shape
    # Keys of 32 bits sort in half the time.
    kind: type[np.signedinteger[Any]] = np.int32 if (leaves + 1) * size < 2**31 else np.int64
    keys: Ints = (leaf_of_place * size).astype(kind)[entries.place_of_entries()]
    keys += cells
    keys[cells < 0] = -1
    if entries.values is None:
        keys.sort()
        starts = _run_starts(keys)
        keys, values = keys[starts], np.diff(starts, append=len(keys)).astype(np.float64)
    else:
        keys, values = _added(entries, keys, entries.values, add_up, findings)
    findings.check()
    if not keep_zeros:
        keys, values = keys[values != 0], values[values != 0]
    leaf, cell = np.divmod(keys, size)
    return Histograms(offsets(np.bincount(leaf, minlength=leaves)), cell.astype(np.int32), values + 0.0)


def _run_starts(keys: Ints) -> Ints:
    changed = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=changed[1:])
    return np.flatnonzero(changed)


def _added(
    entries: SheetEntries, keys: Ints, values: Floats, add_up: bool, findings: Findings
) -> tuple[Ints, Floats]:
    order = np.argsort(keys, kind="stable")
    keys, values = keys[order], values[order]
    starts = _run_starts(keys)
    if len(starts) == len(keys):
        return keys, values
    if not add_up:
        first = np.repeat(order[starts], np.diff(starts, append=len(keys)))
        repeats = np.flatnonzero((first != order) & (keys >= 0))
        for repeat in repeats[np.argsort(order[repeats])[:MAX_PROBLEMS]].tolist():
            _note_repeat(entries, int(order[repeat]), int(first[repeat]), findings)
    if (values % 1).any():
        # Fractions add up to the same bits only in the same order, and rows can come in any.
        values = values[np.lexsort((values, keys))]
    return keys[starts], np.add.reduceat(values, starts)


def _note_repeat(entries: SheetEntries, entry: int, first: int, findings: Findings) -> None:
    sheet, row = entries.places.sheet, entries.row(entry)
    file, number = sheet.origin(entries.row(first))
    earlier = f"row {number}" if file == sheet.origin(row)[0] else f"{file}, row {number}"
    place = entries.places.of_row[row]
    cell = ["/".join(code[place] for code in entries.places.codes)] * bool(entries.places.codes)
    cell += [labels[entry] for labels in entries.labels if entries.rows is None]
    message = f"this is a duplicate of {earlier}: both are for the cell ({', '.join(cell)[:200] or 'total'})."
    remedy = 'Remove one, make an attribute of the column in which they differ, or set `duplicates` to "add".'
    findings.add(sheet, row, None, f"{message} {remedy}")

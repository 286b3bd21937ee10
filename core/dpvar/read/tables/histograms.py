"""From entries to each leaf's histogram."""

from typing import Any

import numpy as np

from dpvar.arrays import Floats, Ints, offsets
from dpvar.read.tables.entries import Entries
from dpvar.read.tables.findings import Findings
from dpvar.release.histograms import Histograms
from dpvar.spec.base import MAX_PROBLEMS


def leaf_histograms(
    entries: Entries,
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
    entries: Entries, keys: Ints, values: Floats, add_up: bool, findings: Findings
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


def _note_repeat(entries: Entries, entry: int, first: int, findings: Findings) -> None:
    sheet, row = entries.places.sheet, entries.row(entry)
    file, number = sheet.origin(entries.row(first))
    earlier = f"row {number}" if file == sheet.origin(row)[0] else f"{file}, row {number}"
    place = entries.places.of_row[row]
    cell = ["/".join(code[place] for code in entries.places.codes)] * bool(entries.places.codes)
    cell += [labels[entry] for labels in entries.labels if entries.rows is None]
    findings.add(
        sheet,
        row,
        None,
        f"this is a duplicate of {earlier}: both are for the cell ({', '.join(cell)[:200] or 'total'}). "
        "Remove one, name the column in which they differ as an attribute, "
        'or set `duplicates` to "add" to add them up.',
    )

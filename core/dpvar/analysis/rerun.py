"""Replicates from a publisher's own function, which is rerun on the release (Ashmead, JSM 2019)."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Floats, Ints
from dpvar.assembly import MAX_TOTAL
from dpvar.effort import check_memory
from dpvar.errors import InputError
from dpvar.jobs.runner import Progress
from dpvar.mechanisms.interface import Block
from dpvar.queries.cells import category_codes
from dpvar.read.frames import as_table, is_frame
from dpvar.release.histograms import Histograms
from dpvar.release.model import OwnFunction, Release
from dpvar.replicates.array_file import write_arrays
from dpvar.replicates.chunks import ChunkFiles, write_histograms
from dpvar.replicates.kept import REPLICATES_FILE, write_kept

OwnMechanism: TypeAlias = Callable[[pa.Table], Any]

_PLACE = "mechanism"
_TAKES_ANY_COUNTS = {"type": "independent", "noise": "gaussian", "scale": 1}
"""Stands in the release's spec while its table is read. No number comes from it."""


def with_stand_in(job: Any) -> Any:
    """The job, ready to be parsed, without what only a mechanism of ours can honour."""
    if not isinstance(job, Mapping) or not isinstance(job.get("release"), Mapping):
        return job
    if job["release"].get("mechanism") is not None:
        raise InputError.at(
            "release.mechanism", "your function stands in place of this. Remove one of the two."
        )
    if job.get("seed") is not None:
        raise InputError.at("seed", "your function draws its own noise, which this cannot fix. Remove it.")
    if job.get("precision") is not None:
        raise InputError.at("precision", "your function is run a set number of times. Give `replicates`.")
    return {**job, "release": {**job["release"], "mechanism": _TAKES_ANY_COUNTS}}


def rerun(
    function: OwnMechanism, release: Release, replicates: int, folder: Path, progress: Progress
) -> OwnFunction:
    """Fills `folder` as a job with `keep_replicates` would have."""
    tree, cells = release.tree, release.schema.size
    rows = tree.size(tree.leaf_depth) * cells
    check_memory(200 * rows, _PLACE, f"a table of {rows:,} cells", "Use fewer geographies or categories.")
    released = release.counts[-1].dense(cells).ravel()
    nonnegative, integer = bool((released >= 0).all()), bool((released == np.rint(released)).all())
    table = _long_table(release, released.astype(np.int64) if integer else released)
    chunk, first, varied = folder / "chunk", released, False
    with write_arrays(chunk, {"replicates": [0, replicates], "fingerprint": ""}) as writer:
        for number in range(replicates):
            progress(number, replicates)
            counts = _counts(function(table), table, release)
            nonnegative &= bool((counts >= 0).all())
            integer &= bool((counts == np.rint(counts)).all())
            first = first if number else counts
            varied |= not np.array_equal(counts, first)
            level = Histograms.from_matrix(counts.reshape(-1, cells))
            for depth in range(tree.leaf_depth, -1, -1):
                write_histograms(
                    writer, Block(range(number, number + 1), depth, np.arange(len(level)), level)
                )
                level = level.add_up(tree.child_starts[depth - 1], cells) if depth else level
    if not varied:
        message = f"your function gave the same table all {replicates:,} times, which shows no error."
        raise InputError.at(_PLACE, f"{message} If it sets a seed, set that outside it.")
    write_kept(folder / REPLICATES_FILE, release, ChunkFiles([chunk], ""), "", lambda: None)
    chunk.unlink()
    progress(replicates, replicates)
    return OwnFunction(getattr(function, "__name__", type(function).__name__), nonnegative, integer)


def _long_table(release: Release, counts: Floats | Ints) -> pa.Table:
    """A row for every cell of every leaf. A zero gets noise too."""
    axes, codes = release.schema.attributes, release.tree.leaf_codes()
    leaves, cells = np.divmod(np.arange(len(counts)), release.schema.size)
    columns = {level: codes[level].take(leaves) for level in codes.column_names}
    for i, axis in enumerate(axes):
        columns[axis.name] = pa.array(axis.categories, pa.string()).take(category_codes(axes, i, cells))
    return pa.table(columns | {"count": counts})


def _counts(output: Any, table: pa.Table, release: Release) -> Floats:
    """What the function returned, in the order of `table`."""
    if not (is_frame(output) and hasattr(output, "columns")):
        message = f"your function must return a table or a data frame, but gave a {type(output).__name__}."
        raise InputError.at(_PLACE, f"{message} Return its input, with the released numbers in `count`.")
    given = as_table(output, _PLACE)
    for name in table.column_names:
        if given.column_names.count(name) != 1:
            message = f'the table that your function returned must have one column "{name}".'
            raise InputError.at(_PLACE, f"{message} Keep the columns that it was given.")
    try:
        values = np.asarray(given["count"].cast(pa.float64()).to_numpy())
    except pa.ArrowException:
        raise InputError.at(_PLACE, 'the column "count" must hold numbers. Correct your function.') from None
    for row in np.flatnonzero(~(np.abs(values) < MAX_TOTAL))[:1].tolist():
        raise _refusal(row, f"a count must be a number, but got {values[row]}. Was there a division by zero?")
    positions = _positions(given, release)
    order = np.argsort(positions, kind="stable")
    for row in order[1:][np.diff(positions[order]) == 0][:1].tolist():
        raise _refusal(row, "an earlier row has the same geography and categories. Return each cell once.")
    if len(positions) < len(table):
        message = f"your function returned {len(positions):,} of the {len(table):,} rows that it was given."
        remedy = (
            "Give 0 for a cell that is released as zero. If cells are withheld, use a spec's `threshold`."
        )
        raise InputError.at(_PLACE, f"{message} {remedy}")
    return values[order]


def _positions(given: pa.Table, release: Release) -> Ints:
    def among(labels: pa.ChunkedArray, known: pa.Array, what: str) -> Ints:
        found = np.asarray(pc.index_in(labels, value_set=known).fill_null(-1).to_numpy(), np.int64)
        for row in np.flatnonzero(found < 0)[:1].tolist():
            raise _refusal(
                row, f'"{labels[row]}" is not {what}. Keep the labels as they were given, as text.'
            )
        return found

    positions = np.zeros(len(given), np.int64)
    if codes := [given[level].cast(pa.string()) for level in release.tree.levels[1:]]:
        positions = among(pc.binary_join_element_wise(*codes, "/"), release.tree.ids[-1], "a geography")
    for axis in release.schema.attributes:
        own = among(
            given[axis.name].cast(pa.string()), pa.array(axis.categories), f"a category of {axis.name}"
        )
        positions = positions * len(axis.categories) + own
    return positions


def _refusal(row: int, message: str) -> InputError:
    return InputError.at(f"{_PLACE}, row {row + 1} of what it returned", message)

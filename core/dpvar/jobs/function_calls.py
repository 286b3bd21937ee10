"""One call of a publisher's own function: the table that it is given, and what it returns."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Floats, Ints
from dpvar.assembly import MAX_TOTAL
from dpvar.effort import check_memory
from dpvar.errors import InputError
from dpvar.queries.cells import category_codes
from dpvar.read.frames import as_table, is_frame
from dpvar.release.model import Release

OwnMechanism: TypeAlias = Callable[[pa.Table], Any]
PLACE = "mechanism"


class Caller:
    """Values have shape (measures, rows): the counts and then each sum, for every cell of every leaf."""

    def __init__(self, function: OwnMechanism, release: Release) -> None:
        self._function, self._release, schema = function, release, release.schema
        rows = len(release.counts[-1]) * schema.count_cells
        check_memory(200 * rows, PLACE, f"a table of {rows:,} cells", "Use fewer geographies or categories.")
        self._names, codes = ("count", *schema.sums), release.tree.leaf_codes()
        leaves, cells = np.divmod(np.arange(rows), schema.count_cells)
        self._labels = {level: codes[level].take(leaves) for level in codes.column_names}
        for i, axis in enumerate(schema.attributes):
            self._labels[axis.name] = pa.array(axis.categories, pa.string()).take(
                category_codes(schema.attributes, i, cells)
            )
        dense = release.counts[-1].dense(schema.size).reshape(-1, len(self._names), schema.count_cells)
        self.values: Floats = dense.swapaxes(0, 1).reshape(len(self._names), rows)
        """The release's own."""
        self.whole = (self.values == np.rint(self.values)).all(axis=1)

    def __call__(self, values: Floats) -> Floats:
        """With NaN in the rows that it withheld."""
        columns = (
            np.rint(own).astype(np.int64) if whole else own.copy()
            for own, whole in zip(values, self.whole, strict=True)
        )
        table = pa.table(self._labels | dict(zip(self._names, columns, strict=True)))
        output = self._function(table)
        if not (is_frame(output) and hasattr(output, "columns")):
            message = (
                f"your function must return a table or a data frame, but gave a {type(output).__name__}."
            )
            raise InputError.at(PLACE, f"{message} Return its input, with the released numbers in `count`.")
        given, found = as_table(output, PLACE), np.full(values.shape, np.nan)
        for name in table.column_names:
            if given.column_names.count(name) != 1:
                message = f'the table that your function returned must have one column "{name}".'
                raise InputError.at(PLACE, f"{message} Keep the columns that it was given.")
        numbers = [_numbers(given, name) for name in self._names]
        positions = _positions(given, self._release)
        order = np.argsort(positions, kind="stable")
        for row in order[1:][np.diff(positions[order]) == 0][:1].tolist():
            raise _refusal(
                row, "an earlier row has the same geography and categories. Return each cell once."
            )
        found[:, positions] = numbers
        return found

    def by_leaf(self, values: np.ndarray) -> np.ndarray:
        """From shape (measures, rows) to shape (leaves, cells)."""
        leaves = len(self._release.counts[-1])
        return values.reshape(len(values), leaves, -1).swapaxes(0, 1).reshape(leaves, -1)

    def described(self, row: int) -> str:
        return f"({', '.join(labels[row].as_py() for labels in self._labels.values()) or 'total'})"


def _numbers(given: pa.Table, name: str) -> Floats:
    try:
        values = np.asarray(given[name].cast(pa.float64()).to_numpy())
    except pa.ArrowException:
        raise InputError.at(PLACE, f'the column "{name}" must hold numbers. Correct your function.') from None
    for row in np.flatnonzero(~(np.abs(values) < MAX_TOTAL))[:1].tolist():
        message = f"a {'count' if name == 'count' else 'sum'} must be a number, but got {values[row]}."
        raise _refusal(row, f"{message} Was there a division by zero? To withhold a cell, leave its row out.")
    return values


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
    return InputError.at(f"{PLACE}, row {row + 1} of what it returned", message)

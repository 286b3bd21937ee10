"""Replicates as long tables, for use elsewhere. Replicate 0 is the release."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Floats, Ints, batches
from dpvar.estimates.row_tables import label_columns, label_fields
from dpvar.queries.cells import category_codes
from dpvar.queries.compiled import Piece
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.release.schema import Attribute
from dpvar.replicates.kept import Kept

FORMULA = (
    "Compute your statistic in the release (replicate 0) as x0, and in each replicate 1..n as xi. An absent "
    "row is zero. Then bias = mean(xi) - x0; variance = sum((xi - mean(xi))^2) / (n - 1); "
    "rmse = sqrt(sum((xi - x0)^2) / n); and x0 +/- 2.015 * rmse is a 90% interval."
)
_ROWS_IN_A_BATCH = 2**16


def histogram_table(release: Release, kept: Kept, depth: int, nodes: Ints) -> pa.RecordBatchReader:
    """A row for each non-zero cell of each node in each replicate, in the form that an import takes."""
    kept.verify(depth, nodes)
    levels, axes = release.tree.levels[1 : depth + 1], release.schema.attributes
    if release.schema.sums:
        axes = (Attribute("cell", ("count", *release.schema.sums)), *axes)
    texts = [(name, pa.string()) for name in (*levels, *(axis.name for axis in axes))]
    schema = _described([("replicate", pa.int32()), *texts, ("count", pa.float64())], kept.replicates)
    labels = [pa.array(axis.categories, pa.string()) for axis in axes]

    def batch(some: Ints, histograms: Histograms, first: int) -> pa.RecordBatch:
        if release.schema.variables:
            histograms = histograms.keep(histograms.cells < release.schema.count_cells)
        owners, replicates = np.divmod(histograms.row_of_entries(), len(histograms) // len(some))
        codes = pc.split_pattern(release.tree.ids[depth].take(some), "/")
        columns = [
            pa.array(replicates + first, pa.int32()),
            *(pc.list_element(codes, i).take(owners) for i in range(depth)),
            *(labels[i].take(category_codes(axes, i, histograms.cells)) for i in range(len(axes))),
            pa.array(histograms.values + 0.0),
        ]
        return pa.record_batch(columns, schema=schema)

    def all_batches() -> Iterator[pa.RecordBatch]:
        for span in batches(kept.entries(depth, nodes) + kept.replicates, _ROWS_IN_A_BATCH):
            yield batch(nodes[span], release.counts[depth].take(nodes[span]), 0)
            yield batch(nodes[span], kept.fetch(depth, nodes[span]), 1)

    return pa.RecordBatchReader.from_batches(schema, all_batches())


def row_replicate_schema(axes: Sequence[str], replicates: int) -> pa.Schema:
    return _described([*label_fields(axes), ("replicate", pa.int32()), ("value", pa.float64())], replicates)


def row_replicate_batches(
    piece: Piece, values: Floats, replicates: Floats, axes: Sequence[str]
) -> Iterator[pa.RecordBatch]:
    """A row for each of the piece's rows in the release and in each replicate, null where it is undefined."""
    count, labels = replicates.shape[1], label_columns(piece, axes)
    numbers = np.column_stack([values, replicates]).reshape(-1) + 0.0
    for start in range(0, len(numbers), _ROWS_IN_A_BATCH):
        some = numbers[start : start + _ROWS_IN_A_BATCH]
        rows, which = np.divmod(np.arange(start, start + len(some)), count + 1)
        columns = [
            *(column.take(rows) for column in labels),
            pa.array(which, pa.int32()),
            pa.array(some, from_pandas=True),
        ]
        yield pa.record_batch(columns, schema=row_replicate_schema(axes, count))


def _described(fields: list[object], replicates: int) -> pa.Schema:
    return pa.schema(fields, {"formula": FORMULA, "replicates": str(replicates)})

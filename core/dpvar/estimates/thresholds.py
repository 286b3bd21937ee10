"""Whether each row's true figure is above a number. Its interval says, so this needs no replicates."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from dpvar.errors import InputError

FIELDS = [pa.field("tested_threshold", pa.float64()), pa.field("above_threshold", pa.string())]


def with_answers(rows: pa.RecordBatchReader, above: Mapping[str, float]) -> pa.RecordBatchReader:
    """The same rows, which end in `FIELDS` if any query has a threshold in `above`."""
    if not above:
        return rows
    for field in FIELDS:
        if field.name in rows.schema.names:
            raise InputError.at(
                "above", f'its answers need the column "{field.name}". Rename that attribute.'
            )
    schema = pa.schema([*rows.schema, *FIELDS], rows.schema.metadata)
    names, numbers = pa.array(list(above), pa.string()), pa.array(list(above.values()), pa.float64())

    def answered(batch: pa.RecordBatch) -> pa.RecordBatch:
        threshold = numbers.take(pc.index_in(batch["query"], value_set=names))
        return pa.record_batch([*batch.columns, threshold, _answers(batch, threshold)], schema=schema)

    return pa.RecordBatchReader.from_batches(schema, map(answered, rows))


def _answers(rows: pa.RecordBatch, threshold: pa.Array) -> pa.Array:
    """As a comparison with that number gives. A row with no figure, such as a share of nobody, has none."""
    cases = pc.make_struct(
        pc.greater(rows["lower"], threshold),
        pc.less_equal(rows["upper"], threshold),
        pc.and_(pc.is_valid(threshold), pc.is_valid(rows["value"])),
    )
    return pc.case_when(cases, "yes", "no", "unclear")

"""Parquet files."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dpvar.limits import Limits
from dpvar.read.formats.builder import SheetBuilder
from dpvar.read.formats.header import Expected
from dpvar.read.formats.source import Source, check_expansion, reporting_damage
from dpvar.read.tables import Column, Sheet
from dpvar.read.tables.findings import check_limit

_BATCH_ROWS = 2**18


def read_parquet(source: Source, expected: Expected, limits: Limits) -> Sheet:
    with reporting_damage(source, "Parquet"):
        metadata = pq.read_metadata(source.path)
        check_limit(limits, "max_rows", metadata.num_rows, source.name, "rows", "Add them up into counts")
        size = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
        # A run of equal values takes next to no bytes in the file, but at least one each in memory.
        size = max(size, metadata.num_rows * metadata.num_columns)
        check_expansion(source.name, source.size(), size, limits)
        schema = metadata.schema.to_arrow_schema()
        # Text stays in its dictionary, or one long value in many rows would fill the memory.
        texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
        builder = SheetBuilder(source.name, "Parquet", schema.names, 1, expected, limits)
        # A name that comes twice cannot choose a column.
        names = [schema.names[i] for i in builder.needed] if len({*schema.names}) == len(schema) else None
        with pq.ParquetFile(source.path, read_dictionary=texts, page_checksum_verification=True) as file:
            for batch in file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False):
                batch.validate(full=True)
                columns = batch.columns if names else [batch.column(i) for i in builder.needed]
                builder.add([_column(column, expected) for column in columns], batch.num_rows)
    return builder.finish(keep_blank_rows=True)


def _column(array: pa.Array, expected: Expected) -> Column:
    if pa.types.is_nested(array.type) or pa.types.is_null(array.type) or _is_shapes(array):
        return Column.of([expected.as_text(value) for value in array.to_pylist()])
    if pa.types.is_dictionary(array.type):
        used = array.indices.dictionary_encode(null_encoding="encode")
        values = array.dictionary.take(used.dictionary)
    else:
        used = array.dictionary_encode(null_encoding="encode")
        values = used.dictionary
    texts = _texts(values).fill_null("")
    if pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
        texts = pc.replace_substring(texts, ".", expected.decimal or ".")
    return Column(values, used.indices.to_numpy()).replaced(texts)


def _is_shapes(array: pa.Array) -> bool:
    """Whether it holds well-known binary, which starts with its byte order, and not text."""
    is_binary = array.type in (pa.binary(), pa.large_binary())
    return is_binary and bool(pc.any(pc.match_substring_regex(array, r"^[\x00\x01]")).as_py())


def _texts(values: pa.Array) -> pa.StringArray:
    if not pa.types.is_floating(values.type):
        return values.cast(pa.string())
    # Arrow would write a large whole number, which may be a GEOID, with an exponent.
    numbers = values.cast(pa.float64())
    whole = pc.and_(pc.equal(numbers, pc.floor(numbers)), pc.less(pc.abs(numbers), 2.0**53))
    digits = pc.if_else(whole, numbers, 0.0).cast(pa.int64()).cast(pa.string())
    return pc.if_else(whole, digits, values.cast(pa.string()))

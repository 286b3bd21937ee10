"""How large an input or a result may be. The defaults sit above a national census."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Size = Annotated[int, Field(ge=1)]


class Limits(BaseModel):
    """Anything beyond one of these is refused with a `LimitError` that names it."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    max_bytes: Size = 32 * 2**30
    """Bytes in the files of one upload, as they are sent."""
    max_decompressed_bytes: Size = 64 * 2**30
    """Bytes in one file after decompression."""
    max_compression_ratio: Size = 500
    """How many times its own size a file may expand to, once past 256 MiB."""
    max_document_bytes: Size = 256 * 2**20
    """Bytes in a JSON, JSON Lines or xlsx file after decompression. These are parsed in memory."""
    max_rows: Size = 500_000_000
    """Rows in one table."""
    max_columns: Size = 16_384
    """Columns in one table."""
    max_cells: Annotated[int, Field(ge=1, lt=2**31)] = 10_000_000
    """Cells in the schema: the product of the attributes' numbers of categories."""
    max_levels: Size = 12
    """Geographic levels beneath the root."""
    max_nesting: Annotated[int, Field(ge=1, le=200)] = 32
    """Depth of arrays and objects in JSON."""
    max_result_rows: Size = 50_000_000
    """Rows in the result of one job."""


DEFAULT_LIMITS = Limits()

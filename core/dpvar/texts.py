"""Columns of text for rows.

Each of Arrow's functions takes as long to start as Python takes over dozens of rows. So Python does a few.
"""

from collections.abc import Sequence

import pyarrow as pa

from dpvar.arrays import Ints

FEW_ROWS = 64


def named(names: Sequence[str], codes: Ints) -> pa.StringArray:
    """The name at each code, or null for a negative one."""
    if len(codes) <= FEW_ROWS:
        return pa.array([names[code] if code >= 0 else None for code in codes.tolist()], pa.string())
    return pa.array(names, pa.string()).take(pa.array(codes, mask=codes < 0))


def taken(texts: pa.StringArray, rows: Ints) -> pa.StringArray:
    """A run of rows is not copied."""
    is_run = len(rows) == 1 or (len(rows) > FEW_ROWS and (rows[1:] - rows[:-1] == 1).all())
    return texts.slice(int(rows[0]), len(rows)) if is_run else texts.take(rows)

"""Names for the array types that cross module boundaries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dpvar.effort import checkpoint

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Indices: TypeAlias = NDArray[np.uint32]
"""A kernel need not test whether one of these is negative, as it does at each use of a signed index."""
Bools: TypeAlias = NDArray[np.bool_]
Keys: TypeAlias = NDArray[np.uint64]
Bytes: TypeAlias = NDArray[np.uint8]


def concatenated_ranges(starts: Ints, stops: Ints) -> Ints:
    """The integers of each `range(start, stop)`, one range after another."""
    lengths = stops - starts
    shifts = (stops - lengths.cumsum()).repeat(lengths)
    return np.asarray(shifts + np.arange(len(shifts), dtype=np.int64))


def offsets(lengths: Ints | Bools) -> Ints:
    """Where each of several runs starts, with the end of the last one appended."""
    starts = np.zeros(lengths.size + 1, np.int64)
    lengths.cumsum(dtype=np.int64, out=starts[1:])
    return starts


def distinct(values: Ints) -> Ints:
    """In rising order. `np.unique` is slow to start, and its hash table is slow for millions of values."""
    if len(values) < 2:
        return values
    ordered = np.sort(values)
    return np.asarray(ordered[np.append(True, ordered[1:] != ordered[:-1])])


def sums_by(groups: Ints, values: Floats | Ints | Bools, count: int = 0) -> Floats:
    """The sum of each group's values, for at least `count` groups."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)


def one_hot(columns: Ints, width: int) -> sparse.csr_array:
    """A row for each of `columns`, with a 1 there. A negative one gives an empty row."""
    kept = columns >= 0
    return sparse.csr_array(
        (np.ones(np.count_nonzero(kept)), columns[kept], offsets(kept)), (len(columns), width)
    )


def batches(sizes: Ints, limit: int) -> list[slice]:
    """Consecutive slices whose sizes add up to at most `limit`, or that hold a single item."""
    checkpoint()
    ends = offsets(sizes)
    slices, start = [], 0
    while start < len(sizes):
        stop = max(start + 1, int(np.searchsorted(ends, ends[start] + limit, side="right")) - 1)
        slices.append(slice(start, stop))
        start = stop
    return slices


def even_batches(count: int, size: int, limit: int) -> list[slice]:
    """As `batches`, of `count` items of one size."""
    checkpoint()
    step = max(limit // size if size else count, 1)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def narrowest(array: np.ndarray) -> np.ndarray:
    """Whole numbers in the smallest type that holds them all. Anything else is left as it is."""
    low, high = (array.min(), array.max()) if array.size else (0, 0)
    for dtype in (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.int64):
        if np.iinfo(dtype).min <= low and high < np.iinfo(dtype).max + 1:
            narrow = array.astype(dtype)
            return narrow if array.dtype.kind != "f" or np.array_equal(narrow, array) else array
    return array

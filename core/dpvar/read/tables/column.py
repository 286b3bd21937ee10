"""A column of text, held as its distinct values, so that checks cost nothing for each repeat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Bools, Ints, offsets

_BLANK = pa.scalar("")


def narrowed(index: Ints, size: int) -> Ints:
    """The same numbers, all below `size`, in the smallest type that holds them."""
    return index.astype(np.min_scalar_type(-max(size, 1)), copy=False)


def as_mask(booleans: pa.Array) -> Bools:
    return np.asarray(booleans.to_numpy(zero_copy_only=False), dtype=np.bool_)


def matches(values: pa.Array, pattern: str) -> Bools:
    """Which values hold a match of a regular expression."""
    return as_mask(pc.match_substring_regex(values, pattern))


def positions(values: pa.Array, among: pa.Array) -> Ints:
    """Where each of `values` first stands in `among`, or -1."""
    return np.array(pc.index_in(values, value_set=among).fill_null(-1), dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Column:
    """Row r holds `values[index[r]]`. Values are distinct and never null, and each is in some row."""

    values: pa.StringArray
    index: Ints

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, row: int) -> str:
        return str(self.values[int(self.index[row])].as_py())

    @classmethod
    def of(cls, texts: pa.Array | Sequence[str]) -> Self:
        encoded = (texts if isinstance(texts, pa.Array) else pa.array(texts, pa.string())).dictionary_encode()
        return cls.from_arrow(encoded)

    @classmethod
    def from_arrow(cls, encoded: pa.DictionaryArray) -> Self:
        return cls(encoded.dictionary, narrowed(encoded.indices.to_numpy(), len(encoded.dictionary)))

    @classmethod
    def join(cls, parts: Sequence["Column"]) -> Self:
        """The rows of the parts, one part after another."""
        if not parts:
            return cls.of([])
        if len(parts) == 1:
            return cls(parts[0].values, parts[0].index)
        merged = cls.of(pa.concat_arrays([part.values for part in parts]))
        firsts = offsets(np.array([len(part.values) for part in parts]))
        starts = offsets(np.array([len(part) for part in parts]))
        index = np.empty(starts[-1], merged.index.dtype)
        for i, part in enumerate(parts):
            renumbered = merged.index[firsts[i] : firsts[i + 1]]
            renumbered.take(part.index, out=index[starts[i] : starts[i + 1]], mode="clip")
        return cls(merged.values, index)

    def equals(self, other: "Column") -> bool:
        """Whether two columns that were read in the same way hold the same rows."""
        return bool(self.values.equals(other.values)) and np.array_equal(self.index, other.index)

    def text(self) -> pa.StringArray:
        return self.values.take(self.index)

    def take(self, rows: Ints) -> Self:
        index = self.index[rows]
        used = np.zeros(len(self.values), np.bool_)
        used[index] = True
        if used.all():
            return type(self)(self.values, index)
        return type(self)(self.values.filter(used), narrowed(np.cumsum(used) - 1, len(used))[index])

    def replaced(self, values: pa.StringArray) -> Self:
        """With new text for each distinct value. Values that become equal are merged."""
        merged = self.of(values)
        unmerged = len(merged.values) == len(values)
        return type(self)(merged.values, self.index if unmerged else merged.index[self.index])

    def rows_where(self, chosen: Bools) -> Ints:
        """The rows that hold one of the chosen values."""
        return np.flatnonzero(chosen[self.index]) if chosen.any() else np.zeros(0, np.int64)

    def blanks(self) -> Bools:
        """Which values are empty."""
        return as_mask(pc.equal(self.values, _BLANK))


def distinct_rows(columns: Sequence[Column], rows: int) -> tuple[Ints, Ints]:
    """Group equal rows: the first row of each group, in the order of their text, and each row's group."""
    # Files are mostly sorted, so only the first row of each run is worth hashing.
    starts_run = np.zeros(rows, np.bool_)
    starts_run[:1] = True
    for column in columns:
        starts_run[1:] |= column.index[1:] != column.index[:-1]
    heads = np.flatnonzero(starts_run)
    keys, span = np.zeros(len(heads), np.int64), 1
    for column in columns:
        if span * len(column.values) >= 2**63:
            keys, span = _ranks(keys)
        keys *= len(column.values)
        keys += np.argsort(pc.sort_indices(column.values).to_numpy())[column.index[heads]]
        span *= len(column.values)
    groups, count = _ranks(keys)
    firsts = np.full(count, rows, np.int64)
    np.minimum.at(firsts, groups, heads)
    return firsts, np.repeat(narrowed(groups, count), np.diff(heads, append=rows))


def _ranks(keys: Ints) -> tuple[Ints, int]:
    """Each key's place among the distinct keys in order, and how many those are."""
    encoded = pa.array(keys).dictionary_encode()
    rank = np.empty(len(encoded.dictionary), np.int64)
    rank[np.argsort(encoded.dictionary.to_numpy())] = np.arange(len(rank))
    return rank[encoded.indices.to_numpy()], len(rank)

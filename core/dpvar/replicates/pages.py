"""Replicates' histograms, packed by geography into two or three bytes for each non-zero cell."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from dpvar.arrays import Ints, concatenated_ranges, offsets
from dpvar.release.histograms import Histograms
from dpvar.replicates.array_file import ArrayFile, ArrayWriter, narrowest

_ESCAPE = -128
_PARTS = ("starts", "lengths", "cells", "small", "large")


@dataclass(frozen=True, eq=False)
class Page:
    """The histograms of a range of one depth's nodes in a range of replicates, node by node.

    `lengths` has shape (nodes, replicates). `cells` and `small` have an element for each entry. A value from
    -127 to 127 is in `small`; for any other, `small` holds -128 and the value is the next in `large`.
    `starts` has shape (2, nodes + 1): where each node begins in `cells`, and where in `large`.
    """

    starts: Ints
    lengths: Ints
    cells: Ints
    small: Ints
    large: np.ndarray

    @classmethod
    def pack(cls, histograms: Histograms, replicates: int) -> Self:
        """From rows in the order (node, replicate)."""
        values = histograms.values
        escaped = (np.abs(values) > 127) | (values != np.rint(values))
        starts = histograms.starts[::replicates]
        large_starts = np.searchsorted(np.flatnonzero(escaped), starts)
        return cls(
            narrowest(np.stack([starts, large_starts])),
            narrowest(histograms.lengths.reshape(-1, replicates)),
            narrowest(histograms.cells),
            np.where(escaped, _ESCAPE, values).astype(np.int8),
            narrowest(values[escaped]),
        )

    def take(self, nodes: Ints) -> Histograms:
        """Rows in the order (node, replicate), for nodes counted from the page's first."""
        begins, ends = self.starts[:, nodes].astype(np.int64), self.starts[:, nodes + 1].astype(np.int64)
        cells, small = _spans(begins[0], ends[0], self.cells, self.small)
        values = small.astype(np.float64)
        values[small == _ESCAPE] = self.large[concatenated_ranges(begins[1], ends[1])]
        return Histograms(offsets(self.lengths[nodes].reshape(-1)), cells.astype(np.int32), values)

    def entries(self) -> Ints:
        """How many entries each node has, over all the page's replicates."""
        starts: Ints = self.starts[0].astype(np.int64)
        return starts[1:] - starts[:-1]

    def write(self, writer: ArrayWriter, depth: int, first_node: int, first_replicate: int) -> None:
        writer.add(self.starts, page=[depth, first_node, first_replicate])
        for part in _PARTS[1:]:
            writer.add(getattr(self, part))


def _spans(begins: Ints, ends: Ints, *arrays: np.ndarray) -> list[np.ndarray]:
    """The same spans of each array, joined. Spans that touch are copied as one."""
    breaks = np.flatnonzero(begins[1:] != ends[:-1])
    begins, ends = begins[np.concatenate([[0], breaks + 1])], ends[np.append(breaks, -1)]
    spans = [slice(begin, end) for begin, end in zip(begins.tolist(), ends.tolist(), strict=True)]
    return [np.concatenate([array[span] for span in spans]) for array in arrays]


@dataclass(frozen=True, eq=False)
class StoredPage:
    """Where a page is, and what it covers."""

    file: ArrayFile
    position: int
    depth: int
    nodes: range
    replicates: range

    def load(self) -> Page:
        return Page(*self.file.read(range(self.position, self.position + len(_PARTS))))


def stored_pages(file: ArrayFile) -> Iterator[StoredPage]:
    for position, head in enumerate(file.heads):
        if "page" in head:
            (depth, node, replicate), (nodes, replicates) = head["page"], file.heads[position + 1]["shape"]
            yield StoredPage(
                file, position, depth, range(node, node + nodes), range(replicate, replicate + replicates)
            )

"""Replicates' histograms, packed by geography into two or three bytes for each non-zero cell."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from dpvar.arrays import Ints, narrowest, offsets
from dpvar.release.histograms import Histograms
from dpvar.replicates.array_file import ArrayFile, ArrayWriter
from dpvar.stored import parsing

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

    def write(self, writer: ArrayWriter, depth: int, first_node: int, first_replicate: int) -> None:
        writer.add(self.starts, page=[depth, first_node, first_replicate])
        for part in _PARTS[1:]:
            writer.add(getattr(self, part))


@dataclass(frozen=True, eq=False)
class StoredPage:
    """Where a page is, and what it covers."""

    file: ArrayFile
    position: int
    depth: int
    nodes: range
    replicates: range

    def take(self, nodes: Ints) -> Histograms:
        """Rows in the order (node, replicate), for nodes counted from the page's first."""
        entries, escapes = self._starts_at(runs := _runs(nodes))
        lengths, cells, small, large = (
            self.file.spans(self.position + part, spans)
            for part, spans in enumerate(
                [(runs * len(self.replicates)).tolist(), entries, entries, escapes], 1
            )
        )
        values = small.astype(np.float64)
        with parsing(self.file.path):
            values[small == _ESCAPE] = large
        return Histograms(offsets(lengths), cells.astype(np.int32), values)

    def entries(self) -> Ints:
        """How many entries each node has, over all the page's replicates."""
        starts: Ints = self.file.spans(self.position, [(0, len(self.nodes) + 1)]).astype(np.int64)
        return starts[1:] - starts[:-1]

    def _starts_at(self, runs: Ints) -> list[list[tuple[int, int]]]:
        """Where each run of nodes begins and ends, in `cells` and in `large`."""
        first, stop, width = int(runs.min()), int(runs.max()) + 1, len(self.nodes) + 1
        starts = self.file.spans(self.position, [(first, stop), (width + first, width + stop)])
        return list(starts.reshape(2, -1)[:, runs - first].tolist())


def _runs(nodes: Ints) -> Ints:
    """Where each run of consecutive nodes starts and stops, of shape (runs, 2). A run is read as one."""
    is_edge = np.ones(len(nodes) + 1, bool)
    is_edge[1:-1] = nodes[1:] != nodes[:-1] + 1
    return np.array([nodes[is_edge[:-1]], nodes[is_edge[1:]] + 1]).T


def stored_pages(file: ArrayFile) -> Iterator[StoredPage]:
    for position, head in enumerate(file.heads):
        if "page" in head:
            (depth, node, replicate), (nodes, replicates) = head["page"], file.heads[position + 1]["shape"]
            yield StoredPage(
                file, position, depth, range(node, node + nodes), range(replicate, replicate + replicates)
            )

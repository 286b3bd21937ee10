"""A chunk's file: each tabulation's answers in a range of replicates, and their histograms if they are kept.

Answers are stored with shape (answers, places, replicates), so that either one answer in every place or
every answer in a range of places is a few long reads. Whole answers are stored less the release's own,
which most often takes a byte each.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.errors import InputError
from dpvar.mechanisms.interface import Block
from dpvar.queries.tabulation import Sums, Tabulation, sorted_by_cell
from dpvar.replicates.array_file import ArrayFile, ArrayWriter, narrowest
from dpvar.replicates.pages import Page, StoredPage, stored_pages


class ChunkBatch:
    """Gathers the blocks of a few replicates, and then adds their answers to a chunk's file."""

    def __init__(
        self,
        writer: ArrayWriter,
        tabulations: Sequence[Tabulation],
        replicates: range,
        cells: int,
        keep: bool,
    ) -> None:
        self._writer, self._replicates, self._cells, self._keep = writer, replicates, cells, keep
        self._sums = [Sums(tabulation, len(replicates)) for tabulation in tabulations]

    def add(self, block: Block) -> None:
        block = replace(block, histograms=sorted_by_cell(block.histograms, self._cells))
        for sums in self._sums:
            sums.add_block(block, self._replicates.start)
        if self._keep:
            write_block(self._writer, block)

    def close(self, released: Sequence[Floats]) -> None:
        for index, (sums, own) in enumerate(zip(self._sums, released, strict=True)):
            answers = sums.total()
            whole = bool((answers == np.rint(answers)).all() and np.abs(answers).max() < 2**52)
            stored = narrowest(answers - np.rint(own)[..., None]) if whole else answers
            labels = {"tabulation": index, "first": self._replicates.start, "less_release": whole}
            self._writer.add(stored.transpose(1, 0, 2), **labels)


def write_block(writer: ArrayWriter, block: Block) -> None:
    """Stores histograms that are sorted by cell, as a page for each run of consecutive nodes."""
    count, histograms = len(block.replicates), block.histograms
    for run in np.split(np.arange(len(block.nodes)), np.flatnonzero(np.diff(block.nodes) != 1) + 1):
        rows = np.add.outer(run, np.arange(count) * len(block.nodes)).reshape(-1)
        page = Page.pack(
            histograms if count == 1 and len(run) == len(histograms) else histograms.take(rows), count
        )
        page.write(writer, block.depth, int(block.nodes[run[0]]), block.replicates.start)


class ChunkFiles:
    """The files of chunks that cover replicates 0 to `replicates`, read as one."""

    def __init__(self, paths: Sequence[Path], fingerprint: str) -> None:
        self._files = [ArrayFile(path) for path in paths]
        self.replicates = 0
        self._parts: dict[int, list[tuple[ArrayFile, int]]] = {}
        for file in self._files:
            start, stop = file.about["replicates"]
            if file.about["fingerprint"] != fingerprint:
                message = "some come from another release, seed, set of queries or version of dpvar."
                raise InputError.at("replicates", f"{message} Submit a new job.")
            if start != self.replicates:
                raise ValueError(f"a chunk starts at replicate {start}, where {self.replicates} was next")
            self.replicates = stop
            for position, head in enumerate(file.heads):
                if "tabulation" in head:
                    self._parts.setdefault(head["tabulation"], []).append((file, position))

    def answers(self, tabulation: int, places: slice, answers: Ints, released: Floats) -> Floats:
        """Of shape (places, answers, replicates), given the release's own, of shape (places, answers)."""
        result = np.empty((*released.shape, self.replicates))
        base = np.rint(released)[..., None]
        for file, position in self._parts[tabulation]:
            head, [stored] = file.heads[position], file.read(range(position, position + 1))
            target = result[..., head["first"] : head["first"] + stored.shape[2]]
            np.add(
                stored[answers, places].transpose(1, 0, 2), base if head["less_release"] else 0, out=target
            )
        return result

    def pages(self) -> list[StoredPage]:
        return [page for file in self._files for page in stored_pages(file)]

"""A chunk's file: for a range of replicates, each tabulation's answers, or the histograms if they are kept.

Answers are stored with shape (answers, places, replicates), so that either one answer in every place or
every answer in a range of places is a few long reads. Whole answers are stored less the release's own,
which most often takes a byte each.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dpvar.arrays import Floats, Ints, narrowest
from dpvar.errors import InputError
from dpvar.mechanisms.interface import Block
from dpvar.replicates.array_file import ArrayFile, ArrayWriter
from dpvar.replicates.pages import Page, StoredPage, stored_pages


def write_answers(
    writer: ArrayWriter, tabulation: int, first: int, answers: Floats, released: Floats
) -> None:
    """Stores answers of shape (places, answers, replicates), for the replicates from `first` on."""
    whole = bool((answers == np.rint(answers)).all() and np.abs(answers).max() < 2**52)
    stored = narrowest(answers - np.rint(released)[..., None]) if whole else answers
    writer.add(stored.transpose(1, 0, 2), tabulation=tabulation, first=first, less_release=whole)


def write_histograms(writer: ArrayWriter, block: Block) -> None:
    """Stores histograms that are sorted by cell, as a page for each run of consecutive nodes."""
    count, nodes = len(block.replicates), block.nodes
    histograms = block.histograms.keep(block.histograms.values != 0)
    for run in np.split(np.arange(len(nodes)), np.flatnonzero(np.diff(nodes) != 1) + 1):
        rows = np.add.outer(run, np.arange(count) * len(nodes)).reshape(-1)
        page = Page.pack(histograms.take(rows), count)
        page.write(writer, block.depth, int(nodes[run[0]]), block.replicates.start)


class ChunkFiles:
    """The files of chunks that cover replicates 0 to n, read as one."""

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
        parts = [
            (file.heads[position], file.take(position, answers, places))
            for file, position in self._parts[tabulation]
        ]
        base = np.rint(released)[..., None]
        if all(head["less_release"] for head, _ in parts):
            # Joined while they are a byte or two each, so that the floats are written once, and in order.
            joined = np.concatenate([stored for _, stored in parts], axis=2)
            return np.asarray(np.add(joined.transpose(1, 0, 2), base, order="C"))
        whole = [stored.transpose(1, 0, 2) + base * head["less_release"] for head, stored in parts]
        return np.ascontiguousarray(np.concatenate(whole, axis=2))

    def pages(self) -> list[StoredPage]:
        return [page for file in self._files for page in stored_pages(file)]

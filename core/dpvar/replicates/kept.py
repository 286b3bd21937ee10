"""A finished job's replicates in full: at every level, each geography's histograms side by side."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy import sparse

from dpvar.arrays import Floats, Ints, batches
from dpvar.effort import checkpoint
from dpvar.errors import InputError
from dpvar.mechanisms.interface import Needed
from dpvar.queries.tabulation import Tabulation
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.replicates.array_file import ArrayFile, ArrayWriter, write_arrays
from dpvar.replicates.chunks import ChunkFiles
from dpvar.replicates.pages import Page, StoredPage, stored_pages
from dpvar.stored import StoredFolder
from dpvar.version import __version__

REPLICATES_FILE = "replicates.arrow"
_ENTRIES_IN_A_PAGE = 2**22


def write_kept(
    path: Path, release: Release, chunks: ChunkFiles, fingerprint: str, pulse: Callable[[], None]
) -> None:
    """Regroups pages of a few replicates each into pages of a few nodes in all replicates.

    The file is itself a chunk, of replicates 0 to n, so it can take the place of those it was made from.
    """
    pages, replicates = chunks.pages(), chunks.replicates
    about = {
        "replicates": [0, replicates],
        "fingerprint": fingerprint,
        "release": release.content_hash,
        "engine": __version__,
    }
    with write_arrays(path, about) as writer:
        for depth in range(len(release.tree.levels)):
            write_pages(writer, pages, depth, range(release.tree.size(depth)), replicates, pulse)


def write_pages(
    writer: ArrayWriter,
    pages: Sequence[StoredPage],
    depth: int,
    nodes: range,
    replicates: int,
    pulse: Callable[[], None],
) -> None:
    """Some nodes in all replicates, from pages that hold a few replicates each."""
    level = [
        p for p in pages if p.depth == depth and p.nodes.start < nodes.stop and nodes.start < p.nodes.stop
    ]
    sizes = np.full(max(page.nodes.stop for page in level), replicates)
    for page in level:
        sizes[page.nodes.start : page.nodes.stop] += page.entries()
    for span in batches(sizes[nodes.start : nodes.stop], _ENTRIES_IN_A_PAGE):
        own = slice(nodes.start + span.start, nodes.start + span.stop)
        Page.pack(_gather(level, own, replicates), replicates).write(writer, depth, own.start, 0)
        pulse()


def write_kept_leaves(
    path: Path, release: Release, leaves: Histograms, replicates: int, warnings: Sequence[str] = ()
) -> None:
    """Keeps histograms in the order (leaf, replicate), and their sums at every level above."""
    tree, level = release.tree, leaves
    about = {"replicates": [0, replicates], "fingerprint": None, "release": release.content_hash}
    with write_arrays(path, about | {"warnings": list(warnings)}) as writer:
        for depth in range(tree.leaf_depth, -1, -1):
            if depth < tree.leaf_depth:
                starts = tree.child_starts[depth]
                children = sparse.csr_array((np.ones(starts[-1]), np.arange(starts[-1]), starts))
                adding = sparse.kron(children, sparse.eye_array(replicates), format="csr")
                level = Histograms.from_matrix(adding @ level.matrix(release.schema.size))
            for span in batches(np.diff(level.starts[::replicates]) + replicates, _ENTRIES_IN_A_PAGE):
                rows = level.take(np.arange(span.start * replicates, span.stop * replicates))
                Page.pack(rows, replicates).write(writer, depth, span.start, 0)


def _gather(pages: Sequence[StoredPage], span: slice, replicates: int) -> Histograms:
    parts, targets = [], []
    for page in pages:
        start, stop = max(span.start, page.nodes.start), min(span.stop, page.nodes.stop)
        if start < stop:
            nodes = np.arange(start, stop)
            parts.append(page.take(nodes - page.nodes.start))
            own = np.arange(page.replicates.start, page.replicates.stop)
            targets.append(np.add.outer((nodes - span.start) * replicates, own).reshape(-1))
    target = np.concatenate(targets)
    sources = np.full((span.stop - span.start) * replicates, -1)
    sources[target] = np.arange(len(target))
    if len(target) != len(sources) or (sources < 0).any():
        raise ValueError("the chunks do not hold each node once in each replicate")
    return Histograms.stack(parts).take(sources)


class Paged:
    """A file's pages, each of some nodes in all replicates."""

    def __init__(self, file: ArrayFile) -> None:
        self.pages: dict[int, list[StoredPage]] = {}
        for page in stored_pages(file):
            self.pages.setdefault(page.depth, []).append(page)
        self._firsts = {d: np.array([page.nodes.start for page in level]) for d, level in self.pages.items()}

    def fetch(self, depth: int, nodes: Ints) -> Histograms:
        checkpoint()
        firsts = self._firsts[depth]
        pages = firsts.searchsorted(nodes, side="right") - 1
        cuts = [0, *((pages[1:] != pages[:-1]).nonzero()[0] + 1).tolist(), len(nodes)]
        parts = [
            self.pages[depth][pages[start]].take(nodes[start:stop] - firsts[pages[start]])
            for start, stop in pairwise(cuts)
        ]
        return parts[0] if len(parts) == 1 else Histograms.stack(parts)


class Kept(ABC):
    """Replicates in full, which are read as they are asked for."""

    replicates: int
    warnings: Sequence[str] = ()
    """Those of the import that they came from."""
    imported = False
    engine: str | None = __version__
    """The version that made them, which those before 0.3.0 did not record."""

    @abstractmethod
    def entries(self, depth: int, nodes: Ints) -> Ints:
        """About how many non-zero cells each node has, over all replicates."""

    @abstractmethod
    def fetch(self, depth: int, nodes: Ints) -> Histograms:
        """Rows in the order (node, replicate)."""

    def prepare(self, needed: Needed) -> None:
        """Says what is about to be fetched, for those that are made only when they are needed."""
        return

    def verify(self, depth: int, nodes: Ints) -> None:
        """For a reply that is streamed, and so could not report damage later."""
        self.prepare({depth: nodes})
        for span in batches(self.entries(depth, nodes) + self.replicates, _ENTRIES_IN_A_PAGE):
            self.fetch(depth, nodes[span])

    def answers(self, tabulation: Tabulation, places: slice, answers: Ints, released: Floats) -> Floats:
        return tabulation.part(places, answers).fetched(self.fetch, self.replicates)


class KeptHistograms(Kept):
    """A job's own. Threads may share it."""

    def __init__(self, folder: Path, release: Release) -> None:
        if REPLICATES_FILE not in StoredFolder(folder).names():
            message = "this job kept no replicates. Submit it again with `keep_replicates`, and ask that job."
            raise InputError.at("job", message)
        file = ArrayFile(folder / REPLICATES_FILE)
        if file.about["release"] != release.content_hash:
            raise InputError.at("job", "these replicates are of another release. Open them with their own.")
        self.replicates, self.warnings = file.about["replicates"][1], file.about.get("warnings", [])
        self.imported, self.engine = file.about["fingerprint"] is None, file.about.get("engine")
        self._paged, self._schema = Paged(file), release.schema
        self._entries = {
            d: np.concatenate([p.entries() for p in level]) for d, level in self._paged.pages.items()
        }

    def entries(self, depth: int, nodes: Ints) -> Ints:
        return self._entries[depth][nodes]

    def fetch(self, depth: int, nodes: Ints) -> Histograms:
        return self._paged.fetch(depth, nodes)

    def answers(self, tabulation: Tabulation, places: slice, answers: Ints, released: Floats) -> Floats:
        lacks_some = self.imported and self._schema.variables
        if lacks_some and tabulation.weights.indices.max(initial=0) >= self._schema.count_cells:
            message = (
                "imported replicates are of the release's attributes, and not of its other census tables."
            )
            raise InputError.at("variables", f"{message} Upload that table alone, and import them for it.")
        return super().answers(tabulation, places, answers, released)

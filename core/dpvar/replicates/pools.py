"""What the pools of a job's kept replicates give for totals and one-way margins, worked out in advance.

The file only saves time. Without it, or for other cells, another confidence or another version of dpvar, a
query computes the same numbers from the replicates. It has an array for each pool: its answers' results,
one after another, each compressed by itself.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from dpvar.arrays import Floats, offsets
from dpvar.estimates.pools import LEAST_TO_CALIBRATE, Key, Pools
from dpvar.estimates.smoothing import LEAST_REPLICATES
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.tabulation import Tabulation
from dpvar.release.model import Release
from dpvar.release.schema import Margin
from dpvar.replicates.array_file import ArrayFile, write_arrays
from dpvar.replicates.kept import KeptHistograms
from dpvar.stored import StoredFolder, parsing
from dpvar.version import __version__

POOLS_FILE = "pools.arrow"
_LAYOUT = 2
_ENTRIES_FOR_A_ROW = 16
"""A level gets one row for this many of its kept cells, at most, which bounds both the time and the space."""
_LEAST_PRICED = 100
"""Fewer replicates count as this many, since a pool of few is nearly as slow to work out."""


def write_pools(
    folder: Path,
    release: Release,
    mechanism: Mechanism,
    kept: KeptHistograms,
    confidence: float,
    pulse: Callable[[], None],
) -> None:
    """For the levels whose pools are large enough to be slow."""
    tree, pools = release.tree, Pools(release, mechanism)
    depths = [depth for depth in range(len(tree.levels)) if tree.size(depth) >= LEAST_TO_CALIBRATE]
    if not depths or kept.replicates < LEAST_REPLICATES or mechanism.traits.threshold is not None:
        return
    about = {"engine": __version__, "layout": _LAYOUT, "confidence": confidence}
    with write_arrays(folder / POOLS_FILE, about) as writer:
        for depth in depths:
            most = kept.entries(depth, np.arange(tree.size(depth))).mean() / _ENTRIES_FOR_A_ROW
            most *= max(_LEAST_PRICED / kept.replicates, 1)
            for by, margin in _margins(release, mechanism, most):
                for places in pools.places(depth):
                    pool, nodes = Tabulation(places, margin.matrix()), places.terms[depth].nodes
                    read = partial(kept.answers, pool)
                    results = pools.in_full(pool, read, kept.replicates, confidence)
                    packed = [pa.compress(result.tobytes(), "zstd", asbytes=True) for result in results]
                    starts = offsets(np.array([len(one) for one in packed])).tolist()
                    labels = {"pool": [depth, int(nodes[0]), len(nodes)], "by": by, "starts": starts}
                    writer.add(np.frombuffer(b"".join(packed), np.uint8), **labels)
                    pulse()


def _margins(release: Release, mechanism: Mechanism, most_rows: float) -> list[tuple[list[str], Margin]]:
    """The smallest first, for as long as their rows fit."""
    schema, chosen = release.schema, []
    for by in [[], *([axis.name] for axis in sorted(schema.attributes, key=lambda a: len(a.categories)))]:
        margin = schema.margin(by)
        if (most_rows := most_rows - margin.size) >= 0 and mechanism.answerable(margin.matrix()).all():
            chosen.append((by, margin))
    return chosen


def open_pools(folder: Path, release: Release, mechanism: Mechanism) -> Pools:
    """The pools of the replicates that are kept in `folder`."""
    if POOLS_FILE in StoredFolder(folder).names():
        file = ArrayFile(folder / POOLS_FILE)
        if (file.about["engine"], file.about.get("layout")) == (__version__, _LAYOUT):
            return Pools(release, mechanism, _StoredPools(file, release).find)
    return Pools(release, mechanism)


class _StoredPools:
    def __init__(self, file: ArrayFile, release: Release) -> None:
        self._file = file
        self._positions = {(*head["pool"][:2], *head["by"]): i for i, head in enumerate(file.heads)}
        self._answers = {
            np.flatnonzero(margin.rows == row).astype(np.int32).tobytes(): (by, row)
            for by in {tuple(head["by"]) for head in file.heads}
            for margin in [release.schema.margin(by)]
            for row in range(margin.size)
        }

    def find(self, key: Key) -> Floats | None:
        if key.confidence != self._file.about["confidence"] or key.cells not in self._answers:
            return None
        by, row = self._answers[key.cells]
        if (position := self._positions.get((key.depth, key.first_node, *by))) is None:
            return None
        head = self._file.heads[position]
        packed = self._file.spans(position, [head["starts"][row : row + 2]])
        with parsing(self._file.path):
            return np.frombuffer(pa.decompress(packed, 3 * 8 * head["pool"][2], "zstd")).reshape(3, -1)

"""A release: one published table, with what it counts and the mechanism that made it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from dpvar.arrays import Bools, Floats, Keys
from dpvar.release.histograms import Histograms
from dpvar.release.schema import Schema
from dpvar.release.tree import Tree
from dpvar.spec.mechanism import ExpandedSpec
from dpvar.spec.preset import PresetSpec
from dpvar.spec.recode import Recode
from dpvar.spec.release import ReleaseSpec

Counted = Literal["people", "adults", "some people", "housing units"]


@dataclass(frozen=True, eq=False, kw_only=True)
class CountTree:
    """A histogram at every node of a tree, which is all that TopDown runs on."""

    schema: Schema
    tree: Tree
    counts: tuple[Histograms, ...]
    """By depth. Leaves hold explicit zeros only where presence matters: `domain: listed`, or a threshold."""
    node_keys: tuple[Keys, ...]
    """By depth: a hash of each node's id, for its random stream."""
    geographies: pa.Table
    """The other columns of the geography list, as text, a row for each leaf in the tree's order."""
    top_depth: int = 0
    """The highest depth at which every node is a whole geography."""
    has_counts: bool = True
    """False for an accuracy preview, which has a mechanism and a geography but no data yet."""


@dataclass(frozen=True, eq=False)
class CensusMargin:
    """What a release is of the 2020 census: a margin of the table that one of the Bureau's runs made."""

    preset: PresetSpec
    counted: Counted
    lacking: Mapping[str, Floats]
    """By level: how much of each node the upload lacks. It is 0 for a whole one, and NaN if unknown."""
    recodes: list[Recode]
    """The run's groupings that the upload's categories nest in."""
    is_outdated: bool = False
    """Whether it was stored with edits to a mechanism that the preset no longer has."""


@dataclass(frozen=True, eq=False)
class OwnFunction:
    """A publisher's function: its name, and what its runs showed."""

    name: str
    nonnegative: bool
    integer: bool
    variances: Floats | None = None
    """That of each cell's noise where nothing holds it back, of shape (leaves, cells)."""
    limits: Floats | None = None
    """If it withholds: the threshold of each count that the release lacks, and 0 for the others."""
    drawn: Floats | None = None
    """Until they are kept: the replicates, of shape (replicates, leaves, cells)."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Release(CountTree):
    """Made by `assemble`, and never changed afterwards.

    What makes its replicates is its `function` if it has one, else the run of its `census`, else `mechanism`.
    """

    spec: ReleaseSpec
    """As submitted, without its rows. A preset is still a preset here."""
    mechanism: ExpandedSpec
    """With a preset expanded. Under `census`, the settings of the run's last stage, on the Bureau's table."""
    content_hash: str
    """SHA-256 of the geography ids, the labels and the counts, whatever order they came in."""
    warnings: tuple[str, ...] = ()
    """What was noted as it was read. Doubts that follow from its content are worked out when needed."""
    is_truth: bool = False
    """Whether it was uploaded as a study's true table, whose counts have no noise."""
    census: CensusMargin | None = None
    function: OwnFunction | None = None

    @property
    def recodes(self) -> list[Recode]:
        """The mechanism's recodes, which queries may use too."""
        return self.census.recodes if self.census else self.mechanism.own_recodes

    def totals(self, depth: int) -> Floats:
        """The people in each node of a level."""
        counts = self.counts[depth]
        cells = self.schema.count_cells
        return (counts if cells == self.schema.size else counts.keep(counts.cells < cells)).totals()

    def whole(self, depth: int) -> Bools:
        """Which nodes of a level are whole geographies, and not only the sum of what was uploaded of them."""
        if self.census:
            return np.asarray(self.census.lacking[self.tree.levels[depth]] == 0)
        return np.full(self.tree.size(depth), depth >= self.top_depth)

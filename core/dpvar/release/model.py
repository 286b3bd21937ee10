"""A release: one published table, with the mechanism that made it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dpvar.arrays import Bools, Floats, Keys
from dpvar.release.histograms import Histograms
from dpvar.release.schema import Schema
from dpvar.release.tree import Tree
from dpvar.spec.mechanism import ExpandedSpec
from dpvar.spec.recode import Recode
from dpvar.spec.release import ReleaseSpec


@dataclass(frozen=True, eq=False)
class Release:
    """Made by `assemble`, and never changed afterwards."""

    spec: ReleaseSpec
    """As submitted, without its rows. A preset is still a preset here."""
    mechanism: ExpandedSpec
    """The mechanism to rerun, with a preset expanded. A 2020 preset's has the Bureau's levels and axes."""
    top_depth: int
    """The highest depth at which every node is a whole geography."""
    schema: Schema
    tree: Tree
    node_keys: tuple[Keys, ...]
    """By depth: a hash of each node's id, for its random stream."""
    counts: tuple[Histograms, ...]
    """By depth. Leaves hold explicit zeros only where presence matters: `domain: listed`, or a threshold."""
    has_counts: bool
    """False for an accuracy preview, which has a mechanism and a geography but no data yet."""
    geographies: pa.Table
    """The other columns of the geography list, as text, a row for each leaf in the tree's order."""
    content_hash: str
    """SHA-256 of the geography ids, the labels and the counts, whatever order they came in."""
    warnings: tuple[str, ...]
    is_truth: bool = False
    """Whether it was uploaded as a study's true table, whose counts have no noise."""
    lacking: Mapping[str, Floats] | None = None
    """Under a 2020 preset, by level: how much of each node the upload lacks, or NaN if that is unknown."""
    groupings: list[Recode] | None = None
    """In place of the mechanism's recodes, where those are not of this schema."""

    @property
    def recodes(self) -> list[Recode]:
        """The mechanism's recodes, which queries may use too."""
        return self.mechanism.own_recodes if self.groupings is None else self.groupings

    def whole(self, depth: int) -> Bools:
        """Which nodes of a level are whole geographies, and not only the sum of what was uploaded of them."""
        if self.lacking is not None:
            return np.asarray(self.lacking[self.tree.levels[depth]] == 0)
        return np.full(self.tree.size(depth), depth >= self.top_depth)

    def warnings_with(self, others: Iterable[str]) -> list[str]:
        """Its own warnings and then those of some work on it, each once."""
        return list(dict.fromkeys([*self.warnings, *others]))

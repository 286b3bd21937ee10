"""What the completion knows of a release, or of some of its states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.mechanisms.census.frame import Frame
from dpvar.mechanisms.census.published import Layer, layers_of
from dpvar.mechanisms.census.shown import Shown
from dpvar.mechanisms.census.wholeness import CENSUS_LEVELS
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release


@dataclass(frozen=True, eq=False)
class Upload:
    frame: Frame
    cells: int
    cell_map: Ints
    """Which of its cells each of the production's adds to, or -1 outside its universe."""
    counts: Histograms
    has_counts: bool
    lacking: Mapping[str, Floats]
    """In the units of those cells."""
    layers: Sequence[Layer] = ()

    @classmethod
    def of(cls, release: Release, shown: Shown) -> Self:
        assert release.census
        frame, counts, lacking = (
            Frame.of(release.tree, release.geographies),
            release.counts[-1],
            release.census.lacking,
        )
        if (anchor := shown.cell_map.max()) >= release.schema.count_cells:
            each = (release.counts[0].dense(shown.cells)[0, anchor] + 1) / (release.totals(0)[0] + 1)
            lacking = {level: gaps * each for level, gaps in lacking.items()}
        layers = []
        if shown.lines:
            values = counts.matrix(shown.cells)[:, list(shown.lines)]
            layers = layers_of(shown.production, list(shown.lines.values()), np.arange(len(frame)), values)
        return cls(frame, shown.cells, shown.cell_map, counts, release.has_counts, lacking, layers)

    def part(self, leaves: slice) -> Self:
        spans = {level: self.frame.span(CENSUS_LEVELS.index(level), leaves) for level in self.lacking}
        return replace(
            self,
            frame=self.frame.part(leaves),
            counts=self.counts.take(np.arange(leaves.start, leaves.stop)),
            lacking={level: gaps[spans[level]] for level, gaps in self.lacking.items()},
            layers=[layer.part(leaves) for layer in self.layers],
        )

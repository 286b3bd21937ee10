"""What the completion knows of a release, or of some of its states."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dpvar.arrays import Floats
from dpvar.mechanisms.census.frame import Frame
from dpvar.mechanisms.census.wholeness import CENSUS_LEVELS
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.release.schema import Schema


@dataclass(frozen=True, eq=False)
class Upload:
    frame: Frame
    schema: Schema
    counts: Histograms
    has_counts: bool
    lacking: Mapping[str, Floats]

    @classmethod
    def of(cls, release: Release) -> Self:
        assert release.census
        frame = Frame.of(release.tree, release.geographies)
        return cls(frame, release.schema, release.counts[-1], release.has_counts, release.census.lacking)

    def part(self, leaves: slice) -> Self:
        spans = {level: self.frame.span(CENSUS_LEVELS.index(level), leaves) for level in self.lacking}
        return replace(
            self,
            frame=self.frame.part(leaves),
            counts=self.counts.take(np.arange(leaves.start, leaves.stop)),
            lacking={level: gaps[spans[level]] for level, gaps in self.lacking.items()},
        )

"""The errors that a quick run would miss, since each of its cells stands for many of the Bureau's.

The Bureau rounds each of those by itself, and splits a band of ages into years within each. Both errors grow
with the number of cells that hold anyone. Where a cell holds few, the split also evens their years out, which
flattens a college town's peak. All three are added to the counts that a node measures: every query then sees
them, so they pass into its output, and from there to its children.
"""

from dataclasses import dataclass, replace

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.mechanisms.census import constants as const
from dpvar.release.histograms import Histograms


@dataclass(frozen=True, eq=False)
class Lumping:
    bands: Ints
    """Each cell's row in the margin that the Bureau's first pass fits."""
    kept: Ints
    """Each cell's row in the coarser margin that its rounding keeps."""
    years: Ints
    """How many each cell spans."""

    def measured(self, rng: np.random.Generator, counts: Histograms, noise: Floats) -> Histograms:
        """`noise` has the variance with which each node measures one cell."""
        nodes, people = counts.row_of_entries(), np.maximum(counts.values, 1)
        bands, kept = (nodes * (own.max() + 1) + own[counts.cells] for own in (self.bands, self.kept))
        in_band = np.bincount(bands, people)[bands]
        rounding = const.ROUNDING * in_band**const.ROUNDING_POWER * people / in_band
        years = self.years[counts.cells]
        cells = years * const.SPLITTING * (people / years) ** const.SPLITTING_POWER
        splitting = np.maximum(noise[nodes] * (cells - 1), 1e-9)
        even = in_band * years / np.bincount(bands, years)[bands]
        flattening = (even - people) * np.minimum(const.FLATTENING / np.sqrt(in_band), 1)
        errors = _balanced(rng, rounding, kept) + _balanced(rng, splitting, bands) + flattening
        errors *= np.minimum(noise[nodes], 1)  # With no noise, the Bureau's cells need no rounding.
        return replace(counts, values=np.maximum(counts.values + errors, 0))


def _balanced(rng: np.random.Generator, variances: Floats, groups: Ints) -> Floats:
    """Normal errors, given that each group's add up to zero."""
    errors = rng.normal(0, np.sqrt(variances))
    return np.asarray(
        errors - variances * np.bincount(groups, errors)[groups] / np.bincount(groups, variances)[groups]
    )

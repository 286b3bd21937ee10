"""Whether a bootstrap has run often enough."""

import math
from dataclasses import dataclass

import numpy as np

from dpvar.estimates.rows import CERTAIN, Estimate

FIRST_REPLICATES = 25
SHARE_OF_ROWS = 0.9


@dataclass
class PrecisionTally:
    """Counts the noisy rows whose standard error is good to `target`, as a share of itself.

    That relative error is variance_mcse / (2 variance). A few replicates seldom show how heavy the tails
    are, so it is never taken to be under 1 / sqrt(2 (n - 1)), its value for normal errors. A row that has
    not varied yet counts as not precise.
    """

    target: float
    replicates: int
    rows: int = 0
    precise: int = 0

    def add(self, estimate: Estimate) -> None:
        noisy = ~estimate.has(CERTAIN) & ~np.isnan(estimate.value)
        self.rows += int(noisy.sum())
        if self.target * math.sqrt(2 * (self.replicates - 1)) >= 1:
            good = (estimate.variance > 0) & (estimate.variance_mcse <= 2 * self.target * estimate.variance)
            self.precise += int((noisy & good).sum())

    @property
    def share(self) -> float:
        return self.precise / self.rows if self.rows else 1.0

    @property
    def met(self) -> bool:
        return self.share >= SHARE_OF_ROWS

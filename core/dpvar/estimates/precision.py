"""Whether a bootstrap has run often enough."""

import math
from dataclasses import dataclass

import numpy as np

from dpvar.estimates.rows import Estimate
from dpvar.flags import CERTAIN

FIRST_REPLICATES = 25
SHARE_OF_ROWS = 0.9

_FEW_ROWS = 20
_REPLICATES_TO_SEE_TAILS = 100


@dataclass
class PrecisionTally:
    """Counts the noisy rows whose standard error is good to `target`, as a share of itself.

    That relative error is variance_mcse / (2 variance). A row that has not varied yet is not precise.
    """

    target: float
    replicates: int
    rows: int = 0
    precise: int = 0

    def add(self, estimate: Estimate) -> None:
        noisy = ~estimate.has(CERTAIN) & ~np.isnan(estimate.value)
        good = (estimate.variance > 0) & (estimate.variance_mcse <= 2 * self.target * estimate.variance)
        self.rows += int(noisy.sum())
        self.precise += int((noisy & good).sum())

    @property
    def share(self) -> float:
        if not self.rows:
            return 1.0
        return self.precise / self.rows if self.target >= self._least_credible_error() else 0.0

    @property
    def met(self) -> bool:
        return self.share >= SHARE_OF_ROWS

    def _least_credible_error(self) -> float:
        """A few replicates seldom show how heavy the tails are, so none is believed lighter than normal.

        A job of few rows would still stop whenever theirs happened to look light, with variances that are
        too small. Its tails are taken to be Laplace's, of excess kurtosis 3, until it can tell.
        """
        n = self.replicates
        excess = 3 * min(_REPLICATES_TO_SEE_TAILS / n, 1) if self.rows < _FEW_ROWS else 0
        return math.sqrt(2 / (n - 1) + excess / n) / 2

"""The parametric bootstrap: a row's error is how its replicates differ from the release."""

from dataclasses import dataclass

import numpy as np

from dpvar.arrays import Floats
from dpvar.estimates.certainty import mark_certain, settle
from dpvar.estimates.derived import derived
from dpvar.estimates.evidence import Evidence
from dpvar.estimates.grading import finish
from dpvar.estimates.linear import Linearised
from dpvar.estimates.moments import moments
from dpvar.estimates.pools import Pooled
from dpvar.estimates.rows import CERTAIN, Estimate, Flag
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import Piece
from dpvar.queries.statistics import OfCounts
from dpvar.release.model import Release
from dpvar.spec.reporting import Reporting


@dataclass(frozen=True, eq=False)
class Bootstrapped:
    """A piece's rows, and their replicates, of shape (rows, n), with NaN where one is undefined."""

    estimate: Estimate
    replicates: Floats


def bootstrap(
    release: Release,
    mechanism: Mechanism,
    piece: Piece,
    released: Floats,
    answers: Floats,
    reporting: Reporting,
    pooled: Pooled | None = None,
) -> Bootstrapped:
    """From the piece's answers in the release, (places, answers), and in replicates, (places, answers, n)."""
    if isinstance(piece.statistic, OfCounts):
        counts = bootstrap(release, mechanism, piece.of_counts, released, answers, reporting, pooled)
        estimate, drawn = derived(piece, counts.estimate, counts.replicates, reporting)
        assert drawn is not None
        return Bootstrapped(estimate, drawn)
    kinds = settle(mechanism, piece, released, answers)
    value, replicates = piece.values(released).copy(), piece.values(answers)
    estimate = moments(value, replicates - value[:, None])
    mark_certain(estimate, mechanism, piece, kinds, estimate.mse == 0)

    if pooled is not None:
        estimate.smoothed_std_error[:] = np.where(estimate.has(CERTAIN), 0, pooled.smoothed_std_error)
    linear = Linearised(release, mechanism, piece, released, answers)
    evidence = Evidence(estimate, estimate.rmse, replicates=replicates, pooled=pooled, linear=linear)
    finish(evidence, release, mechanism, piece, released, reporting)
    # The replicates take a withheld cell for zero, so they must not speak for a row that has no errors.
    unknowable = estimate.has(Flag.PARTLY_SUPPRESSED | Flag.OPEN_CATEGORY) & np.isnan(estimate.mse)
    silent = np.isnan(estimate.value) | unknowable
    if silent.any():
        replicates = np.where(silent[:, None], np.nan, replicates)
    return Bootstrapped(estimate, replicates)

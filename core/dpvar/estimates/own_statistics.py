"""The errors of a statistic whose form is unknown, from its values in the release and the replicates."""

import math
from collections.abc import Iterable

import numpy as np

from dpvar.arrays import Floats
from dpvar.doubts import Doubt
from dpvar.estimates.evidence import Evidence
from dpvar.estimates.grading import grade
from dpvar.estimates.intervals import set_intervals
from dpvar.estimates.methods import t_of
from dpvar.estimates.moments import moments
from dpvar.estimates.rows import Estimate
from dpvar.flags import Flag
from dpvar.spec.reporting import Reporting

_BIAS_AT_A_KINK = 1 / (math.sqrt(2) - 1)
"""The true bias over the replicates' bias, for |x| at x = 0 under normal noise.

There the bias goes as the noise's standard deviation. The release has the noise once and a replicate twice,
so the replicates show sqrt(2) - 1 of it. Away from the kink, and for a smooth statistic, they show more.
"""


def own_statistic(
    draws: Floats,
    at_mean: Floats,
    limits: tuple[Floats, Floats],
    reporting: Reporting,
    doubts: Iterable[Doubt] = (),
) -> Estimate:
    """`draws` has shape (rows, 1 + n), with the release first. `at_mean` is from the replicates' mean table.

    The bias has two parts: the mechanism's, b1 = at_mean - x0, and the rest, b2, from the function's
    curvature. They can cancel in the replicates and not in the release, since each may be up to k = 2.414
    times what the replicates show. Where the bias or a part of it exceeds the standard error s, the row is
    flagged and has no grade. Its interval also holds x0 - k1 b1 - k2 b2 +/- t s, for k1 and k2 from 1 to k.

    A statistic that moves in steps, as an award does, is off by a whole step or not at all. So the interval
    also holds each answer that a tail's worth of the replicates gave.
    """
    value, replicates = draws[:, 0].copy(), draws[:, 1:]
    estimate = moments(value, replicates - value[:, None])
    estimate.flag(Flag.ZERO_DENOMINATOR, np.isnan(value))
    for doubt in doubts:
        estimate.doubt(doubt, np.ones(len(value), bool))
    shifted = np.nan_to_num(at_mean - value)
    parts = np.stack([shifted, estimate.bias - shifted])
    largest = np.abs([estimate.bias, *parts]).max(axis=0)
    biased = (largest > estimate.std_error) & (largest > 1e-12 * np.abs(value))
    estimate.flag(Flag.BIAS_DOMINATES, biased)
    t, unseen = t_of(reporting.confidence), (_BIAS_AT_A_KINK - 1) * parts
    centre, reach = value - estimate.bias, t * estimate.std_error
    lower, upper = value - t * estimate.rmse, value + t * estimate.rmse
    np.minimum(lower, centre - np.maximum(unseen, 0).sum(axis=0) - reach, out=lower, where=biased)
    np.maximum(upper, centre - np.minimum(unseen, 0).sum(axis=0) + reach, out=upper, where=biased)
    least, most = np.array([_usual(row, (1 - reporting.confidence) / 2) for row in replicates]).T
    stretched = biased | (least < lower) | (most > upper)
    bounds = np.where(stretched, np.minimum(lower, least), np.nan), np.maximum(upper, most)
    evidence = Evidence(estimate, estimate.rmse, replicates=replicates, limits=limits, bounds=bounds)
    set_intervals(evidence, reporting)
    grade(estimate, reporting)
    return estimate


def _usual(replicates: Floats, tail: float) -> tuple[float, float]:
    """The least and the greatest answer that recurs in at least `tail` of the replicates."""
    answers, times = np.unique(replicates[~np.isnan(replicates)], return_counts=True)
    usual = answers[times >= max(tail * len(replicates), 2)]
    return usual.min(initial=np.inf), usual.max(initial=-np.inf)

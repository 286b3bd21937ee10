"""The errors of a statistic whose form is unknown, from its values in the release and the replicates."""

import math
from collections.abc import Iterable

import numpy as np

from dpvar.arrays import Floats
from dpvar.doubts import Doubt
from dpvar.estimates.evidence import Evidence
from dpvar.estimates.grading import grade
from dpvar.estimates.intervals import set_intervals
from dpvar.estimates.methods import t_of, z_of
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
    own_errors: Floats | None = None,
) -> Estimate:
    """`draws` has shape (rows, 1 + n), with the release first. `at_mean` is from the replicates' mean table.

    The bias has two parts: the mechanism's, b1 = at_mean - x0, and the rest, b2, from the function's
    curvature. They can cancel in the replicates and not in the release, since each may be up to k = 2.414
    times what the replicates show. Where the bias or a part of it exceeds the standard error s, the row is
    flagged and has no grade. Its interval also holds x0 - k1 b1 - k2 b2 +/- t s, for k1 and k2 from 1 to k.

    A statistic that moves in steps, as an award does, is off by a whole step or not at all. So the interval
    of one that has a recurring answer also holds the central share of its replicates.

    `own_errors` are its own standard errors, or NaN. Each end then reaches sqrt(reach^2 + (z x that)^2).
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
    set_intervals(
        Evidence(estimate, estimate.rmse, replicates=replicates, limits=limits, bounds=bounds), reporting
    )
    if own_errors is not None:
        _join(estimate, own_errors, largest, limits, reporting)
    grade(estimate, reporting)
    return estimate


def _join(
    estimate: Estimate, errors: Floats, bias: Floats, limits: tuple[Floats, Floats], reporting: Reporting
) -> None:
    """Adds the statistic's own error to rows that have their intervals. A bias within the two is minor."""
    rows, value = (errors > 0) & ~np.isnan(estimate.variance), estimate.value
    estimate.add_chance(np.where(errors > 0, errors**2, np.nan))
    estimate.unflag(Flag.BIAS_DOMINATES, rows & (bias <= estimate.std_error))
    own = z_of(reporting.confidence) * errors
    lower, upper = (
        np.clip(value + sign * np.hypot(np.nan_to_num(end - value), own), *limits)
        for sign, end in ((-1, estimate.lower), (1, estimate.upper))
    )
    estimate.set_interval("normal", lower, upper, rows & (estimate.interval < 0))
    estimate.lower[rows], estimate.upper[rows] = lower[rows], upper[rows]


def _usual(replicates: Floats, tail: float) -> tuple[float, float]:
    """The ends of the central replicates, if any answer recurs in a `tail` of them."""
    ordered, times = (
        np.sort(replicates[~np.isnan(replicates)]),
        max(math.ceil(tail * len(replicates) - 1e-9), 2),
    )
    if not (ordered[times - 1 :] == ordered[: max(len(ordered) - times + 1, 0)]).any():
        return np.inf, -np.inf
    return ordered[times - 1], ordered[-times]

"""What a districting plan is judged by, from its districts' rows, within each replicate."""

import numpy as np

from dpvar.arrays import Bools, Floats
from dpvar.estimates.comparisons import Side
from dpvar.estimates.evidence import Evidence
from dpvar.estimates.intervals import set_intervals
from dpvar.estimates.methods import t_of
from dpvar.estimates.moments import moments
from dpvar.estimates.rows import Estimate
from dpvar.flags import CERTAIN, Flag
from dpvar.spec.reporting import Reporting

_INHERITED = (
    Flag.APPORTIONED
    | Flag.INCOMPLETE_GEOGRAPHY
    | Flag.MODELLED
    | Flag.WIDENED
    | Flag.OVERSTATED
    | Flag.ERROR_UNKNOWN
)


def deviations(population: Side, ideal: Side, reporting: Reporting) -> Side:
    """(population - ideal) / ideal, for each district."""
    people, mean = _draws(population), _draws(ideal)
    certain = population.estimate.has(CERTAIN) & ideal.estimate.has(CERTAIN)
    side = _side(_relative(people - mean, mean), certain, population.estimate.flags, population)
    side.estimate.widening[:] = population.estimate.widening
    set_intervals(Evidence(side.estimate, side.estimate.rmse, limits=(-1, np.inf)), reporting)
    return side


def overall_deviation(population: Side, ideal: Side, reporting: Reporting) -> Side:
    """(largest - smallest) / ideal.

    Noise spreads equal districts apart, so the rmse does not describe its error. But that error is no greater
    than the widest gap between the errors of a district that may be the largest and one that may be the
    smallest. That holds for a plan that was drawn on the published counts, too.
    """
    people, mean, confidence = _draws(population), _draws(ideal), reporting.confidence
    certain = ideal.estimate.has(CERTAIN) & bool(population.estimate.has(CERTAIN).all())
    flags = np.bitwise_or.reduce(population.estimate.flags, keepdims=True)
    side = _side(_relative(np.ptp(people, axis=0, keepdims=True), mean), certain, flags, population)
    released, errors = people[:, 0], people[:, 1:] - people[:, :1]
    slack = 2 * np.quantile(np.abs(errors).max(axis=0), confidence, method="higher")
    top, bottom = errors[released >= released.max() - slack], errors[released <= released.min() + slack]
    gaps = np.maximum(top.max(axis=0) - bottom.min(axis=0), bottom.max(axis=0) - top.min(axis=0))
    widest = _relative(np.quantile(gaps, confidence, method="higher"), mean[:, 0])
    reach, value = np.maximum(widest, t_of(confidence) * side.estimate.std_error), side.estimate.value
    reach = reach * population.estimate.widening.max()
    return _bounded(side, np.maximum(value - reach, 0), value + reach, reporting)


def majorities(shares: Estimate, threshold: float) -> tuple[Bools, Bools]:
    """Which shares are surely above the threshold, and which possibly. Part of a district settles nothing."""
    whole = ~shares.has(Flag.INCOMPLETE_GEOGRAPHY)
    surely = (shares.lower > threshold) & whole
    return surely, ~surely & ~((shares.upper <= threshold) & whole)


def majority_districts(shares: Side, groups: int, threshold: float, reporting: Reporting) -> Side:
    """For each group: how many districts it is the majority of. `shares` are by district, and then group."""

    def by_group(column: np.ndarray) -> np.ndarray:
        return column.reshape(-1, groups, *column.shape[1:])

    counts = by_group(_draws(shares) > threshold).sum(axis=0).astype(np.float64)
    flags = np.bitwise_or.reduce(by_group(shares.estimate.flags), axis=0)
    side = _side(counts, np.asarray(by_group(shares.estimate.has(CERTAIN)).all(axis=0)), flags, shares)
    surely, possibly = (by_group(some).sum(axis=0) for some in majorities(shares.estimate, threshold))
    return _bounded(side, surely.astype(np.float64), (surely + possibly).astype(np.float64), reporting)


def _draws(side: Side) -> Floats:
    """The released values, and then the replicates, if they have any."""
    values = side.estimate.value[:, None]
    return values if side.replicates is None else np.hstack([values, side.replicates])


def _relative(people: Floats, ideal: Floats) -> Floats:
    return people / np.where(ideal > 0, ideal, np.nan)


def _side(draws: Floats, certain: Bools, flags: np.ndarray, like: Side) -> Side:
    value, replicates = draws[:, 0].copy(), draws[:, 1:]
    estimate = moments(value, replicates - value[:, None])
    certain = certain & ~np.isnan(value)
    estimate.flags |= flags & _INHERITED.value
    estimate.flag(Flag.ZERO_DENOMINATOR, np.isnan(value))
    estimate.flag(Flag.INVARIANT, certain)
    estimate.unflag(Flag.NEVER_VARIED, certain)
    estimate.set_errors(certain, 0)
    return Side(estimate, replicates, like.source)


def _bounded(side: Side, lower: Floats, upper: Floats, reporting: Reporting) -> Side:
    set_intervals(Evidence(side.estimate, side.estimate.rmse, bounds=(lower, upper)), reporting)
    return side

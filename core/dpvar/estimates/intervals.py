"""The one place where a row gets its interval. `METHODS` chooses how, and `methods.py` has the formulas."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dpvar.arrays import Bools
from dpvar.estimates import methods
from dpvar.estimates.evidence import Evidence
from dpvar.estimates.methods import Ends, IntervalInput
from dpvar.estimates.rows import Estimate, IntervalUsed
from dpvar.flags import CERTAIN, Flag
from dpvar.spec.reporting import Reporting


class IntervalMethod(NamedTuple):
    name: IntervalUsed | None
    """What the row reports. A comparison reports no name, and a rate or a change that of its counts."""
    applies: Callable[[IntervalInput], Bools | bool]
    ends: Callable[[IntervalInput, Bools], Ends]
    """For the marked rows. Those that it leaves as NaN go on to the next method."""


METHODS = (
    IntervalMethod("bounds", lambda rows: rows.evidence.bounds is not None, methods.bounds),
    IntervalMethod("gamma", lambda rows: rows.evidence.chance is not None, methods.gamma),
    IntervalMethod(
        None,
        lambda rows: rows.evidence.terms is not None and rows.evidence.chance is None,
        methods.from_terms,
    ),
    IntervalMethod("threshold", lambda rows: rows.has_withheld_cells, methods.threshold),
    IntervalMethod(None, lambda rows: rows.is_irregular_difference, methods.mover),
    IntervalMethod("calibrated", lambda rows: rows.has_band, methods.calibrated),
    IntervalMethod("closed_form", lambda rows: rows.stuck | rows.may_be_damped, methods.closed_form),
    IntervalMethod("bias_range", lambda rows: rows.is_biased_count, methods.bias_range),
    IntervalMethod(
        "percentile", lambda rows: ~rows.stuck & (rows.formula == "percentile"), methods.by_formula
    ),
    IntervalMethod("normal", lambda rows: ~rows.stuck & (rows.formula == "normal"), methods.by_formula),
    IntervalMethod("census", lambda rows: ~rows.stuck & (rows.formula == "census"), methods.by_formula),
)
"""A row takes the first that applies to it, and has no interval if none does."""


def set_intervals(evidence: Evidence, reporting: Reporting) -> None:
    """Fills in the `lower`, `upper` and `interval` of `evidence.estimate`."""
    rows, estimate = IntervalInput(evidence, reporting), evidence.estimate
    if (unknown := estimate.has(Flag.ERROR_UNKNOWN)).any():
        estimate.set_errors(unknown, np.nan)
        estimate.smoothed_std_error[unknown] = np.nan
        estimate.unflag(CERTAIN | Flag.NEVER_VARIED | Flag.UNDEFINED_REPLICATES, unknown)
    waiting = ~unknown
    for method in METHODS if waiting.any() else ():
        if (applies := method.applies(rows)) is not False and (chosen := waiting & applies).any():
            lower, upper = method.ends(rows, chosen)
            chosen &= ~(np.isnan(lower) | np.isnan(upper))
            estimate.set_interval(method.name, lower, upper, chosen)
            waiting &= ~chosen
            if not waiting.any():
                break
    if (terms := evidence.terms) is not None and evidence.chance is None:
        widest = np.argmax(terms.upper - terms.lower, axis=1, keepdims=True)
        np.copyto(estimate.interval, np.take_along_axis(terms.intervals, widest, 1)[:, 0], where=~waiting)
    widen(estimate, evidence.counts)
    _confine(evidence, ~waiting & ~unknown)


def widen(estimate: Estimate, counts: Bools | bool = False) -> None:
    """Stretches each end by the row's `widening`, from its value or the end that is nearer to that."""
    if not (wider := estimate.widening > 1).any():
        return
    centre = np.clip(estimate.value, estimate.lower, estimate.upper)
    ends = (centre + estimate.widening * (end - centre) for end in (estimate.lower, estimate.upper))
    lower, upper = methods.whole_people(next(ends), next(ends), counts)
    estimate.lower[wider], estimate.upper[wider] = lower[wider], upper[wider]


def _confine(evidence: Evidence, rows: Bools) -> None:
    """Keeps the ends to what the true answer can be."""
    estimate, (low, high) = evidence.estimate, evidence.limits
    # Unclamped noise can put a share outside its limits. Its interval moves in too, and keeps some width.
    shift, certain = estimate.value.clip(low, high) - estimate.value, estimate.has(CERTAIN)
    if not np.isfinite(shift).all():
        shift = np.nan_to_num(shift)
    for end in (estimate.lower, estimate.upper):
        (end + shift).clip(low, high, out=end)
        np.copyto(end, estimate.value, where=rows & certain)
    _give_width(evidence, rows & ~certain & (estimate.lower >= estimate.upper))
    if np.isfinite(start := evidence.open_from):
        # The table does not say where in such a category its people are.
        reaches = (estimate.upper > start) | ((estimate.upper == start) & np.isinf(high))
        np.minimum(estimate.lower, start, out=estimate.lower, where=reaches)
        np.copyto(estimate.upper, high, where=reaches)
        estimate.flag(Flag.OPEN_CATEGORY, reaches)


def _give_width(evidence: Evidence, points: Bools) -> None:
    """A row that the mechanism lets vary could be one person off, whatever its formula says."""
    estimate, linear = evidence.estimate, evidence.linear
    if linear is None or not points.any():
        return
    lower, upper = linear.statistic.ends(linear.parts, linear.person)
    np.minimum(estimate.lower, np.maximum(lower, evidence.limits[0]), out=estimate.lower, where=points)
    np.maximum(estimate.upper, np.minimum(upper, evidence.limits[1]), out=estimate.upper, where=points)

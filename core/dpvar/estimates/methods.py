"""The interval methods, and the properties of rows that choose between them.

x0 is the released answer, z the normal quantile, and t that of Student's t with 5 degrees of freedom.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from dpvar.arrays import Bools, Floats
from dpvar.estimates.bands import MOST_BIAS
from dpvar.estimates.evidence import Evidence
from dpvar.flags import CERTAIN, Flag
from dpvar.spec.reporting import Reporting

Ends: TypeAlias = tuple[Floats, Floats]

_CENSUS_DEGREES_OF_FREEDOM = 5
_CLEAR_OF_ZERO = 10
"""In rmses: a count this large is not held back by non-negativity, so no closed form is computed for it."""


@lru_cache(maxsize=64)
def z_of(confidence: float) -> float:
    return float(special.ndtri((1 + confidence) / 2))


@lru_cache(maxsize=64)
def t_of(confidence: float) -> float:
    return float(special.stdtrit(_CENSUS_DEGREES_OF_FREEDOM, (1 + confidence) / 2))


@dataclass(frozen=True, eq=False)
class IntervalInput:
    """Some rows' evidence, and what was asked for."""

    evidence: Evidence
    reporting: Reporting

    @property
    def formula(self) -> Literal["census", "normal", "percentile"]:
        """The one that was named. Otherwise `census`, since Laplace and geometric tails are heavy."""
        asked = self.reporting.interval
        if (
            asked == "auto"
            or asked == "calibrated"
            or (asked == "percentile" and self.evidence.replicates is None)
        ):
            return "normal" if self.evidence.gaussian else "census"
        return asked

    @cached_property
    def plain(self) -> Ends:
        """The ends by that formula."""
        formula = {"census": census, "normal": normal, "percentile": percentile}[self.formula]
        return formula(self.evidence, self.reporting.confidence)

    @cached_property
    def noisy(self) -> Bools:
        estimate = self.evidence.estimate
        return ~estimate.has(CERTAIN) & ~np.isnan(estimate.value + self.evidence.scale)

    @property
    def has_withheld_cells(self) -> Bools | bool:
        return self.evidence.withheld is not None and self.evidence.withheld.bounded

    @property
    def is_irregular_difference(self) -> Bools | bool:
        return self.evidence.operands is not None and ~np.isnan(self.evidence.operands.correlation)

    @property
    def has_band(self) -> Bools | bool:
        return self.evidence.pooled is not None and self.noisy & ~np.isnan(self.evidence.pooled.lower)

    @property
    def is_biased_count(self) -> Bools | bool:
        return self.reporting.automatic and self.noisy & ~self.stuck & biased_counts(self.evidence)

    @cached_property
    def stuck(self) -> Bools:
        """Whose replicates moved too little to say anything: however small the noise, 2 of 2 is not certain.

        A sum under a named formula is never stuck, so that published intervals can be reproduced.
        """
        estimate, linear, automatic = self.evidence.estimate, self.evidence.linear, self.reporting.automatic
        censored = estimate.value >= self.evidence.open_from
        stuck = automatic & (estimate.has(Flag.NEVER_VARIED) | censored)
        if linear is not None and not linear.statistic.additive:
            lower, upper = linear.statistic.ends(linear.parts, linear.person)
            width = self.plain[1] - self.plain[0]
            stuck |= (width == 0) | (automatic & (width < upper - lower))
        return stuck & self.noisy

    @property
    def may_be_damped(self) -> Bools | bool:
        """Which hold a count that is near enough to zero for non-negativity to have damped its noise."""
        linear = self.evidence.linear
        if linear is None or not (self.reporting.automatic and linear.clamped):
            return False
        near: Bools = np.minimum(*linear.margins) <= _CLEAR_OF_ZERO * linear.part_errors.max(axis=1)
        return self.noisy & near


def by_formula(rows: IntervalInput, chosen: Bools) -> Ends:
    return rows.plain


def census(evidence: Evidence, confidence: float) -> Ends:
    """centre +/- t x rmse (Ashmead, Hawes, Pritts, Zhuravlev and Keller, arXiv:2503.19714).

    The centre is x0. The rules that move it to x0 - bias, round the ends and clip them are for counts alone.
    """
    estimate, reach = evidence.estimate, t_of(confidence) * evidence.scale
    centre = np.where(biased_counts(evidence), estimate.value - estimate.bias, estimate.value)
    return whole_people(centre - reach, centre + reach, evidence.counts)


def biased_counts(evidence: Evidence) -> Bools:
    """Those whose bias the `census` interval allows for."""
    value, bias = evidence.estimate.value, evidence.estimate.bias
    large = np.abs(bias) >= 0.5 * evidence.estimate.std_error
    return np.asarray(evidence.counts & (value > 5) & large & ((bias < 0) | (value >= 25)))


def normal(evidence: Evidence, confidence: float) -> Ends:
    """x0 +/- z x rmse."""
    value, reach = evidence.estimate.value, z_of(confidence) * evidence.scale
    return value - reach, value + reach


def percentile(evidence: Evidence, confidence: float) -> Ends:
    """The central share of the replicates, interpolated between order statistics."""
    assert evidence.replicates is not None
    ordered = np.sort(evidence.replicates, axis=1)
    last = np.maximum(ordered.shape[1] - np.isnan(ordered).sum(axis=1) - 1, 0)
    rows, ends = np.arange(len(ordered)), []
    for level in ((1 - confidence) / 2, (1 + confidence) / 2):
        below = np.floor(level * last).astype(np.int64)
        low, high = ordered[rows, below], ordered[rows, np.minimum(below + 1, last)]
        ends.append(np.where(np.isnan(evidence.scale), np.nan, low + (level * last - below) * (high - low)))
    return ends[0], ends[1]


def calibrated(rows: IntervalInput, chosen: Bools) -> Ends:
    assert rows.evidence.pooled is not None
    return rows.evidence.pooled.lower, rows.evidence.pooled.upper


def bias_range(rows: IntervalInput, chosen: Bools) -> Ends:
    """x0 - k x bias +/- t x std_error, for every k from 0 to `MOST_BIAS`.

    Replicates may show only half of a count's bias. But what they show for a sum of blocks is largely an echo
    of the release's own noise, so there may be none.
    """
    estimate = rows.evidence.estimate
    reach, most = t_of(rows.reporting.confidence) * estimate.std_error, MOST_BIAS * estimate.bias
    lower, upper = estimate.value - np.maximum(most, 0) - reach, estimate.value - np.minimum(most, 0) + reach
    return whole_people(lower, upper, True)


def closed_form(rows: IntervalInput, chosen: Bools) -> Ends:
    """The formula's interval, stretched to x0 +/- k x s, where s is the linear part's standard error.

    A stuck row is stretched both ways, with k = t, and by at least one person. Where a count in the row is
    within z x s of zero, its true value may lie further in, where the noise is undamped. So the end on that
    side is stretched, with k = z, or k = t for a count that is zero in most replicates.
    """
    evidence, confidence, stuck = rows.evidence, rows.reporting.confidence, rows.stuck
    estimate, linear, (lower, upper) = evidence.estimate, evidence.linear, rows.plain
    if linear is None:
        return np.full_like(lower, np.nan), upper
    error, rough = linear.error(chosen)
    z, t = z_of(confidence), t_of(confidence)
    heavy = stuck
    if evidence.replicates is not None:
        heavy = stuck | evidence.counts & (np.mean(evidence.replicates == 0, axis=1) >= 0.5)
    reach = np.maximum(np.where(heavy, t, z) * error, stuck * linear.person)
    far_lower, far_upper = linear.statistic.ends(linear.parts, reach, z * linear.part_errors)
    may_rise, may_fall = (stuck | (margin < z * error) for margin in linear.margins)
    ends = whole_people(
        np.where(may_fall, np.minimum(lower, far_lower), lower),
        np.where(may_rise, np.maximum(upper, far_upper), upper),
        evidence.counts,
    )
    stretched = stuck | (ends[0] < lower) | (ends[1] > upper)
    estimate.flag(Flag.APPROXIMATE, chosen & rough)
    return np.where(stretched, ends[0], np.nan), ends[1]


def threshold(rows: IntervalInput, chosen: Bools) -> Ends:
    """The published cells' interval, plus each withheld cell anywhere in its range.

    A mean moves furthest if there are as many withheld people as can be, and all are at one of its bounds.
    """
    withheld, unknown = rows.evidence.withheld, np.isnan(rows.evidence.estimate.value)
    assert withheld is not None
    if withheld.people is None:
        lower, upper = (np.where(unknown, 0, end) for end in rows.plain)
        return lower - withheld.below, upper + withheld.above
    (lower, upper), (low, high) = rows.plain, rows.evidence.limits
    unseen = withheld.above / np.maximum(withheld.above + np.maximum(withheld.people, 0), 1e-9)
    lower, upper = lower - unseen * np.maximum(lower - low, 0), upper + unseen * np.maximum(high - upper, 0)
    return np.where(unknown, low, lower), np.where(unknown, high, upper)


def mover(rows: IntervalInput, chosen: Bools) -> Ends:
    """For a - b, from the sides' own intervals (Zou and Donner, Statistics in Medicine 27, 2008).

    lower = a - b - sqrt(p^2 + q^2 - 2 r p q), with p = a - lower(a), q = upper(b) - b and correlation r, and
    likewise the upper end. An end at 0, or a share's at 1, was cut off there and says nothing of a variance,
    so p and q then simply add. Against an exact number, a side's ends keep their last bit.
    """
    assert rows.evidence.operands is not None
    left, right, r = rows.evidence.operands
    a, b = (np.clip(side.value, side.lower, side.upper) for side in (left, right))

    def saved(ours: Floats, theirs: Floats) -> Floats:
        """How much less than p + q an end reaches, given the end of each side that it is made from."""
        cut_off = np.isin(ours, (0, 1)) | np.isin(theirs, (0, 1)) | ~np.isfinite(ours + theirs)
        p, q = (np.where(cut_off, 0, np.abs(reach)) for reach in (a - ours, b - theirs))
        return np.asarray(p + q - np.sqrt(np.maximum(p**2 + q**2 - 2 * r * p * q, 0)))

    return (
        left.lower - right.upper + saved(left.lower, right.upper),
        left.upper - right.lower - saved(left.upper, right.lower),
    )


def from_terms(rows: IntervalInput, chosen: Bools) -> Ends:
    """One term's own ends. For several, Zou and Donner's rule as in `mover`: each end is sqrt(p' R p) away.

    p holds the terms' distances to their own ends, and R is the correlation of their counts' replicates. One
    term can reach its end while the others stay put, so no end is nearer than the furthest of theirs.
    """
    terms = rows.evidence.terms
    assert terms is not None
    if terms.counts is None or terms.values.shape[1] == 1:
        return terms.lower[:, 0], terms.upper[:, 0]
    centres = np.clip(terms.values, terms.lower, terms.upper)
    deviations = terms.counts - terms.counts.mean(axis=2, keepdims=True)
    sizes = np.linalg.norm(deviations, axis=2, keepdims=True)
    units = deviations / np.where(sizes > 0, sizes, 1)

    def reach(distances: Floats) -> Floats:
        varied = np.square((distances[..., None] * units).sum(axis=1)).sum(axis=1)
        still = np.square(distances * (sizes[..., 0] == 0)).sum(axis=1)
        return np.asarray(np.maximum(np.sqrt(varied + still), distances.max(axis=1)))

    centre = centres.sum(axis=1)
    return centre - reach(centres - terms.lower), centre + reach(terms.upper - centres)


def gamma(rows: IntervalInput, chosen: Bools) -> Ends:
    """Fay and Feuer's interval (Statistics in Medicine 16, 1997), joined to that of the privacy noise.

    Its lower end is a quantile of the gamma distribution with the rate's mean and chance variance, and its
    upper end of that with one more of the heaviest event. A rate is events times one over people, so the two
    intervals' reaches are joined by Zou and Donner's rule on the scale of logarithms.
    """
    chance, value, tail = (
        rows.evidence.chance,
        rows.evidence.estimate.value,
        (1 - rows.reporting.confidence) / 2,
    )
    assert chance is not None
    least, most = from_terms(rows, chosen)

    def quantile(mean: Floats, variance: Floats, probability: float) -> Floats:
        return np.asarray(special.gammaincinv(mean**2 / variance, probability) * variance / mean)

    with np.errstate(divide="ignore", invalid="ignore"):
        low = quantile(value, chance.variance, tail)
        high = quantile(value + chance.step, chance.variance + chance.step**2, 1 - tail)
        # With no events, the noise moves only the size of the first one.
        none, centre = value == 0, np.clip(value, least, most)
        base, centre = np.where(none, chance.step, [value, centre])
        most = np.where(none, chance.highest_step, most)
        lower = centre / np.exp(np.hypot(np.log(low / base), np.log(np.maximum(least, 0) / centre)))
        upper = centre * np.exp(np.hypot(np.log(high / base), np.log(most / centre)))
    return np.where(none, 0, lower), upper


def bounds(rows: IntervalInput, chosen: Bools) -> Ends:
    assert rows.evidence.bounds is not None
    return rows.evidence.bounds


def whole_people(lower: Floats, upper: Floats, counts: Bools | bool) -> Ends:
    """For non-negative counts: the ends rounded outwards, and clipped at zero."""
    return (
        np.where(counts, np.maximum(np.floor(lower), 0), lower),
        np.where(counts, np.maximum(np.ceil(upper), 0), upper),
    )

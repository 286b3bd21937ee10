"""Intervals for the true answer, from a released value and its error."""

from functools import lru_cache
from typing import Literal

import numpy as np
from scipy import special

from dpvar.arrays import Bools, Floats
from dpvar.estimates.rows import Estimate

Formula = Literal["census", "normal"]

_CENSUS_DEGREES_OF_FREEDOM = 5


@lru_cache(maxsize=64)
def multiplier(formula: Formula, confidence: float) -> float:
    """How many root mean squared errors an interval reaches on each side."""
    level = (1 + confidence) / 2
    return float(
        special.ndtri(level) if formula == "normal" else special.stdtrit(_CENSUS_DEGREES_OF_FREEDOM, level)
    )


def census(estimate: Estimate, scale: Floats, confidence: float, counts: Bools) -> tuple[Floats, Floats]:
    """The Census Bureau's interval (Ashmead, Hawes, Pritts, Zhuravlev and Keller, arXiv:2503.19714).

    It is centre +/- t x rmse, with 5 degrees of freedom. The rules that move the centre, round the ends and
    clip them are for `counts`, the rows that are non-negative counts.
    """
    value, bias = estimate.value, estimate.bias
    biased = (np.abs(bias) >= 0.5 * estimate.std_error) & ((bias < 0) | (value >= 25))
    centre = np.where(counts & (value > 5) & biased, value - bias, value)
    return whole_people(*around(centre, multiplier("census", confidence) * scale), counts)


def around(centre: Floats, reach: Floats) -> tuple[Floats, Floats]:
    return centre - reach, centre + reach


def whole_people(lower: Floats, upper: Floats, counts: Bools) -> tuple[Floats, Floats]:
    """For non-negative counts: the ends rounded outwards, and clipped at zero."""
    return (
        np.where(counts, np.maximum(np.floor(lower), 0), lower),
        np.where(counts, np.maximum(np.ceil(upper), 0), upper),
    )


def by_formula(formula: Formula, estimate: Estimate, scale: Floats, confidence: float, counts: Bools) -> None:
    if formula == "census":
        estimate.set_interval(formula, *census(estimate, scale, confidence, counts))
    else:
        estimate.set_interval(formula, *around(estimate.value, multiplier(formula, confidence) * scale))


def by_percentiles(estimate: Estimate, replicates: Floats, confidence: float) -> None:
    """The central share of the replicates, of shape (rows, n), interpolated between order statistics."""
    ordered = np.sort(replicates, axis=1)
    last = np.maximum(replicates.shape[1] - np.isnan(ordered).sum(axis=1) - 1, 0)
    rows, ends = np.arange(len(ordered)), []
    for level in ((1 - confidence) / 2, (1 + confidence) / 2):
        below = np.floor(level * last).astype(np.int64)
        low, high = ordered[rows, below], ordered[rows, np.minimum(below + 1, last)]
        ends.append(np.where(np.isnan(estimate.mse), np.nan, low + (level * last - below) * (high - low)))
    estimate.set_interval("percentile", ends[0], ends[1])

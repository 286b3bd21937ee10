"""The `calibrated` interval: Neyman's construction from a pool of like rows.

Across the geographies of a pool, the replicates are a large sample of outputs of the mechanism for known
inputs. For each size of input, the *band* is the central share of those outputs. The interval for a
released value is every input whose band holds it.

The sample has one known flaw. Non-negativity lifts zeros, and the large counts beside them pay for it; but
the release's zeros have been lifted once already, so its replicates show only part of that bias. The band is
moved and stretched to make up for it.
"""

import math
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from dpvar.arrays import Bools, Floats
from dpvar.estimates.size_bins import size_bins

Band: TypeAlias = tuple[float, float, float]
"""A size of input, and the ends of its outputs' band less that size."""

LEAST_ROWS = 15
"""In a bin, for its band to be relied on."""
_LEAST_IN_A_TAIL = 5

_UNSEEN_LIFT = math.sqrt(2) - 1
"""Clamping normal noise on a clamped release of a zero shows 1 / sqrt(2) of the true bias."""
_UNSEEN_DRAIN = 0.7
"""In census blocks, large counts' true bias was 1.5 to 1.9 times their replicates', at every budget tried."""
_FASTER_FADE = 10
"""Lowering a band's top narrows the interval, so that correction is given up this much sooner."""
_ENDLESS = 2.0**60
_UNLIKE = 1.5
"""A row whose own error is this many times its bin's is not like the others, and gets a wider interval."""
_DISCRETE_PLAY = 0.25
"""Continuity correction: whole counts cannot hit a confidence exactly, so each end is widened by this."""


def enough_replicates(replicates: int, confidence: float) -> bool:
    """Whether the smallest bin has a few outputs in each tail."""
    return (1 - confidence) / 2 * LEAST_ROWS * replicates >= _LEAST_IN_A_TAIL


def calibrated(
    values: Floats,
    replicates: Floats,
    spread: Floats,
    linear_error: float,
    confidence: float,
    whole: bool,
    modelled: bool = False,
    rough: bool = False,
) -> tuple[Floats, Floats, Bools]:
    """The ends for a pool's released `values`, (rows,), from its `replicates`, (rows, n).

    The third array marks the rows with too few like them for the band to be relied on alone.
    `spread` is each row's standard error, and `linear_error` a typical one without non-negativity. If the
    rows are `modelled`, their replicates may show too much bias as well as too little. `rough` says that
    their level is one of the mechanism's `rough_depths`.
    """
    tail, bins = (1 - confidence) / 2, size_bins(values, LEAST_ROWS, linear_error)
    bands = [_band(values[rows], replicates[rows], tail, whole, modelled, rough) for rows in bins]
    sizes, lows, highs = np.array(_bridged(bands, -float(special.ndtri(tail)) * linear_error)).T
    play = _DISCRETE_PLAY if whole else 0.0
    lower = _first_reaching(sizes, np.maximum.accumulate(sizes + highs), values - play, "left")
    upper = _first_reaching(sizes, np.minimum.accumulate((sizes + lows)[::-1])[::-1], values + play, "right")

    usual, thin = np.empty(len(values)), np.zeros(len(values), bool)
    for rows in bins:
        usual[rows] = math.sqrt(np.mean(spread[rows] ** 2))
        thin[rows] = len(rows) < LEAST_ROWS
        upper[rows] += _own_drain(values[rows], replicates[rows])
    unlike = (lower > 0) & (spread > _UNLIKE * usual)
    extra = np.divide(spread - usual, usual, out=np.zeros_like(usual), where=unlike) * (upper - lower) / 2
    lower, upper = np.maximum(lower - extra, 0), upper + extra
    if whole:
        lower, upper = np.ceil(lower - 1e-6), np.floor(upper + 1e-6)
    return np.minimum(lower, upper), np.maximum(lower, upper), thin


def _bridged(bands: list[Band], survives: float) -> list[Band]:
    """The bands, with more for the sizes of input that the pool lacks: below, between and beyond its own.

    A band that reaches zero does not say how much larger a count must be to stop vanishing. Across a gap,
    that is taken to be `survives`: z times the closed-form standard error, which is rarely noised to zero.
    """
    bridged = [(0.0, 0.0, bands[0][2])] if bands[0][0] > 0 else []
    for size, low, high in [*bands, (_ENDLESS, *bands[-1][1:])]:
        if bridged and sum(bridged[-1][:2]) <= 0 and size > 2 * bridged[-1][0] + 1:
            edge = max(bridged[-1][0] + 1, survives, -low)
            if edge < size:
                bridged.append((edge, -edge, max(high, bridged[-1][2])))
        bridged.append((size, low, high))
    return bridged


def _band(values: Floats, replicates: Floats, tail: float, whole: bool, modelled: bool, rough: bool) -> Band:
    errors = replicates - values[:, None]
    ordered = np.sort(errors, axis=None)
    low, high = _quantile(ordered, tail, whole), _quantile(ordered, 1 - tail, whole)
    bias, size = float(ordered.mean()), float(np.median(values))
    vanishing = np.count_nonzero(replicates == 0) / replicates.size
    # Counts that can vanish are among those being lifted, so the corrections fade out for them.
    lasting = max(0, 1 - vanishing / tail)
    # The rows' biases also differ more than their replicates show. That lowers a drained bin's bottom, and
    # at a rough level widens both ends where they go both ways, as those of sums of blocks do.
    between = _bias_variance(errors)
    stretch = math.sqrt(1 + ((1 + _UNSEEN_DRAIN) ** 2 - 1) * between / max(ordered.var(), 1e-12)) - 1
    both_ways = 1 - abs(bias) / math.sqrt(between) if rough and between > bias**2 else 0
    low += lasting * stretch * (low - bias) * (1 if bias < 0 else both_ways)
    high += lasting * stretch * (high - bias) * both_ways
    if bias < 0:
        low += lasting * _UNSEEN_DRAIN * bias
        if not modelled:
            high += max(0, 1 - _FASTER_FADE * vanishing / tail) * _UNSEEN_DRAIN * bias
    high += _UNSEEN_LIFT * max(bias, 0)
    return size, min(low, -size) if vanishing > tail else low, high


def _own_drain(values: Floats, replicates: Floats) -> Floats:
    """In a bin of counts whose errors are mostly bias, how much more each row loses than the bin does."""
    errors = replicates - values[:, None]
    biases, spread = errors.mean(axis=1), errors.std(axis=1).mean()
    if biases.mean() >= -spread / 2 or biases.var() == 0:
        return np.zeros(len(values))
    return np.asarray(_bias_variance(errors) / biases.var() * np.maximum(biases.mean() - biases, 0))


def _bias_variance(errors: Floats) -> float:
    """The variance of the rows' biases, less its simulation noise."""
    return float(max(errors.mean(axis=1).var() - errors.var(axis=1, ddof=1).mean() / errors.shape[1], 0))


def _quantile(ordered: Floats, level: float, whole: bool) -> float:
    """With whole errors, each is taken to be spread evenly over half a person either way."""
    rank = level * len(ordered)
    value = ordered[min(int(rank), len(ordered) - 1)]
    first, stop = np.searchsorted(ordered, value), np.searchsorted(ordered, value, side="right")
    return float(value + whole * ((rank - first) / (stop - first) - 0.5))


def _first_reaching(sizes: Floats, edge: Floats, values: Floats, side: Literal["left", "right"]) -> Floats:
    """Where a rising, piecewise linear `edge` over `sizes` reaches (left) or passes (right) each value."""
    after = np.searchsorted(edge, values, side=side)
    before = np.maximum(after - 1, 0)
    rise = edge[after] - edge[before]
    slope = np.divide(sizes[after] - sizes[before], rise, out=np.zeros_like(rise), where=rise > 0)
    return np.asarray(sizes[before] + (values - edge[before]) * slope)

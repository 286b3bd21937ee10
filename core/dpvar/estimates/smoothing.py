"""The smoothed standard error: a row's own, pulled towards what like rows and the closed form suggest.

The log of a row's standard error, less that of the closed form, is modelled as the sum of a mean for its
size of count, an effect that it shares with its siblings, a part of its own, and simulation noise. Each part
is kept in proportion to how far it stands above the noise (empirical Bayes).
"""

import numpy as np

from dpvar.arrays import Floats, Ints

LEAST_REPLICATES = 4
_ROWS_IN_A_BIN = 30
_NARROWEST, _WIDEST = 1.25, 2.0
_BEYOND_NOISE = 10
_FEW_ROWS = 10
_OUTLIER = 9.0
"""A residual whose square is over this many times the noise's variance is mostly real, whatever its bin."""


def own_errors(errors: Floats) -> Floats:
    """Standard errors from all replicates, the even ones and the odd ones: shape (3, ...) from (..., n)."""
    parts = (errors, errors[..., ::2], errors[..., 1::2])
    return np.stack([np.ascontiguousarray(part).std(axis=-1, ddof=1) for part in parts])


def smoothed(values: Floats, own: Floats, replicates: int, parents: Ints, linear_error: Floats) -> Floats:
    """For a pool of noisy rows, given their `own_errors`. NaN for a row that never varied, or has few peers.

    `linear_error` is the closed form's standard error, or NaN throughout where that is not to be had.
    """
    result, varied = np.full(len(values), np.nan), own[0] > 0
    if varied.sum() >= _FEW_ROWS:
        guide = linear_error[varied] if (linear_error > 0).all() else np.ones(varied.sum())
        result[varied] = _by_like_rows(
            abs(values[varied]), own[:, varied], replicates, parents[varied], guide
        )
    return result


def _by_like_rows(sizes: Floats, errors: Floats, replicates: int, parents: Ints, guide: Floats) -> Floats:
    bin_of = np.empty(len(sizes), np.int64)
    for number, rows in enumerate(_size_bins(sizes, float(np.median(errors[0])))):
        bin_of[rows] = number
    count = np.bincount(bin_of)[bin_of]

    def bin_mean(column: Floats) -> Floats:
        return np.asarray(np.bincount(bin_of, column)[bin_of] / count)

    plain = errors[0]
    # Two halves of the replicates differ by twice the noise of the whole, whatever the errors' shape.
    odd, even = np.maximum(errors[1:], plain / 4)
    noise = np.maximum(bin_mean(np.log(odd / even) ** 2) / 4, 0.5 / replicates)
    excess = np.log(plain / guide)
    residual = excess - bin_mean(excess)
    variance = np.maximum(bin_mean(residual**2) * count / np.maximum(count - 1, 1), noise)
    own = residual - _sibling_effects(residual, variance, noise, parents)
    kept = 1 - noise / np.maximum(np.maximum(bin_mean(own**2), own**2 / _OUTLIER), noise)
    fitted = plain * np.exp(-(1 - kept) * own)
    # A mean of logs is low for a variance, so each bin is scaled back to its mean.
    return np.asarray(fitted * np.sqrt(bin_mean((plain / guide) ** 2) / bin_mean((fitted / guide) ** 2)))


def _size_bins(values: Floats, noise: float) -> list[Ints]:
    """The rows of each bin, by rising value. A bin spans 25%, or more to hold enough rows.

    Non-negativity treats counts of different sizes very differently. So zeros have a bin of their own, and
    no bin spans over a factor of two, however few rows that leaves it, unless its counts are all far above
    `noise`, a typical standard error.
    """
    order = np.argsort(values, kind="stable")
    ordered, cuts = values[order], [0]
    while (start := cuts[-1]) < len(order):
        least = ordered[start]
        limit = np.inf if least > _BEYOND_NOISE * noise else least * _WIDEST
        top = max(ordered[min(start + _ROWS_IN_A_BIN, len(order)) - 1], least * _NARROWEST)
        stop, furthest = np.searchsorted(ordered, [min(top, limit), limit], side="right").tolist()
        cuts.append(furthest if len(order) - stop < _ROWS_IN_A_BIN else stop)
    return np.split(order, cuts[1:-1])


def _sibling_effects(residual: Floats, variance: Floats, noise: Floats, parents: Ints) -> Floats:
    family = np.unique(parents, return_inverse=True)[1]

    def over_pairs(column: Floats) -> float:
        return float((np.bincount(family, column) ** 2).sum() - (column**2).sum())

    pairs = over_pairs(1 / variance)
    shared = max(over_pairs(residual / variance) / pairs, 0) if len(family) > family.max() + 1 else 0.0
    weight = 1 / np.maximum(variance - shared, noise)
    effects = shared * np.bincount(family, weight * residual) / (1 + shared * np.bincount(family, weight))
    return np.asarray(effects[family])

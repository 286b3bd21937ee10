"""The smoothed standard error: a row's own, pulled towards what like rows and the closed form suggest.

The log of a row's standard error, less that of the closed form, is modelled as the sum of a mean for its
size of count, an effect that it shares with its siblings, a part of its own, and simulation noise. Each part
is kept in proportion to how far it stands above the noise (empirical Bayes).
"""

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.estimates.size_bins import size_bins

LEAST_REPLICATES = 4
_ROWS_IN_A_BIN = 30
_FEW_ROWS = 10
_UNCLAMPED = 4
"""In standard errors: a count that non-negativity leaves alone."""
_OUTLIER = 9.0
"""A residual whose square is over this many times the noise's variance is mostly real, whatever its bin."""


def own_errors(errors: Floats) -> Floats:
    """Standard errors from all replicates, the even ones and the odd ones: shape (3, ...) from (..., n)."""
    parts = (errors, errors[..., ::2], errors[..., 1::2])
    return np.stack([np.ascontiguousarray(part).std(axis=-1, ddof=1) for part in parts])


def smoothed(values: Floats, own: Floats, replicates: int, parents: Ints, linear_error: Floats) -> Floats:
    """For a pool of noisy rows, given their `own_errors`. NaN for a row that never varied.

    `linear_error` is the closed form's standard error, or NaN throughout where that is not to be had.
    """
    plain = own[0]
    result, varied = np.full(len(values), np.nan), plain > 0
    known = bool((linear_error > 0).all())
    guide = linear_error[varied] if known else np.ones(varied.sum())
    if varied.sum() >= _FEW_ROWS:
        result[varied] = _by_like_rows(
            abs(values[varied]), own[:, varied], replicates, parents[varied], guide
        )
    elif known:
        # Too few to learn from. For a large count the closed form stands, unless it is clearly contradicted.
        residual, noise = np.log(plain[varied] / guide), 1 / replicates
        pulled = guide * np.exp(residual * _beyond(residual, _OUTLIER / 2 * noise))
        result[varied] = np.where(abs(values[varied]) > _UNCLAMPED * guide, pulled, plain[varied])
    else:
        result[varied] = plain[varied]
    return result


def _by_like_rows(sizes: Floats, errors: Floats, replicates: int, parents: Ints, guide: Floats) -> Floats:
    bin_of = np.empty(len(sizes), np.int64)
    for number, rows in enumerate(size_bins(sizes, _ROWS_IN_A_BIN, float(np.median(errors[0])))):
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
    kept = np.maximum(1 - noise / np.maximum(bin_mean(own**2), noise), _beyond(own, _OUTLIER * noise))
    fitted = plain * np.exp(-(1 - kept) * own)
    # A mean of logs is low for a variance, so each bin is scaled back to its mean.
    return np.asarray(fitted * np.sqrt(bin_mean((plain / guide) ** 2) / bin_mean((fitted / guide) ** 2)))


def _sibling_effects(residual: Floats, variance: Floats, noise: Floats, parents: Ints) -> Floats:
    family = np.unique(parents, return_inverse=True)[1]

    def over_pairs(column: Floats) -> float:
        return float((np.bincount(family, column) ** 2).sum() - (column**2).sum())

    pairs = over_pairs(1 / variance)
    shared = max(over_pairs(residual / variance) / pairs, 0) if len(family) > family.max() + 1 else 0.0
    weight = 1 / np.maximum(variance - shared, noise)
    effects = shared * np.bincount(family, weight * residual) / (1 + shared * np.bincount(family, weight))
    return np.asarray(effects[family])


def _beyond(residual: Floats, limit: Floats | float) -> Floats:
    """The share of a residual to keep: none up to a square of `limit`, and nearly all far beyond it."""
    return np.asarray(1 - limit / np.maximum(residual**2, limit))

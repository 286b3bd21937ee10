"""The `calibrated` interval, from a pool of like rows.

A pool's replicates are a large sample of pairs: a known input of the mechanism, and its output. They are
read both ways, and a released value's interval holds what either reading allows.

- By input. The *band* of an input is the central share of its outputs, and the interval has every input whose
  band holds the value (Neyman's construction). That covers the rows of any one true size.
- By output. The interval has the central share of the inputs that gave such a value. That covers the rows of
  any one published size, as where most published fives are lifted zeros.
"""

import math
from functools import cache
from typing import Literal

import numpy as np
from scipy import special

from dpvar.arrays import Floats

MOST_BIAS = 2.0
"""The true bias is from 1 to this many times the replicates'.

Non-negativity lifts small counts, and the large ones beside them pay for it. The release has been lifted once
already, so its replicates show only part of that. In census blocks the ratio was measured at 1.1 to 2.
"""
_ALIKE = 1.25
"""Counts within this factor of a size are of that size."""
_LEAST_ROWS = 15
_LEAST_IN_A_TAIL = 5


def enough_replicates(replicates: int, confidence: float) -> bool:
    """Whether the least sample for a band has a few outputs in each tail."""
    return (1 - confidence) / 2 * _LEAST_ROWS * replicates >= _LEAST_IN_A_TAIL


def calibrated(
    values: Floats, replicates: Floats, spread: Floats, linear_error: float, confidence: float
) -> tuple[Floats, Floats]:
    """The ends for a pool's released `values`, (rows,), from its `replicates`, (rows, n).

    `spread` is each row's standard error, and `linear_error` a typical one without non-negativity.
    """
    tail = (1 - confidence) / 2
    z = -float(special.ndtri(tail))
    steps = math.log(2 * values.max() + 10 * z * linear_error + 10, _ALIKE)
    sizes = np.unique(np.rint([0, *_ALIKE ** np.arange(steps + 1)]))
    errors = replicates - values[:, None]

    bottoms, tops = _bands(sizes, values, errors, tail, z * linear_error)
    least, most = _inputs(sizes, values, replicates, errors, tail)
    lower = np.minimum(_reaching(sizes, np.maximum.accumulate(tops), values, "left"), least)
    upper = np.maximum(_reaching(sizes, _rising(bottoms), values, "right"), most)

    # A row can be noisier than its pool. A zero's own replicates show how it rises, and not what it hides.
    short = np.maximum(z * spread - (upper - lower) / 2, 0) * (values > 0)
    return lower - short, upper + short


def _bands(sizes: Floats, values: Floats, errors: Floats, tail: float, reach: float) -> tuple[Floats, Floats]:
    """The bottom and the top of each size's band. `reach` is that of the noise without non-negativity.

    Where a size has few rows, its band holds that of the nearest rows below and that of the nearest above.
    Where those above are few too, it also holds `reach` each way. A count that stayed at zero is among those
    least apt to be lifted, as a block with no housing is. So zero's band also holds that of the counts that
    may be lifted zeros, which are those within the noise's width of it.
    """
    order = np.argsort(values, kind="stable")
    ordered, errors = values[order], errors[order]
    starts = np.searchsorted(ordered, np.maximum(sizes / _ALIKE, 0.5)).tolist()
    stops = np.searchsorted(ordered, np.where(sizes > 0, sizes * _ALIKE, 2 * reach), side="right").tolist()
    biases, variances = errors.mean(axis=1), errors.var(axis=1)

    @cache
    def errors_of(start: int, stop: int) -> tuple[float, float, float, float]:
        return _central(errors[start:stop], biases[start:stop], variances[start:stop], tail)

    bands = []
    for size, start, stop in zip(sizes.tolist(), starts, stops, strict=True):
        below = (max(min(start, stop - _LEAST_ROWS), 0), stop) if size else (0, start)
        above = start, min(max(stop, start + _LEAST_ROWS), len(values))
        found = [errors_of(*rows) for rows in (below, above) if rows[1] > rows[0]]
        found += [(-reach, reach, 0, 0)] * (len(values) - start < _LEAST_ROWS)
        # A further drain takes its share of what the first left, so that it empties no count by itself.
        bottom = min(
            (size + low) * (max(1 - drain / max(size, 1), 0) if size + low > 0 else 1)
            for low, _, drain, _ in found
        )
        bands.append((bottom, max(size + high + lift for _, high, _, lift in found)))
    bottoms, tops = np.array(bands).T
    return bottoms, tops


def _central(
    errors: Floats, biases: Floats, variances: Floats, tail: float
) -> tuple[float, float, float, float]:
    """The ends of some rows' central errors, and how far down and up the unseen bias may move them.

    More bias would move the errors' mean, and widen them, since the rows' biases differ. The end on the
    side of the bias allows for both. The other moves only where the widening is the greater, as it is for
    sums of blocks, whose biases go both ways.
    """
    low, high = _tails(errors, tail)
    bias, within = float(biases.sum()) / len(biases), float(variances.sum()) / len(biases)
    among = float(np.square(biases - bias).sum()) / len(biases)
    between = max(among - within / (errors.shape[1] - 1), 0)
    stretch = math.sqrt(1 + (MOST_BIAS**2 - 1) * between / max(within + among, 1e-12)) - 1
    unseen = (MOST_BIAS - 1) * bias
    wider = stretch * (high - low) / 2
    along, against = math.hypot(unseen, wider), max(wider - abs(unseen), 0)
    return (low, high, along, against) if unseen < 0 else (low, high, against, along)


def _inputs(
    sizes: Floats, values: Floats, outputs: Floats, errors: Floats, tail: float
) -> tuple[Floats, Floats]:
    """For each value: the ends of the central inputs among those that gave an output of its size."""
    nearest = np.searchsorted((sizes[:-1] + sizes[1:]) / 2, outputs.ravel()).astype(np.uint8)
    counts = np.bincount(nearest, minlength=len(sizes))
    groups = np.split(errors.ravel()[np.argsort(nearest, kind="stable")], np.cumsum(counts)[:-1])
    seen = sizes[counts > 0]
    low, high = np.array([_tails(group, tail) for group in groups if len(group)]).T
    least, most = _rising(seen - high), np.maximum.accumulate(seen - low)
    return values + np.interp(values, seen, least - seen), values + np.interp(values, seen, most - seen)


def _tails(sample: Floats, tail: float) -> tuple[float, float]:
    """The narrowest pair of its members with no more than `tail` of the sample beyond each."""
    ordered, beyond = np.sort(sample, axis=None), int(tail * sample.size)
    return float(ordered[beyond]), float(ordered[-1 - beyond])


def _rising(edge: Floats) -> Floats:
    """The highest line that never falls and is nowhere above `edge`."""
    return np.minimum.accumulate(edge[::-1])[::-1]


def _reaching(sizes: Floats, edge: Floats, values: Floats, side: Literal["left", "right"]) -> Floats:
    """Where a rising, piecewise linear `edge` over `sizes` reaches (left) or passes (right) each value."""
    after = np.minimum(np.searchsorted(edge, values, side=side), len(sizes) - 1)
    before = np.maximum(after - 1, 0)
    rise = edge[after] - edge[before]
    slope = np.divide(sizes[after] - sizes[before], rise, out=np.zeros_like(rise), where=rise > 0)
    return np.asarray(sizes[before] + (values - edge[before]) * slope)

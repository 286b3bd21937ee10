"""Groups rows whose released values are alike."""

import numpy as np

from dpvar.arrays import Floats, Ints

_NARROWEST, _WIDEST = 1.25, 2.0
_BEYOND_NOISE = 10


def size_bins(values: Floats, least_rows: int, noise: float) -> list[Ints]:
    """The rows of each bin, by rising value. A bin spans 25%, or more to hold `least_rows` rows.

    Non-negativity treats counts of different sizes very differently. So zeros have a bin of their own, and
    no bin spans over a factor of two, however few rows that leaves it, unless its counts are all far above
    `noise`, a typical standard error.
    """
    order = np.argsort(values, kind="stable")
    ordered, cuts = values[order], [0]
    while (start := cuts[-1]) < len(order):
        least = ordered[start]
        limit = np.inf if least > _BEYOND_NOISE * noise else least * _WIDEST
        top = max(ordered[min(start + least_rows, len(order)) - 1], least * _NARROWEST)
        stop, furthest = np.searchsorted(ordered, [min(top, limit), limit], side="right").tolist()
        cuts.append(furthest if len(order) - stop < least_rows else stop)
    return np.split(order, cuts[1:-1])

"""Groups rows whose released values are alike."""

import numpy as np

from dpvar.arrays import Floats, Ints

_RATIO = 1.25


def size_bins(values: Floats, least_rows: int) -> list[Ints]:
    """The rows of each bin, by rising value. A bin spans 25%, or more to hold `least_rows` rows.

    Zeros behave like no other count, so they have a bin of their own however few the other rows are.
    """
    order = np.argsort(values, kind="stable")
    ordered, cuts = values[order], [0]
    while (start := cuts[-1]) < len(order):
        if ordered[start] == 0:
            cuts.append(int(np.searchsorted(ordered, 0, side="right")))
            continue
        top = max(ordered[min(start + least_rows, len(order)) - 1], ordered[start] * _RATIO)
        stop = int(np.searchsorted(ordered, top, side="right"))
        cuts.append(stop if len(order) - stop >= least_rows else len(order))
    return np.split(order, cuts[1:-1])

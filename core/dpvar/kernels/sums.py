"""Sums of sparse histograms."""

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.kernels.jit import compiled


@compiled
def add_up_runs(runs: Ints, cells: Ints, values: Floats, width: int) -> tuple[Ints, Ints, Floats]:
    """Compressed rows: row r is the sum of the entries `runs[r]:runs[r + 1]`, its cells in the order met."""
    starts, ends, end = np.zeros(len(runs), np.int64), np.zeros(width, np.int64), 0
    filled, sums = np.empty(len(cells), np.int32), np.zeros(len(cells))
    for row in range(len(runs) - 1):
        for entry in range(runs[row], runs[row + 1]):
            cell = cells[entry]
            if ends[cell] <= starts[row]:
                filled[end], ends[cell], end = cell, end + 1, end + 1
            sums[ends[cell] - 1] += values[entry]
        starts[row + 1] = end
    return starts, filled[:end], sums[:end]

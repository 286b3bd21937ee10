"""Sparse histograms, against dense tables."""

from itertools import pairwise

import numpy as np
import pytest

from dpvar.arrays import distinct
from dpvar.release.histograms import Histograms


@pytest.mark.parametrize("cells", [7, 100_000])
def test_rows_add_up_alike_in_few_cells_and_in_many(cells):
    table = np.zeros((9, cells))
    table[:, [0, 3, cells - 1]] = np.random.default_rng(0).integers(-2, 3, (9, 3)) / 2
    table[2], table[5] = 0, -table[4]
    groups = np.array([0, 2, 3, 3, 4, 6, 9])
    sums = Histograms.from_matrix(table).add_up(groups, cells)
    expected = np.array([table[start:stop].sum(axis=0) for start, stop in pairwise(groups)])
    assert np.array_equal(sums.row_of_entries(), expected.nonzero()[0])
    assert np.array_equal(sums.cells, expected.nonzero()[1])
    assert np.array_equal(sums.dense(cells), expected)


@pytest.mark.parametrize("values", [[], [4], [4, 4], [9, -1, 4, 9, 0, -1]])
def test_distinct_values_are_those_of_a_set(values):
    assert distinct(np.array(values, np.int64)).tolist() == sorted(set(values))

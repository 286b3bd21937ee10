"""The strategy matrices of the matrix mechanism, and their sensitivities."""

from functools import partial, reduce

import numpy as np
from scipy import sparse

from dpvar.effort import checkpoint
from dpvar.errors import InputError, LimitError
from dpvar.release.schema import Schema
from dpvar.spec.mechanism import Strategy

MAX_CELLS = 2_500
"""The least-squares operator is a dense matrix, computed in every process that runs the mechanism."""
MAX_ENTRIES = 5_000_000

_PLACE = "mechanism.strategy"


def strategy_matrix(strategy: Strategy, schema: Schema) -> sparse.csr_array:
    """The strategy's queries, of shape (queries, cells)."""
    if schema.size > MAX_CELLS:
        message = f"the matrix mechanism takes up to {MAX_CELLS:,} cells, and this has {schema.size:,}."
        raise LimitError.at("attributes", f"{message} Make one attribute a level, if it was measured apart.")
    if strategy.margins is not None:
        matrix = sparse.vstack(
            [
                schema.margin(by, place=f"{_PLACE}.margins[{i}]").matrix()
                for i, by in enumerate(strategy.margins)
            ]
        )
    elif strategy.entries is not None:
        matrix = _explicit(strategy.entries, schema.size)
    else:
        spanned = schema.names if strategy.axes is None else strategy.axes
        schema.margin(spanned, place=f"{_PLACE}.axes")
        factors = [
            _along_axis(strategy, size) if name in spanned else sparse.eye_array(size)
            for name, size in zip(schema.names, schema.shape, strict=True)
        ]
        if np.prod([float(factor.nnz) for factor in factors]) > MAX_ENTRIES:
            raise LimitError.at(_PLACE, f"it has over {MAX_ENTRIES:,} entries. Span fewer `axes`.")
        # Left to choose, scipy makes blocks that store their zeros too.
        matrix = reduce(partial(sparse.kron, format="csr"), factors, sparse.eye_array(1))
    matrix = sparse.csr_array(matrix)
    matrix.eliminate_zeros()
    if matrix.nnz == 0:
        raise InputError.at(_PLACE, "every entry is zero, so nothing is measured. Give a non-zero entry.")
    return matrix


def _explicit(entries: list[tuple[int, int, float]], cells: int) -> sparse.coo_array:
    seen = set()
    for i, (row, cell, _) in enumerate(entries):
        if cell >= cells:
            message = f"there is no cell {cell}. Number the cells from 0 to {cells - 1}."
            raise InputError.at(f"{_PLACE}.entries[{i}]", message)
        if (row, cell) in seen:
            raise InputError.at(f"{_PLACE}.entries[{i}]", f"[{row}, {cell}] is given twice. Give it once.")
        seen.add((row, cell))
    rows, columns, values = zip(*entries, strict=True)
    distinct, numbers = np.unique(rows, return_inverse=True)
    return sparse.coo_array((values, (numbers, columns)), shape=(len(distinct), cells), dtype=np.float64)


def _along_axis(strategy: Strategy, size: int) -> sparse.csr_array:
    """A named strategy on one attribute. The axis is padded at its end, and padding is then left out."""
    position = np.arange(size)

    def blocks(width: int, values: np.ndarray) -> sparse.coo_array:
        return sparse.coo_array((values.astype(np.float64), (position // width, position)))

    if strategy.name == "identity":
        return sparse.csr_array(sparse.eye_array(size))
    branching = strategy.branching if strategy.name == "hierarchical" else 2
    widths = [1]
    while widths[-1] < size:
        widths.append(widths[-1] * branching)
    if strategy.name == "hierarchical":
        parts = [blocks(width, np.ones(size)) for width in reversed(widths)]
    else:
        halves = [blocks(w, np.where(position % w < w // 2, 1, -1)) for w in reversed(widths[1:])]
        parts = [blocks(widths[-1], np.ones(size)), *halves]
    return sparse.csr_array(sparse.vstack(parts))


def sensitivity(matrix: sparse.csr_array, power: int, *, bounded: bool, many_leaves: bool) -> float:
    """The L1 or L2 norm of the most that one record can change the strategy's answers.

    An added record changes them by a column. A changed record does so by a difference of two columns, or,
    where it can move to another leaf, by a column in each of the two leaves.
    """
    norms = abs(matrix).power(power).sum(axis=0)
    if not bounded:
        return float(norms.max() ** (1 / power))
    largest = 2 * norms.max() if many_leaves else 0.0
    # No two columns are further apart than that, in L1, or in L2 where no entry is negative.
    if many_leaves and (power == 1 or matrix.data.min() >= 0):
        return float(largest ** (1 / power))
    columns = matrix.tocsc()
    for cell in range(matrix.shape[1]):
        checkpoint()
        span = slice(columns.indptr[cell], columns.indptr[cell + 1])
        rows = matrix[columns.indices[span]]
        own = np.repeat(columns.data[span], np.diff(rows.indptr))
        overlaps = abs(rows.data - own) ** power - abs(rows.data) ** power - abs(own) ** power
        largest = max(largest, (norms[cell] + norms + np.bincount(rows.indices, overlaps, len(norms))).max())
    return float(largest ** (1 / power))

"""The chance variation of a rate's events as Poisson counts, independent of the privacy noise.

A rate is y = sum c d over strata, for d events and c = weight / people. Its chance variance is sum c^2 d.
"""

import numpy as np
from scipy import sparse

from dpvar.arrays import Floats, Ints
from dpvar.effort import check_memory
from dpvar.estimates.evidence import Chance
from dpvar.queries.compiled import CompiledQuery
from dpvar.queries.statistics import EventRate
from dpvar.release.model import Release


def chance_of(rate: EventRate, people: Floats, fewest: Floats) -> Chance:
    """`people` has shape (rows, strata), and `fewest` has the lower ends of their intervals."""
    one_event = rate.per_event(people)
    heaviest = np.argmax(one_event, axis=1, keepdims=True)
    least = np.maximum(fewest, np.minimum(people, 1))
    step, most = (np.take_along_axis(own, heaviest, 1)[:, 0] for own in (one_event, rate.per_event(least)))
    variance = (rate.terms(people) * one_event).sum(axis=1)
    return Chance(np.where(variance >= 0, variance, np.nan), step, most)


def shared_chance(
    release: Release, left: CompiledQuery, right: CompiledQuery, pairs: tuple[Ints, Ints]
) -> Floats:
    """The covariance of pairs of rows through the events that both count, as a tract and its county do."""
    a, b = left.cells.statistic, right.cells.statistic
    if not (isinstance(a, EventRate) and isinstance(b, EventRate) and a.poisson and b.poisson):
        return np.zeros(len(pairs[0]))
    ours, theirs = a.poisson, b.poisson
    if ours.numbers != theirs.numbers or ours.axes != theirs.axes:
        return np.zeros(len(pairs[0]))
    _, *nodes = np.intersect1d(ours.nodes, theirs.nodes, return_indices=True)
    _, *columns = np.intersect1d(ours.columns, theirs.columns, return_indices=True)
    places = pairs[0] // left.width, pairs[1] // right.width
    distinct, of_pairs = np.unique(places, axis=1, return_inverse=True)
    held = [
        (own.to_places[:, some], rows)
        for own, some, rows in zip((ours, theirs), nodes, distinct, strict=True)
    ]
    sizes = [int(np.diff(matrix.indptr)[rows].sum()) for matrix, rows in held]
    needed = 64 * min(sizes) + 32 * len(of_pairs) * len(columns[0])
    check_memory(needed, left.place, "the events that these rows share", "Ask for fewer rows.")
    (fewer, rows), (more, others) = held[:: 1 if sizes[0] <= sizes[1] else -1]
    both = fewer[rows].tocoo()
    weights = both.data * more[others[both.row], both.col] if both.nnz else both.data
    events = sparse.csr_array((weights, both.coords), both.shape) @ ours.table[np.ix_(nodes[0], columns[0])]
    events = events[of_pairs]
    for query, rate, matched, own, asked in zip(
        (left, right), (a, b), (ours, theirs), columns, pairs, strict=True
    ):
        people = query.tabulation.released(release).reshape(query.rows, -1)[asked]
        cells, strata = np.divmod(matched.cell_of_columns[own], people.shape[1])
        events *= rate.per_event(people)[:, strata] * (cells == (asked % query.width)[:, None])
    return np.asarray(events.sum(axis=1))

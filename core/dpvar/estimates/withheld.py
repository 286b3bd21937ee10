"""Rows that hold cells which a threshold withheld. Such a cell is unknown, and not zero."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats
from dpvar.estimates.rows import Estimate
from dpvar.flags import CERTAIN, Flag
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import Piece
from dpvar.queries.statistics import Mean, Ratio
from dpvar.release.by_cell import LeafKinds
from dpvar.release.model import Release


@dataclass(frozen=True, eq=False)
class Withheld:
    """What some rows lack. Arrays have shape (rows,)."""

    rows: Bools
    """Which hold a withheld cell."""
    bounded: Bools
    """Those of them that are sums or means, and so can still be given an interval."""
    below: Floats
    above: Floats
    """How far the withheld cells can move a sum down and up; or for a mean, its count."""
    people: Floats | None = None
    """For a mean: its count in the published cells."""


def mark_withheld(
    estimate: Estimate, release: Release, mechanism: Mechanism, piece: Piece, released: Floats, t: float
) -> Withheld | None:
    """A row with nothing but withheld cells has no value, and a ratio or quantile with any has no errors.

    A withheld count is from 0 to its threshold plus `t` standard errors, and each of those people adds
    anything within the bounds to a sum.
    """
    threshold, statistic = mechanism.traits.threshold, piece.statistic
    if threshold is None:
        return None
    kinds = threshold.kinds
    cells, missing = _sums(kinds, np.ones((len(kinds), release.schema.size)), piece, np.ones_like)
    affected = missing.sum(axis=1) > 0
    gone = (missing == cells) & (cells > 0)
    all_gone = affected & (missing == cells).all(axis=1)
    unknown = gone.any(axis=1) if isinstance(statistic, Ratio) else all_gone
    estimate.unflag(CERTAIN | Flag.NEVER_VARIED | Flag.SMALL_COUNT, affected)
    estimate.flags[unknown] &= (Flag.APPORTIONED | Flag.INCOMPLETE_GEOGRAPHY).value
    estimate.undefined_replicates[unknown] = 0
    estimate.flag(Flag.SUPPRESSED, unknown)
    estimate.flag(Flag.PARTLY_SUPPRESSED, affected & ~unknown)
    estimate.value[unknown] = np.nan
    estimate.set_errors(unknown, np.nan)
    is_mean = isinstance(statistic, Mean)
    bounded = affected & (statistic.additive | (is_mean & ~piece.signed))
    estimate.set_errors(affected & ~bounded, np.nan)

    most = np.maximum(threshold.limits + t * threshold.noise, 0)
    lows, highs = np.array([(0, 1), *(own.bounds for own in release.spec.sums)]).T
    moves = np.zeros((2, piece.rows))
    for sign, each in ((1, np.maximum(highs, 0)), (-1, np.maximum(-lows, 0))):
        if each.any():
            table = np.hstack([most * own for own in each])
            size, net = (_sums(kinds, table, piece, of)[1][:, int(is_mean)] for of in (np.abs, np.positive))
            moves += (size - sign * net) / 2, (size + sign * net) / 2
    return Withheld(
        affected, bounded, moves[0], moves[1], piece.parts_of(released)[:, 1] if is_mean else None
    )


def _sums(
    kinds: LeafKinds, table: Floats, piece: Piece, change: Callable[[Floats], Floats]
) -> tuple[Floats, Floats]:
    """Over all the leaf cells of each row's parts, and over its withheld ones: `change(weight)` x `table`."""
    changed = piece.tabulation.changed(change)
    everything, published = np.zeros((2, *changed.shape))
    for depth, terms in changed.places.terms.items():
        nodes, positions = np.unique(terms.nodes, return_inverse=True)
        adding = sparse.csr_array(
            (terms.weights, (terms.places, positions)), (len(changed.places), len(nodes))
        )
        everything += adding @ kinds.sums(table, depth, nodes, changed.weights, listed=False)
        published += adding @ kinds.sums(table, depth, nodes, changed.weights, listed=True)
    return piece.parts_of(everything), piece.parts_of(everything - published)

"""Rows that hold cells which a threshold withheld. Such a cell is unknown, and not zero."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dpvar.arrays import Bools, Floats, Ints, offsets
from dpvar.estimates.rows import Estimate
from dpvar.flags import CERTAIN, Flag
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import Piece
from dpvar.queries.statistics import Ratio
from dpvar.queries.tabulation import Tabulation
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release


@dataclass(frozen=True, eq=False)
class Withheld:
    """What some rows lack. Arrays have shape (rows,)."""

    rows: Bools
    """Which hold a withheld cell."""
    sums: Bools
    """Those of them that are sums, and so can still be given an interval."""
    added: Floats
    taken: Floats
    """The summed weights of a sum's withheld cells: the positive ones, and the negative ones' sizes."""
    threshold: float
    noise: float
    """The standard error of one cell."""


def mark_withheld(
    estimate: Estimate, release: Release, mechanism: Mechanism, piece: Piece
) -> Withheld | None:
    """A row with nothing but withheld cells has no value, and a ratio or quantile with any has no errors."""
    threshold = mechanism.traits.threshold
    if threshold is None:
        return None
    cells, missing = (piece.parts_of(sums) for sums in _sums(release, piece.tabulation, np.ones_like))
    affected = missing.sum(axis=1) > 0
    gone = (missing == cells) & (cells > 0)
    all_gone = affected & (missing == cells).all(axis=1)
    unknown = gone.any(axis=1) if isinstance(piece.statistic, Ratio) else all_gone
    estimate.unflag(CERTAIN | Flag.NEVER_VARIED | Flag.SMALL_COUNT, affected)
    estimate.flags[unknown] &= (Flag.APPORTIONED | Flag.INCOMPLETE_GEOGRAPHY).value
    estimate.undefined_replicates[unknown] = 0
    estimate.flag(Flag.SUPPRESSED, unknown)
    estimate.flag(Flag.PARTLY_SUPPRESSED, affected & ~unknown)
    estimate.value[unknown] = np.nan
    estimate.set_errors(unknown, np.nan)
    sums = affected & piece.statistic.additive
    estimate.set_errors(affected & ~sums, np.nan)
    size, net = (
        piece.parts_of(_sums(release, piece.tabulation, of)[1])[:, 0] for of in (np.abs, np.positive)
    )
    noise = math.sqrt(mechanism.measurements()[0].variance)
    return Withheld(affected, sums, (size + net) / 2, (size - net) / 2, threshold, noise)


def _sums(
    release: Release, tabulation: Tabulation, change: Callable[[Floats], Floats]
) -> tuple[Floats, Floats]:
    """Over all the leaf cells of each answer, and over its withheld ones: the sum of `change(weight)`."""
    changed, tree = tabulation.changed(change), release.tree

    def leaf_counts(depth: int, nodes: Ints) -> Ints:
        return np.diff(tree.descendant_starts(depth, tree.leaf_depth))[nodes]

    def published(depth: int, nodes: Ints) -> Histograms:
        leaves = release.counts[-1].take(tree.descendants(depth, nodes, tree.leaf_depth))
        starts = leaves.starts[offsets(leaf_counts(depth, nodes))]
        return Histograms(starts, leaves.cells, np.ones(len(leaves.cells)))

    leaves = np.zeros(len(changed.places))
    for depth, these in changed.places.terms.items():
        np.add.at(leaves, these.places, these.weights * leaf_counts(depth, these.nodes))
    everything = np.outer(leaves, changed.weights.sum(axis=1))
    return everything, everything - changed.fetched(published, 1)[..., 0]

"""Rows that hold cells which a threshold withheld. Such a cell is unknown, and not zero."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from dpvar.arrays import Floats, Ints, offsets
from dpvar.estimates.intervals import multiplier
from dpvar.estimates.rows import CERTAIN, Estimate, Flag
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import Piece
from dpvar.queries.statistics import Linear, Ratio
from dpvar.queries.tabulation import Tabulation
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release


def mark_withheld(
    estimate: Estimate, release: Release, mechanism: Mechanism, piece: Piece, confidence: float
) -> None:
    """A withheld cell's noisy count was under the threshold, so its true one lies from 0 to a little above.

    A sum's interval is stretched to allow each of its withheld cells anywhere in that range. A row with
    nothing but withheld cells has no value, and a ratio or quantile with any has no errors or interval.
    """
    threshold = mechanism.traits.threshold
    if threshold is None:
        return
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
    estimate.reliability[affected] = -1
    if not isinstance(piece.statistic, Linear):
        estimate.set_errors(affected, np.nan)
        estimate.drop_interval(affected)
        return
    noise = np.sqrt(mechanism.measurements()[0].variance)
    ceiling = max(threshold + multiplier("census", confidence) * noise, 0)
    size = _sums(release, piece.tabulation, np.abs)[1].reshape(-1)
    net = _sums(release, piece.tabulation, np.positive)[1].reshape(-1)
    lower = np.where(unknown, 0, estimate.lower) - ceiling * (size - net) / 2
    upper = np.where(unknown, 0, estimate.upper) + ceiling * (size + net) / 2
    estimate.set_interval("threshold", lower, upper, affected)


def _sums(
    release: Release, tabulation: Tabulation, change: Callable[[Floats], Floats]
) -> tuple[Floats, Floats]:
    """Over all the leaf cells of each answer, and over its withheld ones: the sum of `change(weight)`."""
    old, tree = tabulation.weights, release.tree
    weights = sparse.csr_array((change(old.data), old.indices, old.indptr), old.shape)
    terms = {depth: replace(t, weights=change(t.weights)) for depth, t in tabulation.places.terms.items()}
    places = replace(tabulation.places, terms=terms)

    def leaf_counts(depth: int, nodes: Ints) -> Ints:
        return np.diff(tree.descendant_starts(depth, tree.leaf_depth))[nodes]

    def published(depth: int, nodes: Ints) -> Histograms:
        leaves = release.counts[-1].take(tree.descendants(depth, nodes, tree.leaf_depth))
        starts = leaves.starts[offsets(leaf_counts(depth, nodes))]
        return Histograms(starts, leaves.cells, np.ones(len(leaves.cells)))

    leaves = np.zeros(len(places))
    for depth, these in terms.items():
        np.add.at(leaves, these.places, these.weights * leaf_counts(depth, these.nodes))
    everything = np.outer(leaves, weights.sum(axis=1))
    return everything, everything - Tabulation(places, weights).fetched(published, 1)[..., 0]

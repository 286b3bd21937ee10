"""The errors of rows under the linear part of the mechanism.

Each statistic has a *contrast*: the weighted sum of cells whose noise moves it. A sum is its own contrast,
that of a ratio r = a / b is a - r b, and that of a p-quantile is the people below it less p times everyone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, even_batches
from dpvar.errors import LimitError
from dpvar.estimates.certainty import remainder_weights
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import Piece
from dpvar.queries.places import AREA, Places
from dpvar.queries.statistics import Linear, OfCells, OrderStatistic, Ratio
from dpvar.queries.tabulation import Tabulation
from dpvar.release.model import Release

_WORK = 4096**2
"""In answers x cells: what the closed form of one margin may cost, where it only serves a bootstrap."""

_Variances = Callable[[sparse.csr_array, Bools], Floats]


@dataclass(frozen=True, eq=False)
class Linearised:
    """A piece's rows as contrasts. Nothing is computed until it is asked for."""

    release: Release
    mechanism: Mechanism
    piece: Piece
    released: Floats
    answers: Floats | None = None
    """The piece's answers in replicates, of shape (places, answers, n), if there are any."""

    @property
    def statistic(self) -> OfCells:
        return self.piece.of_cells

    @property
    def clamped(self) -> bool:
        """Whether there are replicates, and non-negativity may have held them back."""
        return self.answers is not None and self.mechanism.traits.nonnegative

    @cached_property
    def parts(self) -> Floats:
        return self.piece.parts_of(self.released)

    @cached_property
    def part_errors(self) -> Floats:
        """The rmse of each part in the replicates, of shape (rows, parts). Zero with no replicates."""
        if self.answers is None:
            return np.zeros_like(self.parts)
        return self.piece.parts_of(np.sqrt(np.mean((self.answers - self.released[..., None]) ** 2, axis=2)))

    @cached_property
    def person(self) -> Floats:
        """How far one person can move the contrast."""
        heaviest = abs(self.piece.tabulation.weights).max(axis=1).toarray()[self.piece.parts].max(axis=1)
        return np.tile(heaviest, len(self.piece.tabulation.places))

    @cached_property
    def margins(self) -> tuple[Floats, Floats]:
        """The least count that raises the answer, and the least that lowers it; infinite if there is none."""
        if not isinstance(self.statistic, Linear):
            return self.statistic.margins(self.parts)
        tabulation, net = self.piece.tabulation, self.parts[:, 0]
        if not (signed := self.piece.signed).any():
            return net, np.full_like(net, np.inf)
        gross = tabulation.changed(np.abs).released(self.release).reshape(-1)
        return (gross + net) / 2, np.where(signed, (gross - net) / 2, np.inf)

    def variance(self) -> Floats:
        """That of each row's own value, by the delta method for a ratio. Not for quantiles."""
        exact = partial(_exact_variances, self.mechanism, self.piece.tabulation.places)
        variance = self._contrast_variance(exact, np.ones(self.piece.rows, bool))
        if (base := self.statistic.denominator(self.parts)) is None:
            return variance
        return np.asarray(variance / np.where(base > 0, base, np.nan) ** 2)

    def error(self, wanted: Bools) -> tuple[Floats, Bools]:
        """The standard error of each `wanted` row's contrast, and whether it is only approximate."""
        places, weights = self.piece.tabulation.places, self.piece.tabulation.weights

        def variances(some: sparse.csr_array, chosen: Bools) -> Floats:
            return affordable_variances(self.release, self.mechanism, Tabulation(places, some), chosen)

        error = np.sqrt(self._contrast_variance(variances, wanted))
        rough = too_dear(self.mechanism, weights)[self.piece.parts].any(axis=1)
        rough = np.isnan(error) | np.tile(rough, len(places))
        if not self.mechanism.traits.declares_invariants:
            error[(self.part_errors < 1e-9 * np.abs(self.parts)).all(axis=1)] = np.nan
        return error, rough

    def _contrast_variance(self, variances: _Variances, wanted: Bools) -> Floats:
        piece, statistic = self.piece, self.statistic
        weights, wanted = piece.tabulation.weights, wanted.reshape(-1, len(piece.cells))
        if isinstance(statistic, OrderStatistic):
            return self._rank_variance(statistic, variances, wanted)
        if not isinstance(statistic, Ratio):
            return variances(weights[piece.parts[:, 0]], wanted).reshape(-1)
        # cov(a, b) is found from var(b - a).
        bases, of_cells = np.unique(piece.parts[:, 1], return_inverse=True)
        anywhere = np.repeat(wanted.any(axis=1, keepdims=True), len(bases), axis=1)
        three = sparse.vstack(
            [weights[piece.parts[:, 0]], remainder_weights(piece), weights[bases]], format="csr"
        )
        found, width = variances(three, np.hstack([wanted, wanted, anywhere])), len(piece.cells)
        first, remainder, base = (
            found[:, some].reshape(-1)
            for some in (slice(width), slice(width, 2 * width), 2 * width + of_cells)
        )
        ratio = statistic(self.parts)
        return np.asarray(np.maximum((1 - ratio) * (first - ratio * base) + ratio * remainder, 0))

    def _rank_variance(self, statistic: OrderStatistic, variances: _Variances, wanted: Bools) -> Floats:
        """There is a contrast for each cell and each category that the quantile may lie in."""
        piece, count = self.piece, self.piece.parts.shape[1]
        places, cells = np.nonzero(wanted)
        categories = statistic.category(self.parts[wanted.reshape(-1)], statistic.probability)[:, 0]
        kinds, of_rows = np.unique(cells * count + categories, return_inverse=True)
        below = np.clip((kinds % count)[:, None] + 0.5 - np.arange(count), 0, 1)
        mixing = sparse.csr_array(
            (
                (below - statistic.probability).reshape(-1),
                piece.parts[kinds // count].reshape(-1),
                np.arange(len(kinds) + 1) * count,
            ),
            shape=(len(kinds), piece.tabulation.shape[1]),
        )
        chosen, found = np.zeros((len(wanted), len(kinds)), bool), np.full(wanted.shape, np.nan)
        chosen[places, of_rows] = True
        found[wanted] = variances(mixing @ piece.tabulation.weights, chosen)[places, of_rows]
        return found.reshape(-1)


def affordable_variances(
    release: Release, mechanism: Mechanism, tabulation: Tabulation, wanted: Bools
) -> Floats:
    """Of shape (places, answers), like `wanted`. NaN where the mechanism has no closed form to give.

    An answer that is too dear is taken to be a sum of independent cells, each as noisy as the fullest cell.
    """
    places, weights = tabulation.places, tabulation.weights
    dear, found = too_dear(mechanism, weights), np.full(wanted.shape, np.nan)
    cheap = np.flatnonzero(~dear)
    try:
        for span in even_batches(len(cheap), weights.shape[1], _WORK):
            some = cheap[span]
            found[:, some] = _exact_variances(mechanism, places, weights[some], wanted[:, some])
        if wanted[:, dear].any():
            fullest = np.argmax(release.counts[0].dense(weights.shape[1])[0])
            cell = sparse.csr_array(([1.0], ([0], [fullest])), shape=(1, weights.shape[1]))
            unit = _exact_variances(mechanism, places, cell, np.reshape(wanted[:, dear].any(axis=1), (-1, 1)))
            found[:, dear] = unit * weights.power(2).sum(axis=1)[dear]
    except LimitError:
        found[:] = np.nan
    # The last bits depend on which answers were solved together, so they are dropped.
    fraction, exponent = np.frexp(found)
    return np.asarray(np.ldexp(fraction.astype(np.float32).astype(np.float64), exponent))


def too_dear(mechanism: Mechanism, weights: sparse.csr_array) -> Bools:
    """An answer of k cells has up to cells / k like it in a margin, and each costs the schema's size."""
    sizes = np.diff(weights.indptr).astype(np.int64)
    return np.asarray((sizes > 0) & (sizes * _WORK < weights.shape[1] ** 2) & (not mechanism.traits.cellwise))


def _exact_variances(
    mechanism: Mechanism, places: Places, weights: sparse.csr_array, wanted: Bools
) -> Floats:
    """Of shape (places, answers), like `wanted`. What is not wanted may be left as NaN."""
    variances = np.full(wanted.shape, np.nan)
    chosen, answers = np.flatnonzero(wanted.any(axis=1)), np.flatnonzero(wanted.any(axis=0))
    if not len(chosen):
        return variances
    weights = weights[answers]
    if places.level == AREA:
        sums = {place: members for place in chosen.tolist() if (members := places.members(place))}
        variances[np.ix_(chosen, answers)] = 0
        if sums:
            variances[np.ix_(np.fromiter(sums, np.int64), answers)] = mechanism.sum_variances(
                list(sums.values()), weights
            )
    else:
        [(depth, terms)] = places.terms.items()
        nodes, positions = np.unique(terms.nodes[chosen], return_inverse=True)
        variances[np.ix_(chosen, answers)] = mechanism.variance(depth, nodes, weights)[positions]
    return np.asarray(np.maximum(variances, 0))

"""Pools: the runs of geographies whose rows inform each other's intervals and smoothed errors.

A level is cut into pools by its geography alone, and each of a query's cells is pooled on its own. So a
row's numbers never depend on which other rows were asked for, and a job for one place solves only its pool.
"""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from cachetools import LRUCache, cachedmethod

from dpvar.arrays import Floats, Ints, concatenated_ranges, distinct, even_batches
from dpvar.doubts import Doubt
from dpvar.estimates.bands import calibrated, enough_replicates
from dpvar.estimates.linear import affordable_variances
from dpvar.estimates.smoothing import LEAST_REPLICATES, own_errors, smoothed
from dpvar.mechanisms.interface import Certainty, Mechanism
from dpvar.queries.compiled import CompiledQuery, Piece
from dpvar.queries.places import AREA, Places
from dpvar.queries.statistics import OfCounts
from dpvar.queries.tabulation import Tabulation
from dpvar.release.model import Release
from dpvar.spec.reporting import Reporting

POOL_NODES = 3_000
"""A pool has at least this many nodes, unless its level has fewer."""
LEAST_TO_CALIBRATE = 500
"""Noisy rows in a pool. With fewer, most sizes of count have too few rows for a band."""

_BAND_REPLICATES = 200
"""Bands come from the first replicates only, which are plenty, so that memory does not grow with the rest."""
_VALUES_AT_ONCE = 2**22
_VALUES_IN_A_READ = 2**19
_REMEMBERED_BYTES = 64 * 2**20
_REMEMBERED_PLACES = 32

Read: TypeAlias = Callable[[slice, Ints, Floats], Floats]
"""Given some of a pool tabulation's places and answers, and their released values: their replicates."""


class Key(NamedTuple):
    """One answer in one pool."""

    depth: int
    first_node: int
    confidence: float
    cells: bytes
    """The cells that the answer adds up, as 32-bit integers."""


@dataclass(frozen=True, eq=False)
class Pooled:
    """What a piece's rows take from their pools, each of shape (rows,), with NaN for nothing."""

    lower: Floats
    upper: Floats
    smoothed_std_error: Floats


@dataclass(frozen=True, eq=False)
class _Sample:
    """What is kept of one pool's replicates. `released` has shape (nodes, answers)."""

    released: Floats
    replicates: int
    own_errors: Floats
    firsts: Floats


def _spans(answers: int, nodes: int, replicates: int) -> list[slice]:
    """The answers whose pools are worked out together, from one reading of the replicates."""
    return even_batches(answers, nodes * min(replicates, _BAND_REPLICATES), _VALUES_AT_ONCE)


class Pools:
    """Remembers recent pools' results, for one set of replicates. Threads may share it."""

    def __init__(
        self,
        release: Release,
        mechanism: Mechanism,
        stored: Callable[[Key], Floats | None] = lambda _: None,
        apart: int = 0,
    ) -> None:
        """`stored` gives what `in_full` once gave for these replicates, where that was kept.

        Beneath the depth `apart`, a pool stays within one of its nodes.
        """
        self._release, self._mechanism, self._stored = release, mechanism, stored
        self._remembered: LRUCache[Key, tuple[Floats, int]] = LRUCache(
            _REMEMBERED_BYTES, lambda pair: pair[1]
        )
        self._lock = threading.Lock()
        self._starts = [
            self._cut(depth, apart * (depth > apart)) for depth in range(len(release.tree.levels))
        ]
        self._places: LRUCache[tuple[int, int], Places] = LRUCache(_REMEMBERED_PLACES)

    def places(self, depth: int) -> Iterator[Places]:
        """Those of each of a level's pools."""
        return (self._recent_places(depth, pool) for pool in range(len(self._starts[depth]) - 1))

    @cachedmethod(lambda self: self._places, lock=lambda self: self._lock)
    def _recent_places(self, depth: int, pool: int) -> Places:
        return Places.of_nodes(self._release, depth, np.arange(*self._starts[depth][pool : pool + 2]))

    def tabulation(self, query: CompiledQuery, reporting: Reporting) -> Tabulation | None:
        """The query's answers at every node of its rows' pools, or None if it uses no pool."""
        statistic, withheld = query.cells.statistic, self._mechanism.traits.threshold
        wanted = reporting.automatic and query.places.level != AREA
        if not (wanted and (statistic.is_count or isinstance(statistic, OfCounts)) and withheld is None):
            return None
        [(depth, terms)] = query.places.terms.items()
        starts = self._starts[depth]
        pools = distinct(starts.searchsorted(terms.nodes, side="right") - 1)
        if len(pools) == 1 and len(one := self._recent_places(depth, int(pools[0]))) > len(terms.nodes):
            return Tabulation(one, query.cells.weights)
        nodes = concatenated_ranges(starts[pools], starts[pools + 1])
        if np.array_equal(nodes, terms.nodes):
            return query.tabulation
        return Tabulation(Places.of_nodes(self._release, depth, nodes), query.cells.weights)

    def calibrates(self, tabulation: Tabulation) -> bool:
        """Whether its nodes are many, get their noise alike, and hold non-negative counts."""
        [depth], traits = tabulation.places.terms, self._mechanism.traits
        many = int(self._release.whole(depth).sum()) >= LEAST_TO_CALIBRATE
        return traits.nonnegative and depth in traits.alike_depths and many

    def fallback(self, query: CompiledQuery, reporting: Reporting, replicates: int) -> list[Doubt]:
        """Where `calibrated` was asked for by name, and cannot be had."""
        if reporting.interval != "calibrated":
            return []
        enough = enough_replicates(min(replicates, _BAND_REPLICATES), reporting.confidence)
        if enough and (pool := self.tabulation(query, reporting)) and self.calibrates(pool):
            return []
        text = (
            f'The rows of "{query.name}" take the interval "census". "calibrated" needs non-negative counts '
            f"at a level of {LEAST_TO_CALIBRATE:,} or more geographies, and enough replicates."
        )
        return [Doubt("not_calibrated", text)]

    def of(
        self, piece: Piece, tabulation: Tabulation, read: Read, replicates: int, confidence: float
    ) -> Pooled:
        """`tabulation` is that of the piece's query's pools, and `read` gives its `replicates`."""
        [(depth, terms)] = piece.tabulation.places.terms.items()
        starts, stored = self._starts[depth], tabulation.places.terms[depth].nodes
        found = np.full((3, len(terms.nodes), len(piece.answers)), np.nan)
        pool_of = starts.searchsorted(terms.nodes, side="right") - 1
        for pool in distinct(pool_of).tolist() if replicates >= LEAST_REPLICATES else ():
            first, size = int(stored.searchsorted(starts[pool])), int(starts[pool + 1] - starts[pool])
            [rows], places = (pool_of == pool).nonzero(), slice(first, first + size)
            own = terms.nodes[rows] - starts[pool]
            for span in _spans(len(piece.answers), size, replicates):
                results = self._results(tabulation, places, piece.answers[span], read, replicates, confidence)
                found[:, rows, span] = np.array([one.take(own, axis=1) for one in results]).transpose(1, 2, 0)
        return Pooled(*found.reshape(3, -1))

    def in_full(self, pool: Tabulation, read: Read, replicates: int, confidence: float) -> Iterator[Floats]:
        """For each answer of one whole pool: the fields of `Pooled`, of shape (3, nodes)."""
        size, answers = pool.shape[0], np.arange(pool.shape[1])
        for span in _spans(len(answers), size, replicates):
            yield from self._results(pool, slice(0, size), answers[span], read, replicates, confidence)

    def _cut(self, depth: int, apart: int) -> Ints:
        """Where each pool starts. Siblings stay together, unless their family alone would fill two pools."""
        tree, cuts = self._release.tree, [0]
        families = tree.child_starts[depth - 1] if depth else np.arange(2)
        for end in tree.descendant_starts(apart, depth)[1:].tolist():
            while end - cuts[-1] >= 2 * POOL_NODES:
                least = cuts[-1] + POOL_NODES
                cut = int(families[np.searchsorted(families, least)])
                cuts.append(cut if cut - least < POOL_NODES and end - cut >= POOL_NODES else least)
            cuts.append(end)
        return np.array(cuts)

    def _results(
        self,
        tabulation: Tabulation,
        places: slice,
        answers: Ints,
        read: Read,
        replicates: int,
        confidence: float,
    ) -> list[Floats]:
        """For each answer: the fields of `Pooled` at each of one pool's nodes, of shape (3, nodes)."""
        [(depth, terms)] = tabulation.places.terms.items()
        weights, node = tabulation.weights, int(terms.nodes[places.start])
        spans = zip(weights.indptr[answers].tolist(), weights.indptr[answers + 1].tolist(), strict=True)
        cells = weights.indices.astype(np.int32, copy=False)
        keys = [Key(depth, node, confidence, cells[start:stop].tobytes()) for start, stop in spans]
        with self._lock:
            results = {i: self._remembered[key][0] for i, key in enumerate(keys) if key in self._remembered}
        new = [i for i in range(len(keys)) if i not in results]
        results |= {i: result for i in new if (result := self._stored(keys[i])) is not None}
        if missing := [i for i in new if i not in results]:
            part = tabulation.part(places, answers[missing])
            released = part.released(self._release)
            own, firsts = [], []
            for span in even_batches(len(released), len(missing) * replicates, _VALUES_IN_A_READ):
                some = slice(places.start + span.start, places.start + span.stop)
                outputs = read(some, answers[missing], released[span])
                own.append(own_errors(outputs - released[span, :, None]))
                firsts.append(outputs[..., : _BAND_REPLICATES * self.calibrates(part)].copy())
            sample = _Sample(released, replicates, np.concatenate(own, axis=1), np.concatenate(firsts))
            results |= zip(missing, self._compute(part, sample, confidence), strict=True)
        with self._lock:
            for i in new:
                if (size := results[i].nbytes + len(keys[i].cells)) <= _REMEMBERED_BYTES:
                    self._remembered[keys[i]] = results[i], size
        return [results[i] for i in range(len(keys))]

    def _compute(self, pool: Tabulation, sample: _Sample, confidence: float) -> list[Floats]:
        [(depth, terms)] = pool.places.terms.items()
        parents = self._release.tree.ancestors(depth, terms.nodes, max(depth - 1, 0))
        noisy = self._mechanism.certainty(depth, terms.nodes, pool.weights) == Certainty.NOISY
        noisy &= self._release.whole(depth)[terms.nodes, None] | (not self.calibrates(pool))
        linear = np.sqrt(affordable_variances(self._release, self._mechanism, pool, noisy))
        calibrates = self.calibrates(pool) and enough_replicates(sample.firsts.shape[2], confidence)
        traits, results = self._mechanism.traits, []
        for answer in range(pool.shape[1]):
            result, rows = np.full((3, len(parents)), np.nan), np.flatnonzero(noisy[:, answer])
            values, guide = sample.released[rows, answer], linear[rows, answer]
            own = sample.own_errors[:, rows, answer]
            towards = np.full(len(rows), np.nan) if depth in traits.rough_depths else guide
            steadier = smoothed(values, own, sample.replicates, parents[rows], towards)
            result[2, rows] = np.nan if depth in traits.uneven_depths else steadier
            if calibrates and len(rows) >= LEAST_TO_CALIBRATE:
                typical = float(np.median(np.where(np.isnan(guide), self._widest_noise(), guide)))
                outputs, spread = sample.firsts[rows, answer], np.where(np.isnan(steadier), own[0], steadier)
                lower, upper = calibrated(values, outputs, spread, typical, confidence)
                if traits.integer:
                    lower, upper = np.sort([np.ceil(lower - 1e-6), np.floor(upper + 1e-6)], axis=0)
                result[:2, rows] = lower, upper
            results.append(result)
        return results

    def _widest_noise(self) -> float:
        return float(np.sqrt(max(one.variance for one in self._mechanism.measurements())))

"""Noise on each cell of each leaf, then clamping and rounding."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints, offsets
from dpvar.errors import InputError
from dpvar.mechanisms.interface import Certainty, MeasurementNoise, Members, Needed, Solver, Threshold, Traits
from dpvar.mechanisms.leafwise import Leafwise
from dpvar.mechanisms.noise import Noise, calibrate
from dpvar.release.by_cell import LeafKinds
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.spec.mechanism import IndependentSpec

_SECONDS_PER_DRAW = 6e-8


class Independent(Leafwise):
    """Under a threshold only the published cells are rerun, and none of them is withheld again.

    A published cell's error is that of its noise. Zeroing the replicates that fall under the threshold
    would make a count just above it look three times as noisy as it is.
    """

    def __init__(self, spec: IndependentSpec, release: Release, solver: Solver) -> None:
        super().__init__(release)
        self.spec, self.listed_only = spec, release.has_counts and spec.presence_matters
        sums, cells = release.spec.sums, release.schema.count_cells
        measures = [("detailed", "mechanism.scale", spec.noise, spec.scale or calibrate(spec).scale)]
        measures += [
            (own.name, f"sums[{i}].scale", own.noise or spec.noise, own.scale or 1)
            for i, own in enumerate(sums)
        ]
        scales = {place: scale for _, place, _, scale in measures}
        self._kinds = LeafKinds.of(release, scales | {"mechanism.threshold": spec.threshold})
        self._noises: list[tuple[str, Noise]] = []
        numbers = []
        for name, place, noise, scale in measures:
            table = self._kinds.table(scale, place, "scale")
            is_one = not (sums or isinstance(scale, dict))  # A schema may have millions of cells.
            distinct, own = np.unique(table[:1, :1] if is_one else table, return_inverse=True)
            numbers.append(len(self._noises) + own.astype(np.int32))
            self._noises += [(name, Noise(noise, one)) for one in distinct.tolist()]
        which, shape = np.hstack(numbers), (len(self._kinds), release.schema.size)
        self._which = np.broadcast_to(which, shape)
        """Each kind of leaf's noise in each cell, among `_noises`."""
        self._variances = np.broadcast_to(
            np.array([noise.variance for _, noise in self._noises])[which], shape
        )
        self._floors = np.where([spec.nonnegative, *(own.nonnegative for own in sums)], 0, -np.inf)
        threshold = None
        if spec.threshold is not None:
            limits = self._kinds.table(spec.threshold, "mechanism.threshold", "threshold")
            threshold = Threshold(self._kinds, limits, np.sqrt(self._variances[:, :cells]))
        is_alike = spec.domain == "all" and (which[:, :cells] == which[0, :cells]).all()
        self.traits = Traits(
            nonnegative=spec.nonnegative,
            integer=spec.integer,
            gaussian=all(noise.name == "gaussian" for _, noise in self._noises),
            sparse=self.listed_only,
            # Listed leaves have unequal numbers of cells.
            alike_depths=self.leaf_level if is_alike else range(0),
            threshold=threshold if release.has_counts else None,
            cellwise=True,
        )

    @property
    def linear(self) -> bool:
        rounds = self.spec.integer and self.spec.noise in ("laplace", "gaussian")
        return not (np.isfinite(self._floors).any() or rounds)

    def check(self) -> list[str]:
        threshold, schema = self.traits.threshold, self.release.schema
        if threshold is not None and not self.release.spec.test_data:
            for entry in np.flatnonzero(~threshold.passes(self.leaves))[:1].tolist():
                cell = [
                    self.tree.ids[-1][self.leaves.row_of_entries()[entry]].as_py(),
                    *schema.labels(self.leaves.cells[entry]).values(),
                ]
                message = f"the count of ({', '.join(cell)}) would have been withheld."
                raise InputError.at("counts", f"{message} Remove it, or correct its `threshold`.")
        if self.spec.domain == "listed" and not self.release.has_counts:
            return ["With no counts, no key is listed yet. The preview takes every cell to be listed."]
        return []

    def perturb(self, key: int, replicates: range, leaves: Ints) -> Histograms:
        exact, schema = self.leaves.take(leaves), self.release.schema
        if not self.listed_only:
            exact = exact.filled(schema.size)
        nodes, rows = (
            np.repeat(self.release.node_keys[-1][leaves], exact.lengths),
            schema.canonical_rank[exact.cells],
        )
        if len(self._noises) == 1:
            noisy = self._noises[0][1].table(key, replicates, nodes, rows)
        else:
            which, noisy = self._kinds.at(self._which, leaves, exact), np.empty((len(replicates), len(rows)))
            order = np.argsort(which, kind="stable")
            for own in np.split(order, np.flatnonzero(np.diff(which[order])) + 1) if len(order) else ():
                noisy[:, own] = self._noises[which[own[0]]][1].table(key, replicates, nodes[own], rows[own])
        noisy += exact.values
        measures = exact.cells // schema.count_cells if schema.sums else 0
        if np.isfinite(self._floors).any():
            np.maximum(noisy, self._floors[measures], out=noisy)
        if self.spec.integer:
            np.rint(noisy, out=noisy, where=measures == 0)
        times = len(replicates)
        return Histograms(offsets(np.tile(exact.lengths, times)), np.tile(exact.cells, times), noisy.ravel())

    def draws_before(self, leaves: Ints) -> Ints:
        return self.leaves.starts[leaves] if self.listed_only else leaves * self.release.schema.size

    def seconds(self, needed: Needed) -> float:
        return _SECONDS_PER_DRAW * self.draws(needed)

    def measurements(self) -> list[MeasurementNoise]:
        return [
            MeasurementNoise(self.tree.levels[-1], name, own.scale, own.variance)
            for name, own in self._noises
        ]

    def answerable(self, weights: sparse.csr_array) -> Bools:
        return np.ones(weights.shape[0], bool)

    def certainty(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Ints:
        kinds = np.zeros((len(nodes), weights.shape[0]), np.int8)
        if self.listed_only and self.spec.threshold is None:
            listed = self._kinds.sums(
                np.broadcast_to(1.0, self._which.shape), depth, nodes, abs(weights), listed=True
            )
            kinds[listed == 0] = Certainty.STRUCTURAL_ZERO
        return kinds

    def variance(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Floats:
        return self._kinds.sums(self._variances, depth, nodes, weights.power(2), listed=self.listed_only)

    def sum_variances(self, sums: Sequence[Members], weights: sparse.csr_array) -> Floats:
        squares, leaves = weights.power(2), (self.leaf_weights(one) ** 2 for one in sums)
        return np.array(
            [squares @ self._kinds.by_cell(self._variances, own, listed=self.listed_only) for own in leaves]
        )

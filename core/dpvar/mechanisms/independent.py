"""Noise on each cell of each leaf, then clamping and rounding."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints, offsets
from dpvar.mechanisms.interface import Certainty, MeasurementNoise, Members, Needed, Solver, Traits
from dpvar.mechanisms.leafwise import Leafwise
from dpvar.mechanisms.noise import calibrate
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
        self.spec = spec
        self.noise = calibrate(spec)
        self.listed_only = release.has_counts and spec.presence_matters
        self.traits = Traits(
            nonnegative=spec.nonnegative,
            integer=spec.integer,
            gaussian=spec.noise == "gaussian",
            sparse=self.listed_only,
            # Listed leaves have unequal numbers of cells.
            alike_depths=self.leaf_level if spec.domain == "all" else range(0),
            threshold=spec.threshold if release.has_counts else None,
            cellwise=True,
        )

    @property
    def linear(self) -> bool:
        rounds = self.spec.integer and self.spec.noise in ("laplace", "gaussian")
        return not (self.spec.nonnegative or rounds)

    def check(self) -> list[str]:
        if self.spec.domain == "listed" and not self.release.has_counts:
            return ["With no counts, no key is listed yet. The preview takes every cell to be listed."]
        return []

    def perturb(self, key: int, replicates: range, leaves: Ints) -> Histograms:
        exact = self.leaves.take(leaves)
        if not self.listed_only:
            exact = exact.filled(self.release.schema.size)
        nodes = np.repeat(self.release.node_keys[-1][leaves], exact.lengths)
        noisy = self.noise.table(key, replicates, nodes, self.release.schema.canonical_rank[exact.cells])
        noisy += exact.values
        if self.spec.nonnegative:
            np.maximum(noisy, 0, out=noisy)
        if self.spec.integer:
            np.rint(noisy, out=noisy)
        times = len(replicates)
        return Histograms(offsets(np.tile(exact.lengths, times)), np.tile(exact.cells, times), noisy.ravel())

    def draws_before(self, leaves: Ints) -> Ints:
        return self.leaves.starts[leaves] if self.listed_only else leaves * self.release.schema.size

    def seconds(self, needed: Needed) -> float:
        return _SECONDS_PER_DRAW * self.draws(needed)

    def measurements(self) -> list[MeasurementNoise]:
        return [MeasurementNoise(self.tree.levels[-1], "detailed", self.noise.scale, self.noise.variance)]

    def answerable(self, weights: sparse.csr_array) -> Bools:
        return np.ones(weights.shape[0], bool)

    def certainty(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Ints:
        kinds = np.zeros((len(nodes), weights.shape[0]), np.int8)
        if self.listed_only and self.spec.threshold is None:
            kinds[self._noisy_cells(depth, nodes, abs(weights)) == 0] = Certainty.STRUCTURAL_ZERO
        return kinds

    def variance(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Floats:
        return self.noise.variance * self._noisy_cells(depth, nodes, weights.power(2))

    def sum_variances(self, sums: Sequence[Members], weights: sparse.csr_array) -> Floats:
        squares, cells = weights.power(2), self.release.schema.size
        listed = self._listed().T if self.listed_only else None

        def by_cell(leaves: Floats) -> Floats:
            return np.full(cells, leaves.sum()) if listed is None else listed @ leaves

        found = np.array([squares @ by_cell(self.leaf_weights(one) ** 2) for one in sums])
        return np.asarray(self.noise.variance * found)

    def _listed(self) -> sparse.csr_array:
        listed = self.leaves.matrix(self.release.schema.size)
        listed.data[:] = 1
        return listed

    def _noisy_cells(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Floats:
        """The summed weights of the leaf cells that get noise, of shape (nodes, answers)."""
        sizes = np.diff(self.tree.descendant_starts(depth, self.tree.leaf_depth))[nodes]
        if not self.listed_only:
            return np.outer(sizes, weights.sum(axis=1))
        listed = self.leaves.take(self.tree.descendants(depth, nodes, self.tree.leaf_depth))
        entries = (np.ones(len(listed.cells)), listed.cells, listed.starts[offsets(sizes)])
        beneath = sparse.csr_array(entries, shape=(len(nodes), weights.shape[1]))
        return np.asarray((beneath @ weights.T).toarray())

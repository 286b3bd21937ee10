"""The matrix mechanism (Li et al., 2015): measure y = Ax + noise at each leaf, and release the best fit."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints
from dpvar.errors import InputError
from dpvar.mechanisms.interface import MeasurementNoise, Members, Needed, Solver, Traits
from dpvar.mechanisms.leafwise import Leafwise
from dpvar.mechanisms.noise import DISCRETE_NOISES, Noise, calibrate
from dpvar.mechanisms.strategies import sensitivity, strategy_matrix
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.spec.mechanism import MatrixSpec, Strategy
from dpvar.spec.noise import PURE_NOISES

_PLACE = "mechanism.strategy"


class Matrix(Leafwise):
    def __init__(self, spec: MatrixSpec, release: Release, solver: Solver) -> None:
        super().__init__(release)
        self.spec = spec
        strategy = Strategy(name=spec.strategy) if isinstance(spec.strategy, str) else spec.strategy
        self.strategy = strategy_matrix(strategy, release.schema)
        self.queries, self.cells = self.strategy.shape
        self.traits = Traits(
            nonnegative=spec.nonnegative,
            integer=spec.integer,
            gaussian=spec.noise == "gaussian",
            sparse=False,
            alike_depths=self.leaf_level,
        )

    @property
    def linear(self) -> bool:
        return not (self.spec.nonnegative or self.spec.integer)

    @cached_property
    def noise(self) -> Noise:
        if self.spec.neighbors is None:
            return calibrate(self.spec)
        spread = sensitivity(
            self.strategy,
            1 if self.spec.noise in PURE_NOISES else 2,
            bounded=self.spec.neighbors == "bounded",
            many_leaves=len(self.leaves) > 1 or self.release.top_depth > 0,
        )
        if spread == 0:
            message = "no changed record can move these answers. Use `unbounded`, or give the `scale`."
            raise InputError.at("mechanism.neighbors", message)
        return calibrate(self.spec, sensitivity=spread)

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        """The non-zero eigenvalues of A'A, and their eigenvectors as columns."""
        values, vectors = np.linalg.eigh((self.strategy.T @ self.strategy).toarray())
        kept = values > values[-1] * 1e-12
        return values[kept], vectors[:, kept]

    @cached_property
    def _inverse(self) -> sparse.csr_array:
        """(A'A)^+. It is stored sparse because BLAS's last bits depend on how many columns it is given."""
        values, vectors = self._spectrum
        return sparse.csr_array((vectors / values) @ vectors.T)

    def check(self) -> list[str]:
        if self.spec.noise in DISCRETE_NOISES and (self.strategy.data % 1).any():
            message = f"{self.spec.noise} noise needs whole entries. Scale them up, or use continuous noise."
            raise InputError.at(_PLACE, message)
        rank = len(self._spectrum[0])
        if rank == self.cells:
            return []
        shortfall = f"the strategy has rank {rank} for {self.cells} cells"
        if self.spec.nonnegative:
            message = f"{shortfall}, so non-negative least squares has no single answer. Measure the detail."
            raise InputError.at(_PLACE, message)
        return [f"Queries outside the strategy's row space will be refused: {shortfall}."]

    def perturb(self, key: int, replicates: range, leaves: Ints) -> Histograms:
        exact = self.strategy @ self.leaves.take(leaves).dense(self.cells).T
        nodes = np.repeat(self.release.node_keys[-1][leaves], self.queries)
        noise = self.noise.table(key, replicates, nodes, np.tile(np.arange(self.queries), len(leaves)))
        noisy = (noise + exact.T.ravel()).reshape(-1, self.queries)
        fitted = (self._inverse @ (self.strategy.T @ noisy.T)).T
        if self.spec.nonnegative:
            self._refit_negative(fitted)
        if self.spec.integer:
            fitted = np.rint(fitted.round(6))  # An exact half must not be decided by the last bit.
        return Histograms.from_matrix(fitted)

    def _refit_negative(self, fitted: Floats) -> None:
        """Non-negative least squares is the projection of the plain fit in the norm of A'A."""
        from scipy.optimize import nnls  # Slow to import, and most jobs never need it.

        values, vectors = self._spectrum
        root = np.sqrt(values)[:, None] * vectors.T
        for row in np.flatnonzero((fitted < 0).any(axis=1)):
            fitted[row] = nnls(root, root @ fitted[row].copy(), maxiter=30 * self.cells)[0]

    def draws_before(self, leaves: Ints) -> Ints:
        return np.asarray(leaves * max(self.queries, self.cells))

    def seconds(self, needed: Needed) -> float:
        fit = 2e-5 + 1e-9 * self.cells**3 if self.spec.nonnegative else 1e-9 * self.cells**2
        return float(self.draws(needed) * (8e-8 + fit / max(self.queries, self.cells)))

    def measurements(self) -> list[MeasurementNoise]:
        return [MeasurementNoise(self.tree.levels[-1], "strategy", self.noise.scale, self.noise.variance)]

    def answerable(self, weights: sparse.csr_array) -> Bools:
        basis = self._spectrum[1]
        if basis.shape[1] == self.cells:
            return np.ones(weights.shape[0], bool)
        missed = np.abs(weights @ basis @ basis.T - weights.toarray()).max(axis=1)
        return np.asarray(missed <= 1e-10 * np.sqrt(weights.power(2).sum(axis=1)))

    def certainty(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Ints:
        return np.zeros((len(nodes), weights.shape[0]), np.int8)

    def variance(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Floats:
        sizes = np.diff(self.tree.descendant_starts(depth, self.tree.leaf_depth))[nodes]
        return np.outer(sizes, self._leaf_variance(weights))

    def sum_variances(self, sums: Sequence[Members], weights: sparse.csr_array) -> Floats:
        return np.outer([(self.leaf_weights(one) ** 2).sum() for one in sums], self._leaf_variance(weights))

    def _leaf_variance(self, weights: sparse.csr_array) -> Floats:
        """v w'(A'A)^+ w for each row."""
        return np.asarray(self.noise.variance * (weights @ self._inverse).multiply(weights).sum(axis=1))

"""A publisher's own function, of which nothing is known but what its runs showed."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints
from dpvar.doubts import Doubt
from dpvar.flags import Flag
from dpvar.mechanisms.interface import MeasurementNoise, Members, Needed, Threshold, Traits
from dpvar.mechanisms.leafwise import Leafwise
from dpvar.release.by_cell import LeafKinds
from dpvar.release.histograms import Histograms
from dpvar.release.model import OwnFunction, Release

_SAME = Doubt(
    "same_in_every_run",
    "Some rows were the same in every run of your mechanism. Such a row is exact only if the mechanism holds "
    "it so, and has an interval only if it is zero.",
    Flag.NEVER_VARIED,
)
_NOT_PROBED = Doubt(
    "no_closed_form",
    "These replicates do not show how much noise a count near zero hides, so the intervals of the rows "
    'flagged "approximate" may be too narrow. Run them again.',
    Flag.APPROXIMATE,
)
_WITHHOLDS = Doubt(
    "function_withholds",
    "Your function withholds some cells, so each that is absent or zero in the release is taken to be "
    "unknown. How large it can be was found by trying the function on other counts.",
)


class Opaque(Leafwise):
    """It has no invariants. Its `variance` takes cells for independent, and serves only counts near zero."""

    linear = False

    def __init__(self, function: OwnFunction, release: Release) -> None:
        super().__init__(release)
        self._drawn, self._kinds = function.drawn, LeafKinds(release, np.arange(len(self.leaves)))
        self._variances, threshold, cells = function.variances, None, release.schema.count_cells
        if function.limits is not None and self._variances is not None and not release.is_truth:
            threshold = Threshold(self._kinds, function.limits, np.sqrt(self._variances[:, :cells]))
        self.doubts = [
            _SAME,
            *[_NOT_PROBED] * (self._variances is None),
            *[_WITHHOLDS] * (threshold is not None),
        ]
        self.traits = Traits(
            function.nonnegative,
            function.integer,
            gaussian=False,
            sparse=False,
            alike_depths=range(0),
            threshold=threshold,
            rough_depths=range(len(self.tree.levels)),
            declares_invariants=False,
        )

    def check(self) -> list[str]:
        return []

    def perturb(self, key: int, replicates: range, leaves: Ints) -> Histograms:
        if self._drawn is None:
            raise TypeError("the publisher's function is not kept, so it cannot be run again")
        drawn = self._drawn[replicates.start : replicates.stop, leaves]
        return Histograms.from_matrix(drawn.reshape(-1, drawn.shape[-1]))

    def draws_before(self, leaves: Ints) -> Ints:
        return leaves * self.release.schema.size

    def seconds(self, needed: Needed) -> float:
        return 0

    def measurements(self) -> list[MeasurementNoise]:
        return []

    def answerable(self, weights: sparse.csr_array) -> Bools:
        return np.ones(weights.shape[0], bool)

    def certainty(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Ints:
        return np.zeros((len(nodes), weights.shape[0]), np.int8)

    def variance(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Floats:
        if self._variances is None:
            return np.full((len(nodes), weights.shape[0]), np.nan)
        listed = self.traits.threshold is not None
        return self._kinds.sums(self._variances, depth, nodes, weights.power(2), listed=listed)

    def sum_variances(self, sums: Sequence[Members], weights: sparse.csr_array) -> Floats:
        if (table := self._variances) is None:
            return np.full((len(sums), weights.shape[0]), np.nan)
        squares, leaves = weights.power(2), (self.leaf_weights(one) ** 2 for one in sums)
        listed = self.traits.threshold is not None
        return np.array([squares @ self._kinds.by_cell(table, own, listed=listed) for own in leaves])

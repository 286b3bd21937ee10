"""A publisher's own function, of which nothing is known but what its replicates show."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints
from dpvar.caveats import Caveat
from dpvar.mechanisms.interface import Block, Diagnostics, MeasurementNoise, Members, Needed, Traits


class Opaque:
    """Implements `Mechanism` for replicates that exist already. It has no closed form and no invariants."""

    linear = False

    def __init__(self, nonnegative: bool, integer: bool) -> None:
        self.traits = Traits(nonnegative, integer, gaussian=False, sparse=False, alike_depths=range(0))

    def check(self) -> list[str]:
        return []

    def caveats(self) -> list[Caveat]:
        still = (
            "Some rows were the same in every run of your mechanism, and have no interval. A row is exact "
            "only if the mechanism holds it so."
        )
        near_zero = (
            "Counts near zero get wider intervals under a mechanism that is given as a spec. Your function "
            'cannot be analysed so, and those of the rows flagged "approximate" may be too narrow.'
        )
        return [Caveat(still, flag="never_varied"), Caveat(near_zero, flag="approximate")]

    def run(self, key: int, replicates: range, needed: Needed, tally: Diagnostics) -> Iterator[Block]:
        raise TypeError("the publisher's function is not kept, so it cannot be run again")

    def seconds(self, needed: Needed) -> float:
        return 0

    def measurements(self) -> list[MeasurementNoise]:
        return []

    def answerable(self, weights: sparse.csr_array) -> Bools:
        return np.ones(weights.shape[0], bool)

    def certainty(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Ints:
        return np.zeros((len(nodes), weights.shape[0]), np.int8)

    def modelled(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Bools:
        return np.zeros((len(nodes), weights.shape[0]), bool)

    def variance(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Floats:
        return np.full((len(nodes), weights.shape[0]), np.nan)

    def sum_variances(self, sums: Sequence[Members], weights: sparse.csr_array) -> Floats:
        return np.full((len(sums), weights.shape[0]), np.nan)

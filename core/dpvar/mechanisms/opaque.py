"""A publisher's own function, of which nothing is known but what its replicates show."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints
from dpvar.doubts import Doubt
from dpvar.flags import Flag
from dpvar.mechanisms.interface import Block, Diagnostics, MeasurementNoise, Members, Needed, Traits
from dpvar.release.model import OwnFunction


class Opaque:
    """Implements `Mechanism` for replicates that exist already. It has no closed form and no invariants."""

    linear = False
    doubts = (
        Doubt(
            "same_in_every_run",
            "Some rows were the same in every run of your mechanism, and have no interval. A row is exact "
            "only if the mechanism holds it so.",
            Flag.NEVER_VARIED,
        ),
        Doubt(
            "no_closed_form",
            "Counts near zero get wider intervals under a mechanism that is given as a spec. Your function "
            'cannot be analysed so, and those of the rows flagged "approximate" may be too narrow.',
            Flag.APPROXIMATE,
        ),
    )

    def __init__(self, function: OwnFunction) -> None:
        self.traits = Traits(
            function.nonnegative, function.integer, gaussian=False, sparse=False, alike_depths=range(0)
        )

    def check(self) -> list[str]:
        return []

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

    def variance(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Floats:
        return np.full((len(nodes), weights.shape[0]), np.nan)

    def sum_variances(self, sums: Sequence[Members], weights: sparse.csr_array) -> Floats:
        return np.full((len(sums), weights.shape[0]), np.nan)

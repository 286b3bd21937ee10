"""What the rest of the core knows about a mechanism."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from enum import IntEnum
from typing import Literal, Protocol, Self, TypeAlias

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints
from dpvar.doubts import Doubt
from dpvar.release.by_cell import LeafKinds
from dpvar.release.histograms import Histograms

Solver: TypeAlias = Literal["auto", "highs"]

Needed: TypeAlias = Mapping[int, Ints]
"""By depth: the nodes whose histograms are wanted, sorted and distinct."""

Members: TypeAlias = Mapping[int, tuple[Ints, Floats]]
"""A weighted sum of geographies. By depth: distinct nodes, and the weight of each."""


@dataclass(frozen=True, eq=False)
class Block:
    """Histograms of some nodes in some replicates: row `r * len(nodes) + i` is `nodes[i]` in the r-th."""

    replicates: range
    depth: int
    nodes: Ints
    histograms: Histograms


@dataclass
class Diagnostics:
    """How many problems (one parent in one replicate) went each way."""

    kernel: int = 0
    highs: int = 0
    failsafe: int = 0

    @classmethod
    def total(cls, tallies: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*map(astuple, tallies), strict=True)))


class Certainty(IntEnum):
    """Whether the mechanism lets an answer vary."""

    NOISY = 0
    INVARIANT = 1
    STRUCTURAL_ZERO = 2


@dataclass(frozen=True)
class MeasurementNoise:
    """The noise that one measurement gets at one level."""

    level: str
    measurement: str
    scale: float
    variance: float


@dataclass(frozen=True, eq=False)
class ExactMargin:
    """Sums of cells that are published without noise, at `depth` and above."""

    depth: int
    rows: Ints
    """The sum that each cell adds to, or -1, of shape (cells,)."""
    totals: Sequence[Floats] | None = None
    """Where there is one sum and the table counts only part of it. By depth: each node's, or infinity."""


@dataclass(frozen=True, eq=False)
class Threshold:
    """Tables over the cells of counts. A count's sums are withheld with it."""

    kinds: LeafKinds
    limits: Floats
    """Noisy counts below these were withheld."""
    noise: Floats
    """Their standard errors."""

    def passes(self, leaves: Histograms) -> Bools:
        """Which entries would be published, of histograms that have every leaf, and each count's sums."""
        cells = self.limits.shape[1]
        rows, is_count = leaves.row_of_entries(), leaves.cells < cells
        keys = rows * cells + leaves.cells % cells
        is_high = leaves.values >= self.limits[self.kinds.of_leaves[rows], leaves.cells % cells]
        return np.isin(keys, keys[is_count & is_high])


@dataclass(frozen=True)
class Traits:
    """What a mechanism declares about its output, so that nothing else needs to know its type."""

    nonnegative: bool
    integer: bool
    gaussian: bool
    """Whether its noise is continuous Gaussian. Others' tails are too heavy for the normal interval."""
    sparse: bool
    """Whether a replicate fills about as many cells as the release does, and not all of them."""
    alike_depths: range
    """Where whole geographies get their noise alike, so that their rows may be calibrated together."""
    threshold: Threshold | None = None
    declares_invariants: bool = True
    """If not, a row that never varied may be exact, whatever `variance` says."""
    cellwise: bool = False
    """Whether each cell is noised on its own, so that a total has the error of the sum of its cells."""
    rough_depths: range = range(0)
    """Where `variance` is too far off, even for large counts, to smooth a standard error towards."""
    uneven_depths: tuple[int, ...] = ()
    """Where geographies of one size have errors so unlike that smoothing gains nothing."""
    exact_margins: tuple[ExactMargin, ...] = ()
    """Its invariants. No interval reaches beyond what they allow."""


class Mechanism(Protocol):
    """A mechanism bound to its input, the release. `weights` always has shape (answers, cells)."""

    @property
    def traits(self) -> Traits: ...

    @property
    def linear(self) -> bool:
        """Whether `variance` and `covariance` are exact, and not just those of the linear part."""

    def check(self) -> list[str]:
        """Raises `InputError` if the mechanism could not have made the release, and returns what it noted."""

    @property
    def doubts(self) -> Sequence[Doubt]:
        """Where its reruns may differ from what the publisher ran."""

    def run(self, key: int, replicates: range, needed: Needed, tally: Diagnostics) -> Iterator[Block]:
        """Blocks of bounded size that cover each needed node in each replicate exactly once.

        `key` comes from `keys.job_key`. A node's histogram depends on the key and the replicate's number
        alone, and not on what else is needed. Nodes of one depth come in rising order within a replicate,
        and a block never starts at an earlier replicate than the one before it.
        """

    def seconds(self, needed: Needed) -> float:
        """A rough CPU time for one replicate, computed from sizes and never from a clock."""

    def measurements(self) -> list[MeasurementNoise]:
        """The noise of every measurement."""

    def answerable(self, weights: sparse.csr_array) -> Bools:
        """Which answers the measurements determine, of shape (answers,)."""

    def certainty(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Ints:
        """A `Certainty` for each node and answer, of shape (nodes, answers)."""

    def variance(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Floats:
        """The variance under the linear part of the mechanism, of shape (nodes, answers)."""

    def sum_variances(self, sums: Sequence[Members], weights: sparse.csr_array) -> Floats:
        """The same for weighted sums of geographies, none of them empty, of shape (sums, answers)."""


BLOCK_ENTRIES = 1 << 20
"""About how many counts a block holds. A single node, or a single family of children, can exceed it."""


def replicate_batches(replicates: range, entries: int) -> Iterator[range]:
    """Splits replicates of `entries` counts each into runs that fill about one block."""
    length = max(1, BLOCK_ENTRIES // max(1, entries))
    return (replicates[first : first + length] for first in range(0, len(replicates), length))

"""What mechanisms share when each leaf gets its own noise, and higher nodes are sums of leaves."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from dpvar.arrays import Floats, Ints, batches, offsets
from dpvar.doubts import Doubt
from dpvar.effort import checkpoint
from dpvar.mechanisms.interface import BLOCK_ENTRIES, Block, Diagnostics, Members, Needed, replicate_batches
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release


class Leafwise(ABC):
    doubts: Sequence[Doubt] = ()

    def __init__(self, release: Release) -> None:
        self.release = release
        self.tree = release.tree
        self.leaves = release.counts[-1]
        self.leaf_level = range(self.tree.leaf_depth, self.tree.leaf_depth + 1)
        """The only depth whose nodes get their noise alike: higher ones add up unequal numbers of leaves."""

    @abstractmethod
    def perturb(self, key: int, replicates: range, leaves: Ints) -> Histograms:
        """The mechanism's output for some leaves, a replicate after another."""

    @abstractmethod
    def draws_before(self, leaves: Ints) -> Ints:
        """How many draws are made for all the leaves numbered below each of these."""

    def run(self, key: int, replicates: range, needed: Needed, tally: Diagnostics) -> Iterator[Block]:
        draws = {depth: self.draws_beneath(depth, nodes) for depth, nodes in needed.items()}
        for batch in replicate_batches(replicates, self.draws(needed)):
            for depth in sorted(needed):
                for part in batches(draws[depth] + 1, BLOCK_ENTRIES):
                    nodes = needed[depth][part]
                    yield Block(batch, depth, nodes, self._sums(key, batch, depth, nodes))

    def draws_beneath(self, depth: int, nodes: Ints) -> Ints:
        starts = self.tree.descendant_starts(depth, self.tree.leaf_depth)
        return self.draws_before(starts[nodes + 1]) - self.draws_before(starts[nodes])

    def draws(self, needed: Needed) -> int:
        """The work of one replicate, counting each node as one more draw."""
        return sum(int((self.draws_beneath(depth, nodes) + 1).sum()) for depth, nodes in needed.items())

    def leaf_weights(self, members: Members) -> Floats:
        """Each leaf's weight in a weighted sum of geographies."""
        checkpoint()
        weights = np.zeros(1)
        for depth in range(self.tree.leaf_depth + 1):
            if depth:
                weights = np.repeat(weights, np.diff(self.tree.child_starts[depth - 1]))
            if depth in members:
                np.add.at(weights, *members[depth])
        return weights

    def _sums(self, key: int, replicates: range, depth: int, nodes: Ints) -> Histograms:
        leaf_depth, cells = self.tree.leaf_depth, self.release.schema.size
        if depth == leaf_depth:
            return self.perturb(key, replicates, nodes)
        leaves = self.tree.descendants(depth, nodes, leaf_depth)
        if len(nodes) > 1 or len(replicates) > 1:
            sizes = np.diff(self.tree.descendant_starts(depth, leaf_depth))[nodes]
            groups = offsets(np.tile(sizes, len(replicates)))
            return self.perturb(key, replicates, leaves).add_up(groups, cells)
        # One node may have more leaves than a block holds. Carrying the running total as the first row
        # adds them in the same order as above, and so to the same last bit.
        total = Histograms.from_matrix(np.zeros((1, 1)))
        for part in batches(self.draws_before(leaves + 1) - self.draws_before(leaves), BLOCK_ENTRIES):
            rows = Histograms.stack([total, self.perturb(key, replicates, leaves[part])])
            total = rows.add_up(np.array([0, len(rows)]), cells)
        return total

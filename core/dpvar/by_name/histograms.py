"""The census's replicates in a release's own cells: each is the published count, plus a rerun's error."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints, offsets, one_hot
from dpvar.by_name.counties import StateErrors
from dpvar.errors import InputError
from dpvar.mechanisms.census.presets import shown_in
from dpvar.mechanisms.interface import Needed
from dpvar.queries.places import Places
from dpvar.queries.tabulation import Tabulation
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.replicates.kept import Kept


@dataclass(frozen=True, eq=False)
class Coarse:
    """Cells that were not published for blocks. A geography's count stands on its first block."""

    cells: Bools
    of_blocks: Ints
    """Each block's geography, or -1."""
    level: str
    """The smallest geographies that they were published for."""

    @classmethod
    def of(cls, level: str, states: Sequence[tuple[Ints, Bools]]) -> Self:
        """From each state's geographies and cells."""
        firsts = offsets(np.array([owners.max() + 1 for owners, _ in states]))
        numbered = [
            np.where(owners < 0, -1, owners + first)
            for (owners, _), first in zip(states, firsts, strict=False)
        ]
        return cls(states[0][1], np.concatenate(numbered), level)


class CensusHistograms(Kept):
    """`release` holds the states in their order. `runs` has theirs, of people and of homes."""

    def __init__(
        self,
        release: Release,
        runs: Mapping[str, Sequence[StateErrors]],
        replicates: int,
        coarse: Sequence[Coarse],
    ) -> None:
        self.replicates, self._release, self._runs, self._coarse = replicates, release, runs, coarse

    def entries(self, depth: int, nodes: Ints) -> Ints:
        return self._release.counts[depth].lengths[nodes] * self.replicates

    def prepare(self, needed: Needed) -> None:
        self.prepare_for(self._whole(depth, nodes) for depth, nodes in needed.items())

    def prepare_for(self, tabulations: Iterable[Tabulation]) -> None:
        wanted: dict[tuple[StateErrors, int], list[sparse.csr_array]] = {}
        for run, stage, sums, _ in (part for tabulation in tabulations for part in self._parts(tabulation)):
            wanted.setdefault((run, stage), []).append(sums)
        for (run, stage), own in sorted(wanted.items(), key=lambda item: -item[0][1]):
            run.prepare(stage, own)

    def fetch(self, depth: int, nodes: Ints) -> Histograms:
        published = (
            self._release.counts[depth]
            .take(np.repeat(nodes, self.replicates))
            .matrix(self._release.schema.size)
        )
        return Histograms.from_matrix(published + self._errors(self._whole(depth, nodes)))

    def answers(self, tabulation: Tabulation, places: slice, answers: Ints, released: Floats) -> Floats:
        errors = self._errors(tabulation.part(places, answers)).toarray()
        return np.asarray(
            released[..., None] + errors.reshape(len(released), self.replicates, -1).transpose(0, 2, 1)
        )

    def _whole(self, depth: int, nodes: Ints) -> Tabulation:
        """Of the cells that the release's attributes make."""
        schema = self._release.schema
        cells = sparse.diags_array(1.0 * (np.arange(schema.size) < schema.count_cells), format="csr")
        return Tabulation(Places.of_nodes(self._release, depth, nodes), cells)

    def _errors(self, tabulation: Tabulation) -> sparse.csr_array:
        found = sparse.csr_array((len(tabulation.places) * self.replicates, tabulation.shape[1]))
        return sum(
            (run.errors(stage, sums, weights) for run, stage, sums, weights in self._parts(tabulation)), found
        )

    def _parts(
        self, tabulation: Tabulation
    ) -> Iterator[tuple[StateErrors, int, sparse.csr_array, sparse.csr_array]]:
        """Each run and stage that it needs, with the places' blocks in that state, and weights on cells."""
        sums, used = self._blocks(tabulation.places), abs(tabulation.weights).sum(axis=0) > 0
        for coarse in (own for own in self._coarse if (own.cells & used).any()):
            _check_whole(sums, coarse)
        for shown in (own for own in shown_in(self._release) if own.sizes[used].any()):
            runs = self._runs[shown.production.counts]
            firsts = offsets(np.array([run.state.header.blocks for run in runs]))
            for stage, weights in shown.for_cells(used).weights.items():
                for run, first, stop in zip(runs, firsts, firsts[1:], strict=False):
                    if (own := sums[:, first:stop] if runs[1:] else sums).nnz:
                        yield run, stage, own, sparse.csr_array(weights @ tabulation.weights.T)

    def _blocks(self, places: Places) -> sparse.csr_array:
        """Each block's weight in each place."""
        tree = self._release.tree
        found = sparse.csr_array((len(places), tree.size(tree.leaf_depth)))
        for depth, terms in places.terms.items():
            sizes = np.diff(tree.descendant_starts(depth, tree.leaf_depth))[terms.nodes]
            at = np.repeat(terms.places, sizes), tree.descendants(depth, terms.nodes, tree.leaf_depth)
            found += sparse.csr_array((np.repeat(terms.weights, sizes), at), found.shape)
        return found


def _check_whole(sums: sparse.csr_array, coarse: Coarse) -> None:
    """Each place must give one weight to all of a geography's blocks."""
    owners = one_hot(coarse.of_blocks, coarse.of_blocks.max() + 1)
    if (sums @ (coarse.of_blocks < 0)).any() or abs(
        sums @ owners @ sparse.diags_array(1 / owners.sum(axis=0).clip(1)) @ owners.T - sums
    ).max() > 1e-9:
        message = f"this table was published for each {coarse.level}, and not for blocks."
        raise InputError.at("level", f"{message} Ask for those or their sums, or ask for a place by name.")

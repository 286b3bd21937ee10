"""One of the Bureau's runs, of people or of homes, on what a release shows of it. Each replicate

1. completes the upload into a table that the run could have had,            (`census.completion`)
2. rebuilds the Bureau's spine over it,                                      (`census.spine`)
3. runs TopDown there, a stage at a time, and Puerto Rico apart,             (`census.solving`)
4. and adds the output up into the upload's geographies and categories.      (`Rerun.replicate`)
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Ints
from dpvar.census.states import PUERTO_RICO
from dpvar.mechanisms.census.completion import Completed, Completion
from dpvar.mechanisms.census.cost import LINEARISED_COMPLETIONS, Workload
from dpvar.mechanisms.census.frame import STATE, Frame
from dpvar.mechanisms.census.linear import LocalLinear
from dpvar.mechanisms.census.presets import run_settings
from dpvar.mechanisms.census.production import Stage
from dpvar.mechanisms.census.rows import RowFacts
from dpvar.mechanisms.census.shares import Entries
from dpvar.mechanisms.census.shown import Shown
from dpvar.mechanisms.census.solving import Solving, Territory
from dpvar.mechanisms.census.stage import SpineRun, template, template_of_parts
from dpvar.mechanisms.census.upload import Upload
from dpvar.mechanisms.interface import Needed
from dpvar.mechanisms.topdown.design import Design
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.release.tree import Tree
from dpvar.spec.topdown import TopDownSpec


@dataclass(frozen=True, eq=False)
class _Region:
    owned: dict[int, tuple[Ints, Ints]]
    """By depth: the needed nodes that it has leaves of; and each leaf's place among them or -1, then -1."""
    parts: list[Territory]
    found: dict[int, list[Entries]]


class Rerun:
    def __init__(self, release: Release, shown: Shown) -> None:
        self.release, self.shown, self.production = release, shown, shown.production
        self._designs = cache(self._make_designs)
        self.tables: Callable[[Stage], Sequence[Completed]] = self._drawn
        """The completed tables about which the run is linearised, in enough detail for a stage."""

    @cached_property
    def upload(self) -> Upload:
        return Upload.of(self.release, self.shown)

    @cached_property
    def completion(self) -> Completion:
        return Completion(self.upload, self.production)

    @cached_property
    def facts(self) -> RowFacts:
        return RowFacts(self.release, self.shown, self.completion)

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        """Those that the release needs."""
        return self.production.stages[: self.shown.stages]

    @property
    def work(self) -> Workload:
        return Workload(self.release, self.production, self.stages, self.completion)

    def replicate(self, key: int, solving: Solving, needed: Needed) -> Iterator[tuple[int, Ints, Histograms]]:
        """Some of a depth's needed nodes at a time, with their histograms."""
        regions, kind = [], self.production.counts != "people"
        for number, (leaves, own) in enumerate(self.completion.regions()):
            regions.append(
                self._region(
                    np.random.default_rng([key, solving.replicate, kind, number]), leaves, own, needed
                )
            )
        nation = [Entries.none()]
        for stage in range(len(self.stages)):
            solving.share_nation([part for region in regions for part in region.parts], stage)
            weights = self.shown.weights.get(stage)
            for region in regions:
                for part in region.parts:
                    owned = region.owned if weights is not None else {}
                    sums = [(owners[part.runs[stage].leaves], weights) for _, owners in owned.values()]
                    for depth, entries in zip(owned, solving.sums(part, stage, sums), strict=True):
                        region.found[depth] += entries
                if stage < len(self.stages) - 1:
                    continue
                region.parts.clear()
                for depth, (nodes, _) in region.owned.items():
                    if not depth:
                        nation += region.found.pop(depth)
                    elif len(nodes):
                        yield depth, nodes, self._histograms(region.found.pop(depth), nodes)
        if len(needed.get(0, ())):
            yield 0, needed[0], self._histograms(nation, needed[0])

    def _histograms(self, entries: Sequence[Entries], nodes: Ints) -> Histograms:
        return Entries.joined(entries).histograms(len(nodes), self.shown.cells)

    def _region(
        self, rng: np.random.Generator, leaves: slice, completion: Completion, needed: Needed
    ) -> _Region:
        keys = rng.integers(1 << 63, size=(2, len(self.production.stages))).tolist()
        table = completion.draw(rng, self.stages[-1])
        owned = {depth: _owners(self.release.tree, leaves, depth, nodes) for depth, nodes in needed.items()}
        parts = []
        for (first, *later), own in zip(self.runs(table, completion.frame), keys, strict=False):
            if later:  # They share a spine, and need none of it beneath what is asked for.
                tilings = [later[0].tiling(owners[later[0].leaves]) for _, owners in owned.values()]
                deepest = max(depth for tiling in (*tilings, [STATE]) for depth in tiling)
                later = [run.down_to(deepest) for run in later]
            if completion is not self.completion:  # Other regions are drawn before this one is solved.
                first.set_aside()
            parts.append(Territory([first, *later], own))
        unmet = self._unmet(table, leaves)
        found = {depth: [unmet.among(owners)] for depth, (_, owners) in owned.items()}
        return _Region(owned, parts, found)

    def _unmet(self, table: Completed, leaves: slice) -> Entries:
        """By leaf: how far the completion fell short of the lines that it was fitted to.

        Their replicates get this back, so that each is the published count plus the run's own error.
        """
        if not (self.shown.is_line & self.shown.wanted).any():
            return Entries.none()
        lines, count = (
            sparse.diags_array(1.0 * (self.shown.is_line & self.shown.wanted)),
            leaves.stop - leaves.start,
        )
        drawn = table.entries.among(table.pieces.leaf).histograms(count, len(self.production.rates))
        published = self.release.counts[-1].take(np.arange(leaves.start, leaves.stop)).times(lines)
        return Entries.of(
            Histograms.from_matrix(published - drawn.times((lines @ self.shown.members).T.tocsr()))
        )

    def runs(
        self,
        table: Completed,
        frame: Frame,
        designs: Callable[[bool], Sequence[tuple[Stage, Design]]] | None = None,
    ) -> list[list[SpineRun]]:
        """The stages for the nation, and those for Puerto Rico, where the table has any of them."""
        present, kept = self.inhabitable(table)
        island = np.array([state == PUERTO_RICO for state in frame.states])[table.pieces.state]
        return [
            [
                SpineRun(stage, design, table, pieces, present)
                for stage, design in (designs or self._designs)(puerto_rico)
            ]
            for puerto_rico in self.settings
            if len(pieces := np.flatnonzero(kept & (island == puerto_rico)))
        ]

    def inhabitable(self, table: Completed) -> tuple[Bools, Bools]:
        """Where people of each type may live, of shape (pieces, types); and which pieces are on the spine."""
        present = np.zeros((len(table.pieces), self.production.type_count), bool)
        filled = (
            table.entries if self.release.mechanism.integer else table.entries.take(table.entries.values >= 1)
        )
        present[filled.rows, self.production.types[filled.cells]] = True
        present[:, 0] = table.housed
        kept = np.asarray(present.any(axis=1))
        kept[table.entries.rows] = True
        return present, kept

    @cached_property
    def settings(self) -> dict[bool, list[TopDownSpec]]:
        """Each stage's, by whether they are for Puerto Rico."""
        territories = sorted({state == PUERTO_RICO for state in self.completion.frame.states})
        return {
            one: run_settings(self.release, self.production, self.stages, one, len(territories) == 1)
            for one in territories
        }

    def top(self, puerto_rico: bool) -> int:
        """The nation is solved only where it is whole."""
        others = sum(state != PUERTO_RICO for state in self.completion.frame.states)
        has_nation = self.release.whole(0)[0] and (others > 1 or not self.release.tree.leaf_depth)
        return 0 if has_nation and not puerto_rico else STATE

    def _make_designs(self, puerto_rico: bool) -> list[tuple[Stage, Design]]:
        pairs = zip(self.stages, self.settings[puerto_rico], strict=False)
        return [(stage, template(stage, spec, self.top(puerto_rico))) for stage, spec in pairs]

    @cached_property
    def linear(self) -> LocalLinear:
        tables = self.tables(self._linearised[-1])
        runs = [
            own for table in tables for own in self.runs(table, self.completion.frame, self._linear_designs)
        ]
        return LocalLinear(self.release.tree, self.shown, runs, len(tables))

    def _drawn(self, stage: Stage) -> list[Completed]:
        draws = LINEARISED_COMPLETIONS if self.facts.draws_geography else 1
        return [self.completion.draw(np.random.default_rng(number), stage) for number in range(draws)]

    @property
    def _linearised(self) -> list[Stage]:
        return [stage for stage in self.stages if not stage.is_sparse]

    def _linear_designs(self, puerto_rico: bool) -> list[tuple[Stage, Design]]:
        """One stands for all the sparse stages. It has their spine, and the noise of their finest cells."""
        specs, top, small = self.settings[puerto_rico], self.top(puerto_rico), self._linearised
        found = [(stage, template(stage, spec, top)) for stage, spec in zip(small, specs, strict=False)]
        if fitting := [
            spec
            for stage, spec in zip(self.stages, specs, strict=False)
            if stage.is_sparse and stage.splits is None
        ]:
            found.append(
                (replace(small[-1], spine="dhc", is_sparse=True), template_of_parts(2, fitting[-1], top))
            )
        return found


def _owners(tree: Tree, leaves: slice, depth: int, nodes: Ints) -> tuple[Ints, Ints]:
    """The `nodes` that hold any of these leaves; and each leaf's place among them or -1, with a last -1."""
    ancestors = tree.ancestors(tree.leaf_depth, np.arange(leaves.start, leaves.stop), depth)
    own = nodes[np.searchsorted(nodes, ancestors[0]) : np.searchsorted(nodes, ancestors[-1], "right")]
    positions = np.full(ancestors[-1] - ancestors[0] + 1, -1, np.int32)
    positions[own - ancestors[0]] = np.arange(len(own))
    return own, np.append(positions[ancestors - ancestors[0]], np.int32(-1))

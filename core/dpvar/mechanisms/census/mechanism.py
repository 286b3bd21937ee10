"""A 2020 preset. A download is a margin of the table that the Bureau's mechanism ran on, so each replicate

1. completes the upload into such a table,                                   (`census.completion`)
2. rebuilds the Bureau's spine over it,                                      (`census.spine`)
3. runs TopDown there, for Puerto Rico apart from the nation,                (`solving`)
4. and adds the output up into the upload's geographies and categories.      (`CensusRun._replicate`)
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints, batches
from dpvar.census.states import PUERTO_RICO
from dpvar.doubts import Doubt
from dpvar.errors import InputError
from dpvar.mechanisms.census.completion import Completed, Completion
from dpvar.mechanisms.census.cost import LINEARISED_COMPLETIONS, seconds
from dpvar.mechanisms.census.doubts import census_doubts
from dpvar.mechanisms.census.frame import STATE, Frame
from dpvar.mechanisms.census.linear import LocalLinear
from dpvar.mechanisms.census.presets import production_of, run_settings
from dpvar.mechanisms.census.rows import RowFacts
from dpvar.mechanisms.census.shares import Entries
from dpvar.mechanisms.census.solving import Solving, Territory
from dpvar.mechanisms.census.stage import SpineRun, template
from dpvar.mechanisms.census.upload import Upload
from dpvar.mechanisms.interface import (
    BLOCK_ENTRIES,
    Block,
    Diagnostics,
    ExactMargin,
    MeasurementNoise,
    Members,
    Needed,
    Solver,
    Traits,
)
from dpvar.mechanisms.topdown.design import Design
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.release.tree import Tree
from dpvar.spec.release import ROOT

_ON_THE_SPINE = (ROOT, "state", "county", "tract", "block")


class CensusRun:
    linear = False

    def __init__(self, release: Release, solver: Solver, detailed: bool = False) -> None:
        """If `detailed`, replicates have the cells of the run's last stage, and not the upload's."""
        assert release.census
        self._detailed = detailed
        self.release, self.preset, self.solver = release, release.census.preset, solver
        self.production = production_of(self.preset)
        spec, depths = release.mechanism, range(len(release.tree.levels))
        self.traits = Traits(
            nonnegative=spec.nonnegative,
            integer=spec.integer,
            gaussian=False,
            sparse=spec.nonnegative,
            alike_depths=depths,
            rough_depths=depths[sum(level in (ROOT, "state") for level in release.tree.levels) :],
            uneven_depths=tuple(d for d in depths if release.tree.levels[d] not in _ON_THE_SPINE),
            exact_margins=self._exact_totals(),
        )

    def _exact_totals(self) -> tuple[ExactMargin, ...]:
        release, levels = self.release, self.release.tree.levels
        level = levels[-1] if self.production.counts == "housing units" else "state"
        if level not in levels or not release.whole(levels.index(level)).all():
            return ()
        tree, depth, rows = release.tree, levels.index(level), np.zeros(release.schema.size, np.int64)
        if not self.preset.universe:
            return (ExactMargin(depth, rows),)
        if self.production.counts != "housing units":
            return ()
        units = np.nan_to_num(self.completion.units, nan=np.inf)
        totals = [np.add.reduceat(units, tree.descendant_starts(d, depth)[:-1]) for d in range(depth + 1)]
        return (ExactMargin(depth, rows, totals),)

    def run(self, key: int, replicates: range, needed: Needed, tally: Diagnostics) -> Iterator[Block]:
        self._facts.check_place()
        for replicate in replicates:
            for depth, nodes, histograms in self._replicate(
                key, Solving(replicate, self.solver, tally), needed
            ):
                for span in batches(histograms.lengths + 1, BLOCK_ENTRIES):
                    part = histograms.take(np.arange(span.start, span.stop))
                    yield Block(range(replicate, replicate + 1), depth, nodes[span], part)

    def _replicate(
        self, key: int, solving: Solving, needed: Needed
    ) -> Iterator[tuple[int, Ints, Histograms]]:
        rng, last = np.random.default_rng([key, solving.replicate]), len(self.production.stages) - 1
        regions = [(leaves, self._territories(rng, own)) for leaves, own in self.completion.regions()]
        territories = [part for _, parts in regions for part in parts]
        for stage in range(last):
            solving.share_nation(territories, stage)
            for part in territories:
                solving.pass_on(part, stage)
        solving.share_nation(territories, last)
        tree, nation = self.release.tree, [_NOTHING]
        cells = len(self._cell_map) if self._detailed else self.release.schema.size
        for leaves, parts in regions:
            owned = {depth: _owners(tree, leaves, depth, nodes) for depth, nodes in needed.items()}
            found = {depth: [_NOTHING] if depth else nation for depth in needed}
            for part in parts:
                owners = [of_leaves[part.runs[last].leaves] for _, of_leaves in owned.values()]
                for depth, entries in zip(
                    owned, solving.sums(part, last, owners, self._cell_map), strict=True
                ):
                    found[depth] += entries
            for depth, (nodes, _) in owned.items():
                if depth and len(nodes):
                    yield depth, nodes, Entries.joined(found.pop(depth)).histograms(len(nodes), cells)
        if len(needed.get(0, ())):
            yield 0, needed[0], Entries.joined(nation).histograms(1, cells)

    def _territories(self, rng: np.random.Generator, region: Completion) -> list[Territory]:
        table = region.draw(rng)
        keys = rng.integers(1 << 63, size=(2, len(self.production.stages))).tolist()
        return [
            Territory(runs, own) for runs, own in zip(self._runs(table, region.frame), keys, strict=False)
        ]

    def _runs(self, table: Completed, frame: Frame) -> list[list[SpineRun]]:
        """The stages for the nation, and those for Puerto Rico, where the table has any of them."""
        types, width = self.production.rates.shape
        present = np.zeros((len(table.pieces), types), bool)
        filled = table.entries.take(table.entries.values >= 1) if not self.traits.integer else table.entries
        present[filled.rows, filled.cells // width] = True
        present[:, 0] = table.housed
        kept = present.sum(axis=1) > 0
        kept[table.entries.rows] = True
        island = np.array([state == PUERTO_RICO for state in frame.states])[table.pieces.state]
        return [
            [
                SpineRun(stage, design, table, pieces, present)
                for stage, design in zip(self.production.stages, self._designs[puerto_rico], strict=True)
            ]
            for puerto_rico in self._designs
            if len(pieces := np.flatnonzero(kept & (island == puerto_rico)))
        ]

    @cached_property
    def completion(self) -> Completion:
        return Completion(Upload.of(self.release), self.production, self.preset.universe or {})

    @cached_property
    def _cell_map(self) -> Ints:
        """The upload's cell for each of the last stage's, or -1."""
        stage = self.production.stages[-1]
        cells = np.full(stage.schema.size, -1)
        cells[stage.of_cell] = self.completion.cell_map
        return np.arange(len(cells)) if self._detailed else cells

    @cached_property
    def _designs(self) -> dict[bool, list[Design]]:
        """Each stage's, by whether they are for Puerto Rico. The nation is solved only where it is whole."""
        states = self.completion.frame.states
        others = sum(state != PUERTO_RICO for state in states)
        has_nation = self.release.whole(0)[0] and (others > 1 or not self.release.tree.leaf_depth)
        territories = sorted({state == PUERTO_RICO for state in states})
        return {
            puerto_rico: [
                template(stage, spec, 0 if has_nation and not puerto_rico else STATE)
                for stage, spec in zip(
                    self.production.stages,
                    run_settings(self.release, puerto_rico, len(territories) == 1),
                    strict=True,
                )
            ]
            for puerto_rico in territories
        }

    @cached_property
    def _facts(self) -> RowFacts:
        return RowFacts(self.release, self.production, self.completion)

    @cached_property
    def _linear(self) -> LocalLinear:
        draws = LINEARISED_COMPLETIONS if self._facts.draws_geography else 1
        tables = (self.completion.draw(np.random.default_rng(number)) for number in range(draws))
        runs = [stages for table in tables for stages in self._runs(table, self.completion.frame)]
        return LocalLinear(self.release.tree, self.production, self.completion.cell_map, runs, draws)

    def check(self) -> list[str]:
        self._facts.check_place()
        self._facts.check_counts()
        if (reason := self._facts.contradiction) and not self.release.spec.test_data:
            remedy = (
                "If some of it is missing, remove its own row, or set `top_level` to a level that you have "
                'in full. If these are not 2020\'s counts, say `"test_data": true`.'
            )
            raise InputError.at("counts", f"{reason} {remedy}")
        return []

    @cached_property
    def doubts(self) -> list[Doubt]:
        return census_doubts(self.release, self.production, self.completion, self._facts)

    def seconds(self, needed: Needed) -> float:
        return seconds(self.release, self.production, self.completion, needed, self.solver)

    def measurements(self) -> list[MeasurementNoise]:
        return [
            MeasurementNoise(
                design.table.tree.levels[depth], measurement.name + suffix, noise.scale, noise.variance
            )
            for puerto_rico, (*_, design) in self._designs.items()
            for suffix in ["_puerto_rico" * (puerto_rico and len(self._designs) > 1)]
            for depth, level in design.noise.items()
            for measurement, noise in zip(level.measurements, level.noises[0], strict=True)
        ]

    def answerable(self, weights: sparse.csr_array) -> Bools:
        return np.ones(weights.shape[0], bool)

    def certainty(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Ints:
        return self._facts.certainty(depth, nodes, weights)

    def variance(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Floats:
        return self._linear.variance(depth, nodes, weights)

    def sum_variances(self, sums: Sequence[Members], weights: sparse.csr_array) -> Floats:
        return self._linear.sum_variances(sums, weights)


_NOTHING = Entries(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


def _owners(tree: Tree, leaves: slice, depth: int, nodes: Ints) -> tuple[Ints, Ints]:
    """The `nodes` that hold any of these leaves; and each leaf's place among them or -1, with a last -1."""
    ancestors = tree.ancestors(tree.leaf_depth, np.arange(leaves.start, leaves.stop), depth)
    own = nodes[np.searchsorted(nodes, ancestors[0]) : np.searchsorted(nodes, ancestors[-1], "right")]
    positions = np.full(ancestors[-1] - ancestors[0] + 1, -1)
    positions[own - ancestors[0]] = np.arange(len(own))
    return own, np.append(positions[ancestors - ancestors[0]], -1)

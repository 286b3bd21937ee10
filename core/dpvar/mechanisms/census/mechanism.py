"""A 2020 preset. A download is a margin of the table that the Bureau's mechanism ran on, so each replicate

1. completes the upload into such a table,                                   (`census.completion`)
2. rebuilds the Bureau's spine over it,                                      (`census.spine`)
3. runs TopDown there, for Puerto Rico apart from the nation,                (`stage.SpineRun`)
4. and adds the output up into the upload's geographies and categories.      (`CensusRun._replicate`)
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints, batches
from dpvar.caveats import Caveat
from dpvar.census.caveats import caveats
from dpvar.census.completion import Completed, Completion
from dpvar.census.frame import STATE
from dpvar.census.presets import production_of, run_settings
from dpvar.census.shares import Entries
from dpvar.census.states import PUERTO_RICO
from dpvar.mechanisms.census.cost import seconds
from dpvar.mechanisms.census.linear import LocalLinear
from dpvar.mechanisms.census.rows import RowFacts
from dpvar.mechanisms.census.stage import SpineRun, template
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
from dpvar.spec.mechanism import PresetSpec

_LINEARISED_COMPLETIONS = 4


class CensusRun:
    linear = False

    def __init__(self, release: Release, solver: Solver) -> None:
        assert isinstance(release.spec.mechanism, PresetSpec)
        self.release, self.preset, self.solver = release, release.spec.mechanism, solver
        self.production = production_of(self.preset)
        self.traits = Traits(
            nonnegative=self.preset.nonnegative,
            integer=self.preset.integer,
            gaussian=False,
            sparse=self.preset.nonnegative,
            alike_depths=range(len(release.tree.levels)),
            exact_margins=self._exact_totals(),
        )

    def _exact_totals(self) -> tuple[ExactMargin, ...]:
        release, levels = self.release, self.release.tree.levels
        level = levels[-1] if self.production.counts == "housing units" else "state"
        if self.preset.universe or level not in levels or not release.whole(levels.index(level)).all():
            return ()
        return (ExactMargin(levels.index(level), np.zeros(release.schema.size, np.int64)),)

    def run(self, key: int, replicates: range, needed: Needed, tally: Diagnostics) -> Iterator[Block]:
        self._facts.check_place()
        for replicate in replicates:
            for depth, histograms in self._replicate(key, replicate, needed, tally).items():
                for span in batches(histograms.lengths + 1, BLOCK_ENTRIES):
                    part = histograms.take(np.arange(span.start, span.stop))
                    yield Block(range(replicate, replicate + 1), depth, needed[depth][span], part)

    def _replicate(
        self, key: int, replicate: int, needed: Needed, tally: Diagnostics
    ) -> dict[int, Histograms]:
        rng = np.random.default_rng([key, replicate])
        table = self.completion.draw(rng)
        keys = rng.integers(1 << 63, size=(2, len(self.production.stages))).tolist()
        parts: dict[int, list[Entries]] = {depth: [_NOTHING] for depth in needed}
        for runs, own_keys in zip(self._runs(table), keys, strict=False):
            held = None
            for run, following, stage_key in zip(runs, runs[1:], own_keys, strict=False):
                held = following.on_spine(self._in_full(run, following, stage_key, replicate, tally, held))
            last = runs[-1]
            tilings = {depth: last.tiling(self._owners(last, depth, needed[depth])) for depth in needed}
            wanted = _nodes_of(list(tilings.values()))
            output = last.solve(own_keys[-1], replicate, wanted, self.solver, tally, held)
            for depth, tiling in tilings.items():
                parts[depth] += _collected(tiling, wanted, output, self._cell_map)
        cells = self.release.schema.size
        return {depth: Entries.joined(parts[depth]).histograms(len(needed[depth]), cells) for depth in needed}

    def _in_full(
        self,
        run: SpineRun,
        following: SpineRun,
        key: int,
        replicate: int,
        tally: Diagnostics,
        held: list[Histograms] | None,
    ) -> Entries:
        """A stage's output for each piece, in cells of the following stage that have the same margin."""
        tiling = run.tiling(run.spine.order)
        wanted = _nodes_of([tiling])
        cells = np.zeros(run.stage.schema.size, np.int64)
        cells[run.stage.of_cell] = following.stage.of_cell
        output = run.solve(key, replicate, wanted, self.solver, tally, held)
        return Entries.joined(_collected(tiling, wanted, output, cells))

    def _runs(self, table: Completed) -> list[list[SpineRun]]:
        """The stages for the nation, and those for Puerto Rico, where the table has any of them."""
        types, width = self.production.rates.shape
        present = np.zeros((len(table.pieces), types), bool)
        filled = table.entries.take(table.entries.values >= 1) if not self.preset.integer else table.entries
        present[filled.rows, filled.cells // width] = True
        present[:, 0] = table.housed
        kept = present.sum(axis=1) > 0
        kept[table.entries.rows] = True
        island = np.array([state == PUERTO_RICO for state in self.completion.frame.states])[
            table.pieces.state
        ]
        return [
            [
                SpineRun(stage, design, table, pieces, present)
                for stage, design in zip(self.production.stages, self._designs[puerto_rico], strict=True)
            ]
            for puerto_rico in self._designs
            if len(pieces := np.flatnonzero(kept & (island == puerto_rico)))
        ]

    def _owners(self, run: SpineRun, depth: int, nodes: Ints) -> Ints:
        """For each piece: which of the upload's `nodes` it is part of, or -1."""
        tree = self.release.tree
        positions = np.full(tree.size(depth), -1)
        positions[nodes] = np.arange(len(nodes))
        of_leaves = np.repeat(positions, np.diff(tree.descendant_starts(depth, tree.leaf_depth)))
        return np.asarray(np.append(of_leaves, -1)[run.pieces.leaf])

    @cached_property
    def completion(self) -> Completion:
        return Completion(self.release, self.production, self.preset.universe or {})

    @cached_property
    def _cell_map(self) -> Ints:
        """The upload's cell for each of the last stage's, or -1."""
        stage = self.production.stages[-1]
        cells = np.full(stage.schema.size, -1)
        cells[stage.of_cell] = self.completion.cell_map
        return cells

    @cached_property
    def _designs(self) -> dict[bool, list[Design]]:
        """Each stage's, by whether they are for Puerto Rico. The nation is solved only where it is whole."""
        states = self.completion.frame.states
        others = sum(state != PUERTO_RICO for state in states)
        has_nation = self.release.whole(0)[0] and (others > 1 or not self.release.tree.leaf_depth)
        return {
            puerto_rico: [
                template(stage, spec, 0 if has_nation and not puerto_rico else STATE)
                for stage, spec in zip(
                    self.production.stages, run_settings(self.release, puerto_rico), strict=True
                )
            ]
            for puerto_rico in sorted({state == PUERTO_RICO for state in states})
        }

    @cached_property
    def _facts(self) -> RowFacts:
        return RowFacts(self.release, self.production, self.completion)

    @cached_property
    def _linear(self) -> LocalLinear:
        draws = _LINEARISED_COMPLETIONS if self._facts.draws_geography else 1
        tables = (self.completion.draw(np.random.default_rng(number)) for number in range(draws))
        runs = [stages for table in tables for stages in self._runs(table)]
        return LocalLinear(self.release.tree, self.production, self.completion.cell_map, runs, draws)

    def check(self) -> list[str]:
        self._facts.check_place()
        self._facts.check_counts()
        return [caveat.text for caveat in self.caveats()]

    def caveats(self) -> list[Caveat]:
        return self._caveats

    @cached_property
    def _caveats(self) -> list[Caveat]:
        return caveats(self.release, self.production, self.completion)

    def seconds(self, needed: Needed) -> float:
        return seconds(self.release, self.production, self.completion, needed, self.solver)

    def measurements(self) -> list[MeasurementNoise]:
        return [
            MeasurementNoise(
                design.release.tree.levels[depth], measurement.name + suffix, noise.scale, noise.variance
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

    def modelled(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Bools:
        return self._facts.modelled(depth, nodes, weights)

    def variance(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Floats:
        return self._linear.variance(depth, nodes, weights)

    def covariance(
        self, members: Members, weights: sparse.csr_array, others: Members, other_weights: sparse.csr_array
    ) -> Floats:
        return self._linear.covariance(members, weights, others, other_weights)


_NOTHING = Entries(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


def _nodes_of(tilings: list[dict[int, tuple[Ints, Ints]]]) -> Needed:
    by_depth: dict[int, list[Ints]] = {}
    for depth, (nodes, _) in (level for tiling in tilings for level in tiling.items()):
        if len(nodes):
            by_depth.setdefault(depth, []).append(nodes)
    return {
        depth: some[0] if len(some) == 1 else np.unique(np.concatenate(some))
        for depth, some in by_depth.items()
    }


def _collected(
    tiling: dict[int, tuple[Ints, Ints]], wanted: Needed, output: dict[int, Histograms], cell_map: Ints
) -> list[Entries]:
    """The output at a tiling's nodes, with their owners as rows and with other cells."""
    parts = []
    for depth, (nodes, owners) in tiling.items():
        if len(nodes):
            own = output[depth]
            own = own if len(nodes) == len(own) else own.take(np.searchsorted(wanted[depth], nodes))
            entries = Entries(np.repeat(owners, own.lengths), cell_map[own.cells], own.values)
            parts.append(entries if cell_map.min() >= 0 else entries.take(entries.cells >= 0))
    return parts

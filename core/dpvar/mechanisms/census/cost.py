"""What a 2020 preset costs, from sizes alone. Nothing is drawn.

The constants were fitted to the cases of `python -m benchmarks.census_costs --fitted`, and two for sparse
stages to those of `python -m benchmarks.dhc speed`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from dpvar.arrays import Floats, sums_by
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census.completion import Completion
from dpvar.mechanisms.census.extent import Families, extent
from dpvar.mechanisms.census.frame import BLOCK_GROUP, STATE
from dpvar.mechanisms.census.production import Production, Stage
from dpvar.mechanisms.interface import Needed, Solver
from dpvar.mechanisms.topdown.mechanism import HIGHS_EFFORT
from dpvar.release.model import Release

_SECONDS_TO_START = 0.01
_SECONDS_PER_CELL = 3e-6
_SECONDS_TO_DRAW = 2e-7
_SECONDS_TO_SOLVE = 2.6e-7
_SECONDS_AT_A_SPARSE_ROOT = 8e-6
_SPARSE_SETUP = 0.2
_SPARSE_BENEATH_COUNTIES = 0.4
_SECONDS_TO_LINEARISE = 2e-7
_SECONDS_TO_LINEARISE_A_CELL = 2.5e-4
_SECONDS_PER_NODE_AND_ANSWER = 5e-8
_BYTES_PER_CELL = 3000
_BYTES_TO_HOLD = 20
_BYTES_TO_DRAW = 60
_BYTES_TO_LINEARISE = 40
_BYTES_IN_A_FAMILY = 200
_BYTES_PER_DENSE_VARIABLE = 25
_SLOWDOWN = (1e5, 6e5), (1, 4)
"""Against a family's variables. A large one no longer fits the processor's cache."""
_ENTRIES_IN_A_NODE = 4
"""What a node costs by itself, beside its filled cells."""
LINEARISED_COMPLETIONS = 4
_ROOT_WEIGHT = 10
_LUCKIEST = 3
"""How many times its mean size one drawn county or tract can well have."""
_SIZES = np.linspace(0, 24, 49)


@lru_cache(16)
def _usually_filled(production: Production, stage: Stage) -> Floats:
    """How many of a stage's cells hold anyone, against `_SIZES`. Cells of nearly one share go together."""
    shares = sums_by(stage.of_cell + 1, production.rates / production.rates.sum())[1:]
    counts, edges = np.histogram(np.log(shares[shares > 0]), 400)
    expected = np.outer(np.expm1(_SIZES) / const.PEOPLE_PER_UNIT, np.exp((edges[1:] + edges[:-1]) / 2))
    return np.asarray(-np.expm1(-expected) @ counts)


@dataclass(frozen=True, eq=False)
class Workload:
    """Sizes are in *entries*, a node's filled cells, and *variables*, its parent's."""

    release: Release
    production: Production
    stages: Sequence[Stage]
    completion: Completion

    def replicate_seconds(self, needed: Needed, solver: Solver) -> float:
        """The whole table is drawn, but only what leads to the `needed` nodes is solved."""
        tree = self.release.tree
        reached = np.zeros((2, len(self.completion.frame)), bool)
        for depth, nodes in needed.items():
            is_whole = self.release.whole(depth).all()
            on_spine = is_whole and tree.levels[depth] in ("root", "state", "county", "tract")
            stops = 0 if not on_spine else 1 + (tree.levels[depth] != "tract")
            reached[stops:, tree.descendants(depth, nodes, tree.leaf_depth)] = True
        blocks, tracts = reached.mean(axis=1) if len(self.stages) == 1 else (1, 1)
        if self.stages[-1].is_sparse:
            blocks, tracts = reached.mean(axis=1) * _SPARSE_BENEATH_COUNTIES
        # Blocks are solved only in an optimised block group that straddles leaves.
        is_coarse = self.completion.frame.level == "block_group" and len(self.stages) == 1
        straddling = min(reached.shape[1] / self._levels[-1].count.sum(), 1) if is_coarse else 1
        shares = (_ROOT_WEIGHT, 1, tracts, blocks, blocks * straddling)
        solved = sum(
            share * float(level.count @ (own * np.interp(own, *_SLOWDOWN)))
            for share, (level, own) in zip(shares, self._variables, strict=False)
        )
        effort = 1 if solver == "auto" else HIGHS_EFFORT
        drawing = self._entries * _SECONDS_TO_DRAW + (len(self._regions) - 1) * self.setup_seconds
        roots = sum(stage.schema.size for stage in self.stages if stage.is_sparse and stage.splits is None)
        drawing += roots * len(self.completion.frame.states) * _SECONDS_AT_A_SPARSE_ROOT
        return _SECONDS_TO_START + drawing + solved * _SECONDS_TO_SOLVE * effort

    @property
    def setup_seconds(self) -> float:
        return self._setup_cells * _SECONDS_PER_CELL

    def closed_form_seconds(self, answers: int) -> float:
        each = self._entries * (_SECONDS_TO_DRAW + _SECONDS_TO_LINEARISE)
        each += self._nodes * answers * _SECONDS_PER_NODE_AND_ANSWER
        cells = sum(stage.schema.size for stage in self.stages if not stage.is_sparse)
        return self._draws * each + cells * _SECONDS_TO_LINEARISE_A_CELL

    def memory_bytes(self, *, replicates: bool, closed_form: bool) -> int:
        """The peak. Replicates draw one region at a time, and the closed form all at once."""
        entries, held = self._luck * self._entries, 0.0
        if replicates:
            family = max(float(own.max()) for _, own in self._variables) * (
                _LUCKIEST if self._is_drawn else 1
            )
            dense = (
                sum(float(level.count @ own) for level, own in self._variables) * self._luck * self._is_dense
            )
            passing = entries * _BYTES_TO_DRAW + dense * _BYTES_PER_DENSE_VARIABLE
            held = entries * _BYTES_TO_HOLD + passing * self._regions.max() + family * _BYTES_IN_A_FAMILY
        if closed_form:
            held = max(held, entries * (_BYTES_TO_DRAW + self._draws * _BYTES_TO_LINEARISE))
        return int(held + self._setup_cells * _BYTES_PER_CELL)

    @cached_property
    def _levels(self) -> list[Families]:
        assert self.release.census
        each = (1 if self.production.counts == "people" else const.PEOPLE_PER_UNIT) / self.completion.share
        lacking = {level: gaps * each for level, gaps in self.release.census.lacking.items()}
        return extent(self.completion.frame, self.completion.people, lacking)

    @cached_property
    def _nodes(self) -> float:
        return len(self.stages) * sum(float(level.count @ level.children) for level in self._levels)

    @cached_property
    def _entries(self) -> float:
        """In all stages and levels."""
        return self._nodes * _ENTRIES_IN_A_NODE + sum(
            float(level.count * level.children @ self._filled(level.people / level.children))
            for level in self._levels
        )

    @cached_property
    def _variables(self) -> list[tuple[Families, Floats]]:
        """For each level, those of one family of each kind, in all stages."""
        cells = self._cells
        return [
            (
                level,
                level.children
                * (cells if self._is_dense else self._filled(level.people) + _ENTRIES_IN_A_NODE),
            )
            for level in self._levels
        ]

    def _filled(self, people: Floats) -> Floats:
        """How many cells of all stages hold anyone."""
        return np.asarray(np.interp(np.log1p(people), *self._filling))

    @cached_property
    def _filling(self) -> tuple[Floats, Floats]:
        """Filled cells against log(1 + people), for households at national rates, or as the upload is."""
        sizes, filled = _SIZES, sum(_usually_filled(self.production, stage) for stage in self.stages)
        usual = np.interp(np.log1p(self.completion.people), sizes, filled).sum() + 1
        return sizes, np.minimum(filled * max(len(self.release.counts[-1].cells) / usual, 1), self._cells)

    @property
    def _setup_cells(self) -> float:
        return len(self.production.rates) * (_SPARSE_SETUP if self.production.stages[-1].is_sparse else 1)

    @property
    def _cells(self) -> int:
        return sum(stage.schema.size for stage in self.stages)

    @property
    def _is_dense(self) -> bool:
        return not self.release.mechanism.nonnegative

    @property
    def _is_drawn(self) -> bool:
        """Whether the completion draws geographies beneath counties, whose number then varies."""
        frame = self.completion.frame
        return frame.is_areas or frame.depth == BLOCK_GROUP or self.release.top_depth > STATE + 1

    @property
    def _draws(self) -> int:
        return LINEARISED_COMPLETIONS if self._is_drawn or self.release.top_depth > STATE else 1

    @cached_property
    def _luck(self) -> float:
        """Counties are drawn apart, so their luck evens out."""
        if not self._is_drawn or len(self._levels) < 3:
            return 1
        people = self._levels[2].people + 1
        return float(1 + (_LUCKIEST - 1) * np.linalg.norm(people) / people.sum())

    @cached_property
    def _regions(self) -> Floats:
        """Each one's share of the leaves."""
        frame = self.completion.frame
        firsts = frame.firsts(STATE)[[states.start for states in self.completion.region_states()]]
        return np.asarray(np.diff(firsts, append=len(frame)) / len(frame))

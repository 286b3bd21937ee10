"""A 2020 preset as a mechanism. The Bureau's runs for people and for homes are each a `Rerun`."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints, batches
from dpvar.doubts import Doubt
from dpvar.errors import InputError
from dpvar.mechanisms.census.agreement import check_agreement
from dpvar.mechanisms.census.doubts import census_doubts
from dpvar.mechanisms.census.presets import own_stage, shown_in
from dpvar.mechanisms.census.rerun import Rerun
from dpvar.mechanisms.census.solving import Solving
from dpvar.mechanisms.census.stage import chain_of
from dpvar.mechanisms.interface import (
    BLOCK_ENTRIES,
    Block,
    Certainty,
    Diagnostics,
    ExactMargin,
    MeasurementNoise,
    Members,
    Needed,
    Solver,
    Traits,
)
from dpvar.mechanisms.topdown.budget import allocate
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.spec.release import ROOT

_ON_THE_SPINE = (ROOT, "state", "county", "tract", "block")


class CensusRun:
    linear = False

    def __init__(self, release: Release, solver: Solver) -> None:
        assert release.census
        self.release, self.preset, self.solver = release, release.census.preset, solver
        self.reruns = [Rerun(release, shown) for shown in shown_in(release)]
        """That of the release's own attributes comes first."""
        spec, levels = release.mechanism, release.tree.levels
        depths, lasts = range(len(levels)), [one.production.stages[-1] for one in self.reruns]
        is_rounded = any(last.is_sparse or last.lumping for last in lasts)
        self.traits = Traits(
            nonnegative=spec.nonnegative,
            integer=spec.integer,
            gaussian=False,
            sparse=spec.nonnegative,
            alike_depths=depths,
            rough_depths=depths[sum(level in (ROOT, "state") and not is_rounded for level in levels) :],
            uneven_depths=tuple(d for d in depths if levels[d] not in _ON_THE_SPINE),
            exact_margins=self._exact_totals(),
        )

    def for_cells(self, cells: Bools) -> "CensusRun":
        """One that gives the same numbers in these of the release's cells, and runs only what they need."""
        if not self.release.schema.variables:
            return self
        other, cells = copy(self), cells if cells.any() else ~cells
        other.reruns = [
            Rerun(self.release, one.shown.for_cells(cells))
            for one in self.reruns
            if one.shown.sizes[cells].any()
        ] or self.reruns
        return other

    def _exact_totals(self) -> tuple[ExactMargin, ...]:
        release, levels = self.release, self.release.tree.levels
        of_homes = self.reruns[0].production.counts == "housing units"
        level = levels[-1] if of_homes else "state"
        if level not in levels or not release.whole(levels.index(level)).all():
            return ()
        tree, depth, rows = release.tree, levels.index(level), release.schema.margin().rows
        if not self.preset.universe:
            return (ExactMargin(depth, rows),)
        if not of_homes:
            return ()
        units = np.nan_to_num(self.reruns[0].completion.units, nan=np.inf)
        totals = [np.add.reduceat(units, tree.descendant_starts(d, depth)[:-1]) for d in range(depth + 1)]
        return (ExactMargin(depth, rows, totals),)

    def run(self, key: int, replicates: range, needed: Needed, tally: Diagnostics) -> Iterator[Block]:
        first, *others = self.reruns
        first.facts.check_runnable()
        for replicate in replicates:
            solving = Solving(replicate, self.solver, tally)
            beside: dict[int, list[Histograms]] = {}
            for depth, _, histograms in (
                part for other in others for part in other.replicate(key, solving, needed)
            ):
                beside.setdefault(depth, []).append(histograms)
            stacked = {depth: Histograms.stack(parts) for depth, parts in beside.items()}
            for depth, nodes, histograms in first.replicate(key, solving, needed):
                if depth in stacked:
                    own = stacked[depth].take(np.searchsorted(needed[depth], nodes))
                    histograms = histograms.plus(own, self.release.schema.size)
                for span in batches(histograms.lengths + 1, BLOCK_ENTRIES):
                    part = histograms.take(np.arange(span.start, span.stop))
                    yield Block(range(replicate, replicate + 1), depth, nodes[span], part)

    def check(self) -> list[str]:
        facts = self.reruns[0].facts
        facts.check_runnable()
        facts.check_counts(np.sum([one.shown.sizes for one in self.reruns], axis=0) > 0)
        for one in self.reruns:
            one.facts.check_stages()
            check_agreement(self.release, one.upload, one.production.rates > 0)
        if (reason := facts.contradiction) and not self.release.spec.test_data:
            remedy = (
                "If some of it is missing, remove its own row, or set `top_level` to a level that you have "
                'in full. If these are not 2020\'s counts, say `"test_data": true`.'
            )
            raise InputError.at("counts", f"{reason} {remedy}")
        return []

    @cached_property
    def doubts(self) -> list[Doubt]:
        found = []
        for one in self.reruns:
            own = census_doubts(self.release, one.shown, one.completion, one.facts, one is self.reruns[0])
            found += [
                _about(doubt, one.shown.sizes > 0) if doubt.code in _OF_ONE_RUN and self.reruns[1:] else doubt
                for doubt in own
            ]
        return found

    def seconds(self, needed: Needed) -> float:
        return sum(one.work.replicate_seconds(needed, self.solver) for one in self.reruns)

    def measurements(self) -> list[MeasurementNoise]:
        """Those of the stage that the release's `mechanism` spells out."""
        first = self.reruns[0]
        stage = first.production.stages[number := own_stage(self.preset)]
        tree = chain_of(stage)
        return [
            MeasurementNoise(tree.levels[depth], measurement.name + suffix, noise.scale, noise.variance)
            for puerto_rico, specs in first.settings.items()
            for suffix in ["_puerto_rico" * (puerto_rico and len(first.settings) > 1)]
            for depth, level in allocate(specs[number], tree, first.top(puerto_rico)).items()
            for measurement, noise in zip(level.measurements, level.noises[0], strict=True)
        ]

    def answerable(self, weights: sparse.csr_array) -> Bools:
        return np.ones(weights.shape[0], bool)

    def certainty(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Ints:
        """A run that an answer has no part in calls it a structural zero, which is the most certain."""
        kinds = [one.facts.certainty(depth, nodes, weights) for one in self.reruns]
        return np.asarray(np.minimum.reduce(kinds, initial=Certainty.STRUCTURAL_ZERO))

    def variance(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Floats:
        return reduce(np.add, (one.linear.variance(depth, nodes, weights) for one in self.reruns))

    def sum_variances(self, sums: Sequence[Members], weights: sparse.csr_array) -> Floats:
        return reduce(np.add, (one.linear.sum_variances(sums, weights) for one in self.reruns))


_OF_ONE_RUN = ("drawn_attributes", "drawn_detail", "drawn_housing", "drawn_others", "drawn_quarters")


def _about(doubt: Doubt, cells: Bools) -> Doubt:
    """Only for answers that have one of these cells."""

    def answers(weights: sparse.csr_array) -> Bools:
        return np.asarray((abs(weights) @ cells > 0) & (doubt.answers is None or doubt.answers(weights)))

    return replace(doubt, answers=answers)

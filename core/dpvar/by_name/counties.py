"""A state's errors in one of the Bureau's runs. A county is rerun when it is first asked about."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy import sparse

from dpvar.arrays import Ints, batches, distinct, offsets
from dpvar.by_name.county_runs import TOP, CountyRuns, Wanted, page_depth
from dpvar.by_name.dhc import StateDhc
from dpvar.by_name.inputs import Input, narrowing_tables, write_detailed, write_redistricting
from dpvar.by_name.state import Fetching, State
from dpvar.census.geography import STATES
from dpvar.census.states import POSTAL_CODES
from dpvar.census.variables import lines_of
from dpvar.effort import checkpoint
from dpvar.errors import DamagedError
from dpvar.jobs.runner import run_locally
from dpvar.mechanisms.census.frame import COUNTY, STATE
from dpvar.mechanisms.census.presets import shown_in
from dpvar.mechanisms.census.rerun import Rerun
from dpvar.mechanisms.census.spine import SPINES
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.replicates.array_file import ArrayFile
from dpvar.replicates.kept import REPLICATES_FILE, Paged

STAGES = 4
_TRACT_SUBSETS, _BLOCKS = (SPINES["dhc"].levels.index(level) + 1 for level in ("tract_subset", "block"))
_ENTRIES_AT_ONCE = 2**23
_WORTH_A_NOTICE = 120
"""In CPU seconds."""


@dataclass(frozen=True, eq=False)
class _Level:
    """One depth of a spine."""

    starts: Ints
    counties: Ints
    """Each node's, or `TOP`."""
    places: Ints
    """Each node's among those of its county."""


class StateErrors:
    """Of people, or of homes."""

    def __init__(
        self, state: State, counts: str, seed: int, replicates: int, fetching: Fetching, dhc: StateDhc
    ) -> None:
        self.state, self._seed, self._count, self._fetching, self._dhc = (
            state,
            seed,
            replicates,
            fetching,
            dhc,
        )
        self._counts, self._name = counts, f"{state.key}-{counts.split()[0]}"
        self._open: dict[str, Paged] = {}
        self.input, self._spine = cache(self._input), cache(self._read_spine)

    @property
    def _release(self) -> Release:
        return self.state.people if self._counts == "people" else self.state.homes

    def prepare(self, stage: int, sums: Iterable[sparse.csr_array]) -> None:
        """Reruns all that some sums of blocks need, together."""
        deepest = {TOP: COUNTY}
        for depth, weights in (pair for own in sums for pair in self._tiling(stage, own)):
            for part in np.unique(self._spine(stage > 0)[1][depth].counties[weights.indices]).tolist():
                deepest[part] = max(deepest.get(part, 0), depth)
        self._prepare(stage, deepest)

    def prepare_all(self, stage: int) -> None:
        self._prepare(
            stage, {TOP: COUNTY} | dict.fromkeys(range(self.state.people.tree.size(COUNTY)), _BLOCKS)
        )

    def _prepare(self, stage: int, deepest: dict[int, int]) -> None:
        missing: dict[int, list[int]] = {}
        for part, depth in deepest.items():
            if not self._found(stage, part, depth):
                missing.setdefault(self._tier(stage, depth), []).append(part)
        for depth, parts in missing.items():
            self._rerun(stage, sorted(parts), depth)

    def errors(self, stage: int, sums: sparse.csr_array, weights: sparse.csr_array) -> sparse.csr_array:
        """For `sums` of shape (places, blocks) and `weights` of shape (the stage's cells, answers).

        The result has a row for each place and, within it, replicate.
        """
        count, levels = self._count, self._spine(stage > 0)[1]
        less_input = sparse.hstack([np.full((count, 1), -1.0), sparse.eye_array(count)], format="csr")
        found = sparse.csr_array((sums.shape[0] * count, weights.shape[1]))
        for depth, own in self._tiling(stage, sums):
            level, used = levels[depth], distinct(own.indices)
            for part in np.unique(level.counties[used]).tolist():
                nodes = used[level.counties[used] == part]
                sizes = (count + 1) * np.minimum(np.diff(level.starts)[nodes] * 30, weights.shape[0])
                for some in (nodes[span] for span in batches(sizes, _ENTRIES_AT_ONCE)):
                    answers = self._fetch(stage, part, depth, level.places[some]).times(weights)
                    found += sparse.kron(own[:, some], less_input, format="csr") @ answers
        return found

    def _tiling(self, stage: int, sums: sparse.csr_array) -> Iterator[tuple[int, sparse.csr_array]]:
        """By depth: weights on the highest nodes whose blocks all have one. Off the spine is nobody."""
        order, levels = self._spine(stage > 0)
        own = sparse.csr_array(sums[:, order])
        own.eliminate_zeros()
        own.sort_indices()
        rows, nodes, weights = np.repeat(np.arange(own.shape[0]), np.diff(own.indptr)), own.indices, own.data
        for depth in range(len(levels) - 1, STATE - 1, -1):
            if not len(rows):
                return
            children = np.searchsorted(levels[depth].starts, levels[depth - 1].starts)
            parents = np.searchsorted(children, nodes, side="right") - 1
            firsts = np.flatnonzero(np.diff(rows * len(children) + parents, prepend=-1))
            sizes = np.diff(firsts, append=len(rows))
            rises = (sizes == np.diff(children)[parents[firsts]]) & (depth > STATE)
            rises &= np.minimum.reduceat(weights, firsts) == np.maximum.reduceat(weights, firsts)
            if (stays := np.repeat(~rises, sizes)).any():
                shape = (own.shape[0], len(levels[depth].counties))
                yield depth, sparse.csr_array((weights[stays], (rows[stays], nodes[stays])), shape)
            rows, nodes, weights = (array[firsts[rises]] for array in (rows, parents, weights))

    def _read_spine(self, of_dhc: bool) -> tuple[Ints, list[_Level]]:
        tree, levels = self.state.people.tree, []
        order, starts = self.input(False).spine("dhc" if of_dhc else "pl94")
        of_blocks = tree.ancestors(tree.leaf_depth, order, COUNTY)
        for depth, own in enumerate(starts):
            counties = of_blocks[own[:-1]] if depth > COUNTY else np.full(len(own) - 1, TOP)
            ranks = np.argsort(np.argsort(counties, kind="stable"))
            levels.append(_Level(own, counties, ranks - offsets(np.bincount(counties + 1))[counties + 1]))
        return order, levels

    def _input(self, of_dhc: bool) -> Input:
        def maker() -> Callable[[Path], None]:
            rerun = Rerun(self._release, shown_in(self._release)[0])
            if not of_dhc:
                return partial(write_redistricting, rerun)
            names, what = (
                narrowing_tables(self._counts),
                f"Reading the DHC's tables for {STATES[self.state.code]}",
            )
            for done, name in enumerate(names, 1):
                self._dhc.values(np.zeros(1, np.int64), lines_of(name)[:1])
                self._fetching.report(what, done, len(names))
            report = partial(self._fetching.report, f"Fitting {STATES[self.state.code]}'s tables together")
            return partial(write_detailed, rerun, self.input(False), self._dhc, report=report)

        return self._fetching.entry(self.state.code, f"{self._name}-{'dhc-' * of_dhc}input", Input, maker)

    @staticmethod
    def _tier(stage: int, depth: int) -> int:
        """A county is run to its blocks, or in the DHC, where those take most of the time, to its tracts."""
        return COUNTY if depth <= COUNTY else _TRACT_SUBSETS if stage and depth <= _TRACT_SUBSETS else _BLOCKS

    def _entry(self, stages: int, part: int, depth: int) -> str:
        county = "top" if part == TOP else self.state.people.tree.ids[COUNTY][part].as_py()[-3:]
        return f"{self._name}-seed{self._seed}-{self._count}-stages{stages}-depth{depth}-{county}"

    def _found(self, stage: int, part: int, depth: int) -> Path | None:
        """An entry that has this stage at this depth. One that went further has the same numbers."""
        tiers = dict.fromkeys([self._tier(stage, depth), *[_BLOCKS] * (part != TOP)])
        names = (
            self._entry(stages, part, tier)
            for stages in (range(stage + 1, STAGES + 1) if stage else [1])
            for tier in tiers
        )
        return next(filter(None, map(self._fetching.cache.find, names)), None)

    def _rerun(self, stage: int, parts: list[int], depth: int) -> None:
        fetching, name = self._fetching, STATES[self.state.code]
        # The ages that P12 needs take little time to split off, and at the top so do all ages.
        stages = (
            stage + 1
            if self._counts != "people" or not stage
            else STAGES
            if parts == [TOP]
            else max(stage + 1, 3)
        )
        if parts != [TOP] and not self._found(stage, TOP, COUNTY):
            self._rerun(stage, [TOP], COUNTY)
        self.input.cache_clear()  # They may have been dropped meanwhile.
        inputs = [self.input(of_dhc).folder for of_dhc in (False, True)[:stages]]
        with fetching.cache.lock(POSTAL_CODES[self.state.code]) as drafts:
            if parts := [part for part in parts if not self._found(stage, part, depth)]:
                top = None if parts == [TOP] else self._found(stage, TOP, COUNTY)
                planner = partial(
                    CountyRuns, Wanted(self._seed, self._count, stages, depth, parts, inputs, top)
                )
                what = (
                    f"Rerunning {name}"
                    + f", {len(parts)} count{'y' if len(parts) == 1 else 'ies'}" * bool(top)
                )
                if (seconds := planner(self._release).cost.cpu_seconds) > _WORTH_A_NOTICE:
                    minutes = math.ceil(seconds / fetching.workers / 60)
                    fetching.report(
                        f"{what} will take about {minutes:,} minutes, once. Fewer replicates take less.", 0, 0
                    )
                run_locally(
                    planner,
                    self._release,
                    drafts,
                    workers=fetching.workers,
                    progress=partial(fetching.report, what),
                )
                for part in parts:
                    fetching.cache.keep(drafts / str(part), self._entry(stages, part, depth))
        fetching.cache.trim(spared=self._is_in_hand)

    def _is_in_hand(self, entry: str) -> bool:
        """The state's entries, but for its reruns with another seed or number of replicates."""
        is_other = "-seed" in entry and f"-seed{self._seed}-{self._count}-" not in entry
        return entry.startswith(self.state.key) and not is_other

    def _fetch(self, stage: int, part: int, depth: int, nodes: Ints) -> Histograms:
        """What was damaged or cleared meanwhile is made again."""
        checkpoint()
        if entry := self._found(stage, part, depth):
            try:
                return self._paged(entry).fetch(page_depth(stage, depth), nodes)
            except (DamagedError, FileNotFoundError):
                self._open.pop(entry.name, None)
                with self._fetching.cache.lock(POSTAL_CODES[self.state.code]):
                    self._fetching.cache.drop(entry.name)
        self._rerun(stage, [part], self._tier(stage, depth))
        if (entry := self._found(stage, part, depth)) is None:
            raise FileNotFoundError(self._entry(stage + 1, part, depth))
        return self._paged(entry).fetch(page_depth(stage, depth), nodes)

    def _paged(self, entry: Path) -> Paged:
        if entry.name not in self._open:
            self._open[entry.name] = Paged(ArrayFile(entry / REPLICATES_FILE))
        return self._open[entry.name]

"""A state's replicates, made for a county when it is first asked about.

Each run is of the whole state's mechanism, and solves only what lies above and beneath the wanted counties.
A geography's replicates depend on the seed alone, so it makes no difference which counties were run together.
"""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from dpvar.arrays import Ints, offsets
from dpvar.by_name.state import Fetching, State
from dpvar.census.geography import STATES
from dpvar.census.states import POSTAL_CODES
from dpvar.errors import DamagedError
from dpvar.jobs.computation import Chunk, Cost, Finished, Pulse
from dpvar.jobs.cost import release_bytes
from dpvar.jobs.runner import run_locally
from dpvar.mechanisms.census.cost import Workload
from dpvar.mechanisms.census.frame import COUNTY, STATE
from dpvar.mechanisms.census.mechanism import CensusRun
from dpvar.mechanisms.census.presets import production_of
from dpvar.mechanisms.interface import Diagnostics, Needed
from dpvar.mechanisms.keys import job_key
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.replicates.array_file import ArrayFile, write_arrays
from dpvar.replicates.chunks import ChunkFiles, write_histograms
from dpvar.replicates.kept import REPLICATES_FILE, Kept, Paged, write_pages

_TOP = -1
"""In place of a county: the state and all its counties' own histograms, which every run gives."""
_CHUNKS = 20
_SECONDS_WORTH_A_PROCESS = 4


class _CountiesJob:
    """Implements `Computation`. It leaves a folder for each county, with the Bureau's cells in full."""

    warnings = ()

    def __init__(self, seed: int, total: int, counties: Sequence[int], release: Release) -> None:
        self.total, self._release, self._parts = total, release, [_TOP, *counties]
        self._key, self._run = job_key(seed, "bootstrap", release), CensusRun(release, "auto", detailed=True)
        depths = range(COUNTY + 1, len(release.tree.levels)) if counties else ()
        self._needed: Needed = {d: np.arange(release.tree.size(d)) for d in (STATE, COUNTY)} | {
            depth: release.tree.descendants(COUNTY, np.array(counties), depth) for depth in depths
        }

    @cached_property
    def cost(self) -> Cost:
        work = Workload(self._release, self._run.production, self._run.completion)
        memory = release_bytes(self._release) + work.memory_bytes(replicates=True, closed_form=False)
        return Cost(self.total * self._run.seconds(self._needed), memory, 0, 0)

    def chunks(self, replicates: range) -> list[range]:
        length = -(-len(replicates) // (_CHUNKS if self.cost.cpu_seconds > _SECONDS_WORTH_A_PROCESS else 1))
        return [replicates[start : start + length] for start in range(0, len(replicates), length)]

    def run_chunk(self, replicates: range, path: Path, pulse: Pulse) -> Diagnostics:
        tally = Diagnostics()
        with write_arrays(
            path, {"replicates": [replicates.start, replicates.stop], "fingerprint": ""}
        ) as writer:
            for block in self._run.run(self._key, replicates, self._needed, tally):
                write_histograms(writer, block)
                pulse(block.replicates.start - replicates.start)
        pulse(len(replicates))
        return tally

    def reduce(self, chunks: Sequence[Chunk], folder: Path, pulse: Pulse) -> Finished:
        tree, pages = self._release.tree, ChunkFiles([chunk.path for chunk in chunks], "").pages()
        for part in self._parts:
            (folder / str(part)).mkdir()
            with write_arrays(folder / str(part) / REPLICATES_FILE, {}) as writer:
                for depth in (d for d in self._needed if (d <= COUNTY) == (part == _TOP)):
                    ends = (
                        (0, tree.size(depth))
                        if part == _TOP
                        else tree.descendant_starts(COUNTY, depth)[part:]
                    )
                    write_pages(writer, pages, depth, range(*ends[:2]), self.total, lambda: pulse(0))
        return Finished()


class StateReplicates:
    """Those of one run: of people, or of homes."""

    def __init__(self, state: State, release: Release, seed: int, count: int, fetching: Fetching) -> None:
        self.state, self.release, self._seed, self._count, self._fetching = (
            state,
            release,
            seed,
            count,
            fetching,
        )
        self._open: dict[int, Paged] = {}

    @cached_property
    def _key(self) -> str:
        return f"{self.state.key}-{self.release.content_hash[:12]}-seed{self._seed}-{self._count}"

    def _entry(self, part: int) -> str:
        return f"{self._key}-{'top' if part == _TOP else self.release.tree.ids[COUNTY][part].as_py()[-3:]}"

    def parts_of(self, depth: int, nodes: Ints) -> Ints:
        return self.release.tree.ancestors(depth, nodes, COUNTY) if depth > COUNTY else 0 * nodes + _TOP

    def prepare(self, parts: Sequence[int]) -> None:
        fetching, cache = self._fetching, self._fetching.cache
        if all(cache.find(self._entry(part)) for part in parts):
            return
        with cache.lock(POSTAL_CODES[self.state.code]) as drafts:
            if missing := [part for part in sorted(parts) if not cache.find(self._entry(part))]:
                counties = [part for part in missing if part != _TOP]
                what = f"Rerunning {STATES[self.state.code]}"
                what += f", {len(counties)} count{'y' if len(counties) == 1 else 'ies'}" * bool(counties)
                planner = partial(_CountiesJob, self._seed, self._count, counties)
                progress = partial(fetching.report, what)
                run_locally(planner, self.release, drafts, workers=fetching.workers, progress=progress)
                for part in (part for part in (_TOP, *counties) if not cache.find(self._entry(part))):
                    cache.keep(drafts / str(part), self._entry(part))
        cache.trim(spared=self.state.key)

    def fetch(self, depth: int, nodes: Ints) -> Histograms:
        """Rows in the order (node, replicate). What was damaged or cleared meanwhile is made again."""
        parts = self.parts_of(depth, nodes)
        runs, found = np.split(np.arange(len(nodes)), np.flatnonzero(np.diff(parts)) + 1), []
        for run in runs:
            part = int(parts[run[0]])
            try:
                found.append(self._paged(part).fetch(depth, nodes[run]))
            except (DamagedError, FileNotFoundError):
                self._open.pop(part, None)
                with self._fetching.cache.lock(POSTAL_CODES[self.state.code]):
                    self._fetching.cache.drop(self._entry(part))
                found.append(self._paged(part).fetch(depth, nodes[run]))
        return Histograms.stack(found)

    def _paged(self, part: int) -> Paged:
        if part not in self._open:
            self.prepare([part])
            if (entry := self._fetching.cache.find(self._entry(part))) is None:
                raise FileNotFoundError(self._entry(part))
            self._open[part] = Paged(ArrayFile(entry / REPLICATES_FILE))
        return self._open[part]


class CensusHistograms(Kept):
    """The replicates of some states, in the cells of a release that holds those states in their order."""

    def __init__(self, release: Release, runs: Sequence[StateReplicates], replicates: int) -> None:
        assert release.census
        self.replicates, self._release, self._runs = replicates, release, runs
        self._cell_map = production_of(release.census.preset).cell_map(release.schema, {})

    def entries(self, depth: int, nodes: Ints) -> Ints:
        return self._release.counts[depth].lengths[nodes] * self.replicates

    def prepare(self, needed: Needed) -> None:
        wanted: dict[StateReplicates, set[int]] = {}
        for depth, nodes in needed.items():
            for run, own in self._by_state(depth, nodes):
                wanted.setdefault(run, set()).update(np.unique(run.parts_of(depth, own)).tolist())
        for run, parts in wanted.items():
            run.prepare(list(parts))

    def fetch(self, depth: int, nodes: Ints) -> Histograms:
        cells, count = self._release.schema.size, self.replicates
        if depth < STATE:
            states = self.fetch(STATE, np.arange(len(self._runs))).matrix(cells)
            root = sum(states[start : start + count] for start in range(0, states.shape[0], count))
            return Histograms.from_matrix(root).take(np.tile(np.arange(count), len(nodes)))
        found = Histograms.stack([run.fetch(depth, own) for run, own in self._by_state(depth, nodes)])
        matrix = Histograms(found.starts, self._cell_map[found.cells], found.values).matrix(cells)
        matrix.sum_duplicates()
        return Histograms.from_matrix(matrix)

    def _by_state(self, depth: int, nodes: Ints) -> list[tuple[StateReplicates, Ints]]:
        """Runs of nodes of one state, each numbered as that state's own release numbers them."""
        if depth < STATE:
            return [(run, nodes[:1]) for run in self._runs]
        firsts = offsets(np.array([run.release.tree.size(depth) for run in self._runs]))
        states = np.searchsorted(firsts, nodes, side="right") - 1
        spans = np.split(np.arange(len(nodes)), np.flatnonzero(np.diff(states)) + 1)
        return [(self._runs[states[span[0]]], nodes[span] - firsts[states[span[0]]]) for span in spans]

"""The job that reruns a state down to its counties, or some counties from there on down.

It keeps every node of the Bureau's spine, in the Bureau's cells. A node's first row is its input, and its
replicates follow. They depend on the seed alone, so it makes no difference which counties were run together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from dpvar.by_name.inputs import DETAILED, Input
from dpvar.jobs.computation import Chunk, Cost, Finished, Pulse
from dpvar.jobs.cost import release_bytes
from dpvar.mechanisms.census.completion import Completed
from dpvar.mechanisms.census.cost import Workload
from dpvar.mechanisms.census.frame import COUNTY, STATE
from dpvar.mechanisms.census.presets import run_settings, shown_in
from dpvar.mechanisms.census.rerun import Rerun
from dpvar.mechanisms.census.shares import Entries
from dpvar.mechanisms.census.solving import Solving, handover
from dpvar.mechanisms.census.stage import SpineRun, template
from dpvar.mechanisms.interface import Diagnostics
from dpvar.mechanisms.keys import job_key
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.replicates.array_file import ArrayFile, write_arrays
from dpvar.replicates.chunks import ChunkFiles
from dpvar.replicates.kept import REPLICATES_FILE, Paged, write_pages
from dpvar.replicates.pages import Page, StoredPage

TOP = -1
"""In place of a county: the state and all its counties' own histograms."""
_DEPTHS = 8
_CHUNKS = 20
_SECONDS_WORTH_A_PROCESS = 4


def page_depth(stage: int, depth: int) -> int:
    """A file's pages are told apart by depth alone, so the stages' follow one another."""
    return stage * _DEPTHS + depth


@dataclass(frozen=True)
class Wanted:
    seed: int
    replicates: int
    stages: int
    deepest: int
    """How far down the DHC's spine to go. The redistricting run goes down to a county's blocks."""
    parts: Sequence[int]
    """Some counties, or `TOP` alone."""
    inputs: Sequence[Path]
    """The folder of the redistricting file's, and of the DHC's if that is run."""
    top: Path | None


class CountyRuns:
    """Implements `Computation`. It leaves a folder for each part."""

    warnings = ()

    def __init__(self, wanted: Wanted, release: Release) -> None:
        self.total, self._wanted, self._release = wanted.replicates, wanted, release
        self._first = Rerun(release, shown_in(release)[0])
        self._production = (
            DETAILED[self._first.production.counts]() if wanted.stages > 1 else self._first.production
        )
        self._stages, self._runs = self._production.stages[: wanted.stages], cache(self._runs_of)

    @cached_property
    def cost(self) -> Cost:
        wanted, tree = self._wanted, self._release.tree
        work = Workload(self._release, self._production, self._stages, self._first.completion)
        if wanted.top is None:
            needed, above = {COUNTY: np.arange(tree.size(COUNTY))}, 0.0
        else:
            depth = tree.leaf_depth if wanted.stages == 1 or wanted.deepest == _DEPTHS - 1 else COUNTY + 1
            needed = {depth: tree.descendants(COUNTY, np.array(wanted.parts), depth)}
            above = work.replicate_seconds({COUNTY: np.arange(tree.size(COUNTY))}, "auto")
        memory = release_bytes(self._release) + work.memory_bytes(replicates=True, closed_form=False)
        return Cost(self.total * (work.replicate_seconds(needed, "auto") - above), memory, 0, 0)

    def chunks(self, replicates: range) -> list[range]:
        length = -(-len(replicates) // (_CHUNKS if self.cost.cpu_seconds > _SECONDS_WORTH_A_PROCESS else 1))
        return [replicates[start : start + length] for start in range(0, len(replicates), length)]

    def run_chunk(self, replicates: range, path: Path, pulse: Pulse) -> Diagnostics:
        tally, parts = Diagnostics(), self._wanted.parts
        with write_arrays(
            path, {"replicates": [replicates.start, replicates.stop], "fingerprint": ""}
        ) as writer:
            for replicate in replicates:
                for number, part in enumerate(parts):
                    for (stage, depth), (counts, output) in self._solved(
                        part, Solving(replicate, "auto", tally)
                    ).items():
                        place = page_depth(number * len(self._stages) + stage, depth)
                        for row, own in [(0, counts)] * (not replicate) + [(replicate + 1, output)]:
                            Page.pack(own, 1).write(writer, place, 0, row)
                    pulse(replicate - replicates.start)
        pulse(len(replicates))
        return tally

    def reduce(self, chunks: Sequence[Chunk], folder: Path, pulse: Pulse) -> Finished:
        pages: dict[int, dict[int, list[StoredPage]]] = {}
        for page in ChunkFiles([chunk.path for chunk in chunks], "").pages():
            number, depth = divmod(page.depth, page_depth(len(self._stages), 0))
            pages.setdefault(number, {}).setdefault(depth, []).append(replace(page, depth=depth))
        for number, part in enumerate(self._wanted.parts):
            (folder / str(part)).mkdir()
            with write_arrays(folder / str(part) / REPLICATES_FILE, {}) as writer:
                for depth, own in pages[number].items():
                    write_pages(writer, own, depth, own[0].nodes, 1 + self.total, lambda: pulse(0))
        return Finished()

    def _solved(self, part: int, solving: Solving) -> dict[tuple[int, int], tuple[Histograms, Histograms]]:
        """By stage and depth: the input and the output, where they are to be kept."""
        runs, held = self._runs(part), None
        found: dict[tuple[int, int], tuple[Histograms, Histograms]] = {}
        for stage, run in enumerate(runs):
            key, given = job_key(self._wanted.seed, f"census/{stage}/{part}", self._release), None
            if part != TOP:
                rows = self._top.fetch(page_depth(stage, COUNTY), np.flatnonzero(self._counties == part))
                given = solving.given(
                    COUNTY, rows.take(np.arange(1 + solving.replicate, len(rows), 1 + self.total))
                )
            depths = run.depths[0 if part == TOP else COUNTY :]
            wanted = {depth: np.arange(len(run.counts[depth])) for depth in depths}
            output = solving.output(
                run, run.nodes(key, solving.replicate, held), run.child_starts, key, given, wanted
            )
            if stage or len(runs) == 1 or part == TOP:
                found |= {(stage, depth): (run.counts[depth], output[depth].sorted()) for depth in depths}
            for following in runs[stage + 1 : stage + 2]:
                owners = following.node_of_pieces[run.spine.order[run.spine.starts[-1][:-1]]]
                passed = Histograms.from_matrix(
                    output[depths[-1]].times(handover(run.stage, following.stage))
                )
                held = following.by_depth(Entries.of(passed).among(owners))
        return found

    def _runs_of(self, part: int) -> list[SpineRun]:
        release, first, last = self._release, self._inputs[0], self._inputs[-1]
        starts = release.tree.descendant_starts(COUNTY, release.tree.leaf_depth)
        blocks = np.arange(*(starts[[0, -1]] if part == TOP else starts[part : part + 2]))
        pieces, housed = first.table.pieces.take(blocks), first.table.housed[blocks]
        present, kept = self._first.inhabitable(
            Completed(pieces, Entries.of(first.counts.take(blocks)), housed)
        )
        table, [puerto_rico] = (
            Completed(pieces, Entries.of(last.counts.take(blocks)), housed),
            self._first.settings,
        )
        specs = run_settings(release, self._production, self._stages, puerto_rico, True)
        runs = [
            SpineRun(stage, template(stage, spec, STATE), table, np.flatnonzero(kept), present)
            for stage, spec in zip(self._stages, specs, strict=False)
        ]
        deepest = self._wanted.deepest
        return [
            run if part != TOP and not number else run.down_to(deepest) for number, run in enumerate(runs)
        ]

    @cached_property
    def _inputs(self) -> list[Input]:
        return list(map(Input, self._wanted.inputs))

    @cached_property
    def _top(self) -> Paged:
        assert self._wanted.top
        return Paged(ArrayFile(self._wanted.top / REPLICATES_FILE))

    @cached_property
    def _counties(self) -> np.ndarray:
        """That of each of the spine's counties, some of which are a county's tribal part."""
        order, starts = self._inputs[0].spine("pl94")
        return self._release.tree.ancestors(self._release.tree.leaf_depth, order[starts[COUNTY][:-1]], COUNTY)

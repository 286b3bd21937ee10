"""A study as a computation.

Its replicates are those of its trials, end to end: at each budget the Monte Carlo runs, and then each
release's bootstrap. A chunk that holds a whole trial scores it and keeps only the score. Any other keeps its
part of the trial's job, for the reduction to score. Both ways give the same numbers.
"""

import hashlib
import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from dpvar.errors import InputError
from dpvar.jobs.computation import Chunk, Cost, Finished, NeedsMore, Pulse
from dpvar.mechanisms import build_mechanism
from dpvar.mechanisms.interface import Diagnostics
from dpvar.release.model import Release
from dpvar.replicates.array_file import ArrayFile, ArrayWriter, write_arrays
from dpvar.studies.coverage import TERMS
from dpvar.studies.fresh_answers import ROWS_REMEASURED
from dpvar.studies.groups import CLASSES
from dpvar.studies.report import NOT_PRIVATE, PAGE_FILE, REPORT_FILE, TRUTH_LABELS
from dpvar.studies.summary import summarize_budget, write_up
from dpvar.studies.trials import MonteCarlo, Score, Setting, SimulatedRelease
from dpvar.summary import input_hash
from dpvar.version import __version__

_CHUNK_SECONDS = 4.0
_SMALLEST_CHUNK_SECONDS = 0.5
_CHUNKS_TO_SHARE = 16
_SECONDS_PER_QUERY = 2e-3
_SECONDS_PER_ROW = 1e-6
_SECONDS_PER_ANSWER = 2e-8
_SECONDS_PER_FRESH_ANSWER = 1e-5
_SECONDS_FOR_THE_PAGE = 3.0
_FIRST_RELEASE_REDUCTIONS = 4
_BYTES_PER_SCORED_ROW = 97
_BYTES_PER_TALLY = 16
_WORKING_BYTES_PER_ROW = 300
_REPORT_BYTES = 4 * 2**20
_REPORT_BYTES_PER_QUERY = 50_000


@dataclass(frozen=True)
class _Slot:
    """Where a trial lies among the study's replicates, and what it costs."""

    budget: int
    run: int | None
    """Which release it is; None for the Monte Carlo runs."""
    span: range
    seconds: float
    scoring_seconds: float
    disk_bytes: int
    can_split: bool
    """A function's runs cannot be drawn again."""

    @property
    def fits_a_chunk(self) -> bool:
        return not self.can_split or self.seconds + self.scoring_seconds <= _CHUNK_SECONDS


class StudyJob:
    """Implements `Computation`."""

    def __init__(self, truth: Release, settings: Sequence[Setting], page: bool) -> None:
        self._truth, self._settings, self._page = truth, settings, page
        self._spec, self._rows = settings[0].spec, settings[0].rows
        # A release has the truth's shape, so a bootstrap of the truth has its cost and its warnings.
        self._like = settings[0].plan(truth, replicates=self._spec.replicates)
        self._slots = list(self._lay_out())
        self._starts = [slot.span.start for slot in self._slots]
        self._trial = lru_cache(1)(self._build_trial)

    @property
    def total(self) -> int:
        return self._slots[-1].span.stop

    @property
    def warnings(self) -> tuple[str, ...]:
        label = [TRUTH_LABELS["release"]] if self._spec.truth == "release" else []
        return (NOT_PRIVATE, *label, *self._like.warnings)

    @property
    def cost(self) -> Cost:
        rows, spec = len(self._rows), self._spec
        categories = sum(min(query.rows, 8 * query.width) for query in self._rows.queries)
        sums = categories + TERMS * len(CLASSES) * len(self._rows.queries) // 2
        tallies = spec.releases * (len(spec.measured) + len(spec.compared)) * sums
        scores = len(self._settings) * (rows * _BYTES_PER_SCORED_ROW + tallies * _BYTES_PER_TALLY)
        report = _REPORT_BYTES + len(self._settings) * len(self._rows.queries) * _REPORT_BYTES_PER_QUERY
        kept = sum(slot.disk_bytes for slot in self._slots if not slot.fits_a_chunk)
        return Cost(
            cpu_seconds=self._seconds + self._page * _SECONDS_FOR_THE_PAGE,
            memory_bytes=self._like.cost.memory_bytes + rows * _WORKING_BYTES_PER_ROW,
            disk_bytes=scores + kept + max(slot.disk_bytes for slot in self._slots) + report,
            rows=rows,
        )

    def chunks(self, replicates: range) -> list[range]:
        """Small trials stay whole, several to a chunk. Large ones are split evenly."""
        target = min(max(self._seconds / _CHUNKS_TO_SHARE, _SMALLEST_CHUNK_SECONDS), _CHUNK_SECONDS)
        starts, filled = [], math.inf
        for index, part in self._parts(replicates):
            slot = self._slots[index]
            seconds = slot.seconds + slot.scoring_seconds
            if not slot.fits_a_chunk:
                pieces = min(max(math.ceil(slot.seconds / _CHUNK_SECONDS), 1), len(part))
                starts += [part[len(part) * i // pieces] for i in range(pieces)]
                filled = math.inf
            elif filled + seconds > target:
                starts.append(part.start)
                filled = seconds
            else:
                filled += seconds
        return [range(start, stop) for start, stop in pairwise([*starts, replicates.stop])]

    def run_chunk(self, replicates: range, path: Path, pulse: Pulse) -> Diagnostics:
        tallies: list[Diagnostics] = []
        with write_arrays(path, {"fingerprint": self._fingerprint}) as writer:
            for index, part in self._parts(replicates):
                with TemporaryDirectory(dir=path.parent) as scratch:
                    tallies += self._run_part(index, part, replicates.start, writer, Path(scratch), pulse)
        return Diagnostics.total(tallies)

    def reduce(self, chunks: Sequence[Chunk], folder: Path, pulse: Pulse) -> Finished | NeedsMore:
        if sum(len(chunk.replicates) for chunk in chunks) < self.total:
            return NeedsMore(self.total)
        stored: dict[int, list[tuple[ArrayFile, int]]] = {}
        for file in (ArrayFile(chunk.path) for chunk in chunks):
            if file.about["fingerprint"] != self._fingerprint:
                message = "some come from another study, or another version of dpvar. Submit a new study."
                raise InputError.at("replicates", message)
            for position, head in enumerate(file.heads):
                stored.setdefault(head["trial"], []).append((file, position))
        folder.mkdir(parents=True, exist_ok=True)
        by_budget = []
        for budget, setting in enumerate(self._settings):
            trials = (index for index, slot in enumerate(self._slots) if slot.budget == budget)
            by_budget.append(
                summarize_budget(setting, (self._score(i, stored[i], folder, pulse) for i in trials))
            )
        report = write_up(self._truth, self._settings[0], by_budget, self._like.warnings)
        (folder / REPORT_FILE).write_text(report.model_dump_json(), encoding="utf-8")
        if self._page:
            from dpvar.studies.page import render_page  # Only a process that draws waits for matplotlib.

            pulse(0)
            (folder / PAGE_FILE).write_text(render_page(report), encoding="utf-8")
        return Finished({"rows": len(self._rows), "replicates": self.total, "footnote": NOT_PRIVATE})

    def _run_part(
        self, index: int, part: range, origin: int, writer: ArrayWriter, scratch: Path, pulse: Pulse
    ) -> list[Diagnostics]:
        """Runs the study's replicates `part`, all of one trial, in a chunk that starts at `origin`."""
        span, trial = self._slots[index].span, self._trial(index)
        own = range(part.start - span.start, part.stop - span.start)
        ends = [own.start, *(at for at in trial.breaks() if at in own[1:]), own.stop]
        chunks = [
            [Chunk(range(start, stop), scratch / f"{job}-{start}") for start, stop in pairwise(ends)]
            for job in range(len(trial.jobs))
        ]
        tallies = []
        for together in zip(*chunks, strict=True):
            done = span[together[0].replicates.start] - origin
            for job, chunk in zip(trial.jobs, together, strict=True):
                progress = _progress(pulse, done, counting=job is trial.jobs[-1])
                tallies.append(job.run_chunk(chunk.replicates, chunk.path, progress))
        if part == span:
            for name, array in trial.score(chunks, scratch, _progress(pulse, part.stop - origin)).items():
                writer.add(array.view(np.uint8) if array.dtype == bool else array, trial=index, score=name)
            return tallies
        for number, own_chunks in enumerate(chunks):
            for chunk in own_chunks:
                held = [chunk.replicates.start, chunk.replicates.stop]
                writer.add(np.fromfile(chunk.path, np.uint8), trial=index, job=number, replicates=held)
        return tallies

    def _score(
        self, index: int, stored: Sequence[tuple[ArrayFile, int]], folder: Path, pulse: Pulse
    ) -> Score:
        score: Score = {}
        chunks: dict[int, list[Chunk]] = {}
        with TemporaryDirectory(dir=folder) as scratch:
            for number, (file, position) in enumerate(stored):
                head, [array] = file.heads[position], file.read(range(position, position + 1))
                if "score" in head:
                    score[head["score"]] = array.view(bool) if array.dtype == np.uint8 else array
                else:
                    array.tofile(path := Path(scratch) / str(number))
                    chunks.setdefault(head["job"], []).append(Chunk(range(*head["replicates"]), path))
                pulse(0)
            return score or self._trial(index).score(list(chunks.values()), Path(scratch), pulse)

    def _build_trial(self, index: int) -> MonteCarlo | SimulatedRelease:
        slot = self._slots[index]
        setting = self._settings[slot.budget]
        return MonteCarlo(setting) if slot.run is None else SimulatedRelease(setting, slot.run)

    def _parts(self, replicates: range) -> Iterator[tuple[int, range]]:
        """The trials that these replicates belong to, each with its share of them."""
        for index in range(bisect_right(self._starts, replicates.start) - 1, len(self._slots)):
            span = self._slots[index].span
            if not (part := range(max(span.start, replicates.start), min(span.stop, replicates.stop))):
                return
            yield index, part

    def _lay_out(self) -> Iterator[_Slot]:
        spec, tree, queries = self._spec, self._truth.tree, self._rows.queries
        true, like = self._settings[0].on_truth(self._settings[0].truth).cost, self._like.cost
        again = self._settings[0].pools_reach_further * spec.replicates / spec.runs
        simulating = build_mechanism(self._truth).seconds(
            {tree.leaf_depth: np.arange(tree.size(tree.leaf_depth))}
        )
        fresh = sum(min(query.rows, ROWS_REMEASURED) for query in queries) * _SECONDS_PER_FRESH_ANSWER
        per_row = _SECONDS_PER_ROW + spec.replicates * _SECONDS_PER_ANSWER
        reducing = len(queries) * _SECONDS_PER_QUERY + len(self._rows) * per_row
        reductions = len(spec.measured) + len(spec.compared)
        start, seconds = 0, simulating + like.cpu_seconds + again * true.cpu_seconds
        withholds = self._truth.mechanism.withheld_below is not None
        publishing = withholds * spec.runs * (simulating + len(queries) * _SECONDS_PER_QUERY)
        can_split = self._settings[0].function is None
        for budget in range(len(self._settings)):
            span = range(start, start := start + spec.runs)
            yield _Slot(
                budget, None, span, true.cpu_seconds, reducing + publishing, true.disk_bytes, can_split
            )
            for run in range(spec.releases):
                scoring = fresh + reducing * (reductions + (run == 0) * _FIRST_RELEASE_REDUCTIONS)
                span = range(start, start := start + spec.replicates)
                yield _Slot(
                    budget,
                    run,
                    span,
                    seconds,
                    scoring,
                    like.disk_bytes + int(again * true.disk_bytes),
                    can_split,
                )

    @cached_property
    def _seconds(self) -> float:
        return sum(slot.seconds + slot.scoring_seconds for slot in self._slots)

    @cached_property
    def _fingerprint(self) -> str:
        spec = self._spec.model_dump_json(exclude={"release", "release_id"})
        return hashlib.sha256(f"{__version__}/{input_hash(self._truth)}/{spec}".encode()).hexdigest()


def _progress(pulse: Pulse, done: int, counting: bool = False) -> Pulse:
    """A pulse for an inner step, whose replicates add to `done` only if it is `counting`."""
    return lambda more: pulse(done + more * counting)

"""A bootstrap as a computation: rerun the mechanism into chunks, and reduce them to rows."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.doubts import Doubt, warnings_of
from dpvar.errors import LimitError
from dpvar.estimates.bootstrap import ReplicateSource
from dpvar.estimates.comparisons import Side
from dpvar.estimates.pools import Pools
from dpvar.estimates.precision import FIRST_REPLICATES, PrecisionTally
from dpvar.estimates.result import Result, answer
from dpvar.jobs.computation import ESTIMATES_FILE, Chunk, Cost, Finished, NeedsMore, Pulse
from dpvar.jobs.cost import job_needs
from dpvar.jobs.results import with_doubts, write_result
from dpvar.mechanisms.census.mechanism import CensusRun
from dpvar.mechanisms.interface import Block, Diagnostics, Mechanism, Needed
from dpvar.mechanisms.keys import job_key
from dpvar.queries.compiled import CompiledQuery
from dpvar.queries.tabulation import Sums, Tabulation, needed_nodes, sorted_by_cell
from dpvar.release.model import Release
from dpvar.replicates.array_file import write_arrays
from dpvar.replicates.chunks import ChunkFiles, write_answers, write_histograms
from dpvar.replicates.kept import REPLICATES_FILE, KeptHistograms, write_kept
from dpvar.replicates.pools import POOLS_FILE, write_pools
from dpvar.replicates.source import KeptSource
from dpvar.spec.job import DEFAULT_MAX_REPLICATES, DEFAULT_REPLICATES, JobSpec
from dpvar.version import __version__

_CHUNK_SECONDS = 2.0
_SMALLEST_CHUNK_SECONDS = 0.25
_CHUNKS_TO_SHARE = 16
_ANSWERS_IN_A_BATCH = 2**22
_SECONDS_PER_ANSWER = 6e-8
_SECONDS_PER_POOLED = 5e-8
_SECONDS_PER_KEPT_ENTRY = 1e-7
_BYTES_PER_ROW = 50


class BootstrapJob:
    """Implements `Computation`."""

    def __init__(
        self,
        spec: JobSpec,
        seed: int,
        release: Release,
        mechanism: Mechanism,
        queries: Sequence[CompiledQuery],
        max_rows: int,
    ) -> None:
        self._spec, self._release, self._mechanism, self._queries = spec, release, mechanism, queries
        self._cap = spec.max_replicates or DEFAULT_MAX_REPLICATES
        self._key = job_key(seed, "bootstrap", release)
        pools = Pools(release, mechanism)
        self._pooled: dict[bytes, Tabulation] = {}
        for query in queries:
            if (pool := pools.tabulation(query, spec)) is None:
                continue
            if pool is not query.tabulation and pool.size > max_rows:
                message = (
                    f"its intervals draw on {pool.size:,} neighbouring rows, and max_result_rows is "
                    f'{max_rows:,}. Ask for the interval "census", which needs none.'
                )
                raise LimitError.at(query.place, message)
            # Queries for the same cells in neighbouring places have the same pools, which are stored once.
            self._pooled[pool.digest] = pool
        distinct = {query.tabulation.digest: query.tabulation for query in queries} | self._pooled
        self._tabulations = list(distinct.values())
        """What is answered in each replicate."""
        self._answers = sum(t.size * max(len(t.places.terms), 1) for t in self._tabulations)

    @property
    def total(self) -> int:
        if self._spec.precision is not None:
            return min(FIRST_REPLICATES, self._cap)
        return self._spec.replicates or DEFAULT_REPLICATES

    @property
    def warnings(self) -> tuple[str, ...]:
        # Under `precision`, the number of replicates is not known until the end.
        source = self._source([], self._cap if self._spec.precision else self.total)
        return tuple(warnings_of(answer(source, self._queries, self._spec).foreseen()))

    @cached_property
    def cost(self) -> Cost:
        """Under `precision`, the cost of running up to the cap."""
        replicates = self.total if self._spec.precision is None else self._cap
        rows = sum(query.rows for query in self._queries)
        pooled = sum(pool.size for pool in self._pooled.values())
        width = 2 if self._mechanism.traits.integer else 8
        # While they are being regrouped, kept replicates are on disk twice.
        stored = 2 * (2 + width) * self._kept_entries or width * sum(t.size for t in self._tabulations)
        seconds, memory = job_needs(self._spec, self._queries, self._release, self._runner)
        return Cost(
            cpu_seconds=seconds + replicates * (self._seconds + pooled * _SECONDS_PER_POOLED),
            memory_bytes=memory + 32 * self._answers,
            disk_bytes=replicates * stored + rows * _BYTES_PER_ROW,
            rows=rows,
        )

    def chunks(self, replicates: range) -> list[range]:
        """Enough chunks for several workers to share evenly, unless each would be mostly overhead."""
        share = len(replicates) * self._seconds / _CHUNKS_TO_SHARE
        seconds = min(max(share, _SMALLEST_CHUNK_SECONDS), _CHUNK_SECONDS)
        return _split(replicates, max(int(seconds / self._seconds), 1))

    def run_chunk(self, replicates: range, path: Path, pulse: Pulse) -> Diagnostics:
        tally, keep = Diagnostics(), self._spec.keep_replicates
        about = {"replicates": [replicates.start, replicates.stop], "fingerprint": self._fingerprint}
        with write_arrays(path, about) as writer:
            for batch in _split(replicates, max(_ANSWERS_IN_A_BATCH // self._answers, 1)):
                sums = [] if keep else [Sums(tabulation, len(batch)) for tabulation in self._tabulations]
                for block in self._blocks(batch, tally):
                    if keep:
                        write_histograms(writer, block)
                    for some in sums:
                        some.add_block(block, batch.start)
                    pulse(block.replicates.start - replicates.start)
                for index, some in enumerate(sums):
                    write_answers(writer, index, batch.start, some.total(), self._released[index])
                pulse(batch.stop - replicates.start)
        return tally

    def reduce(self, chunks: Sequence[Chunk], folder: Path, pulse: Pulse) -> Finished | NeedsMore:
        count, target = chunks[-1].replicates.stop if chunks else 0, self._spec.precision
        if count < self.total:
            return NeedsMore(self.total)
        folder.mkdir(parents=True, exist_ok=True)
        source = (
            self._kept(chunks, folder, pulse) if self._spec.keep_replicates else self._source(chunks, count)
        )
        result, tally = answer(source, self._queries, self._spec), PrecisionTally(target or 0, count)

        def see(rows: Side) -> None:
            tally.add(rows.estimate)
            pulse(0)

        finished = write_result(folder, result, see)
        if target is None:
            return finished
        if not tally.met and count < self._cap:
            for name in (ESTIMATES_FILE, REPLICATES_FILE, POOLS_FILE):
                (folder / name).unlink(missing_ok=True)
            return NeedsMore(min(2 * count, self._cap))
        if not tally.met:
            result.log.add(_imprecise(tally))
        precision = {"target": target, "met": tally.met, "share_of_rows": tally.share}
        return with_doubts(finished.summary | {"precision": precision}, result.log.raised)

    def results(self, chunks: Sequence[Chunk]) -> Result:
        """The rows with their replicates. Not for a job that keeps its replicates."""
        return answer(self._source(chunks, chunks[-1].replicates.stop), self._queries, self._spec)

    def _source(self, chunks: Sequence[Chunk], replicates: int) -> ReplicateSource:
        files = ChunkFiles([chunk.path for chunk in chunks], self._fingerprint)
        numbers = {tabulation.digest: number for number, tabulation in enumerate(self._tabulations)}

        def read(tabulation: Tabulation, places: slice, answers: Ints, released: Floats) -> Floats:
            return files.answers(numbers[tabulation.digest], places, answers, released)

        pools = Pools(self._release, self._mechanism)
        return ReplicateSource(self._release, self._mechanism, replicates, read, pools)

    def _kept(self, chunks: Sequence[Chunk], folder: Path, pulse: Pulse) -> ReplicateSource:
        release, files = self._release, ChunkFiles([chunk.path for chunk in chunks], self._fingerprint)
        write_kept(folder / REPLICATES_FILE, release, files, self._fingerprint, lambda: pulse(0))
        kept = KeptHistograms(folder, release)
        write_pools(folder, release, self._mechanism, kept, self._spec.confidence, lambda: pulse(0))
        return KeptSource.open(folder, release, self._mechanism)

    def _blocks(self, replicates: range, tally: Diagnostics) -> Iterator[Block]:
        for block in self._runner.run(self._key, replicates, self._needed, tally):
            yield replace(block, histograms=sorted_by_cell(block.histograms, self._release.schema.size))

    @cached_property
    def _runner(self) -> Mechanism:
        """A census release may hold several runs' tables. Only those that are asked about are rerun."""
        if self._spec.keep_replicates or not isinstance(self._mechanism, CensusRun):
            return self._mechanism
        used = sum(abs(one.weights).sum(axis=0) for one in self._tabulations)
        return self._mechanism.for_cells(np.asarray(used > 0))

    @cached_property
    def _needed(self) -> Needed:
        tree = self._release.tree
        if self._spec.keep_replicates:
            return {depth: np.arange(tree.size(depth)) for depth in range(len(tree.levels))}
        return needed_nodes(self._tabulations)

    @cached_property
    def _released(self) -> list[Floats]:
        return [tabulation.released(self._release) for tabulation in self._tabulations]

    @cached_property
    def _kept_entries(self) -> int:
        """Roughly how many non-zero cells one kept replicate has."""
        release, sparse = self._release, self._mechanism.traits.sparse
        if not self._spec.keep_replicates:
            return 0
        return sum(
            len(counts.cells) if sparse else len(counts) * release.schema.size for counts in release.counts
        )

    @cached_property
    def _seconds(self) -> float:
        """Roughly what one replicate costs."""
        solving = self._runner.seconds(self._needed) if self._needed else 0
        return solving + self._answers * _SECONDS_PER_ANSWER + self._kept_entries * _SECONDS_PER_KEPT_ENTRY

    @cached_property
    def _fingerprint(self) -> str:
        """Of everything that a chunk's content depends on, so that only like chunks are reduced together."""
        spec = self._spec
        digest = hashlib.sha256(f"{__version__}/{self._key}/{spec.solver}/{spec.keep_replicates}".encode())
        digest.update(self._release.mechanism.model_dump_json().encode())
        for own in self._release.spec.sums:
            digest.update(own.model_dump_json().encode())
        for tabulation in self._tabulations:
            digest.update(tabulation.digest)
        return digest.hexdigest()


def _split(replicates: range, most: int) -> list[range]:
    """Ranges of nearly equal length, none longer than `most`."""
    parts = math.ceil(len(replicates) / most)
    return [
        replicates[len(replicates) * i // parts : len(replicates) * (i + 1) // parts] for i in range(parts)
    ]


def _imprecise(tally: PrecisionTally) -> Doubt:
    return Doubt(
        "imprecise",
        f"The job stopped at its cap of {tally.replicates:,} replicates, with {tally.share:.1%} of the "
        f"standard errors good to {tally.target:g}, short of nine in ten. Rows that never varied count "
        "against it. Extend the job with a higher `max_replicates`.",
    )

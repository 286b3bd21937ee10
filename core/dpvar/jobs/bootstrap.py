"""A bootstrap as a computation: rerun the mechanism into chunks, and reduce them to rows."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dpvar.arrays import Floats
from dpvar.caveats import Caveat, Concerns
from dpvar.errors import LimitError
from dpvar.estimates.bootstrap import Bootstrapped, bootstrap
from dpvar.estimates.pools import Pools
from dpvar.estimates.precision import FIRST_REPLICATES, PrecisionTally
from dpvar.estimates.row_tables import axis_names, row_batch, row_schema
from dpvar.estimates.rows import FOOTNOTE
from dpvar.estimates.warnings import caveats_of, few_replicates, foreseen, see_rows
from dpvar.jobs.computation import ESTIMATES_FILE, Chunk, Cost, Finished, NeedsMore, Pulse
from dpvar.jobs.cost import estimating_seconds, held_bytes
from dpvar.jobs.results import write_estimates
from dpvar.mechanisms.interface import Block, Diagnostics, Mechanism, Needed
from dpvar.mechanisms.keys import job_key
from dpvar.queries.compiled import CompiledQuery, Piece
from dpvar.queries.tabulation import Sums, Tabulation, needed_nodes, sorted_by_cell
from dpvar.release.model import Release
from dpvar.replicates.array_file import replacing, write_arrays
from dpvar.replicates.chunks import ChunkFiles, StoredAnswers, write_answers, write_histograms
from dpvar.replicates.kept import REPLICATES_FILE, KeptAnswers, KeptHistograms, write_kept
from dpvar.replicates.pools import POOLS_FILE, open_pools, write_pools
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
_WORKING_BYTES = 400 * 2**20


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
        self._tabulations: list[Tabulation] = [query.tabulation for query in queries]
        """What is answered in each replicate. The first are the queries' own, in their order."""
        pools = Pools(release, mechanism)
        self._pooled: dict[int, int] = {}
        """By query: which tabulation is that of its pools."""
        shared: dict[bytes, int] = {}
        for index, query in enumerate(queries):
            if (pooled := pools.tabulation(query, spec)) is None:
                continue
            if pooled is query.tabulation:
                self._pooled[index] = index
                continue
            if pooled.size > max_rows:
                message = f"its pools have {pooled.size:,} rows, and max_result_rows is {max_rows:,}."
                raise LimitError.at(
                    query.place, f'{message} Ask for the interval "census", which needs none.'
                )
            # Queries for the same cells in neighbouring places have the same pools, which are stored once.
            self._pooled[index] = shared.setdefault(_digest(pooled), len(self._tabulations))
            if self._pooled[index] == len(self._tabulations):
                self._tabulations.append(pooled)
        self._answers = sum(t.size * max(len(t.places.terms), 1) for t in self._tabulations)

    @property
    def total(self) -> int:
        if self._spec.precision is not None:
            return min(FIRST_REPLICATES, self._cap)
        return self._spec.replicates or DEFAULT_REPLICATES

    @property
    def warnings(self) -> tuple[str, ...]:
        # Under `precision`, the number of replicates is not known until the end.
        return foreseen(self._caveats(None if self._spec.precision else self.total), self._queries)

    @property
    def cost(self) -> Cost:
        """Under `precision`, the cost of running up to the cap."""
        replicates = self.total if self._spec.precision is None else self._cap
        rows = sum(query.rows for query in self._queries)
        pooled = sum(self._tabulations[index].size for index in set(self._pooled.values()))
        width = 2 if self._mechanism.traits.integer else 8
        # While they are being regrouped, kept replicates are on disk twice.
        stored = 2 * (2 + width) * self._kept_entries or width * sum(t.size for t in self._tabulations)
        return Cost(
            cpu_seconds=replicates * self._seconds
            + estimating_seconds(self._queries, self._release, self._mechanism)
            + replicates * pooled * _SECONDS_PER_POOLED,
            memory_bytes=_WORKING_BYTES + 32 * self._answers + held_bytes(self._queries, self._release),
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
        files = ChunkFiles([chunk.path for chunk in chunks], self._fingerprint)
        count, target = files.replicates, self._spec.precision
        if count < self.total:
            return NeedsMore(self.total)
        folder.mkdir(parents=True, exist_ok=True)
        stored: StoredAnswers = files
        pools = Pools(self._release, self._mechanism)
        if self._spec.keep_replicates:
            write_kept(folder / REPLICATES_FILE, self._release, files, self._fingerprint, lambda: pulse(0))
            kept = KeptHistograms(folder, self._release)
            write_pools(folder, self._release, self._mechanism, kept, self._spec.confidence, lambda: pulse(0))
            stored = KeptAnswers(kept, self._tabulations)
            pools = open_pools(folder, self._release, self._mechanism)
        tally, schema = PrecisionTally(target or 0, count), row_schema(axis_names(self._queries))
        concerns = Concerns(self._caveats(count))
        with replacing(folder / ESTIMATES_FILE) as draft:
            write_estimates(
                draft, schema, self._queries, self._rows(stored, pools, tally, concerns, pulse), FOOTNOTE
            )
        summary: dict[str, Any] = {"rows": self.cost.rows, "replicates": count, "footnote": FOOTNOTE}
        summary["scopes"] = concerns.scopes
        if target is None:
            return Finished(summary, concerns.warnings)
        if not tally.met and count < self._cap:
            for name in (ESTIMATES_FILE, REPLICATES_FILE, POOLS_FILE):
                (folder / name).unlink(missing_ok=True)
            return NeedsMore(min(2 * count, self._cap))
        summary["precision"] = {"target": target, "met": tally.met, "share_of_rows": tally.share}
        return Finished(summary, concerns.warnings + (() if tally.met else (_cap_warning(tally),)))

    def results(self, chunks: Sequence[Chunk]) -> Iterator[tuple[Piece, Bootstrapped]]:
        """The rows with their replicates, in order. Not for a job that keeps its replicates."""
        files = ChunkFiles([chunk.path for chunk in chunks], self._fingerprint)
        return self._results(files, Pools(self._release, self._mechanism))

    def _caveats(self, replicates: int | None) -> list[Caveat]:
        found = caveats_of(self._release, self._mechanism, self._queries)
        if replicates is None:
            return found
        fallbacks = Pools(self._release, self._mechanism).fallbacks(self._queries, self._spec, replicates)
        return [*found, *fallbacks, *few_replicates(replicates)]

    def _blocks(self, replicates: range, tally: Diagnostics) -> Iterator[Block]:
        for block in self._mechanism.run(self._key, replicates, self._needed, tally):
            yield replace(block, histograms=sorted_by_cell(block.histograms, self._release.schema.size))

    def _rows(
        self, stored: StoredAnswers, pools: Pools, tally: PrecisionTally, concerns: Concerns, pulse: Pulse
    ) -> Iterator[pa.RecordBatch]:
        axes = axis_names(self._queries)
        for piece, result in self._results(stored, pools):
            tally.add(result.estimate)
            see_rows(concerns, piece.query, result.estimate)
            yield row_batch(piece, result.estimate, axes, self._spec.confidence)
            pulse(0)

    def _results(self, stored: StoredAnswers, pools: Pools) -> Iterator[tuple[Piece, Bootstrapped]]:
        for index, query in enumerate(self._queries):
            for piece in query.pieces(stored.replicates):
                released = piece.tabulation.released(self._release)
                answers = stored.answers(index, piece.places, piece.answers, released)
                pooled = None
                if (number := self._pooled.get(index)) is not None:
                    source = self._tabulations[number], partial(stored.answers, number), stored.replicates
                    pooled = pools.of(piece, *source, self._spec.confidence)
                yield (
                    piece,
                    bootstrap(self._release, self._mechanism, piece, released, answers, self._spec, pooled),
                )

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
        solving = self._mechanism.seconds(self._needed) if self._needed else 0
        return solving + self._answers * _SECONDS_PER_ANSWER + self._kept_entries * _SECONDS_PER_KEPT_ENTRY

    @cached_property
    def _fingerprint(self) -> str:
        """Of everything that a chunk's content depends on, so that only like chunks are reduced together."""
        spec = self._spec
        digest = hashlib.sha256(f"{__version__}/{self._key}/{spec.solver}/{spec.keep_replicates}".encode())
        digest.update(self._release.mechanism.model_dump_json().encode())
        for tabulation in self._tabulations:
            digest.update(_digest(tabulation))
        return digest.hexdigest()


def _digest(tabulation: Tabulation) -> bytes:
    weights, digest = tabulation.weights, hashlib.sha256(str(tabulation.shape).encode())
    arrays = [weights.indptr, weights.indices, weights.data]
    for depth, terms in tabulation.places.terms.items():
        arrays += [np.array([depth]), terms.places, terms.nodes, terms.weights]
    for array in arrays:
        digest.update(np.asarray(array, np.float64).tobytes())
    return digest.digest()


def _split(replicates: range, most: int) -> list[range]:
    """Ranges of nearly equal length, none longer than `most`."""
    parts = math.ceil(len(replicates) / most)
    return [
        replicates[len(replicates) * i // parts : len(replicates) * (i + 1) // parts] for i in range(parts)
    ]


def _cap_warning(tally: PrecisionTally) -> str:
    return (
        f"The job stopped at its cap of {tally.replicates:,} replicates, with {tally.share:.1%} of the "
        f"standard errors good to {tally.target:g}, short of nine in ten. Rows that never varied count "
        "against it. Extend the job with a higher `max_replicates`."
    )

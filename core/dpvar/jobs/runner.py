"""Runs a computation to its end on this machine, in this process or in several."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

from dpvar.allocator import reuse_freed_memory
from dpvar.assembly import open_release
from dpvar.effort import check_memory
from dpvar.errors import InputError
from dpvar.jobs.computation import Chunk, Computation, Finished, NeedsMore
from dpvar.mechanisms.interface import Diagnostics
from dpvar.release.model import Release
from dpvar.release.storage import save_release

Progress: TypeAlias = Callable[[int, int], None]
"""Called with the replicates that are done, and those planned so far."""

Planner: TypeAlias = Callable[[Release], Computation]
"""Builds the computation. It is pickled, so that each process can build its own."""

_computation: Computation
"""In a worker process: the computation whose chunks it runs."""


def run_locally(
    planner: Planner, release: Release, folder: Path, *, workers: int = 1, progress: Progress | None = None
) -> tuple[Finished, Diagnostics]:
    """Leaves the result's files in `folder`, which also takes the chunks. Warnings include the plan's."""
    if workers < 1:
        raise InputError.at("workers", f"this must be 1 or more, but got {workers}. Correct the value.")
    computation = planner(release)
    remedy = "Ask for fewer geographies at once."
    check_memory(computation.cost.memory_bytes, "job", "each process of this job", remedy)
    report = progress or (lambda done, total: None)
    chunks: list[Chunk] = []
    tallies: list[Diagnostics] = []
    outcome: Finished | NeedsMore = NeedsMore(computation.total)
    with ExitStack() as stack:
        pool = None
        while isinstance(outcome, NeedsMore):
            done, total = chunks[-1].replicates.stop if chunks else 0, outcome.total
            waiting = [
                Chunk(part, folder / f"chunk-{part.start}") for part in computation.chunks(range(done, total))
            ]
            report(done, total)
            if workers > 1 and len(waiting) > 1:
                pool = pool or stack.enter_context(_pool(planner, release, folder, workers))
                sizes = {pool.submit(_run_chunk, chunk): len(chunk.replicates) for chunk in waiting}
                for future in as_completed(sizes):
                    tallies.append(future.result())
                    done += sizes[future]
                    report(done, total)
            else:
                tallies += [_run_here(computation, chunk, report, total) for chunk in waiting]
            chunks += waiting
            outcome = computation.reduce(chunks, folder, lambda _: None)
    diagnostics = Diagnostics.total(tallies)
    return Finished(
        outcome.summary, tuple(dict.fromkeys(computation.warnings + outcome.warnings))
    ), diagnostics


def _run_here(computation: Computation, chunk: Chunk, report: Progress, total: int) -> Diagnostics:
    return computation.run_chunk(
        chunk.replicates, chunk.path, lambda n: report(chunk.replicates.start + n, total)
    )


@contextmanager
def _pool(planner: Planner, release: Release, folder: Path, workers: int) -> Iterator[ProcessPoolExecutor]:
    """Spawned, since a fork hangs once a native library has started its threads."""
    save_release(release, folder / "release")
    pool = ProcessPoolExecutor(
        workers, multiprocessing.get_context("spawn"), _start, (planner, folder / "release")
    )
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _start(planner: Planner, release_folder: Path) -> None:
    global _computation
    reuse_freed_memory()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _computation = planner(open_release(release_folder))


def _end_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)


def _run_chunk(chunk: Chunk) -> Diagnostics:
    return _computation.run_chunk(chunk.replicates, chunk.path, lambda _: None)

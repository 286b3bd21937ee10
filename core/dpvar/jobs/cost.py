"""What it costs to turn answers into rows, from sizes alone. Jobs and kept replicates share these prices.

The constants were fitted to the cases that `benchmarks/costs.py` marks so.
"""

from collections.abc import Sequence

import numpy as np

from dpvar.errors import LimitError
from dpvar.estimates.linear import too_dear
from dpvar.estimates.smoothing import LEAST_REPLICATES
from dpvar.mechanisms.census.mechanism import CensusRun
from dpvar.mechanisms.interface import Mechanism
from dpvar.mechanisms.topdown.linear import MAX_WORK
from dpvar.queries.compiled import CompiledQuery
from dpvar.queries.memory import query_bytes
from dpvar.queries.places import AREA
from dpvar.queries.statistics import Ratio
from dpvar.release.model import Release
from dpvar.spec.job import JobSpec

_WORKING_BYTES = 400 * 2**20
_SECONDS_PER_QUERY = 3e-3
_SECONDS_PER_CELL = 5e-8
_SECONDS_PER_ROW = 1e-6
_SECONDS_PER_AREA = 1.5e-4
_SECONDS_PER_AREA_AND_LEAF = 3e-9
_SECONDS_PER_AREA_AND_WEIGHT = 1.5e-8
_SECONDS_PER_ANSWER_CELL_AND_LEVEL = 1e-7


def estimating_seconds(
    queries: Sequence[CompiledQuery], release: Release, mechanism: Mechanism, *, exact: bool = False
) -> float:
    """Apart from making and reading replicates. `exact` is for the `closed_form` method."""
    return sum(
        _SECONDS_PER_QUERY
        + release.schema.size * _SECONDS_PER_CELL
        + query.rows * _SECONDS_PER_ROW
        + _areas(query) * _SECONDS_PER_AREA
        + closed_form_seconds(query, release, mechanism, exact=exact)
        for query in queries
    )


def closed_form_seconds(
    query: CompiledQuery, release: Release, mechanism: Mechanism, *, exact: bool = False
) -> float:
    """A bootstrap's intervals take the closed form too, though only of answers that are not too dear."""
    weights, tree = query.cells.weights, release.tree
    solved = np.ones(weights.shape[0], bool) if exact else ~too_dear(mechanism, weights)
    sizes = np.diff(weights.indptr) * solved
    answers, entries = int(solved.sum()), int(sizes.sum())
    if isinstance(query.cells.statistic, Ratio):
        # Each row has one more answer: its base less its count.
        bases = query.cells.parts[:, 1]
        answers, entries = answers + int(solved[bases].sum()), entries + int(sizes[bases].sum())
    dense = 0 if mechanism.traits.cellwise else answers * weights.shape[1] * len(tree.levels)
    in_an_area = tree.size(tree.leaf_depth) * _SECONDS_PER_AREA_AND_LEAF
    in_an_area += (entries + weights.shape[1]) * _SECONDS_PER_AREA_AND_WEIGHT
    return float(dense * _SECONDS_PER_ANSWER_CELL_AND_LEVEL + _areas(query) * in_an_area)


def check_closed_form_size(query: CompiledQuery, release: Release, mechanism: Mechanism) -> None:
    """Refuses now what the mechanism would refuse once the job had begun."""
    piece = next(query.pieces(1))
    if not mechanism.traits.cellwise and (size := len(piece.cells) * release.schema.size) > MAX_WORK:
        message = f"a closed form takes up to {MAX_WORK:,} answers x cells, and this has {size:,}."
        raise LimitError.at(query.place, f"{message} Ask for fewer cells, or use the bootstrap.")
    # One answer meets every limit of the mechanism's own. But a 2020 preset would draw its whole table.
    for depth, terms in () if release.census else query.places.terms.items():
        mechanism.variance(depth, terms.nodes[:1], query.cells.weights[:1])


def job_needs(
    spec: JobSpec, queries: Sequence[CompiledQuery], release: Release, mechanism: Mechanism
) -> tuple[float, int]:
    """CPU seconds and bytes of memory, apart from those that go with each replicate or its answers."""
    seconds = estimating_seconds(queries, release, mechanism, exact=spec.method == "closed_form")
    held = release_bytes(release) + sum(query_bytes(query.places, query.cells) for query in queries)
    if isinstance(mechanism, CensusRun):
        reruns = spec.method == "bootstrap"
        solves = spec.automatic or not reruns or not all(query.cells.statistic.additive for query in queries)
        answers = sum(query.cells.weights.shape[0] for query in queries)
        # With too few replicates for pools, the closed form serves only the odd row that never varied.
        is_odd = reruns and (spec.replicates or LEAST_REPLICATES) < LEAST_REPLICATES
        chance = solves * (min(sum(query.rows for query in queries) / 50, 1) if is_odd else 1)
        for work in (one.work for one in mechanism.reruns):
            seconds += work.setup_seconds + chance * work.closed_form_seconds(answers)
            held += work.memory_bytes(replicates=reruns, closed_form=solves)
    return seconds, _WORKING_BYTES + held


def release_bytes(release: Release) -> int:
    """In memory, with the index of its geographies' names."""
    counts = sum(12 * len(counts.cells) + 24 * len(counts) for counts in release.counts)
    return int(counts + 4 * sum(ids.nbytes for ids in release.tree.ids) + release.geographies.nbytes)


def _areas(query: CompiledQuery) -> int:
    return len(query.places) * (query.places.level == AREA)

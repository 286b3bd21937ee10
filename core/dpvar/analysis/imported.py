"""Errors from replicates that were made elsewhere, such as the Census Bureau's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.analysis.replies import rows_reply
from dpvar.doubts import notes
from dpvar.errors import InputError
from dpvar.estimates.bootstrap import few_replicates
from dpvar.estimates.evidence import Evidence
from dpvar.estimates.grading import flag_small, grade
from dpvar.estimates.intervals import set_intervals
from dpvar.estimates.moments import moments
from dpvar.estimates.result import answer
from dpvar.estimates.row_tables import row_schema
from dpvar.estimates.rows import Row
from dpvar.jobs.computation import Finished
from dpvar.jobs.results import write_result
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.mechanisms import build_mechanism
from dpvar.queries.compiled import compile_queries
from dpvar.read.formats.source import Source
from dpvar.read.replicates import geography_column, read_leaf_replicates, read_tabulated
from dpvar.release.model import Release
from dpvar.replicates.kept import REPLICATES_FILE, KeptHistograms, write_kept_leaves
from dpvar.replicates.pools import write_pools
from dpvar.replicates.source import KeptSource
from dpvar.spec.kept import HistogramImport, TabulatedImport

_UNNAMED = "imported"


def import_histograms(
    sources: Sequence[Source],
    release: Release,
    spec: HistogramImport,
    folder: Path,
    limits: Limits = DEFAULT_LIMITS,
) -> Finished:
    """Fills `folder` as a job with `keep_replicates` would have."""
    if not release.has_counts:
        raise InputError.at("release", "replicates are compared with counts, and this has none. Upload them.")
    if release.schema.sums:
        raise InputError.at(
            "release", "imported replicates hold counts alone, and this has sums. Run a job instead."
        )
    mechanism = build_mechanism(release)
    if mechanism.traits.threshold is not None:
        message = (
            "an absent row counts as zero, which overstates the error under a threshold. Run a job instead."
        )
        raise InputError.at("replicates", message)
    queries = compile_queries(spec.queries, release, mechanism, limits.max_result_rows)
    read = read_leaf_replicates(sources, release, spec, limits)
    folder.mkdir(parents=True, exist_ok=True)
    write_kept_leaves(folder / REPLICATES_FILE, release, read.histograms, read.replicates, read.warnings)
    write_pools(folder, release, mechanism, KeptHistograms(folder, release), spec.confidence, lambda: None)
    return write_result(
        folder, answer(KeptSource.open(folder, release, mechanism), queries, spec), lambda _: None
    )


def import_tabulated(
    source: Source, spec: TabulatedImport, limits: Limits = DEFAULT_LIMITS
) -> dict[str, Any]:
    """A row for each answer in the file, in the shape of `EstimatesReply`.

    With no mechanism to ask, an answer that is the same in every replicate is only `never_varied`.
    """
    read = read_tabulated(source, spec.replicates, spec.nonnegative_counts, limits)
    value, replicates = read.values[:, 0].copy(), read.values[:, 1:]
    counts = np.full(len(value), spec.nonnegative_counts)
    estimate = moments(value, replicates - value[:, None])
    set_intervals(Evidence(estimate, estimate.rmse, counts, replicates), spec)
    flag_small(estimate, counts, spec)
    grade(estimate, spec)

    names = read.labels.column_names
    own = ["query", "level", geography_column(names)]
    axes = [name for name in names if name not in own]
    if clashes := [name for name in axes if name in Row.model_fields]:
        raise InputError.at(source.name, f'"{clashes[0]}" is reserved for a field of the results. Rename it.')
    columns = [
        *(read.labels[name] if name in names else pa.repeat(_UNNAMED, len(value)) for name in own),
        *(pc.if_else(pc.equal(read.labels[name], ""), None, read.labels[name]) for name in axes),
        *estimate.columns(spec.confidence),
    ]
    doubts = [*notes("import", read.warnings), *few_replicates(replicates.shape[1])]
    return rows_reply(pa.table(columns, schema=row_schema(axes)), [one.raised() for one in doubts], next=None)

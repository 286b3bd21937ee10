"""The caveats of some queries' rows, and how they reach a file."""

import json
import math
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.caveats import Caveat, Concerns
from dpvar.estimates.precision import FIRST_REPLICATES
from dpvar.estimates.rows import Estimate, flag_names
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import CompiledQuery
from dpvar.release.model import Release


def caveats_of(release: Release, mechanism: Mechanism, queries: Iterable[CompiledQuery]) -> list[Caveat]:
    """The release's, the mechanism's and the queries' own."""
    scoped, owners = mechanism.caveats(), dict[str, list[str]]()
    for query in queries:
        for text in query.warnings:
            owners.setdefault(text, []).append(query.name)
    return [
        *(Caveat(text) for text in release.warnings if all(text != caveat.text for caveat in scoped)),
        *scoped,
        *(Caveat(text, queries=tuple(names)) for text, names in owners.items()),
    ]


def few_replicates(replicates: int) -> list[Caveat]:
    if replicates >= FIRST_REPLICATES:
        return []
    error = 1 / math.sqrt(2 * (replicates - 1))
    return [Caveat(f"With {replicates} replicates, a standard error is uncertain by {error:.0%} or more.")]


def foreseen(caveats: Iterable[Caveat], queries: Iterable[CompiledQuery]) -> tuple[str, ...]:
    """The warnings that are known to apply before any row is computed."""
    concerns = Concerns(caveats)
    for query in queries:
        concerns.see(query.name, query.places.level)
    return concerns.warnings


def see_rows(concerns: Concerns, query: CompiledQuery, estimate: Estimate) -> None:
    concerns.see(query.name, query.places.level, flag_names(int(np.bitwise_or.reduce(estimate.flags))))


def queries_and_flags(rows: pa.Table) -> tuple[list[str], list[str]]:
    return pc.unique(rows["query"]).to_pylist(), pc.unique(pc.list_flatten(rows["flags"])).to_pylist()


def with_warnings(reader: pa.RecordBatchReader, warnings: Sequence[str]) -> pa.RecordBatchReader:
    """The same rows, for a file whose notes list the warnings."""
    metadata = (reader.schema.metadata or {}) | {b"warnings": json.dumps(list(warnings)).encode()}
    return pa.RecordBatchReader.from_batches(reader.schema.with_metadata(metadata), reader)

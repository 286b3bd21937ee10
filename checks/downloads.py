"""Real census tables, cut down to what people download, and their errors under the 2020 presets."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from checks.shared import shared
from dpvar.assembly import assemble
from dpvar.census.vocabulary import LEVELS, SINGLE_RACES
from dpvar.jobs.local import run_job
from dpvar.limits import DEFAULT_LIMITS
from dpvar.release.histograms import Histograms
from dpvar.release.schema import Attribute, Schema
from dpvar.release.tree import Tree
from dpvar.spec.base import parse
from dpvar.spec.job import JobSpec
from dpvar.spec.release import ReleaseSpec

PL94 = {"type": "preset", "name": "census-2020-pl94"}
TABLES = {
    "microdata": ("hhgq", "voting_age", "hispanic", "race"),
    "P1 to P4": ("voting_age", "hispanic", "race"),
    "P1": ("race",),
    "P2": ("race_ethnicity",),
    "P1 to line 9": ("seven_races",),
    "totals": (),
}


@cache
def read(name):
    table = pd.read_csv(shared(name), dtype=str, keep_default_na=False)
    return table.astype({column: int for column in ("count", "total", "adults") if column in table})


def real(name):
    """A table's counts and its geography list."""
    return read(f"data/{name}.csv.gz"), read(f"data/{name}.geo.csv.gz")


def _column(counts, attribute):
    if attribute == "seven_races":
        return "race", counts["race"].where(counts["race"].isin(SINGLE_RACES), "two_or_more")
    if attribute == "race_ethnicity" and attribute not in counts:
        return attribute, ("nh_" + counts["race"]).where(counts["hispanic"] == "not_hispanic", "hispanic")
    return attribute, counts[attribute]


def download(counts, leaves, attributes=(), levels=LEVELS, columns=(), mechanism=PL94, **fields):
    """The release that has only these attributes, levels and columns of the geography list."""
    levels = list(levels)
    listed = leaves.drop_duplicates(levels).sort_values(levels)
    rows = pd.MultiIndex.from_frame(listed[levels]).get_indexer(pd.MultiIndex.from_frame(counts[levels]))
    cells, axes = np.zeros(len(counts), int), []
    for name, labels in (_column(counts, attribute) for attribute in attributes):
        codes, categories = pd.factorize(labels)
        cells = cells * len(categories) + codes
        axes.append(Attribute(name, tuple(categories)))
    schema, kept = Schema(tuple(axes)), rows >= 0
    entries = counts["count"].to_numpy(float)[kept], (rows[kept], cells[kept])
    matrix = sparse.csr_array(entries, shape=(len(listed), schema.size))
    matrix.eliminate_zeros()
    spec = {"levels": levels, "attributes": [{"name": axis.name} for axis in axes], "mechanism": mechanism}
    return assemble(
        parse(ReleaseSpec, spec | {"test_data": True} | fields),
        schema,
        Tree.from_leaves(pa.table({level: listed[level].tolist() for level in levels})),
        Histograms.from_matrix(matrix),
        pa.table({column: listed[column].astype(str).tolist() for column in columns}),
        (),
    )


def rows_of(release, queries, replicates, workers=1, **fields):
    """A job's rows, as a frame."""
    job = {"release_id": "rel_0", "queries": queries, "replicates": replicates, "seed": 1} | fields
    if replicates is None:
        del job["replicates"]
    spec = parse(JobSpec, job).model_copy(update={"release_id": None})
    return run_job(spec, release, workers=workers, progress=None, limits=DEFAULT_LIMITS).table.to_pandas()


def pooled(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def ids(table, level):
    first, *others = LEVELS[: LEVELS.index(level) + 1]
    return table[first].str.cat([table[other] for other in others], "/")

"""Puts a release together from its parts, and checks it against its mechanism."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dpvar.census.presets import expand
from dpvar.errors import InputError
from dpvar.mechanisms import build_mechanism
from dpvar.mechanisms.keys import text_keys
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.release.schema import Schema
from dpvar.release.tree import Tree
from dpvar.spec.mechanism import ExpandedSpec, PresetSpec
from dpvar.spec.release import ROOT, ReleaseSpec

MAX_TOTAL = 2.0**50
"""Counts are float64, and sums of whole counts with noise must stay exact."""


def assemble(
    spec: ReleaseSpec,
    schema: Schema,
    tree: Tree,
    leaves: Histograms,
    geographies: pa.Table,
    warnings: Sequence[str],
    has_counts: bool = True,
) -> Release:
    """`leaves` and `geographies` have a row for each leaf of `tree`, in its order."""
    if np.abs(leaves.values).sum() > MAX_TOTAL:
        raise InputError.at("counts", f"they add up to more than {MAX_TOTAL:.3g}. Check the count column.")
    mechanism: ExpandedSpec
    if isinstance(spec.mechanism, PresetSpec):
        expansion = expand(spec, schema, tree, geographies.column_names)
        leaves = _renumbered(leaves, schema, expansion.schema)
        mechanism, schema, top_level = expansion.mechanism, expansion.schema, expansion.top_level
        warnings = [*warnings, *expansion.warnings]
    else:
        mechanism, top_level = spec.mechanism, spec.top_level or ROOT
    release = Release(
        spec=spec.model_copy(update={"counts": None, "geographies": None}),
        mechanism=mechanism,
        top_depth=tree.depth(top_level, "top_level"),
        schema=schema,
        tree=tree,
        node_keys=tuple(text_keys(ids.to_pylist()) for ids in tree.ids),
        counts=(),
        has_counts=has_counts,
        geographies=geographies,
        content_hash="",
        warnings=(),
    )
    release = with_leaves(release, leaves)
    rerun = build_mechanism(release)
    rerun.measurements()  # Refuses a budget that gives no usable noise.
    return replace(release, warnings=(*warnings, *rerun.check()))


def with_leaves(release: Release, leaves: Histograms) -> Release:
    """The same geography, schema and mechanism, with other counts."""
    counts = [leaves]
    for starts in reversed(release.tree.child_starts):
        counts.insert(0, counts[0].add_up(starts, release.schema.size))
    return replace(release, counts=tuple(counts), content_hash=_content_hash(release, leaves))


def _renumbered(leaves: Histograms, old: Schema, new: Schema) -> Histograms:
    """The same counts under a schema that has more categories, or has them in another order."""
    if old == new:
        return leaves
    places = [
        np.array([after.categories.index(category) for category in before.categories], np.int64)
        for before, after in zip(old.attributes, new.attributes, strict=True)
    ]
    cells = np.ravel_multi_index(np.ix_(*places), new.shape).ravel().astype(np.int32)
    return Histograms(leaves.starts, cells[leaves.cells], leaves.values).sorted()


def _content_hash(release: Release, leaves: Histograms) -> str:
    labels = sorted((axis.name, sorted(axis.categories)) for axis in release.schema.attributes)
    canonical = Histograms(leaves.starts, release.schema.canonical_rank[leaves.cells], leaves.values).sorted()
    digest = hashlib.sha256(json.dumps([release.tree.levels, labels]).encode())
    digest.update(release.node_keys[-1].astype("<u8").data)
    digest.update(canonical.starts.astype("<i8").data)
    digest.update(canonical.cells.astype("<i4").data)
    digest.update((canonical.values + 0.0).astype("<f8").data)  # Adding zero turns -0.0 into 0.0.
    return digest.hexdigest()

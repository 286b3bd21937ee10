"""Puts a release together from its parts, and checks it against its mechanism."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from dpvar.census.presets import expand
from dpvar.errors import InputError
from dpvar.mechanisms import build_mechanism
from dpvar.release.content import new_release
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.release.schema import Schema
from dpvar.release.storage import load_release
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
    release = replace(
        new_release(spec, mechanism, schema, tree, leaves, geographies),
        top_depth=tree.depth(top_level, "top_level"),
        has_counts=has_counts,
    )
    rerun = build_mechanism(release)
    rerun.measurements()  # Refuses a budget that gives no usable noise.
    return replace(release, warnings=(*warnings, *rerun.check()))


def open_release(folder: Path) -> Release:
    """A stored release, ready for new work."""
    return load_release(folder)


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

"""Puts a release together from its parts, and checks it against its mechanism."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa
from scipy import sparse

from dpvar.errors import InputError
from dpvar.mechanisms import build_mechanism
from dpvar.mechanisms.census.other_lines import with_lines
from dpvar.mechanisms.census.presets import PRODUCTIONS, completed_schema, expanded
from dpvar.release.content import new_release
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.release.schema import Schema
from dpvar.release.storage import load_release
from dpvar.release.tree import Tree
from dpvar.spec.mechanism import ExpandedSpec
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
    variables: Mapping[str, sparse.csc_array] | None = None,
) -> Release:
    """`leaves`, `geographies` and census `variables` have a row for each leaf of `tree`, in its order."""
    if np.abs(leaves.values).sum() > MAX_TOTAL:
        raise InputError.at("counts", f"they add up to more than {MAX_TOTAL:.3g}. Check the count column.")
    preset = spec.mechanism.preset
    if preset is not None:
        uploaded, declared = schema, [axis.categories is not None for axis in spec.attributes]
        schema = completed_schema(preset, uploaded, declared)
        leaves = _renumbered(leaves, uploaded, schema)
    release = replace(
        new_release(spec, cast(ExpandedSpec, spec.mechanism), schema, tree, leaves, geographies),
        top_depth=tree.depth(spec.top_level or ROOT, "top_level"),
        has_counts=has_counts,
        warnings=tuple(warnings),
    )
    release = release if preset is None else expanded(with_lines(release, variables or {}))
    rerun = build_mechanism(release)
    rerun.measurements()  # Refuses a budget that gives no usable noise.
    return replace(release, warnings=(*release.warnings, *rerun.check(), *_only_child(release)))


def open_release(folder: Path) -> Release:
    """A stored release. A 2020 preset stands for today's mechanism, whenever it was stored."""
    release = load_release(folder)
    preset = release.spec.mechanism.preset
    return expanded(release, stored=True) if preset and preset.name in PRODUCTIONS else release


def _only_child(release: Release) -> list[str]:
    spec, tree = release.spec, release.tree
    if spec.top_level or spec.mechanism.type != "topdown" or release.census or not tree.leaf_depth:
        return []
    text = (
        f"The only {tree.levels[1]} copies the root, and so takes its noise and invariants. If the upload is "
        "part of a larger release, set `top_level` to the highest level that it holds in full."
    )
    return [text] if tree.size(1) == 1 else []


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

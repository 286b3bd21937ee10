"""What a release says about itself."""

import hashlib
import math

import numpy as np
from pydantic import BaseModel, ConfigDict

from dpvar.doubts import warnings_of
from dpvar.keys import column_key
from dpvar.mechanisms import build_mechanism
from dpvar.mechanisms.census.frame import shapes_the_run
from dpvar.mechanisms.interface import Mechanism
from dpvar.release.by_cell import names_in
from dpvar.release.doubts import release_doubts
from dpvar.release.model import Release
from dpvar.spec.mechanism import IndependentSpec, MechanismSpec
from dpvar.spec.release import AttributeSpec, SumSpec


class _Reply(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class MeasurementSummary(_Reply):
    """The noise of one measurement at one level."""

    level: str
    """The level whose nodes are measured."""
    name: str
    """The measurement's name."""
    scale: float
    """The noise's b or sigma."""
    variance: float
    """The noise's variance."""


class Privacy(_Reply):
    """The budget that the publisher spent. Estimating the variance adds nothing to it."""

    epsilon: float
    """The pure epsilon, or the one that `rho` implies at `delta`."""
    delta: float
    """0 for `laplace` and `geometric` noise."""
    rho: float | None
    """The zCDP budget, for the Gaussian noises."""


class ReleaseSummary(_Reply):
    """A release as it was understood."""

    name: str | None
    """The label that it was given."""
    levels: list[str]
    """The geographic levels beneath `root`."""
    top_level: str
    """The highest level whose nodes are covered in full."""
    attributes: list[AttributeSpec]
    """The axes with all their categories, inferred and preset ones included."""
    mechanism: MechanismSpec
    """The mechanism that jobs rerun. A preset is expanded, for 2020 over the Bureau's own levels and axes."""
    preset: str | None
    """The preset that `mechanism` was expanded from."""
    privacy: Privacy | None
    """Null where the noise was given as a `scale` alone."""
    total: int | float | None
    """The sum of all counts; null for a release that has none yet."""
    nodes: dict[str, int]
    """The number of geographies at each level."""
    cells: int
    """The number of cells in one geography's histogram."""
    sums: list[SumSpec] = []
    """The amounts that are published beside the counts."""
    geography_columns: list[str]
    """The other columns that `geographies` had."""
    measurements: list[MeasurementSummary]
    """The noise of every measurement, before any only child's share moves up."""
    input_hash: str
    """SHA-256 of the counts, the geographies and the mechanism."""
    warnings: list[str]
    """What was inferred or approximated. Read these before printing any number."""


def summarize(release: Release) -> ReleaseSummary:
    tree, preset = release.tree, release.spec.mechanism.preset
    root, mechanism = release.counts[0], build_mechanism(release)
    total = math.fsum(root.values[root.cells < release.schema.count_cells])
    return ReleaseSummary(
        name=release.spec.name,
        levels=list(tree.levels[1:]),
        top_level=tree.levels[release.top_depth],
        attributes=[
            AttributeSpec(name=a.name, categories=list(a.categories)) for a in release.schema.attributes
        ],
        mechanism=release.mechanism,
        preset=None if preset is None else preset.name,
        privacy=_privacy(release),
        total=(int(total) if total.is_integer() else total) if release.has_counts else None,
        nodes={level: tree.size(depth) for depth, level in enumerate(tree.levels)},
        cells=release.schema.count_cells,
        sums=release.spec.sums,
        geography_columns=release.geographies.column_names,
        measurements=[
            MeasurementSummary(level=m.level, name=m.measurement, scale=m.scale, variance=m.variance)
            for m in mechanism.measurements()
        ],
        input_hash=input_hash(release),
        warnings=all_warnings(release, mechanism),
    )


def all_warnings(release: Release, mechanism: Mechanism) -> list[str]:
    """Those about any row of its own levels. The root above them is seldom asked for."""
    first, doubts = min(release.tree.leaf_depth, 1), [*release_doubts(release), *mechanism.doubts]
    return warnings_of(one for one in doubts if one.marks_any(first))


def input_hash(release: Release) -> str:
    """A hash of everything in a release that a replicate depends on."""
    mechanism = release.mechanism
    digest = hashlib.sha256(f"{release.content_hash}/{release.top_depth}/".encode())
    digest.update(mechanism.model_dump_json(exclude_defaults=True).encode())
    for column in sorted(set(mechanism.bound_columns)):
        digest.update(repr(release.geographies[column].to_pylist()).encode())
    for own in release.spec.sums:
        digest.update(own.model_dump_json().encode())
    if isinstance(mechanism, IndependentSpec):
        given = mechanism.scale, mechanism.threshold, *(own.scale for own in release.spec.sums)
        for name in sorted({name for own in given for name in names_in(own)}):
            if (column := column_key(name)) in release.geographies.column_names:
                digest.update(repr(release.geographies[column].to_pylist()).encode())
    if release.census:
        digest.update(release.spec.mechanism.model_dump_json(exclude_defaults=True).encode())
        for gaps in release.census.lacking.values():
            digest.update(np.nan_to_num(gaps, nan=-1).astype("<f8").data)
        for column in filter(shapes_the_run, release.geographies.column_names):
            digest.update(column.encode())
            digest.update("\n".join(release.geographies[column].to_pylist()).encode())
    return digest.hexdigest()


def _privacy(release: Release) -> Privacy | None:
    from dpvar.mechanisms.noise import DEFAULT_DELTA, epsilon_at  # Brings numba, which is slow to import.

    spec = release.mechanism
    if spec.rho is not None:
        delta = spec.delta or DEFAULT_DELTA
        return Privacy(epsilon=epsilon_at(spec.rho, delta), delta=delta, rho=spec.rho)
    return None if spec.epsilon is None else Privacy(epsilon=spec.epsilon, delta=0, rho=None)

"""Adds published lines to a release, as cells after those of its attributes."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import sparse

from dpvar.census.variables import line_named
from dpvar.errors import InputError
from dpvar.mechanisms.census.presets import expanded, shown_in
from dpvar.release.content import with_leaves
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release


def with_lines(release: Release, values: Mapping[str, sparse.csc_array]) -> Release:
    """Each line has a value for each leaf. One that the release gives already is only checked."""
    if not values:
        return release
    lines, leaves = sorted(map(line_named, values), key=lambda one: one.name), release.counts[-1]
    given, columns = (
        shown_in(release)[0].cells_of(lines),
        sparse.csc_array(leaves.matrix(release.schema.size)),
    )
    added, first = [line.name for line in lines if line.name not in given], dict[object, str]()
    for line in lines:
        twin, stated = first.setdefault(line.whom, line.name), values[line.name].toarray().ravel()
        others = (
            columns[:, given[line.name]].sum(axis=1) if line.name in given else values[twin].toarray().ravel()
        )
        for leaf in np.flatnonzero(stated != others)[:1].tolist():
            message = (
                f"this is {stated[leaf]:,.0f}, but the other lines make it {others[leaf]:,.0f}. "
                "Are the tables from one census, and unedited?"
            )
            raise InputError.at(f"counts, geography {release.tree.ids[-1][leaf]}, {line.name}", message)
    if not added:
        return release
    counts = Histograms.from_matrix(sparse.hstack([columns, *(values[name] for name in added)], format="csc"))
    return with_leaves(replace(release, schema=replace(release.schema, variables=tuple(added))), counts)


def without_lines(release: Release) -> Release:
    """With the cells of its attributes alone."""
    if not release.schema.variables:
        return release
    schema, leaves = replace(release.schema, variables=()), release.counts[-1]
    return expanded(
        with_leaves(replace(release, schema=schema), leaves.keep(leaves.cells < schema.size)), stored=True
    )

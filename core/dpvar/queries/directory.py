"""Listing a release's geographies, and finding them by name."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict

from dpvar.arrays import Bools, Ints
from dpvar.queries.names import geography_names
from dpvar.queries.places import nodes_within
from dpvar.release.model import Release


class Geography(BaseModel):
    """One geography of a release."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    id: str
    """Its codes joined by `/`, which queries take."""
    level: str
    """Its level."""
    geoid: str | None
    """Its GEOID, where the release gives one."""
    name: str | None
    """Its name, where the geography list gives one."""
    parent: str
    """The id of the geography that it is directly within."""
    parent_name: str | None
    """That geography's name."""


def list_geographies(
    release: Release, level: str | None, within: Sequence[str], search: str, page: slice
) -> tuple[list[Geography], int]:
    """A page of the matches, and how many there are. The best come first, and then the highest levels."""
    tree, names = release.tree, geography_names(release)
    depths = range(1, len(tree.levels)) if level is None else [tree.depth(level, "level")]
    inside = (
        nodes_within(release, list(within), [depth for depth in depths if depth], "within") if within else {}
    )
    found: list[Ints] = [np.zeros((3, 0), np.int64)]
    for depth in (depth for depth in depths if depth):
        ranks = names.search(depth, search)
        chosen: Bools = ranks >= 0
        if within:
            chosen &= np.isin(np.arange(len(ranks)), inside[depth], kind="table")
        nodes = np.flatnonzero(chosen)
        found.append(np.stack([ranks[nodes], np.full(len(nodes), depth), nodes]))
    matches = np.hstack(found)
    _, at, nodes = matches[:, np.argsort(matches[0].astype(np.int8), kind="stable")[page]]
    listed: dict[int, Geography] = {}
    for depth in np.unique(at).tolist():
        positions = np.flatnonzero(at == depth)
        own, parents = nodes[positions], tree.ancestors(depth, nodes[positions], depth - 1)
        columns = (
            tree.ids[depth].take(own),
            *names.other_names(depth, own),
            tree.ids[depth - 1].take(parents),
            names.other_names(depth - 1, parents)[1],
        )
        for i, *row in zip(positions.tolist(), *(column.to_pylist() for column in columns), strict=True):
            fields = dict(zip(("id", "geoid", "name", "parent", "parent_name"), row, strict=True))
            listed[i] = Geography(level=tree.levels[depth], **fields)
    return [listed[i] for i in sorted(listed)], matches.shape[1]

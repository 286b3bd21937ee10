"""Whether the Census Bureau's places, districts and other areas may reach outside an upload."""

import numpy as np

from dpvar.arrays import Bools
from dpvar.census.geography import AreaKind
from dpvar.census.vocabulary import LEVELS
from dpvar.mechanisms.census.frame import Frame
from dpvar.release.model import Release
from dpvar.spec.release import ROOT

_NO_NEIGHBOURS = frozenset({"02", "15", "72"})
"""Alaska, Hawaii and Puerto Rico."""
_WHOLES = (
    "Most lie in one state, but some cross into the next. Upload its neighbours too.",
    "Upload the whole state.",
    'Upload complete counties, and set `top_level` to "county".',
)


def may_reach_outside(release: Release, kind: AreaKind) -> Bools:
    """For each leaf: whether the nation, state or county that confines its area may not be whole."""
    tree, confining = release.tree, (ROOT, *LEVELS)[: kind.scope + 1]
    if release.census:
        frame = Frame.of(tree, release.geographies)
        depth = min(kind.scope, frame.depth)
        whole = (release.census.lacking[confining[depth]] == 0)[frame.labels[depth]]
        if not depth:
            whole |= (release.census.lacking["state"] == 0)[frame.labels[1]] & frame.in_states(_NO_NEIGHBOURS)
        return np.asarray(~whole)
    depth = max(i for i, level in enumerate(tree.levels) if level in confining)
    is_census = not set(LEVELS[:3]).isdisjoint(tree.levels)
    return np.full(tree.size(tree.leaf_depth), is_census and depth < release.top_depth)


def reach_warning(kind: AreaKind, flagged: list[str], total: int) -> str:
    usual = " Most places lie in one county, and are complete if it is, but some cross a county line."
    return (
        f'{len(flagged):,} of the {total:,} {kind.plural}, such as "{flagged[0]}", may reach outside your '
        "upload. They are flagged `incomplete_geography`, and their figures are for the part that it holds."
        f"{usual * (kind.level == 'place')} {_WHOLES[kind.scope]} Or, if you have all of one, list its "
        "members in `areas`."
    )

"""Whether rows of two releases, which have replicates of their own, hold some of the same noise."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dpvar.analysis.job import KeptJob
from dpvar.arrays import Bools, Ints
from dpvar.census.vocabulary import LEVELS
from dpvar.doubts import Doubt
from dpvar.errors import InputError
from dpvar.flags import Flag
from dpvar.mechanisms.census.frame import STATE, Frame
from dpvar.mechanisms.census.presets import shown_in
from dpvar.queries.compiled import CompiledQuery
from dpvar.queries.names import geography_names
from dpvar.queries.places import Places
from dpvar.release.model import Release

SAME_STATE = Doubt(
    "same_census",
    "The two sides come from different tables of one census, and lie in one state. Their errors may pull "
    "against each other, so the interval was widened. Upload them as one release for a narrower one.",
    Flag.WIDENED,
    widening=math.sqrt(2),  # For errors that are exactly opposed: a + b <= sqrt(2 (a^2 + b^2)).
)
MAY_SHARE_NOISE = replace(
    SAME_STATE,
    code="may_share_noise",
    text="The two sides come from different uploads, which may be parts of one release. Their errors could "
    "then pull against each other, so the interval was widened. If their noise was drawn separately, as for "
    "two years, set `independent` in the comparison. If not, upload them as one release.",
)


def may_be_opposed(left: KeptJob, right: KeptJob, queries: tuple[CompiledQuery, CompiledQuery]) -> bool:
    """For two releases that are not both the census's. Noise on each cell moves two counts only together."""
    are_sums = all(query.cells.statistic.is_count and not query.places.signed.any() for query in queries)
    return not (are_sums and left.mechanism.traits.cellwise and right.mechanism.traits.cellwise)


def share_a_run(left: Release, right: Release) -> bool:
    """The census protected people and housing units in runs of their own."""
    if left.census and right.census:
        first, second = ({shown.production.counts for shown in shown_in(own)} for own in (left, right))
        return bool(first & second)
    return False


def in_one_state(
    releases: tuple[Release, Release], places: tuple[Places, Places], pairs: tuple[Ints, Ints], place: str
) -> Bools:
    """For pairs of places in two tables that share a run. Refuses any pair that may overlap."""
    alike = releases[0].tree.levels == releases[1].tree.levels
    left, right = (_geoids(*side, alike) for side in zip(releases, places, strict=True))
    distinct, of_pairs = np.unique(pairs, axis=1, return_inverse=True)
    found = []
    for a, b in distinct.T.tolist():
        if _holds_any(left[a], right[b]) or _holds_any(right[b], left[a]):
            raise InputError.at(
                place,
                f'"{places[0].names[a]}" and "{places[1].names[b]}" may overlap, and come from two tables of '
                "the same census. So they share noise, which separate replicates cannot show. Upload the "
                "tables together and compare their `variables`, or compare geographies that do not overlap.",
            )
        found.append(not {geoid[:2] for geoid in left[a]}.isdisjoint(geoid[:2] for geoid in right[b]))
    return np.array(found, bool)[of_pairs]


def _holds_any(outer: set[str], inner: set[str]) -> bool:
    widths = {len(geoid) for geoid in outer}
    return any(geoid[:width] in outer for geoid in inner for width in widths)


def _geoids(release: Release, places: Places, alike: bool) -> list[set[str]]:
    """For each place: GEOIDs that between them cover it, with "" for the nation.

    A town or a district stands for itself only against another of its kind, and otherwise for its parent.
    """
    tree, frame = release.tree, Frame.of(release.tree, release.geographies)

    def covering(depth: int, nodes: Ints) -> Iterator[set[str]]:
        if not depth:
            return iter([set(frame.states)] * len(nodes))
        if tree.levels[depth] not in LEVELS and not alike:
            return covering(depth - 1, tree.ancestors(depth, nodes, depth - 1))
        states = frame.labels[STATE][tree.descendant_starts(depth, tree.leaf_depth)[nodes]]
        geoids = geography_names(release).other_names(depth, nodes)[0].to_pylist()
        return ({geoid or frame.states[state]} for geoid, state in zip(geoids, states, strict=True))

    found = [set[str]() for _ in range(len(places))]
    for depth, terms in places.terms.items():
        for owner, geoids in zip(terms.places.tolist(), covering(depth, terms.nodes), strict=True):
            found[owner] |= geoids
    return found

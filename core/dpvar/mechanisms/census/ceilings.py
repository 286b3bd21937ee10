"""Refuses numbers that no census geography could have, before blocks are drawn for them all."""

import numpy as np

from dpvar.arrays import Floats
from dpvar.census.vocabulary import HHGQ, LEVELS, URBAN_RURAL
from dpvar.errors import InputError
from dpvar.mechanisms.census.frame import Frame
from dpvar.release.model import Release
from dpvar.spec.release import ROOT

# At least twice the largest of 2020: the nation, California, and Los Angeles County, which no place or
# district exceeds. The small kinds all had under a fifth of theirs.
_MOST = {ROOT: 7e8, "state": 8e7} | dict.fromkeys((*LEVELS[2:], "voting_district", "zcta"), 1e6)
_MOST_IN_OTHERS = 2.1e7


def check_ceilings(release: Release, frame: Frame) -> None:
    """Of the counts at each level, and of the geography list's columns that size the completion."""
    tree = release.tree
    kinds = [tree.levels[depth - (level == URBAN_RURAL)] for depth, level in enumerate(tree.levels)]

    def check(numbers: Floats, kind: str, depth: int, place: str) -> None:
        for node in np.flatnonzero(numbers > _MOST.get(kind, _MOST_IN_OTHERS))[:1].tolist():
            name = "nation" if kind == ROOT else kind.replace("_", " ")
            message = (
                f"this comes to {numbers[node]:,.0f}, and no {name} had nearly so many in 2020. Check the "
                "column, and that no totals are among the rows. If this is no census table, use no preset."
            )
            raise InputError.at(place.format(tree.ids[depth][node]), message)

    for depth in reversed(range(len(kinds))):
        check(release.totals(depth), kinds[depth], depth, "counts, geography {}")
    of_leaves = ("population", "housing_units", *(f"{kind}_population" for kind in ("gq", *HHGQ[1:])))
    columns = dict.fromkeys(of_leaves, kinds[-1]) | {f"{level}_total": level for level in LEVELS}
    for column in filter(frame.has, columns):
        place = f'geographies, geography {{}}, column "{column}"'
        check(frame.numbers(column), columns[column], tree.leaf_depth, place)

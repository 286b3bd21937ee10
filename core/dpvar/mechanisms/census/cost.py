"""What a replicate of a 2020 preset costs, from sizes alone."""

import numpy as np

from dpvar.arrays import Floats
from dpvar.mechanisms.census.completion import Completion
from dpvar.mechanisms.census.frame import BLOCK, COUNTY, STATE, TRACT
from dpvar.mechanisms.census.pieces import PEOPLE_PER_BLOCK, PEOPLE_PER_TRACT
from dpvar.mechanisms.census.production import Production
from dpvar.mechanisms.interface import Needed, Solver
from dpvar.mechanisms.topdown.mechanism import HIGHS_EFFORT
from dpvar.release.model import Release

_SECONDS_PER_VARIABLE = 6e-7
_SECONDS_PER_PIECE = 3e-6
_SECONDS_TO_START = 0.01
_ROOT_WEIGHT = 10
_BLOCKS_PER_GROUP = 15
_SIBLINGS = 4
"""About how many times its size an upload grows to, where its parents are not whole."""


def seconds(
    release: Release, production: Production, completion: Completion, needed: Needed, solver: Solver
) -> float:
    frame, tree, people = completion.frame, release.tree, completion.people
    assert release.census
    grown = {level: 1 + (_SIBLINGS - 1) * (gaps != 0) for level, gaps in release.census.lacking.items()}
    states = frame.sums(STATE, people) * grown["state"]
    has_counties, has_tracts = (frame.depth >= depth or frame.is_areas for depth in (COUNTY, TRACT))
    within = min(frame.depth, COUNTY)
    counties = frame.sums(within, people) * grown.get("county", grown["state"])
    if frame.is_areas:
        blocks = np.minimum(people, 2 * np.sqrt(people * PEOPLE_PER_TRACT)) * 2 / PEOPLE_PER_BLOCK + 30
    else:
        blocks = (
            (people > 0) * 1.0 if frame.depth == BLOCK else people / PEOPLE_PER_BLOCK * (frame.depth > TRACT)
        )
        blocks = blocks * (1 + np.mean(release.census.lacking.get("tract", 0) != 0))
    reached = np.zeros(len(frame), bool)
    for depth, nodes in needed.items():
        if (
            len(production.stages) > 1
            or tree.levels[depth] not in ("state", "county", "tract")
            or not release.whole(depth).all()
        ):
            reached[tree.descendants(depth, nodes, tree.leaf_depth)] = True
    variables = 0.0
    for stage in production.stages:
        cells = stage.schema.size

        def filled(people: Floats | float, cells: int = cells) -> Floats:
            """About how many cells hold anyone."""
            return np.minimum(
                cells, np.sqrt(people * cells / 2016) + 1 if release.mechanism.nonnegative else np.inf
            )

        variables += len(states) * cells * _ROOT_WEIGHT
        variables += has_counties * len(counties) * grown["state"].mean() * filled(states.mean())
        variables += has_tracts * float(counties / PEOPLE_PER_TRACT @ filled(counties))
        in_groups = filled(PEOPLE_PER_TRACT) / _BLOCKS_PER_GROUP + filled(
            _BLOCKS_PER_GROUP * PEOPLE_PER_BLOCK
        )
        variables += blocks[reached].sum() * in_groups
    effort = 1 if solver == "auto" else HIGHS_EFFORT
    pieces = len(frame) + blocks.sum() + counties.sum() / PEOPLE_PER_BLOCK / 10 * has_tracts
    return float(_SECONDS_TO_START + variables * _SECONDS_PER_VARIABLE * effort + pieces * _SECONDS_PER_PIECE)

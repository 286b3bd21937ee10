"""How many geographies a completion has on average, worked out without drawing it.

Each step roughly follows the one in `surroundings` or `areas` that it stands for. It only sets a job's price.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dpvar.arrays import Floats, Ints, sums_by
from dpvar.census.states import COUNTIES, MEAN_COUNTIES, POPULATIONS
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census.frame import BLOCK, BLOCK_GROUP, COUNTY, STATE, TRACT, Frame
from dpvar.spec.release import ROOT

Lacking = Mapping[str, Floats]


@dataclass(frozen=True, eq=False)
class Families:
    """There are `count[i]` families that have `children[i]` children and `people[i]` people each."""

    count: Floats
    children: Floats
    people: Floats

    @classmethod
    def each(cls, children: Floats | Ints, people: Floats) -> "Families":
        return cls(np.ones(len(people)), children.astype(np.float64), people)


def extent(frame: Frame, people: Floats, lacking: Lacking) -> list[Families]:
    """The families of states, then of counties, and so on down. `lacking` is in people, as the leaves are."""
    if frame.level == ROOT and not lacking[ROOT].any():
        return [Families.each(np.ones(1), people)]
    if frame.level == "aian_area":
        parts = np.ceil(people / const.PEOPLE_PER_COUNTY * 7 + 0.5).astype(np.int64)
        states, counties, below = np.repeat(frame.labels[STATE], parts), np.repeat(people / parts, parts), []
    elif frame.depth >= TRACT:
        states, below = frame.labels[STATE][frame.firsts(COUNTY)], _around_tracts(frame, people, lacking)
        counties = below[0].people
    elif frame.is_areas:
        states, below = _around_areas(frame, people, lacking)
        counties = below[0].people
    else:
        states, counties, below = frame.labels[STATE], people, []
    present = np.bincount(states)
    known = np.array([COUNTIES.get(state, np.inf) for state in frame.states])
    added = np.clip(known - present, 1, const.MOST_SIBLINGS * present) * (lacking["state"] != 0)
    in_states = sums_by(states, counties) + added * const.PEOPLE_PER_COUNTY
    nation = Families.each(np.array([len(present)]), in_states.sum(keepdims=True))
    return [nation] if frame.level == "state" else [nation, Families.each(present + added, in_states), *below]


def _around_tracts(frame: Frame, people: Floats, lacking: Lacking) -> list[Families]:
    held, below = frame.sums(TRACT, people), []
    if frame.level != "tract":
        blocks = frame.sums(TRACT, 1 + people / const.PEOPLE_PER_BLOCK * (frame.level != "block"))
        if frame.depth > TRACT and lacking["tract"].any():
            more_people, more_blocks = _rest_of_tracts(frame, people, lacking["tract"])
            held, blocks = held + more_people, blocks + more_blocks
        below = _in_groups(np.ones(len(held)), blocks, held)
    of_tracts = frame.labels[COUNTY][frame.firsts(TRACT)]
    uploaded, counties = np.bincount(of_tracts), sums_by(of_tracts, held)
    drawn = _growth(_room(frame, frame.labels[STATE][frame.firsts(COUNTY)], counties)) * uploaded
    stated = np.minimum(lacking["county"] / const.PEOPLE_PER_TRACT, const.MOST_SIBLINGS * uploaded)
    rest = np.where(np.isnan(stated), drawn, stated)
    return [Families.each(uploaded + rest, counties + rest * const.PEOPLE_PER_TRACT), *below]


def _rest_of_tracts(frame: Frame, people: Floats, lacking: Floats) -> tuple[Floats, Floats]:
    """The people and the blocks that are drawn in each tract: for the codes that it skips, and at its end."""
    held, codes = frame.sums(TRACT, people), np.maximum(frame.code_numbers(), 0)
    groups, blocks = np.divmod(codes, 1000) if frame.depth == BLOCK else (codes, 0 * codes)
    firsts = frame.firsts(BLOCK_GROUP)
    tracts, listed = frame.labels[TRACT][firsts], np.diff(firsts, append=len(frame))
    skipped = sums_by(tracts, np.maximum(np.maximum.reduceat(blocks, firsts) + 1.0 - listed, 0))
    skipped *= np.mean(people > 0) if (people == 0).any() else 1 / 3
    in_skipped = skipped * held / np.maximum(frame.sums(TRACT, people > 0), 1)
    others = np.maximum(np.maximum.reduceat(groups, frame.firsts(TRACT)) - np.bincount(tracts), 0)
    so_far = held + in_skipped + others * const.PEOPLE_PER_BLOCK_GROUP
    drawn = np.maximum(const.PEOPLE_PER_TRACT, so_far + const.PEOPLE_PER_TRACT / 4) - held
    rest = np.where(np.isnan(lacking), drawn, lacking)
    return rest, skipped * (lacking != 0) + rest * (1 - in_skipped / drawn) / const.PEOPLE_PER_BLOCK


def _around_areas(frame: Frame, people: Floats, lacking: Lacking) -> tuple[Ints, list[Families]]:
    """Each county's state, and the families beneath the counties. Only tracts on an edge get blocks."""
    states = frame.labels[STATE]
    if frame.depth == COUNTY:
        places = frame.labels[COUNTY]
    else:
        usual = frame.by_state(MEAN_COUNTIES, const.PEOPLE_PER_COUNTY)
        places = np.cumsum(people / usual).astype(np.int64) + states
    _, firsts, counties = np.unique(places, True, True)
    held, states = sums_by(counties, people), states[firsts]
    gaps = lacking["county"] if frame.depth == COUNTY else np.where(lacking["state"][states] == 0, 0, np.nan)
    drawn = held * _growth(np.clip(_room(frame, states, held), 2, const.MOST_SIBLINGS))
    most = const.MOST_SIBLINGS * held + 2 * const.PEOPLE_PER_TRACT
    total = held + np.where(
        np.isnan(gaps), np.maximum(drawn, 2 * const.PEOPLE_PER_TRACT), np.minimum(gaps, most)
    )
    tracts = total // const.PEOPLE_PER_TRACT + 1
    edges = sums_by(counties, 1 + np.sqrt(people / const.PEOPLE_PER_TRACT))
    cut = tracts * -np.expm1(-edges / tracts)
    blocks = total / tracts / const.PEOPLE_PER_BLOCK + edges / cut
    return states, [Families.each(tracts, total), *_in_groups(cut, blocks, total / tracts)]


def _in_groups(tracts: Floats, blocks: Floats, people: Floats) -> list[Families]:
    """The optimised block groups, and the blocks, of so many tracts of each size."""
    groups = blocks / (np.sqrt(blocks) + 13) + 1
    return [Families(tracts, groups, people), Families(tracts * groups, blocks / groups, people / groups)]


def _room(frame: Frame, states: Ints, people: Floats) -> Floats:
    """For each county: how many times as many more people its state has than these counties do."""
    published = np.array([POPULATIONS.get(state, 0) for state in frame.states])
    room = published / (sums_by(states, people) + 1) - 1
    return np.asarray(np.where(room > 0, room, const.MOST_SIBLINGS)[states])


def _growth(room: Floats) -> Floats:
    """The mean of (1 + room)^U - 1, cut off at `MOST_SIBLINGS`, for a uniform U."""
    most = np.minimum(room, const.MOST_SIBLINGS)
    return np.asarray((most + (1 + most) * np.log((1 + room) / (1 + most))) / np.log1p(room) - 1)

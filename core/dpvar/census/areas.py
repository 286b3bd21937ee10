"""Draws the tracts and blocks in and around places, districts and other areas that came without blocks.

An area is some whole tracts, and fragments of others along its edge. Its county's fragments, the area's and
its neighbours', are shuffled and packed into tracts. An area that the spine follows gets optimised block
groups of its own there. Any other shares them with its neighbours, and its error is several times larger.
"""

import numpy as np
import pyarrow.compute as pc

from dpvar.arrays import Bools, Floats, Ints, sums_by
from dpvar.census.frame import COUNTY, STATE, TRACT
from dpvar.census.pieces import (
    PEOPLE_PER_COUNTY,
    PEOPLE_PER_TRACT,
    Pieces,
    block_numbers,
    blocks_of,
    divided,
    ranks,
)
from dpvar.census.states import COUNTIES, POPULATIONS, STRONG_MCD
from dpvar.census.surroundings import MINGLING, MOST_SIBLINGS, OUTSIDE, TRACT_SPREAD, Surroundings

# Fitted to the Bureau's measured errors of places, minor civil divisions and reservations.
_CROSSING = 0.3
"""How much of a followed area's boundary cuts tracts. All of it would cut 4 sqrt(n) around a square of n."""
_SMALL_PLACE = 10_000
_PLACES_UNFOLLOWED = {False: 0.06, True: 0.14}
"""The chance that the spine does not follow a small place, by whether it may be a village within a town."""
_PEOPLE_PER_TRIBAL_PART = 15_000

_WITHIN_A_TOWN = r" (?P<kind>village|CDP)(?:,|$)"
_VILLAGES_ARE_TOWNS = frozenset({"55"})
_LEAST_SIBLINGS = 2
_LEAST_REST = 2 * PEOPLE_PER_TRACT


class AreaSurroundings(Surroundings):
    def draw(self, rng: np.random.Generator) -> Pieces:
        if self.frame.level == "aian_area":
            times = 1 + rng.poisson(self.people / _PEOPLE_PER_TRIBAL_PART)
            parts = divided(rng, self.leaves.but(floor=COUNTY), times, TRACT_SPREAD)
            return self.within_states(rng, parts.but(county=np.arange(len(parts))))
        followed = self._followed(rng)
        crossing = np.where(followed, _CROSSING, 1)
        edges = np.maximum(rng.poisson(4 * crossing * np.sqrt(self.people / PEOPLE_PER_TRACT)), 1)
        inner = np.maximum(np.rint(self.people / PEOPLE_PER_TRACT - edges / 2), 0).astype(np.int64)
        edge_people = self.people * (edges / 2) / (inner + edges / 2)
        areas = self.leaves.but(place=np.where(followed, 1 + self.leaves.leaf, 0))
        tracts = divided(rng, areas.but(people=self.people - edge_people, floor=TRACT), inner, TRACT_SPREAD)
        fragments = divided(rng, areas.but(people=edge_people), edges, TRACT_SPREAD)
        if self.frame.depth < COUNTY:
            tracts, fragments = self._in_counties(rng, tracts, fragments)
        rest = self._rest(rng, Pieces.joined([tracts, fragments]))
        packed = _packed(rng, Pieces.joined([fragments, rest]))
        return self.within_states(
            rng, Pieces.joined([tracts.but(tract=OUTSIDE + np.arange(len(tracts))), packed])
        )

    def _followed(self, rng: np.random.Generator) -> Bools:
        frame, strong = self.frame, self.frame.in_states(STRONG_MCD)
        if frame.level != "place":
            return strong & (frame.level == "county_subdivision")
        chance = np.where(
            strong & ~np.bool_(frame.has("name")), _PLACES_UNFOLLOWED[True], _PLACES_UNFOLLOWED[False]
        )
        followed = rng.random(len(frame)) >= chance * (self.people < _SMALL_PLACE)
        return np.asarray(followed & ~(strong & self._within_a_town()))

    def _within_a_town(self) -> Bools:
        """Which places are, by their names, no county subdivisions themselves."""
        if not self.frame.has("name"):
            return np.zeros(len(self.frame), bool)
        kinds = pc.extract_regex(self.frame.columns["name"], _WITHIN_A_TOWN)
        kind = np.array(pc.struct_field(kinds, "kind").fill_null("").to_pylist())
        return np.asarray(
            (kind == "CDP") | ((kind == "village") & ~self.frame.in_states(_VILLAGES_ARE_TOWNS))
        )

    def _in_counties(
        self, rng: np.random.Generator, tracts: Pieces, fragments: Pieces
    ) -> tuple[Pieces, Pieces]:
        """Lays each state's areas end to end, and cuts the line into counties. Shared edges reach further."""
        frame, states = self.frame, self.frame.labels[STATE]
        typical = [POPULATIONS[s] / COUNTIES[s] if s in COUNTIES else PEOPLE_PER_COUNTY for s in frame.states]
        county, length = np.array(typical)[states], frame.sums(STATE, self.people)[states] + 1
        middles = _middles(rng, states, self.people)
        leaf = fragments.leaf
        reach = np.maximum(county, self.people)[leaf] * (fragments.place == 0)
        strayed = (middles[leaf] + rng.normal(0, reach)) % length[leaf]
        return (
            tracts.but(county=(middles // county)[tracts.leaf]),
            fragments.but(county=strayed // county[leaf]),
        )

    def _rest(self, rng: np.random.Generator, inside: Pieces) -> Pieces:
        """The fragments of each county that are in none of the uploaded areas."""
        frame = self.frame
        _, firsts, counties = np.unique(inside.county * len(frame.states) + inside.state, True, True)
        held, beside = sums_by(counties, inside.people), inside.leaf[firsts]
        if frame.depth == COUNTY:
            lacking = self.lacking["county"][inside.county[firsts]]
        else:
            lacking = np.where(self.lacking["state"][inside.state[firsts]] == 0, 0, np.nan)
        room = np.nan_to_num(self.room(inside) / (frame.sums(STATE, self.people) + 1), nan=MOST_SIBLINGS)
        most = np.clip(room, _LEAST_SIBLINGS, MOST_SIBLINGS)[inside.state[firsts]]
        drawn = np.maximum(held * ((1 + most) ** rng.random(len(held)) - 1), _LEAST_REST)
        people = np.where(np.isnan(lacking), drawn, np.minimum(lacking, MOST_SIBLINGS * held + _LEAST_REST))
        rest = self.outside(beside, TRACT).but(people=people, county=inside.county[firsts], place=0)
        return divided(rng, rest, np.ceil(2 * people / PEOPLE_PER_TRACT).astype(np.int64), TRACT_SPREAD)


def _middles(rng: np.random.Generator, groups: Ints, sizes: Floats) -> Floats:
    """Where each item's middle falls when each group's items are laid end to end in a random order."""
    order = np.lexsort((rng.random(len(groups)), groups))
    ends = np.cumsum(sizes[order])
    lengths = np.unique(groups, return_counts=True)[1]
    firsts = np.arange(len(order)) - ranks(lengths)
    middles = np.empty(len(order))
    middles[order] = ends - sizes[order] / 2 - (ends - sizes[order])[firsts]
    return np.maximum(middles, 0)


def _packed(rng: np.random.Generator, fragments: Pieces) -> Pieces:
    """The fragments in tracts: as blocks where a tract holds any of the upload, and else as whole tracts."""
    counties = np.unique(
        fragments.county * (fragments.state.max() + 1) + fragments.state, return_inverse=True
    )[1]
    middles = _middles(rng, counties, fragments.people) / PEOPLE_PER_TRACT
    keys = counties * (int(middles.max()) + 1) + middles.astype(np.int64)
    _, firsts, tracts = np.unique(keys, True, True)
    extents = fragments.people / PEOPLE_PER_TRACT
    fragments = fragments.but(tract=tracts, order=middles - extents / 2)
    touched = sums_by(tracts, fragments.leaf >= 0) > 0
    whole = fragments.take(firsts[~touched]).but(people=sums_by(tracts, fragments.people)[~touched])
    cut = fragments.take(touched[tracts])
    blocks = blocks_of(rng, cut, block_numbers(rng, cut.people), extents[touched[tracts]])
    blocks = blocks.but(order=blocks.order + rng.normal(0, MINGLING, len(blocks)))
    return Pieces.joined([whole, blocks])

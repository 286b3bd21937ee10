"""Draws the tracts and blocks in and around places, districts and other areas that came without blocks.

An area is some whole tracts, and fragments of others along its edge. Its county's fragments, the area's and
its neighbours', are shuffled and packed into tracts. An area that the spine follows gets optimised block
groups of its own there. Any other shares them with its neighbours, and its error is several times larger.
"""

import numpy as np

from dpvar.arrays import Bools, Floats, Ints, sums_by
from dpvar.census.states import MEAN_COUNTIES, STRONG_MCD
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census.frame import BLOCK, COUNTY, STATE, TRACT
from dpvar.mechanisms.census.pieces import Pieces, block_numbers, blocks_of, divided, ranks
from dpvar.mechanisms.census.surroundings import OUTSIDE, Surroundings

_LEAST_REST = 2 * const.PEOPLE_PER_TRACT


class AreaSurroundings(Surroundings):
    def draw(self, rng: np.random.Generator) -> Pieces:
        if self.frame.level == "aian_area":
            times = 1 + rng.poisson(self.people / const.PEOPLE_PER_TRIBAL_PART)
            parts = divided(rng, self.leaves, times, const.TRACT_SPREAD)
            return self.within_states(
                rng,
                parts.but(
                    county=np.arange(len(parts)),
                    floor=np.where(parts.people < const.ONE_TRACT, TRACT, COUNTY),
                ),
            )
        followed = self._followed()
        around = (
            4
            * const.CROSSING.get(self.frame.level, const.OTHERS_CROSSING)
            * np.sqrt(self.people / const.PEOPLE_PER_TRACT)
        )
        edges = 1 + rng.poisson(around * np.minimum(self.people / const.SMALL_PLACE, 1))
        inner = np.maximum(np.rint(self.people / const.PEOPLE_PER_TRACT - edges / 2), 0).astype(np.int64)
        edge_people = self.people * (edges / 2) / (inner + edges / 2)
        areas = self.leaves.but(place=np.where(followed, 1 + self.leaves.leaf, 0))
        tracts = divided(
            rng, areas.but(people=self.people - edge_people, floor=TRACT), inner, const.TRACT_SPREAD
        )
        fragments = divided(rng, areas.but(people=edge_people), edges, const.TRACT_SPREAD)
        if self.frame.depth < COUNTY:
            tracts, fragments = self._in_counties(rng, tracts, fragments)
        rest = self._rest(rng, Pieces.joined([tracts, fragments]))
        packed = self._with_strays(rng, _packed(rng, Pieces.joined([fragments, rest]), self._rurality()))
        return self.within_states(
            rng, Pieces.joined([tracts.but(tract=OUTSIDE + np.arange(len(tracts))), packed])
        )

    def _rurality(self) -> Floats:
        """How many times the usual number of blocks each area has."""
        power = const.RURAL * (self.frame.level in ("place", "county_subdivision"))
        return np.clip((const.SMALL_PLACE / (self.people + 1)) ** power, 1, const.MOST_RURAL)

    def _followed(self) -> Bools:
        """Where the upload cannot tell, an area is not, which gives the larger error."""
        if self.frame.level == "place":
            return self.frame.follows_place[0]
        return self.frame.in_states(STRONG_MCD) & (self.frame.level == "county_subdivision")

    def _with_strays(self, rng: np.random.Generator, pieces: Pieces) -> Pieces:
        most, size = const.STRAYS.get(self.frame.level, (0, 1))
        wanted = most * np.minimum(self.people / size, 1)
        own = (pieces.leaf >= 0) & (pieces.floor == BLOCK)
        chances = (
            wanted
            * (self.people < const.SMALL_PLACE)
            / np.maximum(np.bincount(pieces.leaf[own], minlength=len(wanted)), 1)
        )
        strays = own & (rng.random(len(pieces)) < chances[pieces.leaf])
        return pieces.but(place=np.where(strays, 0, pieces.place))

    def _in_counties(
        self, rng: np.random.Generator, tracts: Pieces, fragments: Pieces
    ) -> tuple[Pieces, Pieces]:
        """Lays each state's areas end to end, and cuts the line into counties. Shared edges reach further."""
        frame, states = self.frame, self.frame.labels[STATE]
        county = frame.by_state(MEAN_COUNTIES, const.PEOPLE_PER_COUNTY)
        length = frame.sums(STATE, self.people)[states] + 1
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
        room = np.nan_to_num(
            self.room(inside) / (frame.sums(STATE, self.people) + 1), nan=const.MOST_SIBLINGS
        )
        most = np.clip(room, const.LEAST_SIBLINGS, const.MOST_SIBLINGS)[inside.state[firsts]]
        drawn = np.maximum(held * ((1 + most) ** rng.random(len(held)) - 1), _LEAST_REST)
        people = np.where(
            np.isnan(lacking), drawn, np.minimum(lacking, const.MOST_SIBLINGS * held + _LEAST_REST)
        )
        rest = self.outside(beside, TRACT).but(people=people, county=inside.county[firsts], place=0)
        return divided(
            rng, rest, np.ceil(2 * people / const.PEOPLE_PER_TRACT).astype(np.int64), const.TRACT_SPREAD
        )


def _middles(rng: np.random.Generator, groups: Ints, sizes: Floats) -> Floats:
    """Where each item's middle falls when each group's items are laid end to end in a random order."""
    order = np.lexsort((rng.random(len(groups)), groups))
    ends = np.cumsum(sizes[order])
    lengths = np.unique(groups, return_counts=True)[1]
    firsts = np.arange(len(order)) - ranks(lengths)
    middles = np.empty(len(order))
    middles[order] = ends - sizes[order] / 2 - (ends - sizes[order])[firsts]
    return np.maximum(middles, 0)


def _packed(rng: np.random.Generator, fragments: Pieces, rurality: Floats) -> Pieces:
    """The fragments in tracts: as blocks where a tract holds any of the upload, and else as whole tracts."""
    counties = np.unique(
        fragments.county * (fragments.state.max() + 1) + fragments.state, return_inverse=True
    )[1]
    middles = _middles(rng, counties, fragments.people) / const.PEOPLE_PER_TRACT
    keys = counties * (int(middles.max()) + 1) + middles.astype(np.int64)
    _, firsts, tracts = np.unique(keys, True, True)
    extents = fragments.people / const.PEOPLE_PER_TRACT
    fragments = fragments.but(tract=tracts, order=middles - extents / 2)
    neighbours = np.full(len(firsts), -1)
    np.maximum.at(neighbours, tracts, fragments.leaf)
    touched = neighbours >= 0
    whole = fragments.take(firsts[~touched]).but(people=sums_by(tracts, fragments.people)[~touched])
    cut = fragments.but(like=np.where(fragments.leaf < 0, neighbours[tracts], fragments.leaf)).take(
        touched[tracts]
    )
    blocks = blocks_of(
        rng, cut, block_numbers(rng, cut.people * rurality[cut.like]), extents[touched[tracts]]
    )
    blocks = blocks.but(order=blocks.order + rng.normal(0, const.MINGLING, len(blocks)))
    return Pieces.joined([whole, blocks])

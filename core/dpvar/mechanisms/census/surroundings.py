"""Draws the geography that an upload lacks: the blocks within its leaves, and the rest of their parents.

A parent that is not known to be whole is drawn as if something were missing. Where its size is not known
either, it is as likely to be twice the upload as to be twice that again, up to what its state can hold.
"""

from collections.abc import Mapping

import numpy as np
from scipy import special

from dpvar.arrays import Bools, Floats, Ints, sums_by
from dpvar.census.states import COUNTIES, POPULATIONS, WITH_TRIBAL_AREAS
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census.frame import BLOCK, BLOCK_GROUP, COUNTY, STATE, TRACT, Frame
from dpvar.mechanisms.census.pieces import Pieces, block_numbers, blocks_of, divided, ranks, scaled

OUTSIDE = 1 << 40
"""Labels from here on are of drawn geographies."""


class Surroundings:
    """`people` are in the leaves, and `lacking` is in people too."""

    def __init__(self, frame: Frame, people: Floats, lacking: Mapping[str, Floats]) -> None:
        self.frame, self.people, self.lacking = frame, people, lacking
        depths = {"state": STATE, "county": COUNTY, "tract": TRACT, "block_group": BLOCK_GROUP}
        self.leaves = Pieces.of(
            len(frame),
            leaf=np.arange(len(frame)),
            like=np.arange(len(frame)),
            people=people,
            floor=frame.depth,
            place=frame.places,
            school_district=frame.school_districts,
            tribal_area=frame.tribal_areas,
            order=np.arange(len(frame)),
            **{level: frame.labels[depth] for level, depth in depths.items() if depth <= frame.depth},
        )

    def draw(self, rng: np.random.Generator) -> Pieces:
        parts, depth = [self.leaves], self.frame.depth
        if self.frame.is_areas and depth >= TRACT:
            parts = [self._urban_and_rural(rng)]
        elif depth == BLOCK_GROUP:
            parts = [blocks_of(rng, self.leaves, block_numbers(rng, self.people))]
        if depth > TRACT and self.lacking["tract"].any():
            parts.append(self._rest_of_tracts(rng))
        if depth > COUNTY and self.lacking["county"].any():
            parts.append(self._rest_of_counties(rng, Pieces.joined(parts)))
        return self.within_states(rng, Pieces.joined(parts) if parts[1:] else parts[0])

    def within_states(self, rng: np.random.Generator, pieces: Pieces) -> Pieces:
        """With the counties that their states lack, and a tribal part where the upload does not show one."""
        if self.lacking["state"].any():
            pieces = Pieces.joined([pieces, self._rest_of_states(rng, pieces)])
        if self.frame.has("aian_area"):
            return pieces
        split = np.array([state in WITH_TRIBAL_AREAS for state in self.frame.states])
        return _with_tribal_parts(rng, pieces, np.flatnonzero(split & (self.lacking["state"] == 0)))

    def _urban_and_rural(self, rng: np.random.Generator) -> Pieces:
        """The two parts of each tract or block group, as blocks whose codes mingle."""
        frame = self.frame
        parents, sizes = frame.labels[-1], frame.sums(frame.depth, self.people)[frame.labels[-1]] + 1
        extents = 0.4 * self.people / sizes
        starts = self.leaves.but(
            order=frame.firsts(frame.depth)[parents] + (0.4 - extents) * ranks(np.bincount(parents))
        )
        blocks = blocks_of(rng, starts, block_numbers(rng, self.people), extents)
        return blocks.but(order=blocks.order + rng.normal(0, 0.4 * const.MINGLING, len(blocks)))

    def _rest_of_tracts(self, rng: np.random.Generator) -> Pieces:
        """Codes that the upload skips are drawn where they fall, and the remainder at the tract's end."""
        frame, lacking, tracts = self.frame, self.lacking["tract"], self.frame.labels[TRACT]
        skipped_blocks, skipped_groups = (skipped * (lacking != 0)[tracts] for skipped in self._skipped())
        inhabited = (
            (self.people > 0).mean() if (self.people == 0).any() else rng.uniform(0, const.INHABITED_BLOCKS)
        )
        blocks = rng.binomial(skipped_blocks, inhabited)
        typical = frame.sums(TRACT, self.people) / np.maximum(frame.sums(TRACT, self.people > 0), 1)
        before = blocks * np.where(typical > 0, typical, const.PEOPLE_PER_BLOCK)[tracts]
        groups = scaled(rng, skipped_groups * const.PEOPLE_PER_BLOCK_GROUP, const.TRACT_SPREAD, len(frame))
        blocks += block_numbers(rng, groups) * (groups > 0)
        before += groups
        gaps = frame.sums(TRACT, before)
        likelihood, after = _beyond(rng, frame.sums(TRACT, self.people) + gaps)
        known = np.where(np.isnan(lacking), 1, lacking / (gaps + after))
        lasts = np.append(frame.firsts(TRACT)[1:], len(frame)) - 1
        early = self.leaves.but(people=before * known[tracts], order=self.leaves.order - 0.5)
        late = self.leaves.take(lasts).but(people=after * known, order=lasts + 0.5, block_group=OUTSIDE)
        # A tract that is large already may lack nothing, and then its last optimised block group is whole.
        apart = np.isnan(lacking) & (rng.random(len(lacking)) > likelihood)
        rest = Pieces.joined([early, late.but(place=np.where(apart, OUTSIDE, late.place))]).but(leaf=-1)
        if self._is_one_place():
            rest = rest.but(place=OUTSIDE)
        return blocks_of(
            rng, rest, np.concatenate([blocks, block_numbers(rng, late.people) * (lacking != 0)])
        )

    def _is_one_place(self) -> bool:
        """Whether the upload looks like all of one city's blocks, so that the rest are outside the city."""
        frame = self.frame
        named = frame.has("place") and frame.columns["place"][0].as_py().strip("9")
        return bool(named and (frame.places == frame.places[0]).all() and frame.size(BLOCK_GROUP) > 1)

    def _skipped(self) -> tuple[Ints, Ints]:
        """Before each leaf: how many codes of blocks, and how many of block groups, are not in the upload."""
        frame, numbers = self.frame, self.frame.code_numbers()  # An urban or rural part has none.
        groups, blocks = np.divmod(numbers, 1000) if frame.depth == BLOCK else (numbers, 0 * numbers)

        def gaps(codes: Ints, parents: int, before_first: int) -> Ints:
            previous = np.roll(codes, 1)
            previous[frame.firsts(parents)] = before_first
            return np.asarray(np.maximum(codes - previous - 1, 0) * (numbers >= 0))

        open_groups = (self.lacking["block_group"] != 0)[frame.labels[BLOCK_GROUP]]
        return gaps(blocks, BLOCK_GROUP, -1) * open_groups, gaps(groups, TRACT, 0)

    def _rest_of_counties(self, rng: np.random.Generator, so_far: Pieces) -> Pieces:
        frame, lacking = self.frame, self.lacking["county"]
        firsts, held = frame.firsts(COUNTY), sums_by(so_far.county, so_far.people)
        uploaded = np.bincount(frame.labels[COUNTY][frame.firsts(TRACT)])
        states = frame.labels[STATE][firsts]
        room = (
            self.room(so_far)
            / const.PEOPLE_PER_TRACT
            / np.maximum(sums_by(states, uploaded * (lacking != 0)), 1)
        )
        drawn = uploaded * (
            (1 + np.nan_to_num(room, nan=const.MOST_SIBLINGS)[states]) ** rng.random(len(firsts)) - 1
        )
        stated = (lacking - held + frame.sums(COUNTY, self.people)) / const.PEOPLE_PER_TRACT
        wanted = np.where(np.isnan(lacking), drawn, stated)
        times = (np.clip(np.rint(wanted), 1, const.MOST_SIBLINGS * uploaded) * (lacking != 0)).astype(
            np.int64
        )
        rest = self.outside(firsts, TRACT).but(people=times * const.PEOPLE_PER_TRACT)
        return divided(rng, rest, times, const.TRACT_SPREAD).but(tract=OUTSIDE + ranks(times))

    def _rest_of_states(self, rng: np.random.Generator, so_far: Pieces) -> Pieces:
        frame, lacking = self.frame, self.lacking["state"]
        pairs = np.unique(so_far.county * len(frame.states) + so_far.state)
        present = np.bincount(pairs % len(frame.states))
        absent = np.array([COUNTIES.get(state, np.inf) for state in frame.states]) - present
        lacks_nothing_yet = sums_by(so_far.state, so_far.leaf < 0) == 0
        absent = np.maximum(absent, lacks_nothing_yet)
        times = (np.minimum(absent, const.MOST_SIBLINGS * present) * (lacking != 0)).astype(np.int64)
        each = self.room(so_far) / np.maximum(absent, 1)
        each = np.where(
            each > const.PEOPLE_PER_TRACT,
            each,
            np.where(each > 0, const.PEOPLE_PER_TRACT, const.PEOPLE_PER_COUNTY),
        )
        rest = self.outside(frame.firsts(STATE), COUNTY).but(people=times * each)
        return divided(rng, rest, times, const.COUNTY_SPREAD).but(county=OUTSIDE + ranks(times))

    def outside(self, beside: Ints, floor: int) -> Pieces:
        """A piece of the rest for each of these leaves, with their labels."""
        return self.leaves.take(beside).but(
            leaf=-1, floor=floor, tribal_area=0, place=OUTSIDE, school_district=OUTSIDE
        )

    def room(self, so_far: Pieces) -> Floats:
        """How many more people each state has, or NaN if that is not known."""
        published = np.array([POPULATIONS.get(state, np.nan) for state in self.frame.states])
        room = published - sums_by(so_far.state, so_far.people)
        return np.asarray(np.where(room > 0, room, np.nan))


def with_tract_subsets(rng: np.random.Generator, pieces: Pieces) -> Pieces:
    """Some whole tracts as two parts in different places, which the DHC's spine keeps apart."""
    is_cut = (
        (pieces.floor == TRACT) & (pieces.leaf >= 0) & (rng.random(len(pieces)) < const.TRACTS_IN_TWO_PLACES)
    )
    cut, twice = pieces.take(is_cut), np.full(np.count_nonzero(is_cut), 2)
    parts = divided(rng, cut, twice, const.COUNTY_SPREAD).but(floor=BLOCK_GROUP, place=ranks(twice))
    return Pieces.joined([pieces.take(~is_cut), parts])


def _beyond(rng: np.random.Generator, held: Floats) -> tuple[Floats, Floats]:
    """The chance that a tract has more people than it is known to hold, and how many more if it does."""
    median = const.PEOPLE_PER_TRACT * np.exp(-(const.TRACT_SPREAD**2) / 2)
    tail = special.log_ndtr(-np.log(np.maximum(held, 1) / median) / const.TRACT_SPREAD)
    size = median * np.exp(-const.TRACT_SPREAD * special.ndtri_exp(tail + np.log1p(-rng.random(len(held)))))
    return np.exp(tail), np.maximum(size - held, 1)


def _with_tribal_parts(rng: np.random.Generator, pieces: Pieces, states: Ints) -> Pieces:
    """In each of these states one block, or a small part of one larger piece, becomes tribal."""
    if not len(states):
        return pieces
    candidates: Bools = pieces.people > 0
    order = np.flatnonzero(candidates)[np.argsort(pieces.state[candidates], kind="stable")]
    first, stop = np.searchsorted(pieces.state[order], [states, states + 1])
    chosen = order[rng.integers(first[first < stop], stop[first < stop])]
    blocks, larger = chosen[pieces.floor[chosen] == BLOCK], chosen[pieces.floor[chosen] < BLOCK]
    parts = pieces.take(larger).but(people=pieces.people[larger] * const.TRIBAL_SHARE, tribal_area=1)
    joined = Pieces.joined([pieces, parts])
    joined.tribal_area[blocks] = 1
    return joined

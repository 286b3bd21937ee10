"""Completes an upload into a table that the Bureau's mechanism could have run on.

The result adds up exactly to the upload in its own geographies and categories, and as nearly as it can
to any other published lines. Everything else in it is drawn, anew for each replicate, and is never reported.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dpvar.arrays import Bools, Floats, Ints, batches, sums_by
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census.areas import AreaSurroundings
from dpvar.mechanisms.census.detail import Detail
from dpvar.mechanisms.census.diversity import Diversity
from dpvar.mechanisms.census.frame import BLOCK, BLOCK_GROUP, COUNTY, STATE, TRACT
from dpvar.mechanisms.census.pieces import TYPICAL_PEOPLE, Pieces
from dpvar.mechanisms.census.production import Production, Stage
from dpvar.mechanisms.census.published import others_in
from dpvar.mechanisms.census.quarters import Quarters, facilities, residents_of
from dpvar.mechanisms.census.shares import Entries, Lists
from dpvar.mechanisms.census.surroundings import Surroundings, with_tract_subsets
from dpvar.mechanisms.census.upload import Upload
from dpvar.release.histograms import Histograms
from dpvar.spec.release import ROOT

REGION_PIECES = 300_000
"""About the most blocks that are completed at once, unless one state has more."""


@dataclass(frozen=True, eq=False)
class Completed:
    """`entries` have a piece as their row, and the production run's cells."""

    pieces: Pieces
    entries: Entries
    housed: Bools
    """Which pieces have housing, and so may have people in households."""


class Completion:
    """Works in *groups*: the upload's possible cells, then those outside its universe, then anyone."""

    def __init__(self, upload: Upload, production: Production) -> None:
        self._upload, self.production, self.cell_map, flat = (
            upload,
            production,
            upload.cell_map,
            production.rates,
        )
        self.frame = frame = upload.frame
        self._per_record = const.PEOPLE_PER_UNIT if production.counts == "housing units" else 1.0
        self._household = const.PEOPLE_PER_HOUSEHOLD if production.counts == "people" else 1.0
        # Numbered by the run's cells, so that the order in which a spec lists categories changes no draw.
        firsts = np.full(upload.cells + 1, len(flat))
        firsts[np.where(flat > 0, self.cell_map, -1)[::-1]] = np.arange(len(flat))[::-1]
        shown = np.argsort(firsts[:-1])[: np.count_nonzero(firsts[:-1] < len(flat))]
        self._outside, self._anyone, self._width = len(shown), len(shown) + 1, len(shown) + 2
        self._group_of = np.full(upload.cells + 1, self._outside)
        self._group_of[shown] = np.arange(len(shown))
        self.possible: Bools = self._group_of[:-1] != self._outside
        """Which of the upload's cells anyone can be in."""
        self.share = float(flat[self.cell_map >= 0].sum() / flat.sum())
        """Of the nation, in the upload's universe."""

        counted = np.maximum(upload.counts.matrix(upload.cells) @ self.possible, 0)
        self._housing = (
            frame.numbers("housing_units") if self._per_record == 1 else np.full(len(frame), np.nan)
        )
        units = counted if upload.has_counts and self.share == 1 else frame.numbers("housing_units")
        self.units: Floats = np.where((units >= counted) & (self._per_record != 1), units, np.nan)
        """In a table of housing: each leaf's exact number of units, or NaN if the upload does not say."""
        self._others = self._uncounted(counted, upload.has_counts)
        self._others_group = self._outside if upload.has_counts else self._anyone
        self.people: Floats = (counted + self._others) * self._per_record
        """About how many live in each leaf."""
        self._parents: dict[int, Lists] = {}

    def region_states(self) -> list[slice]:
        frame = self.frame
        pieces = self.people / const.PEOPLE_PER_BLOCK if frame.depth == BLOCK_GROUP else np.ones(len(frame))
        runs = batches(frame.sums(STATE, pieces).astype(np.int64), REGION_PIECES)
        return [slice(0, len(frame.states))] if frame.is_areas else runs

    def regions(self) -> Iterator[tuple[slice, "Completion"]]:
        """Runs of whole states, and their leaves. Completing one at a time bounds a nation's memory."""
        frame, runs = self.frame, self.region_states()
        if len(runs) == 1:
            yield slice(0, len(frame)), self
            return
        firsts = np.append(frame.firsts(STATE), len(frame)).tolist()
        for leaves in (slice(firsts[run.start], firsts[run.stop]) for run in runs):
            region = Completion(self._upload.part(leaves), self.production)
            if not self._upload.layers:  # Nothing else in it differs between regions.
                region._detail = self._detail
            yield leaves, region

    @cached_property
    def _uploaded(self) -> Entries:
        counts = self._upload.counts
        uploaded = Entries(counts.row_of_entries(), self._group_of[counts.cells], counts.values)
        ordered = uploaded.take(self.possible[counts.cells]).histograms(len(self.frame), self._width)
        return Entries(ordered.row_of_entries(), ordered.cells, ordered.values)

    @cached_property
    def _quarters(self) -> Quarters:
        return Quarters(
            self.frame, self._detail.by_type.reshape(-1, self._width), self._uploaded, self.people
        )

    @cached_property
    def _detail(self) -> Detail:
        return Detail(self.production, self._group_of[self.cell_map], self._width, self._upload.layers)

    @cached_property
    def _lacking(self) -> dict[str, Floats]:
        """In people."""
        return {level: gaps * self._per_record / self.share for level, gaps in self._upload.lacking.items()}

    @cached_property
    def _surroundings(self) -> Surroundings:
        frame = self.frame
        is_nation = frame.level == ROOT and not self._lacking[ROOT].any()
        kind = AreaSurroundings if frame.is_areas and frame.depth < TRACT and not is_nation else Surroundings
        return kind(frame, self.people, self._lacking)

    @cached_property
    def _diversity(self) -> Diversity:
        return Diversity(self.frame, self.people, self._lacking.get("county"))

    @cached_property
    def _likeness(self) -> dict[int, tuple[Ints, float]]:
        """By a drawn piece's floor: what it is like. Blocks are like their tract, or the area beside them."""
        frame = self.frame
        labels = [frame.labels[min(depth, frame.depth)] for depth in (STATE, COUNTY, TRACT)]
        beside = np.arange(len(frame)) if frame.is_areas else labels[-1]
        return {
            COUNTY: (labels[0], const.STRANGERS),
            TRACT: (labels[1], const.STRANGERS),
            BLOCK: (beside, 1e-9),
        }

    def draw(self, rng: np.random.Generator, stage: Stage) -> Completed:
        """With the detail that a stage, and those before it, need."""
        pieces, leaves = self._surroundings.draw(rng), len(self.frame)
        if len(self.production.stages) > 1 and self.frame.level == "tract":
            pieces = with_tract_subsets(rng, pieces)
        rest = np.flatnonzero(pieces.leaf < 0)
        rows = pieces.leaf.copy()
        rows[rest] = leaves + np.arange(len(rest))
        entries = Entries.joined([self._leaves(), self._rest(rng, pieces.take(rest))])
        if self.production.type_count > 1:
            entries = self._quarters.housed(rng, entries, np.concatenate([self.people, pieces.people[rest]]))
            entries = self._detail.housed(rng, entries, np.append(np.arange(leaves), np.full(len(rest), -1)))
        entries = self._in_pieces(rng, entries, rows, pieces.people)
        # The detail comes last, so that a stage's input does not depend on how many more are run.
        housed, mix = self._housed(rng, pieces, entries), self._diversity.draw(rng, pieces)
        entries = self._detail.draw(rng, entries, mix, pieces.leaf, stage.steps, self._household)
        return Completed(pieces, entries, housed)

    def _uncounted(self, counted: Floats, has_counts: bool) -> Floats:
        """How many each leaf holds outside the upload's universe, or in all if the upload has no counts."""
        frame = self.frame
        if has_counts and self.share == 1:
            return np.zeros(len(frame))
        typical = np.full(
            len(frame), TYPICAL_PEOPLE.get(frame.level, const.PEOPLE_PER_TRACT) / self._per_record
        )
        typical = np.where(np.isnan(self._housing), typical, self._housing * const.PEOPLE_PER_UNIT)
        # A few people say little about how many others a small geography has.
        by_ratio = has_counts and (self.share > 0.2 or (frame.depth <= COUNTY and not frame.is_areas))
        guessed = typical * (1 - self.share * has_counts)
        if by_ratio and self._per_record == 1 and self.share > 0.5:
            guessed = counted * (1 / self.share - 1)
        elif by_ratio:
            # Nor does a zero of a minority, or of some kinds of housing, make a geography empty.
            least = const.PEOPLE_PER_BLOCK / self._per_record * (1 - self.share) * (self._per_record != 1)
            guessed = np.where(counted > 0, np.maximum(counted * (1 / self.share - 1), least), guessed)
        if has_counts and self._per_record == 1:
            guessed = np.fmax(guessed, residents_of(frame) - counted)
        stated = frame.numbers("population" if self._per_record == 1 else "housing_units") - counted
        at_least, exactly = others_in(self._upload.layers, self.cell_map < 0, counted)
        stated = np.where(exactly >= 0, exactly, stated)
        return np.rint(np.where(stated >= 0, stated, np.maximum(guessed, at_least)))

    def _leaves(self) -> Entries:
        if not len(rows := np.flatnonzero(self._others)):
            return self._uploaded
        others = Entries(rows, np.full(len(rows), self._others_group), self._others[rows])
        joined = Entries.joined([self._uploaded, others])
        return joined.take(np.argsort(joined.rows, kind="stable"))

    def _list_parents(self, floor: int) -> Lists:
        """For each parent of a drawn piece: that piece's groups, by their shares.

        Groups of residents are left to `Quarters`, which draws them by the facility. A few of each type in
        every piece would all be overcounted, at the cost of the upload's.
        """
        spread = ~self._quarters.resident if self.production.type_count > 1 else np.ones(self._width, bool)
        labels, strangers = self._likeness[floor]
        count = int(labels[-1]) + 1
        uploaded = Entries(labels[self._uploaded.rows], self._uploaded.cells, self._uploaded.values)
        kept = (uploaded.values > 0) & spread[uploaded.cells]
        sums: Histograms = uploaded.take(kept).histograms(count, self._width)
        rows = sums.row_of_entries()
        inside = (1 - strangers) * self.share * sums.values / sums_by(rows, sums.values)[rows]
        outside = (1 - strangers) * (1 - self.share) * (sums.lengths > 0) * spread[self._outside]
        return Lists.of(
            count,
            np.concatenate([rows, np.arange(count), np.arange(count)]),
            np.concatenate([sums.cells, np.full(count, self._outside), np.full(count, self._anyone)]),
            np.concatenate([inside, outside, np.full(count, strangers)]),
        )

    def _rest(self, rng: np.random.Generator, rest: Pieces) -> Entries:
        """The people drawn around the upload, in rows that follow the leaves'."""
        parts = [self._uploaded.take(np.zeros(0, np.int64))]
        for floor in np.unique(rest.floor).tolist():
            rows = np.flatnonzero(rest.floor == floor)
            records = np.ceil(rest.people[rows] / self._per_record)
            if floor not in self._parents:
                self._parents[floor] = self._list_parents(floor)
            shared = self._parents[floor].share(rng, records, self._likeness[floor][0][rest.like[rows]])
            parts.append(Entries(len(self.frame) + rows[shared.rows], shared.cells, shared.values))
        joined = Entries.joined(parts)
        return joined.take(np.argsort(joined.rows, kind="stable"))

    def _in_pieces(self, rng: np.random.Generator, entries: Entries, rows: Ints, sizes: Floats) -> Entries:
        """Shares each row's people among its pieces, given each piece's row. Residents go by the facility."""
        count = int(rows.max()) + 1
        if count == len(rows):
            return Entries(np.argsort(rows)[entries.rows], entries.cells, entries.values)
        order = np.argsort(rows, kind="stable")
        pieces = Lists(np.searchsorted(rows[order], np.arange(count + 1)), order, sizes[order] + 1e-9)
        types = entries.cells // self._width
        households, residents = entries.take(types == 0), entries.take(types > 0)
        keys, lists = np.unique(
            residents.rows * self.production.type_count + types[types > 0], return_inverse=True
        )
        homes = facilities(keys % self.production.type_count, sums_by(lists, residents.values, len(keys)))
        sites = pieces.share(rng, homes, keys // self.production.type_count)
        among = Lists.of(len(keys), sites.rows, sites.cells, sites.values)
        parts = []
        for some, options, own in ((households, pieces, households.rows), (residents, among, lists)):
            shared = options.share(rng, some.values, own, self._household)
            parts.append(Entries(shared.cells, some.cells[shared.rows], shared.values))
        return Entries.joined(parts)

    def _housed(self, rng: np.random.Generator, pieces: Pieces, entries: Entries) -> Bools:
        in_households = entries.rows[entries.cells < self._width]
        occupied = np.bincount(in_households, minlength=len(pieces)) > 0
        if self._per_record != 1:
            return occupied
        own = np.maximum(pieces.leaf, 0)
        units = np.where(pieces.leaf >= 0, self._housing[own], 1)
        guessed = rng.random(len(pieces)) < const.HOUSED_BUT_EMPTY if self.frame.depth == BLOCK else True
        return np.asarray(occupied | np.where(np.isnan(units), guessed, units > 0))

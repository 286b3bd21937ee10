"""Who lives in group quarters, which the spine keeps apart from households."""

import numpy as np

from dpvar.arrays import Bools, Floats, Ints, sums_by
from dpvar.census.vocabulary import HHGQ
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census.frame import Frame
from dpvar.mechanisms.census.shares import Entries, Lists

_TYPES = np.arange(1, len(HHGQ))
_FACILITIES = const.HHGQ_SHARES[_TYPES] / const.FACILITY_SIZES[_TYPES]
"""For each person in the nation."""
_MEAN_SIZE = const.HHGQ_SHARES[_TYPES].sum() / _FACILITIES.sum()
_BY_FACILITY = Lists.of(1, 0 * _TYPES, _TYPES, _FACILITIES)
_BY_RESIDENT = Lists.of(1, 0 * _TYPES, _TYPES, const.HHGQ_SHARES[_TYPES])


class Quarters:
    """`rates` has shape (types, the upload's cells). An entry's cell is `type * cells + its own cell`."""

    def __init__(self, frame: Frame, rates: Floats, leaves: Entries, people: Floats) -> None:
        self.cells = rates.shape[1]
        self.usual = rates.argmax(axis=0)
        """For each of the upload's cells: the type that it is in until it is moved."""
        with np.errstate(invalid="ignore"):
            self._fit = np.nan_to_num(
                rates / rates.sum(axis=0) / rates.sum(axis=1, keepdims=True) * rates.sum()
            )
        self._movable = (rates > 0).sum(axis=0) > 1
        self.resident: Bools = (rates[0] == 0) & rates.any(axis=0)
        """Which of the upload's cells are of group quarters alone."""
        shown = self.resident[leaves.cells]
        in_shown = sums_by(leaves.rows[shown], leaves.values[shown], len(frame))
        # The last cell, anyone, never tells households from group quarters.
        shows = not (rates[0] * rates[1:].sum(axis=0))[:-1].any()

        total = in_shown if shows else frame.numbers("gq_population")
        total = np.where(np.isnan(total) & (frame.numbers("housing_units") == 0), people, total)
        self._given, self._total = _listed(frame, total)

    def housed(self, rng: np.random.Generator, entries: Entries, people: Floats) -> Entries:
        """The entries by type. Rows beyond the leaves are drawn, and `people` has a number for each row."""
        total = np.concatenate([self._total, np.full(len(people) - len(self._total), np.nan)])
        unknown, known = np.flatnonzero(np.isnan(total)), np.flatnonzero(total > 0)
        drawn = _BY_FACILITY.share(rng, 1.0 * rng.poisson(people[unknown] * _FACILITIES.sum()), 0 * unknown)
        drawn = Entries(unknown[drawn.rows], drawn.cells, drawn.values * const.FACILITY_SIZES[drawn.cells])
        # Nobody can be moved into a cell of residents, so a drawn row's facilities then bring their own.
        brought = (drawn.rows >= len(self._total)) & self.resident.any()
        wanted = Entries.joined([self._given, drawn.take(~brought), _typed(rng, known, total[known])])
        moved = self._moved(rng, entries, wanted, len(people))
        if not brought.any():
            return moved
        anyone = drawn.cells * self.cells + self.cells - 1
        return Entries.joined([moved, Entries(drawn.rows, anyone, drawn.values).take(brought)])

    def _moved(self, rng: np.random.Generator, entries: Entries, wanted: Entries, rows: int) -> Entries:
        involved = np.zeros(rows, bool)
        involved[wanted.rows] = True
        values, parts = entries.values.copy(), []
        movable = np.flatnonzero(involved[entries.rows] & self._movable[entries.cells] & (values >= 1))
        for kind in (
            np.argsort((self._fit[_TYPES] > 0).sum(axis=1), kind="stable") + 1
        ):  # The choosiest first.
            own = wanted.cells == kind
            short = sums_by(wanted.rows[own], wanted.values[own], rows)
            candidates = movable[short[entries.rows[movable]] > 0]
            fit = self._fit[kind, entries.cells[candidates]]
            for tier in (candidates[fit >= const.LIKELY], candidates[(fit > 0) & (fit < const.LIKELY)]):
                taken = _sample(rng, entries.rows[tier], np.floor(values[tier]), short)
                values[tier] -= taken
                short = short - sums_by(entries.rows[tier], taken, rows)
                parts.append(Entries(entries.rows[tier], kind * self.cells + entries.cells[tier], taken))
        stayed = Entries(entries.rows, self.usual[entries.cells] * self.cells + entries.cells, values)
        moved = Entries.joined([stayed, *parts])
        return moved.take(moved.values != 0)


def _listed(frame: Frame, total: Floats) -> tuple[Entries, Floats]:
    """The residents whose type the geography list gives, and how many others each leaf has, or NaN."""
    columns = [[f"{kind}_{what}" for kind in HHGQ[1:]] for what in ("population", "units")]
    if not any(frame.has(name) for names in columns for name in names):
        return Entries.none(), total
    given, units = (np.stack([frame.numbers(name) for name in names], axis=1) for names in columns)
    guessed = units * const.FACILITY_SIZES[_TYPES]
    scale = np.where(np.isnan(total), 1, total / np.maximum(guessed.sum(axis=1), 1))
    given = np.where(np.isnan(given), np.ceil(guessed * scale[:, None]), given)
    by_type = np.isfinite(given.sum(axis=1))
    rows, types = np.nonzero(given > 0)
    return Entries(rows, types + 1, given[rows, types]), np.where(
        by_type, 0, total - np.nansum(given, axis=1)
    )


def residents_of(frame: Frame) -> Floats:
    """How many live in each leaf's group quarters, or NaN if the geography list does not say."""
    by_type = sum(frame.numbers(f"{kind}_population") for kind in HHGQ[1:])
    return np.asarray(np.fmax(frame.numbers("gq_population"), by_type))


def facilities(types: Ints, residents: Floats) -> Floats:
    return np.asarray(np.ceil(np.abs(residents) / const.FACILITY_SIZES[types]).clip(1))


def _typed(rng: np.random.Generator, rows: Ints, residents: Floats) -> Entries:
    """A few residents share one facility. Many are in several, of any types."""
    homes = np.ceil(np.sqrt(residents / _MEAN_SIZE / 4))
    kinds = _BY_RESIDENT.share(rng, homes, 0 * rows)
    people = Lists.of(len(rows), kinds.rows, kinds.cells, kinds.values).share(
        rng, residents, np.arange(len(rows))
    )
    return Entries(rows[people.rows], people.cells, people.values)


def _sample(rng: np.random.Generator, rows: Ints, counts: Floats, wanted: Floats) -> Floats:
    """A systematic sample of `wanted[row]` people from each row's counts, or all of them. Rows are sorted."""
    if not len(rows):
        return counts
    distinct, firsts, own = np.unique(rows, True, True)
    sizes = sums_by(own, counts)
    ends = np.cumsum(counts)
    ends -= (ends - counts)[firsts][own]
    taken, start = (
        np.minimum(np.floor(wanted[distinct]), sizes)[own],
        np.floor(rng.random(len(sizes)) * sizes)[own],
    )
    whole = np.maximum(sizes, 1)[own]
    return np.asarray(
        np.minimum((ends * taken + start) // whole - ((ends - counts) * taken + start) // whole, counts)
    )

"""Which of a 2020 preset's answers are exact, and which counts it could not have published."""

from functools import cached_property

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Ints, one_hot, sums_by
from dpvar.census.geography import ISLAND_AREAS
from dpvar.census.vocabulary import HHGQ
from dpvar.errors import InputError, Problem
from dpvar.mechanisms.census.ceilings import check_ceilings
from dpvar.mechanisms.census.completion import Completion
from dpvar.mechanisms.census.frame import BLOCK, BLOCK_GROUP, STATE
from dpvar.mechanisms.census.quarters import residents_of
from dpvar.mechanisms.census.shown import Shown
from dpvar.mechanisms.census.wholeness import contradiction
from dpvar.mechanisms.interface import Certainty
from dpvar.release.model import Release
from dpvar.spec.base import MAX_PROBLEMS


class RowFacts:
    def __init__(self, release: Release, shown: Shown, completion: Completion) -> None:
        self._release, self._shown, self._completion = release, shown, completion
        self._frame, self._tree, self._production = completion.frame, release.tree, shown.production

    @cached_property
    def _types(self) -> Bools:
        """Which types of quarters each of the release's cells has."""
        production = self._production
        return np.asarray(
            (self._shown.members @ one_hot(production.types, production.type_count)).toarray() > 0
        )

    @property
    def draws_geography(self) -> bool:
        return self._frame.is_areas or self._frame.depth == BLOCK_GROUP or self._release.top_depth > STATE

    @cached_property
    def contradiction(self) -> str | None:
        """Why a geography that the upload calls whole cannot be."""
        release, share = self._release, self._completion.share
        assert release.census
        universe = set(release.census.preset.universe or ())
        per_person = (
            share if self._production.counts == "people" and universe <= {"voting_age", "sex"} else None
        )
        return contradiction(release, self._frame, per_person) if release.has_counts else None

    def check_runnable(self) -> None:
        assert self._release.census
        if self._release.census.is_outdated:
            message = (
                "this release has edits to an earlier dpvar's form of the preset, which cannot be rerun."
            )
            raise InputError.at("mechanism", f"{message} Upload it with the preset, and edit the new reply.")
        for state in (state for state in self._frame.states if state in ISLAND_AREAS):
            message = (
                f"state {state} is {ISLAND_AREAS[state]}. The Island Areas had censuses of their own, which "
                "this mechanism did not protect, so dpvar has no error bars for them. Remove those rows."
            )
            raise InputError.at("counts", message)

    def check_stages(self) -> None:
        shown, spec = self._shown, self._release.mechanism
        for cell in np.flatnonzero((shown.stage_of < 0) & (shown.sizes > 0))[:1].tolist():
            labels = ", ".join(self._release.schema.labels(cell).values())
            message = (
                f"the Bureau's run never counted ({labels}) by itself. Use the categories of its tables."
            )
            raise InputError.at("attributes", message)
        if self._production.stages[shown.stages - 1].is_sparse and not (spec.nonnegative and spec.integer):
            message = "so detailed a table is rerun only as the Bureau ran it."
            raise InputError.at("mechanism", f"{message} Remove `nonnegative` and `integer`.")

    def check_counts(self, possible: Bools) -> None:
        """`possible` marks the release's cells that anyone can be in."""
        leaves, schema = self._release.counts[-1], self._release.schema
        impossible = np.flatnonzero(~possible[leaves.cells] & (leaves.values != 0))
        problems = []
        for entry in impossible[:MAX_PROBLEMS].tolist():
            leaf = self._tree.ids[-1][int(np.searchsorted(leaves.starts, entry, side="right")) - 1]
            cell = ", ".join(f"{name}={label}" for name, label in schema.labels(leaves.cells[entry]).items())
            reason = (
                "outside the `universe`, or a structural zero"
                if self._completion.share < 1
                else "a structural zero"
            )
            message = f"the count is {leaves.values[entry]:g}, but this cell is {reason}. Correct the count."
            problems.append(Problem(f"counts, geography {leaf}, {cell}", message))
        if problems:
            raise InputError(*problems)
        self._frame.check_units()
        check_ceilings(self._release, self._frame)

    def certainty(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Ints:
        kinds = np.zeros((len(nodes), weights.shape[0]), np.int8)
        if (fixed := self._fixed[depth][nodes]).any():
            kinds[np.ix_(fixed, self.is_everyone(weights))] = Certainty.INVARIANT
        touched = (weights if (weights.data > 0).all() else weights != 0) @ self._types > 0
        kinds[~(self._open[depth][nodes] @ touched.T)] = Certainty.STRUCTURAL_ZERO
        return kinds

    def is_everyone(self, weights: sparse.csr_array) -> Bools:
        """Which answers are multiples of the run's whole population, if they have any of it."""
        shown, possible, count = self._shown, self._completion.possible, weights.shape[0]
        kept = possible[weights.indices] & (weights.data != 0)
        answers, own = np.repeat(np.arange(count), np.diff(weights.indptr))[kept], weights.data[kept]
        sizes = np.bincount(answers, minlength=count)
        alike = np.bincount(answers, own == own[np.searchsorted(answers, answers)], count)
        is_total = (sizes == 0) | ((alike == possible.sum()) & (self._completion.share == 1))
        some = shown.is_line & (shown.sizes > 0) & (shown.sizes < np.count_nonzero(self._production.rates))
        return np.asarray(is_total & (abs(weights) @ some == 0))

    @cached_property
    def _fixed(self) -> list[Bools]:
        """By depth: the nodes whose total is published without noise."""
        tree, release = self._tree, self._release
        if self._production.counts == "housing units":
            return [np.ones(tree.size(depth), bool) for depth in range(len(tree.levels))]
        assert release.census
        whole, states = release.census.lacking["state"] == 0, self._frame.labels[STATE]
        sizes, fixed = np.bincount(states), []
        for depth in range(len(tree.levels)):
            starts = tree.descendant_starts(depth, tree.leaf_depth)
            held = np.add.reduceat(whole[states] / sizes[states], starts[:-1])
            spanned = states[starts[1:] - 1] - states[starts[:-1]] + 1
            fixed.append(np.isclose(held, spanned, rtol=0, atol=0.5 / len(states)))
        return fixed

    @cached_property
    def people_by_type(self) -> np.ndarray:
        """Of shape (leaves, types): whether the upload has anyone who may be of each type."""
        counts = self._release.counts[-1]
        filled = (counts.values != 0, counts.cells, counts.starts)
        return np.asarray(sparse.csr_array(filled, (len(counts), self._shown.cells)) @ self._types)

    @cached_property
    def _open(self) -> list[Bools]:
        """By depth: which types of quarters can hold anyone at each node, of shape (nodes, types).

        A facility holds at least one person, so a type that is published empty has none. A zero of only some
        of its people, or of some kinds of housing, may be noise.
        """
        frame, release = self._frame, self._release
        open_ = self.people_by_type.copy()
        if not (release.has_counts and release.mechanism.nonnegative):
            open_[:] = True
        elif self._production.counts == "people":
            open_[:, 0] |= frame.numbers("housing_units") != 0
            open_[:, 1:] |= self._unseen_facilities
            open_ &= ~self._stated_empty
        else:
            open_[:, 0] |= self._completion.units != 0
        if frame.depth == BLOCK and release.has_counts and self._production.counts == "people":
            empty = (frame.numbers("housing_units") == 0) & (self._completion.people == 0)
            open_[empty & ~self._unseen_facilities.any(axis=1)] = False
        return self._tree.holding(open_)

    @property
    def _stated_empty(self) -> Bools:
        """Of shape (leaves, types): those that the geography list rules out."""
        frame = self._frame
        has_none = np.column_stack([frame.numbers(f"{kind}_population") == 0 for kind in HHGQ[1:]])
        empty = has_none | (frame.numbers("gq_population") == 0)[:, None]
        all_residents = residents_of(frame) >= self._completion.people
        return np.column_stack([(frame.numbers("housing_units") == 0) & all_residents, empty])

    @cached_property
    def _unseen_facilities(self) -> Bools:
        """Of shape (leaves, types of group quarters): where people outside the universe may live in one."""
        frame, production = self._frame, self._production
        in_part = sums_by(production.types, (self._completion.cell_map < 0) * production.rates)[1:] > 0
        unseen = np.tile(in_part, (len(frame), 1))
        for kind in np.flatnonzero(in_part).tolist():
            name = HHGQ[1 + kind]
            for column in ("population", "gq_population", f"{name}_population", f"{name}_units"):
                unseen[:, kind] &= frame.numbers(column) != 0
        return unseen

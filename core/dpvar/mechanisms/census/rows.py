"""Which of a 2020 preset's answers are exact, and which counts it could not have published."""

from functools import cached_property

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Ints
from dpvar.census.geography import ISLAND_AREAS
from dpvar.census.vocabulary import HHGQ
from dpvar.errors import InputError, Problem
from dpvar.mechanisms.census.ceilings import check_ceilings
from dpvar.mechanisms.census.completion import Completion
from dpvar.mechanisms.census.frame import BLOCK, BLOCK_GROUP, STATE
from dpvar.mechanisms.census.production import Production
from dpvar.mechanisms.census.wholeness import contradiction
from dpvar.mechanisms.interface import Certainty
from dpvar.release.model import Release
from dpvar.spec.base import MAX_PROBLEMS


class RowFacts:
    def __init__(self, release: Release, production: Production, completion: Completion) -> None:
        self._release, self._production, self._completion = release, production, completion
        self._frame, self._tree = completion.frame, release.tree
        types, width = production.rates.shape
        cells = np.flatnonzero((completion.cell_map >= 0) & (production.rates.reshape(-1) > 0))
        self._types = np.zeros((release.schema.size, types), bool)
        """Which types of quarters each of the upload's cells has."""
        self._types[completion.cell_map[cells], cells // width] = True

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

    def check_place(self) -> None:
        for state in (state for state in self._frame.states if state in ISLAND_AREAS):
            message = (
                f"state {state} is {ISLAND_AREAS[state]}. The Island Areas had censuses of their own, which "
                "this mechanism did not protect, so dpvar has no error bars for them. Remove those rows."
            )
            raise InputError.at("counts", message)

    def check_counts(self) -> None:
        leaves, schema = self._release.counts[-1], self._release.schema
        impossible = np.flatnonzero(~self._completion.possible[leaves.cells] & (leaves.values != 0))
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
        kinds[np.ix_(self._fixed[depth][nodes], self.is_total(weights) & self._counts_all)] = (
            Certainty.INVARIANT
        )
        touched = (weights != 0) @ (self._types & self._completion.possible[:, None])
        kinds[~(self._open[depth][nodes] @ touched.T)] = Certainty.STRUCTURAL_ZERO
        return kinds

    def is_total(self, weights: sparse.csr_array) -> Bools:
        """Which answers give one weight to everyone in the upload."""
        possible, count = self._completion.possible, weights.shape[0]
        kept = possible[weights.indices] & (weights.data != 0)
        answers, own = np.repeat(np.arange(count), np.diff(weights.indptr))[kept], weights.data[kept]
        sizes = np.bincount(answers, minlength=count)
        alike = np.bincount(answers, own == own[np.searchsorted(answers, answers)], count)
        return np.asarray((sizes == 0) | (alike == possible.sum()))

    @property
    def _counts_all(self) -> bool:
        return self._completion.share == 1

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
        return np.asarray(abs(counts.matrix(self._release.schema.size)) @ self._types.astype(float) > 0)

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
        else:
            open_[:, 0] |= self._completion.units != 0
        if frame.depth == BLOCK and release.has_counts and self._production.counts == "people":
            empty = (frame.numbers("housing_units") == 0) & (self._completion.people == 0)
            open_[empty & ~self._unseen_facilities.any(axis=1)] = False
        return self._tree.holding(open_)

    @cached_property
    def _unseen_facilities(self) -> Bools:
        """Of shape (leaves, types of group quarters): where people outside the universe may live in one."""
        frame, rates = self._frame, self._production.rates
        in_part = ((self._completion.cell_map.reshape(rates.shape) < 0) * rates).sum(axis=1)[1:] > 0
        unseen = np.tile(in_part, (len(frame), 1))
        for kind in np.flatnonzero(in_part).tolist():
            name = HHGQ[1 + kind]
            for column in ("population", "gq_population", f"{name}_population", f"{name}_units"):
                unseen[:, kind] &= frame.numbers(column) != 0
        return unseen

"""What TopDown's output must obey: structural zeros, invariants and bounds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa

from dpvar.arrays import Bools, Floats, Ints
from dpvar.errors import InputError, Problem, suggestion
from dpvar.release.model import CountTree
from dpvar.solvers.layout import TOTAL, Margins
from dpvar.spec.base import MAX_PROBLEMS
from dpvar.spec.topdown import TopDownSpec

_RESIDUE = 1e-3
"""A fractional release meets its bounds only to within its solver's tolerance."""


@dataclass(frozen=True, eq=False)
class BoundedRow:
    """A set of cells that is one row of `margin`, with the numbers of the spec's bounds on its sum."""

    margin: int
    cells: Bools
    bounds: list[int]


class Constraints:
    def __init__(self, spec: TopDownSpec, table: CountTree, margins: Margins) -> None:
        self.spec, self.table, self.margins = spec, table, margins
        schema, tree = table.schema, table.tree
        self.allowed = np.ones(schema.size, bool)
        for i, where in enumerate(spec.structural_zeros):
            self.allowed &= (
                schema.margin((), where, spec.recodes, f"mechanism.structural_zeros[{i}]").rows < 0
            )
        if not self.allowed.any():
            raise InputError.at("mechanism.structural_zeros", "they cover every cell. Remove some.")
        self._invariants = []
        for i, invariant in enumerate(spec.invariants):
            place = f"mechanism.invariants[{i}]"
            margin = margins.add(schema.margin(invariant.by, None, spec.recodes, place).rows)
            self._invariants.append((tree.depth(invariant.level, f"{place}.level"), margin))
        if spec.bounds and not spec.nonnegative:
            raise InputError.at("mechanism.bounds", "bounds need `nonnegative`. Turn it on, or remove them.")
        self.bounded = self._bounded_rows()

    def invariants(self, depth: int) -> list[int]:
        """The margins that are exact at a depth. Those of levels above the top one are dropped."""
        depth = max(depth, self.table.top_depth)
        return self.margins.finest(margin for level, margin in self._invariants if level >= depth)

    def constrained(self, depth: int) -> list[int]:
        """The invariants, and the bounds' margins that no invariant settles."""
        exact = self.invariants(depth)
        bounded = dict.fromkeys(row.margin for row in self.bounded)
        return exact + [m for m in bounded if not any(self.margins.refines(fine, m) for fine in exact)]

    @cached_property
    def failsafe_depth(self) -> int:
        """The deepest level whose nodes may fail to add up to their parents; the top level if none can.

        A parent that meets the sums of its children's limits on one margin can always be split. With two
        margins it may not be, unless the counts are free to be negative and fractional.
        """
        top, spec = self.table.top_depth, self.spec
        depths = range(top + 1, self.table.tree.leaf_depth + 1)
        can_fail = spec.failsafe and (spec.nonnegative or spec.integer)
        return max((d for d in depths if can_fail and len(self.constrained(d)) > 1), default=top)

    @cached_property
    def limits(self) -> list[tuple[Floats, Floats]]:
        """By depth: the least and greatest sums of `bounded`, each of shape (nodes, bounded rows)."""
        tree, limits = self.table.tree, []
        lower, upper = self._leaf_limits()
        for depth in range(tree.leaf_depth, -1, -1):
            if depth < tree.leaf_depth:
                lower, upper = (
                    np.add.reduceat(part, tree.child_starts[depth][:-1]) for part in (lower, upper)
                )
            if self.bounded and self.invariants(depth):
                lower, upper = self.tightened(self._sums(depth, self.allowed)[:, None], lower, upper)
            limits.append((lower, upper))
        return limits[::-1]

    def check(self) -> list[str]:
        """Refuses a release that breaks its own constraints, and returns warnings."""
        if problems := list(islice(self._breaches(), MAX_PROBLEMS)):
            raise InputError(*problems)
        warnings = []
        for row in self.bounded:
            for i in row.bounds:
                if exempt := np.count_nonzero(self._exempt(i, row)):
                    warnings.append(
                        f"Leaves with people but no {self.spec.bounds[i].column} ({exempt:,} of them) are "
                        "taken to hold group quarters, and that bound is not applied to them."
                    )
        return warnings

    def _bounded_rows(self) -> list[BoundedRow]:
        """Bounds on disjoint sets of cells share a margin, so that the rounder sees them as nested."""
        schema, spec = self.table.schema, self.spec
        sets: dict[bytes, tuple[Bools, list[int]]] = {}
        for i, bound in enumerate(spec.bounds):
            cells = schema.margin((), bound.where, spec.recodes, f"mechanism.bounds[{i}]").rows == 0
            sets.setdefault(cells.tobytes(), (cells, []))[1].append(i)
        partitions: list[Ints] = []
        homes = []
        for number, (cells, _) in enumerate(sets.values(), start=1):
            home = next((i for i, rows in enumerate(partitions) if not rows[cells].any()), len(partitions))
            if home == len(partitions):
                partitions.append(np.zeros(schema.size, np.int32))
            partitions[home][cells] = number
            homes.append(home)
        numbers = [self.margins.add(rows) for rows in partitions]
        return [BoundedRow(numbers[home], *entry) for home, entry in zip(homes, sets.values(), strict=True)]

    def _leaf_limits(self) -> tuple[Floats, Floats]:
        shape = (len(self.table.counts[-1]), len(self.bounded))
        lower, upper = np.zeros(shape), np.full(shape, np.inf)
        for column, row in enumerate(self.bounded):
            for i in row.bounds:
                bound, units = self.spec.bounds[i], self._units[i]
                lower[:, column] = np.maximum(lower[:, column], bound.lower * units)
                if bound.upper is not None:
                    most = np.where(self._exempt(i, row), np.inf, bound.upper * units)
                    upper[:, column] = np.minimum(upper[:, column], most)
        return (abs(np.ceil(lower - 1e-9)), np.floor(upper + 1e-9)) if self.spec.integer else (lower, upper)

    def tightened(self, totals: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """With `totals` exact, a row holds at most what the others need not, and at least the rest."""
        lower, upper = lower.copy(), np.minimum(upper, totals)
        for margin in {row.margin for row in self.bounded} - {TOTAL}:
            columns = [c for c, row in enumerate(self.bounded) if row.margin == margin]
            low, high = lower[:, columns], upper[:, columns]
            upper[:, columns] = np.minimum(high, totals - (low.sum(axis=1, keepdims=True) - low))
            if np.any([self.bounded[c].cells for c in columns], axis=0)[self.allowed].all():
                lower[:, columns] = np.maximum(low, totals - (high.sum(axis=1, keepdims=True) - high))
        return lower, upper

    def _sums(self, depth: int, cells: Bools) -> Floats:
        return np.asarray(self.table.counts[depth].view(len(cells)) @ cells.astype(float))

    def _exempt(self, bound: int, row: BoundedRow) -> Bools:
        if not self.spec.bounds[bound].exempt_occupied:
            return np.zeros(len(self._units[bound]), bool)
        return np.asarray((self._units[bound] == 0) & (self._sums(-1, row.cells) > 0))

    @cached_property
    def _units(self) -> list[Floats]:
        """For each of the spec's bounds, each leaf's number of units."""
        columns, units = self.table.geographies, []
        for i, bound in enumerate(self.spec.bounds):
            if bound.column not in columns.column_names:
                hint = suggestion(bound.column, columns.column_names)
                message = f'`geographies` has no column "{bound.column}". {hint}'
                raise InputError.at(f"mechanism.bounds[{i}].column", message)
            units.append(_unit_counts(columns[bound.column], bound.column, self.table.tree.ids[-1]))
        return units

    def _breaches(self) -> Iterator[Problem]:
        leaves, ids = self.table.counts[-1], self.table.tree.ids[-1]
        for entry in np.flatnonzero(~self.allowed[leaves.cells] & (leaves.values != 0)):
            leaf = ids[int(np.searchsorted(leaves.starts, entry, side="right")) - 1]
            labels = self.table.schema.labels(int(leaves.cells[entry]))
            yield Problem(
                f"counts, geography {leaf}, {', '.join(f'{name}={label}' for name, label in labels.items())}",
                f"the count is {leaves.values[entry]:g}, but this cell is a structural zero. "
                "Correct the count, or `structural_zeros`.",
            )
        lower, upper = self._leaf_limits()
        for column, row in enumerate(self.bounded if self.table.has_counts else ()):
            sums, bound = self._sums(-1, row.cells), self.spec.bounds[row.bounds[0]]
            cell = ", ".join(f"{name}={'|'.join(labels)}" for name, labels in bound.where.items()) or "total"
            least, most, units = lower[:, column], upper[:, column], self._units[row.bounds[0]]
            for leaf in np.flatnonzero((sums < least - _RESIDUE) | (sums > most + _RESIDUE)):
                yield Problem(
                    f"counts, geography {ids[int(leaf)]}, {cell}",
                    f"the count is {sums[leaf]:.15g}, but {units[leaf]:.15g} {bound.column} allow "
                    f"{least[leaf]:.15g} to {most[leaf]:.15g}. Correct the count, the units or the bound.",
                )


def _unit_counts(texts: pa.ChunkedArray, column: str, ids: pa.StringArray) -> Floats:
    try:
        units = np.asarray(texts.cast(pa.float64()).to_numpy())
    except pa.ArrowInvalid:
        units = np.array([_number(text) for text in texts.to_pylist()])
    for leaf in np.flatnonzero(~(np.isfinite(units) & (units >= 0)))[:1].tolist():
        message = f'"{texts[leaf]}" is not a number of units. Give 0 or more.'
        raise InputError.at(f'geographies, geography {ids[leaf]}, column "{column}"', message)
    return units


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan

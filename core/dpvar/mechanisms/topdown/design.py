"""A TopDown spec, resolved against a tree of counts into what the solvers need at each level."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from dpvar.arrays import Floats, Ints, Keys, offsets
from dpvar.errors import InputError, LimitError, suggestion
from dpvar.kernels.problem import HOLD, Layout, Level
from dpvar.mechanisms.noise import NOISE_CODES
from dpvar.mechanisms.topdown.budget import allocate
from dpvar.mechanisms.topdown.constraints import Constraints
from dpvar.release.content import text_keys
from dpvar.release.histograms import Histograms
from dpvar.release.model import CountTree
from dpvar.solvers.layout import TOTAL, Margins, arrange
from dpvar.spec.topdown import Passes, TopDownSpec

MAX_CELLS = 4_000_000
"""The root has a variable for every cell."""
MAX_TOTAL = 1e11
"""Beyond this, float64 cannot show that an answer is within a hundredth of a person."""
_WEIGHT_RANGE = 1e9
"""A variance further below the largest than this is an equality in all but name."""


@dataclass(frozen=True, eq=False)
class Nodes:
    """The part of a `Level` that differs from node to node."""

    counts: Histograms
    held: Histograms
    lower: Floats
    upper: Floats
    budget_class: Ints
    keys: Keys

    def fields(self) -> dict[str, Any]:
        kinds = {"starts": np.int64, "cells": np.int32, "values": np.float64}
        arrays = {
            prefix + name: np.require(getattr(histograms, name), kind, ["C", "W"])
            for prefix, histograms in (("", self.counts), ("held_", self.held))
            for name, kind in kinds.items()
        }
        limits = {"lower": np.ascontiguousarray(self.lower), "upper": np.ascontiguousarray(self.upper)}
        return (
            arrays
            | limits
            | {"budget_class": self.budget_class.astype(np.int64, copy=False), "node_keys": self.keys}
        )


class Design:
    def __init__(self, spec: TopDownSpec, table: CountTree, vast: bool = False) -> None:
        self.spec, self.table, self._vast = spec, table, vast
        self.magnitude = float(np.abs(table.counts[table.top_depth].values).sum())
        if table.schema.size > MAX_CELLS:
            message = f"topdown takes up to {MAX_CELLS:,} cells, and this has {table.schema.size:,}."
            raise LimitError.at("attributes", f"{message} Drop an attribute, or merge categories.")
        if self.magnitude > MAX_TOTAL:
            message = f"they add up to {self.magnitude:.3g}, and topdown takes up to {MAX_TOTAL:.0e}."
            raise LimitError.at("counts", f"{message} Check the count column.")
        self.margins = Margins(table.schema.canonical_rank)
        self._by: dict[tuple[str, ...], int] = {}
        self._margin([], "mechanism")  # Checks the recodes, used or not.
        self.margin_of = {
            m.name: self._margin(m.by, f"mechanism.measurements[{i}]")
            for i, m in enumerate(spec.measurements)
        }
        self.noise = allocate(spec, table.tree, table.top_depth)
        self.constraints = Constraints(spec, table, self.margins)
        passes = self._passes_by_depth()
        self.measured = {depth: self._measured(depth, *passes[depth]) for depth in self.noise}
        self._rounding = {depth: self._rounding_margins(*passes[depth]) for depth in self.noise}
        self._levels: dict[int, tuple[Layout, Level]] = {}

    @cached_property
    def domain(self) -> np.ndarray:
        """The cells that are not structural zeros, in canonical order."""
        cells = np.argsort(self.table.schema.canonical_rank).astype(np.int32)
        return np.asarray(cells[self.constraints.allowed[cells]])

    def level(self, depth: int) -> tuple[Layout, Level]:
        if depth not in self._levels:
            self._levels[depth] = self._compile(depth, self.constraints.constrained(depth))
        return self._levels[depth]

    def on(self, table: CountTree, nodes: Mapping[int, Nodes]) -> Self:
        """The same measurements and constraints on another tree, whose budget classes this one has too."""
        other = copy(self)
        other.table, other._levels = table, {}
        for depth, own in nodes.items():
            layout, level = self.level(depth)
            other._levels[depth] = layout, level._replace(**own.fields())
        other.noise = {
            depth: replace(self.noise[depth], budget_class=nodes[depth].budget_class) for depth in nodes
        }
        return other

    def for_failsafe(self, depth: int) -> tuple[Layout, Level, list[list[int]]]:
        """The level, with terms for its ancestors' invariants too, and which of the parent's terms to keep.

        The choices run from all of them to none, for where even the parent's margins cannot be split.
        """
        own, inherited = self.constraints.invariants(depth), self.constraints.invariants(0)
        limited = [*self.constraints.constrained(depth), *inherited]
        layout, level = self._compile(depth, limited)
        terms = range(layout.measurements, layout.measurements + layout.constraints)
        choices = [[TOTAL, *limited], [TOTAL, *inherited], [TOTAL, *own], []]
        return layout, level, [[term for term in terms if level.margin[term] in kept] for kept in choices]

    def weights(self, depth: int) -> np.ndarray:
        """The least-squares weights, of shape (budget classes, measurements), the lightest being 1."""
        variances = self.noise[depth].variances()
        largest = variances.max()
        return (
            np.ones_like(variances)
            if largest == 0
            else 1 / np.maximum(variances / largest, 1 / _WEIGHT_RANGE)
        )

    def _margin(self, by: list[str], place: str) -> int:
        if tuple(by) not in self._by:
            rows = self.table.schema.margin(by, None, self.spec.recodes, place).rows
            self._by[tuple(by)] = self.margins.add(rows)
        return self._by[tuple(by)]

    def _passes_by_depth(self) -> dict[int, tuple[Passes, str]]:
        tree, chosen = self.table.tree, {}
        for i, passes in enumerate(self.spec.passes):
            place = f"mechanism.passes[{i}]"
            for level in tree.levels if passes.levels is None else passes.levels:
                depth = tree.depth(level, f"{place}.levels")
                if depth in chosen:
                    raise InputError.at(f"{place}.levels", f'"{level}" has passes already. List it once.')
                chosen[depth] = (passes, place)
        return {depth: chosen.get(depth, (Passes(), "mechanism.passes")) for depth in self.noise}

    def _measured(self, depth: int, passes: Passes, place: str) -> list[tuple[int, int]]:
        """The pass and the margin of each measurement that the level takes."""
        level, place = self.table.tree.levels[depth], f"{place}.least_squares"
        pass_of: dict[str, int] = {}
        for number, names in enumerate(passes.least_squares or [list(self.margin_of)]):
            for name in names:
                if name not in self.margin_of:
                    hint = suggestion(name, self.margin_of)
                    raise InputError.at(place, f'"{name}" is not a measurement. {hint}')
                if pass_of.setdefault(name, number) != number:
                    raise InputError.at(place, f'"{name}" is in two passes. Put it in one.')
        measured = []
        for measurement in self.noise[depth].measurements:
            if measurement.name not in pass_of:
                raise InputError.at(place, f'"{measurement.name}" is in no pass. Put it in one.')
            measured.append((pass_of[measurement.name], self.margin_of[measurement.name]))
        if all(margin != self.margins.detail for _, margin in measured):
            by = ", ".join(f'"{name}"' for name in self.table.schema.names)
            message = f"level {level} does not measure the detailed histogram, so step B has no single"
            raise InputError.at("mechanism.measurements", f"{message} answer. Add one with `by`: [{by}].")
        if (max(measured)[0], self.margins.detail) not in measured:
            raise InputError.at(place, "the last pass has no detailed measurement. Move it there.")
        return measured

    def _rounding_margins(self, passes: Passes, place: str) -> list[list[int]]:
        if self.spec.rounder == "2019":
            if passes.rounding:
                raise InputError.at(
                    f"{place}.rounding", 'the 2019 rounder has no passes. Set `rounder` to "2020".'
                )
            return []
        margins = [[self._margin(by, f"{place}.rounding") for by in one_pass] for one_pass in passes.rounding]
        return margins or [[TOTAL, self.margins.detail]]

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.stack(self.margins.labels)

    def _compile(self, depth: int, constrained: list[int]) -> tuple[Layout, Level]:
        spec, table, constraints, noise = self.spec, self.table, self.constraints, self.noise[depth]
        # Unrounded children inherit their parent's residual, so each level is allowed more than the last.
        slack = 1e-8 * max(1.0, self.magnitude / 1e6) * 4 ** (depth - table.top_depth)
        terms = arrange(
            self.margins,
            self.measured[depth],
            constrained,
            self._rounding[depth],
            nonnegative=spec.nonnegative,
            integer=spec.integer,
            slack=HOLD if spec.integer else min(slack, HOLD),
        )
        limited, exact = terms.constraint_margins, constraints.invariants(depth)
        bound_column = np.full((len(limited), table.schema.size if constraints.bounded else 0), -1, np.int32)
        for column, row in enumerate(constraints.bounded):
            if row.margin in constraints.constrained(depth):
                bound_column[limited.index(row.margin), row.cells] = column
        counts = table.counts[depth]
        nodes = Nodes(counts, counts, *constraints.limits[depth], noise.budget_class, table.node_keys[depth])
        aliases = {one.scale: one.aliases for noises in noise.noises for one in noises}
        lengths = np.array([len(one) for one in aliases.values()])
        spans = dict(zip(aliases, np.column_stack([offsets(lengths)[:-1], lengths]), strict=True))
        return terms.layout._replace(vast=self._vast), Level(
            labels=self._labels,
            margin=np.array(terms.margin, np.int64),
            noise=NOISE_CODES[spec.noise],
            measurement_term=np.array(terms.measurement_term, np.int64),
            measurement_keys=text_keys(measurement.name for measurement in noise.measurements),
            scale=np.array([[one.scale for one in noises] for noises in noise.noises], np.float64),
            weight=self.weights(depth),
            aliases=np.concatenate([*aliases.values()]),
            alias_spans=np.array([[spans[one.scale] for one in noises] for noises in noise.noises]),
            invariant=np.array([margin in exact for margin in limited]),
            bound_column=bound_column,
            **nodes.fields(),
        )

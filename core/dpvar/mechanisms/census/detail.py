"""Shares a completion's groups out among the cells of the Bureau's table, a step at a time.

A *class* is the cells of one group that agree in every step so far. Each step divides it at national rates,
and then fits the result to whatever published lines that step can tell apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from dpvar.arrays import Ints, sums_by
from dpvar.mechanisms.census.diversity import mixes
from dpvar.mechanisms.census.production import Production
from dpvar.mechanisms.census.published import Layer, fitted, telling_layers
from dpvar.mechanisms.census.shares import Entries, Lists


@dataclass(frozen=True, eq=False)
class _Step:
    classes: Ints
    """Each cell's."""
    cells: Ints
    """One cell of each class."""
    mixes: int
    options: Lists
    """A list of classes for each mix, and within it each class of the step before."""
    layers: list[Layer]
    parents: Ints
    """Each class's in the step before."""

    def first_list(self, mix: Ints) -> Ints:
        return mix % self.mixes * ((len(self.options.starts) - 1) // self.mixes)

    def lists(self, mix: Ints, rows: Ints, classes: Ints) -> Ints:
        return self.first_list(mix[rows]) + self.parents[classes]


class Detail:
    def __init__(self, production: Production, groups: Ints, width: int, layers: Sequence[Layer]) -> None:
        """`groups` has each cell's, of `width`. Every cell is in the last group too, which is anyone."""
        possible = np.flatnonzero(production.rates > 0)
        self._production, self._width = production, width
        # Only drawn geographies have people in that group, and no line counts them.
        self._layers = [
            replace(
                own, labels=np.pad(own.labels[possible], (0, len(possible)), constant_values=own.size - 1)
            )
            for own in layers
        ]
        self._cells = np.tile(possible, 2)
        groups = np.concatenate([groups[possible], np.full(len(possible), width - 1)])
        self._typed = production.types[self._cells] * np.int64(width) + groups
        self.by_type = sums_by(self._typed, production.rates[self._cells], production.type_count * width)
        """The nation's share in each type of quarters, and within it each group."""
        self._steps = cache(self._first_steps)

    def housed(self, rng: np.random.Generator, entries: Entries, leaves: Ints) -> Entries:
        """Entries by type and group, with their types fitted to the published lines."""
        if not self._layers:
            return entries
        known, options, layers = self._types
        among = Entries(entries.rows, np.searchsorted(known, entries.cells), entries.values)
        moved = fitted(rng, among, lambda _, cells: known[cells] % self._width, options, leaves, layers)
        return Entries(moved.rows, known[moved.cells], moved.values)

    @cached_property
    def _types(self) -> tuple[Ints, Lists, list[Layer]]:
        """The pairs of a type and a group that can be, each group's list of them, and the lines on them."""
        known, firsts, classes = np.unique(self._typed, True, True)
        layers, groups = [layer.on_classes(classes, firsts) for layer in self._layers], known % self._width
        options = Lists.of(self._width, groups, np.arange(len(known)), self.by_type[known])
        return known, options, telling_layers(layers, groups)

    def draw(
        self,
        rng: np.random.Generator,
        entries: Entries,
        mix: Ints,
        leaves: Ints,
        steps: int,
        household: float,
    ) -> Entries:
        """From types and groups to cells, of which only what so many steps decide is to be relied on."""
        for step in self._steps(steps):
            lists = step.first_list(mix[entries.rows]) + entries.cells
            shared = step.options.share(rng, entries.values, lists, household if step.mixes > 1 else 1)
            entries = Entries(entries.rows[shared.rows], shared.cells, shared.values)
            entries = fitted(rng, entries, partial(step.lists, mix), step.options, leaves, step.layers)
        return Entries(entries.rows, step.cells[entries.cells], entries.values)

    def _first_steps(self, count: int) -> list[_Step]:
        production, steps = self._production, list[_Step]()
        for codes in (own[self._cells] for own in production.steps[:count]):
            earlier, size = (
                (steps[-1].classes, len(steps[-1].cells)) if steps else (self._typed, len(self.by_type))
            )
            _, firsts, classes = np.unique(earlier * np.int64(codes.max() + 1) + codes, True, True)
            parents, weights = earlier[firsts], sums_by(classes, production.rates[self._cells])[None]
            if "race" in production.views and all(step.mixes == 1 for step in steps):
                races = production.views["race"].of_cell[self._cells]
                if np.array_equal(races[firsts][classes], races):
                    weights = mixes(production, self._cells, classes)
            lists = np.add.outer(np.arange(len(weights)) * size, parents).ravel()
            every = np.tile(np.arange(len(firsts)), len(weights))
            options = Lists.of(len(weights) * size, lists, every, weights.ravel())
            steps.append(_Step(classes, self._cells[firsts], len(weights), options, [], parents))
        # From the last step back, since a step has far fewer classes than the next.
        layers, finer = self._layers, (classes, firsts)
        for step in reversed(steps) if layers else ():
            layers = [layer.on_classes(*finer) for layer in layers]
            step.layers.extend(telling_layers(layers, step.parents))
            finer = step.parents, np.unique(step.parents, return_index=True)[1]
        return steps

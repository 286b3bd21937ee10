"""One of the Bureau's production runs, and how an upload's attributes are margins of its table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from dpvar.arrays import Bools, Floats, Ints
from dpvar.census.shells import Conditions
from dpvar.census.vocabulary import HHGQ, REMAINDER
from dpvar.errors import InputError, suggestion
from dpvar.mechanisms.census.lumping import Lumping
from dpvar.release.model import Counted
from dpvar.release.schema import Attribute, Schema
from dpvar.spec.base import Where
from dpvar.spec.recode import Recode
from dpvar.spec.topdown import TopDownSpec


@dataclass(frozen=True, eq=False)
class View:
    """An attribute that an upload may have."""

    finest: tuple[str, ...]
    of_cell: Ints
    """Which of `finest` each of the run's cells is in."""
    shows: tuple[str, ...]
    """The run's attributes that it tells of."""
    coarser: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The categories of published tables that stand for several of `finest`."""
    groupings: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)
    """Recodes of `finest` that queries may use."""
    needs_universe: bool = False
    """Whether its last category is for those whom it does not apply to, who must not pass for none."""

    def through(self, cells: Ints) -> Self:
        """For a finer run, each of whose cells is in one of this one's."""
        return replace(self, of_cell=self.of_cell.astype(np.int16)[cells])

    def knows(self, categories: Sequence[str]) -> bool:
        return all(one in self.coarser or one in self.finest or one == REMAINDER for one in categories)

    def holds(self, categories: Sequence[str], place: str) -> Bools:
        """Which of `finest` are in any of these."""
        owners = self.parts(categories, place)
        return np.array([part in owners for part in self.finest])

    def parts(self, categories: Sequence[str], place: str) -> dict[str, str]:
        """Which of these categories each of `finest` is in, where it is in any."""
        owners: dict[str, str] = {}
        for category in (category for category in categories if category != REMAINDER):
            if category not in self.finest and category not in self.coarser:
                hint = suggestion(category.lower(), [*self.coarser, *self.finest])
                raise InputError.at(place, f'"{category}" is not a category of the preset. {hint}')
            for part in self.coarser.get(category, (category,)):
                if owners.setdefault(part, category) != category:
                    message = f'"{category}" and "{owners[part]}" overlap. Keep one of the two.'
                    raise InputError.at(place, message)
        return dict.fromkeys(self.finest if REMAINDER in categories else (), REMAINDER) | owners


@dataclass(frozen=True, eq=False)
class Stage:
    """One run of TopDown. A later stage is held to the output of the one before it."""

    schema: Schema
    of_cell: Ints
    """Which of its cells each of the production's is in, or -1."""
    settings: Callable[[bool], TopDownSpec]
    """Given whether it is for Puerto Rico."""
    spine: Literal["pl94", "dhc"] = "pl94"
    steps: int = 1
    """How many of the production's steps its input needs."""
    tells: frozenset[str] | None = None
    """The views whose errors it gives, if not all."""
    splits: Ints | None = None
    """For one that only splits an earlier stage's cells, each by itself: that stage's `of_cell`."""
    is_sparse: bool = False
    """Whether it has far more cells than anyone fills, and too many to linearise."""
    lumping: Lumping | None = None
    """For one whose cells each stand for many of the Bureau's."""

    def through(self, cells: Ints) -> Self:
        """For a finer run, each of whose cells is in one of this one's."""
        return replace(self, of_cell=self.of_cell[cells])


@dataclass(frozen=True, eq=False)
class Production:
    """Its cells are fine enough for every stage and every view."""

    stages: tuple[Stage, ...]
    views: Mapping[str, View]
    rates: Floats
    """Each cell's share of the nation."""
    types: Ints
    """Each cell's type of quarters, 0 for households."""
    steps: tuple[Ints, ...]
    """A count is shared out among cells by one code after another. These are each cell's."""
    counts: Literal["people", "housing units"] = "people"
    telling: Mapping[str, str] = field(default_factory=dict)
    """The attributes that change other margins' errors when they are drawn, and the tables that have them."""

    @property
    def type_count(self) -> int:
        return len(HHGQ) if self.counts == "people" else 1

    def gives(self, categories: Mapping[str, Sequence[str]]) -> bool:
        """Whether one of its stages gives the errors of a table with these."""
        return all(
            name in self.views and self.views[name].knows(own) for name, own in categories.items()
        ) and any(stage.tells is None or categories.keys() <= stage.tells for stage in self.stages)

    def completed(self, schema: Schema, declared: Sequence[bool], universe: Where) -> Schema:
        """The upload's schema with every category that got noise. A declared order is kept."""
        inside, attributes, shown = self.inside(universe), [], dict[str, str]()
        for i, axis in enumerate(schema.attributes):
            view = self._view(axis.name, f"attributes[{i}].name")
            for name in view.shows:
                if shown.setdefault(name, axis.name) != axis.name:
                    message = f"`{axis.name}` and `{shown[name]}` both tell of {name}. Remove one."
                    raise InputError.at("attributes", message)
            owners = view.parts(axis.categories, f"attributes[{i}]")
            counted = (view.finest[part] for part in np.flatnonzero(np.bincount(view.of_cell[inside])))
            if (
                view.needs_universe
                and not owners.get(view.finest[-1])
                and inside[view.of_cell == len(view.finest) - 1].any()
            ):
                message = f"`{axis.name}` is of households, so the table leaves out vacant homes. Say so with"
                raise InputError.at("mechanism.universe", f'{message} {{"occupancy": ["occupied"]}}.')
            first = axis.categories if declared[i] else ()
            categories = [*first, *(owners.get(part, part) for part in counted), *axis.categories]
            attributes.append(Attribute(axis.name, tuple(dict.fromkeys(categories))))
        return replace(schema, attributes=tuple(attributes))

    def cell_map(self, schema: Schema, universe: Where) -> Ints:
        """The upload's cell that each of the run's cells adds to, or -1 outside its universe."""
        cells, inside = np.zeros(len(self.rates), np.int64), self.inside(universe)
        for axis in schema.attributes:
            view = self.views[axis.name]
            owners, numbers = view.parts(axis.categories, axis.name), _numbers(axis.categories)
            codes = np.array([numbers.get(owners.get(part, ""), 0) for part in view.finest])
            cells = cells * len(axis.categories) + codes[view.of_cell]
        return np.where(inside, cells, -1)

    def counted(self, universe: Where) -> Counted:
        """Whom a table with this universe counts."""
        inside = self.inside(universe)
        if self.counts != "people" or inside.all():
            return self.counts
        return "adults" if np.array_equal(inside, self.inside({"voting_age": ["18_plus"]})) else "some people"

    def recodes(self, schema: Schema) -> list[Recode]:
        """The groupings that the upload's categories nest in."""
        found = []
        for axis in schema.attributes:
            view = self.views[axis.name]
            owners = view.parts(axis.categories, axis.name)
            for name, groups in view.groupings.items():
                held = {
                    group: list(dict.fromkeys(owners[part] for part in parts if part in owners))
                    for group, parts in groups.items()
                }
                if name not in schema.names and sum(map(len, held.values())) == len(axis.categories):
                    filled = {group: members for group, members in held.items() if members}
                    found.append(Recode(name=name, attribute=axis.name, groups=filled))
        return found

    def _view(self, name: str, place: str) -> View:
        if name not in self.views:
            hint = suggestion(name, self.views)
            raise InputError.at(place, f'the preset has no attribute "{name}". {hint}')
        return self.views[name]

    def inside(self, universe: Conditions) -> Bools:
        """Which of the run's cells it keeps."""
        inside = np.ones(len(self.rates), bool)
        for name, categories in universe.items():
            view = self._view(name, "mechanism.universe")
            inside &= view.holds(categories, f"mechanism.universe.{name}")[view.of_cell]
        if not self.rates[inside].any():
            raise InputError.at("mechanism.universe", "nobody can be in it. Widen it, or leave it out.")
        return inside


def _numbers(labels: Sequence[str]) -> dict[str, int]:
    return {label: number for number, label in enumerate(labels)}


def codes_of(schema: Schema, *names: str) -> Ints:
    """Each cell's row in the margin that keeps these attributes."""
    return schema.margin(names).rows


def rows_of(schema: Schema, *codes: Ints | Bools) -> Ints:
    """The cell that has these codes, one for each attribute."""
    return np.asarray(np.ravel_multi_index(codes, schema.shape), np.int32)

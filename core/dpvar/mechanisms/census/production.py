"""One of the Bureau's production runs, and how an upload's attributes are margins of its table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from dpvar.arrays import Bools, Floats, Ints
from dpvar.census.vocabulary import REMAINDER
from dpvar.errors import InputError, suggestion
from dpvar.release.model import Counted
from dpvar.release.schema import Attribute, Schema
from dpvar.spec.base import Where
from dpvar.spec.preset import PresetName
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
    """Which of its cells each of the production's is in."""
    settings: Callable[[bool], TopDownSpec]
    """Given whether it is for Puerto Rico."""
    spine: Literal["pl94", "dhc"] = "pl94"


@dataclass(frozen=True, eq=False)
class Production:
    name: PresetName
    description: str
    schema: Schema
    """Fine enough for every stage and every view."""
    stages: tuple[Stage, ...]
    views: Mapping[str, View]
    rates: Floats
    """Each cell's share of the nation, of shape (types of quarters, cells of a type), households first."""
    counts: Literal["people", "housing units"] = "people"
    telling: Mapping[str, str] = field(default_factory=dict)
    """The attributes that change other margins' errors when they are drawn, and the tables that have them."""

    @property
    def exact(self) -> str:
        """What was published without noise. A later stage's invariants hold only an earlier one's output."""
        return (
            "each state's population" if self.counts == "people" else "each block's number of housing units"
        )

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
            counted = (view.finest[part] for part in np.unique(view.of_cell[inside]))
            first = axis.categories if declared[i] else ()
            categories = [*first, *(owners.get(part, part) for part in counted), *axis.categories]
            attributes.append(Attribute(axis.name, tuple(dict.fromkeys(categories))))
        return Schema(tuple(attributes))

    def cell_map(self, schema: Schema, universe: Where) -> Ints:
        """The upload's cell that each of the run's cells adds to, or -1 outside its universe."""
        cells, inside = np.zeros(self.schema.size, np.int64), self.inside(universe)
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
        adults = self.stages[0].schema.margin((), {"voting_age": ["18_plus"]}).rows[self.stages[0].of_cell]
        return "adults" if np.array_equal(inside, adults == 0) else "some people"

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
            raise InputError.at(place, f'{self.name} has no attribute "{name}". {hint}')
        return self.views[name]

    def inside(self, universe: Where) -> Bools:
        """Which of the run's cells it keeps."""
        inside = np.ones(self.schema.size, bool)
        for name, categories in universe.items():
            view = self._view(name, "mechanism.universe")
            owners = view.parts(categories, f"mechanism.universe.{name}")
            inside &= np.array([part in owners for part in view.finest])[view.of_cell]
        if not self.rates.reshape(-1)[inside].any():
            raise InputError.at("mechanism.universe", "nobody can be in it. Widen it, or leave it out.")
        return inside


def _numbers(labels: Sequence[str]) -> dict[str, int]:
    return {label: number for number, label in enumerate(labels)}


def codes_of(schema: Schema, *names: str) -> Ints:
    """Each cell's row in the margin that keeps these attributes."""
    return schema.margin(names).rows

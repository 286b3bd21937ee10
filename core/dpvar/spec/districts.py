"""A request for the summary of a districting plan."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from dpvar.spec.base import Name, Number, Spec, Whole, refusal
from dpvar.spec.kept import AssignmentSpec
from dpvar.spec.query import Areas, check_area_names
from dpvar.spec.reporting import Asking
from dpvar.spec.selection import LARGEST_NUMBER, GroupName, Selection


class Plan(Spec):
    """Districts that do not overlap."""

    areas: Areas | None = None
    """The districts, as an assignment file gives them, or their shapes as GeoJSON."""
    areas_from: Name | None = None
    """In place of `areas`: a column of the geography list."""
    left_out: Annotated[Whole, Field(ge=0)] = 0
    """How many more districts the plan has. With any, deviations need `ideal_population`."""

    @model_validator(mode="after")
    def _check_one_form(self) -> Self:
        if (self.areas is None) == (self.areas_from is None):
            raise refusal("", "give exactly one of `areas` and `areas_from`.")
        check_area_names(self.areas)
        return self


class OwnGroup(Selection):
    """A group that has no Census name, such as a coalition."""

    name: Name
    """What its rows have as their `group`."""


def _group_form(group: Any) -> str:
    return "census" if isinstance(group, str) else "own"


Group = Annotated[
    Annotated[GroupName, Tag("census")] | Annotated[OwnGroup, Tag("own")], Discriminator(_group_form)
]


def group_name(group: GroupName | OwnGroup) -> str:
    return group if isinstance(group, str) else group.name


class DistrictOptions(Asking):
    groups: Annotated[list[Group], Field(max_length=50)] | None = None
    """Whose shares to give. Default: minority, Hispanic and the main races, where the release has them."""
    among: Literal["voting_age", "everyone"] | None = None
    """Whom the shares are of. Default: `voting_age`, or `everyone` where the release does not show age."""
    threshold: Annotated[Number, Field(gt=0, lt=1)] = 0.5
    """A group is a district's majority if its share is above this."""
    ideal_population: Annotated[Number, Field(ge=1, le=LARGEST_NUMBER)] | None = None
    """For a release that holds only part of the plan. Default: the mean of the districts."""

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        for name, times in Counter(map(group_name, self.groups or ())).items():
            if times > 1:
                raise refusal("groups", f'{times} groups are named "{name}". List each once.')
        return self


class DistrictsRequest(DistrictOptions):
    """A plan to summarise, and perhaps another to set against it."""

    plan: Plan
    """The plan."""
    other_plan: Plan | None = None
    """A second plan. The differences are `plan` less this one."""


class DistrictFiles(DistrictOptions):
    """What to summarise, for plans that come as files: assignments or shapes."""

    columns: AssignmentSpec = AssignmentSpec()
    """Which of the files' columns hold what."""

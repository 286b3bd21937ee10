"""The spec of the TopDown mechanism."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dpvar.spec.base import Name, Number, Positive, Spec, Switch, Where, refusal
from dpvar.spec.noise import NoiseFields, Share
from dpvar.spec.preset import PresetSpec
from dpvar.spec.recode import Recode


class Measurement(Spec):
    """A margin of the histogram that gets noise at each node."""

    name: Name
    """A name, unique among the measurements."""
    by: list[Name] = []
    """The attributes or recodes that the margin keeps; none for the total."""
    share: Share | dict[Name, Share] | None = None
    """Its share of a level's budget, or an object of shares by level. A level left out does not take it."""
    scale: Positive | dict[Name, Positive] | None = None
    """In place of `share`: the noise's b or sigma, or an object of them by level."""

    @model_validator(mode="after")
    def _check_one_amount(self) -> Self:
        if self.share is not None and self.scale is not None:
            raise refusal("scale", "this stands in place of `share`. Remove one of the two.")
        return self


class Invariant(Spec):
    """A margin that is published without noise, at a level and at all above it."""

    level: Name
    """The deepest level at which the margin is exact."""
    by: list[Name] = []
    """The attributes or recodes that the margin keeps; none for the total."""
    value: Number | dict[str, Number] | None = None
    """The published total, or an object of them by geography id. Counts that miss it are refused."""

    @model_validator(mode="after")
    def _check_total(self) -> Self:
        if self.value is not None and self.by:
            raise refusal("value", "only a total can be declared. Put it in another invariant, with no `by`.")
        return self


class Bound(Spec):
    """Limits on a leaf's count, as multiples of its number of units. They add up going upwards."""

    column: Name
    """The column of `geographies` that holds each leaf's number of units."""
    where: Where = {}
    """The cells whose sum is bounded; all cells if left out."""
    lower: Annotated[Number, Field(ge=0)] = 0
    """The least count for each unit."""
    upper: Annotated[Number, Field(ge=0)] | None = None
    """The greatest count for each unit; no limit if left out."""
    exempt_occupied: Switch = False
    """Leave a leaf unbounded where it has a count but no units, instead of refusing the release."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.upper is not None and self.upper < self.lower:
            raise refusal("upper", f"{self.upper:g} is below `lower`, {self.lower:g}. Swap them.")
        return self


class Passes(Spec):
    """Fits the measurements in turn, each pass holding the answers of those before it."""

    levels: list[Name] | None = None
    """The levels whose nodes are solved this way; all if left out."""
    least_squares: Annotated[list[Annotated[list[Name], Field(min_length=1)]], Field(max_length=8)] = []
    """The measurements' names, a list for each pass; one pass of them all if left out."""
    rounding: Annotated[list[Annotated[list[list[Name]], Field(min_length=1)]], Field(max_length=2)] = []
    """For the 2020 rounder: each pass's margins, as `by` lists; the total and the detail if left out."""


class TopDownSpec(NoiseFields):
    """Noisy margins at every level, made non-negative, whole and consistent from the root downwards."""

    type: Literal["topdown"]
    """The kind of mechanism."""
    measurements: Annotated[list[Measurement], Field(min_length=1, max_length=64)]
    """The noisy margins. Every level must measure the detailed histogram."""
    level_shares: dict[Name, Share] | None = None
    """Each level's share of the budget, `root` included; equal if left out."""
    recodes: list[Recode] = []
    """Grouped attributes, for use in measurements, constraints and queries."""
    invariants: Annotated[list[Invariant], Field(max_length=32)] = []
    """Margins that are exact. Their values are read from the release."""
    structural_zeros: list[Annotated[Where, Field(min_length=1)]] = []
    """Cells that are always zero, each set given as a `where`."""
    bounds: Annotated[list[Bound], Field(max_length=256)] = []
    """Limits that come from counts of units, such as housing units."""
    passes: list[Passes] = []
    """Levels that are solved in several passes."""
    rounder: Literal["2019", "2020"] = "2019"
    """`2019` keeps cells near the least-squares answer; `2020` keeps nested margins near it."""
    move_only_child_share: Switch = False
    """Whether an only child's level share goes to its parent."""
    failsafe: Switch = True
    """Where constraints cannot all be met: relax the parent's equation (true), or fail the job."""
    nonnegative: Switch = True
    """Whether least squares is constrained to non-negative counts."""
    integer: Switch = True
    """Whether the answer is rounded to whole counts."""
    expands: PresetSpec | None = None
    """The 2020 preset that this spells out. Its levels and attributes are then the Census Bureau's own."""

    @property
    def preset(self) -> PresetSpec | None:
        return self.expands

    @property
    def spelled_preset(self) -> Self | None:
        return self if self.expands else None

    @model_validator(mode="after")
    def _check_expands(self) -> Self:
        if self.expands and self.expands.name == "census-1940":
            raise refusal("expands", "census-1940 is a plain `topdown`. Remove this.")
        return self

    @property
    def own_recodes(self) -> list[Recode]:
        return self.recodes

    @property
    def own_invariants(self) -> list[Invariant]:
        return self.invariants

    @property
    def bound_columns(self) -> list[str]:
        return [bound.column for bound in self.bounds]

    def needs_budget(self) -> bool:
        return self.scale is None and any(measurement.scale is None for measurement in self.measurements)

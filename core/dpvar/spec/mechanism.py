"""The spec of each type of mechanism."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dpvar.spec.base import Name, Number, Spec, Switch, Whole, refusal
from dpvar.spec.noise import Cutoff, NoiseFields, Scale
from dpvar.spec.preset import PresetSpec
from dpvar.spec.topdown import TopDownSpec

StrategyName = Literal["identity", "hierarchical", "wavelet"]
Index = Annotated[Whole, Field(ge=0, lt=2**31)]


class IndependentSpec(NoiseFields):
    """Noise on each cell of each leaf, then clamping and rounding if asked for."""

    type: Literal["independent"]
    """The kind of mechanism."""
    nonnegative: Switch = False
    """Whether negative counts were raised to zero."""
    integer: Switch = False
    """Whether counts were rounded to the nearest whole number."""
    scale: Scale | None = None  # type: ignore[assignment]
    """The noise's b or sigma, which may differ, as in `{"group": {"a": 8, "b": 4}}`."""
    threshold: Cutoff | None = None
    """Noisy counts below this were withheld, so an absent cell is unknown. It may differ as `scale` may."""
    domain: Literal["all", "listed"] = "all"
    """`all` if every cell got noise; `listed` if only the uploaded keys did."""

    def stated_beside_scale(self) -> tuple[str, ...]:
        return ("epsilon",) if self.budget_name == "epsilon" else ("rho", "delta")

    @property
    def withheld_below(self) -> Cutoff | None:
        return self.threshold

    @property
    def presence_matters(self) -> bool:
        return self.domain == "listed" or self.threshold is not None


class Strategy(Spec):
    """A strategy matrix: exactly one of `name`, `margins` and `entries`."""

    name: StrategyName | None = None
    """A named strategy."""
    axes: list[Name] | None = None
    """The attributes that a named strategy spans; all if left out. The others are measured in detail."""
    branching: Annotated[Whole, Field(ge=2, le=1024)] = 2
    """The number of children of each node of the `hierarchical` strategy."""
    margins: Annotated[list[list[Name]], Field(min_length=1, max_length=64)] | None = None
    """Margins, as `by` lists, all measured with the same noise."""
    entries: Annotated[list[tuple[Index, Index, Number]], Field(min_length=1)] | None = None
    """An explicit matrix, as [row, cell, value]. Cells count from 0, the last attribute varying fastest."""

    @model_validator(mode="after")
    def _check_one_form(self) -> Self:
        if sum(form is not None for form in (self.name, self.margins, self.entries)) != 1:
            raise refusal("", "give exactly one of `name`, `margins` and `entries`.")
        if self.axes is not None and self.name is None:
            raise refusal("axes", "only a named strategy takes `axes`. Remove it.")
        return self


class MatrixSpec(NoiseFields):
    """At each leaf, noisy answers to a strategy's queries, and the least-squares histogram from them."""

    type: Literal["matrix"]
    """The kind of mechanism."""
    strategy: StrategyName | Strategy
    """The queries that were measured."""
    nonnegative: Switch = False
    """Whether least squares was constrained to non-negative counts."""
    integer: Switch = False
    """Whether counts were then rounded to the nearest whole number."""


ExpandedSpec = IndependentSpec | MatrixSpec | TopDownSpec
MechanismSpec = Annotated[ExpandedSpec | PresetSpec, Field(discriminator="type")]

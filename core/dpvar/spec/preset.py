"""The spec of a preset: the Census Bureau's settings, by name."""

from typing import Literal, Self

from pydantic import model_validator

from dpvar.spec.base import Name, Positive, Switch, Where, refusal
from dpvar.spec.declared import DeclaringSpec
from dpvar.spec.noise import Share

PresetName = Literal[
    "census-1940", "census-2020-pl94", "census-2020-pl94-units", "census-2020-dhc", "census-2020-dhc-units"
]


class PresetSpec(DeclaringSpec):
    """The Census Bureau's settings, which stand for a `topdown`."""

    type: Literal["preset"]
    """The kind of mechanism."""
    name: PresetName
    """Which settings to use."""
    epsilon: Positive | None = None
    """The budget of `census-1940`, which has no default."""
    rho: Positive | None = None
    """A budget for a 2020 preset other than the production one."""
    level_shares: dict[Name, Share] | None = None
    """Level shares other than the preset's, by the upload's level names."""
    nonnegative: Switch = True
    """Whether least squares is constrained to non-negative counts."""
    integer: Switch = True
    """Whether the answer is rounded to whole counts."""
    universe: Where | None = None
    """Whom the upload counts, if not everyone, such as `{"voting_age": ["18_plus"]}`."""

    @property
    def preset(self) -> Self:
        return self

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if self.name == "census-1940" and (self.epsilon is None or self.rho is not None):
            raise refusal("epsilon", "census-1940 needs `epsilon` and no `rho`. The talk used 0.1, 1 and 5.")
        if self.name == "census-1940" and self.universe:
            raise refusal("universe", "census-1940 takes a table of everyone. Remove this.")
        if self.name != "census-1940" and self.epsilon is not None:
            raise refusal("epsilon", f"{self.name} takes `rho`. Leave both out for the production budget.")
        return self

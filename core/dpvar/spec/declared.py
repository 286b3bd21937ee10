"""What any mechanism's spec says about the tables that it reads, so that no reader tests its type."""

from typing import TYPE_CHECKING

from dpvar.spec.base import Spec
from dpvar.spec.recode import Recode

if TYPE_CHECKING:
    from dpvar.spec.noise import Cutoff
    from dpvar.spec.preset import PresetSpec
    from dpvar.spec.topdown import Invariant, TopDownSpec


class DeclaringSpec(Spec):
    @property
    def preset(self) -> "PresetSpec | None":
        """The preset that it is, or that it spells out."""
        return None

    @property
    def spelled_preset(self) -> "TopDownSpec | None":
        """Itself, if it spells out a preset."""
        return None

    @property
    def withheld_below(self) -> "Cutoff | None":
        """The threshold under which a noisy count is not published."""
        return None

    @property
    def presence_matters(self) -> bool:
        """Whether an absent cell differs from a zero."""
        return False

    @property
    def own_recodes(self) -> list[Recode]:
        """Grouped attributes that queries may use too."""
        return []

    @property
    def own_invariants(self) -> "list[Invariant]":
        """The margins that it publishes with no noise."""
        return []

    @property
    def bound_columns(self) -> list[str]:
        """The columns of the geography list that its output depends on."""
        return []

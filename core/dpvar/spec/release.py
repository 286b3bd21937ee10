"""The spec of a release: its levels, its attributes and the mechanism that made it."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from dpvar.errors import suggestion
from dpvar.spec.base import Name, Spec, refusal
from dpvar.spec.mechanism import MechanismSpec

ROOT = "root"

# Levels and attributes become columns beside a row's own fields, so they cannot share these names.
RESERVED_NAMES = frozenset(
    {
        *("count", ROOT, "area", "query", "level", "geography", "cell", "value", "variance", "std_error"),
        *("bias", "rmse", "variance_mcse", "lower", "upper", "confidence", "interval", "flags"),
    }
)


class AttributeSpec(Spec):
    """One axis of the histogram."""

    name: Name
    """The attribute's name, which is also its column in `counts`."""
    categories: Annotated[list[str], Field(min_length=1)] | None = None
    """Every category, empty ones included, in the order to show them. Inferred if left out."""

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        for category, times in Counter(self.categories or ()).items():
            if times > 1:
                raise refusal("categories", f'"{category}" is listed {times} times. List it once.')
        return self


class ReleaseSpec(Spec):
    """A privatized histogram and how it was made."""

    name: Name | None = None
    """A label for people."""
    levels: list[Name] = []
    """The geographic levels from top to bottom, beneath the implied `root`."""
    attributes: list[AttributeSpec] = []
    """The axes of the histogram."""
    mechanism: MechanismSpec
    """The mechanism that made the counts."""
    top_level: Name | None = None
    """For part of a larger release: the highest level whose nodes are covered in full. Default `root`."""
    duplicates: Literal["error", "add"] = "error"
    """Whether two rows for one cell are refused or added up."""
    counts: list[dict[str, Any]] | None = None
    """The rows, unless they come as a file: a code for each level, a category for each attribute, `count`."""
    geographies: list[dict[str, Any]] | None = None
    """Every leaf, empty ones included, unless they come as a file. Other columns are kept."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        named = [(f"levels[{i}]", name) for i, name in enumerate(self.levels)]
        named += [(f"attributes[{i}].name", axis.name) for i, axis in enumerate(self.attributes)]
        seen = set()
        for place, name in named:
            if name in RESERVED_NAMES:
                raise refusal(place, f'"{name}" is reserved for a field of the results. Choose another name.')
            if name in seen:
                raise refusal(place, f'"{name}" already names a level or attribute. Choose another name.')
            seen.add(name)
        if self.top_level not in (None, ROOT, *self.levels):
            hint = suggestion(str(self.top_level), [ROOT, *self.levels])
            raise refusal("top_level", f'"{self.top_level}" is not a level. {hint}')
        return self

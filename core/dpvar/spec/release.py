"""The spec of a release: its levels, its attributes and the mechanism that made it."""

import re
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from dpvar.errors import suggestion
from dpvar.spec.base import Name, Number, Spec, Switch, refusal
from dpvar.spec.mechanism import IndependentSpec, MechanismSpec
from dpvar.spec.noise import NoiseName, Scale

ROOT = "root"

# Levels and attributes become columns beside a row's own fields, so they cannot share these names.
RESERVED_NAMES = frozenset(
    {
        *("count", ROOT, "area", "query", "level", "geography", "cell", "value", "variance", "std_error"),
        *("bias", "rmse", "variance_mcse", "lower", "upper", "confidence", "interval", "flags"),
        *("mse", "reliability", "smoothed_std_error", "undefined_replicates", "replicate"),
    }
)

CENSUS_LINE = re.compile(r"(P|H|PC[TO]|HCT)\d\d?[A-Z]{0,2}_\d{3}N")

ROW_NAMES = frozenset({"geoid", "geography_name"})
"""Fields of a row too, but a level may take them, since levels are not columns of the rows."""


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


class SumSpec(Spec):
    """An amount that is added up over each cell's people, and published beside its count."""

    name: Name
    """Its name, which is also its column in `counts`."""
    bounds: Annotated[list[Annotated[Number, Field(ge=-1e12, le=1e12)]], Field(min_length=2, max_length=2)]
    """The least and the most that one person's amount was clamped to."""
    scale: Scale | None = None
    """Its noise's b or sigma, which may differ by group as that of the counts may."""
    noise: NoiseName | None = None
    """The distribution of its noise; that of the counts if left out."""
    nonnegative: Switch = False
    """Whether negative sums were raised to zero."""

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.bounds[0] >= self.bounds[1]:
            raise refusal("bounds", "give the least amount and then the most, as in [0, 200000].")
        return self


class Reading(Spec):
    """How to read the files, where they do not speak for themselves."""

    layout: Literal["auto", "long", "wide", "persons"] = "auto"
    """`long`: a row for each cell. `wide`: a column for each category. `persons`: a row for each person."""
    columns: dict[Name, Name] = {}
    """The file's column for a level, an attribute, `count`, `geoid` or a Census line such as `P2_005N`."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for files in which numbers such as 1.234 could be read in two ways."""
    encoding: Name | None = None
    """The text encoding, such as `shift_jis`, where it is not Unicode or Windows-1252."""
    sheet: Name | None = None
    """The worksheet or layer that holds the counts, where a workbook or a GeoPackage has several."""
    header: Annotated[list[Name], Field(min_length=1)] | None = None
    """A name for each column of the counts, where the file has no header."""
    product: Literal["pl", "dhc"] | None = None
    """The 2020 census product, where the file leaves it open: the redistricting file (P.L. 94-171) or DHC."""
    tables: Annotated[list[Name], Field(min_length=1)] | None = None
    """The census tables to read, such as `["P12"]`, where the files have others that you do not need."""
    guesses: list[str] | None = None
    """What a draft guessed. Each is repeated as a warning, until you have checked and removed it."""

    @model_validator(mode="after")
    def _check_encoding(self) -> Self:
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError):
            message = f'"{self.encoding}" is not a text encoding. Use a name such as "cp1251" or "shift_jis".'
            raise refusal("encoding", message) from None
        return self


class TableSpec(Spec):
    """The part of a release's spec that says what its table holds, and how to read it."""

    name: Name | None = None
    """A label for people."""
    levels: list[Name] = []
    """The geographic levels from top to bottom, beneath the implied `root`."""
    attributes: list[AttributeSpec] = []
    """The axes of the histogram."""
    sums: Annotated[list[SumSpec], Field(max_length=32)] = []
    """Amounts that are published beside the counts, such as income."""
    top_level: Name | None = None
    """For part of a larger release: the highest level whose nodes are covered in full. Default `root`."""
    test_data: Switch = False
    """Whether the counts are made up or of another year, so that states need not have their 2020 totals."""
    duplicates: Literal["error", "add"] = "error"
    """Whether two rows for one cell are refused or added up."""
    reading: Reading = Reading()
    """How to read the files, where they do not speak for themselves."""
    counts: list[dict[str, Any]] | None = None
    """The rows, unless they come as a file: a code for each level, a category for each attribute, `count`."""
    geographies: list[dict[str, Any]] | None = None
    """Every leaf, empty ones included, unless they come as a file. Other columns are kept."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        named = [(f"levels[{i}]", name) for i, name in enumerate(self.levels)]
        named += [(f"attributes[{i}].name", axis.name) for i, axis in enumerate(self.attributes)]
        named += [(f"sums[{i}].name", own.name) for i, own in enumerate(self.sums)]
        seen = set()
        for place, name in named:
            if name in RESERVED_NAMES or (name in ROW_NAMES and place.startswith("attributes")):
                raise refusal(place, f'"{name}" is reserved for a field of the results. Choose another name.')
            if name in seen:
                raise refusal(place, f'"{name}" already names a level or attribute. Choose another name.')
            seen.add(name)
        # Levels that are left out come from the file, whose reader checks `top_level` against them.
        if self.levels and self.top_level not in (None, ROOT, *self.levels):
            hint = suggestion(str(self.top_level), [ROOT, *self.levels])
            raise refusal("top_level", f'"{self.top_level}" is not a level. {hint}')
        for name in self.reading.columns:
            if name not in (
                known := [*(name for _, name in named), "count", "geoid"]
            ) and not CENSUS_LINE.fullmatch(name):
                message = f'"{name}" is not a level, an attribute, count or geoid. {suggestion(name, known)}'
                raise refusal("reading.columns", message)
        return self


class ReleaseSpec(TableSpec):
    """A privatized histogram and how it was made."""

    mechanism: MechanismSpec
    """The mechanism that made the counts."""

    @model_validator(mode="after")
    def _check_sums(self) -> Self:
        spec = self.mechanism
        if not isinstance(spec, IndependentSpec):
            if self.sums:
                raise refusal("sums", "these need an `independent` mechanism, or a function of your own.")
            return self
        for i, own in enumerate(self.sums):
            if own.scale is None:
                raise refusal(f"sums[{i}].scale", "a sum has noise of its own. Give its b or sigma.")
        if self.sums and spec.scale is None:
            message = (
                f"beside sums, give the counts' b or sigma. `{spec.budget_name}` is then the whole budget."
            )
            raise refusal("mechanism.scale", message)
        # With several scales, a budget says what they spent in all. With one, it could only contradict it.
        for field in spec.stated_beside_scale() if isinstance(spec.scale, float) and not self.sums else ():
            if getattr(spec, field) is not None:
                raise refusal(
                    f"mechanism.{field}", f"`scale` already fixes the noise. Remove `{field}` or `scale`."
                )
        return self

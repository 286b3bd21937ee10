"""The spec of a query: where, which cells, and what to compute from them."""

from collections import Counter
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from dpvar.spec.base import Name, Number, Spec, refusal
from dpvar.spec.recode import Recode
from dpvar.spec.selection import Numbers, Rate, Selection, is_numbers
from dpvar.spec.shapes import Shapes

MAX_QUERIES = 1000
_CONDITIONS = ("where", "where_not", "groups", "any_of")

Weight = Annotated[Number, Field(ge=-1e12, le=1e12)]
Geographies = Annotated[list[str], Field(min_length=1)]


class Member(Spec):
    """A geography in an area."""

    geography: str
    """Its id or geoid, at any level."""
    weight: Weight = 1
    """How much of it counts: a fraction apportions it, and -1 takes it away."""


def _member_form(member: Any) -> str:
    return "id" if isinstance(member, str) else "object"


class Area(Spec):
    """A sum of geographies, such as a district."""

    name: Name
    """The name that its rows have as their `geography`."""
    members: Annotated[
        list[
            Annotated[
                Annotated[str, Tag("id")] | Annotated[Member, Tag("object")], Discriminator(_member_form)
            ]
        ],
        Field(min_length=1),
    ]
    """Its geographies. A bare id or geoid has weight 1."""


def _areas_form(areas: Any) -> str:
    return "shapes" if isinstance(areas, dict | Shapes) else "listed"


Areas = Annotated[
    Annotated[Annotated[list[Area], Field(min_length=1)], Tag("listed")] | Annotated[Shapes, Tag("shapes")],
    Discriminator(_areas_form),
]


def check_area_names(areas: list[Area] | Shapes | None) -> None:
    for name, times in Counter(area.name for area in areas).items() if isinstance(areas, list) else ():
        if times > 1:
            raise refusal("areas", f'{times} areas are named "{name}". Give each its own name.')


class Term(Selection):
    """Some cells of a weighted sum."""

    weight: Weight = 1
    """What each of those cells is multiplied by."""


class Base(Selection):
    """The count that a query's own is divided by, or reduced by, in the same geography."""

    by: list[Name] | None = None
    """Those of the query's `by` that split this count too. Default: none for `share_of`, else all."""
    variable: Name | None = None
    """In place of all these: a line of any census table that the release has, such as H3_002N."""

    @model_validator(mode="after")
    def _check_variable(self) -> Self:
        for field in ("by", *_CONDITIONS) if self.variable else ():
            if getattr(self, field):
                raise refusal(field, "a census variable says whom it counts. Remove this, or the variable.")
        return self


def _base_form(base: Any) -> str:
    if isinstance(base, int | float):
        return "number"
    return "numbers" if is_numbers(base) else "count"


Other = Annotated[
    Annotated[Base, Tag("count")] | Annotated[Numbers, Tag("numbers")] | Annotated[Weight, Tag("number")],
    Discriminator(_base_form),
]


class Quantile(Spec):
    """A quantile of an attribute whose categories are in rising order."""

    attribute: Name
    """The ordered attribute or recode."""
    probability: Annotated[Number, Field(gt=0, lt=1)] = 0.5
    """The share of people at or below the answer; 0.5 is the median."""
    edges: Annotated[list[Weight | None], Field(min_length=2)] | None = None
    """The categories' boundaries, to interpolate between. The last is null for a category with no end."""
    values: Annotated[list[Weight], Field(min_length=1)] | None = None
    """In place of `edges`: a number for each category. Labels such as 7, or 0-4 and 5+, need neither."""

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        if self.edges is not None and self.values is not None:
            raise refusal("values", "this stands in place of `edges`. Remove one of the two.")
        if None in (self.edges or [])[:-1]:
            raise refusal("edges", "only the last edge may be null. Give a number for each of the others.")
        for field in ("edges", "values"):
            for low, high in pairwise(getattr(self, field) or ()):
                if high is not None and high <= low:
                    raise refusal(field, f"these must rise, but {high:g} follows {low:g}. Put them in order.")
        return self


class Query(Selection):
    """A row for each geography or area, and each combination of the `by` categories."""

    name: Name
    """A name, unique among the queries, that its rows carry."""
    level: Name | None = None
    """The level of its geographies; `root` if left out."""
    geographies: Geographies | None = None
    """Ids or geoids at that level; all of them if left out."""
    within: Geographies | None = None
    """In place of `geographies`: all of that level inside these larger ones."""
    areas: Areas | None = None
    """In place of `level`: sums of geographies, or their shapes as GeoJSON."""
    areas_from: Name | None = None
    """In place of `level`: a column of the geography list. Leaves with the same value make an area."""
    by: list[Name] = []
    """The attributes or recodes to break the count down by; none for the total."""
    variables: Annotated[list[Name], Field(min_length=1, max_length=1000)] | None = None
    """In place of `by`: lines of census tables, such as P2_002N. Each row's `cell` has its `variable`."""
    table: Name | None = None
    """In place of `variables`: every line of one table, such as P2."""
    recodes: list[Recode] = []
    """Grouped attributes for this query, beside those of the mechanism."""
    sum: Annotated[list[Term], Field(min_length=1, max_length=1000)] | Name | None = None
    """In place of the count: a weighted sum of its cells, or the name of one of the release's `sums`."""
    mean: Name | None = None
    """In place of the count: one of the release's `sums`, divided by it."""
    minus: Other | None = None
    """In place of the count: the count less this one, a number, or your own numbers."""
    share_of: Base | None = None
    """In place of the count: the share of these people who are in it, from 0 to 1."""
    ratio_to: Other | None = None
    """In place of the count: the count divided by this one, by a number, or by your own numbers."""
    quantile: Quantile | None = None
    """In place of the count: a quantile among the people in it."""
    rate: Rate | None = None
    """In place of the count: your own events divided by it, crude or directly standardised."""

    @property
    def conditions(self) -> int:
        parts = [*(self.sum or ()), self.minus, self.share_of, self.ratio_to]
        return super().conditions + sum(part.conditions for part in parts if isinstance(part, Selection))

    def _is_set_against_another(self, first: str, second: str) -> bool:
        """One of the release's sums, or its mean, may be set against that of other people."""
        others = {"sum": ("minus", "share_of", "ratio_to"), "mean": ("minus", "ratio_to")}.get(first, ())
        return (
            isinstance(getattr(self, first), str)
            and second in others
            and isinstance(getattr(self, second), Base)
        )

    @property
    def base_variable(self) -> str | None:
        base = self.minus or self.share_of or self.ratio_to
        return base.variable if isinstance(base, Base) else None

    @model_validator(mode="after")
    def _check_alternatives(self) -> Self:
        for alternatives in (
            ("level", "areas", "areas_from"),
            ("areas", "areas_from", "geographies", "within"),
            ("variables", "table", "mean", "sum", "quantile", "rate"),
            ("mean", "sum", "minus", "share_of", "ratio_to", "quantile", "rate"),
        ):
            given = [field for field in alternatives if getattr(self, field) is not None]
            if given[1:] and self._is_set_against_another(*given[:2]):
                del given[0]
            if len(given) > 1:
                raise refusal(given[1], f"this cannot go with `{given[0]}`. Remove one of the two.")
        for field in ("by", *_CONDITIONS) if self.variables or self.table else ():
            if getattr(self, field):
                raise refusal(field, "a census variable says whom it counts. Remove this, or the variables.")
        for field in ("minus", "share_of", "ratio_to") if self.variables or self.table else ():
            if getattr(self, field) is not None and not self.base_variable:
                raise refusal(
                    field, 'beside census variables, this takes one too, as in {"variable": "P1_001N"}.'
                )
        check_area_names(self.areas)
        return self


def _check_distinct(queries: list[Query]) -> list[Query]:
    for name, times in Counter(query.name for query in queries).items():
        if times > 1:
            raise refusal("", f'{times} queries are named "{name}". Give each its own name.')
    return queries


Queries = Annotated[list[Query], Field(min_length=1, max_length=MAX_QUERIES), AfterValidator(_check_distinct)]

"""Which people a query counts, and numbers of the user's own to set against them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from dpvar.spec.base import Name, Number, Positive, Spec, Where, refusal

GroupName = Literal[
    "minority",
    "hispanic",
    "not_hispanic",
    "voting_age",
    "under_18",
    "two_or_more_races",
    "white_alone",
    "black_alone",
    "aian_alone",
    "asian_alone",
    "nhpi_alone",
    "other_alone",
    "white_alone_not_hispanic",
    "black_alone_not_hispanic",
    "aian_alone_not_hispanic",
    "asian_alone_not_hispanic",
    "nhpi_alone_not_hispanic",
    "other_alone_not_hispanic",
    "white_alone_or_in_combination",
    "black_alone_or_in_combination",
    "aian_alone_or_in_combination",
    "asian_alone_or_in_combination",
    "nhpi_alone_or_in_combination",
    "other_alone_or_in_combination",
]
LARGEST_NUMBER = 1e15


class Condition(Spec):
    """The people who meet all of these."""

    where: Where = {}
    """The categories to count, by attribute or recode; all if left out."""
    where_not: Where = {}
    """Leaves out the people whom the same `where` would keep."""
    groups: Annotated[list[GroupName], Field(max_length=24)] = []
    """Census groups that they must all be in. `minority` is everyone but non-Hispanic white alone."""

    @property
    def conditions(self) -> int:
        """How many passes over the cells it takes."""
        return bool(self.where_not) + bool(self.groups)


class Selection(Condition):
    """The people who meet all of these."""

    any_of: Annotated[list[Condition], Field(min_length=1, max_length=100)] | None = None
    """A union: they must meet at least one of these, and count once however many they meet."""

    @property
    def conditions(self) -> int:
        return super().conditions + sum(1 + one.conditions for one in self.any_of or ())


class Numbers(Spec):
    """A column of your own figures, which are taken to be exact."""

    column: Name
    """The column of `rows`, or else of the release's geography list."""
    rows: Annotated[list[dict[str, Any]], Field(min_length=1)] | None = None
    """Each has a `geography`, a `geoid` or the levels' codes; a category for any attributes; and `column`."""
    default: Annotated[Number, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)] | None = None
    """What a geography or category with no row has. Without this, a missing row is refused."""


def is_numbers(given: Any) -> bool:
    """For telling `Numbers` from the other members of a union."""
    if isinstance(given, dict):
        return "column" in given or "rows" in given
    return isinstance(given, Numbers)


class Standard(Spec):
    """The population to which rates are directly standardised."""

    attribute: Name
    """The attribute or recode whose categories are the strata, such as age."""
    population: (
        Annotated[
            dict[str, Annotated[Number, Field(ge=0, le=LARGEST_NUMBER)]], Field(min_length=1, max_length=1000)
        ]
        | None
    ) = None
    """The standard's people, or its share of them, in each category. By default, the 2000 US standard's."""

    @model_validator(mode="after")
    def _check_total(self) -> Self:
        if self.population and not any(self.population.values()):
            raise refusal("population", "these are all zero. Give the standard's people in each category.")
        return self


class Rate(Spec):
    """Your own events, divided by the count."""

    numerator: Numbers
    """The events, such as cases or deaths."""
    per: Annotated[Positive, Field(le=1e12)] = 1
    """What the rate is multiplied by, such as 100,000."""
    standard: Standard | None = None
    """Gives the weighted mean of the strata's rates, in place of the crude rate."""
    events: Literal["exact", "poisson"] = "exact"
    """`poisson` joins their chance variation to the privacy noise, for the rate that underlies them."""

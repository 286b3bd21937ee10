"""The Census Bureau's products and their tables. Several have a table P2, each with its own meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

PERSONS_PRESET = "census-2020-pl94"


@dataclass(frozen=True)
class Product:
    name: str
    about: str
    """Why the preset for persons does not describe its error, and what to do."""


_OWN_RUN = "The Bureau protected it in a run of its own, for which there is no preset."
PL = Product("the redistricting file (P.L. 94-171)", "Of that file, it takes tables P1 to P4.")
DHC = Product(
    "the Demographic and Housing Characteristics file (DHC)",
    "For population, race and Hispanic origin, download tables P1 to P4 of the redistricting file.",
)
PROFILE = Product("the Demographic Profile", DHC.about)
DETAILED_DHC = Product("the Detailed DHC", f"{_OWN_RUN} Use the margins of error in its documentation.")
ISLAND_AREAS = Product("an Island Areas census", "Those were protected by swapping, and have no such noise.")
ACS = Product(
    "the American Community Survey (ACS)",
    "A survey's error comes from sampling, which dpvar does not measure: use its published margins of error.",
)
ESTIMATES = Product("the Population Estimates", "They are not census counts, and their error is another.")
EARLIER = Product(
    "the 2010 census or an earlier one",
    "Its counts have no such noise. They can stand for the truth in a simulation or a study.",
)


@dataclass(frozen=True)
class Table:
    subject: str
    universe: str
    lines: int
    sums: Mapping[int, Sequence[int]] = field(default_factory=dict)
    """Each line that is a sum, with its parts. A line with no parts is always zero."""
    preset: str | None = None
    """The preset that gives its error."""


RACE_SUMS: dict[int, Sequence[int]] = {
    1: (2, 9),
    2: range(3, 9),
    9: (10, 26, 47, 63, 70),
    10: range(11, 26),
    26: range(27, 47),
    47: range(48, 63),
    63: range(64, 70),
    70: (71,),
}
# A table by origin has two more lines at the top: everyone, and Hispanic people.
_ORIGIN_SUMS = {1: (2, 3)} | {line + 2: [part + 2 for part in parts] for line, parts in RACE_SUMS.items()}
_ALL, _ADULTS, _UNITS = "everyone", "people aged 18 and over", "housing units"
_BY_ORIGIN = "Hispanic origin, and race of those not Hispanic"

TABLES = {
    (PL, "P1"): Table("race", _ALL, 71, RACE_SUMS, PERSONS_PRESET),
    (PL, "P2"): Table(_BY_ORIGIN, _ALL, 73, _ORIGIN_SUMS, PERSONS_PRESET),
    (PL, "P3"): Table("race", _ADULTS, 71, RACE_SUMS, PERSONS_PRESET),
    (PL, "P4"): Table(_BY_ORIGIN, _ADULTS, 73, _ORIGIN_SUMS, PERSONS_PRESET),
    (PL, "P5"): Table(
        "type of quarters", "people in group quarters", 10, {1: (2, 7), 2: range(3, 7), 7: range(8, 11)}
    ),
    (PL, "H1"): Table("occupancy", _UNITS, 3, {1: (2, 3)}),
    # DHC was held to the redistricting file's totals.
    (DHC, "P1"): Table("total population", _ALL, 1, preset=PERSONS_PRESET),
    (DHC, "P2"): Table("urban and rural", _ALL, 4, {1: (2, 3, 4), 4: ()}),
    (DHC, "P3"): Table("race", _ALL, 8, {1: range(2, 9)}),
    (DHC, "P4"): Table("Hispanic origin", _ALL, 3, {1: (2, 3)}),
    (DHC, "P5"): Table("Hispanic origin by race", _ALL, 17, {1: (2, 10), 2: range(3, 10), 10: range(11, 18)}),
    (DHC, "P6"): Table("races tallied", "each race of each person", 7),
    (DHC, "P7"): Table("Hispanic origin by races tallied", "each race of each person", 15),
    (DHC, "P8"): Table("race", _ALL, 71, RACE_SUMS),
    (DHC, "P9"): Table(_BY_ORIGIN, _ALL, 73, _ORIGIN_SUMS),
    (DHC, "P10"): Table("race", _ADULTS, 71, RACE_SUMS),
    (DHC, "P11"): Table(_BY_ORIGIN, _ADULTS, 73, _ORIGIN_SUMS),
    (DHC, "P12"): Table("sex by age", _ALL, 49, {1: (2, 26), 2: range(3, 26), 26: range(27, 50)}),
    (DHC, "P13"): Table("median age by sex", _ALL, 3),
    (DHC, "P14"): Table(
        "sex by age", "people under 20", 43, {1: (2, 23), 2: range(3, 23), 23: range(24, 44)}
    ),
    (DHC, "H1"): Table("total", _UNITS, 1),
    (DHC, "H2"): Table("urban and rural", _UNITS, 4, {1: (2, 3, 4), 4: ()}),
    (DHC, "H3"): Table("occupancy", _UNITS, 3, {1: (2, 3)}),
    (DHC, "H4"): Table("tenure", "occupied housing units", 4, {1: (2, 3, 4)}),
    (DHC, "H5"): Table("vacancy status", "vacant housing units", 8, {1: range(2, 9)}),
    (PROFILE, "DP1"): Table("general characteristics", "people, households and housing units", 160),
}


def describe(product: Product, table: str) -> str:
    """A table's number, with its subject and universe if they are known: "P3 (race; everyone)"."""
    if known := TABLES.get((product, table)):
        return f"{table} ({known.subject}; {known.universe})"
    return f"{table} ({_UNITS})" if product is DHC and table.startswith("H") else table

"""The Census Bureau's products and their tables. Several have a table P2, each with its own meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from dpvar.census.shells import ITERATIONS, Conditions, Partition, read_shells
from dpvar.census.vocabulary import COMBINED, HHGQ, HISPANIC, RACES, SEVEN_RACES, URBAN_RURAL, age_bands

PERSONS_PRESET, UNITS_PRESET = "census-2020-pl94", "census-2020-pl94-units"
AGE_PRESET, TENURE_PRESET = "census-2020-dhc", "census-2020-dhc-units"
PRESETS = (PERSONS_PRESET, UNITS_PRESET, AGE_PRESET, TENURE_PRESET)
HOUSING_PRESETS = (UNITS_PRESET, TENURE_PRESET)


@dataclass(frozen=True)
class Product:
    name: str
    about: str
    """Why no preset gives the error of its other tables, and what to do."""


_OWN_RUN = "The Bureau protected it in a run of its own, for which there is no preset."
PL = Product("the redistricting file (P.L. 94-171)", "Of that file, dpvar takes tables P1 to P5, and H1.")
DHC = Product(
    "the Demographic and Housing Characteristics file (DHC)",
    "That file has no such table. docs/census.md lists its tables.",
)
PROFILE = Product("the Demographic Profile", "Send the DHC's own tables, from which it was made.")
DETAILED_DHC = Product("the Detailed DHC", f"{_OWN_RUN} Use the margins of error in its documentation.")
ISLAND_AREAS = Product("an Island Areas census", "Those were protected by swapping, and have no such noise.")
ACS = Product(
    "the American Community Survey (ACS)",
    "A survey's error comes from sampling, which dpvar does not measure: use its published margins of error.",
)
ESTIMATES = Product("the Population Estimates", "They are not census counts, and their error is another.")
NHGIS = Product(
    "NHGIS, in a time series or a table that dpvar does not know",
    "Download a source table of 2020 instead: one of P.L. 94-171, or DHC's P1 to P12 or H1 to H4.",
)
EARLIER = Product(
    "the 2010 census or an earlier one",
    "Its counts have no such noise. They can stand for the truth in a simulation or a study.",
)


@dataclass(frozen=True)
class CensusTable:
    subject: str
    universe: str
    lines: int
    sums: Mapping[int, Sequence[int]] = field(default_factory=dict)
    """Each line that is a sum, with its parts. A line with no parts is always zero."""
    preset: str | None = None
    """The preset that gives its error."""
    partitions: Sequence[Partition] = ()
    """The finest first. Tables by all 63 races have none, since they are crossed with each other."""
    confined: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Its universe, in the preset's categories."""
    about: str = ""
    """Why it has no preset, where that is not its product's reason; or which of its lines have one."""
    conditions: Sequence[Conditions] = ()
    """Whom each line counts beside `confined`, for those tables that dhc_tables.txt has."""
    base: str | None = None
    """The number of the table that this repeats for one race or origin."""


def _run(first: int, attribute: str, categories: Sequence[str], **others: str) -> dict[int, dict[str, str]]:
    return {line: others | {attribute: category} for line, category in enumerate(categories, first)}


def _by_sex(male: int, female: int, ages: Sequence[str]) -> list[Partition]:
    """Each sex's total is followed by its ages."""
    by_age = _run(male + 1, "age", ages, sex="male") | _run(female + 1, "age", ages, sex="female")
    return [by_age, {male: {"sex": "male"}, female: {"sex": "female"}}]


def _flat(subject: str, universe: str, preset: str, attribute: str, categories: Sequence[str]) -> CensusTable:
    """A total, and then a line for each category."""
    lines = _run(2, attribute, categories)
    return CensusTable(subject, universe, len(lines) + 1, {1: list(lines)}, preset, [lines])


def _urban_and_rural(universe: str, preset: str) -> CensusTable:
    parts = [_run(2, URBAN_RURAL, ("urban", "rural"))]
    about = "Upload it, and each urban and rural part gets its error."
    return CensusTable("urban and rural", universe, 4, {1: (2, 3, 4), 4: ()}, preset, parts, about=about)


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
RACE_LINES = dict(zip(RACES, (line for line in range(1, 72) if line not in RACE_SUMS), strict=True))
"""As P1 and P3 of the redistricting file number them."""
# A table by origin has two more lines at the top: everyone, and Hispanic people.
_ORIGIN_SUMS = {1: (2, 3)} | {line + 2: [part + 2 for part in parts] for line, parts in RACE_SUMS.items()}
_ALL, _ADULTS, UNITS = "everyone", "people aged 18 and over", "housing units"
_BY_ORIGIN = "Hispanic origin, and race of those not Hispanic"

_FIVES = age_bands(*range(0, 86, 5))
VACANCIES = (
    "for_rent",
    "rented_not_occupied",
    "for_sale",
    "sold_not_occupied",
    "seasonal",
    "migrant",
    "other",
)
_OCCUPANCY = _flat("occupancy", UNITS, UNITS_PRESET, "occupancy", ("occupied", "vacant"))
_TALLIES = "It counts a person once for each race. Send P8 and P9, and add up the races in a query."
_BY_RACE = [
    CensusTable(subject, universe, lines, sums, PERSONS_PRESET)
    for universe in (_ALL, _ADULTS)
    for subject, lines, sums in (("race", 71, RACE_SUMS), (_BY_ORIGIN, 73, _ORIGIN_SUMS))
]
DHC_RACE_TABLES = ("P8", "P9", "P10", "P11")
"""They repeat P1 to P4 of the redistricting file, to which DHC was held."""
_MEDIANS = "Send the same table of P12, or better of PCT12, and ask for the median of `age`."


_UNLIKE = "dpvar's errors can be half or twice those that the Bureau measured, so it has none."
UNFAITHFUL = {
    (AGE_PRESET, "relationship"): f"For relationships, {_UNLIKE} See tables P15, P16, P18 and P20.",
    (TENURE_PRESET, "age"): f"For the householder's age, {_UNLIKE} See tables H4, H12 and P20.",
    (TENURE_PRESET, "oldest"): f"For households by age, {_UNLIKE} Table P20 has those of 65+ who live alone.",
}
"""Each preset's attributes that are refused, and why."""


def _from_shells() -> dict[tuple[Product, str], CensusTable]:
    tables = {}
    for name, shell in read_shells().items():
        preset = TENURE_PRESET if "occupancy" in shell.confined else AGE_PRESET
        parts = (shell.conditions[line - 1] for own in shell.sums.values() for line in own)
        attributes = {attribute for own in (shell.confined, *parts) for attribute in own}
        refusal = "".join(UNFAITHFUL.get((preset, attribute), "") for attribute in attributes)
        table = CensusTable(
            shell.subject,
            shell.universe,
            len(shell.conditions),
            shell.sums,
            None if refusal else preset,
            () if refusal else shell.partitions(),
            about=refusal,
            conditions=shell.conditions,
        )
        for letter in shell.letters:
            confined = {**shell.confined, **ITERATIONS.get(letter, {})}
            tables[DHC, name + letter] = replace(table, confined=confined, base=name if letter else None)
    return tables


TABLES = {
    **{(PL, f"P{number}"): table for number, table in enumerate(_BY_RACE, 1)},
    (PL, "P5"): CensusTable(
        "type of quarters",
        "people in group quarters",
        10,
        {1: (2, 7), 2: range(3, 7), 7: range(8, 11)},
        PERSONS_PRESET,
        [
            _run(3, "hhgq", HHGQ[1:5]) | _run(8, "hhgq", HHGQ[5:]),
            {2: {"hhgq": "institutional"}, 7: {"hhgq": "noninstitutional"}},
        ],
        {"hhgq": ["group_quarters"]},
    ),
    (PL, "H1"): _OCCUPANCY,
    (DHC, "P1"): CensusTable("total population", _ALL, 1, preset=PERSONS_PRESET),
    (DHC, "P2"): _urban_and_rural(_ALL, PERSONS_PRESET),
    (DHC, "P3"): _flat("race", _ALL, PERSONS_PRESET, "race", SEVEN_RACES),
    (DHC, "P4"): _flat("Hispanic origin", _ALL, PERSONS_PRESET, "hispanic", HISPANIC),
    (DHC, "P5"): CensusTable(
        "Hispanic origin by race",
        _ALL,
        17,
        {1: (2, 10), 2: range(3, 10), 10: range(11, 18)},
        PERSONS_PRESET,
        [
            _run(3, "race", SEVEN_RACES, hispanic=HISPANIC[0])
            | _run(11, "race", SEVEN_RACES, hispanic=HISPANIC[1]),
            _run(3, COMBINED, [*(f"nh_{race}" for race in SEVEN_RACES), "hispanic"]),
            {2: {"hispanic": HISPANIC[0]}, 10: {"hispanic": HISPANIC[1]}},
        ],
    ),
    (DHC, "P6"): CensusTable("races tallied", "each race of each person", 7, about=_TALLIES),
    (DHC, "P7"): CensusTable(
        "Hispanic origin by races tallied", "each race of each person", 15, about=_TALLIES
    ),
    **{(DHC, name): table for name, table in zip(DHC_RACE_TABLES, _BY_RACE, strict=True)},
    **{
        (DHC, f"P13{letter}"): CensusTable("median age by sex", _ALL, 3, about=_MEDIANS)
        for letter in ("", *"ABCDEFGHI")
    },
    (DHC, "PCT19"): CensusTable(
        "sex by age by detailed type of quarters",
        "people in group quarters",
        195,
        about="dpvar reruns the seven major types of group quarters, and not these 24. Table P18 has those.",
    ),
    (DHC, "H1"): CensusTable("total", UNITS, 1, preset=UNITS_PRESET, partitions=[{1: {}}]),
    (DHC, "H2"): _urban_and_rural(UNITS, UNITS_PRESET),
    (DHC, "H3"): _OCCUPANCY,
    **_from_shells(),
    (PROFILE, "DP1"): CensusTable(
        "general characteristics",
        _ALL,
        160,
        {1: (25, 49), 25: range(26, 44), 49: range(50, 68)} | {n: (n + 24, n + 48) for n in range(2, 20)},
        AGE_PRESET,
        [*_by_sex(25, 49, _FIVES), _run(2, "age", _FIVES)],
        about="Of the Profile, dpvar reads the five-year ages. For race or housing, send P1, P2, H1 or H4.",
    ),
}


def describe(product: Product, table: str) -> str:
    """A table's number, with its subject and universe if they are known: "P3 (race; everyone)"."""
    if known := TABLES.get((product, table)):
        return f"{table} ({known.subject}; {'one race or origin' if known.base else known.universe})"
    return f"{table} ({UNITS})" if product is DHC and table.startswith("H") else table


def finest_level(table: str) -> str:
    """The smallest geographies that a table was published for."""
    return {"PCO": "county", "PCT": "tract", "HCT": "tract"}.get(table[:3], "block")

"""The Census Bureau's geography: the states, and the kinds of area that are off the path to the block."""

from dataclasses import dataclass

from dpvar.census.vocabulary import LEVELS

STATES = {
    "01": "Alabama", "02": "Alaska", "04": "Arizona", "05": "Arkansas", "06": "California", "08": "Colorado",
    "09": "Connecticut", "10": "Delaware", "11": "District of Columbia", "12": "Florida", "13": "Georgia",
    "15": "Hawaii", "16": "Idaho", "17": "Illinois", "18": "Indiana", "19": "Iowa", "20": "Kansas",
    "21": "Kentucky", "22": "Louisiana", "23": "Maine", "24": "Maryland", "25": "Massachusetts",
    "26": "Michigan", "27": "Minnesota", "28": "Mississippi", "29": "Missouri", "30": "Montana",
    "31": "Nebraska", "32": "Nevada", "33": "New Hampshire", "34": "New Jersey", "35": "New Mexico",
    "36": "New York", "37": "North Carolina", "38": "North Dakota", "39": "Ohio", "40": "Oklahoma",
    "41": "Oregon", "42": "Pennsylvania", "44": "Rhode Island", "45": "South Carolina", "46": "South Dakota",
    "47": "Tennessee", "48": "Texas", "49": "Utah", "50": "Vermont", "51": "Virginia", "53": "Washington",
    "54": "West Virginia", "55": "Wisconsin", "56": "Wyoming", "72": "Puerto Rico",
}  # fmt: skip
"""The 50 states, the District of Columbia and Puerto Rico, by FIPS code."""

ISLAND_AREAS = {
    "60": "American Samoa",
    "66": "Guam",
    "69": "the Northern Mariana Islands",
    "78": "the U.S. Virgin Islands",
}
"""These had censuses of their own, which the TopDown algorithm did not protect."""


@dataclass(frozen=True)
class AreaKind:
    """A kind of area that is made of blocks, but is no level of the path from state to block."""

    level: str
    summary_levels: tuple[str, ...]
    width: int
    """The characters of its own code."""
    scope: int
    """Where codes restart: 0 for nowhere, 1 in each state, 2 in each county. A GEOID starts with those."""
    singular: str
    plural: str

    @property
    def levels(self) -> tuple[str, ...]:
        """The levels of a release of such areas."""
        return (*LEVELS[: self.scope], self.level)


AREA_KINDS = {
    kind.level: kind
    for kind in (
        AreaKind("place", ("160",), 5, 1, "place", "places"),
        AreaKind("county_subdivision", ("060",), 5, 2, "county subdivision", "county subdivisions"),
        AreaKind("voting_district", ("700",), 6, 2, "voting district", "voting districts"),
        *(
            AreaKind(f"{grades}_school_district", (code,), 5, 1, words, f"{words}s")
            for grades, code in (("unified", "970"), ("elementary", "950"), ("secondary", "960"))
            for words in [f"{grades} school district"]
        ),
        AreaKind(
            "congressional_district", ("500",), 2, 1, "congressional district", "congressional districts"
        ),
        AreaKind("state_senate_district", ("610",), 3, 1, "state senate district", "state senate districts"),
        AreaKind("state_house_district", ("620",), 3, 1, "state house district", "state house districts"),
        AreaKind("aian_area", ("250",), 4, 0, "tribal area", "tribal areas"),
        AreaKind("zcta", ("860",), 5, 0, "ZIP Code Tabulation Area", "ZIP Code Tabulation Areas"),
    )
}


# Counties have odd codes up to these. The others were made or renamed later, or are independent cities.
_LAST_COUNTY = dict(zip(STATES, (
    133, 290, 27, 149, 115, 125, 15, 5, 1, 133, 321, 9, 87, 203, 183, 197, 209, 239, 127, 31, 47, 27, 165,
    173, 163, 229, 111, 185, 33, 19, 41, 61, 123, 199, 105, 175, 153, 71, 133, 9, 91, 137, 189, 507, 57, 27,
    199, 77, 109, 141, 45, 153,
), strict=True))  # fmt: skip
_OTHER_COUNTIES = {
    "02": range(2, 291, 2), "04": (12,), "08": (14,), "09": range(110, 191, 10), "12": (86,), "24": (510,),
    "29": (186, 510), "32": (510,), "35": (6, 28), "46": (102,), "51": (36, *range(510, 841)), "55": (78,),
    "72": (54,),
}  # fmt: skip
EARLIER_COUNTIES = frozenset(
    (
        "02201",
        "02231",
        "02232",
        "02261",
        "02270",
        "02280",
        "12025",
        "30113",
        "46113",
        "51515",
        "51560",
        "51780",
    )
)
"""Those that were divided, merged or renamed between 1990 and 2020."""
PLANNING_REGION = r"^09/(1[1-9]0|.* Planning Region)$"
"""The id of one of the regions that replaced Connecticut's counties in 2022."""


def could_be_county(geoid: str) -> bool:
    """Whether five digits follow the numbering of their state's counties."""
    state, number = geoid[:2], int(geoid[2:])
    is_usual = number % 2 == 1 and number <= _LAST_COUNTY.get(state, 0)
    return is_usual or number in _OTHER_COUNTIES.get(state, ()) or state in ISLAND_AREAS

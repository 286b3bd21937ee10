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

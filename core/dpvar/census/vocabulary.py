"""The levels and categories of the 2020 census, in the Census Bureau's order."""

from itertools import combinations, pairwise

LEVELS = ("state", "county", "tract", "block_group", "block")
HHGQ = (
    "household",
    "correctional",
    "juvenile",
    "nursing",
    "other_institutional",
    "college",
    "military",
    "other",
)
VOTING_AGE = ("under_18", "18_plus")
HISPANIC = ("not_hispanic", "hispanic")
SINGLE_RACES = ("white", "black", "aian", "asian", "nhpi", "other")
SEVEN_RACES = (*SINGLE_RACES, "two_or_more")
RACES = tuple("+".join(races) for size in range(1, 7) for races in combinations(SINGLE_RACES, size))
MAJOR_HHGQ = {"household": HHGQ[:1], "institutional": HHGQ[1:5], "noninstitutional": HHGQ[5:]}
SEXES = ("male", "female")

URBAN_RURAL = "urban_rural"
"""A level beneath a state, county, tract or block group: its urban part, and its rural one."""

COMBINED = "race_ethnicity"
"""One attribute in place of `hispanic` and `race`, as redistricting tools tabulate them."""
REMAINDER = "remainder"
"""A category that stands for all those that the upload does not list."""


def age_bands(*starts: int) -> list[str]:
    """The labels of bands that start at these ages, such as 0-4, 5 and 6+."""
    return [*(str(a) if b == a + 1 else f"{a}-{b - 1}" for a, b in pairwise(starts)), f"{starts[-1]}+"]

"""The levels and categories of the 2020 redistricting file, in the Census Bureau's order."""

from itertools import combinations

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
RACES = tuple("+".join(races) for size in range(1, 7) for races in combinations(SINGLE_RACES, size))
MAJOR_HHGQ = {"household": HHGQ[:1], "institutional": HHGQ[1:5], "noninstitutional": HHGQ[5:]}

URBAN_RURAL = "urban_rural"
"""A level beneath a state, county, tract or block group: its urban part, and its rural one."""

COMBINED = "race_ethnicity"
"""One attribute in place of `hispanic` and `race`, as redistricting tools tabulate them."""
REMAINDER = "remainder"
"""A category that stands for all those that the upload does not list."""

"""The Bureau's labels for the lines of its tables by race and origin."""

import re

from dpvar.census.vocabulary import RACES, SINGLE_RACES

RACE_LINES = dict(
    zip(
        RACES, (*range(3, 9), *range(11, 26), *range(27, 47), *range(48, 63), *range(64, 70), 71), strict=True
    )
)
"""As P1 and P3 of the redistricting file number them."""

_RACE_NAMES = (
    *("white", "black or african american", "american indian and alaska native", "asian"),
    *("native hawaiian and other pacific islander", "some other race"),
)
_SUBTOTALS = {"one race": 2, "two or more races": 9, "two races": 10, "three races": 26}
_SUBTOTALS |= {"four races": 47, "five races": 63, "six races": 70}


def line_of(label: str, by_origin: bool) -> int | None:
    """The line of P1, or `by_origin` of P2, in the redistricting file, that has this label."""
    last = re.sub(r"^population of | alone$", "", label.rpartition("!!")[2].strip(" :").lower())
    if top := {"total": 1, "hispanic or latino": 2 * by_origin, "not hispanic or latino": 3 * by_origin}.get(
        last
    ):
        return top
    races = dict(zip(_RACE_NAMES, SINGLE_RACES, strict=True))
    line = _SUBTOTALS.get(last) or RACE_LINES.get("+".join(races.get(race, "?") for race in last.split("; ")))
    return line and line + 2 * by_origin

"""Rough national rates, at which a count is split into the categories that an upload does not show.

They shape what is drawn, and never a published count. None was fitted to a measured error.
"""

from collections.abc import Sequence

import numpy as np

from dpvar.arrays import Floats
from dpvar.census.vocabulary import RACES

PEOPLE_PER_HOUSEHOLD = 2.5
PEOPLE_PER_UNIT = 2.36
OCCUPIED = 0.903

HHGQ_SHARES = np.array([975.1, 5.9, 0.3, 4.9, 0.2, 8.4, 1.0, 4.2]) / 1000
FACILITY_SIZES = np.array([np.inf, 250, 25, 75, 40, 150, 100, 12])
"""The people in one facility of each type."""
ADULTS = np.array([0.775, 0.998, 0.15, 1, 0.95, 0.995, 0.998, 0.94])
"""The share of each type's residents who are 18 or over."""

# Millions of people: not Hispanic, and Hispanic.
_COMMON_RACES = {
    "white": (191.7, 12.6),
    "black": (39.9, 1.2),
    "aian": (2.3, 1.5),
    "asian": (19.6, 0.27),
    "nhpi": (0.62, 0.07),
    "other": (1.7, 26.2),
    "white+black": (2.8, 0.25),
    "white+aian": (3.5, 0.5),
    "white+asian": (2.6, 0.1),
    "white+other": (2.3, 17.0),
    "black+other": (0.3, 0.7),
}
# The other combinations share these by their number of races, each in proportion to its races' weights.
_RARE_RACES = {2: (1.15, 0.6), 3: (0.85, 0.95), 4: (0.06, 0.13), 5: (0.005, 0.012), 6: (0.001, 0.002)}
_WEIGHTS = {
    "white": (10, 5),
    "black": (2, 1),
    "aian": (2, 2),
    "asian": (1.5, 0.3),
    "nhpi": (0.7, 0.1),
    "other": (1, 10),
}


def origin_and_race() -> Floats:
    """Shares of shape (hispanic, race)."""
    rare = {
        race: np.prod([_WEIGHTS[part] for part in race.split("+")], axis=0)
        for race in RACES
        if race not in _COMMON_RACES
    }

    def millions(race: str) -> Floats:
        if race in _COMMON_RACES:
            return np.array(_COMMON_RACES[race])
        alike = sum(weight for other, weight in rare.items() if other.count("+") == race.count("+"))
        return np.asarray(np.array(_RARE_RACES[race.count("+") + 1]) * rare[race] / alike)

    table = np.stack([millions(race) for race in RACES], axis=1)
    return np.asarray(table / table.sum())


def persons() -> Floats:
    """Shares of shape (hhgq, voting_age, hispanic, race)."""
    by_age = HHGQ_SHARES[:, None] * np.stack([1 - ADULTS, ADULTS], axis=1)
    return np.asarray(np.multiply.outer(by_age, origin_and_race()))


# Millions of people in each five years of age from 0, the last being 100 and over.
_FIVE_YEARS = (
    *(18.4, 20.1, 21.6, 22.0, 22.2, 22.2, 22.5, 21.9, 20.4, 19.9, 20.5),
    *(22.1, 21.3, 18.3, 14.9, 10.0, 6.3, 3.8, 1.9, 0.55, 0.08),
)
# For each type of group quarters: the youngest and oldest ages that the Bureau allows, the usual ones, and
# the share who are male.
_RESIDENTS = (
    ((15, 104), (20, 59), 0.9),
    ((0, 25), (13, 18), 0.7),
    ((20, 104), (70, 104), 0.37),
    ((0, 104), (20, 69), 0.6),
    ((16, 65), (18, 22), 0.46),
    ((17, 65), (18, 27), 0.85),
    ((0, 104), (20, 69), 0.6),
)
_UNUSUAL = 0.02


def sex_and_age(starts: Sequence[int]) -> Floats:
    """Shares of shape (hhgq, sex, age), for bands of age that start at these years."""
    years = np.arange(5 * len(_FIVE_YEARS))
    people = np.repeat(_FIVE_YEARS, 5)
    men = np.interp(years, [30, 70, 100], [0.51, 0.47, 0.25])
    tables = [np.stack([men, 1 - men]) * people]
    for (youngest, oldest), (first, last), male in _RESIDENTS:
        usual = (
            np.where((first <= years) & (years <= last), 1, _UNUSUAL)
            * (youngest <= years)
            * (years <= oldest)
        )
        tables.append(np.outer([male, 1 - male], usual * np.sqrt(people)))
    shares = np.array([share * table / table.sum() for share, table in zip(HHGQ_SHARES, tables, strict=True)])
    return np.asarray(np.add.reduceat(shares, starts, axis=2))

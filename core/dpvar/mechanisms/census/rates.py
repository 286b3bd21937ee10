"""Rough national rates, at which a count is split into the categories that an upload does not show."""

from collections.abc import Sequence

import numpy as np

from dpvar.arrays import Floats
from dpvar.census.vocabulary import RACES
from dpvar.mechanisms.census import constants as const


def origin_and_race() -> Floats:
    """Shares of shape (hispanic, race)."""
    rare = {
        race: np.prod([const.RACE_WEIGHTS[part] for part in race.split("+")], axis=0)
        for race in RACES
        if race not in const.COMMON_RACES
    }

    def millions(race: str) -> Floats:
        if race in const.COMMON_RACES:
            return np.array(const.COMMON_RACES[race])
        alike = sum(weight for other, weight in rare.items() if other.count("+") == race.count("+"))
        return np.asarray(np.array(const.RARE_RACES[race.count("+") + 1]) * rare[race] / alike)

    table = np.stack([millions(race) for race in RACES], axis=1)
    return np.asarray(table / table.sum())


def persons() -> Floats:
    """Shares of shape (hhgq, voting_age, hispanic, race)."""
    by_age = const.HHGQ_SHARES[:, None] * np.stack([1 - const.ADULTS, const.ADULTS], axis=1)
    return np.asarray(np.multiply.outer(by_age, origin_and_race()))


def sex_and_age(starts: Sequence[int]) -> Floats:
    """Shares of shape (hhgq, sex, age), for bands of age that start at these years."""
    years = np.arange(5 * len(const.FIVE_YEARS))
    people = np.repeat(const.FIVE_YEARS, 5)
    men = np.interp(years, list(const.MEN_BY_AGE), list(const.MEN_BY_AGE.values()))
    tables = [np.stack([men, 1 - men]) * people]
    for (youngest, oldest), (first, last), male in const.RESIDENTS:
        usual = (
            np.where((first <= years) & (years <= last), 1, const.UNUSUAL_AGE)
            * (youngest <= years)
            * (years <= oldest)
        )
        tables.append(np.outer([male, 1 - male], usual * np.sqrt(people)))
    shares = np.array(
        [share * table / table.sum() for share, table in zip(const.HHGQ_SHARES, tables, strict=True)]
    )
    return np.asarray(np.add.reduceat(shares, starts, axis=2))

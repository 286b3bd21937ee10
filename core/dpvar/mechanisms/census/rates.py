"""Rough national rates, at which a count is split into the categories that an upload does not show."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from dpvar.arrays import Bools, Floats, Ints
from dpvar.census.vocabulary import RACES
from dpvar.mechanisms.census import constants as const

_YEARS = np.arange(116)
_PEOPLE = np.repeat(const.FIVE_YEARS, 5)[: len(_YEARS)]
_NINTH_DECILE = 1.28
_RAKINGS = 25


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


@cache
def sex_and_age() -> Floats:
    """Shares of shape (hhgq, sex, years)."""
    men = np.interp(_YEARS, list(const.MEN_BY_AGE), list(const.MEN_BY_AGE.values()))
    tables = [np.stack([men, 1 - men]) * _PEOPLE]
    for allowed, (first, last), male in const.RESIDENTS:
        usual = np.where(_between(first, last), 1, const.UNUSUAL_AGE) * _between(*allowed)
        tables.append(np.outer([male, 1 - male], usual * np.sqrt(_PEOPLE)))
    return np.array([share * own / own.sum() for share, own in zip(const.HHGQ_SHARES, tables, strict=True)])


@cache
def relationship_sex_and_age() -> Floats:
    """Shares of shape (relationship or type of group quarters, sex, years)."""
    seeds, (in_households, *others) = [], sex_and_age()
    for _, allowed, (low, middle, high), female in const.RELATIONSHIPS.values():
        deviates = (_YEARS - middle) / np.where(middle > _YEARS, middle - low, high - middle) * _NINTH_DECILE
        usual = np.exp(-(deviates**2) / 2) + const.UNUSUAL_AGE**2
        grown = special.expit((_YEARS - const.GROWN_UP) / 1.5) if low > 18 else 1
        seeds.append(np.outer([1 - female, female], usual * grown * _between(*allowed)))
    kind, sex, year = np.indices((len(seeds), 2, len(_YEARS)), sparse=True)
    shares = [share for share, *_ in const.RELATIONSHIPS.values()]
    table = raked(np.array(seeds), [(kind, shares), (sex * len(_YEARS) + year, in_households.ravel())])
    return np.concatenate([table * in_households.sum(), others])


def raked(seed: Floats, margins: Sequence[tuple[Ints, ArrayLike]]) -> Floats:
    """Iterative proportional fitting. Each margin has its row for each cell, and its rows' shares."""
    cells = np.flatnonzero(seed)
    rows = [(np.broadcast_to(codes, seed.shape).flat[cells], np.asarray(own)) for codes, own in margins]
    table, shares = np.zeros(seed.shape), seed.flat[cells]
    for _ in range(_RAKINGS):
        for codes, wanted in rows:
            shares *= (wanted / wanted.sum() / np.bincount(codes, shares))[codes]
    table.flat[cells] = shares
    return table


def _between(first: int, last: int) -> Bools:
    return np.asarray((first <= _YEARS) & (last >= _YEARS))

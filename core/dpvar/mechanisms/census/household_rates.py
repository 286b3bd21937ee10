"""Rough national rates of households, at which a count is split into what an upload does not show.

Assumed associations are raked to the nation's one-way shares.
"""

import numpy as np

from dpvar.arrays import Floats
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census.household_types import CHILDREN, COUPLES, OWN_CLASS, TYPES, allowed
from dpvar.mechanisms.census.rates import raked


def households() -> Floats:
    """Shares of shape (type, sex, age, oldest, tenure, hispanic, race)."""
    sizes, couples, own, generations, forms = (
        np.array(codes)[:, None, None, None, None]
        for codes in zip(
            *(
                (
                    one.size - 1,
                    COUPLES.index(one.couple),
                    CHILDREN.index(one.own_children),
                    int(one.is_multigenerational),
                    int(one.form == "nonfamily_with_others"),
                )
                for one in TYPES
            ),
            strict=True,
        )
    )
    _, sex, age, oldest, tenure = np.indices((1, *allowed().shape[1:], len(const.TENURES)), sparse=True)
    is_married, is_rented = np.isin(couples, (1, 2)), tenure >= 2
    seed = allowed()[..., None] * np.array([_oddness(i) for i in range(len(TYPES))]).reshape(sizes.shape)
    seed = (
        seed
        * np.array(const.CHILDREN_BY_AGE)[own, age]
        * np.array(const.TENURE_BY_AGE)[np.minimum(tenure, 2), age]
    )
    seed *= np.where(couples > 2, np.array(const.UNMARRIED_BY_AGE)[age], 1)
    seed *= np.where(forms == 1, np.array(const.UNMARRIED_BY_AGE)[age], 1)
    seed *= np.where(
        is_married, np.array(const.MARRIED_BY_AGE)[age] * np.where(is_rented, const.MARRIED_RENT, 1), 1
    )
    seed *= np.where(
        sex == 1, np.where(is_married, const.WIFE_HEADS, np.where(own > 0, const.MOTHER_HEADS, 1)), 1
    )
    seed *= np.where(oldest > OWN_CLASS[age], const.OLDER_MEMBER * (1 + 4 * generations), 1)
    margins = zip(
        (sizes, couples, own, generations, forms, age, tenure),
        (*const.HOUSEHOLD_SHARES, list(const.TENURES.values())),
        strict=True,
    )
    table = raked(seed, list(margins))
    by_tenure = np.array(const.HOUSEHOLDERS) * np.where(
        is_rented.reshape(-1, 1, 1), const.HOUSEHOLDERS_RENT, 1
    )
    return np.asarray(table[..., None, None] * by_tenure / by_tenure.sum(axis=(1, 2), keepdims=True))


def _oddness(number: int) -> float:
    """How much rarer a type is than the others of its size, couple and own children."""
    one = TYPES[number]
    adults = max(one.size - one.heads - 2, 0) * (one.children == "none")
    return float(
        const.MINOR_HEADS ** (one.has_minor and one.children == "none")
        * const.OTHERS_CHILDREN ** (one.children != one.own_children and not one.is_multigenerational)
        * const.FURTHER_ADULT**adults
        * const.OTHERS_CHILDREN ** (one.size > one.heads + 1 and not one.has_relatives)
    )

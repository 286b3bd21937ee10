"""The DHC's types of household, and the householders that each can have.

The Bureau's 183 main types are here exactly. Its 522 finest are rebuilt from the
distinctions that they make. That gives 522 too, though 103 and 115 of each larger size for its 106 and 114.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from dpvar.arrays import Bools

COUPLES = (
    "none",
    "opposite_sex_married",
    "same_sex_married",
    "opposite_sex_cohabiting",
    "same_sex_cohabiting",
)
CHILDREN = ("none", "under_6", "6_to_17", "both")
SIZES = ("1", "2", "3", "4", "5", "6", "7+")
AGE_STARTS = (15, 25, 35, 45, 55, 60, 65, 75, 85)
OLDEST = ("under_60", "60-64", "65-74", "75+")
OWN_CLASS = np.array([0, 0, 0, 0, 0, 1, 2, 3, 3])
"""For each age of householder, which of `OLDEST` it is in."""


class HouseholdType(NamedTuple):
    size: int
    couple: str
    is_multigenerational: bool
    own_children: str
    children: str = "none"
    """Everyone under 18 but the householder and a partner."""
    has_minor: bool = False
    has_relatives: bool = False

    def __str__(self) -> str:
        return "/".join(str(int(part) if isinstance(part, bool) else part) for part in self)

    @property
    def main(self) -> "HouseholdType":
        return HouseholdType(*self[:4])

    @property
    def form(self) -> str:
        """As table P16 has it, though for a male householder."""
        if self.couple.endswith("married"):
            return "married_couple"
        if self.has_relatives:
            return "male_householder"
        return "living_alone" if self.size == 1 else "nonfamily_with_others"

    @property
    def heads(self) -> int:
        return 1 + (self.couple != "none")


def _fewest(children: str) -> int:
    return (children != "none") + (children == "both")


def _is_possible(one: HouseholdType) -> bool:
    others, own = one.size - one.heads, one.own_children
    # A third generation is beside any own children, and may itself be a child.
    needed = max(_fewest(one.children), one.is_multigenerational * 2)
    if one.is_multigenerational and own != "none":
        needed = 1 + _fewest(one.children)
    is_related = one.couple.endswith("married") or own != "none" or one.is_multigenerational
    return (
        others >= needed
        and (own == "none" or one.children in (own, "both"))
        and (one.has_minor or one.children == "none")
        and (one.has_relatives if is_related else others > 0 or not one.has_relatives)
    )


_EITHER = (False, True)
TYPES = tuple(
    filter(
        _is_possible,
        (
            HouseholdType(*parts)
            for parts in product(range(1, 8), COUPLES, _EITHER, CHILDREN, CHILDREN, _EITHER, _EITHER)
        ),
    )
)


@cache
def allowed() -> Bools:
    """The Bureau's structural zeros, of shape (types, the householder's sex and age, the oldest's age)."""
    is_female, age, oldest = np.indices((2, len(AGE_STARTS), len(OLDEST)))
    years, found = np.array(AGE_STARTS)[age], []
    for one in TYPES:
        only_children = one.size == one.heads + _fewest(one.children)
        can = oldest == OWN_CLASS[age] if only_children and one.heads == 1 else oldest >= OWN_CLASS[age]
        if only_children and one.heads == 2:
            can &= (age > 0) | (oldest < len(OLDEST) - 1)
        if one.size == 1 and one.has_minor:
            can &= age == 0
        if one.own_children != "none":
            has_infant = one.own_children != "6_to_17"
            can &= years < np.where(is_female, 60 if has_infant else 75, 75 if has_infant else 999)
        found.append(can)
    return np.array(found)

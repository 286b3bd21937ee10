"""The production settings of the 2020 census's P.L. 94-171 redistricting file.

Source: the Bureau's DAS_2020_Redistricting_Production_Code. Columns run from the nation, or from the
commonwealth of Puerto Rico, down to blocks. `block_group` is the Bureau's optimised block group.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from dpvar.arrays import Ints
from dpvar.census.vocabulary import (
    COMBINED,
    HHGQ,
    HISPANIC,
    LEVELS,
    MAJOR_HHGQ,
    RACES,
    SINGLE_RACES,
    VOTING_AGE,
)
from dpvar.mechanisms.census import rates
from dpvar.mechanisms.census.production import Production, Stage, View, codes_of
from dpvar.release.schema import Attribute, Schema
from dpvar.spec.base import parse
from dpvar.spec.release import ROOT
from dpvar.spec.topdown import TopDownSpec

UNIT_CAP = 99_999
_AXES = {"hhgq": HHGQ, "voting_age": VOTING_AGE, "hispanic": HISPANIC, "race": RACES}
PERSONS_SCHEMA = Schema(tuple(Attribute(name, labels) for name, labels in _AXES.items()))

# The margin, and its share of each level's budget in the United States and in Puerto Rico.
_SMALL = (26, 6, 10, 5, 3, 5), (209, 10, 7, 4, 5)
_MEASUREMENTS = {
    "total": ((), (0, 3773, 3126, 1567, 1705, 5), (0, 3126, 1467, 1876, 5)),
    "race": (("race",), (52, 6, 10, 8, 3, 9), (209, 10, 13, 4, 9)),
    "hispanic": (("hispanic",), *_SMALL),
    "voting_age": (("voting_age",), *_SMALL),
    "hhgq": (("hhgq",), *_SMALL),
    "hhgq_major": (("hhgq_major",), *_SMALL),
    "voting_age_by_hispanic": (("voting_age", "hispanic"), *_SMALL),
    "hispanic_by_race": (("hispanic", "race"), (130, 12, 28, 1933, 1055, 21), (212, 28, 1732, 749, 21)),
    "voting_age_by_race": (("voting_age", "race"), (130, 12, 28, 20, 9, 21), (212, 28, 30, 10, 21)),
    "voting_age_by_hispanic_by_race": (
        ("voting_age", "hispanic", "race"),
        (442, 34, 101, 67, 24, 71),
        (224, 101, 100, 27, 71),
    ),
    "detailed": (tuple(_AXES), (3213, 230, 754, 482, 1288, 3945), (150, 754, 725, 1417, 3945)),
}
_DENOMINATORS = (4097, 4097, 4097, 4102, 4099, 4097), (2052, 4097, 4102, 4103, 4097)
_LEVEL_SHARES = (104, 1440, 447, 687, 1256, 165), (689, 695, 772, 1778, 165)
# The detail is the last of the nested margins and is also listed itself, so it counts twice.
_NESTING = ["hhgq", "hispanic", "race", "voting_age"]
_ROUNDING = [*(_NESTING[:length] for length in range(1, 5)), _NESTING]

BOUNDS = [
    {"column": "housing_units", "where": {"hhgq": ["household"]}, "upper": UNIT_CAP},
    *(
        {"column": f"{kind}_units", "where": {"hhgq": [kind]}, "lower": 1, "upper": UNIT_CAP}
        for kind in HHGQ[1:]
    ),
]


def census_topdown(**fields: Any) -> TopDownSpec:
    """What all of the 2020 census's runs share."""
    shared = {"type": "topdown", "noise": "discrete_gaussian", "neighbors": "bounded", "rounder": "2020"}
    return parse(
        TopDownSpec, shared | {"move_only_child_share": True, "failsafe": False} | fields, "mechanism"
    )


@cache
def _persons(puerto_rico: bool) -> TopDownSpec:
    levels = LEVELS if puerto_rico else (ROOT, *LEVELS)

    def by_level(numerators: Sequence[int], denominators: Sequence[int]) -> dict[str, str]:
        fractions = zip(levels, numerators, denominators, strict=True)
        return {level: f"{top}/{bottom}" for level, top, bottom in fractions if top}

    return census_topdown(
        rho=(542 / 339) ** 2,
        level_shares=by_level(_LEVEL_SHARES[puerto_rico], [4099] * len(levels)),
        invariants=[{"level": "state"}],
        recodes=[{"name": "hhgq_major", "attribute": "hhgq", "groups": MAJOR_HHGQ}],
        measurements=[
            {"name": name, "by": by, "share": by_level(shares[puerto_rico], _DENOMINATORS[puerto_rico])}
            for name, (by, *shares) in _MEASUREMENTS.items()
        ],
        structural_zeros=[{"hhgq": ["nursing"], "voting_age": ["under_18"]}],
        bounds=BOUNDS,
        passes=[
            {
                "levels": levels[1:-1],
                "least_squares": [["total"], list(_MEASUREMENTS)[1:]],
                "rounding": [[[]], _ROUNDING],
            },
            {"levels": [levels[0], levels[-1]], "rounding": [[[], *_ROUNDING]]},
        ],
    )


def persons_stage(of_cell: np.ndarray) -> Stage:
    return Stage(PERSONS_SCHEMA, of_cell, _persons, tells=frozenset({*_AXES, COMBINED}))


def _views() -> dict[str, View]:
    several = RACES[len(SINGLE_RACES) :]
    origins = {
        origin: tuple(f"{prefix}_{race}" for race in RACES)
        for origin, prefix in zip(HISPANIC, ("nh", "h"), strict=True)
    }
    quarters = {"group_quarters": HHGQ[1:]} | {name: MAJOR_HHGQ[name] for name in list(MAJOR_HHGQ)[1:]}
    coarser = {"hhgq": quarters, "race": {"two_or_more": several}}
    groupings = {"hhgq": {"hhgq_major": MAJOR_HHGQ}}
    views = {
        name: View(
            labels, codes_of(PERSONS_SCHEMA, name), (name,), coarser.get(name, {}), groupings.get(name, {})
        )
        for name, labels in _AXES.items()
    }
    views[COMBINED] = View(
        (*origins["not_hispanic"], *origins["hispanic"]),
        codes_of(PERSONS_SCHEMA, "hispanic", "race"),
        ("hispanic", "race"),
        {"hispanic": origins["hispanic"], "nh_two_or_more": tuple(f"nh_{race}" for race in several)},
        {"hispanic": origins},
    )
    return views


_CELLS = np.arange(PERSONS_SCHEMA.size)
PERSONS = Production(
    (persons_stage(_CELLS),),
    _views(),
    rates.persons().ravel(),
    codes_of(PERSONS_SCHEMA, "hhgq"),
    (_CELLS,),
    telling={"race": "P1", "hispanic": "P2", "voting_age": "P3 and P4"},
)


def dhc_topdown(
    levels: Sequence[str],
    whole: int,
    spent: Ints,
    queries: Mapping[str, tuple[list[str], np.ndarray]],
    **fields: object,
) -> TopDownSpec:
    """Budgets are 10,000 times rho: the run's `whole`, each level's `spent`, and each query's by level."""
    return census_topdown(
        rho=whole / 10_000,
        level_shares={level: f"{rho}/{whole}" for level, rho in zip(levels, spent, strict=True)},
        measurements=[
            {"name": name, "by": by, "share": dict(zip(levels, (rhos / spent).tolist(), strict=True))}
            for name, (by, rhos) in queries.items()
        ],
        **fields,
    )

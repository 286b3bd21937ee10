"""The 2020 Demographic and Housing Characteristics file (DHC), for persons by sex and age.

Source: the Bureau's DAS_2020_DHC_Production_Code. Its table has 1,227,744 cells. Here the first stage, the
redistricting run, has all of its own, and the second keeps sex, age and the kind of quarters. The rest
changes the errors of five-year bands very little, as `benchmarks/dhc_detail.py` shows.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations, pairwise

import numpy as np

from dpvar.census.vocabulary import HHGQ, HISPANIC, MAJOR_HHGQ, RACES, VOTING_AGE
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census import rates
from dpvar.mechanisms.census.presets.pl94 import PERSONS_SCHEMA, census_topdown, persons_stage
from dpvar.mechanisms.census.production import Production, Stage, View, codes_of
from dpvar.mechanisms.census.spine import SPINES
from dpvar.release.schema import Attribute, Schema
from dpvar.spec.release import ROOT
from dpvar.spec.topdown import TopDownSpec

SEXES = ("male", "female")
_STARTS = (*range(23), *range(25, 61, 5), 62, 65, 67, *range(70, 101, 5))
_END = 116


def _band(start: int, stop: int) -> str:
    return f"{start}+" if stop == _END else str(start) if stop == start + 1 else f"{start}-{stop - 1}"


def _bands(starts: Sequence[int]) -> dict[str, tuple[str, ...]]:
    """Bands of age, each with the finest ones in it."""
    return {
        _band(*ends): AGES[_STARTS.index(ends[0]) : (*_STARTS, _END).index(ends[1])]
        for ends in pairwise([*starts, _END])
    }


AGES = tuple(_band(*ends) for ends in pairwise([*_STARTS, _END]))
_AGE_RECODES = {
    "voting_age": dict(zip(VOTING_AGE, _bands((0, 18)).values(), strict=True)),
    "age_group": dict(zip(("under_18", "18_to_64", "65_plus"), _bands((0, 18, 65)).values(), strict=True)),
    "age10": _bands((0, 3, 15, 16, 17, 18, 20, 25, 30, 35)),
    "age38": _bands([start for start in _STARTS if start not in (16, 17, 19, 21, 22)]),
    "age40": _bands([start for start in _STARTS if start not in (19, 21, 22)]),
}
_AXES = {"hhgq": HHGQ, "hispanic": HISPANIC, "race": RACES, "sex": SEXES, "age": AGES}
_SCHEMA = Schema(tuple(Attribute(name, labels) for name, labels in _AXES.items()))

# 10,000 times the rho of most queries, and of the query on group quarters by age.
_RHOS = (73, 999, 310, 478, 478, 868, 430, 11), (1011, 320, 490, 490, 878, 446, 11)
_QUARTERS_RHOS = (292, 3996, 1240, 1912, 1912, 3472, 430, 11), (4045, 1280, 1961, 1961, 3512, 446, 11)
_SPENT = 49_622


def _stage() -> Stage:
    hhgq, _, _, sex, age = np.unravel_index(np.arange(_SCHEMA.size), _SCHEMA.shape)
    quarters = np.repeat(np.arange(len(MAJOR_HHGQ)), [len(kinds) for kinds in MAJOR_HHGQ.values()])
    schema = Schema((Attribute("quarters", tuple(MAJOR_HHGQ)), *_SCHEMA.attributes[-2:]))
    return Stage(schema, np.ravel_multi_index((quarters[hhgq], sex, age), schema.shape), _settings, "dhc")


@cache
def _settings(puerto_rico: bool) -> TopDownSpec:
    levels = (ROOT, *SPINES["dhc"].levels)[puerto_rico:]
    most, quarters = _RHOS[puerto_rico], _QUARTERS_RHOS[puerto_rico]
    spent = [
        8 * one + other + max(one, other * (level in ("county", "tract_subset")))
        for level, one, other in zip(levels, most, quarters, strict=True)
    ]
    cell = ["quarters", "sex"]
    # The margin, its rhos, and how many of the Bureau's cells one of its own adds up.
    measurements = {
        "age_group_by_quarters": (["age_group", "quarters"], most, 2),
        "age_group_by_sex": (["age_group", "sex"], most, 1),
        "age_by_sex": (["age38", "sex"], most, 1),
        "sex": (["sex"], most, 2),
        "sex_by_quarters": (["sex", "quarters"], most, 2),
        "age_by_quarters": (["age10", "quarters"], quarters, 1),
        "detailed": ([*cell, "age"], most, const.CELLS_IN_ONE),
    }
    return census_topdown(
        rho=_SPENT / 10_000,
        level_shares={level: f"{rho}/{_SPENT}" for level, rho in zip(levels, spent, strict=True)},
        recodes=[
            {"name": name, "attribute": "age", "groups": groups} for name, groups in _AGE_RECODES.items()
        ],
        invariants=[{"level": "block", "by": ["quarters", "voting_age"]}],
        measurements=[
            {
                "name": name,
                "by": by,
                "share": {
                    level: rho / cells / whole for level, rho, whole in zip(levels, rhos, spent, strict=True)
                },
            }
            for name, (by, rhos, cells) in measurements.items()
        ],
        passes=[
            {"rounding": [[[*cell, "voting_age"], [*cell, "age_group"], [*cell, "age40"], [*cell, "age"]]]}
        ],
    )


def _redistricting_cells() -> np.ndarray:
    hhgq, hispanic, race, _, age = np.unravel_index(np.arange(_SCHEMA.size), _SCHEMA.shape)
    return np.asarray(
        np.ravel_multi_index((hhgq, age >= _STARTS.index(18), hispanic, race), PERSONS_SCHEMA.shape)
    )


def _age_view() -> View:
    ends = combinations([*_STARTS, _END], 2)
    coarser = {
        _band(start, stop): _bands((start, stop)[: 1 + (stop < _END)])[_band(start, stop)]
        for start, stop in ends
    }
    groupings = {name: _AGE_RECODES[name] for name in ("voting_age", "age_group")}
    groupings["age_band"] = _bands(range(0, 86, 5))
    return View(AGES, codes_of(_SCHEMA, "age"), ("age",), coarser, groupings)


AGE_AND_SEX = Production(
    name="census-2020-dhc",
    description=(
        "The production run of the 2020 Demographic and Housing Characteristics file, for persons by sex "
        "and age (tables P12 and P14). It is held to a replicate of the redistricting file, whose error it "
        "shares."
    ),
    schema=_SCHEMA,
    stages=(persons_stage(_redistricting_cells()), _stage()),
    views={"sex": View(SEXES, codes_of(_SCHEMA, "sex"), ("sex",)), "age": _age_view()},
    rates=np.einsum("qsa,hr->qhrsa", rates.sex_and_age(_STARTS), rates.origin_and_race()).reshape(
        len(HHGQ), -1
    ),
)

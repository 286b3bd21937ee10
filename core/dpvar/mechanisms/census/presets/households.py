"""The DHC's households, which follow its run for tenure and vacancy.

Source: the Bureau's DAS_2020_DHC_Production_Code. Its second pass fits the householder's sex, origin and race
by tenure and 183 types. Its third fits the householder's age and all the rest.

Here the third holds all 183 types. The Bureau's code names only 99, without own children's ages, but with
those its measured error for children under 6 would be three times what it is.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import combinations

import numpy as np

from dpvar.arrays import Ints
from dpvar.census.vocabulary import HISPANIC, SEVEN_RACES, SEXES, age_bands
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census import household_rates
from dpvar.mechanisms.census.household_types import (
    AGE_STARTS,
    CHILDREN,
    COUPLES,
    OLDEST,
    SIZES,
    TYPES,
    HouseholdType,
    allowed,
)
from dpvar.mechanisms.census.presets.pl94 import dhc_topdown
from dpvar.mechanisms.census.presets.units import SPENT, TENURE, VACANT
from dpvar.mechanisms.census.production import Production, Stage, View, rows_of
from dpvar.mechanisms.census.spine import SPINES
from dpvar.release.schema import Attribute, Schema
from dpvar.spec.release import ROOT
from dpvar.spec.topdown import TopDownSpec

_TENURES = ("mortgage", "owned_outright", "rented")
_OWNED = {"owned": _TENURES[:2], "rented": _TENURES[2:]}
_AGES = tuple(age_bands(*AGE_STARTS))
_MAIN_TYPES = tuple(dict.fromkeys(one.main for one in TYPES))
_HOUSEHOLDER = ["sex", "hispanic", "tenure", "race"]

# Each query's margin, and 10,000 times its rho at each level of the US and of Puerto Rico.
_LARGE = (257, 3216, 1380, 973, 973, 1610, 407, 15), (3368, 1457, 1054, 1054, 1687, 484, 15)
_SMALL = (212, 193, 266, 214, 214, 310, 78, 3), (202, 281, 232, 232, 325, 93, 3)
_SECOND_PASS = {
    "generations": (
        ["generations", "hispanic", "owned"],
        (792, 714, 986, 973, 973, 1150, 291, 11),
        (748, 1041, 1054, 1054, 1205, 346, 11),
    ),
    "hispanic": (["hispanic", "owned"], *_SMALL),
    "race": (
        ["hispanic", "owned", "race"],
        (212, 191, 1500, 1500, 1500, 1750, 442, 17),
        (200, 1584, 1624, 1624, 1833, 526, 17),
    ),
    "partner_and_children": (
        ["partner_and_children", "sex", "owned"],
        (792, 1428, 1972, 1946, 1946, 2300, 581, 22),
        (1496, 2082, 2107, 2107, 2410, 691, 22),
    ),
    "couple": (
        ["couple", "hispanic", "owned"],
        (792, 714, 3944, 973, 973, 4601, 1162, 44),
        (748, 4164, 1054, 1054, 4820, 1382, 44),
    ),
    "main_types": ([*_HOUSEHOLDER, "type"], *_LARGE),
}
_THIRD_PASS = {
    "main_types_by_age": ([*_HOUSEHOLDER, "main_type", "age"], *_LARGE),
    "tenure_by_age": (["tenure", "main_type", "age"], *_SMALL),
    "detailed": (
        [*_HOUSEHOLDER, "type", "age", "oldest"],
        (1049, 3931, 1380, 973, 973, 1610, 407, 15),
        (4117, 1457, 1054, 1054, 1687, 484, 15),
    ),
}


def _settings(
    puerto_rico: bool, queries: Mapping[str, tuple[list[str], Sequence[int], Sequence[int]]], **fields: object
) -> TopDownSpec:
    levels = (ROOT, *SPINES["dhc"].levels)[puerto_rico:]
    measured = {name: (by, np.array(rhos[puerto_rico])) for name, (by, *rhos) in queries.items()}
    spent = np.sum([rhos for _, rhos in measured.values()], axis=0)
    return dhc_topdown(levels, SPENT, spent, measured, **fields)


def _recode(name: str, types: Sequence[HouseholdType], key: Callable[[HouseholdType], object]) -> object:
    groups: dict[str, list[str]] = {}
    for one in types:
        groups.setdefault(str(key(one)), []).append(str(one))
    return {"name": name, "attribute": "type", "groups": groups}


@cache
def _second_pass(puerto_rico: bool) -> TopDownSpec:
    keys: dict[str, Callable[[HouseholdType], object]] = {
        "generations": lambda one: one.is_multigenerational,
        "partner_and_children": lambda one: (one.couple.rpartition("_")[2], one.own_children),
        "couple": lambda one: one.couple,
    }
    return _settings(
        puerto_rico,
        _SECOND_PASS,
        recodes=[
            {"name": "owned", "attribute": "tenure", "groups": _OWNED},
            *(_recode(name, _MAIN_TYPES, key) for name, key in keys.items()),
        ],
        invariants=[{"level": "block", "by": ["tenure"]}],
        passes=[{"rounding": [[["tenure", "type"], [*_HOUSEHOLDER, "type"]]]}],
    )


@cache
def _third_pass(puerto_rico: bool) -> TopDownSpec:
    zeros, names = [], np.array([str(one) for one in TYPES])
    for sex, age, oldest in np.ndindex(allowed().shape[1:]):
        if len(types := names[~allowed()[:, sex, age, oldest]]):
            zeros.append(
                {"sex": [SEXES[sex]], "age": [_AGES[age]], "oldest": [OLDEST[oldest]], "type": [*types]}
            )
    return _settings(
        puerto_rico,
        _THIRD_PASS,
        recodes=[
            _recode("main_type", TYPES, lambda one: one.main),
        ],
        invariants=[{"level": "block", "by": [*_HOUSEHOLDER, "main_type"]}],
        structural_zeros=zeros,
    )


def _runs(labels: Sequence[str], starts: Sequence[int]) -> dict[str, tuple[str, ...]]:
    """Each run of bands, by its label."""
    return {
        age_bands(starts[first], *starts[stop : stop + 1])[0]: tuple(labels[first:stop])
        for first, stop in combinations(range(len(starts) + 1), 2)
    }


def _of_types(key: Callable[[HouseholdType], object], labels: Sequence[object]) -> Ints:
    numbers = {label: number for number, label in enumerate(labels)}
    return np.array([numbers[key(one)] for one in TYPES], np.int16)


@cache
def households() -> Production:
    """Its cells are those of households, and then one for each kind of vacancy."""
    shares = household_rates.households()
    kind, sex, age, oldest, status, hispanic, race = (own.astype(np.int16) for own in np.nonzero(shares))
    vacancies = np.arange(len(const.TENURES), len(TENURE.rates))
    statuses = np.concatenate([status, vacancies])

    def and_vacant(codes: Ints, other: int = -1) -> Ints:
        return np.concatenate([codes, np.full(len(vacancies), other, codes.dtype)])

    def view(name: str, labels: Sequence[str], codes: Ints, **coarser: Sequence[str]) -> tuple[str, View]:
        groups = {label: tuple(parts) for label, parts in coarser.items()}
        return name, View(
            (*labels, VACANT), and_vacant(codes, len(labels)), (name,), groups, needs_universe=True
        )

    def typed(
        name: str, labels: Sequence[str], key: Callable[[HouseholdType], str], **coarser: Sequence[str]
    ) -> tuple[str, View]:
        return view(name, labels, _of_types(key, labels)[kind], **coarser)

    families = ("married_couple", "male_householder", "female_householder")
    others, generations = ("living_alone", "nonfamily_with_others"), ("one_or_two", "three_or_more")
    forms = _of_types(lambda one: one.form, (*families, *others))[kind]
    elders = {f"{start}+": OLDEST[i:] for i, start in enumerate((60, 65, 75), 1)}
    elders |= {f"under_{start}": OLDEST[:i] for i, start in enumerate((60, 65, 75), 1)}
    views = {name: own.through(statuses) for name, own in TENURE.views.items()} | dict(
        [
            view("sex", SEXES, sex),
            view("age", _AGES, age, **_runs(_AGES, AGE_STARTS)),
            view("hispanic", HISPANIC, hispanic),
            view("race", SEVEN_RACES, race),
            view("oldest", OLDEST, oldest, **elders),
            view(
                "household_type",
                (*families, *others),
                forms + sex * (forms == 1),
                family=families,
                other_family=families[1:],
                nonfamily=others,
            ),
            typed("size", SIZES, lambda one: SIZES[one.size - 1], **_runs(SIZES, range(1, 8))),
            typed("couple", COUPLES, lambda one: one.couple, married=COUPLES[1:3], cohabiting=COUPLES[3:]),
            typed("own_children", CHILDREN, lambda one: one.own_children, any=CHILDREN[1:]),
            typed("children", CHILDREN, lambda one: one.children, any=CHILDREN[1:]),
            typed("minors", ("none", "any"), lambda one: "any" if one.has_minor else "none"),
            typed("generations", generations, lambda one: generations[one.is_multigenerational]),
        ]
    )
    householder = dict(zip(_HOUSEHOLDER, (SEXES, HISPANIC, _TENURES, SEVEN_RACES), strict=True))
    codes, main = (
        (sex, hispanic, np.minimum(status, 2), race),
        _of_types(lambda one: one.main, _MAIN_TYPES)[kind],
    )

    def table(own: Sequence[Ints], **axes: Sequence[object]) -> tuple[Schema, Ints]:
        labelled = {**householder, **axes}.items()
        schema = Schema(tuple(Attribute(name, tuple(map(str, labels))) for name, labels in labelled))
        return schema, and_vacant(rows_of(schema, *codes, *own))

    stages = (
        *(stage.through(statuses) for stage in TENURE.stages),
        Stage(*table([main], type=_MAIN_TYPES), _second_pass, "dhc", steps=4, is_sparse=True),
        Stage(
            *table([kind, age, oldest], type=TYPES, age=_AGES, oldest=OLDEST),
            _third_pass,
            "dhc",
            steps=5,
            is_sparse=True,
        ),
    )
    steps = (
        hispanic * len(SEVEN_RACES) + race,
        age,
        (main * 2 + sex) * 5 + forms,
        kind * len(OLDEST) + oldest,
    )
    rates = np.concatenate([shares[shares > 0] * const.OCCUPIED, TENURE.rates[vacancies]])
    every_step = (statuses, *(and_vacant(own, 0) for own in steps))
    return Production(stages, views, rates, np.zeros(len(rates), np.int16), every_step, "housing units")

"""The 2020 Demographic and Housing Characteristics file (DHC), for persons.

Source: the Bureau's DAS_2020_DHC_Production_Code. After the redistricting run, its first pass fits forty ages
by relationship, sex, origin and race. Its second only splits those ages into years. The 24 types of group
quarters are here the seven major ones, which the redistricting run holds.
"""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import combinations, pairwise

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.census.vocabulary import HHGQ, HISPANIC, MAJOR_HHGQ, RACES, SEXES, VOTING_AGE, age_bands
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census import rates
from dpvar.mechanisms.census.lumping import Lumping
from dpvar.mechanisms.census.presets.pl94 import PERSONS, PERSONS_SCHEMA, dhc_topdown, persons_stage
from dpvar.mechanisms.census.production import Production, Stage, View, rows_of
from dpvar.mechanisms.census.spine import SPINES
from dpvar.release.schema import Attribute, Schema
from dpvar.spec.release import ROOT
from dpvar.spec.topdown import TopDownSpec

_YEARS = range(116)
_AGE40 = (*range(19), *range(20, 61, 5), 62, 65, 67, *range(70, 111, 5))
_IN_BLOCKS = tuple(sorted({*_AGE40, *range(19, 25)}))
"""With the years of the two bands that P12 and P14 divide. No table of blocks has finer ages."""
_QUICK_AGES = tuple(start for start in _IN_BLOCKS if start not in (23, 24, 105, 110))
_MEASURED_AGES = {
    "voting_age": (0, 18),
    "age_group": (0, 18, 65),
    "age10": (0, 3, 15, 16, 17, 18, 20, 25, 30, 35),
    "age38": tuple(start for start in _AGE40 if start not in (16, 17)),
}
_AGES_TO_ASK_FOR = {
    "voting_age": (0, 18),
    "age_group": (0, 18, 65),
    "age_band": tuple(range(0, 86, 5)),
    "age_decade": tuple(range(0, 81, 10)),
    "age_standard": (0, *range(5, 86, 10)),
}
_AGE_NAMES = {"voting_age": VOTING_AGE, "age_group": ("under_18", "18_to_64", "65_plus")}

_IN_HOUSEHOLDS = tuple(const.RELATIONSHIPS)
RELATIONSHIPS = (*_IN_HOUSEHOLDS, *HHGQ[1:])
_BY_QUARTERS = {"household": _IN_HOUSEHOLDS} | {kind: (kind,) for kind in HHGQ[1:]}
_INSTITUTIONS = {name: MAJOR_HHGQ[name] for name in ("institutional", "noninstitutional")}
_QUARTERS6 = {
    "household": _IN_HOUSEHOLDS,
    "correctional": ("correctional",),
    "college": ("college", "other"),
    "military": ("military",),
    "care": ("juvenile", "nursing", "other_institutional"),
}
"""The Bureau's query on group quarters by age, as nearly as the major types allow."""
_RELATIONSHIP_RECODES: dict[str, Mapping[str, Sequence[str]]] = {
    "hhgq": _BY_QUARTERS,
    "relationship4": {"householder": _IN_HOUSEHOLDS[:2], "member": _IN_HOUSEHOLDS[2:], **_INSTITUTIONS},
    "relationship19": {one: (one,) for one in _IN_HOUSEHOLDS} | {"group_quarters": HHGQ[1:]},
    "quarters6": _QUARTERS6,
}

# 10,000 times the rho of most queries, and of the query on group quarters by age; in the US and Puerto Rico.
_RHOS = (73, 999, 310, 478, 478, 868, 430, 11), (1011, 320, 490, 490, 878, 446, 11)
_QUARTERS_RHOS = (292, 3996, 1240, 1912, 1912, 3472, 430, 11), (4045, 1280, 1961, 1961, 3512, 446, 11)
_SPENT = 49_622


def _groups(starts: Sequence[int], of: Sequence[int], name: str = "") -> dict[str, tuple[str, ...]]:
    """The bands that start at `starts`, each with those of `of` that are in it."""
    inner, starts = _labels(of), [start for start in starts if start in of]
    spans = pairwise([*map(of.index, starts), len(of)])
    names = _AGE_NAMES.get(name) or age_bands(*starts)
    return {label: inner[first:stop] for label, (first, stop) in zip(names, spans, strict=True)}


def _labels(starts: Sequence[int]) -> tuple[str, ...]:
    return tuple(age_bands(*starts))


def _age_view(starts: Sequence[int], of_cell: Ints) -> View:
    finest, coarser = _labels(starts), {}
    for first, stop in combinations(range(len(starts) + 1), 2):
        coarser[age_bands(*starts[first : first + 1], *starts[stop : stop + 1])[0]] = finest[first:stop]
    groupings = {name: _groups(own, starts, name) for name, own in _AGES_TO_ASK_FOR.items()}
    return View(finest, of_cell, ("age",), coarser, groupings)


def _settings(
    puerto_rico: bool, queries: Mapping[str, tuple[list[str], str, float]], **fields: object
) -> TopDownSpec:
    """Each query has a margin, the kind of rho that it gets, and a factor on that."""
    levels, most, quarters = (
        (ROOT, *SPINES["dhc"].levels)[puerto_rico:],
        *(own[puerto_rico] for own in (_RHOS, _QUARTERS_RHOS)),
    )
    related = [
        other if level in ("county", "tract_subset") else one
        for level, one, other in zip(levels, most, quarters, strict=True)
    ]
    rhos = {"most": np.array(most), "quarters": np.array(quarters), "relationship": np.array(related)}
    spent = 7 * rhos["most"] + sum(rhos.values())
    measured = {name: (by, rhos[kind] * times) for name, (by, kind, times) in queries.items()}
    return dhc_topdown(levels, _SPENT, spent, measured, **fields)


def _recodes(attribute: str, groupings: Mapping[str, Mapping[str, Sequence[str]]]) -> list[dict[str, object]]:
    return [{"name": name, "attribute": attribute, "groups": groups} for name, groups in groupings.items()]


def _age_recodes(starts: Sequence[int], **more: Sequence[int]) -> list[dict[str, object]]:
    return _recodes(
        "age", {name: _groups(own, starts, name) for name, own in (_MEASURED_AGES | more).items()}
    )


def _zeros(attribute: str, labels: Sequence[str], shares: Floats, starts: Sequence[int]) -> list[object]:
    """The bands in which the Bureau allows nobody of each kind. `shares` has shape (kinds, sex, years)."""
    empty, ages = np.add.reduceat(shares.sum(axis=1), starts, axis=1) == 0, np.array(_labels(starts))
    return [
        {attribute: [label], "age": ages[bands].tolist()}
        for label, bands in zip(labels, empty, strict=True)
        if bands.any()
    ]


@cache
def _first_pass(puerto_rico: bool) -> TopDownSpec:
    held, cell = ["hhgq", "hispanic", "race"], ["relationship", "sex", "age", "hispanic", "race"]
    return _settings(
        puerto_rico,
        {
            "age_group_by_relationship": (["age_group", "relationship4"], "most", 1),
            "age_group_by_sex": (["age_group", "sex"], "most", 1),
            "age_by_sex": (["age38", "sex"], "most", 1),
            "hispanic_by_sex": (["hispanic", "sex"], "most", 1),
            "sex_by_relationship": (["sex", "relationship4"], "most", 1),
            "age_by_quarters": (["age10", "quarters6"], "quarters", 1),
            "relationship": (["relationship19"], "relationship", 1),
            # The Bureau measures these cells twice, the second time with every type of group quarters.
            "detailed": (cell, "most", 2),
        },
        recodes=[*_age_recodes(_AGE40), *_recodes("relationship", _RELATIONSHIP_RECODES)],
        invariants=[{"level": "block", "by": [*held, "voting_age"]}],
        structural_zeros=_zeros("relationship", RELATIONSHIPS, rates.relationship_sex_and_age(), _AGE40),
        passes=[{"rounding": [[[*held, "sex", "voting_age"], [*held, "sex", "age_group"], cell, cell]]}],
    )


@cache
def _second_pass(puerto_rico: bool) -> TopDownSpec:
    """For the years of one of the first pass's cells."""
    return _settings(puerto_rico, {"single_years": (["part"], "most", 1)}, invariants=[{"level": "block"}])


@cache
def _quick_pass(puerto_rico: bool) -> TopDownSpec:
    """Where one of its rows adds up several of the Bureau's, it has the noise of them all."""
    cell, by_quarters = (
        ["hhgq", "sex"],
        {name: own for name, own in _QUARTERS6.items() if name != "household"},
    )
    return _settings(
        puerto_rico,
        {
            "age_group_by_quarters": (["age_group", "hhgq_major"], "most", 1 / 2),
            "age_group_by_sex": (["age_group", "sex"], "most", 1),
            "age_by_sex": (["age38", "sex"], "most", 1),
            "sex": (["sex"], "most", 1 / 2),
            "sex_by_quarters": (["sex", "hhgq_major"], "most", 1 / 2),
            "age_by_quarters": (["age10", "quarters6"], "quarters", 1),
            "detailed": ([*cell, "age"], "most", 1 / const.CELLS_IN_ONE),
        },
        recodes=[
            *_age_recodes(_QUICK_AGES, age40=_AGE40),
            *_recodes(
                "hhgq", {"hhgq_major": MAJOR_HHGQ, "quarters6": {"household": HHGQ[:1], **by_quarters}}
            ),
        ],
        invariants=[{"level": "block", "by": ["hhgq", "voting_age"]}],
        structural_zeros=_zeros("hhgq", HHGQ, rates.sex_and_age(), _QUICK_AGES),
        passes=[{"rounding": [[[*cell, by] for by in ("voting_age", "age_group", "age40", "age")]]}],
    )


def _persons(shares: Floats, starts: Sequence[int]) -> tuple[list[Ints], Floats, Ints, dict[str, View]]:
    """From shares of shape (kinds of residence, sex, years): the cells that can hold anyone.

    Returns their five codes, their rates, their cells in the redistricting run, and the views they all have.
    """
    table = np.multiply.outer(np.add.reduceat(shares, starts, axis=2), rates.origin_and_race())
    codes = kind, sex, age, hispanic, race = [own.astype(np.int16) for own in np.nonzero(table)]
    hhgq = np.maximum(kind - (len(shares) - len(HHGQ)), 0)
    redistricting = rows_of(PERSONS_SCHEMA, hhgq, age >= starts.index(18), hispanic, race)
    views = {name: view.through(redistricting) for name, view in PERSONS.views.items()}
    views |= {"sex": View(SEXES, sex, ("sex",)), "age": _age_view(starts, age)}
    views["voting_age"] = View(VOTING_AGE, views["voting_age"].of_cell, ("age",))
    return codes, table[table > 0], redistricting, views


def _schema(**axes: Sequence[str]) -> Schema:
    return Schema(tuple(Attribute(name, tuple(labels)) for name, labels in axes.items()))


@cache
def quick_persons() -> Production:
    """Sex by age alone. The detail that it lacks matters only through its rounding."""
    (hhgq, sex, age, _, _), shares, redistricting, views = _persons(rates.sex_and_age(), _QUICK_AGES)
    schema = _schema(hhgq=HHGQ, sex=SEXES, age=_labels(_QUICK_AGES))
    cells = rows_of(schema, hhgq, sex, age)
    residents, ages = np.divmod(np.arange(schema.size), len(_QUICK_AGES))
    bands, kept = (
        residents * len(starts) + np.searchsorted(starts, _QUICK_AGES, "right")[ages] - 1
        for starts in (_AGE40, _MEASURED_AGES["age_group"])
    )
    lumping = Lumping(bands, kept, np.diff(_QUICK_AGES, append=len(_YEARS))[ages])
    tells = frozenset({"sex", "age", "voting_age"})
    stage = Stage(schema, cells, _quick_pass, "dhc", steps=2, tells=tells, lumping=lumping)
    return Production((persons_stage(redistricting), stage), views, shares, hhgq, (redistricting, cells))


@cache
def detailed_persons() -> Production:
    codes, shares, redistricting, views = _persons(rates.relationship_sex_and_age(), _YEARS)
    relationship, sex, year, hispanic, race = codes

    def table(starts: Sequence[int]) -> tuple[Schema, Ints]:
        schema = _schema(
            relationship=RELATIONSHIPS, sex=SEXES, age=_labels(starts), hispanic=HISPANIC, race=RACES
        )
        bands = np.searchsorted(starts, _YEARS, side="right") - 1
        return schema, rows_of(schema, relationship, sex, bands[year], hispanic, race)

    stage = partial(Stage, spine="dhc", is_sparse=True)
    first = stage(*table(_AGE40), _first_pass, steps=3)
    # No year depends on those of another band, so the few that P12 and P14 need are split by themselves.
    few = stage(*table(_IN_BLOCKS), _second_pass, steps=3, splits=first.of_cell)
    rest = stage(*table(_YEARS), _second_pass, steps=4, splits=few.of_cell)
    coarser = {
        **_INSTITUTIONS,
        "household": _IN_HOUSEHOLDS,
        "group_quarters": HHGQ[1:],
        "householder": _IN_HOUSEHOLDS[:2],
        "spouse_or_partner": _IN_HOUSEHOLDS[2:6],
        "own_child": _IN_HOUSEHOLDS[6:9],
        "nonrelative": ("housemate", "other_nonrelative"),
    }
    groupings = {"hhgq_major": {"household": _IN_HOUSEHOLDS, **_INSTITUTIONS}}
    views["relationship"] = View(RELATIONSHIPS, relationship, ("hhgq",), coarser, groupings)
    by_age = sex * len(_YEARS) + np.array(_IN_BLOCKS)[np.searchsorted(_IN_BLOCKS, year, side="right") - 1]
    stages = (persons_stage(redistricting), first, few, rest)
    return Production(
        stages, views, shares, views["hhgq"].of_cell, (redistricting, by_age, relationship, year)
    )

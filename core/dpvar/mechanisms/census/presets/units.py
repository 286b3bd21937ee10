"""The 2020 census's runs for housing units: occupancy in the redistricting file, and tenure in the DHC.

Sources: the Bureau's DAS_2020_Redistricting_Production_Code and DAS_2020_DHC_Production_Code.
"""

from functools import cache

import numpy as np

from dpvar.census.vocabulary import LEVELS
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census.presets.pl94 import census_topdown
from dpvar.mechanisms.census.production import Production, Stage, View
from dpvar.mechanisms.census.spine import SPINES
from dpvar.release.schema import Attribute, Schema
from dpvar.spec.release import ROOT
from dpvar.spec.topdown import TopDownSpec

OCCUPANCY = _, VACANT = ("occupied", "vacant")
SPENT = 77_005
"""10,000 times the rho of the DHC's run for housing units and households."""
_OCCUPANCY_SHARES = (
    ("1/205", "1/205", "7/82", "364/1025", "1759/4100", "99/820"),
    ("5047/876580", "18746/219145", "94451/262974", "281911/657435", "99/820"),
)

_STATUSES = (*const.TENURES, *const.VACANCIES)
_IS_VACANT = np.array([status in const.VACANCIES for status in _STATUSES], np.int64)
# 10,000 times the rho of the query on units, which the first pass fits alone.
_STATUS_RHOS = (259, 3216, 1380, 973, 973, 1610, 407, 15), (3364, 1457, 1054, 1054, 1687, 484, 15)


@cache
def _occupancy(puerto_rico: bool) -> TopDownSpec:
    return census_topdown(
        rho=(3379 / 12343) ** 2,
        level_shares=dict(zip((ROOT, *LEVELS)[puerto_rico:], _OCCUPANCY_SHARES[puerto_rico], strict=True)),
        invariants=[{"level": "block"}],
        measurements=[{"name": "detailed", "by": ["occupancy"]}],
    )


@cache
def _status(puerto_rico: bool) -> TopDownSpec:
    levels, rhos = (ROOT, *SPINES["dhc"].levels)[puerto_rico:], _STATUS_RHOS[puerto_rico]
    groups = dict(zip(OCCUPANCY, (list(const.TENURES), list(const.VACANCIES)), strict=True))
    return census_topdown(
        rho=SPENT / 10_000,
        level_shares={level: f"{rho}/{SPENT}" for level, rho in zip(levels, rhos, strict=True)},
        recodes=[{"name": "occupancy", "attribute": "status", "groups": groups}],
        invariants=[{"level": "block", "by": ["occupancy"]}],
        measurements=[{"name": "detailed", "by": ["status"]}],
    )


def _status_view(categories: tuple[str, ...], coarser: dict[str, tuple[str, ...]], others: str) -> View:
    """Of the occupied or of the vacant units. Those of the other kind are one category."""
    codes = [categories.index(status) if status in categories else len(categories) for status in _STATUSES]
    return View((*categories, others), np.array(codes), ("status",), coarser)


_OCCUPANCY_SCHEMA = Schema((Attribute("occupancy", OCCUPANCY),))
_STATUS_SCHEMA = Schema((Attribute("status", _STATUSES),))
_BY_OCCUPANCY = np.array([const.OCCUPIED, 1 - const.OCCUPIED])

OCCUPIED_UNITS = Production(
    (Stage(_OCCUPANCY_SCHEMA, np.arange(2), _occupancy),),
    {"occupancy": View(OCCUPANCY, np.arange(2), ("occupancy",))},
    _BY_OCCUPANCY,
    np.zeros(2, np.int64),
    (np.arange(2),),
    "housing units",
)

TENURE = Production(
    stages=(
        Stage(_OCCUPANCY_SCHEMA, _IS_VACANT, _occupancy),
        Stage(_STATUS_SCHEMA, np.arange(len(_STATUSES)), _status, "dhc"),
    ),
    views={
        "occupancy": View(OCCUPANCY, _IS_VACANT, ("status",)),
        "tenure": _status_view(
            tuple(const.TENURES),
            {"rented": ("rented_for_pay", "no_rent_paid"), "owned": ("mortgage", "owned_outright")},
            "vacant",
        ),
        "vacancy": _status_view(tuple(const.VACANCIES), {}, "occupied"),
    },
    rates=_BY_OCCUPANCY[_IS_VACANT] * [*const.TENURES.values(), *const.VACANCIES.values()],
    types=0 * _IS_VACANT,
    steps=(np.arange(len(_STATUSES)),),
    counts="housing units",
)

"""What the codes in the Bureau's microdata of persons and of housing units stand for.

Source: the writers in the Bureau's production code for the redistricting file and for DHC.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from dpvar.census.products import VACANCIES
from dpvar.census.vocabulary import COMBINED, HHGQ, HISPANIC, MAJOR_HHGQ, RACES, VOTING_AGE

UNIT_COLUMNS = ("HH_STATUS", "TEN", "VACS")
RECORD_TYPE, QUARTERS_FACILITY = "RTYPE", "4"
_OLDEST = 115


@dataclass(frozen=True)
class Coding:
    columns: tuple[str, ...]
    labels: Mapping[tuple[int, ...], tuple[str, ...]]
    """For each valid set of codes, the categories that hold it, the narrowest first."""


def _coding(column: str, labels: Mapping[int, tuple[str, ...]]) -> Coding:
    return Coding((column,), {(code,): names for code, names in labels.items()})


def _quarters(kind: int) -> tuple[str, ...]:
    major = next(name for name, kinds in MAJOR_HHGQ.items() if HHGQ[kind] in kinds)
    return (HHGQ[kind], major, "group_quarters") if kind else (major,)


def _age(years: int) -> tuple[str, ...]:
    return str(years), VOTING_AGE[years >= 18]


_RACES = {code: (race, "two_or_more") if "+" in race else (race,) for code, race in enumerate(RACES, 1)}
_TENURES = {
    0: ("vacant",),
    1: ("mortgage", "owned", "occupied"),
    2: ("owned_outright", "owned", "occupied"),
    3: ("rented_for_pay", "rented", "occupied"),
    4: ("no_rent_paid", "rented", "occupied"),
}
_VACANCIES = {0: ("occupied",)} | {code: (name, "vacant") for code, name in enumerate(VACANCIES, 1)}
_AGES = _coding("QAGE", {years: _age(years) for years in range(_OLDEST + 1)})

CODINGS: dict[str, list[Coding]] = {
    "hhgq": [
        _coding("GQTYPE_PL", {kind: _quarters(kind) for kind in range(len(HHGQ))}),
        # The first of three digits is the major type, and all from 7 up are "other".
        _coding("GQTYPE", {code: _quarters(min(code // 100, 7)) for code in (0, *range(101, 1000))}),
    ],
    "voting_age": [_coding("VOTING_AGE", {1: VOTING_AGE[:1], 2: VOTING_AGE[1:]}), _AGES],
    "age": [_AGES],
    "sex": [_coding("QSEX", {1: ("male",), 2: ("female",)})],
    "hispanic": [_coding("CENHISP", {1: HISPANIC[:1], 2: HISPANIC[1:]})],
    "race": [_coding("CENRACE", _RACES)],
    COMBINED: [
        Coding(
            ("CENHISP", "CENRACE"),
            {(1, code): tuple(f"nh_{name}" for name in names) for code, names in _RACES.items()}
            | {(2, code): HISPANIC[1:] for code in _RACES},
        )
    ],
    "occupancy": [_coding("HH_STATUS", {1: ("occupied",), 2: ("vacant",)}), _coding("VACS", _VACANCIES)],
    "tenure": [_coding("TEN", _TENURES)],
    "vacancy": [_coding("VACS", _VACANCIES)],
}
"""For each attribute, the ways in which a file may tell it."""

"""A DHC table that comes once for each race or origin, such as P12A to P12I, as one crossed table."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from dpvar.arrays import Ints
from dpvar.census.shells import ITERATIONS, Conditions
from dpvar.census.vocabulary import COMBINED, HISPANIC, SEVEN_RACES
from dpvar.read.census.lines import Lines, SignedColumns

_WAYS: list[list[tuple[dict[str, str], Conditions]]] = [
    [({"hispanic": h, "race": r}, {"hispanic": [h], "race": [r]}) for h in HISPANIC for r in SEVEN_RACES],
    [({"race": race}, {"race": [race]}) for race in SEVEN_RACES],
    [
        ({COMBINED: "hispanic"}, {"hispanic": HISPANIC[1:]}),
        *(({COMBINED: f"nh_{race}"}, {"hispanic": HISPANIC[:1], "race": [race]}) for race in SEVEN_RACES),
    ],
    [({"hispanic": origin}, {"hispanic": [origin]}) for origin in HISPANIC],
]
"""The finest first. Each group has its labels, and whom it counts."""


@dataclass(frozen=True)
class Iterated:
    labels: Mapping[str, str]
    letters: SignedColumns
    """The iterations that add up to it. That of everyone has no letter."""


def by_iterations(letters: Collection[str], attributes: Collection[str] | None = None) -> list[Iterated]:
    """The finest division of everyone that these give, with no other `attributes`. It may be none."""
    known = {letter: ITERATIONS.get(letter, {}) for letter in letters}
    lines = Lines({letter: _group(own) for letter, own in known.items() if len(own.get("race", "-")) == 1})
    for way in _WAYS:
        terms = [lines.terms(_group(conditions)) for _, conditions in way]
        if all(terms) and (attributes is None or way[0][0].keys() <= set(attributes)):
            return [Iterated(labels, own) for (labels, _), own in zip(way, terms, strict=True) if own]
    return []


def _group(conditions: Conditions) -> Ints:
    origins, races = (
        np.isin(own, conditions.get(name, own))
        for name, own in (("hispanic", HISPANIC), ("race", SEVEN_RACES))
    )
    return np.outer(origins, races).ravel().astype(np.int64)

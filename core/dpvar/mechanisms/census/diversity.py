"""How diverse a drawn population is. A block's error grows with the number of groups that live around it.

The odds that a person is not a non-Hispanic white start from the state's, rise with the county's size, and
vary from tract to tract. In each tract either Black or Hispanic people are the larger minority. The constants
were fitted to who lives in US counties and in Rhode Island's and Illinois's tracts, and to no error.
"""

import numpy as np
from scipy import special

from dpvar.arrays import Floats, Ints
from dpvar.census.states import COUNTIES, POPULATIONS, WHITE_PERCENTS
from dpvar.mechanisms.census.frame import COUNTY, STATE, Frame
from dpvar.mechanisms.census.pieces import PEOPLE_PER_COUNTY, PEOPLE_PER_TRACT, Pieces
from dpvar.release.schema import Schema

_NATIONAL = 0.42
_STEPS = np.arange(-5.0, 5.0)
"""The logarithms of the odds that a mix may have."""
_LEANS = {"national": (1, 1), "black": (8, 0.5), "hispanic": (0.3, 2)}
"""The factors on Black and on Hispanic people among a mix's minority."""
_LEANS_BLACK = 0.35

_SLOPE = 0.4
_REFERENCE = 3.3
"""A county of this many times its state's mean size is as diverse as the state."""
_SPREAD = 1.2
_SAME_MEAN = np.sqrt(1 + np.pi * _SPREAD**2 / 8)
"""Log-odds that are stretched by this and then spread keep their mean share."""
_TELLING = 5 * PEOPLE_PER_TRACT
"""With fewer people than this uploaded, a county that is not whole is not taken to be small."""


def mixes(schema: Schema, rates: Floats) -> Floats:
    """The cells' weights in each mix, of shape (mixes, cells)."""
    if "race" not in schema.names:
        return rates[None]
    white, black = (
        schema.margin((), {"race": [race], "hispanic": ["not_hispanic"]}).rows == 0
        for race in ("white", "black")
    )
    hispanic = schema.margin((), {"hispanic": ["hispanic"]}).rows == 0
    leans = [rates * ~white * np.where(black, b, 1) * np.where(hispanic, h, 1) for b, h in _LEANS.values()]
    majority = rates * white / rates[white].sum()
    return np.array([majority + np.exp(step) * lean / lean.sum() for lean in leans for step in _STEPS])


class Diversity:
    def __init__(self, frame: Frame, people: Floats, lacking: Floats | None) -> None:
        """`lacking` is that of the counties, if the upload has any."""
        states = frame.labels[STATE]
        shares = [1 - WHITE_PERCENTS[s] / 100 if s in WHITE_PERCENTS else _NATIONAL for s in frame.states]
        self._odds = special.logit(shares)[states]
        if lacking is not None:
            means = [
                POPULATIONS[s] / COUNTIES[s] if s in COUNTIES else PEOPLE_PER_COUNTY for s in frame.states
            ]
            sizes = frame.sums(COUNTY, people) + np.nan_to_num(lacking)
            trust = np.where(np.isnan(lacking), np.minimum(sizes / _TELLING, 1), 1)[frame.labels[COUNTY]]
            relative = np.maximum(sizes, 1)[frame.labels[COUNTY]] / (_REFERENCE * np.array(means)[states])
            self._odds += _SLOPE * trust * np.log(relative)

    def draw(self, rng: np.random.Generator, pieces: Pieces) -> Ints:
        """One of the `mixes` for each piece, the same throughout a tract."""
        tracts, local = (pieces.tract + 7919 * pieces.county) % len(pieces), pieces.floor > COUNTY
        odds = self._odds[pieces.like]
        odds = np.where(local, odds * _SAME_MEAN + rng.normal(0, _SPREAD, len(pieces))[tracts], odds)
        leans = local * (1 + (rng.random(len(pieces)) > _LEANS_BLACK)[tracts])
        steps = np.clip(np.rint(odds - _STEPS[0]), 0, len(_STEPS) - 1).astype(np.int64)
        return np.asarray(leans * len(_STEPS) + steps)

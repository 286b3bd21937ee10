"""How diverse a drawn population is. A block's error grows with the number of groups that live around it.

The odds that a person is not a non-Hispanic white start from the state's, rise with the county's size, and
vary from tract to tract. In each tract either Black or Hispanic people are the larger minority.
"""

import numpy as np
from scipy import special

from dpvar.arrays import Floats, Ints, sums_by
from dpvar.census.states import MEAN_COUNTIES, WHITE_PERCENTS
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census.frame import COUNTY, Frame
from dpvar.mechanisms.census.pieces import Pieces
from dpvar.mechanisms.census.production import Production

_STEPS = np.arange(-5.0, 5.0)
"""The logarithms of the odds that a mix may have."""
_SAME_MEAN = np.sqrt(1 + np.pi * const.DIVERSITY_SPREAD**2 / 8)
"""Log-odds that are stretched by this and then spread keep their mean share."""


def mixes(production: Production, cells: Ints, classes: Ints) -> Floats:
    """The weights in each mix of some classes of cells, of shape (mixes, classes)."""
    rates = production.rates
    white, black = (
        production.inside({"race": [race], "hispanic": ["not_hispanic"]}) for race in ("white", "black")
    )
    hispanic = production.inside({"hispanic": ["hispanic"]})
    factors = [(1, 1), *const.LEANS.values()]
    leans = [rates * ~white * np.where(black, b, 1) * np.where(hispanic, h, 1) for b, h in factors]
    majority, *others = (sums_by(classes, own[cells]) / own.sum() for own in (rates * white, *leans))
    return np.array([majority + np.exp(step) * lean for lean in others for step in _STEPS])


class Diversity:
    def __init__(self, frame: Frame, people: Floats, lacking: Floats | None) -> None:
        """`lacking` is that of the counties, if the upload has any."""
        self._odds = special.logit(1 - frame.by_state(WHITE_PERCENTS, const.WHITE_PERCENT) / 100)
        if lacking is not None:
            sizes = frame.sums(COUNTY, people) + np.nan_to_num(lacking)
            trust = np.where(np.isnan(lacking), np.minimum(sizes / const.TELLING, 1), 1)[frame.labels[COUNTY]]
            usual = const.DIVERSITY_REFERENCE * frame.by_state(MEAN_COUNTIES, const.PEOPLE_PER_COUNTY)
            relative = np.maximum(sizes, 1)[frame.labels[COUNTY]] / usual
            self._odds += const.DIVERSITY_SLOPE * trust * np.log(relative)

    def draw(self, rng: np.random.Generator, pieces: Pieces) -> Ints:
        """One of the `mixes` for each piece, the same throughout a tract."""
        tracts, local = (pieces.tract + 7919 * pieces.county) % len(pieces), pieces.floor > COUNTY
        odds, luck = self._odds[pieces.like], rng.normal(0, const.DIVERSITY_SPREAD, len(pieces))
        odds = np.where(local, odds * _SAME_MEAN + luck[tracts], odds)
        leans = local * (1 + (rng.random(len(pieces)) > const.LEANS_BLACK)[tracts])
        steps = np.clip(np.rint(odds - _STEPS[0]), 0, len(_STEPS) - 1).astype(np.int64)
        return np.asarray(leans * len(_STEPS) + steps)

"""The 2000 US standard population, to which age-adjusted rates in the United States are standardised."""

import re

from dpvar.errors import InputError

_STARTS = (0, 1, *range(5, 86, 5))
_MILLION = (
    *(13_818, 55_317, 72_533, 73_032, 72_169, 66_478, 64_529, 71_044, 80_762, 81_851),
    *(72_118, 62_716, 48_454, 38_793, 34_264, 31_773, 26_999, 17_842, 15_508),
)
"""The National Center for Health Statistics' standard million, in the bands that start at those ages."""


def standard_people(band: str, place: str) -> int:
    """In a band such as 0-4, 0 or 85+."""
    if found := re.fullmatch(r"(\d+)(?:-(\d+)|(\+))?", band):
        first, stop = int(found[1]), int(found[2] or found[1]) + 1
        if first in _STARTS and (found[3] or stop in _STARTS):
            return sum(_MILLION[_STARTS.index(first) : None if found[3] else _STARTS.index(stop)])
    message = f'the 2000 US standard has groups of five years up to 85+, which do not add up to "{band}".'
    raise InputError.at(place, f"{message} Use groups such as `age_standard`, or give your own `population`.")

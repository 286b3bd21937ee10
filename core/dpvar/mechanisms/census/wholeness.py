"""Which of an upload's geographies are whole. None is by assumption."""

from functools import partial

import numpy as np

from dpvar.arrays import Floats
from dpvar.census.geography import STATES
from dpvar.census.states import ADULTS_AND_HOMES, COUNTIES, NATION, POPULATIONS
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census.frame import COUNTY, STATE, Frame
from dpvar.release.model import CensusMargin, Release
from dpvar.spec.release import ROOT

CENSUS_LEVELS = (ROOT, *LEVELS)
_NATION_POPULATION = sum(POPULATIONS[state] for state in NATION)


def lacking(frame: Frame, totals: Floats, top_level: str | None, everyone: bool) -> dict[str, Floats]:
    """By level: how many of each geography the upload lacks. That is 0 if it is whole, and NaN if unknown.

    A geography is whole if it is a leaf, if `top_level` says so, if its leaves add up to its own row or to
    its state's published total, or if its parent is whole. `totals` are the leaves', which are of the whole
    population if `everyone`.
    """
    levels = frame.levels
    if top_level == ROOT and levels[1:2] not in ((), LEVELS[:1]):
        raise InputError.at("top_level", f'without states the nation cannot be the top. Use "{levels[1]}".')
    if frame.level == ROOT:
        whole = top_level == ROOT or (everyone and totals.sum() == _NATION_POPULATION)
        return {level: np.array([0 if whole else np.nan]) for level in (ROOT, "state")}
    found = {ROOT: np.array([0 if top_level == ROOT else np.nan])}
    for depth, level in enumerate(CENSUS_LEVELS[: frame.depth + 1][1:], start=1):
        firsts, sums = frame.firsts(depth), frame.sums(depth, totals)
        gaps = frame.numbers(f"{level}_total")[firsts] - sums
        if depth == STATE and everyone:
            published = np.array([POPULATIONS.get(state, np.nan) for state in frame.states]) - sums
            gaps = np.where(np.isnan(gaps) | (published == 0), published, gaps)
        inherited = found[CENSUS_LEVELS[depth - 1]][frame.labels[depth - 1][firsts]] == 0
        whole = inherited | (level in (top_level, frame.level))
        found[level] = np.where(whole, 0, np.where(gaps >= 0, gaps, np.nan))
    if {state for state, gap in zip(frame.states, found["state"], strict=True) if gap == 0} >= NATION:
        found[ROOT][:] = 0
    return found | {frame.level: np.zeros(len(frame))}


def contradiction(release: Release, frame: Frame, per_person: float | None) -> str | None:
    """Why a state or the nation cannot be whole in the 2020 census, though the upload says that it is.

    `per_person` is about how many a table that does not count everyone has for each person, if that is known.
    """
    assert release.census
    gaps, everyone = release.census.lacking, release.census.counted == "people"
    totals, stated = (
        frame.sums(STATE, release.totals(-1)),
        frame.sums(STATE, frame.numbers("population")),
    )
    published = partial(_published, release.census)
    missing = NATION - set(frame.states)
    if release.spec.top_level == ROOT and len(frame.states) > 1 and missing:
        return f"the nation is said to be complete, but it lacks {STATES[min(missing)]}."
    counties = np.bincount(frame.labels[STATE][frame.firsts(COUNTY)]) if "county" in frame.levels else None
    for i in np.flatnonzero(gaps["state"] == 0).tolist():
        state, total = frame.states[i], totals[i]
        name = "the nation" if frame.level == ROOT else STATES.get(state)
        if name is None:
            return f'"{state}" is said to be a complete state, but no state has that name or code.'
        inside = NATION if frame.level == ROOT else [state]
        people, own = (sum(figure(one) for one in inside) for figure in (POPULATIONS.__getitem__, published))
        said = f"{name} is said to be complete, but it"
        for found, right, what in (
            (total if everyone else stated[i], people, "people"),
            (total, own, "in all"),
        ):
            if abs(found - right) > 0.5:
                return f"{said} adds up to {found:,.0f} {what}. The 2020 census counted {right:,.0f} there."
        if everyone or not np.isnan(own):
            continue
        if counties is not None and not frame.is_areas and counties[i] < COUNTIES[state]:
            return f"{said} has {counties[i]} of its {COUNTIES[state]} counties."
        if per_person and not 1 / const.STATES_DIFFER < total / people / per_person < const.STATES_DIFFER:
            return (
                f"{said} has {total:,.0f} in all, where about {people * per_person:,.0f} are to be expected."
            )
    return None


def _published(census: CensusMargin, state: str) -> float:
    """The state's total of those whom a table counts, or NaN if we do not have it."""
    adults, homes, occupied = ADULTS_AND_HOMES[state]
    if census.counted != "housing units":
        return adults if census.counted == "adults" else np.nan
    kinds = {"occupied": occupied, "vacant": homes - occupied}
    universe = census.preset.universe or {"occupancy": list(kinds)}
    return sum(kinds[kind] for kind in universe["occupancy"]) if set(universe) == {"occupancy"} else np.nan

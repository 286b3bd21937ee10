"""A 2020 preset's warnings for a planner: which rows, which way, how much, and the remedy."""

from collections.abc import Iterator

import numpy as np

from dpvar.caveats import Caveat
from dpvar.census.geography import AREA_KINDS, STATES
from dpvar.census.states import POPULATIONS, STRONG_MCD, WITH_TRIBAL_AREAS
from dpvar.census.vocabulary import URBAN_RURAL
from dpvar.mechanisms.census.completion import Completion
from dpvar.mechanisms.census.frame import BLOCK, BLOCK_GROUP, STATE, Frame
from dpvar.mechanisms.census.production import Production
from dpvar.release.model import Release

_LEAVE_GAPS = ("place", "elementary_school_district", "secondary_school_district")
_WORDS = {"block_group": "block group", "hispanic": "Hispanic origin", "voting_age": "voting age"}


def caveats(release: Release, production: Production, completion: Completion) -> list[Caveat]:
    frame = completion.frame
    found = [*_incomplete(release, frame), *_drawn_blocks(frame), *_drawn_attributes(release, production)]
    if production.counts == "people" and release.has_counts:
        found += [*_housing(frame, completion), *_tribal_areas(frame)]
        found += _declared_states(release, frame) if completion.share == 1 else ()
    elif release.has_counts:
        found += _unknown_units(release, completion)
    shortfalls = (
        one for one in production.shortfalls if set(one.levels or ()) & set(release.tree.levels[1:])
    )
    return [*found, *_no_places(frame), *shortfalls]


def _incomplete(release: Release, frame: Frame) -> Iterator[Caveat]:
    tree = release.tree
    if not tree.leaf_depth and not release.whole(0)[0]:
        yield Caveat(
            "The upload does not say what geography it is, so it is taken to be a district that the Bureau's "
            "noise does not follow. A county's or a tract's error is about a tenth of this. Add its GEOID."
        )
    partial = {
        tree.levels[d]: ids
        for d in range(1, tree.leaf_depth)
        if len(ids := tree.ids[d].filter(~release.whole(d)))
    }
    if not partial:
        return
    listed = "; ".join(
        f"{_words(level)} {ids[0]}" + (f" and {len(ids) - 1:,} more" if len(ids) > 1 else "")
        for level, ids in partial.items()
    )
    highest = next((level for level in partial if level != "state"), "state")
    each = f"each {_words(highest)}"
    remedy = f'If you have all of {each}, set `top_level` to "{highest}", or add its own row to the file.'
    if frame.level in _LEAVE_GAPS:
        remedy = "For a state's own error, download its own row."
    yield Caveat(
        f"Nothing shows that you have all of these: {listed}. Their rows are flagged "
        "`incomplete_geography`, and are only the sum of what you uploaded, with the error of that sum. For "
        f"the whole geography the error is smaller, often ten times. {remedy}",
        flag="incomplete_geography",
    )


def _declared_states(release: Release, frame: Frame) -> Iterator[Caveat]:
    """States that are taken as whole, and so as exact, but whose total is not the published one."""
    assert release.lacking is not None
    sums = frame.sums(STATE, release.counts[-1].totals())
    wrong = [
        (state, total)
        for state, total, gap in zip(frame.states, sums, release.lacking["state"], strict=True)
        if gap == 0 and abs(total - POPULATIONS.get(state, total)) > 0.5
    ]
    if not wrong:
        return
    (state, total), *others = wrong
    source, remedy = "Its own row", "check the file's year, and remove a state's row that is your own sum"
    if release.spec.top_level in ("root", "state") and (frame.depth > STATE or frame.is_areas):
        source, remedy = "`top_level`", "remove `top_level`"
    more = f" The same goes for {len(others)} more of the states." if others else ""
    yield Caveat(
        f"{source} says that {STATES[state]} is whole, but it adds up to {total:,.0f} people, and the 2020 "
        f"census counted {POPULATIONS[state]:,}. If this is 2020 data, part of the state is missing, and its "
        f"total is not exact: {remedy}.{more}",
        levels=("root", "state"),
    )


def _drawn_blocks(frame: Frame) -> Iterator[Caveat]:
    if frame.level in AREA_KINDS:
        kind = AREA_KINDS[frame.level]
        yield Caveat(
            f"The Bureau added its noise to blocks, and your file has only {kind.plural}, so their blocks "
            f"and neighbours were drawn. Their errors are typical for {kind.plural} of their size, and "
            "one's own can be half or twice as large. For its own, download its county's blocks and ask for "
            "it as an area.",
            levels=(frame.level, "area"),
        )
        if frame.level == "place" and frame.in_states(STRONG_MCD).any() and not frame.has("name"):
            yield Caveat(
                "In this state a village or census-designated place that lies within a town has errors about "
                "three times those shown. Keep the NAME column, which says what kind of place each is.",
                levels=(frame.level, "area"),
            )
    elif frame.level == URBAN_RURAL:
        yield Caveat(
            "The Bureau's noise does not follow urban areas, so their blocks were drawn. The errors of the "
            "urban and rural parts are typical for such parts, and one's own can be half or twice as large. "
            "Download blocks to get each its own.",
            levels=(frame.level, "area"),
        )
    elif frame.depth == BLOCK_GROUP:
        yield Caveat(
            "A block group's error depends on its blocks, which your file does not have, so they were "
            "drawn. The errors are right on the whole, but one block group's can be half or twice as large. "
            "Download blocks to get each its own.",
            levels=("block_group", "area"),
        )


def _drawn_attributes(release: Release, production: Production) -> Iterator[Caveat]:
    shown = {name for own in release.schema.names for name in production.views[own].shows}
    if missing := [name for name in production.telling if name not in shown]:
        tables = ", ".join(production.telling[name] for name in missing)
        yield Caveat(
            f"Your file does not show {' or '.join(map(_words, missing))}, which the noise depends on, so "
            "national rates stand in. For rows flagged `modelled`, errors can be off by about 15% either "
            f"way, and in blocks by 30%. Add {tables} to mend that.",
            flag="modelled",
        )


def _housing(frame: Frame, completion: Completion) -> Iterator[Caveat]:
    if frame.depth != BLOCK:
        return
    housing = frame.numbers("housing_units")
    if empty := np.count_nonzero(np.isnan(housing) & (completion.people == 0)):
        yield Caveat(
            f"Your file does not say whether its {empty:,} empty blocks have housing. Most have none, and "
            "are then exactly zero, so their intervals are too wide. Add table H1, or the column HU100.",
            flag="modelled",
            levels=("block",),
        )
    says_who = frame.has("population") or frame.has("gq_population")
    if completion.share < 1 and not says_who and ((housing == 0) & (completion.people == 0)).any():
        yield Caveat(
            "Your file does not count everyone, so a block with no housing may still have group quarters, "
            "and its zero may be noise. Most such zeros are exact. To tell them apart, give the geography "
            "list a column `population`, with everyone in each block.",
            flag="modelled",
            levels=("block",),
        )


def _unknown_units(release: Release, completion: Completion) -> Iterator[Caveat]:
    unknown = np.isnan(completion.units)
    if (unknown & ((release.counts[-1].totals() == 0) | (completion.frame.depth == BLOCK))).any():
        yield Caveat(
            "Your file counts only some kinds of housing, so the others were drawn at national rates. Where "
            "there is no housing at all, a zero is exact, and its interval here is too wide. Add the total "
            "of table H1, or the column HU100.",
            flag="modelled",
        )


def _no_places(frame: Frame) -> Iterator[Caveat]:
    if frame.depth == BLOCK and not (frame.has("place") or frame.has("county_subdivision")):
        yield Caveat(
            "Your file does not say which city or town each block is in. The Bureau's noise follows those, "
            "so an area that is a whole city or town gets an error up to six times too large. Other areas "
            "are not affected. Add the columns PLACE and COUSUB from the geographic header.",
            levels=("area",),
        )


def _tribal_areas(frame: Frame) -> Iterator[Caveat]:
    states = [STATES[state] for state in frame.states if state in WITH_TRIBAL_AREAS]
    if states and frame.depth > STATE and not frame.is_areas and not frame.has("aian_area"):
        where = states[0] if len(states) == 1 else f"{states[0]} and {len(states) - 1} more states"
        yield Caveat(
            f"Your file does not mark the tribal areas of {where}. A county or tract that is partly in one "
            "has errors about 40% larger than shown. Download blocks with the column AIANHH to mend that.",
            levels=("county", "tract"),
        )


def _words(name: str) -> str:
    return _WORDS.get(name, name)

"""Where a 2020 replicate rests on something that was drawn, and what that does to its rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools
from dpvar.census.geography import AREA_KINDS
from dpvar.census.states import STRONG_MCD, WITH_TRIBAL_AREAS
from dpvar.census.vocabulary import HHGQ, URBAN_RURAL
from dpvar.doubts import Doubt
from dpvar.flags import Flag
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census.completion import Completion
from dpvar.mechanisms.census.frame import BLOCK, BLOCK_GROUP, STATE
from dpvar.mechanisms.census.rows import RowFacts
from dpvar.mechanisms.census.shown import Shown
from dpvar.release.model import Release

_LACKS = ("drawn_", "unmarked_", "unknown_kind")
_LOOK_UP = " `dpvar annotate` looks up what a file lacks."
_WORDS = {"hispanic": "Hispanic origin", "voting_age": "voting age"}


def census_doubts(
    release: Release, shown: Shown, completion: Completion, facts: RowFacts, is_first: bool
) -> list[Doubt]:
    """Those about geography come only with the first of a release's runs."""
    found = _Doubts(release, shown, completion, facts)
    kinds = [found.attributes, found.quarters, found.housing, found.uncounted]
    if is_first:
        kinds = [
            found.declared_states,
            found.surroundings,
            found.blocks,
            *kinds,
            found.tribal_areas,
            found.towns,
        ]
    doubts = [doubt for kind in kinds for doubt in kind() if doubt.marks_any()]
    if release.spec.test_data:
        return doubts
    return [replace(one, text=one.text + _LOOK_UP * one.code.startswith(_LACKS)) for one in doubts]


class _Doubts:
    def __init__(self, release: Release, shown: Shown, completion: Completion, facts: RowFacts) -> None:
        assert release.census
        self._release, self._shown, self._completion, self._facts = release, shown, completion, facts
        self._tree, self._frame, self._production = release.tree, completion.frame, shown.production
        self._of_people = self._production.counts == "people"
        self._axes = release.schema.attributes if shown.cell_map.max() < release.schema.count_cells else ()
        named = [
            *(axis.name for axis in self._axes),
            *(name for line in shown.lines.values() for name in line.conditions),
        ]
        self._told = {told for name in named for told in self._production.views[name].shows} | set(named)

    def declared_states(self) -> Iterator[Doubt]:
        """A release that says nothing of it was stored before such uploads were refused."""
        release = self._release
        if (reason := self._facts.contradiction) is None:
            return
        if release.spec.test_data or release.is_truth:
            yield Doubt(
                "test_data", "This is test data, and not the 2020 census. Its totals are taken as given."
            )
        else:
            text = f"In this release {reason} So it gets no errors. Upload it again."
            flags = Flag.INCOMPLETE_GEOGRAPHY | Flag.ERROR_UNKNOWN
            yield Doubt("wrong_total", text, flags, self._tree.at_levels("root", "state"))

    def surroundings(self) -> Iterator[Doubt]:
        partial = [~self._release.whole(depth) for depth in range(len(self._tree.levels))]
        if self._tree.leaf_depth:
            text = (
                "Where you have only part of a geography, the rest of it was drawn. The error of the part's "
                "sum rests on that, and its row is flagged `modelled`."
            )
            yield Doubt("drawn_surroundings", text, Flag.MODELLED, partial)
        else:
            text = (
                "The upload does not say what geography it is, so it is taken to be a district that the "
                "Bureau's noise does not follow. A county's or a tract's error is about a tenth of this. Add "
                "its GEOID."
            )
            yield Doubt("unknown_geography", text, Flag.MODELLED | Flag.OVERSTATED, partial)

    def blocks(self) -> Iterator[Doubt]:
        frame = self._frame
        leaves = self._tree.at_levels(frame.level)
        if frame.level in AREA_KINDS:
            plural = AREA_KINDS[frame.level].plural
            text = (
                f"The Bureau added its noise to blocks, and your file has only {plural}, so their blocks "
                f"and neighbours were drawn. Their errors are typical for {plural} of their size, and "
                "one's own can be half or twice as large. For its own, download its county's blocks and ask "
                "for it as an area."
            )
        elif frame.level == URBAN_RURAL:
            text = (
                "The Bureau's noise does not follow urban areas, so their blocks were drawn. The errors of "
                "the urban and rural parts are typical for such parts, and one's own can be half or twice as "
                "large. Download blocks to get each its own."
            )
        elif frame.depth == BLOCK_GROUP:
            text = (
                "A block group's error depends on its blocks, which your file does not have, so they were "
                "drawn. The errors are right on the whole, but one block group's can be half or twice as "
                "large. Download blocks to get each its own."
            )
        else:
            return
        yield Doubt("drawn_blocks", text, Flag.MODELLED, leaves)

    def attributes(self) -> Iterator[Doubt]:
        """A total's error does not depend on them, except below the tract."""
        tree, schema, production = self._tree, self._release.schema, self._production
        everywhere = tree.at_levels(*tree.levels)
        if not self._of_people:
            return
        if self._shown.stages > 1:
            if "race" not in self._told:
                text = (
                    "The errors of blocks and block groups depend on race, which this table lacks, so "
                    "national rates stand in. They can be off by about 30% either way."
                )
                yield Doubt("drawn_attributes", text, Flag.MODELLED, tree.at_levels("block_group", "block"))
            return
        if missing := [name for name in production.telling if name not in self._told]:
            words = " or ".join(_WORDS.get(name, name) for name in missing)
            text = (
                f"Your file does not show {words}, which the noise depends on, so national rates stand in. "
                "For rows flagged `modelled`, errors can be off by about 15% either way, and in blocks by "
                f"30%. Add {', '.join(production.telling[name] for name in missing)} to mend that."
            )
            yield Doubt("drawn_attributes", text, Flag.MODELLED, everywhere, self._not_everyone)
            yield Doubt("drawn_attributes", text, Flag.MODELLED, tree.at_levels("block_group", "block"))
            return
        lumped = np.zeros(schema.size, bool)
        for axis in self._axes:
            if production.telling.keys() & (view := production.views[axis.name]).shows:
                coarse = np.array([category not in view.finest for category in axis.categories])
                lumped |= np.append(coarse, False)[schema.margin([axis.name]).rows]
        if lumped.any():
            text = (
                "Some of your file's categories stand for several of the Bureau's, as two or more races "
                "does. Their detail was drawn at national rates, and their rows are flagged `modelled`. "
                "Add all of P1 to P4 to mend that."
            )
            yield Doubt("drawn_detail", text, Flag.MODELLED, everywhere, lambda w: abs(w) @ ~lumped == 0)

    def housing(self) -> Iterator[Doubt]:
        frame, completion = self._frame, self._completion
        if frame.depth != BLOCK:
            return
        if self._of_people:
            unknown = ~self._facts.people_by_type.any(axis=1) & np.isnan(frame.numbers("housing_units"))
            text = (
                f"Your file does not say whether its {unknown.sum():,} empty blocks have housing. One with "
                "none is exactly zero, but its interval has to allow for a few people. Add table H1, or the "
                "column HU100."
            )
        else:
            unknown, text = np.isnan(completion.units), _SOME_HOUSING
        yield Doubt("drawn_housing", text, Flag.MODELLED, [*self._tree.at_levels()[:-1], unknown])

    def uncounted(self) -> Iterator[Doubt]:
        """Geographies with nobody in the universe, and no word of how many are outside it."""
        if self._completion.share == 1:
            return
        totals = self._frame.numbers("population") if self._of_people else self._completion.units
        counted = self._tree.holding(np.asarray(self._facts.people_by_type.any(axis=1)))
        unknown = self._tree.holding(np.isnan(totals))
        marks = [~some & gaps for some, gaps in zip(counted, unknown, strict=True)]
        text = (
            "Your file does not count everyone, so a zero may be noise even where there is no housing. Most "
            "such zeros are exact. To tell them apart, give the geography list a column `population`, with "
            "everyone in each geography."
        )
        yield Doubt("drawn_others", text if self._of_people else _SOME_HOUSING, Flag.MODELLED, marks)

    def quarters(self) -> Iterator[Doubt]:
        """Who lives in a facility is measured, and tells of age."""
        frame = self._frame
        told = "hhgq" in self._told or any(
            frame.has(f"{kind}_{what}") for kind in ("gq", *HHGQ[1:]) for what in ("population", "units")
        )
        levels = [level for level in self._tree.levels if level not in ("root", "state", "county")]
        if self._of_people and not told:
            text = (
                "Your file does not say who lives in group quarters, so they were drawn. That can move the "
                "error of a count by age by a fifth, in rows flagged `modelled`. Add table P5 of the "
                "redistricting file to mend that."
            )
            yield Doubt("drawn_quarters", text, Flag.MODELLED, self._tree.at_levels(*levels), self._by_age)

    def tribal_areas(self) -> Iterator[Doubt]:
        frame, tree = self._frame, self._tree
        if frame.depth <= STATE or frame.level in AREA_KINDS or frame.has("aian_area"):
            return
        split = tree.holding(frame.may_be_in(WITH_TRIBAL_AREAS))
        marks = tree.at_levels()
        for depth in (tree.levels.index(level) for level in ("county", "tract") if level in tree.levels):
            whole = tree.holding(split[depth] & self._release.whole(depth), depth)
            for above in range(depth + 1):  # A part of a larger geography is a sum of them.
                marks[above] = marks[above] | (
                    whole[above] & (~self._release.whole(above) | (above == depth))
                )
        text = (
            "Your file does not mark tribal areas, and its state may have some. A county or tract that is "
            "partly in one got noise twice, and has errors about 40% larger than shown. Intervals flagged "
            "`widened` allow for that. For narrower ones, download blocks with the column AIANHH."
        )
        yield Doubt("unmarked_tribal_areas", text, Flag.WIDENED, marks, widening=const.TWO_PARTS)

    def towns(self) -> Iterator[Doubt]:
        frame, tree = self._frame, self._tree
        if frame.level == "place":
            text = (
                "In this state the Bureau's noise follows a city, but not a village or census-designated "
                "place within a town, whose error is several times larger. Places that could be either got "
                "the larger. Keep the NAME column as the Bureau writes it, which says what kind each is."
            )
            marks = [*tree.at_levels()[:-1], ~np.logical_or(*frame.follows_place)]
            yield Doubt("unknown_kind_of_place", text, Flag.OVERSTATED, marks)
        if frame.depth == BLOCK:
            strong = frame.in_states(STRONG_MCD)
            unmarked = tree.holding(
                np.where(strong, not frame.has("county_subdivision"), not frame.has("place"))
            )
            below = tree.at_levels("block_group", "block")
            partial = [~self._release.whole(depth) & ~small for depth, small in enumerate(below)]
            text = (
                "Your file does not say which city or town each block is in. The Bureau's noise follows "
                "those, so a sum of blocks that is a whole city or town gets an error up to six times too "
                "large. Other sums are right. Add the columns PLACE and COUSUB from the geographic header."
            )
            for some, areas_only in ((below, True), (partial, False)):
                marks = [own & lacks for own, lacks in zip(some, unmarked, strict=True)]
                yield Doubt("unmarked_towns", text, Flag.OVERSTATED, marks, areas_only=areas_only)

    def _by_age(self, weights: sparse.csr_array) -> Bools:
        """Which answers count some ages and not others."""
        release, ages = self._release, {"voting_age", "age"}
        assert release.census
        schema, found = (
            release.schema,
            np.full(weights.shape[0], bool(ages & set(release.census.preset.universe or ()))),
        )
        for name in ages & set(schema.names):
            sums = (abs(weights) @ schema.margin([name]).matrix().T).toarray()
            found |= (sums == 0).any(axis=1)
        return found

    def _not_everyone(self, weights: sparse.csr_array) -> Bools:
        return ~self._facts.is_everyone(weights)


_SOME_HOUSING = (
    "Your file counts only some kinds of housing, so the others were drawn at national rates. Where there is "
    "no housing at all, a zero is exact, but its interval has to allow for a few homes. Add the total of "
    "table H1, or the column HU100."
)

"""Where a 2020 replicate rests on something that was drawn, and what that does to its rows."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools
from dpvar.census.geography import AREA_KINDS, STATES
from dpvar.census.states import STRONG_MCD, WITH_TRIBAL_AREAS
from dpvar.census.vocabulary import URBAN_RURAL
from dpvar.doubts import Doubt
from dpvar.flags import Flag
from dpvar.mechanisms.census.completion import Completion
from dpvar.mechanisms.census.frame import BLOCK, BLOCK_GROUP, STATE
from dpvar.mechanisms.census.production import Production
from dpvar.mechanisms.census.rows import RowFacts
from dpvar.release.model import Release

_WORDS = {"hispanic": "Hispanic origin", "voting_age": "voting age"}


def census_doubts(
    release: Release, production: Production, completion: Completion, facts: RowFacts
) -> list[Doubt]:
    found = _Doubts(release, production, completion, facts)
    kinds = (
        found.declared_states,
        found.surroundings,
        found.blocks,
        found.attributes,
        found.housing,
        found.uncounted,
        found.tribal_areas,
        found.towns,
        found.ages,
    )
    return [doubt for kind in kinds for doubt in kind() if doubt.marks_any()]


class _Doubts:
    def __init__(
        self, release: Release, production: Production, completion: Completion, facts: RowFacts
    ) -> None:
        self._release, self._production, self._completion, self._facts = (
            release,
            production,
            completion,
            facts,
        )
        self._tree, self._frame = release.tree, completion.frame
        self._of_people = production.counts == "people"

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
            yield Doubt("unknown_geography", text, Flag.MODELLED, partial)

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
        shown = {name for own in schema.names for name in production.views[own].shows}
        if missing := [name for name in production.telling if name not in shown]:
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
        for axis in schema.attributes:
            if production.telling.keys() & (view := production.views[axis.name]).shows:
                coarse = np.array([category not in view.finest for category in axis.categories])
                lumped |= coarse[schema.margin([axis.name]).rows]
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

    def tribal_areas(self) -> Iterator[Doubt]:
        frame = self._frame
        states = [STATES[state] for state in frame.states if state in WITH_TRIBAL_AREAS]
        if (
            self._of_people
            and states
            and frame.depth > STATE
            and not frame.is_areas
            and not frame.has("aian_area")
        ):
            where = states[0] if len(states) == 1 else f"{states[0]} and {len(states) - 1} more states"
            text = (
                f"Your file does not mark the tribal areas of {where}. A county or tract that is partly in "
                "one has errors about 40% larger than shown. Download blocks with the column AIANHH."
            )
            yield Doubt("unmarked_tribal_areas", text, geographies=self._tree.at_levels("county", "tract"))

    def towns(self) -> Iterator[Doubt]:
        frame = self._frame
        if frame.level == "place" and frame.in_states(STRONG_MCD).any() and not frame.has("name"):
            text = (
                "In this state a village or census-designated place that lies within a town has errors about "
                "three times those shown. Keep the NAME column, which says what kind of place each is."
            )
            yield Doubt("unknown_kind_of_place", text, geographies=self._tree.at_levels("place"))
        if frame.depth == BLOCK and not (frame.has("place") or frame.has("county_subdivision")):
            text = (
                "Your file does not say which city or town each block is in. The Bureau's noise follows "
                "those, so an area that is a whole city or town gets an error up to six times too large. "
                "Other areas are not affected. Add the columns PLACE and COUSUB from the geographic header."
            )
            yield Doubt(
                "unmarked_towns",
                text,
                geographies=self._tree.at_levels("block_group", "block"),
                areas_only=True,
            )

    def ages(self) -> Iterator[Doubt]:
        if self._production.name != "census-2020-dhc":
            return
        counties = (
            "For counties, the Census Bureau's test run showed larger errors than these: 1.5 to 2 times for "
            "ages 15 to 19 and 25 to 34, 3 to 4 times for 20 to 24, 18 to 64 and 65 and over, and up to 1.5 "
            "times for other bands."
        )
        places = (
            "For places, the Census Bureau's test run showed errors up to twice these for ages 15 to 29, "
            "and for under 18, 18 to 64 and 65 and over."
        )
        for text, levels in ((counties, ("root", "state", "county")), (places, ("place",))):
            yield Doubt(
                "reduced_table", text, Flag.MODELLED, self._tree.at_levels(*levels), self._not_everyone
            )

    def _not_everyone(self, weights: sparse.csr_array) -> Bools:
        return ~(self._facts.is_total(weights) & (self._completion.share == 1))


_SOME_HOUSING = (
    "Your file counts only some kinds of housing, so the others were drawn at national rates. Where there is "
    "no housing at all, a zero is exact, but its interval has to allow for a few homes. Add the total of "
    "table H1, or the column HU100."
)

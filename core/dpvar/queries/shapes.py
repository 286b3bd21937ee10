"""Areas from shapes. A lowest geography goes, whole, to the shape that holds its interior point."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pyarrow as pa

from dpvar.arrays import Bools, Ints
from dpvar.doubts import Doubt
from dpvar.effort import check_memory
from dpvar.errors import InputError
from dpvar.flags import Flag
from dpvar.queries.areas import Membership, area_places
from dpvar.queries.layers import Layer
from dpvar.queries.places import Places
from dpvar.queries.territory import Territory
from dpvar.release.model import Release


@dataclass(frozen=True, eq=False)
class Located:
    """The shapes that hold any leaf."""

    names: list[str]
    leaves: list[Ints]
    reaching: Bools
    """Which of them reach outside the release."""
    left_out: int
    """How many others there are."""
    doubts: list[Doubt]

    def places(self, release: Release) -> Places:
        owners = np.repeat(np.arange(len(self.names)), list(map(len, self.leaves)))
        depths = np.full(len(owners), release.tree.leaf_depth)
        membership = Membership(owners, depths, np.concatenate(self.leaves), np.ones(len(owners)))
        return area_places(release, pa.array(self.names), membership)


def locate(shapes: Layer, release: Release, blocks: Layer | None = None, *, is_plan: bool = False) -> Located:
    """`blocks` has the leaves' own outlines. The shapes of a plan may not share anyone."""
    areas, territory, place = shapes.areas, Territory.of(release, shapes, blocks), shapes.place
    found, entries = [], 0
    for shape in areas.values():
        check_memory(200 * entries, place, "these shapes", "Ask for fewer, or for smaller ones.")
        found.append(territory.within(shape))
        entries += len(found[-1][0])
    people = release.totals(-1)
    times = np.bincount(
        np.concatenate([[], *(held[~edge] for held, edge in found)]).astype(int), minlength=len(people)
    )
    members, taken = {}, np.zeros(len(people), bool)
    for name, (held, edge) in zip(areas, found, strict=True):
        # A point on a boundary goes to the first shape, and in a plan so does an empty block that two share.
        yields = np.where(edge, taken[held] | (times[held] > 0), taken[held] & is_plan & (people[held] == 0))
        if len(own := np.sort(held[~yields])):
            members[name], taken[own] = own, True
    if not members:
        raise InputError.at(place, _nowhere(shapes, territory, release))

    cuts, outside = zip(*(territory.fit(areas[name], own) for name, own in members.items()), strict=True)
    words, empty = _Words(release, place, members), [name for name in areas if name not in members]
    doubts = [
        *words.in_two(is_plan),
        *([] if is_plan else words.in_none()),  # A summary counts them for any plan.
        *words.cut(None if blocks is None else np.concatenate(cuts)),
        *words.reaching(list(compress(members, outside))),
        *words.empty(empty),
    ]
    return Located(list(members), list(members.values()), np.array(outside), len(empty), doubts)


def _nowhere(shapes: Layer, territory: Territory, release: Release) -> str:
    x, y = np.nanmedian(territory.points, axis=0)
    corner = ", ".join(f"{number:.6g}" for number in shapes.geometries[0].bounds[:2])
    return (
        f"no shape holds the interior point of any {release.tree.levels[-1]}. The first is near ({corner}), "
        f"and the release near ({x:.6g}, {y:.6g}). Check that longitude comes first and that `crs` is right, "
        "or use larger shapes."
    )


class _Words:
    """What the user must know of how the shapes fit the leaves."""

    def __init__(self, release: Release, place: str, members: dict[str, Ints]) -> None:
        self._tree, self._place, self._members = release.tree, place, members
        self._people, self._leaf = release.totals(-1), release.tree.levels[-1].replace("_", " ")
        self._times = np.bincount(np.concatenate(list(members.values())), minlength=len(self._people))

    def _who(self, leaves: Bools) -> str:
        people = self._people[leaves].sum()
        return f"{people:,.0f} people, in {leaves.sum():,} of the {len(leaves):,} {self._leaf}s,"

    def in_two(self, is_refused: bool) -> Iterator[Doubt]:
        for leaf in np.flatnonzero((shared := self._times > 1) & (self._people != 0))[:1].tolist():
            first, second, *_ = (name for name, own in self._members.items() if leaf in own)
            text = (
                f'{self._who(shared)} are in two shapes or more, as "{self._tree.ids[-1][leaf]}" is in '
                f'"{first}" and "{second}".'
            )
            if is_refused:
                raise InputError.at(self._place, f"{text} Redraw the districts so that they do not overlap.")
            yield Doubt("in_two_shapes", f"{self._place}: {text} They count in each.")

    def in_none(self) -> Iterator[Doubt]:
        if self._people[left := self._times == 0].any():
            yield Doubt("in_no_shape", f"{self._place}: {self._who(left)} are in no shape.")

    def cut(self, leaves: Ints | None) -> Iterator[Doubt]:
        rule = f"Each {self._leaf} counts wholly in the shape that holds its interior point."
        if leaves is None:
            remedy = (
                "To see how many people are in those that a boundary cuts, give their shapes as `blocks`."
            )
            yield Doubt("cuts_unknown", f"{self._place}: {rule[0].lower()}{rule[1:]} {remedy}")
        elif (cut := np.isin(np.arange(len(self._people)), leaves) & (self._people != 0)).any():
            text = f"{self._place}: {self._who(cut)} are in one that a boundary cuts. {rule}"
            text += " The intervals do not allow for that."
            yield Doubt("cut_blocks", text, Flag.APPORTIONED, self._tree.holding(cut))

    def reaching(self, names: list[str]) -> Iterator[Doubt]:
        if names:
            marked = np.isin(np.arange(len(self._people)), np.concatenate([self._members[n] for n in names]))
            text = (
                f"{self._some(names)} reach outside the release, which holds only part of their people. "
                "Use a release that covers them, or clip them to this one."
            )
            yield Doubt("may_reach_outside", text, Flag.INCOMPLETE_GEOGRAPHY, self._tree.holding(marked))

    def empty(self, names: list[str]) -> Iterator[Doubt]:
        if names:
            text = f"{self._some(names)} hold the interior point of no {self._leaf}, and are left out."
            yield Doubt("empty_shapes", text)

    def _some(self, names: list[str]) -> str:
        return f'{self._place}: {len(names):,} of the shapes, such as "{names[0]}",'

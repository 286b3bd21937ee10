"""Plans and areas, from whatever form they are given in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from dpvar.doubts import Doubt, notes, warnings_of
from dpvar.errors import InputError
from dpvar.limits import Limits
from dpvar.queries.areas import area_places
from dpvar.queries.compiled import query_places
from dpvar.queries.layers import Layer, as_label
from dpvar.queries.places import Places
from dpvar.queries.shapes import Located, locate
from dpvar.read.assignment import AreasReply, assigned_areas, assignment_table, many_plans, read_assignment
from dpvar.read.formats.source import Source
from dpvar.read.frames import as_json
from dpvar.read.paths import table_source
from dpvar.read.shapes import drawn_areas, required_layer
from dpvar.release.model import Release
from dpvar.scratch import scratch_folder
from dpvar.spec.base import parse
from dpvar.spec.districts import Plan
from dpvar.spec.kept import AssignmentSpec
from dpvar.spec.query import Area, Query
from dpvar.spec.shapes import Shapes


@dataclass(frozen=True, eq=False)
class Districts:
    """One plan, among the release's geographies."""

    name: str
    places: Places
    left_out: int = 0
    doubts: Sequence[Doubt] = ()


class PlanReader:
    """Takes files, and anything that Python's `districts` does. `blocks` has the leaves' own shapes."""

    def __init__(self, release: Release, columns: AssignmentSpec, limits: Limits, blocks: Any = None) -> None:
        self._release, self._columns, self._limits = release, columns, limits
        self._blocks = None if blocks is None else required_layer(blocks, "blocks", limits)

    def plans(self, plan: Any, other_plan: Any = None) -> list[Districts]:
        found = self._plans(plan, "plan")
        if other_plan is None:
            return found
        found += self._plans(other_plan, "other_plan")
        if [one.name for one in found] != ["plan", "other_plan"]:
            raise InputError.at(
                "other_plan", "this is for one plan against another. Among many, make it a column."
            )
        return found

    def areas(self, given: Any) -> AreasReply:
        """Those that are wholly in the release."""
        if (located := self._located(given, "assignment", is_plan=False)) is None:
            with scratch_folder() as scratch:
                return read_assignment(
                    _source(given, "assignment", scratch), self._release, self._columns, self._limits
                )
        ids, found = (
            self._release.tree.ids[-1],
            zip(located.names, located.leaves, located.reaching, strict=True),
        )
        areas = [
            Area(name=name, members=ids.take(own).to_pylist()) for name, own, reaches in found if not reaches
        ]
        warnings, parts = warnings_of(located.doubts), int(located.reaching.sum())
        warnings += ["The shapes that reach outside the release are left out."] * bool(parts)
        return AreasReply(areas=areas, left_out=located.left_out + parts, warnings=warnings)

    def _plans(self, given: Any, name: str) -> list[Districts]:
        release, columns = self._release, self._columns
        if isinstance(given, Plan):
            return [self._listed(given, name)]
        if located := self._located(given, name, is_plan=True):
            return [Districts(name, located.places(release), located.left_out, located.doubts)]
        if isinstance(given, list | tuple) or (isinstance(given, Mapping) and not _is_assignment(given)):
            body = as_json(given if isinstance(given, Mapping) else {"areas": given}, name)
            noted = map(str, body.pop("warnings")) if isinstance(body.get("warnings"), list) else ()
            return [self._listed(parse(Plan, body, name), name, notes("plan_file", noted))]
        with scratch_folder() as scratch:
            table = assignment_table(_source(given, name, scratch), release, columns, self._limits)
        many, warnings = many_plans(table, release, columns)
        if not many:
            read = assigned_areas(table, release, columns)
            return [
                self._listed(
                    Plan(areas=read.areas, left_out=read.left_out), name, notes("plan_file", read.warnings)
                )
            ]
        doubts = notes("plan_file", warnings)
        return [
            Districts(column, area_places(release, pa.array(one.names), one.membership), one.left_out, doubts)
            for column, one in many.items()
        ]

    def _listed(self, plan: Plan, name: str, doubts: Sequence[Doubt] = ()) -> Districts:
        if isinstance(plan.areas, Shapes):
            located = locate(
                Layer.of_geojson(plan.areas, f"{name}.areas"), self._release, self._blocks, is_plan=True
            )
            return Districts(
                name, located.places(self._release), plan.left_out + located.left_out, located.doubts
            )
        asked = Query.model_construct(name=name, areas=plan.areas, areas_from=plan.areas_from)
        places, own = query_places(asked, self._release, name)
        return Districts(name, places, plan.left_out, [*doubts, *own])

    def _located(self, given: Any, place: str, *, is_plan: bool) -> Located | None:
        shapes = drawn_areas(given, place, self._release, self._columns, self._limits)
        return None if shapes is None else locate(shapes, self._release, self._blocks, is_plan=is_plan)


def _is_assignment(given: Mapping[Any, Any]) -> bool:
    """Whether it goes from each geography to its district."""
    is_nested = any(isinstance(value, Mapping | list | tuple) for value in given.values())
    return bool(given) and not is_nested and given.keys().isdisjoint(Plan.model_fields)


def _source(given: Any, place: str, scratch: Path) -> Source:
    if isinstance(given, Source):
        return given
    if isinstance(given, Mapping) or (hasattr(given, "iloc") and given.ndim == 1):
        pairs = [(as_label(key), as_label(value)) for key, value in given.items()]
        given = pa.table({"geography": [key for key, _ in pairs], "area": [value for _, value in pairs]})
    elif hasattr(given, "iloc") and given.index.names == [None] and given.index.inferred_type == "string":
        given = given.rename_axis("geography")
    return table_source(given, place, scratch)

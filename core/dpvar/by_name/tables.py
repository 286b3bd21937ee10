"""Which of a state's releases holds a census table, and the releases for the DHC's."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pyarrow as pa
from scipy import sparse

from dpvar.arrays import Bools, Ints, one_hot
from dpvar.by_name.dhc import StateDhc
from dpvar.by_name.geographies import at_level
from dpvar.by_name.state import State
from dpvar.census.products import finest_level
from dpvar.census.variables import NAMED_TABLES, Line, line_named, lines_of
from dpvar.census.vocabulary import HHGQ
from dpvar.mechanisms.census.presets import expanded, pl94, shown_in, units
from dpvar.mechanisms.census.production import Production
from dpvar.mechanisms.census.shown import Shown
from dpvar.queries.variables import line_weights
from dpvar.read.census.iterations import Iterated, by_iterations
from dpvar.release.content import with_leaves
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.release.schema import Attribute, Schema
from dpvar.spec.preset import PresetSpec
from dpvar.spec.release import AttributeSpec

_REDISTRICTING = {
    "people": (pl94.PERSONS, Schema(pl94.PERSONS_SCHEMA.attributes[1:])),
    "quarters": (pl94.PERSONS, Schema((Attribute("hhgq", HHGQ),))),
    "homes": (units.OCCUPIED_UNITS, Schema((Attribute("occupancy", units.OCCUPANCY),))),
}
"""Each of a `State`'s own releases."""


def home_of(line: Line) -> str:
    """One of a `State`'s releases if that gives it, and otherwise its table. So one count has one margin."""
    return _homes(line.table).get(line.name, line.table)


@cache
def _homes(table: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, (production, schema) in _REDISTRICTING.items():
        if waiting := [line for line in lines_of(table) if line.name not in found]:
            shown = Shown(production, schema.size, production.cell_map(schema, {}), {})
            found |= dict.fromkeys(shown.cells_of(waiting), name)
    return found


def opened_as(table: str) -> str:
    """The release that has a table's attributes: a `State`'s, or the number without its letters."""
    homes = {home_of(line) for line in lines_of(table)}
    return (
        homes.pop()
        if homes <= _REDISTRICTING.keys() and len(homes) == 1
        else NAMED_TABLES[table].base or table
    )


def family_of(name: str) -> list[str]:
    """The table of this name, and its iterations."""
    return [own for own, table in NAMED_TABLES.items() if name in (own, table.base)]


def stages_for(production: Production, lines: Sequence[Line]) -> int:
    """How many of a run's stages these need."""
    return Shown(production, len(lines), np.full(len(production.rates), -1), dict(enumerate(lines))).stages


def base_of(state: State, home: str) -> Release:
    """The release that a table's lines are added to."""
    release: Release = getattr(
        state, home if home in _REDISTRICTING else "homes" if lines_of(home)[0].of_homes else "people"
    )
    return release


def is_redistricting(name: str) -> bool:
    return name in _REDISTRICTING


def on_first_blocks(of_blocks: Ints, values: sparse.sparray) -> sparse.csc_array:
    """From a row for each geography to one for each block. `of_blocks` has each block's geography, or -1."""
    owners, firsts = np.unique(of_blocks, return_index=True)
    return sparse.csc_array(
        one_hot(firsts[owners >= 0], len(of_blocks)).T @ sparse.csr_array(values)[owners[owners >= 0]]
    )


def crossed(state: State, dhc: StateDhc, family: str) -> tuple[Release, Ints]:
    """A table with its iterations as attributes, as if all were uploaded; and each block's geography."""
    letters = [name.removeprefix(family) for name in family_of(family)]
    table, groups = NAMED_TABLES[family + letters[0]], by_iterations(letters) or [Iterated({}, {"": 1})]
    cells = [
        (
            {**group.labels, **labels},
            {f"{family}{letter}_{number:03}N": sign for letter, sign in group.letters.items()},
        )
        for group, (number, labels) in product(groups, table.partitions[0].items())
    ]
    names = list(dict.fromkeys(name for _, terms in cells for name in terms))
    of_blocks, values = dhc.at_finest_level(list(map(line_named, names)))
    signs = sparse.csr_array([[terms.get(name, 0) for _, terms in cells] for name in names], dtype=float)
    axes = [
        Attribute(name, tuple(dict.fromkeys(labels[name] for labels, _ in cells))) for name in cells[0][0]
    ]
    universe = {name: list(own) for name, own in table.confined.items() if name not in ("race", "hispanic")}
    preset = PresetSpec.model_validate({"type": "preset", "name": table.preset, "universe": universe or None})
    attributes = [AttributeSpec(name=axis.name, categories=list(axis.categories)) for axis in axes]
    spec = state.people.spec.model_copy(update={"attributes": attributes, "mechanism": preset})
    columns = state.people.geographies.append_column(
        "population", pa.array(state.people.totals(-1).astype(np.int64)).cast(pa.string())
    )
    release = replace(state.people, spec=spec, schema=Schema(tuple(axes)), geographies=columns)
    return expanded(
        with_leaves(release, Histograms.from_matrix(on_first_blocks(of_blocks, values @ signs)))
    ), of_blocks


def widened(
    state: State, dhc: StateDhc, name: str, is_crossed: bool, lines: Sequence[Line], summary_level: str | None
) -> tuple[Release, dict[str, tuple[Ints, Bools]]]:
    """A release with more lines. Those that blocks lack are of one summary level, or else of their finest.

    For each such level it also returns each block's geography, and which cells blocks lack.
    """
    coarse, is_dhc = {}, is_crossed and not is_redistricting(name)
    release, of_blocks = crossed(state, dhc, name) if is_dhc else (base_of(state, name), None)
    first = release.schema.size
    given = shown_in(release)[0].cells_of(lines) if not is_dhc or finest_level(name) == "block" else {}
    by_source: dict[str, list[Line]] = {}
    for line in (line for line in lines if line.name not in given):
        by_source.setdefault(
            home if is_redistricting(home := home_of(line)) else finest_level(line.table), []
        ).append(line)
    names, parts = (
        [line.name for own in by_source.values() for line in own],
        [release.counts[-1].matrix(first)],
    )
    cells = np.arange(first + len(names))
    if of_blocks is not None and finest_level(name) != "block":
        coarse[finest_level(name)] = of_blocks, cells < first
    for source, own in by_source.items():
        if is_redistricting(source):
            base = base_of(state, source)
            parts.append(base.counts[-1].times(line_weights(own, base, "").T))
        else:
            of_blocks, values = (
                _of_level(dhc, own, summary_level) if summary_level else dhc.at_finest_level(own)
            )
            parts.append(on_first_blocks(of_blocks, values))
            if source != "block":
                earlier = coarse[source][1] if source in coarse else False
                coarse[source] = of_blocks, earlier | ((first <= cells) & (cells < first + len(own)))
        first += len(own)
    if names:
        counts = Histograms.from_matrix(sparse.hstack(parts, format="csr"))
        release = expanded(
            with_leaves(replace(release, schema=replace(release.schema, variables=tuple(names))), counts)
        )
    return release, coarse


def _of_level(dhc: StateDhc, lines: Sequence[Line], summary_level: str) -> tuple[Ints, sparse.csc_array]:
    listed = at_level(dhc.state, summary_level)
    return listed.of_blocks(), dhc.values(listed.rows, lines)[0]

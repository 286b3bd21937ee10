"""The table that a state's replicates are made from: the Bureau's, with what it never published drawn once.

In the redistricting file that is who lives in group quarters. The DHC's table divides that one, and is fitted
to all of its published lines.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import sparse

from dpvar.arrays import Ints, narrowest
from dpvar.by_name.dhc import StateDhc
from dpvar.census.products import DHC, TABLES, finest_level
from dpvar.census.variables import lines_of
from dpvar.mechanisms.census.completion import Completed, Completion
from dpvar.mechanisms.census.pieces import Pieces
from dpvar.mechanisms.census.presets import dhc
from dpvar.mechanisms.census.presets.households import households
from dpvar.mechanisms.census.production import Production
from dpvar.mechanisms.census.published import layers_of
from dpvar.mechanisms.census.rerun import Rerun
from dpvar.mechanisms.census.shares import Entries
from dpvar.mechanisms.census.spine import SPINES
from dpvar.release.histograms import Histograms
from dpvar.replicates.array_file import ArrayFile, write_arrays
from dpvar.stored import stored_file

_FILE = "input.arrow"
DETAILED: dict[str, Callable[[], Production]] = {"people": dhc.detailed_persons, "housing units": households}


def narrowing_tables(counts: str) -> list[str]:
    """All of a run's tables, but those that the iterations for each origin and race add up to."""
    tables = {name: own for (product, name), own in TABLES.items() if product is DHC and own.conditions}
    return [
        name
        for name, own in tables.items()
        if ("occupancy" in own.confined) == (counts != "people")
        if f"{own.base or name}V" not in tables or {"race", "hispanic"} <= own.confined.keys()
    ]


def write_redistricting(rerun: Rerun, folder: Path) -> None:
    """With the spines of both products, which depend on nothing else."""
    table = rerun.completion.draw(np.random.default_rng(0), rerun.stages[0])
    present, kept = rerun.inhabitable(table)
    with write_arrays(folder / _FILE, {}) as writer:
        _write_counts(writer.add, table.entries.histograms(len(table.pieces), len(rerun.production.rates)))
        for name, array in (vars(table.pieces) | {"housed": table.housed}).items():
            writer.add(narrowest(array), name=name)
        for name, rule in SPINES.items():
            spine = rule.build(table.pieces, np.flatnonzero(kept), present)
            for depth, array in [("order", spine.order), *enumerate(spine.starts)]:
                writer.add(narrowest(array), name=f"{name} {depth}")


def write_detailed(
    rerun: Rerun, first: "Input", published: StateDhc, folder: Path, report: Callable[[int, int], None]
) -> None:
    production, layers = DETAILED[rerun.production.counts](), []
    names = narrowing_tables(production.counts)
    for level in dict.fromkeys(map(finest_level, names)):
        lines = [line for name in names if finest_level(name) == level for line in lines_of(name)]
        of_blocks, values = published.at_finest_level(lines)
        layers += layers_of(production, lines, of_blocks, sparse.csr_array(values))
    report(0, 1)
    stage, own = production.stages[0], rerun.upload
    upload = replace(own, cells=stage.schema.size, cell_map=stage.of_cell, counts=first.counts, layers=layers)
    table = Completion(upload, production).draw(np.random.default_rng(0), production.stages[-1])
    with write_arrays(folder / _FILE, {}) as writer:
        _write_counts(writer.add, table.entries.histograms(len(table.pieces), len(production.rates)))
    report(1, 1)


def _write_counts(add: Callable[..., None], counts: Histograms) -> None:
    for name, array in vars(counts).items():
        add(narrowest(array), name=name)


class Input:
    def __init__(self, folder: Path) -> None:
        stored_file(folder / _FILE).verify()
        self.folder, self._file = folder, ArrayFile(folder / _FILE)
        self._positions = {head["name"]: position for position, head in enumerate(self._file.heads)}

    def _read(self, name: str, kind: type = np.int64) -> np.ndarray:
        return self._file.read(range(at := self._positions[name], at + 1))[0].astype(kind)

    @cached_property
    def counts(self) -> Histograms:
        """By block."""
        return Histograms(self._read("starts"), self._read("cells", np.int32), self._read("values", float))

    @cached_property
    def table(self) -> Completed:
        """Of the redistricting file."""
        pieces = Pieces.of(
            len(self.counts), **{own.name: self._read(own.name, float) for own in fields(Pieces)}
        )
        return Completed(pieces, Entries.of(self.counts), self._read("housed", bool))

    def spine(self, name: str) -> tuple[Ints, list[Ints]]:
        """Its blocks in order, and by depth where each node's start."""
        depths = range(sum(own.startswith(name) for own in self._positions) - 1)
        return self._read(f"{name} order"), [self._read(f"{name} {depth}") for depth in depths]

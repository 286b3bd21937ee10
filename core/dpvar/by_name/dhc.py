"""A state's DHC file: every geography's published lines, read a segment at a time as they are needed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from dpvar.arrays import Bools, Ints, narrowest
from dpvar.by_name.geographies import SUMMARY_LEVELS, at_level, summary_level
from dpvar.by_name.state import Fetching, State, from_zip
from dpvar.census.products import DHC, TABLES, finest_level
from dpvar.census.variables import Line, lines_of
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.mechanisms.census.presets import shown_in
from dpvar.read.census import dhc_file
from dpvar.read.census.state_file import StateHeader
from dpvar.read.tables import positions
from dpvar.replicates.array_file import ArrayFile, write_arrays
from dpvar.stored import stored_file

_SEGMENT_FILE = "segment.arrow"
_GEOID_WIDTHS = dict(zip(LEVELS, (2, 5, 11), strict=False))


class StateDhc:
    def __init__(self, state: State, fetching: Fetching) -> None:
        self._state, self._fetching, self._segments = state, fetching, dict[int, ArrayFile]()

    @cached_property
    def state(self) -> State:
        """With this file's header, which has ZIP areas but no precincts."""
        state, blocks = self._state, self._state.header.blocks

        def make(path: Path, draft: Path) -> None:
            own = state.header["GEOCODE"][:blocks], state.header["VACANT"].to_numpy()[:blocks]
            header = dhc_file.read_header(path, *own)
            homes, people = np.divmod(header["SUM"].to_numpy()[:blocks], 1 << 32)
            if (people != state.people.totals(-1)).any() or (homes != state.homes.totals(-1)).any():
                raise InputError.at(
                    "", "its blocks' people and homes are not those of the redistricting file"
                )
            header.save(draft)

        header = self._fetching.entry(
            state.code,
            f"{state.key}-dhc-header",
            lambda own: StateHeader.load(own, blocks),
            lambda: from_zip(state.code, DHC, self._fetching, make),
        )
        return replace(state, header=header)

    @property
    def zips(self) -> pa.StringArray:
        """Each block's ZIP area, or a blank."""
        listed = at_level(self.state, "zcta")
        areas = listed.of_blocks()
        return (
            pc.utf8_slice_codeunits(listed.texts("GEOCODE"), 2)
            .take(pa.array(areas, mask=areas < 0))
            .fill_null("")
        )

    def values(self, rows: Ints, lines: Sequence[Line]) -> tuple[sparse.csc_array, Bools]:
        """For rows of its header, or -1: their counts in these lines, and which rows have them all."""
        columns, listed = [], rows >= 0
        for line in lines:
            file, field = self._segment(dhc_file.segment_of(line.table)), dhc_file.field_of(line.name)
            span = [tuple(file.spans(0, [(field, field + 2)]).tolist())]
            own, counts = file.spans(1, span), file.spans(2, span)
            columns.append(
                sparse.csc_array(
                    (counts.astype(float), own, [0, len(own)]), (len(self.state.header.table), 1)
                )
            )
        for number in {dhc_file.segment_of(line.table) for line in lines}:
            listed &= np.isin(rows, self._segment(number).read(range(3, 4))[0])
        return sparse.csc_array(sparse.hstack(columns, format="csr")[rows.clip(0)]), listed

    def at_finest_level(self, lines: Sequence[Line]) -> tuple[Ints, sparse.csc_array]:
        """For lines of one level, such as tracts: each block's geography at that level, and their counts."""
        level, tree, header = finest_level(lines[0].table), self._state.people.tree, self.state.header
        blocks = np.arange(header.blocks)
        if level == "block":  # One with nobody in it may have no row.
            return blocks, self.values(blocks, lines)[0]
        owners = tree.ancestors(tree.leaf_depth, blocks, tree.levels.index(level))
        codes = pc.utf8_slice_codeunits(
            header["GEOCODE"].take(np.unique(owners, return_index=True)[1]), 0, _GEOID_WIDTHS[level]
        )
        own = np.flatnonzero(positions(header["SUMLEV"], pa.array([SUMMARY_LEVELS[level]])) == 0)
        return owners, self.values(np.append(own, -1)[positions(codes, header["GEOCODE"].take(own))], lines)[
            0
        ]

    def _segment(self, number: int) -> ArrayFile:
        if number not in self._segments:
            state, records = self._state, self.state.header["LOGRECNO"].to_numpy()

            def make(path: Path, draft: Path) -> None:
                counts, listed = dhc_file.read_segment(path, number, records)
                self._check_totals(number, counts)
                with write_arrays(draft / _SEGMENT_FILE, {}) as writer:
                    for array in (counts.indptr, counts.indices, narrowest(counts.data), listed):
                        writer.add(array)

            self._segments[number] = self._fetching.entry(
                state.code,
                f"{state.key}-dhc-segment{number}",
                _verified,
                lambda: from_zip(state.code, DHC, self._fetching, make),
            )
        return self._segments[number]

    def _check_totals(self, number: int, counts: sparse.csc_array) -> None:
        """Against the redistricting file, for the state. One race's table could pass for another's."""
        state, tables = self._state, dhc_file.segments()[number - 1]
        row = positions(pa.array([SUMMARY_LEVELS["state"]]), self.state.header["SUMLEV"])[0]
        lines = [lines_of(name)[0] for name in tables if TABLES[DHC, name].conditions]
        for release in (state.people, state.quarters, state.homes):
            whole = release.counts[0].dense(release.schema.size)[0]
            for name, cells in shown_in(release)[0].cells_of(lines).items():
                if (found := counts[row, dhc_file.field_of(name)]) != whole[cells].sum():
                    raise InputError.at(
                        name, f"it is {found:,}, and the redistricting file has {whole[cells].sum():,.0f}"
                    )


def _verified(folder: Path) -> ArrayFile:
    stored_file(folder / _SEGMENT_FILE).verify()
    return ArrayFile(folder / _SEGMENT_FILE)


def listing(state: State, fetching: Fetching, level: str | None) -> State:
    """The state with a header that lists this level."""
    return (
        StateDhc(state, fetching).state if level and summary_level(level) == SUMMARY_LEVELS["zcta"] else state
    )

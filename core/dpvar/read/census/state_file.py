"""A state's redistricting zip in full: its blocks as a release, and every geography that its header lists."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from dpvar.arrays import Keys
from dpvar.census.products import PERSONS_PRESET
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.limits import DEFAULT_LIMITS
from dpvar.read.census import segments
from dpvar.read.census.columns import PERSON_TABLES
from dpvar.read.census.lines import census_counts
from dpvar.read.formats.source import Source
from dpvar.read.release import assemble_table, tabulate
from dpvar.read.tables import Column, Findings, positions
from dpvar.read.upload import read_upload
from dpvar.release.content import text_keys
from dpvar.release.model import Release
from dpvar.spec.release import ReleaseSpec
from dpvar.stored import StoredFolder, parsing

BLOCK_LEVEL = "750"
_TEXTS = ("SUMLEV", "GEOID", "GEOCODE", "NAME", "BASENAME", "PARTFLAG")
_FILE = "header.arrow"


@dataclass(frozen=True, eq=False)
class StateHeader:
    """A row for each geography: first the blocks, in the release's order, and then all others.

    Each of `segments.AREA_FIELDS` is a number that stands for a code, or 0 for a blank. `VACANT` is line 3 of
    H1. `SUM` is a weighted sum of all the row's lines, so a geography's is the sum of its blocks'.
    """

    table: pa.Table
    blocks: int

    @classmethod
    def of(
        cls, field: Callable[[str], Column], blocks: pa.StringArray, numbers: Mapping[str, np.ndarray]
    ) -> Self:
        """From a header's fields, some numbers for each of its rows, and a release's blocks' GEOIDs."""
        whole = np.flatnonzero(positions(field("GEOCOMP").text(), pa.array(["00"])) == 0)
        is_block = positions(field("SUMLEV").text().take(whole), pa.array([BLOCK_LEVEL])) == 0
        order = positions(blocks, field("GEOCODE").text().take(whole[is_block]))
        if len(order) != is_block.sum() or (order < 0).any():
            raise InputError.at("", "its blocks are not those of the redistricting file")
        rows = np.concatenate([whole[is_block][order], whole[~is_block]])
        columns = {name: field(name).text().take(rows) for name in _TEXTS}
        for name in segments.AREA_FIELDS:
            codes = np.where(field(name).blanks(), 0, 1 + np.arange(len(field(name).values)))
            columns[name] = codes.astype(np.min_scalar_type(len(codes)))[field(name).index[rows]]
        return cls(pa.table(columns | {name: own[rows] for name, own in numbers.items()}), len(blocks))

    def __getitem__(self, name: str) -> pa.Array:
        return self.table[name].chunk(0)

    def save(self, folder: Path) -> None:
        with pa.ipc.new_file(str(folder / _FILE), self.table.schema) as writer:
            writer.write_table(self.table)

    @classmethod
    def load(cls, folder: Path, blocks: int) -> Self:
        with parsing(folder / _FILE):
            return cls(
                pa.ipc.open_file(pa.py_buffer(StoredFolder(folder).file(_FILE).read())).read_all(), blocks
            )


def read_state(path: Path, title: str) -> tuple[Release, StateHeader]:
    spec = ReleaseSpec.model_validate(
        {
            "name": title,
            "levels": LEVELS,
            "mechanism": {"type": "preset", "name": PERSONS_PRESET},
            "top_level": "state",
            "test_data": True,
            "reading": {"encoding": "latin-1", "tables": PERSON_TABLES},
        }
    )
    upload, findings = read_upload(spec, [Source(path.name, path)], None, DEFAULT_LIMITS), Findings()
    lines = [name for names in segments.SEGMENTS.values() for name in names]
    if not {"SUMLEV", *lines} <= {name for sheet in upload.counts for name in sheet.names}:
        raise InputError.at(path.name, "it does not hold a geographic header and the three segments.")
    sheet = segments.side_by_side(upload.counts, None, findings)
    upload.counts[:] = [sheet]
    release = assemble_table(tabulate(upload, spec, DEFAULT_LIMITS, findings), Findings())

    sums: Keys = np.zeros(sheet.rows, np.uint64)
    for name, weight in zip(lines, text_keys(lines), strict=True):
        sums += census_counts(sheet, name, findings).astype(np.uint64) * weight
    findings.check()
    vacant = census_counts(sheet, "H0010003", findings).astype(np.int32)
    numbers: dict[str, np.ndarray] = {"VACANT": vacant, "SUM": sums}
    return release, StateHeader.of(sheet.__getitem__, release.geographies["geoid"].combine_chunks(), numbers)

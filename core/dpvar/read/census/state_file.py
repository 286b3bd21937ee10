"""A state's redistricting zip in full: its blocks as a release, and every geography that its header lists."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from dpvar.arrays import Ints, Keys
from dpvar.census.products import PERSONS_PRESET
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.limits import DEFAULT_LIMITS
from dpvar.read.census import segments
from dpvar.read.census.lines import census_counts
from dpvar.read.formats.source import Source
from dpvar.read.release import assemble_table, tabulate
from dpvar.read.tables import Findings, positions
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
            "reading": {"encoding": "latin-1"},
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
    whole = np.flatnonzero(positions(sheet["GEOCOMP"].text(), pa.array(["00"])) == 0)
    is_block = positions(sheet["SUMLEV"].text().take(whole), pa.array([BLOCK_LEVEL])) == 0
    blocks = whole[is_block]
    order = positions(release.geographies["geoid"].combine_chunks(), sheet["GEOCODE"].text().take(blocks))
    rows: Ints = np.concatenate([blocks[order], whole[~is_block]])
    columns = {name: sheet[name].text().take(rows) for name in _TEXTS}
    for name in segments.AREA_FIELDS:
        numbers = np.where(sheet[name].blanks(), 0, 1 + np.arange(len(sheet[name].values)))
        columns[name] = numbers.astype(np.min_scalar_type(len(numbers)))[sheet[name].index[rows]]
    columns |= {
        "VACANT": census_counts(sheet, "H0010003", findings)[rows].astype(np.int32),
        "SUM": sums[rows],
    }
    return release, StateHeader(pa.table(columns), len(blocks))

"""A made-up state's DHC zip in the Census Bureau's layout, from records of its people and homes."""

import io
import zipfile
from functools import cache, cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from checks.bureau import SUMMARY_LEVELS, MadeState, address, publish, small_state, write_member
from dpvar.census.products import DHC, TABLES
from dpvar.census.states import POSTAL_CODES
from dpvar.census.variables import lines_of
from dpvar.mechanisms.census.presets.dhc import detailed_persons
from dpvar.mechanisms.census.presets.households import households
from dpvar.read.census.dhc_file import segments

_LEVELS = [level for level in SUMMARY_LEVELS if level != "700"] + ["871"]
_COLLEGE = 5 * 252


class MadeDhc:
    """Whatever the redistricting file does not say is drawn, at national rates."""

    def __init__(self, state):
        self.state, rng, blocks = state, np.random.default_rng(0), state.blocks
        people = sparse.coo_array(state.cells)
        rows, held = np.repeat(people.row, people.data), np.repeat(people.col, people.data)
        for block, students in blocks["college"][blocks["college"] > 0].items():
            held[rng.choice(np.flatnonzero((rows == block) & (held >= 126)), students, False)] += _COLLEGE
        homes = blocks[["occupied", "vacant"]].to_numpy().ravel()
        units, kinds = np.divmod(np.repeat(np.arange(len(homes)), homes), 2)
        self._records = {
            False: (detailed_persons(), rows, _drawn(rng, detailed_persons(), held)),
            True: (households(), units, _drawn(rng, households(), kinds)),
        }

    def records(self, homes=False):
        """A row for each person or home, with its block's codes and its finest categories."""
        production, rows, cells = self._records[homes]
        own = {name: np.array(view.finest)[view.of_cell[cells]] for name, view in production.views.items()}
        return self.state.blocks.iloc[rows].reset_index(drop=True).filter(regex="^[A-Z]").assign(**own)

    @cached_property
    def _tallies(self):
        """For people and for homes: the cells that hold anyone, and each block's count in those."""
        found = {}
        for homes, (_, rows, cells) in self._records.items():
            filled, columns = np.unique(cells, return_inverse=True)
            shape = len(self.state.blocks), len(filled)
            found[homes] = filled, sparse.csr_array((np.ones(len(rows), np.int32), (rows, columns)), shape)
        return found

    def counts(self, table):
        """Of shape (blocks, lines). Tables that dpvar does not read are all zeros."""
        if not TABLES[DHC, table].conditions:
            return sparse.csr_array((len(self.state.blocks), TABLES[DHC, table].lines), dtype=np.int32)
        homes = "occupancy" in TABLES[DHC, table].confined
        views, (cells, counts) = self._records[homes][0].views, self._tallies[homes]

        @cache
        def meets(name, categories):
            return views[name].holds(categories, name)[views[name].of_cell[cells]]

        members = [
            np.all([cells >= 0, *(meets(name, tuple(own)) for name, own in line.conditions.items())], axis=0)
            for line in lines_of(table)
        ]
        return counts @ sparse.csr_array(np.array(members, np.int32).T)

    def table(self, summary_level, *tables):
        """As the Census API gives them."""
        members = self.state.members(summary_level)[1]
        parts = (
            pd.DataFrame(
                (members @ self.counts(name)).toarray(), columns=[own.name for own in lines_of(name)]
            )
            for name in tables
        )
        return pd.concat([self.state.table(summary_level)[["GEO_ID", "NAME"]], *parts], axis=1)

    def zip(self):
        state, postal = self.state, POSTAL_CODES[self.state.code]
        rows, members = zip(*map(state.members, _LEVELS), strict=True)
        rows, members = pd.concat(rows, ignore_index=True).fillna(""), sparse.vstack(members, format="csr")
        rows = rows.assign(SUMLEV=rows["SUMLEV"].replace("750", "100"), VTD="")
        header = state.header(rows, members @ state.lines) | {0: "DHCST", 79: rows["ZCTA"]}
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            write_member(archive, f"{postal.lower()}geo2020.dhc", [header.get(n, "") for n in range(97)])
            for number, tables in enumerate(segments(), 1):
                is_coarse = all(name[:3] in ("PCT", "HCT", "PCO") for name in tables)
                absent = ["100", "150", *["140", "160"] * ("PCO1" in tables or "PCO8" in tables)]
                kept = np.flatnonzero(~rows["SUMLEV"].isin(absent * is_coarse))
                counts = (members[kept] @ sparse.hstack([self.counts(name) for name in tables])).toarray()
                keys = ["DHCST", postal, "000", f"{number:02}", np.array(header[7])[kept]]
                write_member(archive, f"{postal.lower()}{number:05}2020.dhc", [*keys, *counts.T])
        return packed.getvalue()


def _drawn(rng, production, held):
    """One of the production's cells within each of these cells of its first stage."""
    order = np.argsort(production.stages[0].of_cell, kind="stable")
    reach, groups = np.append(0, np.cumsum(production.rates[order])), production.stages[0].of_cell[order]
    low, high = (reach[np.searchsorted(groups, held, side)] for side in ("left", "right"))
    return order[np.searchsorted(reach, low + (high - low) * rng.uniform(1e-6, 1 - 1e-6, len(held))) - 1]


@cache
def village_state():
    """The blocks of `small_state`, with a few thousand people of few races. It is for `test_data`."""
    blocks, rng = small_state().blocks, np.random.default_rng(1)
    shares = np.zeros((2, 2, 63))
    shares[:, 0, [0, 1, 6]], shares[:, 1, 5] = np.outer([1, 3], [12, 4, 1]), [3, 9]
    sizes = rng.integers(10, 90, len(blocks)) * (blocks["occupied"] > 0)
    cells = rng.multinomial(sizes, shares.ravel() / shares.sum())
    college = (blocks["college"] > 0) * cells[:, 126:].sum(axis=1) // 2
    zips = np.where(np.arange(len(blocks)) < 30, "82001", "82002")
    blocks = blocks.assign(college=college, occupied=np.ceil((sizes - college) / 2.5).astype(int), ZCTA=zips)
    return MadeDhc(MadeState("56", blocks, cells, small_state().names))


def publish_both(folder, made):
    publish(folder, made.state.code, made.state.zip())
    name = address(made.state.code).partition("/")[2].replace(".pl.", ".dhc.")
    (path := folder / "demographic-and-housing-characteristics-file" / name).parent.mkdir(parents=True)
    path.write_bytes(made.zip())
    return folder

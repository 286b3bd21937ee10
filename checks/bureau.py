"""States' zips in the Census Bureau's layout, and a stand-in for its server.

The tables' lines are added up here, with none of dpvar's own definitions.
"""

import io
import threading
import zipfile
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import combinations
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from scipy import sparse

from checks.downloads import read, real
from dpvar.census.geography import STATES
from dpvar.census.states import POPULATIONS, POSTAL_CODES
from dpvar.census.vocabulary import HHGQ

SINGLE = ("white", "black", "aian", "asian", "nhpi", "other")
RACES = ["+".join(some) for size in range(1, 7) for some in combinations(SINGLE, size)]
FIELDS = {"COUNTY": 14, "COUSUB": 17, "PLACE": 29, "TRACT": 32, "BLKGRP": 33, "BLOCK": 34, "AIANHH": 35}
FIELDS |= {"CBSA": 49, "CD116": 62, "VTD": 77, "SDUNI": 82}
NONE = {"COUSUB": "99999", "PLACE": "99999", "AIANHH": "9999", "CBSA": "99999", "CD116": "01", "VTD": ""}
NONE |= {"SDUNI": "99999"}
SUMMARY_LEVELS = {
    "040": [],
    "050": ["COUNTY"],
    "060": ["COUNTY", "COUSUB"],
    "070": ["COUNTY", "COUSUB", "PLACE"],
    "140": ["COUNTY", "TRACT"],
    "150": ["COUNTY", "TRACT", "BLKGRP"],
    "155": ["PLACE", "COUNTY"],
    "160": ["PLACE"],
    "280": ["AIANHH"],
    "320": ["CBSA"],
    "500": ["CD116"],
    "700": ["COUNTY", "VTD"],
    "970": ["SDUNI"],
    "750": ["COUNTY", "TRACT", "BLOCK"],
}
LINES = {"P1": 71, "P2": 73, "P3": 71, "P4": 73, "H1": 3, "P5": 10}
VARIABLES = [f"{table}_{line:03}N" for table, count in LINES.items() for line in range(1, count + 1)]


def _lines_of_cells():
    """Of shape (252, 288): whether each cell, by age, origin and race, is in each line of P1 to P4."""
    age, origin, race = np.unravel_index(np.arange(252), (2, 2, 63))
    sizes = np.array([name.count("+") + 1 for name in RACES])[race]
    by_race = [sizes > 0]
    for size in range(1, 7):
        by_race += [sizes > 1] * (size == 2) + [sizes == size]
        by_race += [race == i for i, name in enumerate(RACES) if name.count("+") + 1 == size]
    by_origin = [sizes > 0, origin == 1, *(line & (origin == 0) for line in by_race)]
    return np.array([line & ages for ages in (age >= 0, age == 1) for line in (*by_race, *by_origin)]).T


class MadeState:
    """`blocks` has the header's codes, `occupied`, `vacant`, and any types of group quarters."""

    def __init__(self, code, blocks, cells, names=None):
        self.code, self.cells, self.names = code, cells, names or {}
        blocks = blocks.reset_index(drop=True).assign(BLKGRP=lambda b: b["BLOCK"].str[0])
        self.blocks = blocks.assign(**{name: none for name, none in NONE.items() if name not in blocks})
        kinds = blocks.reindex(columns=HHGQ[1:], fill_value=0).to_numpy()
        held, free = kinds[:, :4], kinds[:, 4:]
        homes = blocks[["occupied", "vacant"]].to_numpy()
        others = np.column_stack([homes.sum(1), homes, kinds.sum(1), held.sum(1), held, free.sum(1), free])
        people = sparse.csr_array(cells) @ sparse.csr_array(_lines_of_cells().astype(np.int32))
        self.lines = sparse.hstack([people, sparse.csr_array(others)], format="csr").astype(np.int32)

    def members(self, summary_level):
        """Its header's rows, and a sparse matrix of their blocks."""
        fields, blocks = (SUMMARY_LEVELS | {"871": ["ZCTA"]})[summary_level], self.blocks
        if summary_level in ("155", "160", "280", "320", "700", "970"):
            own = fields[summary_level == "700"]
            blocks = blocks[blocks[own] != NONE[own]]
        codes = sum((blocks[field] for field in fields), pd.Series(self.code, blocks.index, str))
        geocodes, firsts, owners = np.unique(codes.to_numpy(str), return_index=True, return_inverse=True)
        every = blocks.columns.intersection([*FIELDS, "ZCTA"])
        rows = blocks.iloc[firsts][every if summary_level == "750" else fields].assign(GEOCODE=geocodes)
        names = [
            self.names.get((summary_level, code[2:]), f"Area {summary_level} {code}") for code in geocodes
        ]
        if summary_level in ("040", "140", "750", "871"):
            words = {
                "140": lambda code: f"Census Tract {int(code[5:]) / 100:g}",
                "750": lambda code: f"Block {code[-4:]}",
                "871": lambda code: f"ZCTA5 {code[2:]}",
            }
            names = [words.get(summary_level, STATES.get)(code) for code in geocodes]
        members = sparse.csr_array(
            (np.ones(len(owners), np.int32), (owners, blocks.index)), (len(rows), len(self.blocks))
        )
        return rows.assign(SUMLEV=summary_level, NAME=names).reset_index(drop=True), members

    def level(self, summary_level):
        """Its header's rows, and a sparse matrix of their `VARIABLES`."""
        rows, members = self.members(summary_level)
        return rows, members @ self.lines

    def table(self, summary_level):
        """As the Census API gives it."""
        rows, lines = self.level(summary_level)
        prefix = f"{summary_level.replace('750', '100')}0000US"
        named = pd.DataFrame({"GEO_ID": prefix + rows["GEOCODE"], "NAME": rows["NAME"]})
        return named.join(pd.DataFrame(lines.toarray(), columns=VARIABLES))

    def header(self, rows, lines):
        """Its fields, by their numbers."""
        postal, records = POSTAL_CODES[self.code], [f"{number + 1:07}" for number in range(len(rows))]
        header = {0: "PLST", 1: postal, 2: rows["SUMLEV"], 3: "00", 4: "00", 5: "000", 6: "00", 7: records}
        header |= {8: rows["SUMLEV"] + "0000US" + rows["GEOCODE"], 9: rows["GEOCODE"], 12: self.code}
        header |= {number: rows[field] for field, number in FIELDS.items()}
        kinds = r" (County|city|village|township|Metro Area \(part\))$|^(Census Tract|Block|ZCTA5) "
        header |= {86: rows["NAME"].str.replace(kinds, "", regex=True), 87: rows["NAME"], 88: "S"}
        people, homes = (lines[:, [line]].toarray().ravel() for line in (0, 288))
        return header | {90: people, 91: homes, 96: "99999"}

    def zip(self):
        rows, lines = zip(*map(self.level, SUMMARY_LEVELS), strict=True)
        rows, lines = pd.concat(rows, ignore_index=True).fillna(""), sparse.vstack(lines, format="csc")
        postal, header = POSTAL_CODES[self.code], self.header(rows, lines)
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            write_member(archive, f"{postal.lower()}geo2020.pl", [header.get(n, "") for n in range(97)])
            for number, span in enumerate((range(144), range(144, 291), range(291, 301)), 1):
                counts = (lines[:, [line]].toarray().ravel() for line in span)
                keys = ["PLST", postal, "000", f"0{number}", header[7]]
                write_member(archive, f"{postal.lower()}0000{number}2020.pl", [*keys, *counts])
        return packed.getvalue()


def write_member(archive, name, columns):
    """A column that is one text has it in every row."""
    rows = next(len(own) for own in columns if not isinstance(own, str))
    arrays = [pa.repeat(own, rows) if isinstance(own, str) else pa.array(own) for own in columns]
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="|", quoting_style="none")
    pyarrow.csv.write_csv(pa.table(arrays, list(map(str, range(len(arrays))))), text := io.BytesIO(), options)
    archive.writestr(name, text.getvalue().decode().encode("latin-1"))


def address(code):
    folder = STATES[code].replace(" ", "_")
    return f"01-Redistricting_File--PL_94-171/{folder}/{POSTAL_CODES[code].lower()}2020.pl.zip"


def publish(folder, code, data):
    (folder / address(code)).parent.mkdir(parents=True, exist_ok=True)
    (folder / address(code)).write_bytes(data)
    return folder


@cache
def small_state(code="56", short=0):
    """Made up, with the state's published total, less `short`. Its first county is in a metro area."""
    rng, numbers = np.random.default_rng(int(code)), np.arange(3 * 4 * 12)
    county, tract, block = np.unravel_index(numbers, (3, 4, 12))
    blocks = pd.DataFrame(
        {
            "COUNTY": [f"{2 * n + 1:03}" for n in county],
            "TRACT": [f"{n + 1:04}00" for n in tract],
            "BLOCK": [f"{1 + n // 6}{n % 6:03}" for n in block],
            "COUSUB": np.where(numbers < 9, "10000", [f"{20000 + n}" for n in 2 * county + tract // 2]),
            "PLACE": np.select(
                [numbers < 9, abs(numbers - 48) < 8, abs(numbers - 120) < 5],
                ["10000", "30000", "40000"],
                "99999",
            ),
            "AIANHH": np.where(numbers >= 138, "4610", "9999"),
            "CBSA": np.where(county == 0, "25700", "99999"),
            "VTD": [f"{n // 7:04}-A" for n in numbers],
            "SDUNI": [f"{n % 3 + 1:05}" for n in block],
        }
    )
    shares = np.outer(
        [1, 3], np.outer([5, 1], np.r_[60, 12, 3, 6, 1, 8, np.ones(15) / 5, np.ones(42) / 99])
    ).ravel()
    sizes = rng.integers(5, 200, len(blocks)) * (block != 11)
    sizes[[-26, -38]] += (POPULATIONS[code] - sizes.sum()) // 2
    sizes[-26] += POPULATIONS[code] - short - sizes.sum()
    college = np.where(numbers % 16 == 4, sizes // 2, 0)
    blocks = blocks.assign(
        college=college, occupied=np.ceil(sizes / 3).astype(int), vacant=(sizes > 0) * (numbers % 7)
    )
    names = {
        ("050", f"{2 * n + 1:03}"): f"{name} County" for n, name in enumerate(("Alder", "Birch", "Cedar"))
    }
    names |= {("160", "10000"): "Oak Park village", ("060", "00110000"): "Oak Park township"}
    names |= {
        ("160", "30000"): "Cañon city",
        ("160", "40000"): "Union village",
        ("060", "00320002"): "Union township",
    }
    names |= {("320", "25700"): "Alder, ID-WY Metro Area (part)", ("280", "4610"): "Cedar Reservation"}
    names |= {("060", "00520004"): "Wyoming township", ("060", "00520005"): "Elm, Town of the Hills city"}
    names |= {("700", "0010003-A"): "CANON"}
    return MadeState(code, blocks, rng.multinomial(sizes, shares / shares.sum()), names)


def _cells(blocks, counts):
    """From rows with a block's codes, `voting_age`, `hispanic`, `race` and `count`."""
    keys = ["county", "tract", "block"]
    rows = pd.MultiIndex.from_frame(blocks[keys]).get_indexer(pd.MultiIndex.from_frame(counts[keys]))
    cells = (counts["voting_age"] == "18_plus") * 126 + (counts["hispanic"] == "hispanic") * 63
    cells += pd.Index(RACES).get_indexer(counts["race"])
    return sparse.csr_array((counts["count"], (rows, cells)), (len(blocks), 252))


def _coded(blocks, **columns):
    codes = {"COUNTY": blocks["county"], "TRACT": blocks["tract"], "BLOCK": blocks["block"]}
    return pd.DataFrame(codes | columns)


def _made_up(blocks, cells):
    """Homes, a few dormitories, a town in every third tract, and precincts of 40 blocks."""
    people, numbers = cells.sum(axis=1), np.arange(len(blocks))
    tracts = blocks.groupby(["county", "tract"]).ngroup().to_numpy()
    adults = cells[:, 126:].sum(axis=1)
    return _coded(
        blocks,
        PLACE=np.where(tracts % 3 == 0, [f"{10_000 + n // 6}" for n in tracts], "99999"),
        COUSUB=[f"{60_000 + n // 20}" for n in tracts],
        VTD=[f"{n // 40:06}" for n in numbers],
        occupied=np.ceil(people / 2.7).astype(int),
        vacant=(numbers % 5 == 0) * (1 + people // 30),
        college=np.where((numbers % 211 == 0) & (adults > 20), adults // 2, 0),
    )


def from_groups(counts):
    """From seven races and Hispanic people, whose own race is made up, as are the pairs among two or more."""
    race = counts["race_ethnicity"].str.removeprefix("nh_").replace({"hispanic": "other"})
    pairs = np.array(RACES[6:12])[np.arange(len(counts)) % 6]
    origin = np.where(counts["race_ethnicity"] == "hispanic", "hispanic", "not_hispanic")
    return counts.assign(race=race.where(race != "two_or_more", pairs), hispanic=origin)


@cache
def hawaii():
    """Its real blocks and their people. All other areas, housing and group quarters are made up."""
    wide = read("data/formats/hi2020_alarm_block.csv.gz").sort_values("GEOID20", ignore_index=True)
    geoids = wide["GEOID20"]
    blocks = pd.DataFrame({"county": geoids.str[2:5], "tract": geoids.str[5:11], "block": geoids.str[11:]})
    groups = {"hisp": "hispanic", "two": "nh_two_or_more"} | {race: f"nh_{race}" for race in SINGLE}
    parts = []
    for column, group in groups.items():
        everyone, adults = (wide[f"{prefix}_{column}"].astype(int) for prefix in ("pop", "vap"))
        for age, count in (("under_18", everyone - adults), ("18_plus", adults)):
            parts.append(blocks.assign(voting_age=age, race_ethnicity=group, count=count)[count > 0])
    cells = _cells(blocks, from_groups(pd.concat(parts, ignore_index=True)))
    return MadeState("15", _made_up(blocks, cells), cells, {("050", "007"): "Kauai County"})


@cache
def guernsey():
    """The Bureau's real run on one county of Ohio, with its stand-ins for housing and towns."""
    counts, listed = real("dp_guernsey_oh_ppmf_2010")
    rows = pd.MultiIndex.from_frame(listed[["tract", "block"]]).get_indexer(
        pd.MultiIndex.from_frame(counts[["tract", "block"]])
    )
    quarters = {
        kind: np.bincount(rows, counts["count"] * (counts["hhgq"] == kind), len(listed)).astype(int)
        for kind in HHGQ[1:]
    }
    towns = {"PLACE": listed["place"].replace("", "99999"), "COUSUB": listed["county_subdivision"]}
    towns = {field: codes.str.zfill(5) for field, codes in towns.items()}
    blocks = _coded(listed, **towns, **quarters, occupied=listed["housing_units"].astype(int), vacant=0)
    return MadeState("39", blocks, _cells(listed, counts))


def cook_and_copies(total):
    """Cook County's blocks of 2010, and counties of about 50,000 people that are copies of its parts."""
    counts, listed = real("cook_il_block_2010")
    counts = counts if "race" in counts else from_groups(counts)
    counts = counts.assign(race=counts["race"].replace("two_or_more", "white+black"))
    cells, rows = _cells(listed, counts), np.arange(total) % len(listed)
    blocks = listed.iloc[rows].reset_index(drop=True)
    copies, tracts = np.arange(total) // len(listed), blocks.groupby("tract").ngroup().to_numpy()
    small = pd.factorize(copies * 1000 + tracts // 13)[0]
    blocks["county"] = np.where(copies == 0, "031", [f"{100 + n:03}" for n in small - small[copies > 0][0]])
    return MadeState("17", _made_up(blocks, cells[rows]), cells[rows])


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.requests.append((self.command, unquote(self.path), self.headers.get("Range")))
        habit = site.habits.pop(0) if site.habits and self.command == "GET" else None
        data, status, headers = site.files.get(unquote(self.path)[1:]), 200, {"Last-Modified": site.modified}
        if isinstance(habit, int) or data is None:
            data, status, headers = b"", habit or 404, {"Location": "/elsewhere"}
        elif habit == "page":
            data, headers = b"<html><title>Request Rejected</title></html>", {"Content-Type": "text/html"}
        elif habit in ("empty", "cut"):
            data = data[: len(data) // 2 * (habit == "cut")]
        elif self.headers.get("If-Range") == site.modified and habit != "no ranges":
            start = int(self.headers["Range"][6:-1])
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
            data, status = data[start:], 206
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data[: len(data) * 2 // 3] if habit == "breaks" else data)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def stand_in(zips):
    """Serves each state's zip on loopback. Each GET takes the next of its `habits`, if there is one."""
    site = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    site.files, site.habits, site.requests = {address(code): data for code, data in zips.items()}, [], []
    site.url, site.modified = f"http://127.0.0.1:{site.server_port}", "Thu, 12 Aug 2021 17:00:00 GMT"
    threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield site
    finally:
        site.shutdown()
        site.server_close()

"""The DHC's detailed runs on real counties, beside the errors that the Census Bureau measured.

Each county's P1 to P5 and H1 are real. Its ages, relationships and households are made up, at national rates.
"""

import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa

from checks.dhc_checks import DHC, illinois_p12
from checks.downloads import download, read, real, rows_of
from checks.shared import shared
from dpvar.assembly import assemble
from dpvar.census.products import RACE_LINES
from dpvar.census.variables import Line, lines_of
from dpvar.census.vocabulary import HHGQ, LEVELS
from dpvar.mechanisms import build_mechanism
from dpvar.mechanisms.census import presets
from dpvar.mechanisms.census.completion import Completion
from dpvar.mechanisms.census.presets import dhc
from dpvar.mechanisms.census.presets.households import households
from dpvar.mechanisms.census.presets.pl94 import PERSONS_SCHEMA
from dpvar.mechanisms.census.rerun import Rerun
from dpvar.mechanisms.census.shown import Shown
from dpvar.mechanisms.census.solving import Solving
from dpvar.mechanisms.census.upload import Upload
from dpvar.mechanisms.interface import Diagnostics
from dpvar.queries.variables import line_weights
from dpvar.read.paths import source
from dpvar.read.release import read_release
from dpvar.release.histograms import Histograms
from dpvar.release.schema import Attribute, Schema
from dpvar.release.tree import Tree
from dpvar.spec.release import ReleaseSpec

_RELATIONS = ["householder", *dhc.RELATIONSHIPS[2:18]]
_AGES = ["15-24", "25-34", "35-54", "55-64", "65+"]
_RACES = ["white", "black", "aian", "asian", "nhpi", "other", "two_or_more"]
_TENURES = ["owned", "rented"]
_WITH_CHILDREN = [{"couple": "married"}, {"couple": "cohabiting"}]
_WITH_CHILDREN += [{"couple": "none", "sex": sex} for sex in ("male", "female")]
_COUPLES = [f"{sex}_sex_{tie}" for tie in ("married", "cohabiting") for sex in ("opposite", "same")]
# Each kind of table: the Bureau's tables for states and for counties, and the lines that they have, in order.
OF_PEOPLE = {
    "relationship": (
        "DHC Use Case Table 15.a",
        "DHC Use Case Table 15.b",
        [{"relationship": one} for one in _RELATIONS],
    ),
    "single years": (None, "Use Case Table 5.a", [{"age": str(year)} for year in range(18)]),
}
OF_HOMES = {
    "household size": (
        "DHC Use Case Table 7.a",
        "DHC Use Case Table 7.b",
        [{"size": size} for size in [*"123456", "7+"]],
    ),
    "household type": (
        "DHC Use Case Table 11.a",
        "DHC Use Case Table 11.b",
        [own | {"own_children": "any"} for own in _WITH_CHILDREN],
    ),
    "couples": (
        "DHC Use Case Table 13.a",
        "DHC Use Case Table 13.b",
        [
            {"couple": one} | own
            for one in _COUPLES
            for own in ({}, {"hispanic": "hispanic"}, {"hispanic": "not_hispanic"})
        ],
    ),
    "three generations": (
        "DHC Use Case Table 10.a",
        "DHC Use Case Table 10.b",
        [{"generations": "three_or_more", "race": race} for race in _RACES],
    ),
    "tenure by race": (
        "DHC Use Case Table 4.a",
        "DHC Use Case Table 4.b",
        [{"tenure": tenure, "race": race} for tenure in _TENURES for race in _RACES],
    ),
    "tenure by age": (
        "DHC Use Case Table 2.a",
        "DHC Use Case Table 2.b",
        [{"tenure": tenure, "age": age} for tenure in _TENURES for age in _AGES],
    ),
    "children under 6": (
        "DHC Use Case Table 12.a",
        "DHC Use Case Table 12.b",
        [{"own_children": ["under_6", "both"]}],
    ),
    "65 and alone": ("DHC Use Case Table 8.a", "DHC Use Case Table 8.b", [{"size": "1", "oldest": "65+"}]),
}


@cache
def _workbook():
    book = openpyxl.load_workbook(
        shared("reference/2023-04-03_Detailed_Summary_Metrics.xlsx"), read_only=True, data_only=True
    )
    sheets = (book[name].iter_rows(values_only=True) for name in ("Updated Use Cases", "Full DHC Use Cases"))
    return [[cell for cell in row if cell is not None] for rows in sheets for row in rows]


def bureau_errors(table, count):
    """The RMSE in the first rows of one of the Detailed Summary Metrics, which are for all geographies."""
    rows = _workbook()
    start = next(i for i, row in enumerate(rows) if row and str(row[0]).startswith(table + ":"))
    return [float(row[3]) for row in rows[start:] if len(row) > 3 and isinstance(row[1], int)][:count]


def real_counties(states=None, homes=False, level="county"):
    """A release of P1 to P5, or of households with their adults' races. With no states, of the nation."""
    wide = read("data/formats/us2020_pl_county_wide.csv.gz")
    wide = wide[wide["county"].str[:2].isin(states) if states else wide["STUSAB"] != "PR"].sort_values(
        "county"
    )
    codes = pd.DataFrame({"state": wide["county"].str[:2], "county": wide["county"].str[2:]})
    levels = ["state", "county"][: 1 + (level == "county")]
    wide = wide.filter(regex=r"^[PH]0").astype(int).groupby([codes[own] for own in levels]).sum()

    def table(number):
        """By race."""
        return wide[
            [f"P00{number}{line + 2 * (number % 2 == 0):04}" for line in RACE_LINES.values()]
        ].to_numpy()

    p1, p2, p3, p4 = map(table, (1, 2, 3, 4))
    schema, counts = (
        Schema(PERSONS_SCHEMA.attributes[1:]),
        np.hstack([p2 - p4, p1 - p2 - p3 + p4, p4, p3 - p4]),
    )
    preset = {"type": "preset", "name": "census-2020-pl94"}
    if homes:
        adults = np.hstack([np.add.reduceat(own, range(7), axis=1) for own in (p4, p3 - p4)])
        counts = np.random.default_rng(0).multinomial(
            wide["H0010002"], adults / adults.sum(axis=1, keepdims=True)
        )
        schema = Schema((PERSONS_SCHEMA.attributes[2], Attribute("race", tuple(_RACES))))
        preset |= {"name": "census-2020-dhc-units", "universe": {"occupancy": ["occupied"]}}
    quarters = zip(HHGQ[1:], (3, 4, 5, 6, 8, 9, 10), strict=True)
    columns = {f"{kind}_population": wide[f"P005{line:04}"].astype(str).tolist() for kind, line in quarters}
    columns["housing_units"] = wide["H0010001"].astype(str).tolist()
    spec = {"levels": levels, "attributes": [{"name": name} for name in schema.names]}
    spec |= {"mechanism": preset}
    spec |= {"top_level": "state" if states else "root"}
    tree = Tree.from_leaves(pa.Table.from_pandas(wide.index.to_frame(index=False)))
    return assemble(
        ReleaseSpec.model_validate(spec), schema, tree, Histograms.from_matrix(counts), pa.table(columns), ()
    )


def errors_in(release, production, conditions, replicates, key=1):
    """By depth: the errors of some lines, of shape (replicates, geographies, lines).

    The lines are given as zeros that nothing is fitted to, so that what comes back is each one's error.
    """
    first = release.schema.size
    own = [
        {name: [one] if isinstance(one, str) else one for name, one in line.items()} for line in conditions
    ]
    lines = {cell: Line("", "", line) for cell, line in enumerate(own, first)}
    cell_map = production.cell_map(release.schema, release.census.preset.universe or {})
    rerun = Rerun(release, Shown(production, first + len(lines), cell_map, lines))
    upload = replace(Upload.of(release, replace(rerun.shown, lines={})), cells=rerun.shown.cells)
    rerun.completion, tree, tally = Completion(upload, production), release.tree, Diagnostics()
    needed = {depth: np.arange(tree.size(depth)) for depth in range(1, len(tree.levels))}
    found = {depth: np.zeros((replicates, tree.size(depth), len(lines))) for depth in needed}
    for replicate in range(replicates):
        for depth, nodes, histograms in rerun.replicate(key, Solving(replicate, "auto", tally), needed):
            found[depth][replicate, nodes] = histograms.dense(rerun.shown.cells)[:, first:]
    assert not tally.highs
    return found


def beside_the_bureau(homes, level, states, replicates):
    """A row for each line of each kind of table, with our RMSE over all geographies, and the Bureau's."""
    kinds = {name: own for name, own in (OF_HOMES if homes else OF_PEOPLE).items() if own[level == "county"]}
    lines = [line for *_, own in kinds.values() for line in own]
    production = households() if homes else dhc.detailed_persons()
    releases = (
        real_counties(own, homes, level) for own in ([[state] for state in states] if states else [None])
    )
    errors = np.hstack(
        [errors_in(own, production, lines, replicates)[1 + (level == "county")] for own in releases]
    )
    return pd.DataFrame(
        {
            "kind": [name for name, (*_, own) in kinds.items() for _ in own],
            "line": [" ".join(map(str, line.values())) for line in lines],
            "ours": np.sqrt(np.mean(errors**2, axis=(0, 1))),
            "bureau": [
                one for own in kinds.values() for one in bureau_errors(own[level == "county"], len(own[2]))
            ],
        }
    ).assign(ratio=lambda rows: rows["ours"] / rows["bureau"])


def cell_errors(release, is_quick, replicates, levels):
    """By level: its cells' errors in the quick or detailed run, of shape (replicates, places, cells)."""
    with mock.patch.object(presets, "QUICK_LEVELS", release.tree.levels * is_quick):
        run, size = build_mechanism(release := presets.expanded(release)), release.schema.size
        needed = {
            depth: np.arange(release.tree.size(depth)) for depth in map(release.tree.levels.index, levels)
        }
        found = {depth: -np.tile(release.counts[depth].dense(size), (replicates, 1, 1)) for depth in needed}
        for block in run.run(1, range(replicates), needed, Diagnostics()):
            found[block.depth][block.replicates.start, block.nodes] += block.histograms.dense(size)
    return dict(zip(levels, found.values(), strict=True))


def quick_over_detailed(release, levels, replicates):
    """The ratio of their RMSEs, by level and age."""
    ages = [release.schema.labels(cell)["age"] for cell in range(release.schema.size)]
    quick, detailed = (
        pd.DataFrame({level: np.mean(own**2, axis=(0, 1)) for level, own in errors.items()})
        .groupby(ages, sort=False)
        .mean()
        for errors in (cell_errors(release, is_quick, replicates, levels) for is_quick in (True, False))
    )
    return np.sqrt(quick / detailed)


@cache
def guernsey_by_age_and_race():
    """A detailed run's tables P12A to P12I for each block, and those of its input.

    The input has the county's real blocks, by race. Each person's sex and age are those of a random
    neighbour in the tract, of the same voting age.
    """
    (counts, listed), rng = real("dp_guernsey_oh_ppmf_2010"), np.random.default_rng(0)
    people, ages = (
        own.loc[own.index.repeat(own["count"])].reset_index(drop=True).assign(count=1)
        for own in (counts, read("data/guernsey_oh_age_2010.csv.gz"))
    )
    is_adult = ages["age"].str.extract(r"(\d+)")[0].astype(int) >= 18
    for (tract, voting_age), own in people.groupby(["tract", "voting_age"]):
        like = ages[(ages["tract"] == tract) & (is_adult == (voting_age == "18_plus"))]
        people.loc[own.index, ["sex", "age"]] = like[["sex", "age"]].to_numpy()[
            rng.integers(len(like), size=len(own))
        ]
    columns = ("housing_units", "place", "county_subdivision")
    truth = download(
        people, listed, ("sex", "age", "hispanic", "race"), LEVELS, columns, DHC, top_level="county"
    )
    lines = [line for letter in "ABCDEFGHI" for line in lines_of(f"P12{letter}")]
    blocks, weights = {5: np.arange(truth.tree.size(5))}, line_weights(lines, truth, "").T
    run = Histograms.stack(
        [own.histograms for own in build_mechanism(truth).run(7, range(1), blocks, Diagnostics())]
    )
    codes = pd.Series(truth.tree.ids[5].to_pylist()).str.replace(r"/\d/|/", "", regex=True)
    return [
        pd.DataFrame(own.times(weights).toarray().astype(int), codes, [line.name for line in lines])
        for own in (run, truth.counts[5])
    ]


def _downloaded(table, width):
    """Blocks' lines, added up to the geographies whose GEOIDs have so many digits."""
    table = table.groupby(table.index.str[:width]).sum()
    prefix = {5: "050", 11: "140", 12: "150"}[width]
    return table.set_axis(f"{prefix}0000US" + table.index).rename_axis("GEO_ID")


def _uploaded(table, top_level):
    spec = ReleaseSpec.model_validate({"mechanism": DHC, "top_level": top_level, "test_data": True})
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "table.csv")
        return read_release(spec, [source(path)])


def guernsey_tracts():
    return _uploaded(_downloaded(guernsey_by_age_and_race()[0], 11), "county")


def illinois_counties():
    """P12A to P12I. Each county's sex and age are real, and are crossed at random with its real P1 and P2."""
    people, ages, rng = real_counties(["17"]), illinois_p12(), np.random.default_rng(0)
    races = people.counts[2].dense(people.schema.size).reshape(-1, 2, 2, 63).sum(axis=1)
    races = np.add.reduceat(races, range(7), axis=2).reshape(-1, 1, 14)
    drawn = rng.multinomial(ages.counts[2].dense(46).astype(int), races / races.sum(axis=2, keepdims=True))
    drawn = drawn.reshape(-1, 2, 23, 2, 7)
    groups = [*np.moveaxis(drawn.sum(axis=3), 3, 0), drawn[:, :, :, 1].sum(axis=3), drawn[:, :, :, 0, 0]]
    lines = [
        np.column_stack(
            [own.sum(axis=(1, 2)), *(part for sex in own.swapaxes(0, 1) for part in (sex.sum(1), sex))]
        )
        for own in groups
    ]
    codes = pd.Index(ages.tree.ids[2].to_pylist()).str.replace("/", "")
    names = [line.name for letter in "ABCDEFGHI" for line in lines_of(f"P12{letter}")]
    return _uploaded(_downloaded(pd.DataFrame(np.hstack(lines), codes, names), 5), "state")


def age_by_race_rows(level, replicates, workers=1):
    """From those tables alone, as they are downloaded for one level. Each row has its `truth`."""
    published, truth = (_downloaded(own, 11 + (level == "block_group")) for own in guernsey_by_age_and_race())
    query = {"name": "q", "level": level, "variables": list(published.columns)}
    rows = rows_of(_uploaded(published, "county"), [query], replicates, workers)
    assert np.array_equal(rows["value"], published.to_numpy().ravel())
    return rows.assign(truth=truth.to_numpy().ravel())


def coverage_by_size(rows):
    sizes = pd.cut(rows["truth"], [-1, 0, 4, 24, np.inf], labels=["0", "1 to 4", "5 to 24", "25 or more"])
    return (
        rows["truth"]
        .between(rows["lower"], rows["upper"])
        .groupby(sizes, observed=True)
        .agg(["mean", "size"])
    )

"""The Census Bureau's files, against the tables that others made from them."""

import csv
import gzip
import json
from collections import Counter

import numpy as np
import pytest

import dpvar
from checks.shared import shared
from dpvar.census.vocabulary import HHGQ, LEVELS, RACES
from dpvar.read import inspect_files
from tests.core.read.files import (
    PRESET,
    WHOLE,
    counts_of,
    delimited,
    parquet,
    problems,
    read,
    saved,
    warned,
    workbook,
    zipped,
)
from tests.speed import each_once, first_quick

BARE = {"mechanism": WHOLE}
AXES = ["race", "hispanic", "voting_age"]


def rows_of(name):
    with gzip.open(shared(f"data/{name}.csv.gz"), "rt") as file:
        return list(csv.DictReader(file))


def tidy(name, levels, axes):
    return {
        ("/".join(row[level] for level in levels), *(row[axis] for axis in axes)): int(row["count"])
        for row in rows_of(name)
    }


def legacy():
    return {path.name: path for path in sorted(shared("data/formats/pl_legacy_ri2018").iterdir())}


@pytest.mark.parametrize("tract", ["TABTRACT", "TABTRACTCE"])
def test_microdata_gives_the_perry_county_table(tmp_path, tract):
    text = gzip.decompress(shared("data/formats/ppmf_perry_al.csv.gz").read_bytes()).decode()
    release = read(tmp_path, text.replace("TABTRACT", tract), spec=BARE)
    assert counts_of(release, ["hhgq", *AXES]) == tidy("dp_perry_al_ppmf_2010", LEVELS, ["hhgq", *AXES])
    assert release.schema.size == 2016
    assert release.geographies["geoid"][0].as_py() == "011056868001000"


def test_microdata_adds_up_to_the_levels_and_attributes_asked_for(tmp_path):
    expected = Counter()
    for (tract, age, *_), count in tidy(
        "dp_perry_al_ppmf_2010", LEVELS[:3], ["voting_age", "block", "hhgq", *AXES]
    ).items():
        expected[tract, age] += count
    fields = {"levels": list(LEVELS[:3]), "attributes": [{"name": "voting_age"}]}
    assert counts_of(read(tmp_path, shared("data/formats/ppmf_perry_al.csv.gz"), **fields)) == expected


@pytest.mark.slow
def test_wide_tables_give_the_illinois_tracts_with_their_housing_units(tmp_path):
    release = read(tmp_path, shared("data/formats/il2020_pl_tract_wide.csv.gz"), spec=BARE)
    assert counts_of(release, AXES) == tidy("dp_il_tract_2020", LEVELS[:3], AXES)
    listed = rows_of("dp_il_tract_2020.geo")
    for column in ("housing_units", "gq_population"):
        assert release.geographies[column].to_pylist() == [row[column] for row in listed]
    assert release.geographies["name"][0].as_py() == "Census Tract 1"


def test_legacy_segments_give_the_blocks_and_show_that_the_county_is_not_whole(tmp_path):
    release = read(tmp_path, legacy(), spec={"mechanism": PRESET})
    assert (release.tree.size(-1), release.totals(0)[0]) == (569, 29_225)
    last = release.geographies.slice(568).to_pylist()[0]
    assert last.items() >= {"geoid": "440070006002028", "housing_units": "19", "name": "Block 2028"}.items()
    assert last.items() >= {"place": "4459000", "county_subdivision": "4400759000", "aian_area": ""}.items()
    assert last["county_total"] == "614053"
    blocks = release.geographies.append_column("people", [release.totals(-1)])
    in_tract = [row for row in blocks.to_pylist() if row["geoid"].startswith("44007000600")]
    assert {row["tract_total"] for row in in_tract} == {str(int(sum(row["people"] for row in in_tract)))}
    for row in blocks.to_pylist():
        assert sum(int(row[f"{kind}_population"]) for kind in HHGQ[1:]) == int(row["gq_population"])
    archive = zipped(
        {name: path.read_text().replace("\n", "|\r\n") for name, path in reversed(legacy().items())}
    )
    assert read(tmp_path, archive, spec={"mechanism": PRESET}).content_hash == release.content_hash


@pytest.mark.slow
def test_the_tracts_own_rows_agree_with_the_sums_of_their_blocks(tmp_path):
    blocks, tracts = (
        read(tmp_path, legacy(), spec=BARE),
        read(tmp_path, legacy(), spec=BARE, levels=list(LEVELS[:3])),
    )
    assert warned(tracts, "the 7 rows of the level tract were read")
    assert (blocks.counts[3].matrix(252) != tracts.counts[3].matrix(252)).nnz == 0


@pytest.mark.slow
def test_a_missing_or_shortened_segment_is_named(tmp_path):
    files = legacy()
    header = files.pop("rigeo2018_2020Style.pl")
    assert "Send the geographic header" in problems(tmp_path, files, spec=BARE)[0]
    assert read(tmp_path, files, header, spec=BARE).counts[0].values.sum() == 29_225
    second = "ri000022018_2020Style.pl"
    files[second] = "".join(files[second].read_text().splitlines(keepends=True)[:-1])
    [problem] = problems(tmp_path, {**files, "geo": header}, spec=BARE)
    assert problem.startswith(f'geo, row 606: "RI record 7295" is not in {second}')


def test_an_export_gives_63_races_that_add_up_to_its_totals(tmp_path):
    path = shared("data/formats/DECENNIALPL2020.P1-Data.csv")
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))[1:]
    release = read(tmp_path, path, spec=BARE)
    assert release.schema.attributes[0].categories == RACES
    totals = zip(
        release.geographies["geoid"].to_pylist(), release.counts[-1].matrix(63).sum(axis=1), strict=True
    )
    assert dict(totals) == {row["GEO_ID"][9:]: int(row["P1_001N"]) for row in rows}
    assert counts_of(release)["42/001/030101/1", "white+aian"] == int(rows[0]["P1_012N"]) == 26


def test_an_api_reply_is_read_with_a_warning_that_it_is_a_survey(tmp_path):
    path = shared("data/formats/census_api_reply.json")
    names, values = json.loads(path.read_text())
    expected = {("17/051", n): int(v) for n, v in zip(names, values, strict=True) if n[0] == "B" and v != "0"}
    release = read(tmp_path, path, spec=BARE)
    assert counts_of(release) == expected
    assert warned(release, "American Community Survey")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "total"),
    [
        ("ppmf_perry_al.csv.gz", 10_588),
        ("il2020_pl_tract_wide.csv.gz", 12_812_508),
        ("pl_legacy_ri2018", 29_225),
        ("DECENNIALPL2020.P1-Data.csv", None),
        ("census_api_reply.json", 21_565),
    ],
)
def test_each_sample_runs_a_job_from_its_draft(tmp_path, name, total):
    path = shared(f"data/formats/{name}")
    paths = sorted(path.iterdir()) if path.is_dir() else [path]
    found = inspect_files([saved(tmp_path, p.name, p) for p in paths], year=None if "api" in name else 2020)
    spec = {"mechanism": WHOLE} | found.spec
    job = {
        "release": spec,
        "queries": [{"name": "total"}, {"name": "counties", "level": "county"}],
        "replicates": 4,
        "seed": 1,
    }
    whole, *counties = dpvar.estimate(job, counts=paths).rows()
    assert whole["value"] == found.total == (total or found.total)
    assert sum(row["value"] for row in counties) == found.total
    assert all(row["variance"] >= 0 for row in counties)
    assert any(row["rmse"] > 0 for row in counties)


# Three counties of invented people, tabulated here line by line as the Bureau's documentation lays them out.
PEOPLE = np.random.default_rng(94).integers(0, 9, (3, 63, 2, 2))  # county, race, Hispanic, adult
COUNTIES = ["01001", "01003", "01005"]


def by_race(counts):
    sizes = np.array([race.count("+") + 1 for race in RACES])
    lines = [counts.sum(), counts[sizes == 1].sum(), *counts[sizes == 1], counts[sizes > 1].sum()]
    for size in range(2, 7):
        lines += [counts[sizes == size].sum(), *counts[sizes == size]]
    return lines


def lines_of(people):
    lines = {}
    for table, group in ((1, people.sum(axis=2)), (3, people[:, :, 1])):
        lines |= {(table, i): int(n) for i, n in enumerate(by_race(group.sum(axis=1)), 1)}
        origin = [group.sum(), group[:, 1].sum(), *by_race(group[:, 0])]
        lines |= {(table + 1, i): int(n) for i, n in enumerate(origin, 1)}
    return lines


def tables(keep=lambda table, line: True, style="P{}_{:03}N"):
    rows = [{key: n for key, n in lines_of(people).items() if keep(*key)} for people in PEOPLE]
    header = ["GEO_ID", *(style.format(*key) for key in rows[0])]
    return [
        header,
        *([f"0500000US{county}", *row.values()] for county, row in zip(COUNTIES, rows, strict=True)),
    ]


def expected(label):
    """The people, under `label(race, hispanic, voting_age)`."""
    counts = Counter()
    for (c, r, h, a), n in np.ndenumerate(PEOPLE):
        key = label(RACES[r], ("not_hispanic", "hispanic")[h], ("under_18", "18_plus")[a])
        counts[f"01/{COUNTIES[c][2:]}", *key] += int(n)
    return +counts


def seven(race):
    return "two_or_more" if "+" in race else race


@pytest.mark.parametrize(
    ("style", "write"),
    each_once(
        ["P{}_{:03}N", "P{:03}{:04}", "P{:03}{:03}", "p{}_{:03}n"], [delimited, json.dumps, parquet, workbook]
    ),
)
def test_the_exclusive_cells_come_back_under_each_naming(tmp_path, style, write):
    release = read(tmp_path, write(tables(style=style)), spec=BARE)
    assert counts_of(release, AXES) == expected(lambda *labels: labels)


@pytest.mark.parametrize(
    ("keep", "axes", "label"),
    first_quick(
        [
            (lambda t, n: t == 1, ["race"], lambda r, h, a: (r,)),
            (lambda t, n: t <= 2, AXES[:2], lambda r, h, a: (r, h)),
            (lambda t, n: t % 2, ["race", "voting_age"], lambda r, h, a: (r, a)),
            (lambda t, n: t == 1 and n <= 9, ["race"], lambda r, h, a: (seven(r),)),
            (lambda t, n: n <= 2 and t % 2 == 0, AXES[1:], lambda r, h, a: (h, a)),
            (lambda t, n: (t, n) == (1, 1), [], lambda r, h, a: ()),
            (lambda t, n: t == 2, ["race_ethnicity"], lambda r, h, a: (h if h == "hispanic" else f"nh_{r}",)),
            (
                lambda t, n: t % 2 == 0 and 2 <= n <= 11,
                ["race_ethnicity", "voting_age"],
                lambda r, h, a: (h if h == "hispanic" else f"nh_{seven(r)}", a),
            ),
        ]
    ),
)
def test_some_of_the_lines_give_what_they_can_with_everyone_counted_once(tmp_path, keep, axes, label):
    release = read(tmp_path, delimited(tables(keep)), spec={"mechanism": PRESET})
    assert set(release.schema.names) == set(axes)
    assert counts_of(release, axes) == expected(label)


@pytest.mark.slow
def test_a_download_for_each_table_is_joined_by_geography(tmp_path):
    members = {
        "DECENNIALPL2020.P1-Column-Metadata.csv": "Column Name,Label\n",
        "DECENNIALPL2020.P1-Table-Notes.txt": "x",
    }
    for table in (1, 2, 3, 4):
        header, *rows = tables(lambda t, n, table=table: t == table)
        labels = ["Geography", *[" !!Total:"] * (len(header) - 1)]
        members[f"P{table}-Data.csv"] = delimited([header, labels, *rows[:: (-1) ** table]])
    assert counts_of(read(tmp_path, zipped(members), spec=BARE), AXES) == expected(lambda *labels: labels)
    members["P4-Data.csv"] = members["P4-Data.csv"].replace("US01005,", "US01005,9")
    assert problems(tmp_path, zipped(members), spec=BARE)[0].startswith(
        'counts (P4-Data.csv), row 5, column "P4_001N"'
    )


def test_a_row_for_each_line_gives_the_same_cells(tmp_path):
    (_, *names), *rows = tables()
    long = [[row[0][9:], name, row[i]] for i, name in enumerate(names, 1) for row in rows]
    header = ["GEOID", "variable", "value"]
    assert counts_of(read(tmp_path, delimited([header, *long]), spec=BARE), AXES) == expected(
        lambda *labels: labels
    )
    assert "lacks variables" in problems(tmp_path, delimited([header, *long[:-1]]), spec=BARE)[0]
    assert "given twice" in problems(tmp_path, delimited([header, *long, long[0]]), spec=BARE)[0]


def test_the_api_names_each_level_in_its_own_column(tmp_path):
    reply = [["P1_001N", "state", "county", "tract", "block group"], ["7", "06", "001", "400100", "1"]]
    assert counts_of(read(tmp_path, json.dumps(reply), spec=BARE)) == {("06/001/400100/1",): 7}
    tract = [row[:4] for row in [reply[0], ["7", "21", "001", "970100"]]]
    assert counts_of(read(tmp_path, json.dumps(tract), spec=BARE)) == {("21/001/970100",): 7}
    places = [["P1_001N", "state", "place"], ["7", "06", "44000"]]
    assert counts_of(read(tmp_path, json.dumps(places), spec=BARE)) == {("06/44000",): 7}
    places[0][2] = "public use microdata area"
    assert "cannot be read by itself" in problems(tmp_path, json.dumps(places), spec=BARE)[0]


def test_larger_geographies_and_other_areas_are_not_counted_again(tmp_path):
    rows = [
        ("0400000US01", 30),
        ("0400001US01", 9),
        ("1600000US0107000", 8),
        ("0500000US01001", 10),
        ("0500000US01003", 20),
    ]
    release = read(tmp_path, delimited([("GEO_ID", "P1_001N"), *rows]), spec=BARE)
    assert counts_of(release) == {("01/001",): 10, ("01/003",): 20}
    assert not warned(release, "not whole")
    assert (
        "is also in row 6"
        in problems(tmp_path, delimited([("GEO_ID", "P1_001N"), *rows, rows[-1]]), spec=BARE)[0]
    )


@pytest.mark.slow
def test_a_change_to_any_one_line_is_noticed(tmp_path):
    header, *rows = tables()
    for column in (1, 2, 3, 9, 11, 71, 72, 73, 74, 145, 216, 288):
        edited = [list(row) for row in rows]
        edited[1][column] += 1
        assert problems(tmp_path, delimited([header, *edited]), spec=BARE)[0].startswith("counts, row 3")


def test_tables_that_cannot_be_of_the_same_people_are_refused(tmp_path):
    [problem] = problems(tmp_path, "GEO_ID,P1_001N,P3_001N\n0400000US01,5,6\n", spec=BARE)
    assert "P1_001N - P3_001N is a count, but comes to -1" in problem


def test_a_total_among_other_variables_is_not_counted_twice(tmp_path):
    reply = json.dumps([["P12_001N", "P12_002N", "P12_026N", "state"], ["9", "4", "5", "01"]])
    assert "counted twice" in problems(tmp_path, reply, spec=BARE)[0]
    attributes = [{"name": "sex", "categories": ["P12_002N", "P12_026N"]}]
    assert read(tmp_path, reply, spec=BARE, attributes=attributes).counts[0].values.tolist() == [4, 5]


def test_the_column_names_of_2010_are_read_under_the_preset_only_on_the_users_word(tmp_path):
    old, spec = "GEOID,P001001\n01001,5\n", {"mechanism": PRESET}
    assert "2010 census" in problems(tmp_path, {"DECENNIALPL2010.P1.csv": old}, spec=spec)[0]
    assert 'set `reading.product` to "pl"' in problems(tmp_path, old, spec=spec)[0]
    assert counts_of(read(tmp_path, old, spec=spec, reading={"product": "pl"})) == {("01/001",): 5}
    assert counts_of(read(tmp_path, old, spec=spec, options={"truth": True})) == {("01/001",): 5}


PPMF = """VINTAGE,TABBLKST,TABBLKCOU,TABTRACTCE,TABBLK,GQTYPE_PL,VOTING_AGE,CENHISP,CENRACE
a,1,5,100,2001,5,2,2,7
"""


def test_microdata_is_not_counted_twice_or_by_rows_that_hold_counts(tmp_path):
    assert "the same rows as a.csv" in problems(tmp_path, {"a.csv": PPMF, "b.csv": PPMF}, spec=BARE)[0]
    added_up = PPMF.replace("CENRACE", "CENRACE,n").replace(",7\n", ",7,40\n")
    assert '"n" looks like counts' in problems(tmp_path, added_up, spec=BARE)[0]
    fields = {"levels": ["TABBLKST"], "attributes": [], "reading": {"columns": {"count": "n"}}}
    assert counts_of(read(tmp_path, added_up, **fields)) == {("1",): 40}


def test_microdata_that_lost_its_zeros_is_restored(tmp_path):
    release = read(tmp_path, PPMF, spec=BARE)
    assert counts_of(release) == {
        ("01/005/000100/2/2001", "college", "18_plus", "hispanic", "white+black"): 1
    }
    assert warned(release, "leading zeros were restored")


@pytest.mark.parametrize(
    ("row", "column"),
    [
        ("a,1,5,100,2001,5,2,2,64", "CENRACE"),
        ("a,1,5,1.00,2001,5,2,2,1", "TABTRACTCE"),
        ("b,1,5,100,2001,5,2,2,1", "VINTAGE"),
    ],
)
def test_damaged_microdata_is_named(tmp_path, row, column):
    [problem] = problems(tmp_path, f"{PPMF}{row}\n", spec=BARE)
    assert problem.startswith(f'counts, row 3, column "{column}"')

"""Made-up files in layouts that people have, each from `inspect` to its result."""

import json
from pathlib import Path

import pytest

import dpvar
from dpvar.errors import InputError
from dpvar.read import inspect_files, read_release
from dpvar.read.assignment import read_assignment
from dpvar.read.paths import source
from dpvar.spec.base import parse
from dpvar.spec.kept import AssignmentSpec
from dpvar.spec.release import ReleaseSpec
from tests.core.read.files import PRESET
from tests.speed import first_quick

CASES = Path(__file__).parent / "cases"
COUNTY, BLOCK = ["state", "county"], ["state", "county", "tract", "block_group", "block"]


def inspected(name, year=2020):
    return inspect_files([source(CASES / name)], year=year)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("acs-gets-census-preset/in.csv", "B01003 of the American Community Survey"),
        ("other-tables-unclear-refusal/acs.csv", "B01003 of the American Community Survey"),
    ],
)
def test_what_the_preset_did_not_make_is_refused_by_name(name, words):
    with pytest.raises(InputError, match=words):
        inspected(name)
    with pytest.raises(InputError, match=words):
        dpvar.estimate(
            {"release": {"mechanism": {"type": "preset", "name": "census-2020-pl94"}}}, CASES / name
        )


@pytest.mark.parametrize(
    ("name", "table", "preset"),
    [
        ("dhc-urban-read-as-hispanic/in.csv", "P2 (urban and rural; everyone)", "pl94"),
        ("other-products-get-persons-preset/housing.csv", "H1 (occupancy; housing units)", "pl94-units"),
        ("other-tables-unclear-refusal/dhc_p3.csv", "P3 (race; everyone)", "pl94"),
        ("other-tables-unclear-refusal/h1.csv", "H1 (occupancy; housing units)", "pl94-units"),
        ("other-tables-unclear-refusal/p12.csv", "P12 (sex by age; everyone)", "dhc"),
    ],
)
def test_other_tables_get_their_own_name_and_preset(name, table, preset):
    found = inspected(name)
    assert table in found.layout
    assert found.spec["mechanism"]["name"] == f"census-2020-{preset}"
    assert "hispanic" not in [axis.name for axis in found.attributes]


CHOSEN = {"hispanic": 420, "nh_white": 2100, "nh_black": 250}


@pytest.mark.parametrize(
    ("name", "levels", "total", "categories"),
    first_quick(
        [
            ("zcta-read-as-county/in.csv", ["zcta"], 125_800, None),
            ("precincts-and-districts-on-spine/vtd.csv", [*COUNTY, "voting_district"], 9550, None),
            ("precincts-and-districts-on-spine/senate.csv", ["state", "state_senate_district"], 88_000, None),
            ("places-and-zctas-refused/places.csv", ["state", "place"], 39_400, None),
            ("places-and-zctas-refused/zcta.csv", ["zcta"], 19_500, None),
            ("table-view-download/in.csv", COUNTY, 3000, {"white": 2200, "two_or_more": 240}),
            ("tiger-block-attributes/in.csv", BLOCK, 157, None),
            ("tiger-block-attributes/three.csv", BLOCK, 157, None),
            ("nhgis-extract/in.csv", COUNTY, 3000, {"white": 2200, "two_or_more": 240}),
            ("renamed-or-extra-columns/blocks.csv", BLOCK, 95, {"18_plus": 75}),
            ("renamed-or-extra-columns/two_ids.csv", COUNTY, 67_000, None),
            ("voting-age-or-some-lines-only/p3.csv", COUNTY, 2350, {"18_plus": 2350}),
            ("voting-age-or-some-lines-only/some.csv", COUNTY, 3000, CHOSEN | {"remainder": 230}),
            (
                "voting-age-or-some-lines-only/some_with_total.csv",
                COUNTY,
                3000,
                CHOSEN | {"nh_asian": 90, "remainder": 140},
            ),
        ]
    ),
)
def test_the_draft_gives_error_bars_for_what_the_file_holds(name, levels, total, categories):
    found = inspected(name)
    assert (found.spec["levels"], found.total) == (levels, total)
    assert len(found.attributes) == bool(categories)
    assert not categories or found.attributes[0].totals.items() >= categories.items()
    query = {"name": "leaves", "level": levels[-1]}
    result = dpvar.estimate(
        {"release": found.spec, "queries": [query], "replicates": 4, "seed": 1}, CASES / name
    )
    assert sum(row["value"] for row in result.rows()) == total
    assert all(row["rmse"] > 0 and "invariant" not in row["flags"] for row in result.rows() if row["value"])
    for guess in found.spec.get("reading", {}).get("guesses", []):
        assert any(guess in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("name", "total", "words"),
    [
        ("headerless-wikimedia-tsv/in.tsv", 2019, "has no header"),
        ("renamed-or-extra-columns/counties.csv", 3000, "were guessed"),
        ("zip-with-licence/in.zip", 220, "were guessed"),
        ("inspect-too-many-cells/in.csv", 268_046, '"pageviews" was taken for the count'),
    ],
)
def test_a_table_of_any_origin_gets_a_draft(name, total, words):
    found = inspected(name, year=None)
    assert found.total == total
    assert any(words in warning for warning in found.warnings)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("vtd-baf-merges-counties/baf.txt", [1, 1, 1, 1]),
        ("plan-larger-than-release/plan.csv", [2]),
        ("baf-columns-not-recognised/mcd.txt", [2, 2]),
        ("baf-columns-not-recognised/spaces.txt", [2, 2]),
    ],
)
def test_an_assignment_file_gives_its_areas(name, sizes):
    folder = (CASES / name).parent
    spec = parse(ReleaseSpec, json.loads((folder / "release.json").read_text()))
    reply = read_assignment(
        source(CASES / name), read_release(spec, [source(folder / "counts.csv")]), AssignmentSpec()
    )
    assert [len(area.members) for area in reply.areas] == sizes
    assert bool(reply.warnings) == name.startswith("plan")


def test_a_guessed_count_is_not_silent_in_the_release():
    name = "unknown-count-column-counts-rows/in.csv"
    found = inspected(name)
    assert (found.spec["levels"], found.total) == (["zcta"], 6_390_540)
    release = read_release(parse(ReleaseSpec, found.spec | {"mechanism": PRESET}), [source(CASES / name)])
    assert any('"total_pop" was taken for the count' in warning for warning in release.warnings)


def test_a_county_that_lost_its_zero_is_reported():
    folder = CASES / "lost-zero-in-county-column"
    warnings = dpvar.estimate(folder / "job.json", folder / "in.csv").warnings
    assert any('"1001" is short' in warning for warning in warnings)

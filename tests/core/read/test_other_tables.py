"""Age, housing and DHC's other tables, from `inspect` to error bars."""

import json

import pytest

import dpvar
from dpvar.errors import InputError
from dpvar.read import inspect_files, read_release
from dpvar.read.paths import source
from dpvar.spec.base import parse
from dpvar.spec.release import ReleaseSpec
from tests.speed import first_quick

PERSONS, UNITS, AGE, TENURE = (f"census-2020-{name}" for name in ("pl94", "pl94-units", "dhc", "dhc-units"))


def lines(table, *counts):
    return {f"{table}_{line:03}N": count for line, count in enumerate(counts, 1)}


def by_sex(table, ages):
    men, women = range(10, 10 + ages), range(50, 50 + ages)
    return lines(table, sum(men) + sum(women), sum(men), *men, sum(women), *women)


H1, H4 = lines("H1", 450, 400, 50), lines("H4", 400, 200, 120, 80)
P12, URBAN = by_sex("P12", 23), lines("P2", 1000, 850, 150, 0)
PROFILE = {f"DP1_{first + i:04}C": first + i for first in (26, 50) for i in range(18)}
# The lines, the preset, the universe, and some categories' counts.
TABLES = {
    "PL2020.H1": (H1, UNITS, None, {"occupied": 400, "vacant": 50}),
    "PL2020.P5": (
        lines("P5", 280, 100, 10, 20, 30, 40, 180, 50, 60, 70),
        PERSONS,
        {"hhgq": ["group_quarters"]},
        {"nursing": 30, "college": 50},
    ),
    "DHC2020.P3": (
        lines("P3", 280, 10, 20, 30, 40, 50, 60, 70),
        PERSONS,
        None,
        {"black": 20, "two_or_more": 70},
    ),
    "DHC2020.P4": (lines("P4", 900, 700, 200), PERSONS, None, {"hispanic": 200}),
    "DHC2020.P5": (
        lines("P5", 98, 28, *range(1, 8), 70, *[10] * 7),
        PERSONS,
        None,
        {"hispanic": 70, "black": 12},
    ),
    "DHC2020.P12": (P12, AGE, None, {"male": 483, "0-4": 60, "20": 70, "62-64": 92, "85+": 104}),
    "DHC2020.P14": (by_sex("P14", 20), AGE, {"age": ["0-19"]}, {"0": 60, "19": 98}),
    "DHC2020.H3": (lines("H3", 450, 400, 50), UNITS, None, {"vacant": 50}),
    "DHC2020.H4": (H4, TENURE, {"occupancy": ["occupied"]}, {"mortgage": 200, "rented": 80}),
    "DHC2020.H5": (lines("H5", 28, *range(1, 8)), TENURE, {"occupancy": ["vacant"]}, {"seasonal": 5}),
}


def written(tmp_path, counts, layout="download", name="counts", geography="0500000US44001"):
    head, row = ",".join(counts), ",".join(map(str, counts.values()))
    text = {
        "download": f"GEO_ID,NAME,{head}\n{geography},Alder,{row}\n",
        "api": json.dumps([[*counts, "state", "county"], [*map(str, counts.values()), "44", "001"]]),
        "long": "GEOID,NAME,variable,value\n"
        + "".join(f'44001,"Alder County, Rhode Island",{k},{v}\n' for k, v in counts.items()),
        "view": 'Label (Grouping),"Alder County, Rhode Island"\n'
        + "".join(f'Line {i},"{v:,}"\n' for i, v in enumerate(counts.values())),
    }[layout]
    (path := tmp_path / f"{name}.csv").write_text(text)
    return path


def inspected(path, **spec):
    return inspect_files([source(path)], spec=spec, year=2020)


def totals(found):
    return {category: n for axis in found.attributes for category, n in axis.totals.items()}


def preset(name):
    return {"type": "preset", "name": name}


def release_of(path):
    return read_release(parse(ReleaseSpec, inspected(path).spec), [source(path)])


@pytest.mark.parametrize("layout", ["download", "api", "long", "view"])
@pytest.mark.parametrize("name", TABLES)
def test_each_table_gets_its_preset_and_categories_in_every_layout(tmp_path, name, layout):
    counts, expected, universe, some = TABLES[name]
    needs_name = layout == "view" or name == "DHC2020.P4"
    found = inspected(written(tmp_path, counts, layout, f"DECENNIAL{name}" if needs_name else "counts"))
    assert (found.spec["mechanism"]["name"], found.spec["mechanism"].get("universe")) == (expected, universe)
    assert found.total == next(iter(counts.values()))
    assert totals(found).items() >= some.items()


@pytest.mark.parametrize(
    "counts", first_quick([H1, H4, P12, URBAN, TABLES["PL2020.P5"][0], TABLES["DHC2020.P14"][0]])
)
def test_the_draft_runs(tmp_path, counts):
    found = inspected(path := written(tmp_path, counts))
    query = {"name": "q", "level": found.spec["levels"][-1], "by": [axis.name for axis in found.attributes]}
    rows = dpvar.estimate(
        {"release": found.spec, "queries": [query], "replicates": 4, "seed": 1}, path
    ).rows()
    assert sum(row["value"] for row in rows) == found.total
    assert any(row["rmse"] > 0 for row in rows)


@pytest.mark.parametrize(
    ("counts", "expected", "some"),
    [
        (PROFILE, AGE, {"0-4": 76, "85+": 110}),
        ({"P1_001N": 1886} | P12, AGE, {"male": 483}),
        ({"P12_003N": 4, "P12_027N": 5}, AGE, {"0-4": 9}),
        ({"H1_001N": 450, "H1_003N": 50}, UNITS, {"occupied": 400}),
        ({"H1_001N": 450} | H4, TENURE, {"rented": 80}),
        ({"P9_001N": 90, "P9_002N": 20, "P9_005N": 60}, PERSONS, {"nh_white": 60, "remainder": 10}),
        ({"P10_001N": 90, "P10_004N": 20}, PERSONS, {"black": 20, "18_plus": 90}),
    ],
)
def test_chosen_lines(tmp_path, counts, expected, some):
    found = inspected(written(tmp_path, counts))
    assert found.spec["mechanism"]["name"] == expected
    assert totals(found).items() >= some.items()


def test_people_come_before_housing_unless_the_spec_says_otherwise(tmp_path):
    path = written(tmp_path, {"P1_001N": 1000} | H1)
    assert inspected(path).total == 1000
    assert inspected(path, mechanism=preset(UNITS)).total == 450
    assert inspected(path, attributes=[{"name": "occupancy"}]).spec["mechanism"]["name"] == UNITS


def test_a_table_of_some_keeps_the_number_of_all(tmp_path):
    release = release_of(written(tmp_path, {"P1_001N": 9000} | by_sex("P14", 20)))
    assert release.geographies["population"].to_pylist() == ["9000"]


def test_urban_and_rural_are_areas(tmp_path):
    release = release_of(written(tmp_path, URBAN))
    assert release.tree.ids[-1].to_pylist() == ["44/001/rural", "44/001/urban"]
    assert release.counts[-1].totals().tolist() == [150, 850]
    assert release.whole(2).all()
    block = written(
        tmp_path, lines("P2", 9, 0, 9, 0), name="DECENNIALDHC2020.P2", geography="1000000US440010301001000"
    )
    assert release_of(block).geographies["urban_rural"].to_pylist() == ["rural"]
    with pytest.raises(InputError, match="only within states"):
        inspected(written(tmp_path, URBAN, geography="1600000US4459000"))


@pytest.mark.parametrize(
    ("counts", "spec", "words"),
    [
        (P12, {"mechanism": preset(PERSONS)}, f"P12 .*Use the preset {AGE},"),
        (H4, {"mechanism": preset(UNITS)}, f"H4 .*Use the preset {TENURE},"),
        ({"P1_001N": 5}, {"mechanism": preset(UNITS)}, f"P1 .*Use the preset {PERSONS},"),
        (P12, {"reading": {"columns": {"count": "P12_003N"}}}, "read the table's lines"),
        (lines("P17", 3, 1, 2), {}, "P17 .*half or twice.*See tables P15"),
        (lines("H13", 3, 1, 2), {}, "H13 .*half or twice.*See tables H4"),
        ({"DP1_0148C": 9, "DP1_0149C": 1}, {}, "For race or housing, send"),
        ({"H003002": 9, "H003003": 1}, {}, 'set `reading.product` to "dhc"'),
        (H4 | {"H4_002N": 201}, {}, "this is 400, but"),
    ],
)
def test_refusals_name_the_table_and_the_way_on(tmp_path, counts, spec, words):
    with pytest.raises(InputError, match=words):
        inspected(written(tmp_path, counts), **spec)


@pytest.mark.parametrize(
    ("column", "says", "fits"),
    [
        ("variable", "total_pop", False),
        ("variable", "P1_001N", True),
        ("variable", "vacant", False),
        ("variable", "POPESTIMATE", False),
        ("year", 2020, False),
        ("year", 2010, False),
    ],
)
def test_of_long_tables_only_the_bureaus_variables_get_the_preset(tmp_path, column, says, fits):
    rows = f"44001,Bristol County,{says},770\n44003,Kent County,{says},400\n"
    (path := tmp_path / "counts.csv").write_text(f"GEOID,NAME,{column},value\n{rows}")
    found = inspected(path)
    assert (found.total, "mechanism" in found.spec) == (1170, fits)
    assert fits or any(doubt.code in ("no_mechanism", "not_2020") for doubt in found.doubts)


@pytest.mark.parametrize(
    ("counts", "universe"),
    first_quick(
        [
            ({"PCT12_003N": 9}, {"sex": ["male"], "age": ["0"]}),
            (by_sex("P12B", 23), {"race": ["black"]}),
            (lines("H9", 3, 1, 2), {"occupancy": ["occupied"]}),
        ]
    ),
)
def test_some_of_a_tables_people_are_not_taken_for_everyone(tmp_path, counts, universe):
    assert release_of(written(tmp_path, counts)).census.preset.universe.items() >= universe.items()

"""Replicates with a row for each person or housing unit."""

import gzip
import itertools
from collections import Counter

import numpy as np
import pytest

from checks.jobs import rows_in
from dpvar.analysis.imported import import_histograms
from dpvar.analysis.job import KeptJob
from dpvar.errors import InputError
from dpvar.mechanisms.simulate import simulate
from dpvar.read import read_release
from dpvar.spec.base import parse
from dpvar.spec.kept import HistogramImport, QueriesRequest
from dpvar.spec.release import ReleaseSpec
from tests.core.read.files import WHOLE, counts_of, delimited, parquet, saved
from tests.speed import first_quick

BUREAU = ["TABBLKST", "TABBLKCOU", "TABTRACTCE", "TABBLK"]
HERE, NEXT, AWAY = (
    ["44", "001", "030100", "1000"],
    ["44", "001", "030100", "1001"],
    ["25", "001", "010100", "1000"],
)
LEVELS = ["state", "county", "tract", "block"]


def release_of(counts, attributes, mechanism=WHOLE, levels=LEVELS, **fields):
    """`counts` has a count for each block and categories."""
    if mechanism["type"] == "preset":
        levels = [*LEVELS[:3], "block_group", "block"]
        counts = {(*key[:3], key[3][0], *key[3:]): count for key, count in counts.items()}
    names = [*levels, *attributes, "count"]
    rows = [dict(zip(names, (*key, count), strict=True)) for key, count in counts.items()]
    axes = [{"name": name, "categories": categories} for name, categories in attributes.items()]
    spec = {"levels": levels, "attributes": axes, "mechanism": mechanism, "counts": rows}
    return read_release(parse(ReleaseSpec, spec | fields))


def imported(folder, release, files, **spec):
    folder.mkdir(exist_ok=True)
    sources = [saved(folder, f"file{i}", content) for i, content in enumerate(files)]
    import_histograms(sources, release, parse(HistogramImport, spec), folder)
    return KeptJob.open(folder, release)


def first_replicate(job):
    rows = job.histograms().read_all().to_pylist()
    names = [*job.release.tree.levels[-1:], *job.release.schema.names]
    return {tuple(row[name] for name in names): row["count"] for row in rows if row["replicate"] == 1}


@pytest.mark.parametrize("layout", first_quick(["bureau", "gzip", "parquet", "one file", "own"]))
def test_simulated_replicates_as_microdata_give_the_rows_that_their_histograms_give(tmp_path, layout):
    rng = np.random.default_rng(3)
    attributes = {"sex": ["male", "female"], "age": ["0-17", "18", "19+"]}
    cells = itertools.product((HERE, NEXT), *attributes.values())
    release = release_of({(*block, *cell): int(rng.integers(9)) for block, *cell in cells}, attributes)
    histograms, people = [], []
    for seed in range(5):
        counts = counts_of(simulate(release, seed))
        rows = [[*leaf.split("/"), sex, age, int(count)] for (leaf, sex, age), count in counts.items()]
        histograms.append(delimited([[*LEVELS, *attributes, "count"], *rows]))
        own = [row[:-1] for row in rows for _ in range(row[-1])] + [[*AWAY, "male", "18"]] * 3
        if layout != "own":
            years = {"0-17": (0, 18), "18": (18, 19), "19+": (19, 116)}
            own = [[*row[:4], 1 + (row[4] == "female"), int(rng.integers(*years[row[5]]))] for row in own]
        people.append([own[i] for i in rng.permutation(len(own))])
    header = [*LEVELS, *attributes] if layout == "own" else [*BUREAU, "QSEX", "QAGE"]
    write = {"gzip": lambda rows: gzip.compress(delimited(rows).encode()), "parquet": parquet}
    files = [write.get(layout, delimited)([header, *rows]) for rows in people]
    if layout == "one file":
        numbered = ([*row, i] for i, rows in enumerate(people, 1) for row in rows)
        files = [delimited([[*header, "replicate"], *numbered])]
    queries = [{"name": "q", "level": "block", "by": ["sex", "age"]}]
    imported(tmp_path / "a", release, histograms, queries=queries)
    imported(tmp_path / "b", release, files, queries=queries, layout="persons" if layout == "own" else "auto")
    assert rows_in(tmp_path / "a") == rows_in(tmp_path / "b")
    assert any(row["variance"] > 0 for row in rows_in(tmp_path / "b"))


PERSONS = (
    "GQTYPE,QAGE,CENHISP,CENRACE,RELSHIP",
    ["000,40,1,01,20", "000,3,2,02,25", "501,19,1,07,38", "301,90,1,02,37", "997,30,1,04,38"],
)
UNITS = ("RTYPE,TEN,VACS,HHSIZE", ["2,1,0,7", "2,3,0,1", "2,4,0,2", "2,0,5,0", "4,0,0,0"])


def microdata(kind, blocks=(HERE,), extra=""):
    header, rows = kind
    lines = (f"{','.join(block)},{row}\n" for block in blocks for row in rows)
    return f"{','.join(BUREAU)},{header}\n{''.join(lines)}{extra}"


def preset(name, **fields):
    return {"type": "preset", "name": f"census-2020-{name}", **fields}


@pytest.mark.parametrize(
    ("kind", "mechanism", "attribute", "expected", "spec"),
    first_quick(
        [
            (PERSONS, WHOLE, "race", {"white": 1, "black": 2, "two_or_more": 1, "remainder": 1}, {}),
            (PERSONS, WHOLE, "race_ethnicity", {"hispanic": 1, "nh_white+black": 1, "remainder": 3}, {}),
            (PERSONS, WHOLE, "voting_age", {"under_18": 1, "18_plus": 4}, {}),
            (PERSONS, WHOLE, "hhgq", {"household": 2, "institutional": 1, "college": 1, "other": 1}, {}),
            (PERSONS, WHOLE, "relship", {"20": 1, "21-36": 1, "37+": 3}, {}),
            (PERSONS, WHOLE, "age", {"0-64": 1, "65+": 1}, {"where": {"race": ["black"]}}),
            (
                PERSONS,
                preset("pl94", universe={"hhgq": ["group_quarters"]}),
                "hispanic",
                {"not_hispanic": 3},
                {},
            ),
            (UNITS, preset("pl94-units"), "occupancy", {"occupied": 3, "vacant": 1}, {}),
            (
                UNITS,
                preset("dhc-units", universe={"occupancy": ["occupied"]}),
                "tenure",
                {"mortgage": 1, "rented": 2},
                {},
            ),
            (UNITS, preset("dhc-units", universe={"occupancy": ["vacant"]}), "vacancy", {"seasonal": 1}, {}),
            (
                UNITS,
                WHOLE,
                "size",
                {"1": 1, "2+": 2},
                {"columns": {"size": "HHSIZE"}, "where": {"TEN": ["1-4"]}},
            ),
        ]
    ),
)
def test_the_bureaus_codes_fall_in_the_releases_categories(
    tmp_path, kind, mechanism, attribute, expected, spec
):
    counts = {(*HERE, category): count for category, count in expected.items()}
    release = release_of(counts, {attribute: list(expected)}, mechanism)
    job = imported(tmp_path, release, [microdata(kind, (HERE, AWAY))] * 2, **spec)
    assert first_replicate(job) == {("1000", category): count for category, count in expected.items()}


@pytest.mark.parametrize(
    ("levels", "codes", "count"),
    [
        (["state", "county"], ["44", "001"], 3),
        (["state", "county", "tract", "block_group"], [*HERE[:3], "1"], 2),
        (["state", "place"], ["44", "04960"], 1),
        (["state", "county", "urban_rural"], ["44", "001", "rural"], 2),
    ],
)
def test_rows_are_cut_to_any_kind_of_geography(tmp_path, levels, codes, count):
    geographies = [dict(zip(levels, codes, strict=True)) | {"geoid": "".join(codes)}]
    release = release_of({tuple(codes): count}, {}, levels=levels, geographies=geographies)
    rows = [
        "44,1,30100,1000,4960,U",
        "44,1,30100,1001,99999,R",
        "44,1,30100,2000,,R",
        "25,1,30100,1000,4960,R",
    ]
    text = "\n".join([f"{','.join(BUREAU)},PLACE,UR", *rows])
    assert first_replicate(imported(tmp_path, release, [text] * 2)) == {(codes[-1],): count}


@pytest.mark.slow
def test_batches_add_up(tmp_path):
    ages = np.random.default_rng(1).integers(100, size=300_000).tolist()
    expected = Counter(("1000", str(age)) for age in ages)
    release = release_of(
        {(*HERE, age): n for (_, age), n in expected.items()}, {"age": list(map(str, range(100)))}
    )
    text = microdata(("QAGE", ages))
    assert first_replicate(imported(tmp_path, release, [text] * 2)) == expected
    with pytest.raises(InputError, match='row 300002, column "QAGE": "999" is not one of'):
        imported(tmp_path, release, [microdata(("QAGE", [*ages, 999]))] * 2)


@pytest.mark.parametrize(
    ("count", "mechanism", "text", "message"),
    [
        (5, WHOLE, microdata(PERSONS, (HERE, NEXT)), "row 7: the release lacks block 440010301001001"),
        (900, WHOLE, microdata(PERSONS, (AWAY,)), 'no rows in "44/001/030100/1000", which has 900'),
        (400, WHOLE, microdata(PERSONS), "counts 5, and the release 400"),
        (5, WHOLE, microdata(PERSONS, extra="44,001,030100,1000,0"), "row 7: .*truncated"),
        (5, WHOLE, microdata(PERSONS, ()), "no rows"),
        (5, WHOLE, microdata(("CENRACE", ["01"])), 'no column "VOTING_AGE" or "voting_age"'),
        (5, preset("pl94"), microdata(UNITS), "microdata of housing units. Send that of persons"),
        (5, WHOLE, "state,county,tract,block,voting_age\n44,001,030100,1000,18_plus\n", "set `layout`"),
    ],
)
def test_microdata_that_would_give_wrong_errors_is_refused(tmp_path, count, mechanism, text, message):
    release = release_of({(*HERE, "18_plus"): count}, {"voting_age": ["under_18", "18_plus"]}, mechanism)
    with pytest.raises(InputError, match=message):
        imported(tmp_path, release, [text] * 2)


def test_a_code_without_its_zeros_does_not_pass_for_another_geography(tmp_path):
    release = release_of({tuple(HERE): 1}, {})
    with pytest.raises(InputError, match='row 2: "44/1/30100/1000" is not a geography'):
        imported(tmp_path, release, [f"{','.join(LEVELS)}\n44,1,30100,1000\n"] * 2, layout="persons")


def test_a_stand_in_mechanism_leaves_the_census_interval_alone(tmp_path):
    files = [microdata(("QAGE", [30] * count)) for count in (38, 40, 45)]
    for scale in (1, 50):
        release = release_of({tuple(HERE): 40}, {}, WHOLE | {"scale": scale})
        imported(tmp_path / str(scale), release, files, interval="census", queries=[{"name": "q"}])
    [one], [other] = rows_in(tmp_path / "1"), rows_in(tmp_path / "50")
    assert one["mse"] == pytest.approx(29 / 3)
    assert one == other


def test_an_imports_warnings_reach_later_queries(tmp_path):
    job = imported(tmp_path, release_of({tuple(HERE): 5}, {}), [microdata(PERSONS)] * 2, replicates=3)
    reply = job.query(parse(QueriesRequest, {"queries": [{"name": "q"}]}))
    assert any("1 of the 3 replicates have no rows" in warning for warning in reply["warnings"])

import pytest

from checks.bureau import small_state
from checks.downloads import PL94
from checks.jobs import CLAMPED, ask, keep, rows_in, run, topdown, tracts
from checks.releases import make_release, replicates_of
from checks.shared import shared
from dpvar.analysis.imported import import_histograms, import_tabulated
from dpvar.analysis.job import KeptJob
from dpvar.analysis.replies import EstimatesReply
from dpvar.errors import InputError
from dpvar.estimates.row_tables import as_dicts
from dpvar.read import read_release
from dpvar.read.formats.source import Source
from dpvar.spec.base import parse
from dpvar.spec.kept import HistogramImport, TabulatedImport
from dpvar.spec.release import ReleaseSpec
from dpvar.write.tables import write_table

# The Census Bureau's 90% intervals, from uscensusbureau/AMC_Confidence_Intervals, by released value.
BUREAU = {
    **{1379: (1371, 1387), 106: (101, 111), 17: (10, 29), 383: (373, 393), 665025: (664985, 665065)},
    **{663773: (663722, 663824), 744: (577, 807), 13: (1, 25), 0: (0, 0), 1313: (1313, 1313)},
    **{1220: (1209, 1231), 93: (82, 104), 3536: (3513, 3559), 187: (174, 200), 8: (1, 15)},
}


@pytest.fixture
def file(tmp_path):
    def file(content, name="replicates.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Source(name, tmp_path / name)

    return file


def test_the_bureaus_replicates_give_all_of_its_intervals_exactly():
    reply = import_tabulated(Source("amc", shared("reference/amc_replicates.csv")), TabulatedImport())
    rows = EstimatesReply.model_validate(reply | {"estimates": as_dicts(reply["estimates"])}).estimates
    assert len(rows) == 15
    assert {row.value: (row.lower, row.upper) for row in rows} == BUREAU
    assert [row.value for row in rows if "never_varied" in row.flags] == [0, 1313]
    assert (rows[0].query, rows[0].cell) == ("H0040001: Total", {"product_table": "DHCH H4"})


def test_an_absent_row_is_zero_in_either_form(file, tmp_path):
    source = file("iteration,count\n0,2\n3,3\n4,5\n")
    reply = import_tabulated(source, TabulatedImport())
    source = file("place,a,iteration,count\n000,a0,3,3\n000,a0,4,5\n")
    outcome = import_histograms([source], make_release(CLAMPED, [[2]]), HistogramImport(), tmp_path)
    for row in (*as_dicts(reply["estimates"]), *rows_in(tmp_path)):
        assert (row["value"], row["bias"], row["mse"]) == (2, 0, 4.5)
    assert reply["warnings"] == list(outcome.warnings)
    assert "have no rows (1, 2)" in reply["warnings"][0]
    source = file("iteration,count\n0,2\n1,3\n2,5\n")
    assert import_tabulated(source, TabulatedImport(replicates=4))["estimates"] == reply["estimates"]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_exported_histograms_import_as_the_same_job(file, tmp_path, format):
    release, _ = tracts(topdown(invariants=[{"level": "state"}]), high=300)
    reader = keep(tmp_path / "job", release, replicates=30).histograms()
    assert b"n - 1" in reader.schema.metadata[b"formula"]
    import_histograms([file(b"".join(write_table(reader, format)))], release, HistogramImport(), tmp_path)
    assert rows_in(tmp_path) == run(release, replicates=30)
    query = {"level": "county", "by": ["b"], "share_of": {}}
    assert ask(KeptJob.open(tmp_path, release), query) == run(release, query, replicates=30)


@pytest.mark.slow
def test_a_census_release_imports_its_attributes_and_says_that_it_lacks_its_other_tables(file, tmp_path):
    small_state().table("140").iloc[:4].to_csv(tmp_path / "counts.csv", index=False)
    spec = ReleaseSpec.model_validate({"mechanism": PL94, "test_data": True})
    release = read_release(spec, [Source("counts.csv", tmp_path / "counts.csv")])
    own = keep(tmp_path / "job", release, replicates=4)
    import_histograms(
        [file(b"".join(write_table(own.histograms(), "csv")))], release, HistogramImport(), tmp_path
    )
    imported, query = KeptJob.open(tmp_path, release), {"level": "tract", "variables": ["P2_002N"]}
    assert [row["rmse"] for row in ask(imported, query)] == [row["rmse"] for row in ask(own, query)]
    with pytest.raises(InputError, match="not of its other census tables"):
        ask(imported, query | {"variables": ["H1_002N"]})


def test_an_export_can_be_of_one_level_and_some_geographies(tmp_path):
    release, _ = tracts(CLAMPED)
    rows = keep(tmp_path, release, replicates=3).histograms("county", ["02"]).read_all().to_pylist()
    assert {(row["state"], row["county"]) for row in rows} == {("02", "001"), ("02", "003")}
    last = {"replicate": 3, "state": "02", "county": "003", "a": "a2", "b": "b1"}
    assert rows[-1] == {**last, "count": replicates_of(release, 3)[2][-1, -1, -1]}


def test_each_file_can_be_one_replicate_and_one_that_moves_an_invariant_is_believed(file, tmp_path):
    release = make_release(topdown(["a"], invariants=[{"level": "root"}]), [[5], [5]])
    sources = [file(f"place,a,count\n000,a0,{n}\n001,a0,5\n", f"{n}.csv") for n in (4, 6, 8)]
    outcome = import_histograms(
        sources, release, parse(HistogramImport, {"queries": [{"name": "q"}]}), tmp_path
    )
    [row] = rows_in(tmp_path)
    assert (outcome.summary["replicates"], row["bias"], row["variance"], row["flags"]) == (3, 1, 4, [])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("000,a0,1,3\n000,a0,1,4", "row 3: an earlier row gives this cell"),
        ("007,a0,2,3", 'row 2: "007" is not a geography'),
        ("000,a5,2,3", '"a5" is not a category of a'),
        ("000,a0,2,-3", "-3 is negative"),
        ("000,a0,2,0.5", "is a fraction"),
        ("000,a0,-1,3", "-1 is not from 0 to"),
        ("000,a0,1,3", "two replicates or more"),
        ("000,a0,0,3\n000,a0,2,3", "replicate 0 stands for the release, but differs"),
    ],
)
def test_faulty_histograms_are_refused_and_nothing_is_written(file, tmp_path, rows, message):
    source = file(f"place,a,replicate,count\n{rows}\n")
    with pytest.raises(InputError, match=message):
        import_histograms([source], make_release(CLAMPED, [[2]]), HistogramImport(), tmp_path / "job")
    assert not (tmp_path / "job").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("query,iteration,count\nq,1,2\nq,2,3\n", "no row has iteration 0"),
        ("query,iteration,count\nall,0,2\nall,1,3\nALL,2,3\n", 'row 4: "ALL" looks like another way'),
        ("query,iteration,count\nq,0,2\nq,2,3\nq,3,3\nSum,5,8\n", "row 5: this row's replicate number, 5"),
        ("id,iteration,count\n1,0,2\n2,1,3\n3,2,3\n", '"id" differs on every row'),
        ("query,run,count\nq,0,2\n", 'there is no "replicate" column'),
        ("query,iteration,count\nq,0,0.5\nq,2,0.4\n", "set `nonnegative_counts` to false"),
    ],
)
def test_a_faulty_tabulation_is_refused(file, text, message):
    with pytest.raises(InputError, match=message):
        import_tabulated(file(text), TabulatedImport())

"""`dpvar.bootstrap`, and what its replicates answer."""

import gc
import re
import shutil
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dpvar
from checks.jobs import CLAMPED, topdown
from tests.dense import ATTRIBUTES, GEOIDS, TRACTS, assert_rows_are

COUNTS = pd.DataFrame(
    [
        (*tract.split("/"), *cell)
        for tract in TRACTS
        for cell in pd.MultiIndex.from_product(ATTRIBUTES.values())
    ],
    columns=["state", "county", "tract", *ATTRIBUTES],
).assign(count=np.random.default_rng(3).integers(8, 60, 240))
RELEASE = {
    "levels": ["state", "county", "tract"],
    "attributes": [{"name": name, "categories": list(labels)} for name, labels in ATTRIBUTES.items()],
    "mechanism": topdown(list(ATTRIBUTES), invariants=[{"level": "state"}]),
}
QUERY = {"name": "q", "level": "county", "groups": ["minority"], "share_of": {}}
JOB = {"release": RELEASE, "queries": [QUERY], "replicates": 40, "seed": 1, "confidence": 0.8}
PLAN = pd.DataFrame({"GEOID20": GEOIDS, "District": np.repeat([10, 2, 1], 4)})
GROUPS = {"black": {"groups": ["black_alone"]}, "white": {"groups": ["white_alone"]}}


@pytest.fixture(scope="module")
def replicates():
    return dpvar.bootstrap(JOB, COUNTS)


@pytest.fixture(scope="module")
def dense(replicates):
    """By replicate (0 is the release), tract, origin, race and age."""
    exported = replicates._job.histograms().read_all().to_pandas()
    keys = list(COUNTS.columns[:-1])
    wide = exported.pivot(index=keys, columns="replicate", values="count")
    return (
        wide.reindex(pd.MultiIndex.from_frame(COUNTS[keys])).fillna(0).to_numpy().T.reshape(41, 12, 2, 5, 2)
    )


def test_queries_give_the_rows_of_a_job_with_that_seed_and_its_confidence(replicates):
    direct = dpvar.estimate(JOB, COUNTS)
    for found in (replicates.query(), replicates.query(QUERY), replicates.query([QUERY])):
        assert (found.rows(), found.warnings, found.seed) == (direct.rows(), direct.warnings, 1)
    assert replicates.query(confidence=np.float64(0.95)).rows()[0]["confidence"] == 0.95


@pytest.mark.parametrize(
    "frame",
    [
        lambda: COUNTS.sample(frac=1, random_state=0),
        lambda: COUNTS.set_index(["state", "county", "tract"]).astype({"race": "category", "count": float}),
        lambda: pl.from_pandas(COUNTS).with_columns(pl.col("race").cast(pl.Categorical)),
        lambda: pa.table(COUNTS),
        lambda: [COUNTS[:100], pl.from_pandas(COUNTS[100:])],
    ],
    ids=["shuffled", "indexed", "polars", "arrow", "several"],
)
def test_any_frame_gives_the_numbers_of_the_file(frame, tmp_path):
    COUNTS.to_csv(tmp_path / "counts.csv", index=False)
    job = JOB | {"replicates": 2}
    assert dpvar.estimate(job, frame()).rows() == dpvar.estimate(job, tmp_path / "counts.csv").rows()


def test_a_faulty_frame_is_refused_by_row_or_by_column():
    with pytest.raises(dpvar.InputError, match=r"counts, row 3.*green"):
        dpvar.bootstrap(JOB, COUNTS.assign(race=COUNTS["race"].mask(COUNTS.index == 2, "green")))
    with pytest.raises(dpvar.InputError, match=r"counts: .*column count.*one type in each column"):
        dpvar.bootstrap(JOB, COUNTS.assign(count=[1, "two"] * 120))
    with pytest.raises(dpvar.InputError, match=r"method: .* makes no replicates"):
        dpvar.bootstrap(JOB | {"method": "closed_form"}, COUNTS)


def test_comparisons_covariances_and_rates_from_a_frame_equal_a_dense_calculation(replicates, dense):
    people = dense.sum(axis=(2, 3, 4))
    districts = people.reshape(41, 3, 4).sum(axis=2)[:, ::-1]
    areas = replicates.read_areas(PLAN)["areas"]
    assert [area["name"] for area in areas] == ["1", "2", "10"]
    matrix = replicates.covariance({"name": "q", "areas": areas})["covariance"]
    assert matrix == pytest.approx(np.cov(districts[1:].T))
    asked = {"name": "c", "left": {"areas": areas}, "right": {"areas": areas[:1]}, "each_row": True}
    assert_rows_are(replicates.compare(asked)["comparisons"], districts - districts[:, :1], "difference")
    cases = pd.DataFrame({"geoid": GEOIDS, "cases": np.arange(1, 13)})
    rate = {"name": "r", "level": "tract", "rate": {"numerator": {"rows": cases, "column": "cases"}}}
    assert_rows_are(replicates.query(rate).rows(), np.arange(1, 13) / people)
    summary = replicates.districts(PLAN, {"areas": areas}, groups=["minority"])
    assert_rows_are(summary.rows()[:3], districts)
    assert summary.majorities[0]["surely"] == ["1", "2", "10"]


def test_another_release_is_compared_as_independent(replicates):
    later = dpvar.bootstrap(JOB, COUNTS.assign(count=COUNTS["count"] + 1))
    tract = {"level": "tract", "geographies": GEOIDS[:1]}
    asked = {"name": "grew", "left": tract | {"job_id": "later"}, "right": tract}
    [answer] = replicates.compare(asked, jobs={"later": later})["comparisons"]
    variances = [one.query(tract | {"name": "q"}).rows()[0]["variance"] for one in (replicates, later)]
    assert (answer["difference"], answer["std_error"] ** 2) == pytest.approx((20, sum(variances)))
    with pytest.raises(dpvar.InputError, match='"later" is not in `jobs`'):
        replicates.compare(asked)


def test_saved_replicates_answer_alike_and_nothing_else_is_saved_over(replicates, tmp_path):
    replicates.save(tmp_path / "kept")
    dpvar.Replicates.open(tmp_path / "kept").save(tmp_path / "kept")
    shutil.move(tmp_path / "kept", moved := tmp_path / "moved")
    opened = dpvar.Replicates.open(moved).query()
    assert (opened.rows(), opened.seed) == (replicates.query().rows(), 1)
    (moved / "notes.txt").write_text("mine")
    with pytest.raises(dpvar.InputError, match=r'would lose "notes.txt"'):
        replicates.save(moved)
    with pytest.raises(dpvar.InputError, match="not a folder of saved replicates"):
        dpvar.Replicates.open(tmp_path)
    damaged = bytearray((moved / "replicates.arrow").read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (moved / "replicates.arrow").write_bytes(damaged)
    with pytest.raises(dpvar.InputError, match=r"replicates.arrow: the file does not match its checksum"):
        dpvar.Replicates.open(moved).query({"name": "q", "level": "tract"})


def test_the_temporary_folder_goes_with_the_replicates_or_with_a_refusal(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    kept = dpvar.bootstrap(JOB | {"replicates": 2}, COUNTS)
    assert len(list(tmp_path.iterdir())) == 1
    del kept
    gc.collect()
    with pytest.raises(dpvar.InputError, match="level"):
        dpvar.bootstrap(JOB | {"queries": [{"name": "q", "level": "ward"}]}, COUNTS)
    assert list(tmp_path.iterdir()) == []


def dissimilarity(table):
    black, white = (table[name].to_numpy() for name in GROUPS)
    return np.abs(black / black.sum() - white / white.sum()).sum() / 2


def test_a_statistic_equals_a_dense_calculation(replicates, dense):
    shares = dense[:, :, :, :2].sum(axis=(2, 4))
    shares /= shares.sum(axis=1, keepdims=True)
    [row] = replicates.statistic(dissimilarity, GROUPS).rows()
    assert_rows_are([row], np.abs(shares[..., 0] - shares[..., 1]).sum(axis=1) / 2)
    assert (row["query"], row["level"], row["cell"]) == ("dissimilarity", "tract", {})
    rows = replicates.statistic(lambda table: table.to_pandas().groupby("county")["count"].max()).rows()
    assert [row["cell"] for row in rows] == [{"key": "001"}, {"key": "003"}]
    assert_rows_are(rows, dense.reshape(41, 2, -1).max(axis=2))
    [row] = replicates.statistic(lambda t: t["count"][1], level="county", within=["17"], by=[]).rows()
    assert_rows_are([row], dense[:, 6:].sum(axis=(1, 2, 3, 4)))


def test_a_statistic_of_pure_noise_is_flagged_and_its_interval_reaches_the_truth():
    """The sum of |x| over 2,000 true zeros is 0, and x0 +/- 2.015 rmse is far from that."""
    counts = pd.DataFrame({"town": np.arange(2000), "count": np.random.default_rng(0).normal(0, 2, 2000)})
    release = {"levels": ["town"], "mechanism": {"type": "independent", "noise": "gaussian", "scale": 2}}
    kept = dpvar.bootstrap({"release": release, "seed": 1}, counts)
    found = kept.statistic(lambda t: {"size": np.abs(t["count"]).sum(), "sum": np.sum(t["count"].to_numpy())})
    size, total = found.rows()
    assert (size["flags"], size["interval"], size["reliability"]) == (["bias_dominates"], "bounds", None)
    assert size["lower"] < 0.15 * size["value"] < size["value"] - 2.015 * size["rmse"]
    assert (total["flags"], total["interval"]) == ([], "census")
    assert total["upper"] - total["value"] == pytest.approx(2.015 * total["rmse"], rel=1e-3)
    assert any("pushes this statistic" in warning for warning in found.warnings)


def test_biases_that_cancel_in_the_replicates_are_flagged():
    """Clamping lifts 500 zeros above zero, and their squares are weighted to take that back."""
    counts = pd.DataFrame({"town": np.arange(500), "count": 0})
    kept = dpvar.bootstrap({"release": {"levels": ["town"], "mechanism": CLAMPED}, "seed": 1}, counts)
    ratio = np.exp(-1 / 2)

    def balanced(table):
        x = table["count"].to_numpy()
        return (x - x**2 * (1 - ratio) / (1 + ratio)).sum()

    [row] = kept.statistic(balanced).rows()
    assert abs(row["bias"]) < 0.6 * row["std_error"]
    assert "bias_dominates" in row["flags"]
    assert row["upper"] - row["lower"] > 3 * 4.03 * row["rmse"]


def test_a_faulty_statistic_is_refused(replicates):
    for function, columns, options, message in [
        (lambda t: t, None, {}, "function: it returned a Table"),
        (len, {"a": {"groups": ["blak"]}}, {}, r"columns.a.groups\[0\]"),
        (len, {"county": {}}, {}, "columns.county: the table has a column of this name"),
        (len, {"a": {}, "b": {"by": ["race"]}}, {}, "columns.b: this has other geographies or categories"),
        (len, None, {"levle": "tract"}, 'levle: unknown field. Did you mean "level"'),
    ]:
        with pytest.raises(dpvar.InputError, match=message):
            replicates.statistic(function, columns, **options)
    withheld = RELEASE | {"mechanism": CLAMPED | {"threshold": 5}}
    with pytest.raises(dpvar.InputError, match="withholds small counts"):
        dpvar.bootstrap({"release": withheld, "replicates": 2}, COUNTS).statistic(len)


def test_a_plan_may_be_what_read_areas_gave(replicates):
    read, direct = replicates.read_areas(PLAN[1:]), replicates.districts(PLAN[1:], groups=[])
    again = replicates.districts(read, groups=[])
    assert again.rows() == replicates.districts(read["areas"], groups=[]).rows() == direct.rows()
    assert again.warnings == direct.warnings
    assert read["warnings"][0] in again.warnings


def test_no_table_in_the_report_of_two_plans_repeats_a_heading(replicates, tmp_path):
    replicates.districts(PLAN, PLAN, groups=["minority"]).write(tmp_path / "plans.html")
    heads = re.findall(r"<thead>.*?</thead>", (tmp_path / "plans.html").read_text(), re.DOTALL)
    assert [len(re.findall(r">\s*Plan\s*<", head)) for head in heads] == [1] * 8


def test_questions_keep_to_the_limit_on_rows():
    job = JOB | {"replicates": 5, "interval": "census"}
    few = dpvar.bootstrap(job, COUNTS, limits=dpvar.Limits(max_result_rows=20))
    tracts = {"name": "a", "level": "tract"}
    assert len(few.query(tracts).rows()) == 12
    with pytest.raises(dpvar.InputError, match=r"queries\[1\]: .* 24 rows, .*max_result_rows\) is 20"):
        few.query([tracts, tracts | {"name": "b"}])
    with pytest.raises(dpvar.InputError, match="max_result_rows"):
        few.compare({"name": "c", "left": {"level": "tract", "by": ["race"]}, "right": 1, "each_row": True})
    with pytest.raises(dpvar.InputError, match="max_result_rows"):
        few.districts(PLAN)

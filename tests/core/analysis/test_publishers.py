"""Noise that differs by group, sums beside counts, and functions that withhold cells."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dpvar
from dpvar.mechanisms.simulate import simulate
from dpvar.read.paths import read_submission
from dpvar.spec.study import StudySpec
from dpvar.write.tables import write_release
from tests.dense import assert_rows_are
from tests.speed import first_quick

MOST = 200_000
SCALES = {"group": {"a": 4, "b": {"state": {"n": 1, "s": 2}}}}
INCOME = {
    "name": "income",
    "bounds": [0, MOST],
    "noise": "laplace",
    "scale": {"group": {"a": 4 * MOST, "b": MOST}},
}
TABLE = {"levels": ["state", "town"], "attributes": [{"name": "group", "categories": ["a", "b"]}]}
CELLS = {"level": "town", "by": ["group"]}


def release(sums=(INCOME,), **mechanism):
    mechanism = {"type": "independent", "noise": "geometric", "scale": SCALES, **mechanism}
    return TABLE | {"sums": list(sums), "mechanism": mechanism}


def towns(count, typical=300):
    rng, names = np.random.default_rng(0), ["state", "town", "group"]
    index = pd.MultiIndex.from_product(
        [["n", "s"], [f"t{i:03}" for i in range(count // 2)], ["a", "b"]], names=names
    )
    people = np.rint(typical * rng.lognormal(0, 1, len(index))).astype(int)
    return pd.DataFrame(
        {"count": people, "income": people * rng.integers(30_000, 90_000, len(index))}, index
    ).reset_index()


def coverage(study, budget=0):
    return {
        query.name: row.coverage
        for query in study.report.budgets[budget].queries
        for row in query.coverage
        if (row.interval, row.count_class) == ("auto", "all")
    }


def test_each_cell_has_the_variance_of_its_own_scale():
    ratio = np.exp(-1 / np.array([4, 1, 4, 1, 4, 2, 4, 2]))
    expected = [*(2 * ratio / (1 - ratio) ** 2), *[32 * MOST**2, 2 * MOST**2] * 4]
    area = {"name": "area", "areas": [{"name": "x", "members": ["n", "s/t000"]}]}
    queries = [{"name": "people", **CELLS}, {"name": "income", "sum": "income", **CELLS}, area]
    expected.append(sum(expected[:6]))
    job = {"release": release(), "queries": queries, "seed": 1}
    exact = dpvar.estimate(job | {"method": "closed_form"}, towns(4))
    assert exact.table["variance"].to_pylist() == pytest.approx(expected)
    drawn = dpvar.estimate(job | {"replicates": 40_000}, towns(4))
    assert drawn.table["variance"].to_pylist() == pytest.approx(expected, rel=0.065)


def test_sums_means_and_their_ratios_equal_a_dense_calculation(tmp_path):
    truth = towns(4, 3000)
    dpvar.bootstrap({"release": release(), "replicates": 30}, truth).save(tmp_path / "kept")
    replicates = dpvar.Replicates.open(tmp_path / "kept")
    people, income = (
        replicates.values({"name": "q", **CELLS, **own}).T.reshape(31, 2, 2, 2)
        for own in ({}, {"sum": "income"})
    )
    assert (people[0].ravel().tolist(), income[0].ravel().tolist()) == (
        truth["count"].tolist(),
        truth["income"].tolist(),
    )
    people, income = people.sum(axis=2), income.sum(axis=2)
    means, first, second = income / people, {"where": {"group": ["a"]}}, {"where": {"group": ["b"]}}
    for query, dense in [
        ({}, people.sum(axis=2)),
        ({"sum": "income"}, income.sum(axis=2)),
        ({"sum": "income", "by": ["group"], "share_of": {}}, income / income.sum(axis=2, keepdims=True)),
        ({"sum": "income", **first, "minus": second}, income[..., 0] - income[..., 1]),
        ({"mean": "income", "by": ["group"]}, means),
        ({"mean": "income", **first, "ratio_to": second}, means[..., 0] / means[..., 1]),
        ({"mean": "income", **first, "minus": second}, means[..., 0] - means[..., 1]),
    ]:
        found = replicates.query({"name": "q", "level": "state", **query})
        assert_rows_are(found.rows(), dense)
        found.write(tmp_path / "report.html")
    assert f"add up to {truth['count'].sum():,}" in (tmp_path / "report.html").read_text()
    assert (
        replicates.query().rows()[0]["value"]
        == dpvar.inspect(truth, spec=release()).total
        == truth["count"].sum()
    )
    assert_rows_are(
        replicates.statistic(lambda table: np.sum(table["income"].to_numpy())).rows(), income.sum(axis=(1, 2))
    )


def test_a_withheld_cell_has_the_range_of_its_own_threshold_and_bounds():
    spec = release(
        noise="gaussian", scale={"group": {"a": 4, "b": 2}}, threshold={"group": {"a": 30, "b": 10}}
    )
    spec["sums"] = [INCOME | {"bounds": [-1000, MOST]}]
    table = towns(2).assign(count=[0, 0, 1000, 0], income=50_000_000)
    queries = [
        {"name": name, **CELLS, **own}
        for name, own in {"n": {}, "sum": {"sum": "income"}, "mean": {"mean": "income"}}.items()
    ]
    job = {"release": spec, "queries": [*queries, {"name": "all", "mean": "income"}]}
    listed = table[["state", "town"]].drop_duplicates()
    rows = dpvar.estimate(job, table[2:3], listed).table.to_pandas().set_index("query")
    most = np.array([30 + 4 * 2.015, 10 + 2 * 2.015])
    for name, lower, upper in [
        ("n", 0 * most, most),
        ("sum", -1000 * most, MOST * most),
        ("mean", [-1000] * 2, [MOST] * 2),
    ]:
        assert rows.loc[name, ["lower", "upper"]][:2].to_numpy() == pytest.approx(
            np.transpose([lower, upper]), rel=1e-4
        )
    whole, unseen = rows.loc["all"], most @ [1, 2]
    highest = (1000 * (50_000 + 2.015 * whole["rmse"]) + unseen * MOST) / (1000 + unseen)
    assert (whole["value"], whole["upper"], list(whole["flags"])) == (
        50_000,
        pytest.approx(highest, rel=1e-4),
        ["partly_suppressed"],
    )
    with pytest.raises(
        dpvar.InputError, match=r"counts: the count of \(s/t000, a\) would have been withheld"
    ):
        dpvar.estimate(job, table[2:3].assign(count=20), listed)


def test_a_simulated_release_uploads_again_with_its_sums(tmp_path):
    _, truth = read_submission(
        StudySpec, {"release": release(threshold=200)}, towns(20), None, dpvar.Limits()
    )
    write_release(noisy := simulate(truth, 1), tmp_path)
    written = pd.read_csv(tmp_path / "counts.csv")
    assert (written["count"].min() >= 200, 10 < len(written) < 40) == (True, True)
    job = {
        "release": json.loads((tmp_path / "spec.json").read_text()),
        "queries": [{"name": "q", "sum": "income"}],
    }
    [row] = dpvar.estimate(job, tmp_path / "counts.csv", tmp_path / "geographies.csv").rows()
    assert row["value"] == pytest.approx(noisy.counts[0].dense(4)[0, 2:].sum())


@pytest.mark.parametrize(
    ("spec", "query", "message"),
    [
        (
            release(scale={"group": {"a": 1}}),
            {},
            r'mechanism.scale.group: there is no scale for the group "b". Add it',
        ),
        (
            release(threshold={"state": {"n": 1}}),
            {},
            r'threshold.state: there is no threshold for the state "s"',
        ),
        (release(scale={"grup": {"a": 1}}), {}, r'mechanism.scale: "grup" is not an attribute.*"group"'),
        (release(scale={"group": {"a": 1}, "state": {"n": 1}}), {}, "mechanism.scale: name one attribute"),
        (release([{"name": "income", "bounds": [0, 1]}]), {}, r"sums\[0\].scale: a sum has noise of its own"),
        (release([INCOME | {"name": "wages"}]), {}, 'there is no column "wages"'),
        (release((), scale=1, epsilon=1), {}, "mechanism.epsilon: `scale` already fixes the noise"),
        (release(), {"mean": "wages"}, r'queries\[0\].mean: "wages" is not a sum'),
        (release(), {"sum": "income", "minus": 5}, "minus: this cannot go with `sum`"),
        (release(), {"mean": "income", "share_of": {}}, "share_of: this cannot go with `mean`"),
    ],
)
def test_what_cannot_be_right_is_refused(spec, query, message):
    with pytest.raises(dpvar.InputError, match=message):
        dpvar.estimate({"release": spec, "queries": [{"name": "q", **query}]}, towns(4))


QUERIES = [
    {"name": "people", **CELLS},
    {"name": "total", "level": "state"},
    {"name": "income", "sum": "income", **CELLS},
    {"name": "mean", "mean": "income", **CELLS},
    {"name": "town's mean", "mean": "income", "level": "town"},
]


@pytest.mark.slow
@pytest.mark.parametrize("threshold", [None, {"group": {"a": 30, "b": 15}}])
def test_a_study_rescales_each_noise_and_its_intervals_cover(threshold):
    ratio = {
        "name": "ratio",
        "mean": "income",
        "level": "town",
        "where": {"group": ["a"]},
        "ratio_to": {"where": {"group": ["b"]}},
    }
    queries = QUERIES if threshold else [QUERIES[0], ratio, *QUERIES[2:]]
    asked = {
        "release": release(epsilon=1, threshold=threshold),
        "queries": queries,
        "budgets": [1, 2],
        "seed": 1,
    }
    study = dpvar.study(asked | {"releases": 4, "intervals": ["auto"]}, towns(200, 60))
    assert min(*coverage(study).values(), *coverage(study, 1).values()) > 0.87
    errors = [at.queries[2].errors[-1].p90_rmse for at in study.report.budgets]
    assert threshold or errors[0] == pytest.approx(2 * errors[1], rel=0.05)


def withholding(as_zero=False, seed=0):
    rng = np.random.default_rng(seed)

    def publish(table, epsilon=0.5):
        frame = table.to_pandas()
        frame["count"] += np.subtract(*rng.geometric(1 - np.exp(-epsilon), (2, len(frame))))
        if "income" in frame:
            frame["income"] = frame["income"] + rng.laplace(0, MOST / epsilon, len(frame))
        kept = frame["count"] >= np.where(frame["group"] == "a", 20, 10)
        return frame.assign(count=frame["count"] * kept) if as_zero else frame[kept]

    return publish


@pytest.mark.parametrize("as_zero", first_quick([False, True]), ids=["left out", "written as zero"])
def test_a_function_that_withholds_gives_what_its_spec_does(tmp_path, as_zero):

    truth = towns(60, 15).drop(columns="income")
    listed, published = truth[["state", "town"]].drop_duplicates(), withholding(as_zero, 1)(pa.table(truth))
    dpvar.bootstrap({"release": TABLE}, published, listed, mechanism=withholding(as_zero)).save(
        tmp_path / "kept"
    )
    spec = release((), scale=2, threshold={"group": {"a": 20, "b": 10}})
    ours, theirs = (
        own.query([{"name": "cells", **CELLS}, {"name": "total"}]).table.to_pandas()
        for own in (
            dpvar.Replicates.open(tmp_path / "kept"),
            dpvar.bootstrap({"release": spec, "replicates": 400}, published.query("count > 0"), listed),
        )
    )
    assert ours["flags"].map(list).tolist() == theirs["flags"].map(list).tolist()
    gone, total = theirs["value"].isna(), ours.iloc[-1]
    assert (ours["upper"] / theirs["upper"])[gone].mean() == pytest.approx(1, abs=0.1)
    assert (ours["rmse"] / theirs["rmse"]).mean() == pytest.approx(1, abs=0.07)
    assert total["lower"] < truth["count"].sum() < total["upper"]
    assert (total["value"] < 0.9 * truth["count"].sum(), pd.isna(total["reliability"])) == (True, True)


@pytest.mark.parametrize("by", first_quick(["group", "state", None]))
def test_zeros_under_a_threshold_of_some_cells_alone_are_unknown(by):
    rng, truth = np.random.default_rng(0), towns(60, 15).drop(columns="income")

    def publish(table):
        frame = table.to_pandas()
        noisy = frame["count"] + np.subtract(*rng.geometric(0.8, (2, len(frame))))
        least = np.where(frame[by].isin(["a", "n"]), 20, 0) if by else 0
        return frame.assign(count=noisy * (noisy >= least))

    truth.loc[::7, "count"] = 0
    listed = truth[["state", "town"]].drop_duplicates()
    found = dpvar.bootstrap({"release": TABLE}, publish(pa.table(truth)), listed, mechanism=publish)
    [total] = found.query({"name": "total"}).rows()
    assert ("partly_suppressed" in total["flags"]) == bool(by)
    assert total["lower"] < truth["count"].sum() < total["upper"]


def test_dollars_are_not_compared_with_people():
    replicates, income = dpvar.bootstrap({"release": release(), "replicates": 5}, towns(4)), {"sum": "income"}
    with pytest.raises(dpvar.InputError, match='one side is an amount of "income"'):
        replicates.compare({"name": "c", "left": {}, "right": income})
    share = {"where": {"group": ["a"]}, "share_of": {}}
    assert replicates.compare({"name": "c", "left": share, "right": share | income})["comparisons"]


@pytest.mark.slow
def test_a_study_tries_a_function_at_several_budgets():
    table = TABLE | {"sums": [{"name": "income", "bounds": [0, MOST]}]}
    asked = {"release": table, "queries": QUERIES, "budgets": [0.25, 1], "runs": 50, "replicates": 50}
    study = dpvar.study(asked | {"intervals": ["auto"]}, towns(200, 60), mechanism=withholding())
    assert min(*coverage(study).values(), *coverage(study, 1).values()) > 0.87
    large = [
        error.p90_rmse
        for at in study.report.budgets
        for error in at.queries[0].errors
        if error.count_class == "100+"
    ]
    assert large[0] == pytest.approx(4 * large[1], rel=0.15)
    assert "budget 0.25" in study.html()


@pytest.mark.slow
def test_a_function_that_clamps_covers_each_small_count():
    rng = np.random.default_rng(0)

    def clamped(table):
        frame = table.to_pandas()
        return frame.assign(count=np.maximum(frame["count"] + np.rint(rng.normal(0, 4, len(frame))), 0))

    truth = towns(2000).drop(columns="income").assign(count=np.arange(4000) % 8)
    published = clamped(pa.table(truth))
    rows = (
        dpvar.bootstrap(
            {"release": TABLE}, published, truth[["state", "town"]].drop_duplicates(), mechanism=clamped
        )
        .query({"name": "q", **CELLS})
        .table.to_pandas()
    )
    covered = (
        ((rows["lower"] <= truth["count"]) & (truth["count"] <= rows["upper"])).groupby(truth["count"]).mean()
    )
    assert covered.min() > 0.87


def test_each_persons_amount_is_clamped_before_it_is_summed():
    people = pd.DataFrame({"state": "n", "town": "x", "group": list("aab"), "income": [-5, 10 * MOST, 7]})
    asked = {"release": release() | {"reading": {"layout": "persons"}}}
    _, truth = read_submission(StudySpec, asked, people, None, dpvar.Limits())
    assert truth.counts[0].dense(4).tolist() == [[2, 1, MOST, 7]]

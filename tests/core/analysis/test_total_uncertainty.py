"""Chance variation joined to the privacy noise, and statistics by geography."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dpvar
from tests.dense import assert_rows_are
from tests.speed import first_quick

AGES, STANDARD = ["young", "middle", "old"], np.array([0.5, 0.35, 0.15])
RISKS = np.array([0.001, 0.005, 0.04])


def tracts(people, scale, replicates=60):
    index = pd.MultiIndex.from_product(
        [[f"{i:04}" for i in range(len(people))], AGES], names=["tract", "age"]
    )
    mechanism = {
        "type": "independent",
        "noise": "geometric",
        "scale": scale,
        "nonnegative": True,
        "integer": True,
    }
    release = {
        "levels": ["tract"],
        "attributes": [{"name": "age", "categories": AGES}],
        "mechanism": mechanism,
    }
    listed = pd.DataFrame(
        {"tract": index.levels[0], "geoid": "17" + index.levels[0], "name": "T" + index.levels[0]}
    )
    counts = pd.DataFrame({"count": people.ravel()}, index).reset_index()
    return dpvar.bootstrap({"release": release, "replicates": replicates, "seed": 1}, counts, listed), counts


def rate(counts, deaths, standardised=True, events="poisson"):
    rows = counts.drop(columns="count").assign(deaths=deaths.ravel())
    standard = {"attribute": "age", "population": dict(zip(AGES, STANDARD, strict=True))}
    return {
        "rate": {
            "numerator": {"rows": rows, "column": "deaths"},
            "events": events,
            "standard": standard if standardised else None,
        }
    }


PEOPLE, DEATHS = (
    np.array([[900, 700, 200], [400, 500, 90], [2000, 30, 600]]),
    np.array([[1, 4, 9], [0, 0, 0], [3, 1, 20]]),
)


@pytest.fixture(scope="module")
def three():
    return tracts(PEOPLE, 4)


def test_with_no_privacy_noise_the_interval_is_fay_and_feuers():
    """Their example: Down's syndrome in fifth and later births, standardised by the mother's age."""
    births = [327, 30666, 123419, 149919, 104088, 34392]
    cases, standard = [0, 8, 63, 112, 262, 295], [319933, 931318, 786511, 488235, 237863, 61313]
    ages, mechanism = list("abcdef"), {"type": "independent", "noise": "geometric", "scale": 1e-3}
    release = {"attributes": [{"name": "age"}], "mechanism": mechanism}
    numerator = {"rows": pd.DataFrame({"age": ages, "cases": cases}), "column": "cases"}
    weights = {"attribute": "age", "population": dict(zip(ages, standard, strict=True))}
    query = {
        "name": "q",
        "rate": {"numerator": numerator, "per": 1e5, "standard": weights, "events": "poisson"},
    }
    job = {"release": release, "queries": [query], "confidence": 0.95, "interval": "normal"}
    [row] = dpvar.estimate(job, pd.DataFrame({"age": ages, "count": births})).rows()
    assert [round(row[name], 1) for name in ("value", "lower", "upper")] == [75.5, 67.7, 188.3]
    each = 1e5 * np.array(standard) / sum(standard) / births
    y, v, w = each @ cases, each**2 @ cases, each.max()
    ends = stats.gamma.ppf(
        [0.025, 0.975], [y**2 / v, (y + w) ** 2 / (v + w**2)], scale=[v / y, (v + w**2) / (y + w)]
    )
    assert [row["lower"], row["upper"]] == pytest.approx(ends, rel=1e-4)
    assert (row["interval"], row["privacy_share"], row["flags"]) == ("gamma", 0, [])


def test_with_exact_populations_a_crude_rate_has_the_exact_poisson_interval():
    mechanism = {"type": "topdown", "noise": "geometric", "scale": 5, "measurements": [{"name": "all"}]}
    release = {"levels": ["town"], "mechanism": mechanism | {"invariants": [{"level": "town"}]}}
    towns = pd.DataFrame({"town": ["a", "b", "c"], "count": 1000, "deaths": [0, 1, 30]})
    query = {"name": "q", "level": "town", "rate": {"numerator": {"column": "deaths"}, "events": "poisson"}}
    for method in ("bootstrap", "closed_form"):
        job = {"release": release, "queries": [query], "method": method}
        found = dpvar.estimate(job, towns[["town", "count"]], towns[["town", "deaths"]])
        assert found.table["lower"].to_pylist() == pytest.approx([0, *stats.chi2.ppf(0.05, [2, 60]) / 2000])
        assert found.table["upper"].to_pylist() == pytest.approx(stats.chi2.ppf(0.95, [2, 4, 62]) / 2000)
        assert "chance variation too" in found.footnote


def test_variances_and_covariances_equal_a_dense_calculation(three, tmp_path):
    replicates, counts = three
    people = replicates.values({"name": "n", "level": "tract", "by": ["age"]}).reshape(3, 3, -1)
    holds = np.vstack([np.eye(3), np.ones(3)])  # The tracts, and then all of them.
    people = np.einsum("pt,tar->par", holds, people)
    draws = (STANDARD[:, None] * (holds @ DEATHS)[..., None] / people).sum(axis=1)
    loadings = (holds[..., None] * (STANDARD / people[..., 0])[:, None] * np.sqrt(DEATHS)).reshape(4, -1)
    noise, chance = np.cov(draws[:, 1:]), loadings @ loadings.T
    own, whole = (
        {"name": "q", "level": "tract", **rate(counts, DEATHS)},
        {"name": "all", **rate(counts, DEATHS)},
    )
    found = replicates.query([own, whole])
    assert found.table["variance"].to_pylist() == pytest.approx(np.diag(noise + chance))
    assert found.rows()[2]["privacy_share"] == pytest.approx(noise[2, 2] / (noise + chance)[2, 2])
    assert replicates.covariance([own, whole])["covariance"] == pytest.approx(noise + chance)
    compared = replicates.compare({"name": "c", "left": own, "right": whole, "each_row": True})
    contrasts = np.column_stack([np.eye(3), -np.ones(3)])
    compared.write(tmp_path / "compared.csv")
    written = pd.read_csv(tmp_path / "compared.csv", dtype={"geoid": str})
    assert written["std_error"].tolist() == pytest.approx(
        np.sqrt(np.diag(contrasts @ (noise + chance) @ contrasts.T))
    )
    assert written[["geoid", "answer"]].values.tolist() == [
        [one["geoid"], one["answer"]] for one in compared["comparisons"]
    ]
    found.write(tmp_path / "report.html")
    assert "Fay, M. P." in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("size", "scale"), first_quick([(30_000, 1), (1500, 8), (150, 8)]), ids=["large", "small", "tiny"]
)
@pytest.mark.parametrize("standardised", [False, True], ids=["crude", "standardised"])
def test_one_true_rate_is_covered_and_few_tracts_are_called_different(size, scale, standardised):
    rng, count = np.random.default_rng(0), 1500
    truth = np.rint(size * rng.lognormal(0, 0.4, (count, 1)) * STANDARD)
    noise = np.subtract(*rng.geometric(1 - np.exp(-1 / scale), (2, count, 3)))
    replicates, counts = tracts(np.maximum(truth + noise, 0).astype(int), scale)
    asked = rate(counts, rng.poisson(truth * RISKS), standardised)
    rows = replicates.query({"name": "q", "level": "tract", **asked}).table.to_pandas().dropna(subset="value")
    assert ((rows["lower"] <= RISKS @ STANDARD) & (rows["upper"] >= RISKS @ STANDARD)).mean() > 0.87
    gaps = replicates.compare(
        {"name": "c", "left": {"level": "tract", **asked}, "right": asked, "each_row": True}
    )
    gaps = gaps.table.to_pandas()
    different = ((gaps["lower"] > 0) | (gaps["upper"] < 0)).mean()
    assert 0.04 * (size == 30_000) <= different < 0.12


def test_minus_and_ratio_to_take_a_plain_number(three):
    replicates, _ = three
    dense = replicates.values({"name": "n", "level": "tract"}).T
    assert_rows_are(replicates.query({"name": "q", "level": "tract", "minus": 1000}).rows(), dense - 1000)
    assert_rows_are(replicates.query({"name": "q", "level": "tract", "ratio_to": 2.5}).rows(), dense / 2.5)


@pytest.mark.parametrize(
    "function",
    [
        lambda f: f.set_index("geography")["n"] * 2,
        lambda f: f.groupby("tract")["n"].sum() * 2,
        lambda f: dict(zip("17" + f["tract"], f["n"] * 2, strict=True)),
        lambda f: f["n"] * 2,
        lambda f: f["n"].to_numpy() * 2,
    ],
)
def test_a_figure_for_each_geography_gets_its_geoid_and_name(three, function):
    rows = three[0].statistic(lambda table: function(table.to_pandas()), {"n": {}}).rows()
    labels = [(row["level"], row["geography"], row["geoid"], row["geography_name"]) for row in rows]
    assert labels == [("tract", f"000{i}", f"17000{i}", f"T000{i}") for i in range(3)]
    assert_rows_are(rows, 2 * three[0].values({"name": "n", "level": "tract"}).T)


def test_a_figure_for_each_category_is_for_no_geography(three):
    rows = three[0].statistic(lambda table: table.to_pandas().groupby("age")["count"].sum()).rows()
    assert {(row["geography"], row["geoid"]) for row in rows} == {("all", None)}


def test_an_award_that_a_few_replicates_give_is_within_the_interval(three):
    people = three[0].values({"name": "n", "level": "tract"})[0]
    cut_off = np.quantile(people[1:], 0.9)
    row = (
        three[0]
        .statistic(lambda t: (n := t["n"].to_numpy()) * (n >= cut_off), {"n": {}}, bounds=(0, None))
        .rows()[0]
    )
    assert (row["value"], row["lower"], row["upper"] >= cut_off) == (0, 0, True)


def test_a_slope_gets_its_own_error_and_the_noise_together():
    rng, own, alone = np.random.default_rng(0), [], []
    truth = rng.integers(20, 200, (40, 3))
    replicates, _ = tracts(truth + np.subtract(*rng.geometric(1 - np.exp(-1 / 2), (2, 40, 3))), 2)
    outcomes = 2 * truth[:, 0] + rng.normal(0, 12, (1000, 40))

    def slopes(table):
        x = table["young"].to_numpy() - table["young"].to_numpy().mean()
        slope = outcomes @ x / (x @ x)
        residuals = outcomes - outcomes.mean(axis=1, keepdims=True) - np.outer(slope, x)
        errors = np.sqrt((residuals**2).sum(axis=1) / 38 / (x @ x))
        alone.append(slope)
        own.append(errors)
        return {
            f"s{i}": {"value": b, "std_error": e} for i, (b, e) in enumerate(zip(slope, errors, strict=True))
        }

    rows = replicates.statistic(slopes, {"young": {"where": {"age": ["young"]}}}).table.to_pandas()
    noise = np.var(alone[1:-1], axis=0, ddof=1)
    assert rows["variance"].tolist() == pytest.approx(noise + own[0] ** 2)
    assert rows["privacy_share"].tolist() == pytest.approx(noise / (noise + own[0] ** 2))
    assert ((rows["lower"] <= 2) & (rows["upper"] >= 2)).mean() > 0.87
    with pytest.raises(dpvar.InputError, match=r'returned a tuple.*"std_error"'):
        replicates.statistic(lambda table: (1, 2))

"""A publisher's own function in place of a mechanism's spec."""

import json

import numpy as np
import opendp.prelude as dp
import pandas as pd
import polars as pl
import pytest

import dpvar
from dpvar.checksums import CHECKSUMS_FILE, write_checksums
from tests.dense import assert_rows_are

RELEASE = {"levels": ["county", "town"], "attributes": [{"name": "age", "categories": ["young", "old"]}]}
COUNTS = pd.DataFrame(
    [(county, town, age) for county in "ab" for town in "vwxyz" for age in ("young", "old")],
    columns=["county", "town", "age"],
).assign(count=[0, *range(1001, 1020)])
CELLS = {"name": "cells", "level": "town", "by": ["age"]}


def run(function, counts=COUNTS, **job):
    return dpvar.bootstrap({"release": RELEASE, "replicates": 30, **job}, counts, mechanism=function)


def test_the_rows_are_those_of_the_tables_that_the_function_returned_in_any_order(tmp_path):
    rng, returned = np.random.default_rng(0), [COUNTS["count"].to_numpy()]

    def noisy(table):
        frame = table.to_pandas()
        assert frame.to_dict("list") == COUNTS.to_dict("list")
        returned.append(frame["count"].to_numpy() + rng.laplace(0, 2, len(frame)))
        return pl.from_pandas(frame.assign(count=returned[-1]).sample(frac=1, random_state=rng))

    run(noisy, COUNTS[1:]).save(tmp_path / "kept")
    replicates, dense = dpvar.Replicates.open(tmp_path / "kept"), np.reshape(returned, (31, 2, 5, 2))
    assert_rows_are(replicates.query(CELLS).rows(), dense)
    found = replicates.query({"name": "old", "level": "county", "where": {"age": ["old"]}, "share_of": {}})
    assert_rows_are(found.rows(), dense[..., 1].sum(axis=2) / dense.sum(axis=(2, 3)))
    found.write(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert ("noisy" in page, "Gaussian" in page, "seed" in page, found.seed) == (True, False, False, None)


def test_a_clamped_zero_gets_an_interval_of_whole_people():
    rng = np.random.default_rng(0)

    def clamped(table):
        frame = table.to_pandas()
        return frame.assign(count=(frame["count"] + rng.integers(-5, 6, len(frame))).clip(lower=0))

    zero, *_, large = run(clamped).query(CELLS).rows()
    # Away from zero, this noise has the standard error sqrt(10).
    assert (zero["lower"], zero["interval"], 5 <= zero["upper"] <= 9) == (0, "closed_form", True)
    assert (zero["flags"], large["flags"]) == (["small_count"], [])


@pytest.mark.slow
def test_opendps_sampler_rescaled_to_known_totals_has_the_variance_of_theory():
    """x_i T / sum(x) has the variance v ((1 - p)^2 + (k - 1) p^2), for a share p among k cells."""
    dp.enable_features("contrib")
    noise = dp.m.make_laplace(dp.vector_domain(dp.atom_domain(T=int)), dp.l1_distance(T=int), scale=2.0)
    counts = pd.concat([COUNTS[:10].assign(county=name, count=[9000, *[1000] * 9]) for name in "abcdefgh"])

    def publish(table):
        frame = table.to_pandas()
        noisy = pd.Series(noise(frame["count"].tolist()))
        return frame.assign(count=noisy * 18_000 / noisy.groupby(frame["county"]).transform("sum"))

    runs, ratio = 600, np.exp(-1 / 2)
    replicates, shares = run(publish, counts, replicates=runs), counts["count"].to_numpy() / 18_000
    theory = 2 * ratio / (1 - ratio) ** 2 * ((1 - shares) ** 2 + 9 * shares**2)
    found = replicates.query(CELLS).table["variance"].to_numpy() / theory
    # Laplace's kurtosis of 6 gives a variance the relative error sqrt(5 / n). Unrescaled, a small cell's
    # would be 9% higher, and the large one's 60% lower.
    assert np.abs(found - 1).max() < 6 * np.sqrt(5 / runs)
    assert abs(found[shares < 0.1].mean() - 1) < 5 * np.sqrt(5 / runs / 72) < 0.055
    totals = replicates.query({"name": "totals", "level": "county"})
    assert [(row["flags"], row["lower"]) for row in totals.rows()] == [(["never_varied"], None)] * 8
    assert any("exact only if the mechanism holds it so" in warning for warning in totals.warnings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f, "the same table all 30 times.*If it sets a seed"),
        (lambda f: f["count"], "must return a table or a data frame, but gave a Series"),
        (lambda f: f.drop(columns="age"), 'must have one column "age"'),
        (
            lambda f: f[1:].assign(count=np.random.default_rng().normal(size=19)),
            r"withholds \(a, v, young\) however",
        ),
        (lambda f: pd.concat([f, f[:1]]), "row 21 of what it returned: an earlier row"),
        (lambda f: f.assign(count=f["count"] / f["count"]), "row 1 of what it returned: a count must be"),
        (lambda f: f.replace("old", "Old"), 'row 2 of what it returned: "Old" is not a category of age'),
    ],
)
def test_a_faulty_function_is_refused(change, message):
    with pytest.raises(dpvar.InputError, match=message):
        run(lambda table: change(table.to_pandas()))


def test_what_a_function_cannot_honour_is_refused():
    for field, value in {"seed": 1, "precision": 0.1, "release": RELEASE | {"mechanism": {}}}.items():
        with pytest.raises(dpvar.InputError, match=f"^{field}"):
            run(len, **{field: value})


@pytest.mark.parametrize(
    ("make", "kind", "noise"),
    [
        (dp.m.make_laplace, int, "geometric"),
        (dp.m.make_laplace, float, "laplace"),
        (dp.m.make_gaussian, int, "discrete_gaussian"),
        (dp.m.make_gaussian, float, "gaussian"),
    ],
)
@pytest.mark.slow
def test_the_manuals_spec_for_opendp_has_the_variance_of_its_sampler(make, kind, noise):
    """At this scale the discrete noises have 28% and 14% less variance than the continuous ones."""
    dp.enable_features("contrib")
    metric = dp.l1_distance if make is dp.m.make_laplace else dp.l2_distance
    sampler = make(dp.vector_domain(dp.atom_domain(T=kind, nan=False)), metric(T=kind), scale=0.5)
    squares = np.square(sampler([kind(0)] * 20_000))
    release = {"mechanism": {"type": "independent", "noise": noise, "scale": 0.5}, "counts": [{"count": 9}]}
    [row] = dpvar.estimate({"release": release, "method": "closed_form"}).rows()
    assert (
        abs(squares.mean() - row["variance"])
        < 5 * squares.std() / np.sqrt(len(squares))
        < 0.12 * row["variance"]
    )


def test_replicates_that_were_saved_in_format_1_open_and_say_what_they_lack(tmp_path):
    rng = np.random.default_rng(0)

    def clamped(table):
        frame = table.to_pandas()
        return frame.assign(count=(frame["count"] + rng.integers(-5, 6, len(frame))).clip(lower=0))

    (made := run(clamped)).save(tmp_path / "kept")
    for name in ("function.npz", CHECKSUMS_FILE):
        (tmp_path / "kept" / name).unlink()
    head = tmp_path / "kept" / "job.json"
    head.write_text(json.dumps(json.loads(head.read_text()) | {"format_version": 1}))
    write_checksums(tmp_path / "kept")
    found = dpvar.Replicates.open(tmp_path / "kept").query(CELLS)
    assert found.table["rmse"] == made.query(CELLS).table["rmse"]
    assert (found.rows()[0]["flags"], found.doubts[-1].code) == (
        ["small_count", "approximate"],
        "no_closed_form",
    )

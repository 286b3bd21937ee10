"""The 2020 preset on real census tables."""

import numpy as np
import pytest

import dpvar
from dpvar.census.vocabulary import LEVELS
from tests.shared import shared


def estimate(job, name):
    return dpvar.estimate(job, shared(f"data/{name}.csv.gz"), shared(f"data/{name}.geo.csv.gz"), workers=1)


def preset_job(attributes, queries, replicates):
    mechanism = {"type": "preset", "name": "census-2020-pl94"}
    release = {
        "levels": LEVELS,
        "attributes": [{"name": name} for name in attributes],
        "mechanism": mechanism,
    }
    return {"release": release, "queries": queries, "replicates": replicates, "seed": 1, "interval": "census"}


def test_illinois_errors_are_within_15_percent_of_the_bureaus_measured_ones():
    rows = estimate(shared("examples/illinois_2020.json"), "dp_il_tract_2020").rows()
    for query, measured in (("county_total", 2.39), ("tract_total", 2.49)):
        pooled = np.sqrt(np.mean([row["rmse"] ** 2 for row in rows if row["query"] == query]))
        assert pooled == pytest.approx(measured, rel=0.15)


def test_the_illinois_total_does_not_vary():
    job = preset_job(["race", "hispanic", "voting_age"], [{"name": "total", "level": "state"}], 20)
    job["release"]["levels"] = LEVELS[:3]
    (row,) = estimate(job, "dp_il_tract_2020").rows()
    assert (row["value"], row["variance"], row["flags"]) == (12_812_508, 0, ["invariant"])


@pytest.mark.parametrize(
    ("name", "attributes", "total"),
    [
        ("dp_perry_al_ppmf_2010", ["hhgq", "race", "hispanic", "voting_age"], 10_588),
        ("cook_il_block_2010", ["race", "hispanic", "voting_age"], 5_194_675),
    ],
)
def test_a_single_countys_total_varies_by_its_own_measurement(name, attributes, total):
    (row,) = estimate(preset_job(attributes, [{"name": "total", "level": "county"}], 400), name).rows()
    assert row["value"] == total
    assert abs(row["variance"] - 2.168**2) < 4.9 * row["variance_mcse"] < 2


def test_the_full_schema_runs_down_to_perry_countys_blocks():
    queries = [{"name": "hhgq", "level": "block", "by": ["hhgq"]}]
    queries.append(
        {"name": "minors", "level": "county", "where": {"hhgq": ["nursing"], "voting_age": ["under_18"]}}
    )
    *blocks, minors = estimate(
        preset_job(["hhgq", "race", "hispanic", "voting_age"], queries, 20), "dp_perry_al_ppmf_2010"
    ).rows()
    assert len(blocks) == 511 * 8
    assert sum(row["value"] for row in blocks) == 10_588
    assert all(row["variance"] > 0 for row in blocks if row["value"] > 10)
    assert minors["flags"] == ["structural_zero"]

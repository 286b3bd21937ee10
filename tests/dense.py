"""A small Census-like release with kept replicates, and those replicates as one dense array."""

import numpy as np
import pytest

from checks.jobs import keep, topdown
from checks.releases import make_release
from dpvar.census.vocabulary import HISPANIC, VOTING_AGE

RACES = ["white", "black", "asian", "white+black", "black+asian"]
ATTRIBUTES = {"hispanic": HISPANIC, "race": RACES, "voting_age": VOTING_AGE}
TRACTS = [f"17/{county}/{tract:04}00" for county in ("001", "003") for tract in range(1, 7)]
GEOIDS = [tract.replace("/", "") for tract in TRACTS]
EARLIER = [600 + 10 * i for i in range(12)]


def kept_tracts(folder, **mechanism):
    """The job, and its exported replicates by replicate (0 is the release), tract, origin, race and age."""
    counts = np.random.default_rng(3).integers(8, 60, (12, 2, 5, 2))
    counts[:6, 0, 0] += 400
    columns = {
        "pop_2010": EARLIER,
        "ward": [(10, 2, 1)[i % 3] for i in range(12)],
        "name": [f"Tract {i}" for i in range(12)],
        "county_name": ["Doña Ana County"] * 6 + ["Cook County"] * 6,
    }
    spec = topdown(list(ATTRIBUTES), invariants=[{"level": "state"}], **mechanism)
    job = keep(
        folder,
        make_release(spec, counts, TRACTS, attributes=ATTRIBUTES, columns=columns, top_level="state"),
        replicates=40,
    )
    dense = np.zeros((41, *counts.shape))
    for row in job.histograms().read_all().to_pylist():
        tract = TRACTS.index(f"{row['state']}/{row['county']}/{row['tract']}")
        cell = [labels.index(row[name]) for name, labels in ATTRIBUTES.items()]
        dense[(row["replicate"], tract, *cell)] = row["count"]
    return job, dense


def assert_rows_are(rows, answers, value="value"):
    """`answers` are by replicate, the release first, and then in the order of the rows."""
    answers = np.reshape(answers, (len(answers), -1))
    errors = answers[1:] - answers[0]
    assert [row[value] for row in rows] == pytest.approx(answers[0], rel=1e-9)
    assert [row["std_error"] for row in rows] == pytest.approx(
        errors.std(axis=0, ddof=1), rel=1e-9, abs=1e-12
    )
    assert [row["rmse"] for row in rows] == pytest.approx(
        np.sqrt((errors**2).mean(axis=0)), rel=1e-9, abs=1e-12
    )

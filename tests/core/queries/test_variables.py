"""Queries that name the lines of census tables."""

import numpy as np
import pytest

import dpvar
from checks.dhc_checks import DHC
from checks.downloads import PL94, read
from checks.shared import shared
from dpvar.errors import InputError

P1 = "data/formats/DECENNIALPL2020.P1-Data.csv"


def values(mechanism, counts, **query):
    job = {"release": {"mechanism": mechanism}, "queries": [{"name": "q", **query}], "replicates": 2}
    return dpvar.estimate(job, counts=counts).table.to_pandas()


def test_a_downloads_own_lines_come_back():
    own = read(P1)[1:4].rename(columns=lambda name: name.strip('\ufeff"')).dropna(axis=1).iloc[:, :73]
    rows = values(PL94, own, level="block_group", table="p1")
    assert list(rows["variable"][:71]) == list(own.columns[2:])
    assert np.array_equal(rows["value"].to_numpy().reshape(3, 71), own.iloc[:, 2:].astype(int))


@pytest.mark.slow
def test_the_lines_of_age_and_sex():
    wide = read("data/formats/il2020_dhc_tract_wide.csv.gz")[:3].filter(regex="(?i)geo|P0?12")
    wide = wide.sort_values(wide.columns[0])
    rows = values(DHC, wide, level="tract", table="P12")
    assert np.array_equal(rows["value"].to_numpy().reshape(3, 49), wide.iloc[:, -49:].astype(int))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"variables": ["P2_002N"]}, r"does not show P2_002N \(Hispanic or Latino\)"),
        ({"variables": ["P5_001N"]}, "does not show P5_001N"),
        ({"table": "H1"}, "does not show H1_001N"),
        ({"table": "B01003"}, "is not a table"),
        ({"variables": ["total"]}, "Write it like"),
        ({"variables": ["P1_001N", "p1_001n"]}, "in the list already"),
        ({"table": "P1", "by": ["race"]}, "says whom it counts"),
        ({"table": "P1", "share_of": {}}, "takes one too"),
    ],
)
def test_refusals(query, message):
    with pytest.raises(InputError, match=message):
        values(PL94, shared(P1), **query)

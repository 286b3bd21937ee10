"""A statistic keeps to its bounds, and a comparison of nothing has no answer."""

import numpy as np
import pandas as pd
import pytest

import dpvar
from checks.jobs import CLAMPED

GRANT = 20_000
COUNTS = pd.DataFrame({"town": ["a", "a", "b"], "age": ["child", "adult", "child"], "count": [97, 400, 0]})
RELEASE = {"levels": ["town"], "attributes": [{"name": "age"}], "mechanism": CLAMPED | {"scale": 4}}
CHILDREN = {"children": {"where": {"age": ["child"]}}}


@pytest.fixture(scope="module")
def replicates():
    return dpvar.bootstrap({"release": RELEASE, "replicates": 400, "seed": 1}, COUNTS)


def grant(least):
    return lambda table: GRANT * (table["children"][0].as_py() >= least)


def ends(found):
    return [(row["lower"], row["upper"]) for row in found.rows()]


# Geometric noise of scale 4 reaches 1, 5 and 17 with the chances 0.44, 0.16 and 0.008.
@pytest.mark.parametrize("least", [97, 98, 102, 93])
def test_a_grant_that_may_have_gone_either_way_has_both_amounts_and_no_more(replicates, least):
    assert ends(replicates.statistic(grant(least), CHILDREN, bounds=(0, GRANT))) == [(0, GRANT)]


def test_a_grant_that_is_far_off_is_ruled_out(replicates):
    [(lower, upper)] = ends(replicates.statistic(grant(114), CHILDREN, bounds=(0, None)))
    assert lower == 0 < upper < GRANT / 2


def test_bounds_may_differ_by_key(replicates):
    def both(table):
        return dict.fromkeys([("a", 1), "free"], grant(102)(table))

    bounded, free = ends(replicates.statistic(both, CHILDREN, bounds={("a", 1): (np.int64(0), None)}))
    assert free[0] < bounded[0] == 0
    assert free[1] == bounded[1] == GRANT


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        *((wrong, "the least and then the greatest") for wrong in (0, (1, 0), (0,), "01", (0, np.nan))),
        ((1, None), "gave 0 for the release"),
        ({"grant": (0, 1)}, "no such key"),
    ],
)
def test_wrong_bounds_are_refused(replicates, bounds, message):
    with pytest.raises(dpvar.InputError, match=message):
        replicates.statistic(grant(102), CHILDREN, bounds=bounds)


def test_a_share_of_nobody_is_neither_above_nor_below(replicates):
    left = {"level": "town", "where": {"age": ["child"]}, "share_of": {}}
    reply = replicates.compare({"name": "c", "each_row": True, "left": left, "right": 0.1})
    assert [one["answer"] for one in reply["comparisons"]] == ["yes", None]

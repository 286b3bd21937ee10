"""Where the bias, or what two releases share, is not known, no interval takes it for nothing."""

import numpy as np
import pandas as pd
import pytest

import dpvar

NOISE = {"noise": "geometric", "scale": 4, "nonnegative": True, "integer": True}
TOP_DOWN = {"type": "topdown", "measurements": [{"name": "all", "by": ["age"]}], **NOISE}
TABLE = {"levels": ["county", "town"], "attributes": [{"name": "age", "categories": ["young", "old"]}]}


def towns(counts):
    index = pd.MultiIndex.from_product(
        [["a", "b"], list("vwxyz"), ["young", "old"]], names=["county", "town", "age"]
    )
    return pd.DataFrame({"count": np.ravel(counts)}, index).reset_index()


@pytest.mark.parametrize(
    ("mechanism", "counties", "cells"),
    [
        ({"type": "independent", **NOISE}, [True, False, False, False], 0),
        ({"type": "matrix", "strategy": "hierarchical", **NOISE}, [True, True, False, False], 10),
        (TOP_DOWN, [True] * 4, 20),
    ],
)
def test_a_closed_form_gives_no_interval_where_non_negativity_may_bias_the_row(mechanism, counties, cells):
    queries = [{"name": level, "level": level, "by": ["age"]} for level in TABLE["levels"]]
    job = {"release": TABLE | {"mechanism": mechanism}, "queries": queries, "method": "closed_form"}
    found = dpvar.estimate(job, towns([[1, 500]] * 5 + [[500, 500]] * 5))
    unknown = [row["lower"] is None for row in found.rows()]
    assert (unknown[:4], sum(unknown[4:])) == (counties, cells)
    assert ["bias_unknown" in row["flags"] for row in found.rows()] == unknown
    assert "bias_unknown" in [doubt.code for doubt in found.doubts]
    assert not dpvar.estimate(job, towns([500] * 20)).table["lower"].null_count


def test_two_uploads_that_may_be_of_one_release_are_not_taken_for_independent():
    ours, theirs = (
        dpvar.bootstrap({"release": TABLE | {"mechanism": TOP_DOWN}}, towns([own] * 20)) for own in (500, 600)
    )
    asked = {"name": "c", "left": {}, "right": {"job_id": "other"}}
    reply = ours.compare([asked, asked | {"independent": True}], jobs={"other": theirs})
    unsure, sure = reply["comparisons"]
    assert (unsure["moe"], unsure["flags"], sure["flags"]) == (
        pytest.approx(2**0.5 * sure["moe"]),
        ["widened"],
        [],
    )
    assert "may_share_noise" in [doubt["code"] for doubt in reply["doubts"]]

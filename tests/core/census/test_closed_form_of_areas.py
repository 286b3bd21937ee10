"""Areas' closed forms are worked out together, and remembered for the next plan."""

import numpy as np
import pytest

from checks.downloads import PL94
from checks.releases import make_release
from dpvar.estimates.linear import Linearised
from dpvar.mechanisms import build_mechanism
from dpvar.queries.compiled import compile_query
from dpvar.spec.base import parse
from dpvar.spec.query import Query

BLOCKS = [f"39/059/{tract}00/1/{1000 + block}" for tract in range(9771, 9777) for block in range(5)]


@pytest.mark.slow
def test_an_areas_variance_does_not_depend_on_the_areas_beside_it():
    counts = np.random.default_rng(0).integers(0, 9, (30, 2))
    levels, attributes = (
        ["state", "county", "tract", "block_group", "block"],
        {"voting_age": ["under_18", "18_plus"]},
    )
    release = make_release(PL94, counts, BLOCKS, levels, attributes, top_level="county")
    areas = [{"name": str(i), "members": BLOCKS[max(5 * i - 2, 0) : 5 * i + 3]} for i in range(5)]
    areas.append({"name": "tract", "members": BLOCKS[25:]})

    mechanism = build_mechanism(release)

    def variances(**where):
        asked = parse(Query, {"name": "share", "by": ["voting_age"], "share_of": {}, **where})
        [piece] = compile_query(asked, release, mechanism, "q").pieces(1)
        return Linearised(release, mechanism, piece, piece.tabulation.released(release)).variance()

    together = variances(areas=areas)
    assert together == pytest.approx(np.concatenate([variances(areas=[one]) for one in areas]), rel=1e-9)
    assert together[-2:] == pytest.approx(variances(level="tract")[-2:], rel=1e-9)
    assert len(set(together.round(9))) >= 6


def test_the_difference_between_two_siblings_has_a_variance():
    """Their weights cancel in their parent. var(a - b) + var(a + b) = 2 var(a) + 2 var(b) for any a and b."""
    levels = ["state", "county", "tract", "block_group", "block"]
    ages = {"voting_age": ["under_18", "18_plus"]}
    release = make_release(PL94, np.full((30, 2), 40), BLOCKS, levels, ages, top_level="county")
    mechanism, total, pair = build_mechanism(release), release.schema.margin().matrix(), np.arange(2)
    both = mechanism.sum_variances([{5: (pair, np.array([1.0, sign]))} for sign in (-1, 1)], total)
    assert both.sum() == pytest.approx(2 * mechanism.variance(5, pair, total).sum())
    assert both[0] > both[1] > 0
